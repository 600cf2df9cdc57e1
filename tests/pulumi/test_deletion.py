"""Deleting a Stack."""

import pytest

from sealane.base.files import remove
from sealane.kube.resources import NAMESPACES
from tests.support.pulumi import PASSPHRASE, files_project, secret_ref, yaml_project
from tests.support.waiting import until

FROM_SECRET = {"PULUMI_CONFIG_PASSPHRASE": secret_ref("pulumi", "passphrase")}


@pytest.mark.long
async def test_two_edits_and_a_deletion_during_a_run_wait_for_it(world, stacks):
    stacks.repo.commit(files_project())
    (stacks.folder / "hold-create").touch()
    await world.apply(stacks.files_stack({"a": "one"}, destroyOnFinalize=True))
    await world.start()
    await until(lambda: stacks.journal() == ["create"])
    stacks.take_calls()
    for text in ("two", "three"):
        await world.edit("stack/app", config={"files": {"a": text}})
    await world.delete("stack/app")
    await world.in_state("stack/app", "Deleting", "applying")
    assert stacks.take_calls() == []

    (stacks.folder / "fail-delete").touch()
    (stacks.folder / "hold-create").unlink()
    stack = await world.in_state("stack/app", "Failed", "delete was told to fail")
    assert stack["status"]["lastUpdate"]["type"] == "destroy"
    assert not stacks.checkpoint().get("pending_operations")
    assert stacks.files() == {"a": "one"}

    (stacks.folder / "fail-delete").unlink()
    await world.clock.skip(300)
    await world.gone("stack/app")
    assert "update" not in stacks.journal()
    assert (stacks.files(), stacks.checkpoint(), stacks.locks()) == ({}, None, [])


@pytest.mark.parametrize("source", ["go", "conda-forge"])
@pytest.mark.long
async def test_a_destroy_needs_neither_source_nor_cache_and_names_a_lost_secret(
    world, stacks, source
):
    await stacks.use(source)
    stacks.repo.commit(files_project() | {"__main__.py": ""})
    await world.secret("pulumi", passphrase=PASSPHRASE)
    await world.apply(stacks.stack(envRefs=FROM_SECRET, destroyOnFinalize=True))
    await world.start()
    await world.ready("stack/app")
    await world.stop()
    remove(stacks.repo.path)
    remove(world.dir / "cache")
    await world.edit("stack/app", stack="another", backend="file:///nowhere")
    await world.delete("secret/pulumi", "stack/app")
    await world.start()
    await world.in_state("stack/app", "Failed", "there is no Secret pulumi")
    await world.secret("pulumi", passphrase=PASSPHRASE)
    await world.gone("stack/app")
    assert stacks.checkpoint() is None


async def test_deleting_the_namespace_destroys_with_the_values_last_read(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("pulumi", passphrase=PASSPHRASE, backend=stacks.backend)
    refs = FROM_SECRET | {"PULUMI_BACKEND_URL": secret_ref("pulumi", "backend")}
    await world.apply(stacks.stack(backend=None, envRefs=refs, destroyOnFinalize=True))
    await world.start()
    assert stacks.backend not in str((await world.ready("stack/app"))["status"])
    await world.delete("secret/pulumi")
    await world.in_state("stack/app", "Failed", "there is no Secret pulumi")
    await world.client.delete(NAMESPACES, "", world.namespace)
    await world.gone("stack/app")
    assert stacks.checkpoint() is None


async def test_only_a_stack_that_this_object_wrote_to_is_destroyed(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"s": {"fn::secret": "x"}})})
    await stacks.pulumi("stack", "init", "theirs", PULUMI_CONFIG_PASSPHRASE="not ours")
    await stacks.pulumi("up", "--yes", "--skip-preview", PULUMI_CONFIG_PASSPHRASE="not ours")
    theirs = stacks.checkpoint("theirs")
    await world.apply(
        stacks.stack("kept"),
        stacks.stack("typo", destroyOnFinalize=True),
        stacks.stack("never", stack="theirs", suspend=True, destroyOnFinalize=True),
    )
    await world.start()
    await world.ready("stack/kept")
    await world.ready("stack/typo")
    await world.edit("stack/typo", stack="theirs")
    await world.in_state("stack/typo", "Failed", "passphrase")
    await world.delete("stack/kept", "stack/typo", "stack/never")
    await world.gone("stack/kept", "stack/typo", "stack/never")
    assert stacks.checkpoint("kept")["resources"]
    assert stacks.checkpoint("theirs") == theirs
    assert stacks.checkpoint("typo") is None


async def test_run_program_runs_the_program_in_the_destroy(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    keep = {"spec": {"remove": False}}
    await world.apply(stacks.stack(destroyOnFinalize=True, runProgram=True, updateTemplate=keep))
    await world.start()
    await world.ready("stack/app")
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert "--run-program" in stacks.take_lines()[-1]
    assert not stacks.checkpoint().get("resources")


async def test_a_stack_that_was_created_but_never_updated_is_removed(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project(config={"needed": {"type": "string"}})})
    await world.apply(stacks.stack(destroyOnFinalize=True))
    await world.start()
    await world.in_state("stack/app", "Failed", "needed")
    assert stacks.checkpoint() is not None
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert stacks.checkpoint() is None
