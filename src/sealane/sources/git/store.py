"""This package's entry point: resolves refs to commits, and commits to snapshots."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from weakref import WeakValueDictionary

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.cache import sized_cache
from sealane.base.clock import Clock
from sealane.sources.cache import DiskCache
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.listing import AccessCache, branch_name
from sealane.sources.git.remote import FULL_COMMIT, Ref, Remote, Revision
from sealane.sources.git.repository import CloneCache
from sealane.sources.git.runner import GitRunner, HostKeys
from sealane.sources.git.tree import Origin, RepoCommit, Unpacker, origin_of, read_content
from sealane.sources.snapshot import Snapshot
from sealane.sources.snapshot_index import FileIndex

KEPT_FILES = 120_000
"""The total number of files in cached snapshots. Snapshots in use do not count."""
_SNAPSHOT_OVERHEAD = 100
_KEPT_COMMITS = 4096
_KEPT_SUBJECTS = 256
_SUBJECT_BYTES = 2048

_Key = tuple[str, str, bool]


@dataclass(frozen=True)
class _CachedCommit:
    snapshot_id: str
    parts: list[RepoCommit]


class _GitSnapshot(Snapshot):
    def __init__(
        self, id: str, index: FileIndex, cache: DiskCache, repositories: CloneCache
    ) -> None:
        self.unpacker = Unpacker(repositories, index)
        super().__init__(id, index, cache, self.unpacker)


class GitStore:
    """Shares listings, fetches and snapshots among callers whose credentials can read them."""

    def __init__(
        self, cache: DiskCache, clock: Clock, host_keys: HostKeys, *, guarded: bool = True
    ) -> None:
        runner = GitRunner(cache, host_keys, guarded=guarded)
        self._cache = cache
        self._access = AccessCache(runner, clock)
        self._repositories = CloneCache(cache, runner, self._access)
        self._commits: LRUCache[_Key, _CachedCommit] = LRUCache(_KEPT_COMMITS)
        self._expanded: LRUCache[tuple[str, str], str] = LRUCache(_KEPT_COMMITS)
        self._subjects: LRUCache[tuple[str, str], str] = LRUCache(_KEPT_SUBJECTS)
        self._reading: WeakValueDictionary[_Key, asyncio.Lock] = WeakValueDictionary()
        self._in_use: WeakValueDictionary[str, _GitSnapshot] = WeakValueDictionary()
        self._recent: LRUCache[str, _GitSnapshot] = sized_cache(
            KEPT_FILES, lambda each: len(each.files) + _SNAPSHOT_OVERHEAD
        )

    async def resolve(
        self, remote: Remote, ref: Ref, *, max_age: float, timeout: float = 60
    ) -> Revision:
        """Resolves a ref to a commit, using a listing younger than `max_age` seconds."""
        if FULL_COMMIT.fullmatch(ref.commit):
            return Revision(ref.commit, branch_name(ref.branch))
        async with _deadline(remote, timeout):
            if ref.commit:
                commit = await self._expand(remote, ref.commit, timeout)
                return Revision(commit, branch_name(ref.branch))
            listing = await self._access.listing(remote, max_age, timeout)
            return await listing.find(ref)

    def expires_in(self, remote: Remote, max_age: float) -> float:
        """Returns the seconds until the listing is `max_age` old, so that polls can line up."""
        return self._access.expires_in(remote, max_age)

    async def snapshot(
        self, remote: Remote, commit: str, *, submodules: bool = False, timeout: float = 300
    ) -> Snapshot:
        """Returns a commit's files. If they are cached, it starts no process."""
        cached = self._commits.get((remote.url, commit, submodules))
        snapshot = self._in_use.get(cached.snapshot_id) if cached else None
        origin = origin_of(remote, cached.parts) if cached and self._access.allows(remote) else ()
        if not (snapshot and origin and all(self._access.allows(each) for _, each in origin)):
            snapshot, origin = await self._fetch(remote, commit, submodules, timeout)
        snapshot.unpacker.add_origin(origin)
        self._recent[snapshot.id] = snapshot
        return snapshot

    async def _fetch(
        self, remote: Remote, commit: str, submodules: bool, timeout: float
    ) -> tuple[_GitSnapshot, Origin]:
        async with _deadline(remote, timeout):
            commit = await self._expand(remote, Ref(commit=commit or "none").commit, timeout)
            await self._access.require(remote, timeout)
            key = (remote.url, commit, submodules)
            # Callers do not share an attempt, because one may fail on its own credentials.
            async with self._reading.setdefault(key, asyncio.Lock()):
                cached = self._commits.get(key)
                if not (cached and (snapshot := self._in_use.get(cached.snapshot_id))):
                    snapshot, cached = await self._read(remote, commit, submodules, timeout)
                    self._commits[key] = cached
            origin = origin_of(remote, cached.parts)
            for _, each in origin:
                await self._access.require(each, timeout)
        return snapshot, origin

    async def subject(self, remote: Remote, commit: str, *, timeout: float = 60) -> str:
        """Returns the first line of a commit's message, for display only."""
        async with _deadline(remote, timeout):
            await self._access.require(remote, timeout)
            if (line := self._subjects.get((remote.url, commit))) is None:
                raw = await self._repositories.read(
                    remote, commit, timeout, lambda copy: copy.git("cat-file", "commit", commit)
                )
                first = raw.partition(b"\n\n")[2].lstrip().partition(b"\n")[0]
                line = first[:_SUBJECT_BYTES].decode(errors="replace")
                self._subjects[remote.url, commit] = line
        return line

    async def _read(
        self, remote: Remote, commit: str, submodules: bool, timeout: float
    ) -> tuple[_GitSnapshot, _CachedCommit]:
        tree, parts = await read_content(self._repositories, remote, commit, submodules, timeout)
        if not (snapshot := self._in_use.get(tree.id)):
            index = await in_thread(FileIndex, tree.files, tree.sizes, tree.links)
            made = _GitSnapshot(tree.id, index, self._cache, self._repositories)
            snapshot = self._in_use.setdefault(tree.id, made)
        return snapshot, _CachedCommit(tree.id, parts)

    async def _expand(self, remote: Remote, prefix: str, timeout: float) -> str:
        if FULL_COMMIT.fullmatch(prefix):
            return prefix
        await self._access.require(remote, timeout)
        if not (commit := self._expanded.get((remote.url, prefix))):
            listing = await self._access.listing(remote, float("inf"), timeout)
            commit = await self._repositories.use(
                remote, listing.id_length, timeout, lambda repository: repository.expand(prefix)
            )
            self._expanded[remote.url, prefix] = commit
        return commit


@contextlib.asynccontextmanager
async def _deadline(remote: Remote, timeout: float) -> AsyncIterator[None]:
    """A timeout that includes queueing, so that calls to a dead host do not pile up."""
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError:
        raise SourceUnavailable(
            f"reading {remote.url} took more than {timeout:g}s:"
            " check the network, or allow more time"
        ) from None
