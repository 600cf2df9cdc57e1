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
from sealane.sources.git.failures import denied, unreachable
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
            return denied(remote, self.proxy.denied.message)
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
        raise denied(remote, error.message) from None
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
    """Chooses as git does with no guard, which is not by Go's rules.

    Lower case wins, HTTP_PROXY is ignored, and `.example.com` in no_proxy covers example.com too.
    """
    own = {"http": ["http_proxy"], "https": ["https_proxy", "HTTPS_PROXY"]}
    if (scheme := url.partition("://")[0]) not in own:
        return None
    direct = _first_set("no_proxy", "NO_PROXY").replace(",", " ").split()
    variables = {
        f"{scheme}_proxy": _first_set(*own[scheme], "all_proxy", "ALL_PROXY"),
        "no_proxy": ",".join(entry.strip(".") for entry in direct),
    }
    return proxy_for(url, variables)


def _first_set(*names: str) -> str:
    return next((os.environ[name] for name in names if name in os.environ), "")
