"""The operator's metrics and probes."""

import aiohttp
import pytest

from sealane.base.errors import TerminalError
from sealane.base.exposition import MetricsRegistry
from sealane.operator import main
from sealane.operator.endpoints import serve
from sealane.operator.settings import Settings
from sealane.tools.toolbox import Toolbox
from tests.support.endpoints import free_addresses, get, samples
from tests.support.git import Repo
from tests.support.git_servers import silent_server
from tests.support.world import git_source


async def test_a_running_operator_is_ready_and_counts_its_reconciles(world):
    metrics, health = free_addresses()
    (repo := Repo(world.dir / "repo")).commit({})
    await world.apply(git_source(repo.url))
    await world.start(metrics_address=metrics, health_address=health, stack_workers=3)
    await world.ready("gitsource/source")
    await world.settle()
    assert await get(health, "/healthz") == await get(health, "/readyz") == (200, "ok\n")
    assert (await get(health, "/metrics"))[0] == 404
    values = await samples(metrics)
    assert values["controller_runtime_reconcile_total", "gitsource", "requeue_after"] >= 1
    assert values["controller_runtime_max_concurrent_reconciles", "stack-controller"] == 3
    assert values["process_resident_memory_bytes",] > 0


async def test_a_crash_in_a_background_task_ends_the_operator_with_its_error(world, monkeypatch):
    def crash(*_):
        raise RuntimeError("a bug")

    monkeypatch.setattr(main, "make_engines", crash)
    operator = main.Operator(Settings(namespace=world.namespace), world.client, Toolbox())
    with pytest.raises(RuntimeError, match="a bug"):
        await operator.run()


async def test_one_address_serves_all_and_alive_is_not_ready():
    address = free_addresses()[0]
    async with serve(address, address, MetricsRegistry(), lambda: (False, "starting")):
        assert await get(address, "/readyz") == (503, "starting\n")
        assert await get(address, "/healthz") == (200, "ok\n")
        assert (await get(address, "/metrics"))[0] == 200
    with pytest.raises(aiohttp.ClientConnectorError):
        await get(address, "/healthz")


async def test_an_address_that_cannot_be_used_is_named():
    with silent_server() as taken:
        causes = {
            taken: f"cannot listen on {taken}",
            "127.0.0.1": "write HOST:PORT",
            "127.0.0.1:65536": "write HOST:PORT",
        }
        for address, cause in causes.items():
            with pytest.raises(TerminalError, match=cause):
                async with serve(address, "0", MetricsRegistry(), lambda: (True, "ok")):
                    pass


async def test_an_endpoint_listens_on_each_address_of_a_list():
    a, b, c = free_addresses(3)
    async with serve(f"{a}, {b},{a}", f"{b},{c},", MetricsRegistry(), lambda: (True, "ok")):
        assert [(await get(each, "/metrics"))[0] for each in (a, b, c)] == [200, 200, 404]
        assert [(await get(each, "/readyz"))[0] for each in (a, b, c)] == [404, 200, 200]
