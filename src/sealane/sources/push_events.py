"""Matches push webhooks to repositories, and expires cached refs after a push."""

import posixpath
from functools import lru_cache
from urllib.parse import unquote

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.api.requests import PUSHED
from sealane.base.clock import Clock
from sealane.base.errors import TerminalError
from sealane.sources.git.address import parse_address

_MAX_PUSHES = 16_384
_HOST_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


class PushTracker:
    """Records when each push was first seen, so that all its objects share one `git ls-remote`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._first_seen: LRUCache[str, float] = LRUCache(_MAX_PUSHES)

    def max_age(self, obj: Json | None, interval: float) -> float:
        """Returns how old a listing may be and still include the push in `obj`'s annotation."""
        push = obj and (obj["metadata"].get("annotations") or {}).get(PUSHED, "")[:128]
        if not push:
            return interval
        now = self._clock.monotonic()
        return min(interval, now - self._first_seen.setdefault(push, now))


@lru_cache(maxsize=1024)
def repository_of(url: str) -> str:
    """Normalizes a URL to `host/path`, without credentials. Returns "" for an invalid URL.

    Two repositories may get the same name. That only costs a needless poll.
    """
    try:
        address = parse_address(url)
    except TerminalError:
        return ""
    _, has_scheme, rest = address.url.partition("://")
    if address.scheme == "file":
        path = rest or address.url
    elif has_scheme:
        path = rest.partition("/")[2]
    else:
        path = address.url.partition(f"{address.host}:")[2]
    path = posixpath.normpath("/" + unquote(path).lstrip("/")).lower()
    host = address.host.removeprefix("www.")
    return _HOST_ALIASES.get(host, host) + path.removesuffix(".git").rstrip("/")
