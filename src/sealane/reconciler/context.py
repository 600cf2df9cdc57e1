"""ReconcileContext: one deployable during one reconcile, as the reconciler and engines see it."""

import secrets
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from sealane.api.deployable import DeployableSpec, DeployableStatus
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.plan import APPROVAL_LEVELS, Approval
from sealane.api.requests import SEALANE_REQUEST, UNLOCK, URGENT, is_requested
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, TransientError
from sealane.reconciler.runs.log import RunLog
from sealane.reconciler.state import ObjectState
from sealane.runtime.conditions import ReasonMapping
from sealane.runtime.context import ObjectContext, parse_spec
from sealane.runtime.manager import Manager

_Spec = TypeVar("_Spec", bound=DeployableSpec, covariant=True)
_Status = TypeVar("_Status", bound=DeployableStatus, covariant=True)

UNLOCKED = "Unlocked"
"""The reason of the event that an engine sends when it has cleared an obstruction."""


class ReconcileContext(ObjectContext[_Status], Generic[_Spec, _Status]):
    def __init__(
        self, mgr: Manager, obj: Json, kind: Kind, reasons: ReasonMapping, state: ObjectState
    ) -> None:
        super().__init__(mgr, obj, kind.status_model, reasons)
        self.state, self._kind, self._spec_model = state, kind, kind.spec_model
        self.previous_activity = state.activity
        """What the object was doing when this reconcile began."""
        self.requested = is_requested(obj, self.status.handled_requests)
        """An annotation asks for a run."""
        self.spec_changed = self.status.observed_generation != self.generation
        self.pending_drift_check: Callable[[], None] | None = None
        """Called at the end of this reconcile, unless other work has been started."""
        self.has_fresh_plan = False
        """A plan has just ended, and no other run can have had its worker and lock since."""
        self.postponed_pruning = ""
        """Names the deletions that wait for approval, if all else is applied and healthy."""
        self.compared_live = False
        """This is a refresh, and the live content has been read since it was requested."""
        self.found_outdated = False
        """The health check has found that someone else changed the target."""

    def preview_of(self, obj: Json) -> "ReconcileContext[_Spec, _Status]":
        """Return a context for another version of the object. Nothing of it is saved."""
        return ReconcileContext(self.mgr, obj, self._kind, self._reasons, ObjectState(self.uid))

    @property
    def spec(self) -> _Spec:
        if not self.state.spec or self.state.spec[0] != self.generation:
            self.state.spec = (self.generation, parse_spec(self._spec_model, self.obj))
        spec: _Spec = self.state.spec[1]
        return spec

    @property
    def approval(self) -> Approval:
        """`spec.approval`, raised to the namespace's minimum."""
        minimum = self.status.minimum_approval or "Never"
        return max(self.spec.approval, minimum, key=APPROVAL_LEVELS.index)

    def raw_spec(self, field: str) -> Any:
        """Return one field of the spec as JSON. This also works if the spec is invalid."""
        return (self.obj.get("spec") or {}).get(field)

    @property
    def log(self) -> RunLog | None:
        """The log of the newest run that this process has followed."""
        return self.state.last_run.log

    @property
    def run_timeout(self) -> float | None:
        limit = self.raw_spec("runTimeout")
        return parse_duration(limit) if limit else None

    @property
    def consecutive_failures(self) -> int:
        """Failed runs since the last edit or commit, so that a fix starts with a short back-off."""
        inputs = [(run.generation, run.revision) for run in self.status.own_runs]
        same = next((n for n, each in enumerate(inputs) if each != inputs[0]), None)
        return min(self.status.failures, same or self.status.failures)

    def annotation(self, name: str) -> str:
        return str((self.obj["metadata"].get("annotations") or {}).get(name, ""))

    @property
    def urgent(self) -> bool:
        """Whether an unhandled request asks to skip the queue for workers."""
        request, handled = (
            self.annotation(SEALANE_REQUEST),
            self.status.handled_requests.get(SEALANE_REQUEST, ""),
        )
        return request not in ("", handled) and request == self.annotation(URGENT)

    @property
    def asks_to_unlock(self) -> bool:
        return self.annotation(UNLOCK) not in ("", self.status.handled_unlock)

    def event(
        self, reason: str, message: str, *, warning: bool = False, revision: str = ""
    ) -> None:
        revision = revision or self.status.last_attempted_revision
        self.state.last_run.unlocked |= reason == UNLOCKED
        if self.log:
            self.log.step(self.reader.redact(message))
        super().event(reason, message, warning=warning, revision=revision)

    def new_id(self, what: object) -> str:
        """Return an id for a run or a read-only task. It is short enough to name a Job."""
        return f"{self.key.name[:40].rstrip('.-')}-{what}-{secrets.token_hex(4)}"

    def enqueue(self) -> None:
        self.mgr.queues.enqueue(self.key)

    async def checkpoint(self, change: Callable[[_Status], None]) -> None:
        """Save a change to the newest status. A run calls this between reconciles."""
        for _ in range(10):
            async with self.state.lock:
                obj = self.mgr.cache.get(self.key)
                if obj is None or obj["metadata"]["uid"] != self.uid:
                    break
                newest = ObjectContext(self.mgr, obj, type(self.status), self._reasons)
                change(newest.status)
                try:
                    return await newest.save()
                except Deferred:
                    continue
        raise TransientError(f"the run's progress could not be recorded on {self.key}")


AnyContext = ReconcileContext[DeployableSpec, DeployableStatus]
"""The context of any kind, for code that reads only the shared fields."""
