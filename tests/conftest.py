import os

import pytest

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from tests.support import cpu_savings, jitter
from tests.support.aws import keep_from_aws, running_ministack
from tests.support.fleet import Fleet
from tests.support.nodes import Nodes
from tests.support.plane import running_plane
from tests.support.prepare import provide_ssh_clients
from tests.support.pulumi import Stacks
from tests.support.world import World

# No default may reach for a host beyond loopback and the package registries.
keep_from_aws()
os.environ.update(
    PULUMI_SKIP_UPDATE_CHECK="true",
    SEALANE_PULUMI_SOURCE="go",
)
provide_ssh_clients()
cpu_savings.start_programs_cheaply()


_SERVERS = {"plane", "member_plane", "workload_plane", "ministack"}


def pytest_itemcollected(item):
    if _SERVERS.intersection(item.fixturenames):
        item.add_marker("server")


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput") and not config.pluginmanager.hasplugin("randomly"):
        cpu_savings.longest_files_first(items)
    cpu_savings.collect_garbage_seldom()


@pytest.fixture(autouse=True)
def shaken(request):
    with pytest.MonkeyPatch.context() as patch:
        if seed := os.environ.get("JITTER_SEED"):
            jitter.delay_at_random(patch, f"{seed} {request.node.nodeid}")
        yield


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with running_plane(tmp_path_factory.mktemp("plane"), light=True) as plane:
        yield plane


@pytest.fixture(scope="session")
def member_plane(tmp_path_factory):
    """A second API server, to deploy to. It has none of our CRDs."""
    with running_plane(tmp_path_factory.mktemp("member"), crds=False, light=True) as plane:
        yield plane


@pytest.fixture(scope="module")
def workload_plane(tmp_path_factory):
    """A cluster to deploy to, with the real workload controllers and three simulated nodes."""
    directory = tmp_path_factory.mktemp("workloads")
    with running_plane(directory, crds=False, light=True, workloads=True) as plane:
        yield plane


@pytest.fixture
async def nodes(workload_plane):
    async with KubeClient(load_connection(workload_plane.kubeconfig)) as client:
        nodes = Nodes(client)
        yield nodes
        await nodes.restore()


@pytest.fixture(scope="session")
def ministack():
    with running_ministack() as url:
        yield url


@pytest.fixture
async def client(plane):
    async with KubeClient(load_connection(plane.kubeconfig)) as client:
        yield client


@pytest.fixture
async def world(plane, client, tmp_path, request):
    """The test starts the operator, with `world.start()`."""
    world = World(client, plane.kubeconfig, tmp_path)
    await world.open()
    with pytest.MonkeyPatch.context() as patch:
        if request.node.nodeid.startswith("tests/"):  # Conformance checks swap CRDs.
            cpu_savings.vet_crds_once(patch, client)
        yield world
        await world.close()
        await world.remove_objects()


@pytest.fixture
async def stacks(world):
    stacks = Stacks(world)
    await stacks.use()
    return stacks


@pytest.fixture
def fleet(world):
    return Fleet(world)
