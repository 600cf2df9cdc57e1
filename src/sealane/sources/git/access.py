"""Caches ref listings, and records which credentials a server has accepted."""

import contextlib
from collections.abc import Iterator

from cachetools import LRUCache

from sealane.base.aio import SingleFlight
from sealane.base.cache import sized_cache
from sealane.base.clock import Clock
from sealane.sources.git.failures import GitAccessDenied
from sealane.sources.git.listing import RefListing
from sealane.sources.git.remote import Remote
from sealane.sources.git.runner import GitRunner

_LISTING_BYTES = 64 * 1024**2
_LISTING_OVERHEAD = 2048
_MAX_ALLOWED = 32_768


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
            listing = await self._flights.join(remote.identity, lambda: self._list(remote, timeout))
        return listing

    def expires_in(self, remote: Remote, max_age: float) -> float:
        listing = self._listings.get(remote.identity)
        return max(listing.started + max_age - self._clock.monotonic(), 0) if listing else 0

    def allows(self, remote: Remote) -> bool:
        return bool(self._allowed.get(remote.identity))

    async def require(self, remote: Remote, timeout: float) -> None:
        if not self.allows(remote):
            await self._flights.join(remote.identity, lambda: self._list(remote, timeout))

    @contextlib.contextmanager
    def revoking(self, remote: Remote) -> Iterator[None]:
        """Revokes the remote's access if the server denies it in the block. An outage does not."""
        try:
            yield
        except GitAccessDenied:
            self._allowed.pop(remote.identity, None)
            self._listings.pop(remote.identity, None)
            raise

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
