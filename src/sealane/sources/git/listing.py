"""Lists a remote's refs, caches the listings, and records which credentials could list them."""

import contextlib
import re
from collections.abc import Iterator

from cachetools import LRUCache

from sealane.base.aio import SingleFlight, in_thread
from sealane.base.cache import sized_cache
from sealane.base.clock import Clock
from sealane.base.redaction import shorten
from sealane.base.semver import VersionRange
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.failures import GitAccessDenied, GitAddressDenied, denied
from sealane.sources.git.remote import Ref, Remote, Revision
from sealane.sources.git.runner import GitRunner

_HEADS, _TAGS = "refs/heads/", "refs/tags/"
_LISTING_BYTES = 64 * 1024**2
_LISTING_OVERHEAD = 2048
_MAX_ALLOWED = 32_768


class RefListing:
    """Searches the output of `git ls-remote --symref` unparsed, which takes far less memory."""

    def __init__(self, url: str, output: bytes, *, started: float, serial: int) -> None:
        self.started = started
        self.serial = serial
        self.size = len(output)
        self._url = url
        self._default_branch = ""
        if head := re.match(rb"ref: refs/heads/(\S+)\tHEAD\n", output):
            # Status cannot hold a name that is not UTF-8, so such a branch is shown as HEAD.
            with contextlib.suppress(UnicodeDecodeError):
                self._default_branch = head[1].decode()
        self._lines = b"\n" + re.sub(rb"(?m)^ref: .*\n", b"", output)
        self._highest: LRUCache[str, str] = LRUCache(64)

    @property
    def id_length(self) -> int:
        return 64 if self._lines.find(b"\t") == 65 else 40

    async def find(self, ref: Ref) -> Revision:
        if ref.name:
            return self._revision(ref.name, ref.name, "ref")
        if ref.semver or ref.tag:
            tag = await self._highest_tag(ref.semver) if ref.semver else ref.tag
            tag = tag.removeprefix(_TAGS)
            return self._revision(_TAGS + tag, tag, "tag")
        if ref.branch.startswith(_TAGS):
            return await self.find(Ref(tag=ref.branch))
        if ref.branch:
            branch = branch_name(ref.branch)
            return self._revision(_HEADS + branch, branch, "branch")
        if commit := self._commit("HEAD"):
            return Revision(commit, self._default_branch or "HEAD")
        raise SourceUnavailable(
            f"{self._url} has no default branch: push a commit, or name a branch"
        )

    def _revision(self, name: str, label: str, kind: str) -> Revision:
        if commit := self._commit(name):
            return Revision(commit, label)
        message = f"{kind} {label!r} was not found in {self._url}: push it, or correct the name"
        if kind == "branch" and self._default_branch:
            message += f" (the default branch is {shorten(self._default_branch, 100)!r})"
        raise SourceUnavailable(message)

    def _commit(self, name: str) -> str | None:
        for spelling in (f"\t{name}^{{}}\n", f"\t{name}\n"):
            if (end := self._lines.find(spelling.encode())) >= 0:
                return self._lines[self._lines.rfind(b"\n", 0, end) + 1 : end].decode()
        return None

    async def _highest_tag(self, semver: str) -> str:
        if (tag := self._highest.get(semver)) is None:
            tag = self._highest[semver] = await in_thread(self._search_tags, VersionRange(semver))
        if not tag:
            raise SourceUnavailable(
                f"no tag of {self._url} is in the range {semver!r}: push one, or widen the range"
            )
        return tag

    def _search_tags(self, wanted: VersionRange) -> str:
        tags = re.findall(rb"\trefs/tags/(v?[0-9][-+.\w]*)\n", self._lines)
        return wanted.highest(tag.decode() for tag in tags) or ""


def branch_name(branch: str) -> str:
    """Returns a branch's short name. The drop-in kinds also accept these two prefixes."""
    return re.sub(r"^refs/(heads|remotes/origin)/", "", branch)


class AccessCache:
    """The git cache is shared, so only credentials that the server has accepted may read it."""

    def __init__(self, runner: GitRunner, clock: Clock) -> None:
        self._runner, self._clock = runner, clock
        self._allowed: LRUCache[bytes, bool] = LRUCache(_MAX_ALLOWED)
        self._listings: LRUCache[bytes, RefListing] = sized_cache(
            _LISTING_BYTES, lambda listing: listing.size + _LISTING_OVERHEAD
        )
        self._flights: SingleFlight[bytes, RefListing] = SingleFlight()
        self._serial = 0

    async def listing(self, remote: Remote, max_age: float, timeout: float) -> RefListing:
        """Returns a listing started within `max_age`, or after this call: no push is missed."""
        oldest, serial = self._clock.monotonic() - max_age, self._serial
        listing = self._listings.get(remote.identity)
        while not (listing and (listing.started > oldest or listing.serial > serial)):
            listing = await self._join(remote, timeout)
        return listing

    def expires_in(self, remote: Remote, max_age: float) -> float:
        listing = self._listings.get(remote.identity)
        return max(listing.started + max_age - self._clock.monotonic(), 0) if listing else 0

    def allows(self, remote: Remote) -> bool:
        return bool(self._allowed.get(remote.identity))

    async def require(self, remote: Remote, timeout: float) -> None:
        if not self.allows(remote):
            await self._join(remote, timeout)

    @contextlib.contextmanager
    def revoking(self, remote: Remote) -> Iterator[None]:
        """Revokes the remote's access if the server denies it in the block. An outage does not."""
        try:
            yield
        except GitAccessDenied:
            self._allowed.pop(remote.identity, None)
            self._listings.pop(remote.identity, None)
            raise

    async def _join(self, remote: Remote, timeout: float) -> RefListing:
        try:
            return await self._flights.join(remote.identity, lambda: self._list(remote, timeout))
        except GitAddressDenied as error:
            raise denied(remote, error.cause) from None

    async def _list(self, remote: Remote, timeout: float) -> RefListing:
        self._serial += 1
        started, serial = self._clock.monotonic(), self._serial
        with self.revoking(remote):
            arguments = ("ls-remote", "--symref", "--", remote.url)
            output = await self._runner.remote(remote, None, *arguments, timeout=timeout)
        listing = RefListing(remote.url, output, started=started, serial=serial)
        self._listings[remote.identity] = listing
        self._allowed[remote.identity] = True
        return listing
