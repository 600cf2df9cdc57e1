"""A commit lands in git, and a real stack follows it."""

import pytest

from sealane.base.files import remove
from tests.support.pulumi import files_project, literal, secret_ref, yaml_project
from tests.support.world import condition, git_source


async def test_an_update_is_one_call_and_an_idle_poll_is_none(world, stacks):
    first = stacks.repo.commit({"infra/Pulumi.yaml": yaml_project({"n": 1})})
    await world.apply(stacks.stack(repoDir="infra"))
    await world.start()
    stack = await world.ready("stack/app", first)
    assert stack["status"]["outputs"] == {"n": 1}
    assert stack["metadata"]["finalizers"] == ["finalizer.stack.pulumi.com"]
    assert condition(stack)["reason"] == "ProcessingCompleted"
    assert await world.reasons("stack/app") == ["StackUpdateDetected", "StackCreated"]
    stacks.take_calls()

    second = stacks.repo.commit({"infra/Pulumi.yaml": yaml_project({"m": [2]})})
    await world.skip(60)
    stack = await world.ready("stack/app", second)
    last = stack["status"]["lastUpdate"]
    assert (last["state"], last["lastSuccessfulCommit"]) == ("succeeded", second)
    assert stack["status"]["outputs"] == {"m": [2]}
    assert stacks.take_calls() == ["up"]

    events = await world.events()
    for _ in range(3):
        await world.skip(60)
    await world.stop()
    remove(world.dir / "cache")
    await world.start()
    await world.settle()
    assert stacks.take_calls() == []
    assert await world.get("stack/app") == stack
    assert await world.events() == events


async def test_secret_config_is_encrypted_once_and_used_again(world, stacks):
    outputs = {"size": "${size}", "length": {"fn::toBase64": "${password}"}}
    config = {"size": {"type": "string"}, "password": {"type": "string", "secret": True}}
    stacks.repo.commit({"Pulumi.yaml": yaml_project(outputs, config=config)})
    await world.secret("db", password="hunter22\n")
    refs = {"password": secret_ref("db", "password")}
    await world.apply(stacks.stack(config={"size": "0123"}, secretsRef=refs))
    await world.start()
    stack = await world.ready("stack/app")
    assert stack["status"]["outputs"] == {"size": "0123", "length": "[secret]"}
    stacks.take_calls()

    await world.restart()
    await world.edit("stack/app", config={"size": "large"})
    assert (await world.ready("stack/app"))["status"]["outputs"]["size"] == "large"
    assert stacks.take_calls() == ["up"]

    await world.secret("db", password="rotated!\n")
    await world.wait("stack/app", lambda s: s["status"]["runCount"] == 3)
    await world.ready("stack/app")
    assert stacks.take_calls() == ["config set-all", "up"]
    shown = await stacks.pulumi("stack", "output", "-s", "app", "--show-secrets", "length")
    assert shown.strip() == "cm90YXRlZCEK"


@pytest.mark.parametrize("source", ["go", "conda-forge"])
@pytest.mark.long
async def test_a_python_program_is_created_updated_and_destroyed(world, stacks, source):
    await stacks.use(source)
    program = files_project()
    program["__main__.py"] += (
        "open(config.require('folder') + '/token', 'w').write(config.require('t'))"
    )
    stacks.repo.commit(program)
    await world.apply(
        git_source(stacks.repo.url),
        stacks.files_stack(
            {"a": "one", "b": "two"},
            sourceRef={"kind": "GitSource", "name": "source"},
            secretsRef={"t": literal("-two\nlines\n")},
            destroyOnFinalize=True,
        ),
    )
    await world.start()
    await world.ready("stack/app")
    assert stacks.files() == {"a": "one", "b": "two", "token": "-two\nlines\n"}
    provider = stacks.checkpoint()["secrets_providers"]

    await world.edit("stack/app", config={"files": {"a": "uno", "b": None}})
    stack = await world.ready("stack/app")
    assert condition(stack)["message"].endswith("1 deleted, 1 updated")
    assert stack["status"]["outputs"] == {"files": ["a"]}
    assert stacks.checkpoint()["secrets_providers"] == provider

    await world.delete("gitsource/source", "stack/app")
    await world.gone("stack/app")
    assert stacks.files().keys() == {"token"}
    assert stacks.checkpoint() is None


@pytest.mark.long
async def test_dependencies_are_installed_only_when_their_files_change(world, stacks):
    program = {
        "Pulumi.yaml": "name: app\nruntime: python\n",
        "__main__.py": "import pulumi\npulumi.export('n', 1)",
        "requirements.txt": "-r more.txt\n",
        "more.txt": "pulumi\n",
    }
    stacks.repo.commit(program)
    world.env["PIP_COMPILE"] = "0"  # Most of what is installed is never imported.
    await world.apply(stacks.stack())
    await world.start()
    await world.ready("stack/app")
    assert stacks.take_calls().count("install") == 1

    await world.restart()
    commit = stacks.repo.commit({"__main__.py": "import pulumi\npulumi.export('n', 2)"})
    await world.skip(60)
    assert (await world.ready("stack/app", commit))["status"]["outputs"] == {"n": 2}
    assert stacks.take_calls() == ["up"]

    stacks.repo.commit({"more.txt": "this is no requirement\n"})
    await world.clock.skip(60)
    await world.in_state("stack/app", "Failed", "installing the dependencies failed")
    assert stacks.take_calls() == ["install"]


async def test_a_program_object_is_a_source(world, stacks):
    head = {"apiVersion": "pulumi.com/v1", "kind": "Program", "metadata": {"name": "inline"}}
    await world.apply(stacks.stack(programRef={"name": "inline"}))
    await world.start()
    stack = await world.in_state("stack/app", "Stalled", "there is no Program/inline")
    assert condition(stack, "Stalled")["reason"] == "SourceUnavailable"
    assert condition(stack)["reason"] == "NotReadyStalled"

    await world.apply(head | {"program": {"outputs": {"answer": "yes"}}})
    stack = await world.ready("stack/app", "inline/1")
    assert stack["status"]["outputs"] == {"answer": "yes"}
    assert stacks.checkpoint(project="inline")

    # A new object starts again at generation 1, so only its content can tell that it differs.
    await world.delete("program/inline")
    await world.apply(head | {"program": {"outputs": {"answer": "no"}}})
    await world.wait("stack/app", lambda s: s["status"]["outputs"] == {"answer": "no"})


async def test_each_fault_gives_its_cause_and_recovers_by_itself(world, stacks):
    late = world.dir / "late"
    refs = {"TOKEN": secret_ref("login", "token")}
    await world.apply(
        stacks.stack(projectRepo=str(late), branch="live", repoDir="app", envRefs=refs)
    )
    await world.start()

    async def shows(state, cause):
        await world.clock.skip(300)
        stack = await world.in_state("stack/app", state, cause)
        assert stack["status"]["lastUpdate"]["state"] == "failed"
        assert len(condition(stack)["message"]) < 600

    await shows("Failed", "spec.envRefs.TOKEN: there is no Secret login")
    await world.secret("login", other="x")
    await shows("Failed", "Secret login has no key token")
    await world.secret("login", token="a long token")
    await shows("Failed", str(late))
    stacks.repo.commit({"other/Pulumi.yaml": yaml_project()})
    late.symlink_to(stacks.repo.path)
    await shows("Failed", "live")
    stacks.repo.git("checkout", "-b", "live")
    await shows(
        "Stalled", "spec.repoDir: the source has no Pulumi.yaml in app; projects are in: other"
    )
    stacks.repo.commit({"app/Pulumi.yaml": yaml_project({"x": "${nowhere}"})})
    await shows("Failed", '"nowhere" could not be found')
    fixed = stacks.repo.commit({"app/Pulumi.yaml": yaml_project()})
    await world.clock.skip(60)
    assert (await world.ready("stack/app", fixed))["status"]["lastUpdate"]["state"] == "succeeded"


async def test_what_could_leave_the_source_or_pass_for_an_option_is_refused(world, stacks):
    stacks.repo.link("out", "../../..")
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    cases = {
        "url": ({"projectRepo": "--upload-pack=touch x"}, "-"),
        "ref": ({"branch": "--all"}, "not a valid git ref"),
        "name": ({"stack": "--help"}, "spec.stack"),
        "path": ({"repoDir": "../.."}, "spec.repoDir"),
        "link": ({"repoDir": "out"}, "leaves the source"),
        "two": ({"programRef": {"name": "x"}, "branch": "main"}, "exactly one of"),
        "unpinned": ({"branch": None}, "needs spec.branch or spec.commit"),
        "cloud": ({"backend": "https://127.0.0.1:1"}, "needs a token"),
    }
    await world.apply(*(stacks.stack(name, **spec) for name, (spec, _) in cases.items()))
    await world.start()
    for name, (_, cause) in cases.items():
        stack = await world.in_state(f"stack/{name}", "Stalled", cause)
        assert condition(stack, "Stalled")["reason"] == "SpecInvalid"
    assert stacks.take_calls() == []
