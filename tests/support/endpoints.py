"""Reads an operator's endpoints, on loopback."""

import socket

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

_RESERVED = []


def free_addresses(count=2):
    """Each stays bound, so Linux gives it to no other socket that asks for any port.

    It does not listen, so it refuses connections, and a server that names it may still take it.
    """
    held = [socket.socket() for _ in range(count)]
    for each in held:
        each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        each.bind(("127.0.0.1", 0))
    _RESERVED.extend(held)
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
