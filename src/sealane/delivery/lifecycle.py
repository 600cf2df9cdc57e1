"""The one lifecycle: resolve inputs, fingerprint, wait for dependencies, run, watch health."""

import contextlib
import math
from dataclasses import replace
from typing import Generic

from sealane.api.deployable import Action, Applied, Run
from sealane.api.model import Json
from sealane.api.requests import requests_of
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, Unchanged, Waiting
from sealane.delivery import dependencies, drift
from sealane.delivery.approval import Approvals
from sealane.delivery.decide import Observed, Step, decide
from sealane.delivery.deployable import Deployable, Memo, SpecT, StatusT
from sealane.delivery.engine import Dependency, Engine, Inputs, Outdated, Running, Unready, WorkT
from sealane.delivery.inquiries import Inquiries
from sealane.delivery.outputs import Outputs
from sealane.delivery.runs import Runs
from sealane.delivery.shared import Shared
from sealane.delivery.slots import Slots
from sealane.kube.resources import Key
from sealane.runtime.conditions import Outcome, Phase
from sealane.runtime.informer import Change
from sealane.runtime.reader import MissingReference
from sealane.runtime.subject import explain, parse_spec

# A short wait for a worker is not worth a write, unless a dependent could be misled meanwhile.
_SILENT_WAIT = 10.0
_LOOK_AGAIN = 60.0


class Lifecycle(Generic[SpecT, StatusT, WorkT]):
    def __init__(self, shared: Shared, engine: Engine[SpecT, StatusT, WorkT]) -> None:
        self._shared, self._hub, self._engine = shared, shared.hub, engine
        self.profile = profile = engine.profile
        self._runs = Runs(engine)
        self._slots = Slots(profile.workers, self._hub.wake)
        self._inquiries = Inquiries(shared, self._slots)
        self._approvals = Approvals(shared, engine, self._inquiries)
        self._drift = drift.Drift(engine, self._inquiries)
        self._outputs = Outputs(shared, engine, self._inquiries)
        self._memos: dict[Key, Memo] = {}
        metrics = self._hub.metrics
        metrics.active_workers.labels(profile.controller).set_function(self._slots.__len__)
        metrics.max_workers.labels(profile.controller).set(profile.workers or math.inf)

    def start(self) -> None:
        """Call it once the kind's cache is full."""
        informer = self._hub.informers[self.profile.kind.kind]
        informer.listeners.append(self._index)
        for key, obj in informer.objects.items():
            self._index(Change(key, None, obj))
            if self._hub.selects(obj) and (run := (obj.get("status") or {}).get("run")):
                self._memos[key] = Memo(obj["metadata"]["uid"])
                self._slots.hold(key, run.get("exclusive", ""))
        kind, name = self.profile.kind.kind, self.profile.controller
        self._hub.control(kind, self._reconcile, name, holds=self._memos.__contains__)

    @property
    def busy(self) -> bool:
        """Whether anything is running, in line to run, or on its way to health."""
        return any(m.phase is Phase.PROGRESSING or m.inquiry for m in self._memos.values())

    def _index(self, change: Change) -> None:
        old, new = change.old, change.new
        if old and new and old.get("spec") == new.get("spec"):
            return
        needs: list[Dependency] = []
        if new:
            with contextlib.suppress(SealaneError):
                needs = self._needs(parse_spec(self.profile.spec, new), change.key)
        keys = [need.key for need in needs]
        self._shared.graph.set(change.key, keys)
        self._shared.uses.set(change.key, new, keys)

    def _needs(self, spec: SpecT, key: Key) -> list[Dependency]:
        return [*dependencies.declared(spec, key), *self._engine.dependencies(spec, key.namespace)]

    async def _reconcile(self, key: Key) -> float | None:
        obj, memo = self._hub.get(key), self._memos.get(key)
        if memo and not (obj and self._is_ours(obj, memo)):
            return await self._forget(key, memo)
        if obj is None:
            self._slots.release(key)
            return None
        memo = memo or self._memos.setdefault(key, Memo(obj["metadata"]["uid"]))
        async with memo.lock:
            current = self._hub.get(key)
            if current is None or current["metadata"]["uid"] != memo.uid:
                return 0
            return await self._pass(current, memo)

    def _is_ours(self, obj: Json, memo: Memo) -> bool:
        """A run of this process is seen to its end. One that lives elsewhere is handed over."""
        running_here = bool(memo.run and self._shared.local_runs.observe(memo.run.id))
        return obj["metadata"]["uid"] == memo.uid and (running_here or self._hub.selects(obj))

    async def _forget(self, key: Key, memo: Memo) -> float | None:
        """Someone may have removed the finalizer by hand in mid-run: that run ends first."""
        local = self._shared.local_runs
        for id in (each.id for each in (memo.run, memo.inquiry) if each):
            if isinstance(local.observe(id), Running):
                local.cancel(id)
                return None
            local.discard(id)
        await self._engine.forget(key, memo.uid)
        del self._memos[key]
        self._slots.release(key)
        self._hub.tracker.keep_only(key, set())
        return 0

    async def _pass(self, obj: Json, memo: Memo) -> float | None:
        profile = self.profile
        subject = Deployable(self._hub, obj, profile.spec, profile.status, profile.words, memo)
        queued_at, memo.queued_at = memo.queued_at, None
        try:
            with contextlib.suppress(Deferred):
                outcome = await self._outcome(subject, queued_at)
                if outcome:
                    self._engine.reflect(subject, subject.conclude(outcome))
                await self._save(subject)
                memo.phase = outcome.phase if outcome else None
                subject.reader.finish()
        finally:
            stored = (self._hub.get(subject.key) or {}).get("status") or {}
            if not (memo.run or memo.inquiry or "run" in stored or memo.queued_at is not None):
                self._slots.release(subject.key)
        return subject.reader.next_pass

    async def _outcome(
        self, subject: Deployable[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        memo = subject.memo
        try:
            self._inquiries.collect(subject)
            outcome = await self._advance(subject, queued_at)
            memo.errors = 0
        except Deferred:
            raise
        except Unchanged:
            return None
        except Exception as error:
            outcome = Outcome.of(explain(error, subject.reader.redactor))
            if outcome.phase is Phase.RETRYING:
                memo.errors += 1
                subject.reader.again(backoff(memo.errors))
        return outcome

    async def _save(self, subject: Deployable[SpecT, StatusT]) -> None:
        await subject.save()
        memo = subject.memo
        if memo.run and not subject.status.run:
            self._shared.local_runs.discard(memo.run.id)
            memo.run = None

    async def _advance(
        self, subject: Deployable[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        """One step on. None leaves the conditions as they are."""
        if run := subject.memo.run or subject.status.run:
            if progress := await self._runs.follow(subject, run):
                return progress
            await self._settle(subject, run)
        if not self._hub.selects(subject.obj):
            subject.reader.again(0)
            return None
        if subject.deleting:
            return await self._destroy(subject, queued_at)
        await subject.set_finalizer(self.profile.finalizer, present=True)
        drift.forget_if_off(subject)
        if subject.spec.suspend:
            await self._look_only(subject)
            return None
        return await self._apply(subject, queued_at)

    async def _settle(self, subject: Deployable[SpecT, StatusT], run: Run) -> None:
        """Saves a run's result, for the generation that it ran, before anything else is tried."""
        applied, failure = subject.status.applied, subject.memo.failure
        if applied and run.action == "Apply" and subject.memo.ready_after_run:
            outcome = _ready(subject.status.last_applied_revision, applied)
        elif failure:
            outcome = Outcome.of(failure.error)
        else:
            outcome = Outcome(Phase.PROGRESSING, "Progressing", subject.status.history[0].message)
        self._engine.reflect(subject, subject.conclude(outcome, run.generation))
        await self._save(subject)
        self._slots.release(subject.key)

    async def _apply(self, subject: Deployable[SpecT, StatusT], queued_at: float | None) -> Outcome:
        status, needs = subject.status, self._needs(subject.spec, subject.key)
        dependencies.check_graph(subject, needs, self._shared.graph)
        inputs = await self._inputs(subject)
        fingerprint = self._fingerprint(subject, inputs, "Apply")
        if not status.run_count and not status.applied and self._engine.adopt(subject, inputs):
            status.applied = Applied(fingerprint=fingerprint, time=subject.now, message="adopted")
            status.handled_requests, subject.requested = requests_of(subject.obj), False
        step = self._decide(subject, inputs, fingerprint)
        outcome = _held(subject) if step is Step.HOLD else None
        if outcome or (step is Step.REST and (outcome := await self._rest(subject, inputs, needs))):
            self._approvals.show(subject, inputs, fingerprint)
            return outcome
        inputs = replace(inputs, repair=drift.wants_repair(subject))
        try:
            await dependencies.wait_for(subject, needs, inputs.artifact)
        except Waiting:
            self._approvals.show(subject, inputs, fingerprint)
            await self._engine.while_waiting(subject, inputs)
            raise
        await dependencies.wait_for_fresh(subject, needs)
        return await self._start(subject, inputs, "Apply", fingerprint, queued_at)

    async def _inputs(self, subject: Deployable[SpecT, StatusT]) -> Inputs[WorkT]:
        try:
            inputs = await self._engine.inputs(subject)
        except SealaneError as error:
            self._approvals.cannot_plan(subject, error)
            drift.cannot_check(subject, error)
            if isinstance(error, MissingReference):
                dependencies.wait_for_outputs(subject, self._shared.uses)
            raise
        finally:
            # A destroy needs those that were read, even if the source could not be.
            subject.memo.values = {**subject.memo.values, **subject.reader.resolved}
        subject.memo.values = subject.reader.resolved
        return inputs

    async def _look_only(self, subject: Deployable[SpecT, StatusT]) -> None:
        """A suspended object starts no run, but still tells what has drifted or would change."""
        status = subject.status
        if status.plan and status.plan.waiting:
            status.plan = None
        if not (self._approvals.is_asked(subject) or (subject.spec.drift and status.applied)):
            return
        try:
            inputs = await self._inputs(subject)
        except SealaneError:
            subject.reader.again(_LOOK_AGAIN)
            return
        fingerprint = self._fingerprint(subject, inputs, "Apply")
        self._approvals.show(subject, inputs, fingerprint)
        if status.applied and status.applied.fingerprint == fingerprint:
            await self._drift.check(subject, inputs)
        else:
            drift.cannot_check(subject, SealaneError("its inputs are no longer those applied"))

    async def _rest(
        self, subject: Deployable[SpecT, StatusT], inputs: Inputs[WorkT], needs: list[Dependency]
    ) -> Outcome | None:
        """The inputs are in force. None if a run is needed all the same."""
        status, applied = subject.status, subject.status.applied
        assert applied
        applied.origin = inputs.artifact.origin if inputs.artifact else ""
        if status.last_applied_revision != inputs.revision:
            # Claiming the revision sooner would let our dependents overtake our dependencies.
            with contextlib.suppress(Waiting):
                if status.last_applied_revision:
                    await dependencies.wait_for(subject, needs, inputs.artifact)
                status.last_applied_revision = status.last_attempted_revision = inputs.revision
        if inputs.resync:
            subject.reader.again(inputs.resync - subject.seconds_since(applied.time))
        if await self._drift.check(subject, inputs):
            return None
        match await self._engine.health(subject, inputs):
            case Outdated(message, routine):
                if not routine:
                    subject.event("Outdated", message, warning=True)
                return None
            case Unready(message, failed=True):
                return Outcome(Phase.RETRYING, "HealthCheckFailed", message)
            case Unready(message):
                return Outcome(Phase.PROGRESSING, "Progressing", message)
        writing = await self._outputs.write(subject, inputs)
        return writing or _ready(status.last_applied_revision, applied)

    async def _destroy(
        self, subject: Deployable[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        finalizer = self.profile.finalizer
        if finalizer not in subject.obj["metadata"].get("finalizers", ()):
            return None
        last = next(iter(subject.status.history), None)
        destroyed = last and last.action == "Destroy" and last.result == "Succeeded"
        subject.reader.fallback = subject.memo.values
        inputs = None if destroyed else await self._engine.removal(subject)
        if inputs is None:
            if self._shared.uses.is_link(subject.key):
                dependencies.wait_for_dependents(subject, self._shared.uses, only_deleted=True)
            await self._outputs.clear(subject, keep={})
            await self._save(subject)
            await subject.set_finalizer(finalizer, present=False)
            return None
        subject.memo.values = {**subject.memo.values, **subject.reader.resolved}
        if subject.spec.suspend:
            raise Waiting("not destroyed while spec.suspend is set; unset it to go on")
        dependencies.wait_for_dependents(subject, self._shared.uses)
        fingerprint = self._fingerprint(subject, inputs, "Destroy")
        if self._decide(subject, inputs, fingerprint) is Step.HOLD:
            return _held(subject)
        return await self._start(subject, inputs, "Destroy", fingerprint, queued_at)

    def _fingerprint(
        self, subject: Deployable[SpecT, StatusT], inputs: Inputs[WorkT], action: Action
    ) -> str:
        # By name, not UID, so that status restored from a backup still matches.
        return self._shared.fingerprints.of("/".join((*subject.key, action)), inputs.content)

    def _decide(
        self, subject: Deployable[SpecT, StatusT], inputs: Inputs[WorkT], fingerprint: str
    ) -> Step:
        applied, failure = subject.status.applied, subject.memo.failure
        repeat = (
            failure if failure and failure.attempt == (fingerprint, subject.generation) else None
        )
        return decide(
            Observed(
                in_force=bool(applied and applied.fingerprint == fingerprint),
                requested=subject.requested,
                age=subject.seconds_since(applied.time) if applied else 0,
                resync=inputs.resync,
                retry_in=repeat.retry_at - self._hub.clock.monotonic() if repeat else None,
            )
        )

    async def _start(
        self,
        subject: Deployable[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        fingerprint: str,
        queued_at: float | None,
    ) -> Outcome:
        if self._shared.draining:
            raise Deferred
        if held := self._approvals.gate(subject, inputs, action, fingerprint):
            return held
        if self._inquiries.withdraw(subject):
            return Outcome(Phase.PROGRESSING, "Progressing", "waiting for a check to stop")
        exclusive = self._shared.exclusive(inputs)
        if self._slots.take(subject.key, exclusive):
            inputs = await self._engine.prepare(subject, inputs)
            return await self._runs.begin(subject, inputs, action, fingerprint, exclusive)
        now, memo = self._hub.clock.monotonic(), subject.memo
        memo.queued_at, memo.phase = queued_at or now, Phase.PROGRESSING
        silent_for = memo.queued_at + _SILENT_WAIT - now
        if silent_for > 0 and not self._shared.graph.dependents(subject.key):
            subject.reader.again(silent_for)
            raise Deferred
        if self._slots.rival(exclusive):
            return Outcome(
                Phase.PROGRESSING, "Progressing", "queued behind a run on the same target"
            )
        return Outcome(Phase.PROGRESSING, "Progressing", "queued for a free worker")


def _ready(revision: str, applied: Applied) -> Outcome:
    message = f"applied {revision}: {applied.message}" if revision else applied.message
    return Outcome(Phase.READY, "Succeeded", message)


def _held(subject: Deployable[SpecT, StatusT]) -> Outcome:
    failure = subject.memo.failure
    assert failure
    if failure.retry_at < math.inf:
        subject.reader.again(failure.retry_at - subject.hub.clock.monotonic())
    return Outcome.of(failure.error)
