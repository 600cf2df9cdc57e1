"""Keeps one client for each cluster and set of credentials, with its last known reachability."""

import asyncio
import contextlib
import hashlib
import ssl
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import aiohttp

from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, Outage, SealaneError, TransientError
from sealane.base.key import Key
from sealane.base.ratelimit import RateLimit
from sealane.base.redaction import Redactor
from sealane.clusters.options import ProviderOptions
from sealane.kube.client import KubeClient
from sealane.kube.config import Connection, read_pem
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError, Unreachable
from sealane.kube.resources import NAMESPACES
from sealane.runtime.context import classify_error
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader

_KIND = "ClusterClient"
_CHECK_TIMEOUT = 10.0
_CHECK_INTERVAL = 60.0
_LONGEST_RETRY = 15.0
"""Between the checks of a cluster that fails them. Rollouts wait for its return."""
_TICK = 5.0
_SLOW_SECONDS = 0.5
_PAUSES = (1.0, 2.0)
"""The pauses between retries of a check, for a cluster that passed its last one."""


@dataclass(frozen=True)
class ConnectionFailure:
    reason: str
    message: str
    answered: bool
    """The API server itself refused."""
    silent: bool
    """Nothing at all came back, not even a wrong certificate or a proxy's error."""

    def error(self, advice: str = "") -> SealaneError:
        message = f"{self.message}; {advice}" if advice else self.message
        kind = Unreachable if self.reason == Unreachable.default_reason else TransientError
        return kind(message, reason=self.reason, outage=Outage.CERTAIN)


class ClusterClient:
    """Objects that track `key` are enqueued when the cluster fails, recovers or is replaced."""

    def __init__(self, mgr: Manager, client: KubeClient, name: str) -> None:
        self._mgr, self._client, self.key = mgr, client, Key(_KIND, "", name)
        self.is_hub = client is mgr.client
        self.discovery = mgr.discovery if self.is_hub else Discovery(client)
        self.prober = client.view(timeout=_CHECK_TIMEOUT, dedicated_queue=True)
        self.address = _address(client.connection)
        """A hash of the server and CA. It is the identity if `kube-system` may not be read."""
        self.identity = ""
        self.failure: ConnectionFailure | None = None
        self.answered_at: datetime | None = None
        self.silent_since: float | None = None
        """On the monotonic clock, so that a jump of the wall clock is not taken for an outage."""
        self.interval = _CHECK_INTERVAL
        self._checked_at, self._retry_after, self._failures = mgr.clock.monotonic(), 0.0, 0
        self._needs_check, self._awaited, self._deferred = True, 0, False
        self._checking: asyncio.Task[None] | None = None
        self._slow_from = 0.0
        self._limits: dict[tuple[float, int], RateLimit] = {}

    def client(self, user: str, options: ProviderOptions) -> KubeClient:
        """Return a client that acts as `user`. The connection stays open while it is held."""
        rate = (options.qps, options.burst)
        limit = self._limits.setdefault(rate, RateLimit(*rate)) if options.qps else None
        return self._client.view(
            user=user,
            limit=limit,
            timeout=options.timeout,
            on_lost=self._on_lost_request,
            before_write=self._mgr.fence.check,
        )

    async def ensure_checked(self) -> None:
        """Check the cluster if that is needed. One reconcile waits for it, and others defer."""
        if not self._needs_check or self.failure:
            return
        checking = self.start_check()
        self._awaited += 1
        try:
            left = max(self._slow_from - asyncio.get_running_loop().time(), 0)
            await asyncio.wait([checking], timeout=None if self._awaited == 1 else left)
        finally:
            self._awaited -= 1
        if not checking.done():
            self._deferred = True
            raise Deferred

    async def check(self) -> None:
        await asyncio.wait([self.start_check()])

    def start_check(self) -> asyncio.Task[None]:
        if self._checking is None:
            self._slow_from = asyncio.get_running_loop().time() + _SLOW_SECONDS
            self._checking = self._mgr.tasks.spawn(self._check())
        return self._checking

    @property
    def due(self) -> bool:
        wait = self._retry_after if self.failure else self.interval
        return self._mgr.clock.monotonic() >= self._checked_at + wait

    def _on_lost_request(self) -> None:
        """Start a check. One failed request proves nothing, as a webhook may be the cause."""
        if not (self.failure or self.is_hub):
            self._needs_check = True
            self.start_check()

    async def _check(self) -> None:
        before, first = self.state, not (self.identity or self.failure)
        try:
            identity, self.failure = await self._identify_with_retries(), None
            if self.identity not in ("", identity) and not self.is_hub:
                self.discovery = Discovery(self._client)
            self.identity = identity
        except Exception as error:
            self.failure = self._describe(error)
        failure, now = self.failure, self._mgr.clock.monotonic()
        if not failure or failure.answered:
            self.answered_at = self._mgr.clock.now()
        self.silent_since = (self.silent_since or now) if failure and failure.silent else None
        self._failures = self._failures + 1 if failure else 0
        self._retry_after = backoff(self._failures, most=_LONGEST_RETRY)
        self._checked_at = now
        if self._deferred or (self.state != before and not first):
            self._mgr.tracker.changed(self.key)
        self._checking, self._needs_check, self._deferred = None, False, False

    @property
    def state(self) -> tuple[str, object]:
        return self.identity, self.failure and (self.failure.reason, self.failure.silent)

    async def _identify_with_retries(self) -> str:
        """Retry first, because a failed check fails every object that deploys to the cluster."""
        for pause in _PAUSES if self.identity and not self.failure else ():
            with contextlib.suppress(SealaneError):
                return await self._identify()
            await self._mgr.clock.sleep(pause)
        return await self._identify()

    async def _identify(self) -> str:
        try:
            namespace = await self.prober.get(NAMESPACES, "", "kube-system")
        except ApiError as error:
            if error.code not in (403, 404) or error.status.get("kind") != "Status":
                raise
            return self.identity or self.address
        match namespace:
            case {"metadata": {"uid": str(uid)}}:
                return uid
        raise Unreachable(f"{self._client.connection.server} is not a Kubernetes API server")

    def _describe(self, error: Exception) -> ConnectionFailure:
        if not isinstance(error, ApiError):
            known = classify_error(error, Redactor())
            return ConnectionFailure(known.reason, known.message, False, _is_silence(error))
        server = self._client.connection.server
        if error.code == 401:
            message = f"{server} refuses the credentials; renew them"
            return ConnectionFailure("Unauthorized", message, True, False)
        message = f"{server} answered {error.code}: {error}"
        return ConnectionFailure(error.reason, message, True, False)


class ClientPool:
    """A ClusterClient lasts while an object tracks it, or a run or a watch holds its client."""

    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._hub = ClusterClient(mgr, mgr.client, "hub")
        self._open: dict[str, tuple[weakref.ref[ClusterClient], KubeClient]] = {}
        self._tracked: dict[Key, ClusterClient] = {}
        self._unused: list[KubeClient] = []
        mgr.tracker.on_unused.append(self._release)

    def __len__(self) -> int:
        return len(self._open)

    def hub(self, reader: Reader) -> ClusterClient:
        return self._track(reader, self._hub)

    def remote(self, reader: Reader, name: str, connect: Callable[[], Connection]) -> ClusterClient:
        cluster = self._open[name][0]() if name in self._open else None
        if cluster is None:
            client = KubeClient(connect())
            self._unused += [self._open[name][1]] if name in self._open else []
            cluster = ClusterClient(self._mgr, client, name)
            self._open[name] = (weakref.ref(cluster), client)
        return self._track(reader, cluster)

    async def run(self) -> None:
        while True:
            await self._mgr.clock.sleep(_TICK)
            self._sweep()
            while self._unused:
                await self._unused.pop().close()

    async def close(self) -> None:
        clients = [*self._unused, *(client for _, client in self._open.values())]
        self._open, self._unused = {}, []
        await asyncio.gather(*(client.close() for client in clients))

    def _track(self, reader: Reader, cluster: ClusterClient) -> ClusterClient:
        reader.track(cluster.key)
        self._tracked[cluster.key] = cluster
        return cluster

    def _release(self, key: Key) -> None:
        self._tracked.pop(key, None)

    def _sweep(self) -> None:
        if self._hub.failure and self._hub.due:
            self._hub.start_check()
        for name, (held, client) in list(self._open.items()):
            if (cluster := held()) is None:
                del self._open[name]
                self._unused.append(client)
            elif cluster.due:
                cluster.start_check()


def _address(connection: Connection) -> str:
    cluster = connection.selection.cluster if connection.selection else {}
    both = connection.server.encode() + b"\n" + read_pem(cluster, "certificate-authority").strip()
    return f"address-{hashlib.sha256(both).hexdigest()[:32]}"


def _is_silence(error: Exception) -> bool:
    cause = error.__cause__ if isinstance(error, Unreachable) else None
    if not isinstance(cause, OSError | aiohttp.ServerDisconnectedError):
        return False
    while cause:
        if isinstance(
            cause, ssl.SSLError | aiohttp.ClientSSLError | aiohttp.ClientProxyConnectionError
        ):
            return False
        cause = cause.__cause__
    return True
