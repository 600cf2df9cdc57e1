"""Tells a failure of a deployable's inputs from an outage of something that it needs.

`status.outageStartTime` is set from the first such error until the object has a result of its own.
"""

from sealane.api.view import Phase, View
from sealane.base.errors import Outage, SealaneError
from sealane.reconciler import lapses
from sealane.reconciler.context import AnyContext
from sealane.runtime.conditions import Outcome

LONGEST_RETRY = 60.0
_SUSPECTED_TRIES = 3
_RETRYING = (Phase.QUEUED, Phase.PLANNING, Phase.RUNNING)


def judge(ctx: AnyContext, error: SealaneError) -> None:
    """Blame the inputs once a cluster that passes its checks has answered 500 to three tries."""
    if error.outage is not Outage.SUSPECTED:
        ctx.state.server_errors = None
        return
    tries, last = ctx.state.server_errors or (0, None)
    tries += error is not last  # A plan's error is raised again until the plan is repeated.
    ctx.state.server_errors = tries, error
    if tries >= _SUSPECTED_TRIES:
        error.outage = Outage.NONE


def end_back_off(ctx: AnyContext) -> None:
    """Let what an outage has failed run as soon as the inputs can be resolved again."""
    state = ctx.state
    if state.last_run.failure and state.last_run.failure.error.outage:
        state.last_run.failure = None
    for kind, result in list(state.task_results.items()):
        if result.error and result.error.outage:
            del state.task_results[kind]


def record(ctx: AnyContext, outcome: Outcome) -> None:
    """Call it before the outcome is set, while the status still says whether it was Ready."""
    status = ctx.status
    if outcome.outage:
        status.outage_start_time = status.outage_start_time or ctx.now
        if View(ctx.obj).phase in (Phase.READY, Phase.DEGRADED):
            lapses.begin(ctx, "Unknown", outcome.message)
    elif outcome.phase not in _RETRYING:
        status.outage_start_time = None
    if outcome.phase is Phase.READY or ctx.spec_changed:
        ctx.state.server_errors = None
