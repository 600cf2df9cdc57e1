"""A deployable during one pass, as its engine sees it."""

import asyncio
import math
import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from sealane.api.deployable import DeployableSpec, DeployableStatus, Run
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.plan import Changes
from sealane.api.requests import SEALANE, UNLOCK, URGENT, is_requested
from sealane.api.view import Phase
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, SealaneError, TransientError
from sealane.base.key import Key
from sealane.clusters.inventory import ObjectId
from sealane.reconciler.run_log import RunLog
from sealane.runtime.conditions import ReasonMapping
from sealane.runtime.context import ObjectContext, parse_spec
from sealane.runtime.manager import Manager
from sealane.runtime.secret_cache import Data

SpecT = TypeVar("SpecT", bound=DeployableSpec)
StatusT = TypeVar("StatusT", bound=DeployableStatus)


@dataclass(frozen=True)
class Failure:
    """The last run failed. It is not repeated with the same inputs before `retry_at`."""

    attempt: tuple[str, int]
    """The fingerprint and generation that it tried."""
    error: SealaneError
    retry_at: float = math.inf


UNLOCKED = "Unlocked"
"""The reason of the event by which an engine tells that it has cleared an obstruction."""

TaskKind = Literal["plan", "drift", "outputs"]


@dataclass
class ReadOnlyTask:
    id: str
    topic: TaskKind
    question: Hashable
    began: float
    withdrawn: bool = False


@dataclass(frozen=True, repr=False)
class TaskResult:
    question: Hashable
    until: float
    """When it is too old to act on, or a failure is to be tried again."""
    value: Any
    error: SealaneError | None = None
    failures: int = 0


@dataclass(frozen=True)
class DriftCheck:
    """The last check for drift."""

    basis: Hashable
    signal: Hashable
    time: float
    found: Changes | None = None
    """Kept, since the pass that learned of it may fail to save it."""


@dataclass(slots=True)
class ObjectState:
    """What is remembered of an object between passes. Losing it costs at most an early retry."""

    uid: str
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    spec: tuple[int, Any] | None = None
    phase: Phase | None = None
    run: Run | None = None
    """The run that this process started, kept in case someone overwrites the status."""
    start_error: SealaneError | None = None
    """What the engine raised when it was to start that run."""
    log: RunLog | None = field(default=None, repr=False)
    """That of the newest run that this process has followed."""
    stopping_since: float | None = None
    unlocked: bool = False
    """The run has told of clearing an obstruction."""
    ready_after_run: bool = True
    failure: Failure | None = None
    errors: int = 0
    """Passes in a row that failed before a run could start."""
    queued_at: float | None = None
    patience: float = 10.0
    """How long it waits for a worker before its status says so."""
    inquiry: ReadOnlyTask | None = None
    answers: dict[TaskKind, TaskResult] = field(default_factory=dict)
    look: DriftCheck | None = None
    refreshed: dict[Key, tuple[int, str]] = field(default_factory=dict)
    """The stale dependencies asked to run for our next run: their count of runs, our approval."""
    completed: set[ObjectId] = field(default_factory=set)
    """The Jobs seen complete since the last run, which Kubernetes will delete."""
    values: dict[Key, Data] = field(default_factory=dict, repr=False)
    """The Secrets and ConfigMaps last resolved, for a destroy that outlives them."""


class ReconcileContext(ObjectContext[StatusT], Generic[SpecT, StatusT]):
    def __init__(
        self,
        mgr: Manager,
        obj: Json,
        kind: Kind,
        reasons: ReasonMapping,
        memo: ObjectState,
    ) -> None:
        super().__init__(mgr, obj, kind.model_of("status"), reasons)
        self.state, self._spec_model = memo, kind.model_of("spec")
        self.requested = is_requested(obj, self.status.handled_requests)
        self.in_spare_time: Callable[[], None] | None = None
        """Begun at the end of the pass, unless something that matters more has been."""
        self.edited = self.status.observed_generation != self.generation

    @property
    def spec(self) -> SpecT:
        if not self.state.spec or self.state.spec[0] != self.generation:
            self.state.spec = (self.generation, parse_spec(self._spec_model, self.obj))
        spec: SpecT = self.state.spec[1]
        return spec

    @property
    def log(self) -> RunLog | None:
        """The log of the newest run that this process has followed."""
        return self.state.log

    @property
    def run_timeout(self) -> float | None:
        """Also of a spec that does not parse."""
        limit = (self.obj.get("spec") or {}).get("runTimeout")
        return parse_duration(limit) if limit else None

    @property
    def tries(self) -> int:
        """Failures in a row since the last edit or commit, so that a fix inherits no long wait."""
        inputs = [(run.generation, run.revision) for run in self.status.history]
        same = next((n for n, each in enumerate(inputs) if each != inputs[0]), None)
        return min(self.status.failures, same or self.status.failures)

    def annotation(self, name: str) -> str:
        return str((self.obj["metadata"].get("annotations") or {}).get(name, ""))

    @property
    def urgent(self) -> bool:
        """Only until the request that it goes with is served."""
        request, served = self.annotation(SEALANE), self.status.handled_requests.get(SEALANE, "")
        return request not in ("", served) and request == self.annotation(URGENT)

    @property
    def asks_to_unlock(self) -> bool:
        return self.annotation(UNLOCK) not in ("", self.status.handled_unlock)

    def event(
        self, reason: str, message: str, *, warning: bool = False, revision: str = ""
    ) -> None:
        revision = revision or self.status.last_attempted_revision
        self.state.unlocked |= reason == UNLOCKED
        if self.state.log:
            self.state.log.step(self.reader.redact(message))
        super().event(reason, message, warning=warning, revision=revision)

    def new_id(self, what: object) -> str:
        """For a run or an inquiry. It is short enough to name a Job."""
        return f"{self.key.name[:40].rstrip('.-')}-{what}-{secrets.token_hex(4)}"

    def enqueue(self) -> None:
        self.mgr.queues.enqueue(self.key)

    async def checkpoint(self, change: Callable[[StatusT], None]) -> None:
        """Saves a change to the newest status. For a run in the background, between passes."""
        for _ in range(10):
            async with self.state.lock:
                obj = self.mgr.cache.get(self.key)
                if obj is None or obj["metadata"]["uid"] != self.uid:
                    break
                fresh = ObjectContext(self.mgr, obj, type(self.status), self._reasons)
                change(fresh.status)
                try:
                    return await fresh.save()
                except Deferred:
                    continue
        raise TransientError(f"the run's progress could not be recorded on {self.key}")
