"""Reads an operator's endpoints, on loopback."""

import contextlib
import socket

import aiohttp
from prometheus_client.parser import text_string_to_metric_families


def free_addresses(count=2):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in held]


async def get(address, path):
    async with aiohttp.request("GET", f"http://{address}{path}") as response:
        return response.status, await response.text()


async def samples(address):
    """Keyed by the name, and then the labels' values in the order of their names."""
    families = text_string_to_metric_families((await get(address, "/metrics"))[1])
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }
