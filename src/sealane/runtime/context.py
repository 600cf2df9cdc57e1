"""ObjectContext: the object being reconciled, with its status, its events and the way to save."""

import logging
import traceback
from dataclasses import replace
from datetime import datetime
from typing import Generic, TypeVar

from pydantic import ValidationError

from sealane.api.kinds import problems
from sealane.api.model import Json, Model, Status
from sealane.api.view import is_deleting
from sealane.base.clock import timestamp
from sealane.base.errors import Deferred, Outage, SealaneError, TerminalError, TransientError
from sealane.base.key import key_of
from sealane.base.redaction import Redactor
from sealane.kube.errors import Conflict, NotFound
from sealane.runtime.conditions import (
    Outcome,
    ReasonMapping,
    remove_condition,
    set_condition,
    set_outcome,
)
from sealane.runtime.events import Event
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader

log = logging.getLogger(__name__)

SpecT = TypeVar("SpecT", bound=Model)
StatusT = TypeVar("StatusT", bound=Status, covariant=True)


def parse_spec(model: type[SpecT], obj: Json) -> SpecT:
    try:
        return model.model_validate(obj.get("spec") or {})
    except ValidationError as error:
        raise TerminalError("; ".join(map(str, problems(model, error, "spec")))) from None


def classify_error(error: Exception, redactor: Redactor) -> SealaneError:
    """Turn any exception into an error that status can show. A bug is also logged, redacted."""
    if isinstance(error, SealaneError):
        return error
    if isinstance(error, OSError):
        message = f"the operator's disk or system failed: {error}"
        return TransientError(message, reason="SystemError", outage=Outage.CERTAIN)
    log.error("unexpected error\n%s", redactor.redact("".join(traceback.format_exception(error))))
    message = f"a fault in Sealane ({type(error).__name__}); the operator's log has the details"
    return TransientError(message, reason="InternalError")


class ObjectContext(Generic[StatusT]):
    """Change `status` freely, then call `save`, which writes only if something changed."""

    def __init__(
        self, mgr: Manager, obj: Json, status: type[StatusT], reasons: ReasonMapping
    ) -> None:
        self.mgr, self.obj, self.key = mgr, obj, key_of(obj)
        self.reader = Reader(mgr, self.key)
        self.status = status.model_validate(obj.get("status") or {})
        self._saved = self.status.dump()
        self._reasons = reasons
        self._events: list[Event] = []

    @property
    def uid(self) -> str:
        return str(self.obj["metadata"]["uid"])

    @property
    def generation(self) -> int:
        return int(self.obj["metadata"]["generation"])

    @property
    def deleting(self) -> bool:
        return is_deleting(self.obj)

    @property
    def now(self) -> str:
        return timestamp(self.mgr.clock.now())

    def seconds_since(self, time: str) -> float:
        return (self.mgr.clock.now() - datetime.fromisoformat(time)).total_seconds()

    def set_outcome(self, outcome: Outcome, generation: int | None = None) -> Outcome:
        """Set the conditions, and queue an event for a new failure or wait. Return it redacted."""
        outcome = replace(outcome, message=self.reader.redact(outcome.message))
        ready = self.status.condition("Ready")
        queued = any(event.message == outcome.message for event in self._events)
        is_new = not (queued or (ready and ready.message == outcome.message))
        if is_new and (outcome.failed or outcome.phase.waiting):
            self.event(outcome.reason, outcome.message, warning=outcome.failed)
        set_outcome(self.status, outcome, self._reasons, generation or self.generation, self.now)
        return outcome

    def set_condition(self, type: str, reason: str, message: str) -> None:
        """Set an additional condition to True, or remove it if the message is empty."""
        if message:
            set_condition(self.status, type, "True", reason, self.reader.redact(message), self.now)
        else:
            remove_condition(self.status, type)

    def event(
        self, reason: str, message: str, *, warning: bool = False, revision: str = ""
    ) -> None:
        """Queue an event. It is sent once the status is saved."""
        group = self.obj["apiVersion"].partition("/")[0]
        annotations = {f"{group}/revision": revision} if revision else {}
        self._events += [
            Event(
                name, self.reader.redact(message), warning, self._reasons.event_source, annotations
            )
            for name in self._reasons.event_reasons(reason, warning)
        ]

    async def save(self) -> None:
        """Write the status over the version that was read, so a stale view changes nothing.

        Raise LeadershipLost if this process no longer leads, unless it owns the object's run.
        Callers save before they act, so this stops a deposed leader.
        """
        status, own_run = self.status.dump(), self.mgr.fence.owns_run(self.obj)
        if status != self._saved:
            self.obj = await save_status(self.mgr, self.obj, status)
            self._saved = status
        self._send_events()
        if not own_run:
            self.mgr.fence.check()

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Send an event at once, without saving status."""
        self.event(reason, message, warning=warning)
        self._send_events()

    def _send_events(self) -> None:
        events, self._events = self._events, []
        for event in events:
            self.mgr.events.emit(self.obj, event)

    async def set_finalizer(self, finalizer: str, *, present: bool) -> None:
        metadata = self.obj["metadata"]
        finalizers = metadata.get("finalizers") or []
        if (finalizer in finalizers) == present:
            return
        wanted = [*finalizers, finalizer] if present else [f for f in finalizers if f != finalizer]
        patch = {"metadata": {"finalizers": wanted, "resourceVersion": metadata["resourceVersion"]}}
        informer = self.mgr.cache.informers[self.key.kind]
        try:
            self.obj = await self.mgr.client.patch(informer.resource, *self.key[1:], patch)
        except (Conflict, NotFound):
            raise await _refresh_and_defer(self.mgr, self.obj) from None
        informer.update(self.obj)


async def save_status(mgr: Manager, obj: Json, status: Json) -> Json:
    """Write the status. Raise Deferred if the object has changed since it was read."""
    informer = mgr.cache.informers[obj["kind"]]
    identity = {name: obj["metadata"][name] for name in ("namespace", "name", "resourceVersion")}
    body = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": identity}
    client = mgr.fence.unguarded_client if mgr.fence.owns_run(obj) else mgr.client
    try:
        saved = await client.replace(
            informer.resource, body | {"status": status}, subresource="status"
        )
    except (Conflict, NotFound):
        raise await _refresh_and_defer(mgr, obj) from None
    informer.update(saved)
    return saved


async def _refresh_and_defer(mgr: Manager, obj: Json) -> Deferred:
    key, informer = key_of(obj), mgr.cache.informers[obj["kind"]]
    if fresh := await mgr.client.find(informer.resource, key.namespace, key.name):
        informer.update(fresh, own=False)
    return Deferred()
