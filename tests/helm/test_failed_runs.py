"""A failed install or upgrade, its undo and its retry lose no data and leave nothing behind."""

import json

import pytest

from sealane.kube.resources import NAMESPACES, SECRETS
from tests.support.manifests import config_map, crd, manifest
from tests.support.releases import SETTINGS, WEB, job, optional
from tests.support.waiting import until

pytestmark = pytest.mark.long

APP = "chartrelease/app"
MADE, LOGIN = config_map("made"), manifest("Secret", "login")
CHECK = json.dumps(job("check", {"helm.sh/hook": "post-upgrade"}))
ONCE = """
apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {helm.sh/hook: pre-install}}
stringData:
  password: {{ randAlphaNum 20 | quote }}
"""


def claim(name="data", size="1Mi", annotations=None, **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest("PersistentVolumeClaim", name, "v1", annotations, spec=spec)


async def exists(releases, obj):
    live = await releases.get(obj)
    return bool(live) and "deletionTimestamp" not in live["metadata"]


async def failed_runs(world, count):
    def check(obj):
        runs = obj["status"].get("history", ())
        return sum(run["result"] == "Failed" for run in runs) >= count

    return await world.wait(APP, check)


async def test_a_release_that_has_started_is_never_installed_again(world, releases):
    seed = json.dumps(job("seed", {"helm.sh/hook": "post-install"}))
    revision = json.dumps(config_map("as", upgrade="{{ .Release.IsUpgrade }}"))
    await releases.push(templates={"login.yaml": ONCE, "seed.yaml": seed, "as.yaml": revision})
    await releases.start()
    first = await until(lambda: releases.get(LOGIN))
    await releases.finish_job("seed", "Failed")
    await failed_runs(world, 1)
    await world.clock.skip(30)
    seeded = await releases.finish_job("seed")
    await releases.ready()
    assert await releases.get(LOGIN) == first
    assert await releases.history() == ["superseded", "deployed"]

    for record in await world.client.list(SECRETS, world.namespace, selector="owner=helm"):
        await world.client.delete(SECRETS, world.namespace, record["metadata"]["name"])
    await releases.patch(SETTINGS, {"data": {"colour": "by hand"}}, "kubectl-edit")
    await world.wait(APP, lambda obj: obj["status"]["revision"] == 1)
    await releases.ready()
    assert await releases.values() == {"colour": "grey"}
    assert (await releases.get(config_map("as")))["data"] == {"upgrade": "true"}
    assert await releases.get(LOGIN) == first
    assert await releases.uid(job("seed")) == seeded


async def test_atomic_prunes_a_volume_only_after_success_and_undoes_a_resumed_run(world, releases):
    data = claim(annotations={"sealane.dev/prune": "enabled"})
    templates = {"claim.yaml": optional(data, "claim"), "made.yaml": optional(MADE)}
    await releases.push(templates=templates | {"check.yaml": CHECK})
    await releases.start(releases.release(atomic=True, skipAwait=None, values={"claim": True}))
    await until(lambda: releases.get(claim()))
    await releases.patch(claim(), {"status": {"phase": "Bound"}}, subresource="status")
    await releases.ready()
    await releases.edit(values={"claim": False, "extras": True})
    await until(lambda: releases.get(job("check")))
    await world.stop(interrupt=True)
    await world.start()
    await releases.finish_job("check", "Failed")
    await releases.fails("it was rolled back to revision 1")
    assert await exists(releases, claim())
    assert not await releases.get(MADE)
    await world.clock.skip(30)
    await releases.finish_job("check")

    async def pruned():
        return not await exists(releases, claim())

    await until(pruned)


async def test_cleanup_on_fail_cleans_up_after_each_retry(world, releases):
    await releases.push(templates={"made.yaml": optional(MADE), "check.yaml": CHECK})
    await releases.start(releases.release(cleanupOnFail=True))
    await releases.ready()
    await releases.edit(values={"extras": True})
    for count in (1, 2):
        await releases.finish_job("check", "Failed")
        await failed_runs(world, count)
        assert not await releases.get(MADE)
        await world.clock.skip(30)
    await releases.finish_job("check")
    await releases.ready()
    assert await releases.get(MADE)


async def test_a_claim_that_has_grown_does_not_stop_a_rollback(world, releases):
    name = world.namespace
    growing = {"provisioner": "example.com/none", "allowVolumeExpansion": True}
    await world.apply(manifest("StorageClass", name, "storage.k8s.io/v1", **growing))
    data = claim(size="{{ .Values.replicas }}Mi", storageClassName=name, volumeName=name)
    await releases.push(templates={"claim.yaml": json.dumps(data), "check.yaml": CHECK})
    await releases.start(releases.release(values={"replicas": 1}))
    await releases.ready()
    status = {"phase": "Bound", "capacity": {"storage": "2Mi"}}
    await releases.patch(data, {"status": status}, subresource="status")
    await releases.edit(values={"replicas": 2}, atomic=True, timeout=1)
    await releases.fails("undoing it failed too: not ready")
    assert (await releases.get(WEB))["spec"]["replicas"] == 1


async def test_a_retry_does_not_restart_the_pods_again(world, releases):
    await releases.push(templates={"check.yaml": CHECK})
    await releases.start(releases.release(recreatePods=True, values={"replicas": 1}))
    await releases.ready()
    await releases.edit(values={"colour": "red"})
    await releases.finish_job("check", "Failed")
    await failed_runs(world, 1)
    restarted = (await releases.get(WEB))["spec"]["template"]
    assert "sealane.dev/restarted-by" in restarted["metadata"]["annotations"]
    await world.clock.skip(30)
    await releases.finish_job("check")
    await releases.ready()
    assert (await releases.get(WEB))["spec"]["template"] == restarted


async def test_what_has_left_the_templates_outlasts_upgrades_and_a_retried_uninstall(
    world, releases
):
    group = f"{world.namespace}.example.com"
    templates = {"crd.yaml": json.dumps(crd(group)), "claim.yaml": json.dumps(claim())}
    await releases.push(templates=templates)
    await releases.start(releases.release(crds="Create"))
    await releases.ready()
    hook = claim(annotations={"helm.sh/hook": "pre-install,pre-upgrade"})
    last = job("last", {"helm.sh/hook": "post-delete"})
    templates = {"crd.yaml": "", "claim.yaml": json.dumps(hook), "last.yaml": json.dumps(last)}
    await releases.push(templates=templates, files={"chart/crds/w.yaml": json.dumps(crd(group))})
    await releases.ready()
    assert await exists(releases, claim())
    await world.delete(APP)
    await releases.finish_job("last", "Failed")
    await failed_runs(world, 1)
    await world.clock.skip(30)
    await releases.finish_job("last")
    await world.gone(APP)
    assert await exists(releases, crd(group))


async def test_a_chart_can_go_back_from_a_crd_that_stores_a_new_version(world, releases):
    group = f"{world.namespace}.example.com"
    await releases.push(files={"chart/crds/w.yaml": json.dumps(crd(group, ("v2", "v1")))})
    await releases.start()
    await releases.ready()
    await releases.push(files={"chart/crds/w.yaml": json.dumps(crd(group, ("v1",)))})
    await releases.ready()
    assert len((await releases.get(crd(group)))["spec"]["versions"]) == 2


async def test_records_of_a_release_in_another_namespace_are_not_adopted(world, releases):
    space = f"{world.namespace}-app"
    await world.client.create(NAMESPACES, {"metadata": {"name": space}})
    await releases.helm("install", "app", "chart")
    await releases.start(releases.release(namespace=space, storageNamespace=world.namespace))
    await releases.fails(f"is installed in the namespace {world.namespace}")
    assert await releases.history() == ["deployed"]
