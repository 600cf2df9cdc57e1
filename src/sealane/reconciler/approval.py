"""Makes plans, and holds a run back until a user has approved exactly its plan."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sealane.api.deployable import Action
from sealane.api.plan import APPROVE, AWAITING_APPROVAL, DESTRUCTIVE, PLAN_REQUEST, Guard, Plan
from sealane.api.requests import requests_of
from sealane.api.view import Phase
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.changes import Change, CheckedPlan, is_destructive, to_status
from sealane.reconciler.context import AnyContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine, Inputs, RunControl
from sealane.reconciler.state import Queued, TaskResult
from sealane.runtime.conditions import Outcome

# Fields that a plan's id ignores. The first two name a commit, and committing the approval makes a
# new commit. The others change no resource.
_NOT_IN_AN_ID = {"pinnedRevision", "commit", "suspend", "approval", "drift", "writeOutputs"}


class Approvals:
    def __init__(self, deps: ReconcilerDeps, engine: AnyEngine, tasks: BackgroundTasks) -> None:
        self._hash, self._engine, self._tasks = deps.fingerprints.of, engine, tasks

    def gate(
        self, ctx: AnyContext, inputs: Inputs[Any], action: Action, fingerprint: str
    ) -> Outcome | Inputs[Any]:
        """Return the inputs to start the run with, or what it waits for.

        After an approval the plan is made again, and the run starts only if its id is the same.
        """
        status, approved_id = ctx.status, _annotation(ctx, APPROVE)
        if ctx.spec.approval == "Never" and not inputs.guard:
            drop_waiting_plan(ctx)
            return inputs
        basis, plan = self._basis(ctx, inputs, fingerprint), status.plan
        if plan and plan.waiting and plan.basis != basis:
            status.plan = plan = None
        if plan and plan.waiting and plan.approval_seen == approved_id != plan.id:
            return _awaiting_approval(ctx, plan)
        result = self._plan(ctx, inputs, action, basis)
        if result is None:
            again = plan and plan.id == approved_id
            message = "planning again, to apply what was approved" if again else "planning"
            queued = isinstance(ctx.state.activity, Queued)
            return Outcome.progress(Phase.QUEUED if queued else Phase.PLANNING, message)
        if result.error:
            report_plan_error(ctx, action, result.error)
            return Outcome.of(result.error)
        plan, changes = result.value
        assert plan
        needs_approval = _needs_approval(ctx, plan)
        if plan.id == approved_id and changes:
            ctx.event("Approved", f"plan {plan.id} was approved: {plan.summary}")
        if plan.id == approved_id or not (needs_approval and changes):
            return replace(inputs, plan=CheckedPlan(changes, approved=plan.id == approved_id))
        status.plan = plan.model_copy(update={"waiting": True})
        status.plan_request = _annotation(ctx, PLAN_REQUEST)
        return _awaiting_approval(ctx, plan)

    def plan_on_request(self, ctx: AnyContext, inputs: Inputs[Any], fingerprint: str) -> None:
        """Make a plan if a user has requested one. Call this when no run is about to start."""
        drop_waiting_plan(ctx)
        if not is_plan_requested(ctx):
            return
        result = self._plan(ctx, inputs, "Apply", self._basis(ctx, inputs, fingerprint))
        if result and result.error:
            report_plan_error(ctx, "Apply", result.error)
        elif result:
            ctx.status.plan, _ = result.value
            ctx.status.plan_request = _annotation(ctx, PLAN_REQUEST)

    def _basis(self, ctx: AnyContext, inputs: Inputs[Any], fingerprint: str) -> str:
        """Hash all that a plan is made from, so that a stored plan can be told to be outdated."""
        report = ctx.status.drift
        drifted = inputs.repair and [change.dump() for change in (report.changes if report else ())]
        requests = [requests_of(ctx.obj), _annotation(ctx, PLAN_REQUEST), drifted]
        return self._hash(ctx.uid, [fingerprint, ctx.generation, ctx.status.run_count, requests])

    def _plan(
        self, ctx: AnyContext, inputs: Inputs[Any], action: Action, basis: str
    ) -> TaskResult | None:
        approved_id, spec = _annotation(ctx, APPROVE), ctx.obj.get("spec") or {}
        id_inputs: list[Any] = [action, ctx.status.run_count, inputs.plan_inputs]
        id_inputs.append({name: value for name, value in spec.items() if name not in _NOT_IN_AN_ID})

        async def make(control: RunControl) -> tuple[Plan, Sequence[Change]]:
            try:
                prepared = await self._engine.prepare(ctx, inputs)
                changes = await self._engine.plan(ctx, prepared, action, control)
            except TerminalError as error:
                if action == "Apply":
                    raise
                # A destroy never stalls, because nobody edits an object that is being deleted.
                raise TransientError(
                    error.message, reason=error.reason, blocked_by=error.blocked_by
                ) from None
            in_full = sorted(json.dumps(change.as_json(), sort_keys=True) for change in changes)
            plan = Plan(
                **dict(to_status(changes, ctx.reader.redactor)),
                id=self._hash(ctx.uid, [*id_inputs, in_full]).rpartition(":")[2][:16],
                action=action,
                time=ctx.now,
                revision=inputs.revision,
                destructive=is_destructive(changes),
                guard=inputs.guard if _is_guarded(inputs.guard, changes) else None,
                basis=basis,
                approval_seen=approved_id,
            )
            return plan, changes

        return self._tasks.get_or_start(ctx, inputs, "plan", (basis, approved_id), make)


def is_plan_requested(ctx: AnyContext) -> bool:
    return _annotation(ctx, PLAN_REQUEST) not in ("", ctx.status.plan_request)


def report_plan_error(ctx: AnyContext, action: Action, error: SealaneError) -> None:
    """Answer a request for a plan with the error, and drop the waiting plan as outdated."""
    if is_plan_requested(ctx):
        ctx.status.plan = Plan(action=action, time=ctx.now, error=ctx.reader.redact(error.message))
        ctx.status.plan_request = _annotation(ctx, PLAN_REQUEST)
    drop_waiting_plan(ctx)


def drop_waiting_plan(ctx: AnyContext) -> None:
    """Remove the waiting plan from status, because approving it would not start a run now."""
    if ctx.status.plan and ctx.status.plan.waiting:
        ctx.status.plan = None


def _needs_approval(ctx: AnyContext, plan: Plan) -> bool:
    if plan.guard or ctx.spec.approval == "Always":
        return True
    return plan.destructive and ctx.spec.approval == "Destructive"


def _is_guarded(guard: Guard | None, changes: Sequence[Change]) -> bool:
    """Return whether the changes destroy something that no person asked to be destroyed."""
    if guard == "Prune":
        return any(change.postponed for change in changes)
    lost = [change for change in changes if change.action in DESTRUCTIVE and not change.postponed]
    match guard:
        case "TakeOver":
            return any(c.action != "Move" for c in lost) or any(c.unasked for c in changes)
        case "Repair":
            return any(change.holds_data or change.action != "Delete" for change in lost)
        case "Rollback":
            return any(change.holds_data and change.action != "Move" for change in lost)
    return False


def _awaiting_approval(ctx: AnyContext, plan: Plan) -> Outcome:
    parts = [f"plan {plan.id} waits for approval: {plan.summary}"]
    if _annotation(ctx, APPROVE):
        parts.append("the current approval is for another plan")
    parts.append(f"run `sealane approve {ctx.key}`, or annotate it with {APPROVE}={plan.id}")
    if ctx.status.failures and ctx.status.history:
        parts.append(f"the last run failed: {ctx.status.history[0].message}")
    return Outcome(Phase.AWAITING_APPROVAL, AWAITING_APPROVAL, "; ".join(parts))


def _annotation(ctx: AnyContext, name: str) -> str:
    return ctx.annotation(name).strip()[:128]
