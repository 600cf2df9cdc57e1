import pytest

from node_tests.node import running_node
from tests.conftest import client, ministack, world
from tests.support.plane import running_plane

__all__ = ["client", "ministack", "world"]


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plane")
    with (
        running_plane(directory, controller_manager=False) as plane,
        running_node(plane.kubeconfig, tmp_path_factory.mktemp("node")),
    ):
        yield plane
