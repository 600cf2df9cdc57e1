import pytest

from tests.support.manifests import Sets


@pytest.fixture
def sets(world):
    return Sets(world)
