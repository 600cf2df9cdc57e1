"""From an offered artifact to a snapshot, with one download for all who use it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from sealane.base.aio import Recent, SingleFlight, in_thread
from sealane.base.errors import TerminalError
from sealane.sources.cache import Cache, size_on_disk, unusable
from sealane.sources.flux.archive import Contents, extract, scan
from sealane.sources.flux.artifact import ArtifactRef
from sealane.sources.flux.download import address_of, download
from sealane.sources.flux.limits import Limits
from sealane.sources.snapshot import Snapshot

KEPT_FILES = 120_000
"""How many files the indexes kept for later may list in all. Those in use are kept besides."""
_SNAPSHOT_OVERHEAD = 20
_KEPT_REFUSALS = 1024

T = TypeVar("T")
_Key = tuple[str, str]


class ArtifactStore:
    """Shares by URL and digest together. By digest alone, to know one would be to read it."""

    def __init__(self, cache: Cache, env: Mapping[str, str], retries: int) -> None:
        self._cache, self._retries = cache, retries
        self._limits = Limits.from_env(env)
        self._localhost = env.get("SOURCE_CONTROLLER_LOCALHOST", "")
        self._flights: SingleFlight[_Key, Snapshot] = SingleFlight()
        self._alive: WeakValueDictionary[_Key, Snapshot] = WeakValueDictionary()
        self._kept: Recent[_Key, Snapshot] = Recent(KEPT_FILES)
        self._refusals: Recent[_Key, str] = Recent(_KEPT_REFUSALS)

    async def snapshot(self, offer: ArtifactRef) -> Snapshot:
        key = (offer.url, offer.digest)
        if refusal := self._refusals.get(key):
            raise TerminalError(refusal)
        snapshot = self._alive.get(key) or await self._flights.join(key, lambda: self._read(offer))
        self._kept.put(key, snapshot, len(snapshot.files) + _SNAPSHOT_OVERHEAD)
        return snapshot

    async def _read(self, offer: ArtifactRef) -> Snapshot:
        try:
            contents = await self._with_archive(offer, lambda file: scan(file, self._limits))
        except OSError as error:
            raise unusable(error) from error
        unpack = partial(self._unpack, offer, contents)
        snapshot = Snapshot(contents.id, contents.index, self._cache, unpack)
        self._alive[offer.url, offer.digest] = snapshot
        return snapshot

    async def _unpack(
        self, offer: ArtifactRef, contents: Contents, paths: Sequence[str], destination: Path
    ) -> None:
        await self._with_archive(
            offer, lambda file: extract(file, self._limits, contents, paths, destination)
        )

    async def _with_archive(self, offer: ArtifactRef, read: Callable[[Path], T]) -> T:
        """Downloads it only if the cache has never had it, or has lost it."""
        async with self._cache.hold(f"artifact {offer.digest} {offer.url}") as entry, entry.lock:
            archive = entry.path / "archive.tar.gz"
            if not archive.exists():
                address, limit = address_of(offer.url, self._localhost), self._limits.compressed
                await download(address, offer, archive, limit=limit, retries=self._retries)
                entry.size = size_on_disk(archive.stat().st_size)
            try:
                return await in_thread(read, archive)
            except TerminalError as error:
                # The digest was right, so the same bytes would be refused again.
                self._refusals.put((offer.url, offer.digest), error.message)
                raise
