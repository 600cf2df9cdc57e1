"""What one pass does with a deployable: follow its run, rest, apply or destroy."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

from sealane.api.deployable import Action, Applied, Run
from sealane.api.requests import requests_of
from sealane.base.errors import SealaneError, Waiting
from sealane.kube.resources import Key
from sealane.reconciler import approval, cancel_unlock, dependencies, drift
from sealane.reconciler.approval import Approvals
from sealane.reconciler.background import Inquiries
from sealane.reconciler.context import Deployable, SpecT, StatusT
from sealane.reconciler.decide import Observed, Step, decide
from sealane.reconciler.deps import Shared
from sealane.reconciler.engine import Dependency, Engine, Inputs, Outdated, Unready, WorkT
from sealane.reconciler.outputs import Outputs
from sealane.reconciler.runs import Runs
from sealane.reconciler.starting import Starter
from sealane.reconciler.worker_pool import Slots
from sealane.runtime.conditions import Outcome, Phase
from sealane.runtime.reader import MissingReference

_LOOK_AGAIN = 60.0


class Steps(Generic[SpecT, StatusT, WorkT]):
    def __init__(self, shared: Shared, engine: Engine[SpecT, StatusT, WorkT], slots: Slots) -> None:
        self._shared, self._hub, self._engine, self._slots = shared, shared.hub, engine, slots
        self._runs, self._inquiries = Runs(engine), Inquiries(shared, slots)
        self._approvals = Approvals(shared, engine, self._inquiries)
        self._drift = drift.Drift(engine, self._inquiries)
        self._outputs = Outputs(shared, engine, self._inquiries)
        starter = Starter(shared, engine, slots, self._inquiries, self._approvals, self._runs)
        self._start = starter.start

    def needs(self, spec: SpecT, key: Key) -> list[Dependency]:
        return [*dependencies.declared(spec, key), *self._engine.dependencies(spec, key.namespace)]

    async def take(
        self, subject: Deployable[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        """One step on. None leaves the conditions as they are."""
        self._inquiries.collect(subject)
        try:
            return await self._advance(subject, queued_at)
        except Waiting:
            approval.stop_waiting(subject)
            raise
        finally:
            self._inquiries.use_spare_time(subject)

    async def save(self, subject: Deployable[SpecT, StatusT]) -> None:
        await subject.save()
        memo = subject.memo
        if memo.run and not subject.status.run:
            self._shared.local_runs.discard(memo.run.id)
            memo.run = None

    async def _advance(
        self, subject: Deployable[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        if run := subject.memo.run or subject.status.run:
            if progress := await self._runs.follow(subject, run):
                return progress
            await self._settle(subject, run)
        if not self._hub.selects(subject.obj):
            subject.reader.again(0)
            return None
        if subject.deleting:
            return await self._destroy(subject, queued_at)
        await subject.set_finalizer(self._engine.profile.finalizer, present=True)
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
        await self.save(subject)
        self._slots.release(subject.key)

    async def _apply(self, subject: Deployable[SpecT, StatusT], queued_at: float | None) -> Outcome:
        status, needs = subject.status, self.needs(subject.spec, subject.key)
        inputs = await self._inputs(subject, needs)
        fingerprint = self._fingerprint(subject, inputs, "Apply")
        if not status.run_count and not status.applied and self._engine.adopt(subject, inputs):
            status.applied = Applied(fingerprint=fingerprint, time=subject.now, message="adopted")
            status.handled_requests, subject.requested = requests_of(subject.obj), False
        step = self._decide(subject, inputs, fingerprint)
        outcome = _held(subject) if step is Step.HOLD else None
        if outcome or (step is Step.REST and (outcome := await self._rest(subject, inputs, needs))):
            subject.memo.refreshed.clear()
            self._approvals.show(subject, inputs, fingerprint)
            return outcome
        inputs = replace(inputs, repair=drift.wants_repair(subject))
        if step is not Step.REST:
            drift.pause(subject)
        try:
            await dependencies.wait_for(subject, needs, inputs.artifact)
        except Waiting:
            self._approvals.show(subject, inputs, fingerprint)
            await self._engine.while_waiting(subject, inputs)
            raise
        await dependencies.wait_for_fresh(subject, needs)
        return await self._start(subject, inputs, "Apply", fingerprint, queued_at)

    async def _inputs(
        self, subject: Deployable[SpecT, StatusT], needs: Sequence[Dependency] = ()
    ) -> Inputs[WorkT]:
        try:
            if needs:
                dependencies.check_graph(subject, needs, self._shared.graph)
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
        approval.stop_waiting(subject)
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
            drift.pause(subject)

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
        finalizer = self._engine.profile.finalizer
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
            await self.save(subject)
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
        cancel_unlock.recall_cancellation(subject)
        applied, failure = subject.status.applied, subject.memo.failure
        repeat = (
            failure if failure and failure.attempt == (fingerprint, subject.generation) else None
        )
        return decide(
            Observed(
                in_force=bool(applied and applied.fingerprint == fingerprint),
                requested=subject.requested or subject.asks_to_unlock,
                age=subject.seconds_since(applied.time) if applied else 0,
                resync=inputs.resync,
                retry_in=repeat.retry_at - self._hub.clock.monotonic() if repeat else None,
            )
        )


def _ready(revision: str, applied: Applied) -> Outcome:
    message = f"applied {revision}: {applied.message}" if revision else applied.message
    return Outcome(Phase.READY, "Succeeded", message)


def _held(subject: Deployable[SpecT, StatusT]) -> Outcome:
    failure = subject.memo.failure
    assert failure
    if failure.retry_at < math.inf:
        subject.reader.again(failure.retry_at - subject.hub.clock.monotonic())
    return Outcome.of(failure.error)
