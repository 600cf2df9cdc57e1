"""Plans, and the gate that lets a run start only with the plan that a person approved."""

import json
from typing import Any, Generic

from sealane.api.deployable import Action
from sealane.api.plan import APPROVE, AWAITING_APPROVAL, PLAN_REQUEST, Plan
from sealane.api.requests import requests_of
from sealane.api.view import Phase
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.changes import is_destructive, publish
from sealane.reconciler.context import ReconcileContext, SpecT, StatusT, TaskResult
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Engine, Inputs, RunControl, WorkT
from sealane.runtime.conditions import Outcome

# The first two name a commit, which a committed approval moves. The rest change no resource.
_NOT_IN_AN_ID = {"pinnedRevision", "commit", "suspend", "approval", "drift", "writeOutputs"}


class Approvals(Generic[SpecT, StatusT, WorkT]):
    def __init__(
        self,
        deps: ReconcilerDeps,
        engine: Engine[SpecT, StatusT, WorkT],
        inquiries: BackgroundTasks,
    ) -> None:
        self._hash, self._engine, self._inquiries = deps.fingerprints.of, engine, inquiries

    def gate(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        fingerprint: str,
    ) -> Outcome | None:
        """None: the run may start, on a plan that was made just now, after any approval."""
        status, given = ctx.status, _note(ctx, APPROVE)
        if ctx.spec.approval == "Never":
            stop_waiting(ctx)
            return None
        basis, plan = self._basis(ctx, inputs, fingerprint), status.plan
        if plan and plan.waiting and plan.basis != basis:
            status.plan = plan = None
        if not (plan and plan.waiting and plan.approval_seen == given != plan.id):
            answer = self._ask(ctx, inputs, action, basis)
            if answer is None:
                approved = plan and plan.id == given
                doing = "planning again, to apply what was approved" if approved else "planning"
                return Outcome.progress(Phase.PLANNING, doing)
            if answer.error:
                self._refuse(ctx, action, answer.error)
                return Outcome.of(answer.error)
            plan = answer.value
            assert plan
            needed = plan.destructive or ctx.spec.approval == "Always"
            changes = len(plan.changes) + plan.more_changes
            if plan.id == given and changes:
                ctx.event("Approved", f"plan {plan.id} was approved: {plan.summary}")
            if plan.id == given or not (needed and changes):
                return None
            status.plan = plan.model_copy(update={"waiting": True})
            status.plan_request = _note(ctx, PLAN_REQUEST)
        return _waiting(ctx, plan)

    def is_asked(self, ctx: ReconcileContext[SpecT, StatusT]) -> bool:
        return _note(ctx, PLAN_REQUEST) not in ("", ctx.status.plan_request)

    def show(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], fingerprint: str
    ) -> None:
        """While no run is about to start: no plan waits, and one is made if a person asks."""
        status = ctx.status
        stop_waiting(ctx)
        if not self.is_asked(ctx):
            return
        answer = self._ask(ctx, inputs, "Apply", self._basis(ctx, inputs, fingerprint))
        if answer and answer.error:
            self._refuse(ctx, "Apply", answer.error)
        elif answer:
            status.plan, status.plan_request = answer.value, _note(ctx, PLAN_REQUEST)

    def cannot_plan(self, ctx: ReconcileContext[SpecT, StatusT], error: SealaneError) -> None:
        """Its inputs cannot be read, so what waited is out of date, and who asked must be told."""
        self._refuse(ctx, "Destroy" if ctx.deleting else "Apply", error)

    def _refuse(
        self, ctx: ReconcileContext[SpecT, StatusT], action: Action, error: SealaneError
    ) -> None:
        status = ctx.status
        if self.is_asked(ctx):
            why = ctx.reader.redact(error.message)
            status.plan = Plan(action=action, time=ctx.now, error=why)
            status.plan_request = _note(ctx, PLAN_REQUEST)
        stop_waiting(ctx)

    def _basis(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], fingerprint: str
    ) -> str:
        report = ctx.status.drift
        drifted = inputs.repair and [change.dump() for change in (report.changes if report else ())]
        asked = [requests_of(ctx.obj), _note(ctx, PLAN_REQUEST), drifted]
        return self._hash(ctx.uid, [fingerprint, ctx.generation, ctx.status.run_count, asked])

    def _ask(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        basis: str,
    ) -> TaskResult | None:
        given, spec = _note(ctx, APPROVE), ctx.obj.get("spec") or {}
        fixed: list[Any] = [action, ctx.status.run_count, inputs.plan_inputs]
        fixed.append({name: value for name, value in spec.items() if name not in _NOT_IN_AN_ID})

        async def make(control: RunControl) -> Plan:
            try:
                prepared = await self._engine.prepare(ctx, inputs)
                changes = await self._engine.plan(ctx, prepared, action, control)
            except TerminalError as error:
                if action == "Apply":
                    raise
                # No edit is coming to an object that is being deleted.
                raise TransientError(error.message, reason=error.reason) from None
            whole = sorted(json.dumps(change.as_json(), sort_keys=True) for change in changes)
            return Plan(
                **dict(publish(changes, ctx.reader.redactor)),
                id=self._hash(ctx.uid, [*fixed, whole]).rpartition(":")[2][:16],
                action=action,
                time=ctx.now,
                revision=inputs.revision,
                destructive=is_destructive(changes),
                basis=basis,
                approval_seen=given,
            )

        return self._inquiries.ask(ctx, inputs, "plan", (basis, given), make)


def stop_waiting(ctx: ReconcileContext[Any, Any]) -> None:
    """Something else stands in the run's way, so approving would not start it."""
    if ctx.status.plan and ctx.status.plan.waiting:
        ctx.status.plan = None


def _waiting(ctx: ReconcileContext[Any, Any], plan: Plan) -> Outcome:
    status = ctx.status
    parts = [f"plan {plan.id} waits for approval: {plan.summary}"]
    if _note(ctx, APPROVE):
        parts.append("the approval that it bears is for another plan")
    parts.append(f"run `sealane approve {ctx.key}`, or annotate it with {APPROVE}={plan.id}")
    if status.failures and status.history:
        parts.append(f"the last run failed: {status.history[0].message}")
    return Outcome(Phase.AWAITING_APPROVAL, AWAITING_APPROVAL, "; ".join(parts))


def _note(ctx: ReconcileContext[Any, Any], name: str) -> str:
    return ctx.annotation(name).strip()[:128]
