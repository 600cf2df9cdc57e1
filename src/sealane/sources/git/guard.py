"""Makes git connect only to addresses that were checked, whatever the protocol."""

import contextlib
import os
import shlex
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from sealane.base import addresses
from sealane.base.addresses import AddressDenied
from sealane.base.guard_proxy import GuardProxy, guard_proxy
from sealane.base.http import parse_http_url, proxy_for
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git import ssh_connect
from sealane.sources.git.failures import unreachable
from sealane.sources.git.remote import Remote

# ssh expands `%` in a ProxyCommand, so the paths reach its shell as variables.
_PROXY_COMMAND = '"$SEALANE_PYTHON" -IS "$SEALANE_CONNECT" %p $SEALANE_ADDRESSES'


@dataclass
class Route:
    """What git is given so that it takes the checked way. By default, it finds its own."""

    config: list[tuple[str, str]] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    ssh_options: list[str] = field(default_factory=list)
    proxy: GuardProxy | None = None

    def failure(self, remote: Remote) -> SourceUnavailable | None:
        """Returns why the proxy made no connection, which git cannot know."""
        if self.proxy and self.proxy.denied:
            return _denied(remote, self.proxy.denied)
        if self.proxy and self.proxy.failure:
            return unreachable(remote, self.proxy.failure)
        return None


@contextlib.asynccontextmanager
async def checked_route(remote: Remote) -> AsyncIterator[Route]:
    scheme, upstream = remote.address.scheme, _proxy_for(remote.url)
    if scheme in ("http", "https") and (not upstream or parse_http_url(upstream)):
        async with guard_proxy(_proxy_for) as proxy:
            config = [("http.proxy", proxy.url), ("http.proxyAuthMethod", "basic")]
            yield Route(config, {"no_proxy": "", "NO_PROXY": ""}, proxy=proxy)
        return
    try:
        route = await _without_guard_proxy(remote)
    except AddressDenied as error:
        raise _denied(remote, error) from None
    except OSError as error:
        raise unreachable(remote, f"{remote.address.host}: {error.strerror}") from None
    yield route


async def _without_guard_proxy(remote: Remote) -> Route:
    address, host = remote.address, remote.address.host.strip("[]")
    if address.scheme == "file":
        return Route()
    if address.scheme == "ssh":
        env = {
            "SEALANE_PYTHON": sys.executable,
            "SEALANE_CONNECT": ssh_connect.__file__,
            "SEALANE_ADDRESSES": " ".join(await addresses.allowed_addresses(host)),
        }
        options = ["ProxyUseFdpass=yes", shlex.quote(f"ProxyCommand={_PROXY_COMMAND}")]
        return Route(env=env, ssh_options=options)
    if address.scheme == "git":
        # git can be given only one address, so find one that answers.
        _, writer = await addresses.connect(host, address.port)
        with contextlib.closing(writer):
            numeric = writer.get_extra_info("peername")[0]
        authority = address.url.split("/")[2]
        checked = f"git://[{numeric}]:{address.port}/"
        config = [(f"url.{checked}.insteadOf", f"git://{authority}/")]
        return Route(config, {"GIT_OVERRIDE_VIRTUAL_HOST": authority})
    # Only git itself speaks to a SOCKS proxy, so a redirect could not be checked.
    await addresses.check_proxied(host)
    return Route([("http.followRedirects", "false")])


def _proxy_for(url: str) -> str | None:
    """Chooses as for Sealane's own requests, but git also honours `all_proxy`."""
    if not url.startswith(("http://", "https://")):
        return None
    fallback = os.environ.get("all_proxy") or os.environ.get("ALL_PROXY", "")  # noqa: SIM112
    variables = {"http_proxy": fallback, "https_proxy": fallback}
    return proxy_for(url, variables | {name: value for name, value in os.environ.items() if value})


def _denied(remote: Remote, error: AddressDenied) -> SourceUnavailable:
    return SourceUnavailable(f"{remote.named_by}: cannot read {remote.url}: {error}")
