"""The addresses that authors may not make the operator connect to.

A cloud's metadata service hands out the node's credentials to whoever asks. The check is made on
the address that is dialled, so that no DNS name, rebinding or redirect gets past it.
"""

import asyncio
import contextlib
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from cachetools import TTLCache

from sealane.base.errors import TransientError

DENIED_NETWORKS = [
    ip_network(each)
    for each in (
        *("169.254.0.0/16", "fe80::/10"),
        *("fd00:ec2::/32", "fd20:ce::254", "fd00:c1::a9fe:a9fe"),
        *("100.100.100.200", "168.63.129.16", "192.0.0.192"),
    )
]
_NAT64 = ip_network("64:ff9b::/96")
_NEXT_ADDRESS_SECONDS = 0.25
_LOOKUP_SECONDS = 2
# Behind a proxy, a lookup may get no answer at all. Only one request a minute waits for that.
_passed: TTLCache[str, bool] = TTLCache(1024, 60)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class AddressDenied(TransientError):
    """Transient, since a DNS record or a redirect can change. Callers add the field's name."""

    def __init__(self, host: str) -> None:
        super().__init__(
            f"{host[:253]} is at a link-local or metadata address; give another, or start the "
            "operator with --trust-authors"
        )


def is_denied(host: str) -> bool:
    """Whether a numeric address is refused. So is one that does not parse: it could be any."""
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        return True
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    return any(address in network for network in DENIED_NETWORKS)


async def allowed_addresses(host: str) -> list[str]:
    """Returns the host's numeric addresses that may be dialled. Raises OSError if it is unknown."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except ValueError:
        raise socket.gaierror(socket.EAI_NONAME, "not a host name") from None
    addresses = dict.fromkeys(str(info[4][0]) for info in found)
    if allowed := [address for address in addresses if not is_denied(address)]:
        return allowed
    raise AddressDenied(host)


async def connect(host: str, port: int) -> Streams:
    """Connects to the first of the host's allowed addresses that answers.

    As in curl and Go, the attempts overlap, so that a dead IPv6 route costs only a moment.
    """
    waiting = await allowed_addresses(host)
    attempts: set[asyncio.Task[Streams]] = set()
    try:
        while True:
            if waiting:
                attempts.add(asyncio.create_task(asyncio.open_connection(waiting.pop(0), port)))
            delay = _NEXT_ADDRESS_SECONDS if waiting else None
            done, _ = await asyncio.wait(attempts, timeout=delay, return_when="FIRST_COMPLETED")
            for attempt in done:
                attempts.remove(attempt)
                if not attempt.exception() or not (attempts or waiting):
                    return attempt.result()
    finally:
        for attempt in attempts:
            if not attempt.cancel() and not attempt.exception():
                attempt.result()[1].close()


async def check_proxied(host: str) -> None:
    """Checks a host that a proxy will dial. A name that only the proxy can resolve passes."""
    with contextlib.suppress(ValueError):
        if is_denied(str(ip_address(host))):
            raise AddressDenied(host)
        return
    if host not in _passed:
        with contextlib.suppress(OSError):
            await asyncio.wait_for(allowed_addresses(host), _LOOKUP_SECONDS)
        _passed[host] = True
