"""What a push means for those that follow a repository."""

import posixpath
from functools import lru_cache
from urllib.parse import unquote

from sealane.api.model import Json
from sealane.api.requests import PUSHED
from sealane.base.aio import Recent
from sealane.base.clock import Clock
from sealane.base.errors import TerminalError
from sealane.sources.git.address import parse_address

_REMEMBERED = 16_384
_OTHER_NAMES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


class Pushes:
    """All objects that one push marks share the first listing made after any of them saw it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._first_seen: Recent[str, float] = Recent(_REMEMBERED)

    def max_age(self, obj: Json | None, interval: float) -> float:
        """How old a listing may be, so that it holds the last push that `obj` was told of."""
        mark = obj and (obj["metadata"].get("annotations") or {}).get(PUSHED, "")[:128]
        if not mark:
            return interval
        now, seen = self._clock.monotonic(), self._first_seen.get(mark)
        if seen is None:
            self._first_seen.put(mark, seen := now)
        return min(interval, now - seen)


@lru_cache(maxsize=1024)
def repository_of(url: str) -> str:
    """One name for every spelling of a URL, with no login in it. Empty for what is no URL.

    It errs towards sameness, since a needless poll costs little.
    """
    try:
        address = parse_address(url)
    except TerminalError:
        return ""
    _, has_scheme, rest = address.url.partition("://")
    if address.scheme == "file":
        path = rest or address.url
    else:
        path = (
            rest.partition("/")[2] if has_scheme else address.url.partition(f"{address.host}:")[2]
        )
    path = posixpath.normpath("/" + unquote(path).lstrip("/")).lower()
    host = address.host.removeprefix("www.")
    return _OTHER_NAMES.get(host, host) + path.removesuffix(".git").rstrip("/")


def followed_by(obj: Json) -> str:
    """The repository in which a push may change what this object is at, if there is one."""
    spec = obj.get("spec") or {}
    if spec.get("suspend"):
        return ""
    if obj["kind"] == "GitSource":
        url, fixed = spec.get("url"), (spec.get("ref") or {}).get("commit")
    else:
        if obj["kind"] == "FleetRelease":
            spec = spec["template"].get("spec") or {}
        url, fixed = spec.get("projectRepo"), spec.get("commit") or spec.get("pinnedRevision")
    return repository_of(url) if isinstance(url, str) and not fixed else ""
