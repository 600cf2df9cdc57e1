import pytest

from tests.support.api_proxy import proxy_to


@pytest.fixture
async def proxy(client):
    async with proxy_to(client.connection) as proxy:
        yield proxy
