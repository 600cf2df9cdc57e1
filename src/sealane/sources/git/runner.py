"""Runs git with limited concurrency. Credentials are on disk for one call only."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

from sealane.base import process
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.sources.cache import DiskCache, cache_error
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.environment import KNOWN_HOSTS, local_environment, remote_environment
from sealane.sources.git.failures import GitFailed, explain, summarize, wrong_host_key
from sealane.sources.git.remote import Remote

MAX_CALLS_PER_HOST = 4
"""The limit applies to each git command separately, so that long fetches do not block polls."""
MAX_REMOTE_CALLS = 48
MAX_LOCAL_CALLS = 4
MAX_OUTPUT_BYTES = 64 * 1024**2
_LOCAL_TIMEOUT = 300
_ATTEMPTS = 3


class HostKeys(Protocol):
    """Keeps the SSH host keys seen on first use. `host` is `name`, or `[name]:port`."""

    async def get(self, namespace: str, host: str) -> str | None: ...

    async def pin(self, namespace: str, host: str, known_hosts_lines: str) -> None: ...


class GitRunner:
    def __init__(self, cache: DiskCache, host_keys: HostKeys) -> None:
        self._cache, self._host_keys = cache, host_keys
        self._pinning = asyncio.Lock()
        self._local_calls = asyncio.Semaphore(MAX_LOCAL_CALLS)
        self._remote_calls = asyncio.Semaphore(MAX_REMOTE_CALLS)
        self._host_calls: WeakValueDictionary[tuple[str, int, str], asyncio.Semaphore]
        self._host_calls = WeakValueDictionary()

    async def local(
        self,
        remote: Remote,
        repository: Path,
        *arguments: str,
        stdin: bytes = b"",
        into: Path | None = None,
    ) -> bytes:
        """Runs git on the cached clone. Output too large to hold goes `into` a file."""
        argv: process.Argv = ["git", *arguments]
        if into:
            argv = ["/bin/sh", "-c", 'exec "$@" > "$0"', into, *argv]
        async with self._local_calls:
            env = local_environment(repository)
            result = await _run(remote, argv, env, Path("/"), _LOCAL_TIMEOUT, stdin)
        if result.code:
            raise GitFailed(f"cannot read {remote.url}: {summarize(remote, result.stderr)}")
        return result.stdout

    async def remote(
        self, remote: Remote, repository: Path | None, *arguments: str, timeout: float
    ) -> bytes:
        """Runs a git command that talks to the remote."""
        key = (remote.address.host, remote.address.port, arguments[0])
        host_calls = self._host_calls.setdefault(key, asyncio.Semaphore(MAX_CALLS_PER_HOST))
        # The host's own limit comes first, so that calls to a dead host hold no shared slots.
        async with host_calls, self._remote_calls:
            for _ in range(_ATTEMPTS):
                try:
                    return await self._attempt(remote, repository, arguments, timeout)
                except OSError as error:
                    failure = error
        raise cache_error(failure) from failure

    async def _attempt(
        self, remote: Remote, repository: Path | None, arguments: Sequence[str], timeout: float
    ) -> bytes:
        """Raises OSError if its key files were deleted, which git would report as denied access."""
        known_hosts = remote.credentials.known_hosts
        if remote.pins_host_key:
            known_hosts = await self._host_keys.get(remote.scope, remote.address.known_host) or ""
        async with self._cache.scratch() as scratch:
            env = await in_thread(remote_environment, remote, repository, scratch, known_hosts)
            files = [scratch, *scratch.iterdir()]
            try:
                result = await _run(remote, ["git", *arguments], env, scratch, timeout)
            except SourceUnavailable:
                scratch.stat()
                raise
            if result.code:
                for file in files:
                    file.stat()
            if remote.pins_host_key and not known_hosts:
                await self._pin(remote, (scratch / KNOWN_HOSTS).read_text("utf-8"))
        if result.code:
            raise explain(remote, result.stderr)
        return result.stdout

    async def _pin(self, remote: Remote, seen: str) -> None:
        """Pins a host key. Of two concurrent first uses, the second must match the first."""
        if not seen:
            return
        host = remote.address.known_host
        async with self._pinning:
            pinned = await self._host_keys.get(remote.scope, host)
            if not pinned:
                await self._host_keys.pin(remote.scope, host, seen)
            elif seen.split()[-1] not in pinned.split():
                raise wrong_host_key(remote)


async def _run(
    remote: Remote,
    argv: process.Argv,
    env: dict[str, str],
    cwd: Path,
    timeout: float,
    stdin: bytes = b"",
) -> process.Completed:
    try:
        return await process.run(
            argv, env=env, cwd=cwd, timeout=timeout, stdin=stdin, max_stdout=MAX_OUTPUT_BYTES
        )
    except TransientError as error:
        raise SourceUnavailable(f"cannot read {remote.url}: {error.message}") from None
