"""The hub's API server crashes, and its etcd is compacted, while the operator is at work."""

import asyncio
import subprocess
import sys

import pytest

from sealane.api.view import View, is_current
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube import client as kube_client
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.errors import api_error
from sealane.kube.resources import Resource
from sealane.local.controlplane import ControlPlane
from sealane.local.flags import ETCD_SOCKET
from sealane.operator.crds import install_crds
from sealane.tools.toolbox import Toolbox
from tests.support.manifests import Sets, config_map
from tests.support.members import Relay
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import World

# etcd's own call, whose request is a revision and `physical`. Both are encoded as this wrapper's.
COMPACT = """
import sys, grpc
from google.protobuf.wrappers_pb2 import Int64Value
request = Int64Value(value=int(sys.argv[2])).SerializeToString() + bytes([0x10, 1])
with grpc.insecure_channel("unix:" + sys.argv[1], [("grpc.enable_http_proxy", 0)]) as channel:
    channel.unary_unary("/etcdserverpb.KV/Compact")(request, timeout=60)
"""


@pytest.fixture
async def plane(tmp_path):
    async with ControlPlane(tmp_path / "plane", Toolbox(), controller_manager=False) as plane:
        yield plane


@pytest.fixture
async def world(plane, client, tmp_path):
    await install_crds(client)
    world = World(client, plane.kubeconfig, tmp_path)
    await world.open()
    yield world
    await world.close()


@pytest.fixture
async def relay(plane, world):
    """A proxy between the operator and the API server. `relay.client` connects through it."""
    async with Relay(plane) as relay:
        (file := world.dir / "relayed").write_text(relay.kubeconfig)
        async with KubeClient(load_connection(file)) as relay.client:
            yield relay
            await world.stop(interrupt=True)


async def compact(plane, up_to):
    command = [sys.executable, "-c", COMPACT, ETCD_SOCKET, up_to["metadata"]["resourceVersion"]]
    await asyncio.to_thread(subprocess.run, command, cwd=plane.data_dir, check=True)


@pytest.mark.long
async def test_all_converges_after_a_crash_and_a_compaction_and_nothing_runs_needlessly(
    plane, world, stacks, relay, client, monkeypatch
):
    codes = []
    monkeypatch.setattr(kube_client, "api_error", lambda c, s: codes.append(c) or api_error(c, s))
    sets, gate = Sets(world), Gate(world.dir / "gate")
    names = [f"set-{n}" for n in range(30)]
    busy, missed, deleted = names[:20], names[20:23], names[23]
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await sets.push(app=[config_map("${NAME}", version="${VERSION}")])

    def at(version, name):
        return sets.set(name, path="app", substitute={"NAME": name, "VERSION": version})

    async def all_ready():
        await world.clock.skip(1)  # Past the back-off of what the outage made fail.
        found = await client.list(Resource.of(MANIFEST_SET), world.namespace)
        return all(is_current(each) and View(each).ready for each in found) and found

    world.client = relay.client
    await sets.start(stacks.stack(), *(at("old", name) for name in names), manifest_workers=4)
    world.client = client
    await gate.reached()
    await until(all_ready)

    await asyncio.gather(*(world.apply(at("new", name)) for name in busy))
    relay.cut()
    await world.delete(f"manifestset/{deleted}")
    await compact(plane, up_to=await world.apply(*(at("new", name) for name in missed)))
    gate.open()
    await plane.restart_apiserver()
    relay.mend()

    found = {each["metadata"]["name"]: each["status"] for each in await until(all_ready)}
    assert 410 in codes
    assert found.keys() == {*names} - {deleted}
    assert await world.get(f"configmap/{deleted}") is None
    for name, status in found.items():
        changed = name in (*busy, *missed)
        version = (await world.get(f"configmap/{name}"))["data"]["version"]
        assert version == ("new" if changed else "old")
        assert [past["result"] for past in status["history"]].count("Succeeded") == 1 + changed
        assert name in busy or status["runCount"] == 1 + changed
    assert (await world.ready("stack/app"))["status"]["runCount"] == 1
