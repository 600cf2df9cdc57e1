"""Makes plans, and holds a run back until a user has approved exactly its plan."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sealane.api.deployable import Action
from sealane.api.plan import (
    APPROVE,
    AWAITING_APPROVAL,
    DESTRUCTIVE,
    GUARD_REASONS,
    LEFT_BEHIND,
    PLAN_REQUEST,
    Guard,
    Plan,
)
from sealane.api.requests import DESTROY_LEFT_BEHIND, requests_of
from sealane.api.view import Phase
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.base.text import some
from sealane.reconciler import guards, left_behind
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
        may_not_move = action == "Apply" and not inputs.restore and left_behind.is_full(ctx)
        if ctx.approval == "Never" and not (inputs.guard or may_not_move):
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
        if may_not_move and any(change.action == "Move" for change in changes):
            report_plan_error(ctx, action, error := left_behind.too_many(ctx))
            return Outcome.of(error)
        approved = plan.id == approved_id
        if not approved and _needs_approval(ctx, plan, changes):
            status.plan = plan.model_copy(update={"waiting": True})
            # New inputs can leave out a drift repair, but not what any apply would do.
            status.held_repair |= plan.guard == "Repair" and not (inputs.repair or inputs.restore)
            status.plan_request = _annotation(ctx, PLAN_REQUEST)
            return _awaiting_approval(ctx, plan)
        if not ctx.has_fresh_plan:
            # Other runs may have had the target since, so the plan is made again.
            del ctx.state.task_results["plan"]
            return self.gate(ctx, inputs, action, fingerprint)
        if approved and changes:
            ctx.event("Approved", f"plan {plan.id} was approved: {plan.summary}")
        return replace(inputs, plan=CheckedPlan(changes, approved))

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
        basis = [fingerprint, ctx.generation, ctx.status.run_count, requests]
        gates = [inputs.guard, ctx.status.minimum_approval, *_destroy_request(ctx, inputs)]
        gates.append(ctx.postponed_pruning if inputs.guard == "Prune" else "")
        return self._hash(ctx.uid, [*basis, *filter(None, gates)])

    def _plan(
        self, ctx: AnyContext, inputs: Inputs[Any], action: Action, basis: str
    ) -> TaskResult | None:
        approved_id, spec = _annotation(ctx, APPROVE), ctx.obj.get("spec") or {}
        id_inputs: list[Any] = [action, ctx.status.run_count, inputs.plan_inputs]
        id_inputs.append({name: value for name, value in spec.items() if name not in _NOT_IN_AN_ID})
        id_inputs += _destroy_request(ctx, inputs)

        async def make(control: RunControl) -> tuple[Plan, Sequence[Change]]:
            try:
                changes, guard = await self._guarded_changes(ctx, inputs, action, control)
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
                guard=guard,
                postponed=inputs.guard == "Prune",
                left_behind=inputs.left_behind,
                basis=basis,
                approval_seen=approved_id,
            )
            return plan, changes

        return self._tasks.get_or_start(ctx, inputs, "plan", (basis, approved_id), make)

    async def _guarded_changes(
        self, ctx: AnyContext, inputs: Inputs[Any], action: Action, control: RunControl
    ) -> tuple[Sequence[Change], Guard | None]:
        """Return what the run would change, and the guard that holds it back, if any."""

        async def changes_of(inputs: Inputs[Any]) -> Sequence[Change]:
            prepared = await self._engine.prepare(ctx, inputs)
            changes = await self._engine.plan(ctx, prepared, action, control)
            if inputs.restore and inputs.guard != "Prune":
                # To approve a repair is not to approve the pruning that waits beside it.
                return [change for change in changes if not change.postponed]
            return changes

        changes = await changes_of(inputs)
        guard = guards.of_plan(inputs.guard, changes)
        if guard != "Repair" or guards.reapplies(ctx, inputs):
            return changes, guard
        # New inputs carry a repair. What they would destroy without it, a person asked for.
        asked: Sequence[Change] = ()
        with contextlib.suppress(SealaneError):
            asked = await changes_of(replace(inputs, repair=False))
        changes = await changes_of(inputs)  # An engine keeps its last plan for the run.
        return changes, guards.of_plan("Repair", guards.beyond(changes, asked))


def _destroy_request(ctx: AnyContext, inputs: Inputs[Any]) -> list[str]:
    """Identify one request to destroy an earlier target. Its run is not in `status.runCount`."""
    entry = left_behind.find(ctx, inputs.left_behind)
    return [_annotation(ctx, DESTROY_LEFT_BEHIND), entry.time] if entry else []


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
    if (plan := ctx.status.plan) and (plan.waiting or plan.postponed):
        ctx.status.plan = None


def report_postponed(ctx: AnyContext) -> None:
    """Show a postponed plan in a condition, since Ready says nothing of it."""
    plan, reason, message = ctx.status.plan, "", ""
    if plan and plan.postponed and plan.error:
        reason, message = "PlanFailed", f"what waits to be pruned cannot be planned: {plan.error}"
    elif plan and plan.postponed and plan.waiting:
        reason = LEFT_BEHIND if plan.left_behind else "Prune"
        message = "; ".join(_describe(ctx, plan))
    before = ctx.status.condition(AWAITING_APPROVAL)
    known = before and before.message
    ctx.set_condition(AWAITING_APPROVAL, reason, message)
    if (after := ctx.status.condition(AWAITING_APPROVAL)) and after.message != known:
        ctx.event(AWAITING_APPROVAL, message)


def _needs_approval(ctx: AnyContext, plan: Plan, changes: Sequence[Change]) -> bool:
    if plan.guard:
        return True
    # What an apply postpones gets a plan of its own afterwards. After a destroy it could not.
    counted = [change for change in changes if plan.action == "Destroy" or not change.postponed]
    if ctx.approval == "Always":
        return bool(counted)
    return ctx.approval == "Destructive" and is_destructive(counted)


def _awaiting_approval(ctx: AnyContext, plan: Plan) -> Outcome:
    parts = _describe(ctx, plan)
    if not plan.postponed:
        if _annotation(ctx, APPROVE):
            parts.insert(-1, "the current approval is for another plan")
        if ctx.status.failures and (last := ctx.status.last_run):
            parts.append(f"the last run failed: {last.message}")
    return Outcome(Phase.AWAITING_APPROVAL, AWAITING_APPROVAL, "; ".join(parts))


def _describe(ctx: AnyContext, plan: Plan) -> list[str]:
    parts = [f"plan {plan.id} waits for approval: {plan.summary}"]
    if entry := left_behind.find(ctx, plan.left_behind):
        parts.append(f"it destroys {entry.description}, which was left behind")
    elif plan.guard:
        lost = some(change.resource for change in plan.changes if change.action in DESTRUCTIVE)
        parts.append(GUARD_REASONS[plan.guard] + (f" ({lost})" if lost else ""))
    minimum = ctx.status.minimum_approval
    if minimum and not plan.guard and ctx.raw_spec("approval") not in (minimum, "Always"):
        parts.append(f"the operator's --minimum-approval is {minimum} in this namespace")
    return [*parts, f"run `sealane approve {ctx.key}`, or annotate it with {APPROVE}={plan.id}"]


def _annotation(ctx: AnyContext, name: str) -> str:
    return ctx.annotation(name).strip()[:128]
