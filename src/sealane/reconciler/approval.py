"""Plans, and the gate that lets a run start only with the plan that a person approved."""

import json
from typing import Any, Generic

from sealane.api.deployable import Action
from sealane.api.plan import APPROVE, ASK, AWAITING_APPROVAL, Plan
from sealane.api.requests import requests_of
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.reconciler import interludes
from sealane.reconciler.background import Inquiries
from sealane.reconciler.changes import is_destructive, publish
from sealane.reconciler.context import Answer, Deployable, SpecT, StatusT
from sealane.reconciler.deps import Shared
from sealane.reconciler.engine import Engine, Inputs, RunControl, WorkT
from sealane.runtime.conditions import Outcome, Phase

# The first two name a commit, which a committed approval moves. The rest change no resource.
_NOT_IN_AN_ID = {"pinnedRevision", "commit", "suspend", "approval", "drift", "writeOutputs"}


class Approvals(Generic[SpecT, StatusT, WorkT]):
    def __init__(
        self, shared: Shared, engine: Engine[SpecT, StatusT, WorkT], inquiries: Inquiries
    ) -> None:
        self._hash, self._engine, self._inquiries = shared.fingerprints.of, engine, inquiries

    def gate(
        self,
        subject: Deployable[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        fingerprint: str,
    ) -> Outcome | None:
        """None: the run may start, on a plan that was made just now, after any approval."""
        status, given = subject.status, _note(subject, APPROVE)
        if subject.spec.approval == "Never":
            stop_waiting(subject)
            return None
        basis, plan = self._basis(subject, inputs, fingerprint), status.plan
        if plan and plan.waiting and plan.basis != basis:
            status.plan = plan = None
        if not (plan and plan.waiting and plan.approval_seen == given != plan.id):
            answer = self._ask(subject, inputs, action, basis)
            if answer is None:
                approved = plan and plan.id == given
                doing = interludes.PLANNING_AGAIN if approved else interludes.PLANNING
                return Outcome(Phase.PROGRESSING, "Progressing", doing)
            if answer.error:
                self._refuse(subject, action, answer.error)
                return Outcome.of(answer.error)
            plan = answer.value
            assert plan
            needed = plan.destructive or subject.spec.approval == "Always"
            changes = len(plan.changes) + plan.more_changes
            if plan.id == given and changes:
                subject.event("Approved", f"plan {plan.id} was approved: {plan.summary}")
            if plan.id == given or not (needed and changes):
                return None
            status.plan = plan.model_copy(update={"waiting": True})
            status.plan_request = _note(subject, ASK)
        return _waiting(subject, plan)

    def is_asked(self, subject: Deployable[SpecT, StatusT]) -> bool:
        return _note(subject, ASK) not in ("", subject.status.plan_request)

    def show(
        self, subject: Deployable[SpecT, StatusT], inputs: Inputs[WorkT], fingerprint: str
    ) -> None:
        """While no run is about to start: no plan waits, and one is made if a person asks."""
        status = subject.status
        stop_waiting(subject)
        if not self.is_asked(subject):
            return
        answer = self._ask(subject, inputs, "Apply", self._basis(subject, inputs, fingerprint))
        if answer and answer.error:
            self._refuse(subject, "Apply", answer.error)
        elif answer:
            status.plan, status.plan_request = answer.value, _note(subject, ASK)

    def cannot_plan(self, subject: Deployable[SpecT, StatusT], error: SealaneError) -> None:
        """Its inputs cannot be read, so what waited is out of date, and who asked must be told."""
        self._refuse(subject, "Destroy" if subject.deleting else "Apply", error)

    def _refuse(
        self, subject: Deployable[SpecT, StatusT], action: Action, error: SealaneError
    ) -> None:
        status = subject.status
        if self.is_asked(subject):
            why = subject.reader.safe(error.message)
            status.plan = Plan(action=action, time=subject.now, error=why)
            status.plan_request = _note(subject, ASK)
        stop_waiting(subject)

    def _basis(
        self, subject: Deployable[SpecT, StatusT], inputs: Inputs[WorkT], fingerprint: str
    ) -> str:
        report = subject.status.drift
        drifted = inputs.repair and [change.dump() for change in (report.changes if report else ())]
        asked = [requests_of(subject.obj), _note(subject, ASK), drifted]
        return self._hash(
            subject.uid, [fingerprint, subject.generation, subject.status.run_count, asked]
        )

    def _ask(
        self, subject: Deployable[SpecT, StatusT], inputs: Inputs[WorkT], action: Action, basis: str
    ) -> Answer | None:
        given, spec = _note(subject, APPROVE), subject.obj.get("spec") or {}
        fixed: list[Any] = [action, subject.status.run_count, inputs.given]
        fixed.append({name: value for name, value in spec.items() if name not in _NOT_IN_AN_ID})

        async def make(control: RunControl) -> Plan:
            try:
                prepared = await self._engine.prepare(subject, inputs)
                changes = await self._engine.plan(subject, prepared, action, control)
            except TerminalError as error:
                if action == "Apply":
                    raise
                # No edit is coming to an object that is being deleted.
                raise TransientError(error.message, reason=error.reason) from None
            whole = sorted(json.dumps(change.as_json(), sort_keys=True) for change in changes)
            return Plan(
                **dict(publish(changes, subject.reader.redactor)),
                id=self._hash(subject.uid, [*fixed, whole]).rpartition(":")[2][:16],
                action=action,
                time=subject.now,
                revision=inputs.revision,
                destructive=is_destructive(changes),
                basis=basis,
                approval_seen=given,
            )

        return self._inquiries.ask(subject, inputs, "plan", (basis, given), make)


def stop_waiting(subject: Deployable[Any, Any]) -> None:
    """Something else stands in the run's way, so approving would not start it."""
    if subject.status.plan and subject.status.plan.waiting:
        subject.status.plan = None


def _waiting(subject: Deployable[Any, Any], plan: Plan) -> Outcome:
    status = subject.status
    parts = [f"plan {plan.id} waits for approval: {plan.summary}"]
    if _note(subject, APPROVE):
        parts.append("the approval that it bears is for another plan")
    parts.append(f"run `sealane approve {subject.key}`, or annotate it with {APPROVE}={plan.id}")
    if status.failures and status.history:
        parts.append(f"the last run failed: {status.history[0].message}")
    return Outcome(Phase.WAITING, AWAITING_APPROVAL, "; ".join(parts))


def _note(subject: Deployable[Any, Any], name: str) -> str:
    return subject.annotation(name).strip()[:128]
