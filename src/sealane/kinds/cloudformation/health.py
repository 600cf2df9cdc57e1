"""Checks between runs that a stack still exists, is ours, and is as the last run left it."""

import math
import random
import re

from sealane.base.backoff import backoff
from sealane.base.key import Key
from sealane.base.ratelimit import RateLimit
from sealane.kinds.cloudformation import status as upstream_status
from sealane.kinds.cloudformation.aws.client import Aws, Throttled
from sealane.kinds.cloudformation.aws.observe import read_stack
from sealane.kinds.cloudformation.decide import ABSENT, USABLE, Owner, is_busy
from sealane.kinds.cloudformation.inputs import Context, seconds
from sealane.kinds.cloudformation.tags import Claimant
from sealane.reconciler import drift_lapses
from sealane.reconciler.engine import Health, Healthy, LaterUpdate, Outdated

# The names of the change sets of a run, and of a plan that a run then executes.
_OUR_CHANGE_SET = re.compile(r":changeSet/(flux-\d+-|sealane-plan-)")

FIRST_CHECKS = 50
"""After a restart, this many stacks are checked at once. The rest are spread over their interval.
"""


class StackChecks:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._checked_at: dict[Key, float] = {}
        self._unchanged_at: dict[Key, str] = {}
        """When each stack was last read, and found to be as our run left it."""
        self._first_checks = RateLimit(1, FIRST_CHECKS)

    def mark_checked(self, ctx: Context) -> None:
        self._checked_at[ctx.key] = ctx.mgr.clock.monotonic()

    def forget(self, key: Key) -> None:
        self._checked_at.pop(key, None)
        self._unchanged_at.pop(key, None)

    async def health(self, ctx: Context, claimant: Claimant) -> Health:
        """Call DescribeStacks once per `interval` and at the end of a soak, but not between."""
        now, interval = ctx.mgr.clock.monotonic(), seconds(ctx.spec.interval)
        checked_at = self._checked_at.get(ctx.key)
        known = ctx.status.target and ctx.status.target.stack_id
        if checked_at is None and known and not self._first_checks.take():
            checked_at = self._checked_at[ctx.key] = now - random.uniform(0, interval)
        bypass_cache = ctx.mgr.queues.is_refreshing(ctx.key)
        if bypass_cache or checked_at is None or now - checked_at >= interval:
            try:
                if why := await self._why_outdated(ctx, claimant):
                    # The run is planned first, and must still be due when that plan is ready.
                    self._checked_at[ctx.key] = -math.inf
                    applied = ctx.status.applied.time if ctx.status.applied else None
                    drift_lapses.record_outdated(ctx, why, self._unchanged_at.get(ctx.key, applied))
                    return Outdated(why)
            except Throttled:
                if checked_at == -math.inf:
                    raise
                ctx.mgr.queues.keep_refresh_pending(ctx.key)
                ctx.reader.requeue_after(backoff(3))
                return Healthy()
            checked_at = self._checked_at[ctx.key] = now
        ctx.reader.requeue_after(checked_at + interval - now)
        return Healthy()

    async def later_update(self, ctx: Context, claimant: Claimant) -> LaterUpdate | None:
        """Unlike `health`, count an update that is still under way."""
        target = ctx.status.target
        if not (target and target.updated):
            return None
        stack = await read_stack(self._aws.at(target), target.stack_name)
        name = f"stack {target.stack_name}"
        if stack.status in ABSENT:
            return LaterUpdate(name, f"the {name} is gone")
        if stack.updated == target.updated:
            return None
        by_a_run = stack.change_set != target.change_set and _OUR_CHANGE_SET.search(
            stack.change_set
        )
        if by_a_run and stack.owner(claimant, target) is Owner.US:
            return LaterUpdate(name, f"it updated the {name} at {stack.updated}", ours=True)
        return LaterUpdate(name, f"someone else has changed the {name}, now {stack.status}")

    async def _why_outdated(self, ctx: Context, claimant: Claimant) -> str:
        target = ctx.status.target
        if target is None:
            return "no stack is recorded"
        stack = await read_stack(self._aws.at(target), target.stack_name)
        ours = stack.owner(claimant, target) is Owner.US
        if not (ours or is_busy(stack.status)):
            target.stack_id = ""
        if stack.status in ABSENT:
            return f"the stack {target.stack_name} is gone; it will be created again"
        if is_busy(stack.status):
            return ""
        known = target.stack_id in ("", stack.id) and target.updated in ("", stack.updated)
        if not known or stack.status not in USABLE or not ours:
            return f"someone else has changed the stack {target.stack_name}, now {stack.status}"
        upstream_status.record_success(ctx, stack)
        self._unchanged_at[ctx.key] = ctx.now
        return ""
