"""The cached bare clone of a remote: one per URL, with only the requested commits."""

import contextlib
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from sealane.base.aio import in_thread
from sealane.base.files import remove
from sealane.sources.cache import CacheEntry, DiskCache, cache_error, size_on_disk
from sealane.sources.errors import CommitNotFound, SourceUnavailable
from sealane.sources.git.failures import GitFailed
from sealane.sources.git.listing import AccessCache
from sealane.sources.git.remote import Remote
from sealane.sources.git.runner import GitRunner

T = TypeVar("T")
_Action = Callable[["BareClone"], Awaitable[T]]

MAX_PACKS = 100
"""Each fetch adds a pack. Beyond this many, a new clone is cheaper than `git gc`."""
_ATTEMPTS = 3
_ALL_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
_SHA256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


class BareClone:
    """A bare clone. All its state is on disk, so nothing goes stale if the cache is deleted."""

    def __init__(
        self, remote: Remote, entry: CacheEntry, runner: GitRunner, id_length: int, timeout: float
    ) -> None:
        self.remote, self._entry, self._runner = remote, entry, runner
        self._id_length, self._timeout = id_length, timeout
        self._path = entry.path / "git"
        self._has_history = self._path / "has-history"

    async def git(self, *arguments: str, stdin: bytes = b"", into: Path | None = None) -> bytes:
        return await self._runner.local(self.remote, self._path, *arguments, stdin=stdin, into=into)

    async def fetch(self, commit: str) -> None:
        """Fetches a commit if need be. A ref marks it complete, and keeps later fetches small."""
        ref = f"refs/commits/{commit}"
        if not (self._path / ref).exists():
            async with self._entry.lock:
                if not (self._path / ref).exists():
                    await self._fetch_commit(commit, ref)

    async def expand(self, prefix: str) -> str:
        """Expands an abbreviated commit id, which requires the full history."""
        async with self._entry.lock:
            known = await self._lookup(prefix) if self._has_history.exists() else None
            return known or await self._find_in_history(prefix)

    async def discard(self) -> None:
        async with self._entry.lock:
            with contextlib.suppress(OSError):
                await in_thread(remove, self._path)
            self._entry.size = 0

    async def _fetch_commit(self, commit: str, ref: str) -> None:
        has_history = self._has_history.exists()
        if not (has_history and await self._lookup(commit)):
            # Not every server hands out a commit by its id, or a shallow history.
            with contextlib.suppress(GitFailed):
                await self._fetch([] if has_history else ["--depth=1"], f"+{commit}:{ref}")
                return
            await self._find_in_history(commit)
        await self.git("update-ref", ref, commit)

    async def _find_in_history(self, commit: str) -> str:
        await in_thread(self._prepare)
        unshallow = ["--unshallow"] if (self._path / "shallow").exists() else []
        await self._fetch(["--prune", "--update-head-ok", *unshallow], *_ALL_REFS)
        self._has_history.touch()
        if found := await self._lookup(commit):
            return found
        raise CommitNotFound(
            f"commit {commit} was not found in {self.remote.url}: push it, or correct the id"
        )

    async def _lookup(self, commit: str) -> str | None:
        """Finds a commit by id. It ignores refs, because a branch may be named like a commit."""
        ids = await self.git("rev-parse", f"--disambiguate={commit}")
        described = await self.git("cat-file", "--batch-check", stdin=ids) if ids else b""
        found = [line.split()[0] for line in described.decode().splitlines() if " commit " in line]
        if len(found) > 1:
            raise SourceUnavailable(
                f"commit {commit} is ambiguous in {self.remote.url}: give the full id"
            )
        return found[0] if found else None

    async def _fetch(self, options: list[str], *refspecs: str) -> None:
        await in_thread(self._prepare)
        arguments = (*_FETCH, *options, "--", self.remote.url, *refspecs)
        try:
            await self._runner.remote(self.remote, self._path, *arguments, timeout=self._timeout)
        finally:
            self._entry.size = await in_thread(self._clean_up)

    def _prepare(self) -> None:
        if len(list(self._path.glob("objects/pack/*.pack"))) >= MAX_PACKS:
            remove(self._path)
        if not (self._path / "HEAD").exists():
            remove(self._path)
            for directory in ("objects/pack", "refs"):
                (self._path / directory).mkdir(parents=True)
            config = "[core]\nbare = true\n" + (_SHA256 if self._id_length == 64 else "")
            (self._path / "config").write_text(config)
            (self._path / "HEAD").write_text("ref: refs/heads/main\n")

    def _clean_up(self) -> int:
        """Removes a killed fetch's locks and partial packs, and returns the size of the rest."""
        size = 0
        for directory, _, names in os.walk(self._path):
            for file in (Path(directory, name) for name in names):
                with contextlib.suppress(OSError):
                    partial = file.parent.name == "pack" and file.name.startswith("tmp_")
                    if partial or file.suffix == ".lock":
                        file.unlink()
                    else:
                        size += size_on_disk(file.stat().st_size)
        return size


class CloneCache:
    def __init__(self, cache: DiskCache, runner: GitRunner, access: AccessCache) -> None:
        self._cache, self._runner, self._access = cache, runner, access

    async def use(self, remote: Remote, id_length: int, timeout: float, action: _Action[T]) -> T:
        """Checks access, and runs `action` on the clone. A damaged clone is fetched again."""
        await self._access.require(remote, timeout)
        for attempt in range(1, _ATTEMPTS + 1):
            async with self._cache.hold(f"git {id_length} {remote.url}") as entry:
                repository = BareClone(remote, entry, self._runner, id_length, timeout)
                try:
                    with self._access.revoking(remote):
                        return await action(repository)
                except GitFailed:
                    if attempt == _ATTEMPTS:
                        raise
                    await repository.discard()
                except OSError as error:
                    if attempt == _ATTEMPTS:
                        raise cache_error(error) from error
        raise AssertionError("the last attempt returns or raises")

    async def read(self, remote: Remote, commit: str, timeout: float, action: _Action[T]) -> T:
        async def fetch_first(repository: BareClone) -> T:
            await repository.fetch(commit)
            return await action(repository)

        return await self.use(remote, len(commit), timeout, fetch_first)
