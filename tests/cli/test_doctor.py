import copy
import json
import time
from datetime import UTC, datetime

import pytest

from sealane.api.kinds import GIT_SOURCE
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube.resources import CRDS, DEPLOYMENTS, PODS, Resource
from sealane.runtime.lease import LEASES
from sealane.service.doctor import check_crds, check_objects, check_operator, check_rights
from tests.cli.commands import sealane


@pytest.fixture
async def no_operator(client):
    """The doctor looks in every namespace, so it would find the operators of earlier tests."""
    ours = "app.kubernetes.io/name=sealane"
    left = {
        LEASES: "!apiserver.kubernetes.io/identity",
        DEPLOYMENTS: ours,
        PODS: ours,
    }
    for resource, selector in left.items():
        for obj in await client.list(resource, selector=selector):
            await client.delete(resource, obj["metadata"]["namespace"], obj["metadata"]["name"])


def results(findings):
    return {each.check: each.result for each in findings}


def test_with_no_cluster_and_no_tools_it_gives_fixes_and_installs_nothing(tmp_path):
    cache = tmp_path / "cache"
    done = sealane(tmp_path, "doctor", "-o", "json", PATH="", XDG_CACHE_HOME=str(cache))
    checks = {each["check"]: each for each in json.loads(done.stdout)["checks"]}
    assert done.returncode == 1
    assert checks["git"]["result"] == checks["cluster"]["result"] == "failed"
    assert "sealane tools path helm" in checks["helm"]["cure"]
    assert not cache.exists()


async def test_a_healthy_cluster_passes(plane, no_operator, tmp_path):
    done = sealane(tmp_path, "doctor", "--kubeconfig", plane.kubeconfig, "-n", "kube-public")
    assert done.returncode == 0, done.stdout
    assert "you may read, change, approve" in done.stdout
    assert "12 of 12 are up to date" in done.stdout


async def test_missing_outdated_and_foreign_crds_are_told_apart(client, monkeypatch):
    """Altered as they are read, since other tests share the server's."""
    stored = {each["metadata"]["name"]: each for each in await client.list(CRDS)}

    async def find(_client, _resource, _namespace, name):
        if name not in (GIT_SOURCE.crd_name, STACK.crd_name):
            return None
        found = copy.deepcopy(stored[name])
        schema = found["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        del schema["properties"]["spec"]["properties"]["suspend"]
        if name == STACK.crd_name:
            del found["metadata"]["labels"]
        return found

    monkeypatch.setattr(type(client), "find", find)
    missing, outdated, foreign = await check_crds(client)
    assert (missing.result, missing.message[:22]) == ("failed", "not installed: Program")
    assert outdated.message == "from an older Sealane: GitSource"
    assert foreign.message == "another controller's: Stack"


async def test_a_user_without_rights_is_told_the_role(client):
    stranger = client.view(user="stranger")
    read = (await check_rights(stranger, "default"))[0]
    assert read.result == "failed"
    assert "sealane-viewer" in read.fix
    assert results(await check_crds(stranger)) == {"crds": "warning"}
    assert results(await check_operator(stranger, time.time())) == {"operator": "warning"}


async def test_an_object_that_no_operator_observes_fails_after_a_while(world, client):
    source = {"apiVersion": "sealane.dev/v1", "kind": "GitSource", "spec": {"url": "file:///none"}}
    source["metadata"] = {"name": "left", "namespace": world.namespace}
    await client.create(Resource.of(GIT_SOURCE), source)
    assert results(await check_objects(client, world.namespace, time.time())) == {"objects": "ok"}
    [late] = await check_objects(client, world.namespace, time.time() + 120)
    assert late.result == "failed"
    assert "GitSource/left" in late.message


async def test_an_unready_pod_and_an_expired_lease_fail(world, client, no_operator):
    here = {"name": "sick", "namespace": world.namespace}
    labels = {"app.kubernetes.io/name": "sealane", "app.kubernetes.io/component": "operator"}
    pod = {"containers": [{"name": "operator", "image": "sealane"}]}
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    lease = {"holderIdentity": "sick_1", "leaseDurationSeconds": 15, "renewTime": renewed}
    await client.create(PODS, {"metadata": here | {"labels": labels}, "spec": pod})
    await client.create(LEASES, {"metadata": here, "spec": lease})
    try:
        assert results(await check_operator(client, time.time()))["lease"] != "failed"
        later = await check_operator(client, time.time() + 10**8)
        assert results(later) == {"pods": "failed", "lease": "failed"}
    finally:
        await client.delete(PODS, world.namespace, "sick")
