import pytest

from tests.support.drivers import ManifestSetDriver


@pytest.fixture
async def app(world, request):
    """A Driver: that of the cheapest engine, unless the test is parametrised."""
    driver = getattr(request, "param", ManifestSetDriver)(world, request)
    async with driver.cleanup:
        yield driver
        await world.stop(interrupt=True)
