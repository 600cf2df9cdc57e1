"""Who has been seen to read which repository, and the listings that showed it."""

import contextlib
from collections.abc import Iterator

from sealane.base.aio import Recent, SingleFlight
from sealane.base.clock import Clock
from sealane.sources.git.failures import Refused
from sealane.sources.git.listing import Listing
from sealane.sources.git.remote import Remote
from sealane.sources.git.runner import Runner

_LISTING_BYTES = 64 * 1024**2
_LISTING_OVERHEAD = 2048
_READERS = 32_768


class Access:
    """The cache is shared, so it serves only those whom the server itself has served."""

    def __init__(self, runner: Runner, clock: Clock) -> None:
        self._runner = runner
        self._clock = clock
        self._readers: Recent[bytes, bool] = Recent(_READERS)
        self._listings: Recent[bytes, Listing] = Recent(_LISTING_BYTES)
        self._flights: SingleFlight[bytes, Listing] = SingleFlight()
        self._begun = 0

    async def listing(self, remote: Remote, max_age: float, timeout: float) -> Listing:
        """A listing begun less than `max_age` ago, or after this call. An older may miss a push."""
        oldest, begun = self._clock.monotonic() - max_age, self._begun
        listing = self._listings.get(remote.identity)
        while not (listing and (listing.started > oldest or listing.serial > begun)):
            listing = await self._flights.join(remote.identity, lambda: self._list(remote, timeout))
        return listing

    def expires_in(self, remote: Remote, max_age: float) -> float:
        listing = self._listings.get(remote.identity)
        return max(listing.started + max_age - self._clock.monotonic(), 0) if listing else 0

    def allows(self, remote: Remote) -> bool:
        return bool(self._readers.get(remote.identity))

    async def require(self, remote: Remote, timeout: float) -> None:
        if not self.allows(remote):
            await self._flights.join(remote.identity, lambda: self._list(remote, timeout))

    @contextlib.contextmanager
    def revoking(self, remote: Remote) -> Iterator[None]:
        """A refusal inside the block ends the remote's access. An outage does not."""
        try:
            yield
        except Refused:
            self._readers.drop(remote.identity)
            self._listings.drop(remote.identity)
            raise

    async def _list(self, remote: Remote, timeout: float) -> Listing:
        self._begun += 1
        started, serial = self._clock.monotonic(), self._begun
        with self.revoking(remote):
            arguments = ("ls-remote", "--symref", "--", remote.url)
            output = await self._runner.remote(remote, None, *arguments, timeout=timeout)
        listing = Listing(remote.display, output, started=started, serial=serial)
        self._listings.put(remote.identity, listing, listing.size + _LISTING_OVERHEAD)
        self._readers.put(remote.identity, True)
        return listing
