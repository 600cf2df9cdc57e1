"""Stacks that the Pulumi Kubernetes Operator deployed, with the status that it leaves."""

import pytest

from tests.support.pulumi import yaml_project

REQUEST = "pulumi.com/reconciliation-request"
TIME = "2024-01-01T00:00:00Z"


def left_by(version, revision, stalled="", **changes):
    last = {"state": "succeeded", "lastResyncTime": TIME}
    last |= {"lastAttemptedCommit": revision, "lastSuccessfulCommit": revision}
    if version == "v2":
        last |= {"name": "app-18f", "type": "up", "generation": 1}
    conditions = [("Ready", "True", "ProcessingCompleted")]
    if stalled:
        conditions = [("Ready", "False", "NotReadyStalled"), ("Stalled", "True", stalled)]
    return {
        "observedGeneration": 1,
        "conditions": [
            {
                "type": type,
                "status": status,
                "reason": reason,
                "message": "",
                "lastTransitionTime": TIME,
            }
            for type, status, reason in conditions
        ],
        "lastUpdate": last | changes,
        "outputs": {"from": "upstream"},
    }


async def inherit(world, stack, status):
    stack["metadata"]["finalizers"] = ["finalizer.stack.pulumi.com"]
    await world.apply(stack)
    await world.patch(f"stack/{stack['metadata']['name']}", {"status": status}, "status")


async def assert_adopted(world, stacks, name):
    status = (await world.wait(f"stack/{name}", lambda o: "applied" in o["status"]))["status"]
    await world.settle()
    await world.ready(f"stack/{name}")
    assert (status.get("runCount"), status["outputs"]) == (None, {"from": "upstream"})
    assert stacks.take_calls() == []


@pytest.mark.parametrize("version", ["v1", "v2"])
async def test_a_stack_that_succeeded_at_its_revision_starts_no_run(world, stacks, version):
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    head = {"apiVersion": "pulumi.com/v1", "kind": "Program", "metadata": {"name": "code"}}
    await world.apply(head | {"program": {"outputs": {"from": "sealane"}}})
    await inherit(world, stacks.stack("branch"), left_by(version, commit))
    await inherit(world, stacks.stack("pin", branch=None, commit=commit), left_by(version, commit))
    revision = {"v1": "code/1", "v2": "1"}[version]
    await inherit(world, stacks.stack(programRef={"name": "code"}), left_by(version, revision))
    for start in (world.start, world.restart):
        await start()
        for name in ("branch", "pin", "app"):
            await assert_adopted(world, stacks, name)


@pytest.mark.parametrize("version", ["v1", "v2"])
async def test_adoption_survives_an_outage_of_git_but_not_an_edit_in_it(world, stacks, version):
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    for name in ("app", "edited"):
        await inherit(world, stacks.stack(name, backend=stacks.backend), left_by(version, commit))
    away = stacks.repo.path.rename(world.dir / "away")
    await world.start()
    await world.edit("stack/edited", refresh=True)
    for name in ("app", "edited"):
        await world.wait(f"stack/{name}", lambda o: len(o["status"]["conditions"]) > 1)
    await world.stop()
    away.rename(stacks.repo.path)
    await world.start()
    await world.wait("stack/edited", lambda o: o["status"].get("history"))
    stacks.take_calls()
    await assert_adopted(world, stacks, "app")


async def test_a_stack_whose_success_is_not_current_runs(world, stacks):
    old = stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project({"from": "sealane"})})
    cases = {
        "failed": left_by("v2", commit, state="failed"),
        "edited-v1": left_by("v1", commit),
        "edited-v2": left_by("v2", commit) | {"observedGeneration": 2},
        "behind": left_by("v1", old),
        "locked-out": left_by("v1", commit, stalled="UpdateConflict"),
        "requested": left_by("v2", commit) | {"observedReconcileRequest": "now"},
        "in-mid-run": left_by("v2", commit) | {"currentUpdate": {"name": "app-190"}},
    }
    for name, status in cases.items():
        await inherit(world, stacks.stack(name), status)
    for name in ("edited-v1", "edited-v2"):
        await world.edit(f"stack/{name}", config={"a": "b"})
    await world.patch("stack/requested", {"metadata": {"annotations": {REQUEST: "now"}}})
    await world.start()
    for name in cases:
        ran = await world.wait(f"stack/{name}", lambda o: o["status"].get("history"))
        assert (ran["status"]["runCount"], ran["status"]["outputs"]) == (1, {"from": "sealane"})


@pytest.mark.parametrize("case", ["adopted", "deleted before the start", "never succeeded"])
@pytest.mark.long
async def test_deleting_an_inherited_stack_destroys_it(world, stacks, case):
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await stacks.pulumi("stack", "init", "app")
    await stacks.pulumi("up", "--yes", "--skip-preview", "--stack", "app")
    assert stacks.checkpoint()["resources"]
    failed = {"state": "failed", "lastSuccessfulCommit": None} if case == "never succeeded" else {}
    await inherit(world, stacks.stack(destroyOnFinalize=True), left_by("v1", commit, **failed))
    if case == "adopted":
        await world.start()
        await assert_adopted(world, stacks, "app")
        await world.stop()
    await world.delete("stack/app")
    await world.start()
    await world.gone("stack/app")
    assert stacks.checkpoint() is None
    assert "up" not in stacks.take_calls()
