"""The fields that every deployable has, shown on Stacks."""

import pytest

from sealane.api.view import View
from sealane.base.key import Key
from sealane.reconciler.runs import worker_pool
from tests.support.manifests import manifest
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import condition, git_source

SOURCE = {"kind": "GitSource", "name": "source"}
BROKEN = yaml_project({"x": "${nowhere}"})


async def test_only_watched_paths_make_a_run_due_and_a_pin_holds_an_old_commit(world, stacks):
    first = stacks.repo.commit({"app/Pulumi.yaml": yaml_project({"n": 1})})
    stack = stacks.stack(sourceRef=SOURCE, repoDir="app", watchPaths=["app/**"])
    await world.apply(git_source(stacks.repo.url), stack)
    await world.start()
    await world.ready("stack/app", f"main@sha1:{first}")
    stacks.take_calls()

    docs = stacks.repo.commit({"README": "words"})
    await world.skip(60)
    stack = await world.ready("stack/app", docs)
    assert stack["status"]["lastUpdate"]["lastSuccessfulCommit"] == f"main@sha1:{docs}"
    assert stacks.take_calls() == []

    second = stacks.repo.commit({"app/Pulumi.yaml": yaml_project({"n": 2})})
    await world.skip(60)
    await world.ready("stack/app", second)
    await world.edit("stack/app", pinnedRevision=first)
    assert (await world.ready("stack/app", first))["status"]["outputs"] == {"n": 1}
    assert stacks.take_calls() == ["up", "up"]


async def test_a_suspended_stack_starts_nothing_and_each_annotation_requests_a_run(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack(suspend=True))
    await world.start()
    await world.request("stack/app")
    await world.skip(600)
    assert stacks.take_calls() == []

    await world.edit("stack/app", suspend=False)
    await world.ready("stack/app")
    annotations = ("pulumi.com/reconciliation-request", "reconcile.fluxcd.io/requestedAt")
    for annotation in annotations:
        await world.request("stack/app", annotation)
        await world.settle()
    stack = await world.get("stack/app")
    assert stack["status"]["runCount"] == 3
    assert (
        stack["status"]["observedReconcileRequest"]
        == stack["metadata"]["annotations"][annotations[0]]
    )

    await world.patch("stack/app", {"metadata": {"annotations": None}})
    await world.edit("stack/app", destroyOnFinalize=True, runTimeout="1h")
    await world.settle()
    assert (await world.ready("stack/app"))["status"]["runCount"] == 3


async def test_a_failure_backs_off_and_a_revert_runs_again(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack())
    await world.start()
    await world.ready("stack/app")
    stacks.repo.commit({"Pulumi.yaml": BROKEN})
    await world.skip(60)
    failed = await world.in_state("stack/app", "Failed", "nowhere")
    assert condition(failed, "Reconciling")["reason"] == "RetryingAfterFailure"
    assert "applied" not in failed["status"]
    assert "StackUpdateFailure" in await world.reasons("stack/app")

    await world.skip(5)
    status = (await world.get("stack/app"))["status"]
    assert (status["failures"], status["lastUpdate"]["failures"]) == (2, 1)

    await world.edit("stack/app", config={"changed": "yes"})
    await world.wait("stack/app", lambda o: o["status"]["failures"] == 3)
    await world.skip(5)
    assert (await world.get("stack/app"))["status"]["failures"] == 4

    reverted = stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.skip(60)
    status = (await world.ready("stack/app", reverted))["status"]
    assert [run["result"] for run in status["history"][:2]] == ["Succeeded", "Failed"]
    assert status["history"][0]["revision"] == reverted
    assert "failures" not in status


@pytest.mark.long
async def test_dependents_wait_for_the_same_revision_and_are_destroyed_first(world, stacks):
    names = ("base", "middle", "top")
    first = stacks.repo.commit({f"{name}/Pulumi.yaml": yaml_project() for name in names})
    for name, needs in zip(names, ([], [{"name": "base"}], [{"name": "middle"}]), strict=True):
        spec = {"repoDir": name, "watchPaths": [name], "destroyOnFinalize": True}
        await world.apply(stacks.stack(name, sourceRef=SOURCE, dependsOn=needs, **spec))
    await world.apply(git_source(stacks.repo.url))
    await world.start()
    await world.ready("stack/top", first)

    def order(command):
        lines = [line.split() for line in stacks.take_lines() if line.startswith(command)]
        return list(dict.fromkeys(line[1].removeprefix("--stack=") for line in lines))

    assert order("up") == list(names)

    # `middle` has nothing to do, and must still not let `top` past the broken `base`.
    stacks.repo.commit({"base/Pulumi.yaml": BROKEN, "top/Pulumi.yaml": yaml_project({"n": 1})})
    await world.skip(60)
    top = await world.in_state("stack/top", "Waiting", "Stack/middle, which has not yet applied")
    assert condition(top, "Reconciling")["reason"] == "PrerequisiteNotSatisfied"
    assert order("up") == ["base"]
    fixed = stacks.repo.commit({"base/Pulumi.yaml": yaml_project()})
    await world.skip(60)
    await world.ready("stack/top", fixed)

    await world.delete("stack/base")
    await world.in_state("stack/base", "Waiting", "while Stack/middle depends on it")
    await world.delete("stack/middle", "stack/top")
    await world.gone("stack/base")
    assert order("destroy") == list(reversed(names))


async def test_a_new_dependent_waits_for_a_dependency_that_is_queued_in_silence(
    world, stacks, monkeypatch
):
    monkeypatch.setattr(worker_pool, "_STATUS_DELAY", 3600)
    gate = Gate(world.dir / "gate")
    slow = {"slow/Pulumi.yaml": yaml_project(variables=gate.variables)}
    stacks.repo.commit({"Pulumi.yaml": yaml_project(), "top/README": "", **slow})
    await world.apply(stacks.stack("base"), git_source(stacks.repo.url))
    await world.start(stack_workers=1)
    await world.ready("stack/base")
    await world.apply(stacks.stack("slow", repoDir="slow"))
    await gate.reached()
    hub, base = world.operator.mgr, Key("Stack", world.namespace, "base")
    await world.request("stack/base")
    await until(lambda: hub.cache.get(base)["metadata"].get("annotations"))
    await hub.queues.wait_idle(base)

    spec = {"sourceRef": SOURCE, "path": "top", "allowEmpty": True}
    spec["dependsOn"] = [{"kind": "Stack", "name": "base"}]
    await world.apply(manifest("ManifestSet", "top", "sealane.dev/v1", spec=spec))
    top = await world.wait(
        "manifestset/top", lambda top: View(top).ready or "base" in View(top).message
    )
    gate.open()
    assert "runCount" not in top["status"]
    await world.ready("manifestset/top")


async def test_a_cycle_and_a_missing_dependency_are_named(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(
        stacks.stack("a", dependsOn=[{"name": "b"}]),
        stacks.stack("b", prerequisites=[{"name": "a"}]),
        stacks.stack("c", dependsOn=[{"kind": "Secret", "name": "x"}]),
    )
    await world.start()
    await world.in_state("stack/a", "Stalled", "cycle: Stack/a -> Stack/b -> Stack/a")
    await world.in_state("stack/c", "Stalled", "Secret is not a deployable")
    await world.edit("stack/b", prerequisites=[{"name": "nobody"}])
    await world.in_state("stack/b", "Waiting", "Stack/nobody, which does not exist")
    await world.in_state("stack/a", "Waiting", "Stack/b, which is not Ready")
    assert stacks.take_calls() == []


async def test_a_run_that_takes_too_long_is_stopped_in_order(world, stacks):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack(runTimeout="10m"))
    await world.start()
    await gate.reached()
    assert stacks.locks()
    await world.clock.skip(600)
    await world.in_state("stack/app", "Failed", "stopped after spec.runTimeout (10m)")
    assert stacks.locks() == []
    gate.open()
    await world.skip(5)
    await world.ready("stack/app")
