"""Turns a published artifact into a snapshot, with one download for all its users."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from sealane.base.aio import SingleFlight, in_thread
from sealane.base.cache import sized_cache
from sealane.base.errors import TerminalError
from sealane.sources.cache import DiskCache, cache_error, size_on_disk
from sealane.sources.flux.archive import ArtifactLimits, extract, scan
from sealane.sources.flux.artifact import ArtifactRef
from sealane.sources.flux.download import address_of, download
from sealane.sources.snapshot import Snapshot

KEPT_FILES = 120_000
"""The total number of files in cached snapshots. Snapshots in use do not count."""
_SNAPSHOT_OVERHEAD = 20
_MAX_REJECTED = 1024

T = TypeVar("T")
_Key = tuple[str, str]


class ArtifactStore:
    """Caches by URL and digest. Keyed by digest alone, anyone who knew it could read the files."""

    def __init__(
        self, cache: DiskCache, env: Mapping[str, str], retries: int, *, guarded: bool = True
    ) -> None:
        self._cache, self._retries = cache, retries
        self._limits = ArtifactLimits.from_env(env)
        self._localhost = env.get("SOURCE_CONTROLLER_LOCALHOST", "")
        self._guarded = guarded
        self._flights: SingleFlight[_Key, Snapshot] = SingleFlight()
        self._in_use: WeakValueDictionary[_Key, Snapshot] = WeakValueDictionary()
        self._recent: LRUCache[_Key, Snapshot] = sized_cache(
            KEPT_FILES, lambda each: len(each.files) + _SNAPSHOT_OVERHEAD
        )
        self._rejected: LRUCache[_Key, str] = LRUCache(_MAX_REJECTED)

    async def snapshot(self, artifact: ArtifactRef) -> Snapshot:
        key = (artifact.url, artifact.digest)
        if message := self._rejected.get(key):
            raise TerminalError(message)
        snapshot = self._in_use.get(key) or await self._flights.join(
            key, lambda: self._read(artifact)
        )
        self._recent[key] = snapshot
        return snapshot

    async def _read(self, artifact: ArtifactRef) -> Snapshot:
        try:
            contents = await self._with_archive(artifact, lambda file: scan(file, self._limits))
        except OSError as error:
            raise cache_error(error) from error

        async def unpack(paths: Sequence[str], destination: Path) -> None:
            await self._with_archive(
                artifact, lambda file: extract(file, self._limits, contents, paths, destination)
            )

        snapshot = Snapshot(contents.id, contents.index, self._cache, unpack)
        self._in_use[artifact.url, artifact.digest] = snapshot
        return snapshot

    async def _with_archive(self, artifact: ArtifactRef, read: Callable[[Path], T]) -> T:
        """Calls `read` on the archive in a thread. Downloads it first if it is not cached."""
        async with (
            self._cache.hold(f"artifact {artifact.digest} {artifact.url}") as entry,
            entry.lock,
        ):
            archive = entry.path / "archive.tar.gz"
            if not archive.exists():
                address, limit = address_of(artifact.url, self._localhost), self._limits.compressed
                await download(
                    address,
                    artifact,
                    archive,
                    limit=limit,
                    retries=self._retries,
                    guarded=self._guarded,
                )
                entry.size = size_on_disk(archive.stat().st_size)
            try:
                return await in_thread(read, archive)
            except TerminalError as error:
                # The digest was right, so the same bytes would be refused again.
                self._rejected[artifact.url, artifact.digest] = error.message
                raise
