"""The proxy that the environment names for a URL, by Go's rules, as kubectl and Helm have them.

urllib's rules know no address ranges, which is how NO_PROXY names a cluster's own network.
aiohttp's `trust_env` would also lend authors the logins in the operator's `.netrc`.
"""

import contextlib
from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(url: str, env: Mapping[str, str]) -> str | None:
    """It may hold a password. Loopback is never proxied."""

    def variable(name: str) -> str:
        return env.get(f"{name.upper()}_PROXY") or env.get(f"{name}_proxy", "")

    parts = urlsplit(url)
    if not (proxy := variable(parts.scheme)):
        return None
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    direct = ["127.0.0.0/8", "::1", *variable("no").lower().split(",")]
    if host == "localhost" or any(_covers(entry.strip(), host, port) for entry in direct):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    name = entry.removesuffix(f":{port}").strip("[]")
    if entry == "*" or not name:
        return entry == "*"
    with contextlib.suppress(ValueError):
        return ip_address(host) in ip_network(name, strict=False)
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")
