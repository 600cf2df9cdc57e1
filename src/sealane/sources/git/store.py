"""The way in: from a remote and a ref to a commit, and from a commit to a snapshot."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from weakref import WeakValueDictionary

from sealane.base.aio import Recent, in_thread
from sealane.base.clock import Clock
from sealane.sources.cache import Cache
from sealane.sources.git.access import Access
from sealane.sources.git.content import Origin, Part, Unpacker, origin_of, read_content
from sealane.sources.git.failures import Unavailable
from sealane.sources.git.listing import branch_name
from sealane.sources.git.remote import FULL_COMMIT, Ref, Remote, Revision
from sealane.sources.git.repository import Repositories
from sealane.sources.git.runner import HostKeys, Runner
from sealane.sources.snapshot import Snapshot
from sealane.sources.snapshot_index import Index

__all__ = ["GitStore", "HostKeys"]

KEPT_FILES = 120_000
"""How many files the indexes kept for later may list in all. Those in use are kept besides."""
_SNAPSHOT_OVERHEAD = 100
_KEPT_COMMITS = 4096
_KEPT_SUBJECTS = 256
_SUBJECT_BYTES = 2048

_Key = tuple[str, str, bool]


@dataclass(frozen=True)
class _Known:
    id: str
    parts: list[Part]


class _GitSnapshot(Snapshot):
    def __init__(self, id: str, index: Index, cache: Cache, repositories: Repositories) -> None:
        self.unpacker = Unpacker(repositories, index)
        super().__init__(id, index, cache, self.unpacker)


class GitStore:
    """Shares listings, fetches and snapshots among all whose own credentials can read them."""

    def __init__(self, cache: Cache, clock: Clock, host_keys: HostKeys) -> None:
        runner = Runner(cache, host_keys)
        self._cache = cache
        self._access = Access(runner, clock)
        self._repositories = Repositories(cache, runner, self._access)
        self._known: Recent[_Key, _Known] = Recent(_KEPT_COMMITS)
        self._expanded: Recent[tuple[str, str], str] = Recent(_KEPT_COMMITS)
        self._subjects: Recent[tuple[str, str], str] = Recent(_KEPT_SUBJECTS)
        self._reading: WeakValueDictionary[_Key, asyncio.Lock] = WeakValueDictionary()
        self._alive: WeakValueDictionary[str, _GitSnapshot] = WeakValueDictionary()
        self._kept: Recent[str, _GitSnapshot] = Recent(KEPT_FILES)

    async def resolve(
        self, remote: Remote, ref: Ref, *, max_age: float, timeout: float = 60
    ) -> Revision:
        """The commit that a ref means, by a listing younger than `max_age` seconds."""
        if FULL_COMMIT.fullmatch(ref.commit):
            return Revision(ref.commit, branch_name(ref.branch))
        async with _deadline(remote, timeout):
            if ref.commit:
                commit = await self._expand(remote, ref.commit, timeout)
                return Revision(commit, branch_name(ref.branch))
            listing = await self._access.listing(remote, max_age, timeout)
            return await listing.find(ref)

    def expires_in(self, remote: Remote, max_age: float) -> float:
        """Seconds until the shared listing is `max_age` old, so that pollers can line up."""
        return self._access.expires_in(remote, max_age)

    async def snapshot(
        self, remote: Remote, commit: str, *, submodules: bool = False, timeout: float = 300
    ) -> Snapshot:
        """The content of any commit. It starts no process if that is known already."""
        known = self._known.get((remote.url, commit, submodules))
        snapshot = self._alive.get(known.id) if known else None
        origin = origin_of(remote, known.parts) if known and self._access.allows(remote) else ()
        if not (snapshot and origin and all(self._access.allows(each) for _, each in origin)):
            snapshot, origin = await self._obtain(remote, commit, submodules, timeout)
        snapshot.unpacker.offer(origin)
        self._kept.put(snapshot.id, snapshot, len(snapshot.files) + _SNAPSHOT_OVERHEAD)
        return snapshot

    async def _obtain(
        self, remote: Remote, commit: str, submodules: bool, timeout: float
    ) -> tuple[_GitSnapshot, Origin]:
        async with _deadline(remote, timeout):
            commit = await self._expand(remote, Ref(commit=commit or "none").commit, timeout)
            await self._access.require(remote, timeout)
            key = (remote.url, commit, submodules)
            # Callers take turns rather than share one attempt: a failure may be the caller's own.
            async with self._reading.setdefault(key, asyncio.Lock()):
                known = self._known.get(key)
                if not (known and (snapshot := self._alive.get(known.id))):
                    snapshot, known = await self._read(remote, commit, submodules, timeout)
                    self._known.put(key, known)
            origin = origin_of(remote, known.parts)
            for _, reader in origin:
                await self._access.require(reader, timeout)
        return snapshot, origin

    async def subject(self, remote: Remote, commit: str, *, timeout: float = 60) -> str:
        """The first line of a commit's message, as its author wrote it."""
        async with _deadline(remote, timeout):
            await self._access.require(remote, timeout)
            if (line := self._subjects.get((remote.url, commit))) is None:
                raw = await self._repositories.read(
                    remote, commit, timeout, lambda copy: copy.git("cat-file", "commit", commit)
                )
                first = raw.partition(b"\n\n")[2].lstrip().partition(b"\n")[0]
                line = first[:_SUBJECT_BYTES].decode(errors="replace")
                self._subjects.put((remote.url, commit), line)
        return line

    async def _read(
        self, remote: Remote, commit: str, submodules: bool, timeout: float
    ) -> tuple[_GitSnapshot, _Known]:
        tree, parts = await read_content(self._repositories, remote, commit, submodules, timeout)
        if not (snapshot := self._alive.get(tree.id)):
            index = await in_thread(Index, tree.files, tree.sizes, tree.links)
            made = _GitSnapshot(tree.id, index, self._cache, self._repositories)
            snapshot = self._alive.setdefault(tree.id, made)
        return snapshot, _Known(tree.id, parts)

    async def _expand(self, remote: Remote, prefix: str, timeout: float) -> str:
        if FULL_COMMIT.fullmatch(prefix):
            return prefix
        await self._access.require(remote, timeout)
        if not (commit := self._expanded.get((remote.url, prefix))):
            listing = await self._access.listing(remote, float("inf"), timeout)
            commit = await self._repositories.use(
                remote, listing.id_length, timeout, lambda repository: repository.expand(prefix)
            )
            self._expanded.put((remote.url, prefix), commit)
        return commit


@contextlib.asynccontextmanager
async def _deadline(remote: Remote, timeout: float) -> AsyncIterator[None]:
    """Covers the wait for a turn too, so that a queue at a dead host holds nobody for long."""
    try:
        async with asyncio.timeout(timeout):
            yield
    except TimeoutError:
        raise Unavailable(
            f"reading {remote.display} took more than {timeout:g}s:"
            " check the network, or allow more time"
        ) from None
