"""Leader election by Leases, in the format of Go controllers, and fencing of a deposed leader."""

import asyncio
import contextlib
import logging
import math
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, TypeVar

from sealane.api.model import Json
from sealane.base.clock import Clock
from sealane.base.errors import SealaneError
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, Conflict, NotFound
from sealane.kube.resources import Resource

log = logging.getLogger(__name__)

T = TypeVar("T")

LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")
_RELEASE_SECONDS = 3
# A standby polls this often, because seeing a renewal late delays the take-over by as much.
_STANDBY_POLL = 1.0


class LeaseName(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Timing:
    duration: float = 60
    """How long others wait, after they last saw a renewal, before they take over."""
    renew_deadline: float = 45
    """How long a leader goes on without a renewal."""
    retry_period: float = 5

    def __post_init__(self) -> None:
        if not 0 < self.retry_period < self.renew_deadline < self.duration:
            raise ValueError(
                "the retry period must be above 0 and shorter than the renew deadline, and that "
                "shorter than the lease duration"
            )


class LeadershipLost(SealaneError):
    pass


class Election:
    """The leader is whoever holds every one of the Leases."""

    def __init__(
        self, client: KubeClient, clock: Clock, names: Iterable[LeaseName], timing: Timing
    ) -> None:
        self._client, self._clock, self._timing = client, clock, timing
        self._names = sorted(set(names))
        self._seen: dict[LeaseName, tuple[Json, float]] = {}
        self._renewed: float | None = None
        self._lost, self._cause = "", "no answer in time"
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(8)}"
        self.obstacle = ""
        """Why we do not lead, while we are trying to."""
        self.outranked = False
        """The reason is that another replica leads, and not an error."""

    async def acquire(self) -> None:
        """Wait until all Leases are ours. A standby holds none, so that it blocks nobody."""
        while obstacle := await self._try_to_acquire():
            if obstacle != self.obstacle:
                log.warning("standing by: %s", obstacle)
            self.obstacle = obstacle
            await self._clock.sleep(self._until_next_poll())
        self.obstacle = ""
        log.info("leading, as %s", self.identity)

    def check(self) -> None:
        """Raise LeadershipLost once leadership has expired, and on every later call.

        This reads the clock, because a suspended process may resume and act before `hold` does.
        """
        if not self._lost and self._renewed is not None and self._time_left() <= 0:
            self._lost = self._overdue()
        if self._lost:
            raise LeadershipLost(self._lost)

    async def hold(self) -> NoReturn:
        """Renew until cancelled. Raise LeadershipLost before anyone else may take over."""

        async def renew() -> None:
            while True:
                await self._clock.sleep(self._timing.retry_period)
                try:
                    return await self._within(self._timing.renew_deadline / 2, self._renew())
                except LeadershipLost:
                    raise
                except (SealaneError, TimeoutError) as error:
                    self._cause = str(error) or "no answer in time"

        try:
            while True:
                await self._within(self._time_left(), renew())
        except TimeoutError:
            self._lost = self._lost or self._overdue()
            raise LeadershipLost(self._lost) from None

    async def release(self) -> None:
        """Let the next leader start at once. If this fails, the Leases expire by themselves."""

        async def give_up(name: LeaseName) -> None:
            with contextlib.suppress(SealaneError):
                lease = await self._client.find(LEASES, *name)
                if lease and _holder(lease) == self.identity:
                    lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
                    await self._client.replace(LEASES, lease)

        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(give_up, self._names)), _RELEASE_SECONDS)

    def _time_left(self) -> float:
        assert self._renewed is not None
        return self._renewed + self._timing.renew_deadline - self._clock.monotonic()

    def _overdue(self) -> str:
        deadline = self._timing.renew_deadline
        return f"no longer the leader: no renewal of its Leases in {deadline:g}s ({self._cause})"

    def _until_next_poll(self) -> float:
        now = self._clock.monotonic()
        ends = [end - now for _, end in self._seen.values() if end > now]
        return min(self._timing.retry_period, _STANDBY_POLL, *ends)

    async def _try_to_acquire(self) -> str:
        try:
            return await self._within(self._timing.renew_deadline / 2, self._take_all())
        except (SealaneError, TimeoutError) as error:
            await self.release()
            self.outranked = isinstance(error, Conflict)
            return f"cannot take the Leases: {str(error) or 'no answer in time'}"

    async def _take_all(self) -> str:
        began, leases = self._clock.monotonic(), await self._read()
        taken = [name for name, lease in leases.items() if lease and self._is_taken(name, lease)]
        self.outranked = bool(taken)
        if taken:
            return "; ".join(f"Lease {n} is held by {_holder(leases[n])}" for n in taken)
        # In order, so that of two candidates one gets the first Lease and the other stops there.
        for name, lease in leases.items():
            await self._write(name, lease)
        self._renewed = began
        return ""

    async def _renew(self) -> None:
        began, leases = self._clock.monotonic(), await self._read()
        for name, lease in leases.items():
            if (holder := _holder(lease)) not in ("", self.identity):
                self._lost = f"no longer the leader: Lease {name} is held by {holder}"
        self.check()
        await asyncio.gather(*(self._write(name, lease) for name, lease in leases.items()))
        self.check()
        self._renewed, self._cause = began, "no answer in time"

    async def _read(self) -> dict[LeaseName, Json | None]:
        found = await asyncio.gather(*(self._client.find(LEASES, *name) for name in self._names))
        return dict(zip(self._names, found, strict=True))

    def _is_taken(self, name: LeaseName, lease: Json) -> bool:
        """Count expiry from when we saw the Lease change, since the holder's clock may differ."""
        if _holder(lease) in ("", self.identity):
            return False
        spec, now = lease["spec"], self._clock.monotonic()
        if name not in self._seen or self._seen[name][0] != spec:
            duration = spec.get("leaseDurationSeconds") or self._timing.duration
            self._seen[name] = (spec, now + duration)
        return now < self._seen[name][1]

    async def _write(self, name: LeaseName, lease: Json | None) -> None:
        now = self._clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = dict((lease or {}).get("spec") or {})
        if _holder(lease) != self.identity:
            transitions = spec.get("leaseTransitions", 0) + 1 if lease else 0
            spec = {"acquireTime": now, "leaseTransitions": transitions}
        seconds = math.ceil(self._timing.duration)
        spec |= {"holderIdentity": self.identity, "renewTime": now, "leaseDurationSeconds": seconds}
        if lease:
            await self._client.replace(LEASES, lease | {"spec": spec})
            return
        try:
            await self._client.create(LEASES, {"metadata": name._asdict(), "spec": spec})
        except ApiError as error:
            # Nobody can hold a Lease in a missing or terminating namespace, so lead without it.
            ending = any(cause.get("reason") == "NamespaceTerminating" for cause in error.causes)
            if not (ending or isinstance(error, NotFound)):
                raise

    async def _within(self, seconds: float, work: Awaitable[T]) -> T:
        """Await `work` with a timeout on the injected clock."""
        async with asyncio.timeout(None) as limit:
            timer = self._clock.call_later(seconds, lambda: limit.reschedule(0))
            try:
                return await work
            finally:
                timer.cancel()


def _holder(lease: Json | None) -> str:
    return str(((lease or {}).get("spec") or {}).get("holderIdentity") or "")


class LeaderFence:
    """Stops a deposed leader from acting, but lets it save how its own runs ended."""

    def __init__(self, client: KubeClient, check: Callable[[], None] | None) -> None:
        self.check = check or (lambda: None)
        """Raises LeadershipLost once another operator may be acting."""
        self.unguarded_client = client
        """A client whose writes skip that check."""
        self.local_runs: dict[str, Key] = {}
        """By run id, the objects whose runs are in this process and not yet saved."""

    def owns_run(self, obj: Json) -> bool:
        """Whether the run in this object's status is one of this process."""
        run = (obj.get("status") or {}).get("run") or {}
        return self.local_runs.get(run.get("id", "")) == key_of(obj)
