"""Shows a sequence's freezes in its status."""

import math
from collections.abc import Sequence

from sealane.api.requests import FROZEN
from sealane.api.rollout_sequence import RolloutSequenceStatus
from sealane.fleet.maintenance.calendar import Period
from sealane.fleet.maintenance.freeze import describe
from sealane.fleet.planner.progress import stamp
from sealane.runtime.context import ObjectContext

_MAX_REQUEUE_DELAY = 600.0


def report_freezes(ctx: ObjectContext[RolloutSequenceStatus], freezes: Sequence[Period]) -> None:
    """Set the condition, and requeue for when a freeze begins or ends."""
    now, before = ctx.mgr.clock.now().timestamp(), ctx.status.condition(FROZEN)
    known = before.message if before else ""
    in_force = [each for each in freezes if each.start <= now < each.end]
    reason = "AllChanges" if any("RELEASE" in each.blocks for each in in_force) else "SomeUpgrades"
    ctx.set_condition(FROZEN, reason, "; ".join(map(describe, in_force)))
    after = ctx.status.condition(FROZEN)
    if after and after.message != known:
        ctx.event(FROZEN, after.message)
    elif known and not after:
        ctx.event("Unfrozen", "the freeze has ended")
    ended = [math.ceil(each.end) for each in freezes if each.end <= now]
    ctx.status.last_freeze_end_time = stamp(max(0, *ended)) if ended else None
    if edges := [t for each in freezes for t in (each.start, each.end) if now < t < math.inf]:
        ctx.reader.requeue_after(min(min(edges) - now, _MAX_REQUEUE_DELAY))
