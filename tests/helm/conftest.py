import pytest

from tests.support.releases import Releases


@pytest.fixture
async def releases(world):
    releases = Releases(world)
    await releases.push()
    return releases
