"""Runs git with limited concurrency, and without the machine's own git and SSH configuration.

Credentials are on disk for one call only.
"""

import asyncio
import contextlib
import os
import ssl
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

from sealane.base import process
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.base.files import write_private
from sealane.sources.cache import DiskCache, cache_error
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.failures import GitFailed, explain, summarize, wrong_host_key
from sealane.sources.git.guard import Route, checked_route
from sealane.sources.git.remote import Credentials, Remote

MAX_CALLS_PER_HOST = 4
"""The limit applies to each git command separately, so that long fetches do not block polls."""
MAX_REMOTE_CALLS = 48
MAX_LOCAL_CALLS = 4
MAX_OUTPUT_BYTES = 64 * 1024**2
_LOCAL_TIMEOUT = 300
_ATTEMPTS = 3
_KNOWN_HOSTS = "known_hosts"

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_INHERITED = ("PATH", "TMPDIR", "LD_LIBRARY_PATH", "GIT_EXEC_PATH", *_PROXIES)
_CONFIG = (
    ("core.hooksPath", os.devnull),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.unpackLimit", "1"),
)
# `printf` is built into the shell, so neither of these puts a secret on a command line.
_CREDENTIAL_HELPER = (
    '!f() { printf "username=%s\\npassword=%s\\n" "$SEALANE_USERNAME" "$SEALANE_PASSWORD"; }; f'
)
_ASKPASS = '#!/bin/sh\nprintf "%s\\n" "$SEALANE_PASSPHRASE"\n'
# The files are named relative to git's working directory, which avoids two layers of quoting.
_SSH_OPTIONS = (
    "IdentityFile=identity",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
    "NumberOfPasswordPrompts=1",
    f"UserKnownHostsFile={_KNOWN_HOSTS}",
    f"GlobalKnownHostsFile={os.devnull}",
    "HashKnownHosts=no",
    "CheckHostIP=no",
    "UpdateHostKeys=no",
    "ServerAliveInterval=20",
)


class HostKeys(Protocol):
    """Keeps the SSH host keys seen on first use. `host` is `name`, or `[name]:port`."""

    async def get(self, namespace: str, host: str) -> str | None: ...

    async def pin(self, namespace: str, host: str, known_hosts_lines: str) -> None: ...


class GitRunner:
    def __init__(self, cache: DiskCache, host_keys: HostKeys, *, guarded: bool) -> None:
        self._cache, self._host_keys, self._guarded = cache, host_keys, guarded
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
            env = _local_environment(repository)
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
        routing = checked_route(remote) if self._guarded else contextlib.nullcontext(Route())
        async with routing as route, self._cache.scratch() as scratch:
            env = await in_thread(
                _remote_environment, remote, repository, scratch, known_hosts, route
            )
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
                await self._pin(remote, (scratch / _KNOWN_HOSTS).read_text("utf-8"))
        if result.code:
            raise route.failure(remote) or explain(remote, result.stderr)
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


def _local_environment(
    repository: Path | None, config: Iterable[tuple[str, str]] = ()
) -> dict[str, str]:
    names = (*_INHERITED, *map(str.upper, _PROXIES))
    env = {name: os.environ[name] for name in names if name in os.environ}
    env.update(
        HOME=os.devnull,
        LC_ALL="C",
        # Without GIT_DIR, git would use the config of any repository above the cache.
        GIT_DIR=str(repository or os.devnull),
        GIT_CONFIG_NOSYSTEM="1",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_TERMINAL_PROMPT="0",
        GIT_NO_REPLACE_OBJECTS="1",
        GIT_ALLOW_PROTOCOL="none",
    )
    settings = [*_CONFIG, *config]
    env["GIT_CONFIG_COUNT"] = str(len(settings))
    for number, (key, value) in enumerate(settings):
        env[f"GIT_CONFIG_KEY_{number}"], env[f"GIT_CONFIG_VALUE_{number}"] = key, value
    return env


def _remote_environment(
    remote: Remote, repository: Path | None, scratch: Path, known_hosts: str, route: Route
) -> dict[str, str]:
    """Returns the environment for a remote call. Keys are written to `scratch`, git's cwd."""
    scheme = remote.address.scheme
    if scheme in ("http", "https"):
        env = _local_environment(repository, _http_config(remote) + route.config)
        env |= _http_variables(remote.credentials, scratch)
    else:
        env = _local_environment(repository, route.config)
    if scheme == "ssh":
        env |= _ssh_variables(remote.credentials, scratch, known_hosts, route)
    env["GIT_ALLOW_PROTOCOL"] = "http:https" if scheme == "http" else scheme
    return env | route.env


def _http_config(remote: Remote) -> list[tuple[str, str]]:
    creds, address = remote.credentials, remote.address
    config = []
    if creds.bearer_token or creds.tls_cert:
        # git would present these to whichever host a redirect named.
        config.append(("http.followRedirects", "false"))
    if creds.bearer_token:
        config.append(("http.extraHeader", f"Authorization: Bearer {creds.bearer_token}"))
    elif creds.username or creds.password:
        servers = {f"{address.scheme}://{address.host}:{address.port}"}
        if (address.scheme, address.port) == ("http", 80):
            servers.add(f"https://{address.host}")
        config += [(f"credential.{server}.helper", _CREDENTIAL_HELPER) for server in servers]
    return config


def _http_variables(creds: Credentials, scratch: Path) -> dict[str, str]:
    env = {"SEALANE_USERNAME": creds.username or "git", "SEALANE_PASSWORD": creds.password}
    if bundle := os.environ.get("GIT_SSL_CAINFO") or os.environ.get("SSL_CERT_FILE"):
        env["GIT_SSL_CAINFO"] = bundle
    if directory := os.environ.get("GIT_SSL_CAPATH") or os.environ.get("SSL_CERT_DIR"):
        env["GIT_SSL_CAPATH"] = directory
    if creds.ca:
        env["GIT_SSL_CAINFO"] = _write(scratch / "ca.crt", creds.ca, _system_cas(bundle))
    if creds.tls_cert:
        env["GIT_SSL_CERT"] = _write(scratch / "tls.crt", creds.tls_cert)
    if creds.tls_key:
        env["GIT_SSL_KEY"] = _write(scratch / "tls.key", creds.tls_key)
    return env


def _system_cas(bundle: str | None) -> bytes:
    usual = (ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt")
    files = (Path(name) for name in (bundle, *usual) if name)
    return next((file.read_bytes() for file in files if file.is_file()), b"")


def _ssh_variables(
    creds: Credentials, scratch: Path, known_hosts: str, route: Route
) -> dict[str, str]:
    if creds.ssh_key:
        _write(scratch / "identity", creds.ssh_key)
    _write(scratch / _KNOWN_HOSTS, known_hosts)
    options = [*_SSH_OPTIONS, f"StrictHostKeyChecking={'yes' if known_hosts else 'accept-new'}"]
    options += route.ssh_options
    env = {"GIT_SSH_VARIANT": "ssh"}
    if creds.ssh_passphrase:
        askpass = _write(scratch / "askpass", _ASKPASS)
        Path(askpass).chmod(0o700)
        env.update(
            SSH_ASKPASS=askpass,
            SSH_ASKPASS_REQUIRE="force",
            SEALANE_PASSPHRASE=creds.ssh_passphrase,
        )
    else:
        options.append("BatchMode=yes")
    env["GIT_SSH_COMMAND"] = f"ssh -F {os.devnull} " + " ".join(f"-o {o}" for o in options)
    return env


def _write(path: Path, text: str, suffix: bytes = b"") -> str:
    """Normalizes line ends, as OpenSSH refuses a key with CRLF or without a final line break."""
    lines = "".join(f"{line.strip()}\n" for line in text.strip().splitlines())
    write_private(path, lines.encode(errors="surrogateescape") + suffix)
    return str(path)
