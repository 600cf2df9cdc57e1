"""Picks, from an object's audit trail, the actions that belong to one run."""

from typing import Any

from sealane.api.audit import AuditAction, AuditEntry
from sealane.api.deployable import Run
from sealane.api.requests import CANCEL, SEALANE_REQUEST
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import Inputs
from sealane.runtime.audit import latest


def behind(ctx: AnyContext, inputs: Inputs[Any], run: Run) -> list[AuditEntry]:
    """Return the actions that led to the run. Call this before its request is marked handled."""
    handled = ctx.status.handled_requests.get(SEALANE_REQUEST)
    causes: dict[AuditAction, object] = {
        "Approved": inputs.plan and inputs.plan.approved,
        "Synced": not run.left_behind and ctx.annotation(SEALANE_REQUEST) not in ("", handled),
        "Unlocked": run.unlock,
        "DestroyedLeftBehind": run.left_behind,
    }
    return [each for action, did in causes.items() if did for each in latest(ctx.status, action)]


def who_cancelled(ctx: AnyContext, run: Run) -> list[AuditEntry]:
    return latest(ctx.status, "Cancelled") if ctx.annotation(CANCEL) == run.id else []
