"""What the fields of a Stack do."""

import json

import pytest

from sealane.base.files import remove
from tests.support.aws import REGION, fake_aws
from tests.support.pulumi import Gate, files_project, literal, secret_ref, yaml_project
from tests.support.pulumi_service import pulumi_service
from tests.support.world import condition

URN = "urn:pulumi:app::app::pulumi-python:dynamic:Resource::"


async def test_config_is_laid_over_the_checked_in_file_and_one_edit_is_one_run(world, stacks):
    names = ("kept", "version", "over", "tree", "text", "parsed")
    stacks.repo.commit(
        {
            "Pulumi.yaml": yaml_project({name: f"${{{name}}}" for name in names}),
            "Pulumi.app.yaml": "config:\n  kept: yes\n  app:version: v2\n  over: old\n",
        }
    )
    await world.config_map("settings", text="v1", json='{"a": [1, true]}')
    refs = {
        "text": {"name": "settings", "key": "text"},
        "parsed": {"name": "settings", "key": "json", "json": True},
    }
    config = {"over": "new", "tree": {"port": 80, "on": ["y"]}, "text": "loses"}
    await world.apply(stacks.stack(config=config, configRef=refs))
    await world.start()
    assert (await world.ready("stack/app"))["status"]["outputs"] == {
        "kept": "yes",
        "version": "v2",
        "over": "new",
        "tree": {"port": 80, "on": ["y"]},
        "text": "v1",
        "parsed": {"a": [1, True]},
    }
    stacks.take_calls()
    await world.edit("stack/app", config={"over": "newer"})
    await world.skip(120)
    assert (await world.ready("stack/app"))["status"]["outputs"]["over"] == "newer"
    assert stacks.take_calls() == ["up"]

    await world.config_map("settings", text="v1", json="{")
    await world.in_state("stack/app", "Stalled", "spec.configRef.parsed: key json")


async def test_every_way_to_give_a_variable(world, stacks):
    program = files_project()
    program["__main__.py"] = (
        "import json, os\n"
        "seen = {k: v for k, v in os.environ.items() if k.startswith(('T_', 'PULUMI_OPTION'))}\n"
        f"json.dump(seen, open({str(stacks.folder / 'env')!r}, 'w'))"
    )
    stacks.repo.commit(program)
    (world.dir / "mounted").write_text("from a file\n")
    world.env |= {"OWN": "the operator's", "T_INHERITED": "yes", "PULUMI_OPTION_PARALLEL": "x"}
    await world.config_map("plain", T_MAP="map", T_BOTH="map", T_REF="loses")
    await world.secret("hidden", T_SECRET="secret", T_BOTH="secret")
    refs = {
        "T_REF": literal("wins"),
        "T_KEY": secret_ref("hidden", "T_SECRET"),
        "T_ENV": {"type": "Env", "env": {"name": "OWN"}},
        "T_FS": {"type": "FS", "filesystem": {"path": str(world.dir / "mounted")}},
    }
    absent = {"name": "absent", "key": "x", "optional": True}
    template = {
        "image": "example/pulumi",
        "envFrom": [{"prefix": "T_", "configMapRef": {"name": "plain"}}],
        "env": [
            {"name": "T_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "T_JOINED", "value": "$(T_NAME)-$$(T_NAME)-$(NONE)"},
            {"name": "T_OPTIONAL", "valueFrom": {"secretKeyRef": absent}},
        ],
    }
    spec = {"envs": ["plain"], "envSecrets": ["hidden"], "workspaceTemplate": {"spec": template}}
    await world.apply(stacks.stack(envRefs=refs, serviceAccountName="deployer", **spec))
    await world.start()
    stack = await world.ready("stack/app")
    assert json.loads(stacks.files()["env"]) == {
        "T_MAP": "map",
        "T_BOTH": "secret",
        "T_SECRET": "secret",
        "T_REF": "wins",
        "T_KEY": "secret",
        "T_ENV": "the operator's",
        "T_FS": "from a file\n",
        "T_T_MAP": "map",
        "T_T_BOTH": "map",
        "T_T_REF": "loses",
        "T_INHERITED": "yes",
        "T_NAME": "app",
        "T_JOINED": "app-$(T_NAME)-$(NONE)",
    }
    unsupported = condition(stack, "Unsupported")["message"]
    assert "spec.serviceAccountName, spec.workspaceTemplate.spec.image: not in force" in unsupported

    (world.dir / "mounted").write_text("a renewed token")
    await world.skip(60)
    assert (await world.get("stack/app"))["status"]["runCount"] == 1


@pytest.mark.long
async def test_drift_under_expect_no_refresh_changes_stays_failed(world, stacks):
    stacks.repo.commit(files_project())
    await world.apply(stacks.files_stack({"a": "one"}, refresh=True, expectNoRefreshChanges=True))
    await world.start()
    await world.ready("stack/app")
    state = stacks.checkpoint()
    (stacks.folder / "a").write_text("edited by hand")
    await world.request("stack/app")
    await world.in_state("stack/app", "Failed", "resources have drifted")
    await world.skip(5)
    stack = await world.in_state("stack/app", "Failed", "resources have drifted")
    assert stack["status"]["failures"] >= 2
    assert stacks.checkpoint() == state

    await world.edit("stack/app", expectNoRefreshChanges=False)
    await world.ready("stack/app")
    assert stacks.files() == {"a": "one"}


@pytest.mark.long
async def test_targets_hold_for_updates_and_for_the_destroy(world, stacks):
    stacks.repo.commit(files_project())
    await world.apply(stacks.files_stack({"a": "one", "b": "one"}, destroyOnFinalize=True))
    await world.start()
    await world.ready("stack/app")
    await world.edit("stack/app", targets=[f"{URN}a"], config={"files": {"a": "two", "b": "two"}})
    await world.ready("stack/app")
    assert stacks.files() == {"a": "two", "b": "one"}
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert stacks.files() == {"b": "one"}
    assert f"{URN}b" in [resource["urn"] for resource in stacks.checkpoint()["resources"]]


async def test_a_preview_changes_and_destroys_nothing(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"n": 1})})
    options = {"spec": {"message": "from git", "parallel": 3, "ttlAfterCompleted": "1h"}}
    await world.apply(stacks.stack(preview=True, destroyOnFinalize=True, updateTemplate=options))
    await world.start()
    stack = await world.ready("stack/app")
    assert condition(stack)["message"].endswith("1 to create")
    assert stack["status"]["lastUpdate"]["type"] == "preview"
    assert "ttlAfterCompleted" in condition(stack, "Unsupported")["message"]
    assert "--message=from git --parallel=3" in stacks.take_lines()[-1]

    stacks.repo.commit({"Pulumi.yaml": yaml_project({"n": "${nowhere}"})})
    await world.clock.skip(60)
    stack = await world.in_state("stack/app", "Failed")
    assert condition(stack, "Reconciling")["reason"] == "PreviewFailed"
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert not {"up", "destroy"} & set(stacks.take_calls())
    assert not stacks.checkpoint().get("resources")


async def test_use_local_stack_only_creates_no_stack(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack(useLocalStackOnly=True, retryMaxBackoffDurationSeconds=1))
    await world.start()
    stack = await world.in_state("stack/app", "Failed", "the backend has no stack app")
    assert "target" not in stack["status"]
    assert "StackNotFound" in await world.reasons("stack/app")
    for failures in (2, 3):
        await world.skip(1)
        assert (await world.get("stack/app"))["status"]["failures"] >= failures
    await stacks.pulumi("stack", "init", "app")
    await world.ready("stack/app")


async def test_the_secrets_provider_survives_a_wiped_cache(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"s": {"fn::secret": "hidden"}})})
    await world.apply(stacks.stack(secrets={"key": "a value"}, workspaceReclaimPolicy="Delete"))
    await world.start()
    await world.ready("stack/app")
    assert list((world.dir / "cache/pulumi/workspaces").iterdir()) == []
    provider = stacks.checkpoint()["secrets_providers"]
    remove(world.dir / "cache")
    await world.request("stack/app")
    await world.settle()
    assert (await world.ready("stack/app"))["status"]["runCount"] == 2
    assert stacks.checkpoint()["secrets_providers"] == provider


async def test_a_resync_runs_only_when_asked_for_and_a_stale_prerequisite_runs(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    needs = [{"name": "base", "requirement": {"succeededWithinDuration": "10m"}}]
    resync = {"continueResyncOnCommitMatch": True, "resyncFrequencySeconds": 3600}
    await world.apply(stacks.stack("base"), stacks.stack(prerequisites=needs, **resync))
    await world.start()
    await world.ready("stack/app")
    stacks.take_calls()
    await world.skip(3500)
    assert stacks.take_calls() == []
    await world.skip(100)
    calls = [" ".join(line.split()[:2]) for line in stacks.take_lines()]
    assert [each for each in calls if each.startswith("up")] == [
        "up --stack=base",
        "up --stack=app",
    ]
    assert calls[0] == "preview --stack=base"
    await world.ready("stack/app")


async def test_a_current_update_that_does_not_exist_runs_again(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack() | {"apiVersion": "pulumi.com/v1alpha1"})
    await world.start()
    await world.ready("stack/app")
    await world.patch("stack/app", {"status": {"currentUpdate": {"name": "ghost"}}}, "status")
    await world.settle()
    status = (await world.ready("stack/app"))["status"]
    assert (status["runCount"], status.get("currentUpdate")) == (2, None)


async def test_two_objects_that_name_one_stack_take_turns(world, stacks):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack("one", stack="app"))
    await world.start()
    await gate.reached()
    await world.apply(stacks.stack("two", stack="organization/app/app"))
    while "status" not in await world.get("stack/two"):
        await world.clock.skip(2)
    await world.in_state("stack/two", "Running", "queued behind a run on the same target")
    gate.open()
    for name in ("one", "two"):
        assert (await world.ready(f"stack/{name}"))["status"]["runCount"] == 1


async def test_each_stack_carries_its_own_token_or_none(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("first", accessToken="token-of-one")
    logins = {
        "one": {"accessTokenSecret": "first"},
        "two": {"envRefs": {"PULUMI_ACCESS_TOKEN": literal("token-of-two")}},
        "none": {},
    }
    async with pulumi_service() as service:
        world.env["PULUMI_CONSOLE_DOMAIN"] = service.url.removeprefix("http://")
        await world.start()
        for name, login in logins.items():
            before = len(service.requests)
            await world.apply(
                stacks.stack(name, stack=f"acme/{name}", backend=service.url, **login)
            )
            await world.settle()
            carried = {header for _, header in service.requests[before:]} - {""}
            expected = {f"token token-of-{name}", f"update-token lease-{name}"}
            assert carried == (expected if login else set())
        await world.in_state("stack/none", "Stalled", "needs a token")
        last = (await world.ready("stack/one"))["status"]["lastUpdate"]
        assert last["permalink"].endswith("/acme/app/one/updates/7")

        service.busy = True
        await world.request("stack/one")
        stack = await world.in_state("stack/one", "Stalled", "another update")
        assert condition(stack, "Stalled")["reason"] == "UpdateConflict"
        assert not [path for path, _ in service.requests if path.endswith("/cancel")]


async def test_an_environment_reaches_pulumi_which_a_file_backend_refuses(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack(environment=["team/shared"]))
    await world.start()
    await world.in_state("stack/app", "Failed", "does not support environments")
    await world.edit("stack/app", environment=None)
    await world.ready("stack/app")


async def test_a_cloud_secrets_provider_is_used_and_outlives_cache_and_field(
    world, stacks, ministack
):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"s": {"fn::secret": "${word}"}})})
    async with fake_aws(ministack) as aws:
        world.env |= aws.env
        key = (await aws.call("create_key", "kms"))["KeyMetadata"]["KeyId"]
        provider = f"awskms://{key}?region={REGION}&awssdk=v2"
        stack = stacks.stack(secretsProvider=provider, secrets={"word": "hunter22"})
        del stack["spec"]["envRefs"]
        await world.apply(stack)
        await world.start()
        await world.ready("stack/app")
        remove(world.dir / "cache")
        await world.edit("stack/app", secretsProvider=None)
        assert (await world.ready("stack/app"))["status"]["runCount"] == 2
    kept = stacks.checkpoint()["secrets_providers"]
    assert (kept["type"], kept["state"]["url"]) == ("cloud", provider)
