"""A ManifestSet repairs drift by default, with as little work as the drift needs."""

import pytest

from sealane.api.view import View, is_deleting
from sealane.apply.preview import Preview
from sealane.apply.write import Writer
from sealane.base.errors import TransientError
from sealane.kinds.manifests.render.renderer import Renderer
from tests.support.manifests import config_map, deployment, manifest
from tests.support.previews import actions, approve, drifted
from tests.support.world import condition

APP = "manifestset/app"
ONE, TWO = config_map("one", a="1"), config_map("two", a="1")


@pytest.fixture
def work(monkeypatch):
    """Lists each rendering, and the name of each object that is checked for drift."""
    done, render, drift = [], Renderer.render, Preview.drift

    def rendering(*arguments):
        done.append("render")
        return render(*arguments)

    def checking(self):
        only = self.desired.only
        done.extend(id.name for id in (self.desired.objects if only is None else only))
        return drift(self)

    monkeypatch.setattr(Renderer, "render", rendering)
    monkeypatch.setattr(Preview, "drift", checking)
    return done


async def after_runs(world, count):
    def done(obj):
        in_sync = (condition(obj, "Drifted") or {}).get("status") == "False"
        return obj["status"].get("runCount") == count and View(obj).ready and in_sync

    return (await world.wait(APP, done, timeout=60))["status"]


async def rest(world, seconds=5):
    """Let any check that a change has asked for happen."""
    await world.settle()
    await world.skip(seconds)
    await world.settle()


async def test_only_what_changed_is_checked_and_only_what_drifted_is_written(world, sets, work):
    web = deployment("web")
    await sets.push(app=[ONE, TWO, web])
    await sets.start(sets.set(approval="Always"))
    waiting = await world.in_state(APP, "Waiting", "approval")
    await approve(world, APP, waiting["status"]["plan"])
    await world.edit(APP, approval=None)
    status = await after_runs(world, 1)
    for holder in "abc":
        await sets.patch(ONE, {"metadata": {"annotations": {"leader": holder}}})
    await sets.patch(web, {"status": {"replicas": 1}}, subresource="status")
    await rest(world)
    await world.restart()
    await rest(world)
    assert work == ["render"]
    assert (await world.get(APP))["status"] == status

    await sets.patch(ONE, {"data": {"a": "2"}})
    await after_runs(world, 2)
    await sets.delete(ONE)
    status = await after_runs(world, 3)
    assert (await sets.get(ONE))["data"] == {"a": "1"}
    assert [run["message"] for run in status["history"][:2]] == ["1 created", "1 updated"]
    assert (work.count("render"), set(work)) == (2, {"render", "one"})


async def test_an_edit_is_noticed_after_another_writer_has_put_the_value_back(world, sets):
    await sets.push(app=[ONE])
    await sets.start(sets.set(drift={"repair": False}))
    await sets.ready()
    for value, truth in (("2", "True"), ("1", "False"), ("3", "True")):
        await sets.patch(ONE, {"data": {"a": value}})
        await drifted(world, APP, truth)
    assert (await sets.ready())["status"]["runCount"] == 1


async def test_a_deletion_is_no_failure_and_its_repair_reruns_no_job(world, sets):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example/app"}]}
    spec = {"ttlSecondsAfterFinished": 3600, "template": {"spec": pod}}
    job = manifest("Job", "once", "batch/v1", spec=spec)
    awaited = config_map("awaited", {"pulumi.com/waitFor": "jsonpath={.data.a}=1"}, a="1")
    await sets.push(app=[job, awaited])
    await sets.start(sets.set(skipAwait=False))
    await world.wait(APP, lambda obj: obj["status"].get("phase") == "Verifying")
    time = "2026-01-01T00:00:00Z"
    conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    status = {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}
    await sets.patch(job, {"status": status}, subresource="status")
    await sets.ready()

    await world.stop()
    await sets.delete(job)
    await sets.delete(awaited)
    await world.start()
    await after_runs(world, 2)
    await world.restart()
    await sets.delete(awaited)
    await after_runs(world, 3)
    assert await sets.get(awaited)
    assert not await sets.get(job)
    assert "HealthCheckFailed" not in await world.reasons("app")


async def test_a_repair_uses_the_files_that_were_applied_also_when_retried(
    world, sets, monkeypatch
):
    await sets.push(app=[ONE, TWO], version="1")
    await sets.start(sets.set(watchPaths=["version"]))
    await sets.ready()
    await sets.push(app=[config_map("one", a="unwatched")])
    await sets.ready()

    async def refuse(self):
        raise TransientError("refused")

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "write_all", refuse)
        await world.restart()
        await sets.delete(ONE)
        await sets.fails("refused")
        await world.stop()
    await world.start()
    history = (await sets.ready())["status"]["history"]
    assert {(run["result"], run["restore"]) for run in history[:-1]} == {
        ("Failed", True),
        ("Succeeded", True),
    }
    assert [(await sets.get(each))["data"] for each in (ONE, TWO)] == [{"a": "1"}] * 2

    await world.request(APP)
    await world.wait(APP, lambda obj: not obj["status"]["history"][0].get("restore"))
    assert ((await sets.get(ONE))["data"], await sets.get(TWO)) == ({"a": "unwatched"}, None)


async def test_a_repair_neither_recreates_unasked_nor_takes_from_another_owner(world, sets):
    await sets.push(app=[ONE])
    await sets.start()
    await sets.ready()
    uid = await sets.uid(ONE)
    await sets.patch(ONE, {"data": {"a": "2"}, "immutable": True})
    plan = (await world.in_state(APP, "Waiting", "approval"))["status"]["plan"]
    assert (actions(plan), await sets.uid(ONE)) == ({"one": "Replace"}, uid)
    await approve(world, APP, plan)
    assert (await sets.get(ONE))["data"] == {"a": "1"}

    owner = {"sealane.dev/owner": "elsewhere/ManifestSet/default/app"}
    taken = await sets.patch(ONE, {"metadata": {"annotations": owner}, "data": {"a": "3"}})
    assert View(await sets.fails("belongs to")).reason == "OwnershipConflict"
    assert await sets.get(ONE) == taken


async def test_postponed_pruning_leaves_an_edit_and_what_holds_the_other_objects(world, sets):
    home = manifest("Namespace", f"{world.namespace}-home")
    inside = config_map("inside", namespace=home["metadata"]["name"])
    await sets.push(app=[home, inside, ONE, TWO], less=[inside, ONE], b=[config_map("b")])
    await sets.start(sets.set(drift={"repair": False}), sets.set("b"))
    await sets.ready()
    await sets.ready("b")
    await world.edit("manifestset/b", path="mistyped")
    await sets.fails("mistyped", "b", state="Stalled")
    await world.edit(APP, path="less")
    await world.wait(APP, lambda obj: condition(obj, "PrunePending"))
    await sets.patch(ONE, {"data": {"a": "by hand"}})
    await drifted(world, APP)

    await world.edit("manifestset/b", path="b")
    await world.wait(APP, lambda obj: not condition(obj, "PrunePending") and View(obj).ready)
    await drifted(world, APP)
    assert ((await sets.get(ONE))["data"], await sets.get(TWO)) == ({"a": "by hand"}, None)
    assert not is_deleting(await sets.get(home))


async def test_an_account_that_may_not_watch_is_checked_at_the_interval(world, sets):
    api, group = "rbac.authorization.k8s.io/v1", "rbac.authorization.k8s.io"
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]}
    binding = {
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "narrow"},
        "subjects": [{"kind": "ServiceAccount", "name": "narrow"}],
    }
    await world.apply(
        manifest("ServiceAccount", "narrow"),
        manifest("Role", "narrow", api, rules=[rule]),
        manifest("RoleBinding", "narrow", api, **binding),
    )
    await sets.push(app=[ONE])
    await sets.start(sets.set(serviceAccountName="narrow", deletionPolicy="ABANDON"))
    await after_runs(world, 1)
    await rest(world)
    await sets.patch(ONE, {"data": {"a": "2"}})
    await world.skip(601)
    await after_runs(world, 2)
    assert set(await world.reasons("app")) <= {"Applied", "DriftDetected"}
