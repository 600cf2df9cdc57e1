"""Read-only work that takes a while: a plan, a check for drift, a read of outputs.

It runs beside the passes, takes a worker as a run does, and is not recorded: after a restart it
is simply done again.
"""

import math
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Any

from sealane.base.backoff import backoff
from sealane.base.errors import TerminalError
from sealane.reconciler.context import ReadOnlyTask, ReconcileContext, TaskKind, TaskResult
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Failed, Inputs, RunControl, Running, Succeeded
from sealane.reconciler.worker_pool import WorkerPool

_GOOD_FOR = 30.0
_LONGEST = 3600.0

Ask = Callable[[RunControl], Awaitable[Any]]


class BackgroundTasks:
    def __init__(self, deps: ReconcilerDeps, slots: WorkerPool) -> None:
        self._deps, self._local, self._slots = deps, deps.local_runs, slots
        self._clock = deps.mgr.clock

    def collect(self, ctx: ReconcileContext[Any, Any]) -> None:
        """At the start of each pass."""
        memo, now = ctx.state, self._clock.monotonic()
        for topic, answer in list(memo.answers.items()):
            if not answer.error and now > answer.until:
                del memo.answers[topic]
        if (inquiry := memo.inquiry) is None:
            return
        state = self._local.observe(inquiry.id)
        if isinstance(state, Running):
            left = inquiry.began + (ctx.run_timeout or _LONGEST) - now
            if left > 0:
                ctx.reader.requeue_after(left)
            else:
                self._local.cancel(inquiry.id)
            return
        self._local.discard(inquiry.id)
        memo.inquiry, last = None, memo.answers.pop(inquiry.topic, None)
        if isinstance(state, Succeeded):
            memo.answers[inquiry.topic] = TaskResult(
                inquiry.question, now + _GOOD_FOR, state.detail
            )
        elif isinstance(state, Failed) and not inquiry.withdrawn:
            failures = last.failures + 1 if last and last.question == inquiry.question else 1
            final = isinstance(state.error, TerminalError) and inquiry.topic == "plan"
            until = math.inf if final else now + backoff(failures)
            memo.answers[inquiry.topic] = TaskResult(
                inquiry.question, until, None, state.error, failures
            )

    def ask(
        self,
        ctx: ReconcileContext[Any, Any],
        inputs: Inputs[Any],
        topic: TaskKind,
        question: Hashable,
        work: Ask,
    ) -> TaskResult | None:
        """None while it is under way or in line. The object is woken for the answer."""
        memo, now = ctx.state, self._clock.monotonic()
        known = memo.answers.get(topic)
        if known and known.question == question and now < known.until:
            if known.error and known.until < math.inf:
                ctx.reader.requeue_after(known.until - now)
            return known
        if inquiry := memo.inquiry:
            outdated = inquiry.topic == topic and inquiry.question != question
            if outdated or (inquiry.topic == "drift" and topic != "drift"):
                self.withdraw(ctx)
        elif topic == "drift":
            ctx.in_spare_time = partial(self._begin, ctx, inputs, topic, question, work)
        else:
            self._begin(ctx, inputs, topic, question, work)
        return None

    def use_spare_time(self, ctx: ReconcileContext[Any, Any]) -> None:
        """A check for drift gives way to all else. Begun sooner, it would do so for ever."""
        memo = ctx.state
        if ctx.in_spare_time and not (memo.run or memo.inquiry) and memo.queued_at is None:
            ctx.in_spare_time()

    def withdraw(self, ctx: ReconcileContext[Any, Any]) -> bool:
        """Whether one is still under way. The object is woken when it has stopped."""
        if inquiry := ctx.state.inquiry:
            inquiry.withdrawn = True
            self._local.cancel(inquiry.id)
        return inquiry is not None

    def _begin(
        self,
        ctx: ReconcileContext[Any, Any],
        inputs: Inputs[Any],
        topic: TaskKind,
        question: Hashable,
        work: Ask,
    ) -> None:
        async def carry_out(control: RunControl) -> Succeeded:
            found = await work(control)
            control.check()  # Half a plan must not pass for a harmless one.
            return Succeeded("", found)

        if self._deps.draining:
            return
        first = topic == "plan" and ctx.urgent
        if not self._slots.take(ctx.key, self._deps.exclusive(inputs), first=first):
            ctx.state.queued_at = self._clock.monotonic()
            return
        id = ctx.new_id(topic)
        ctx.state.inquiry = ReadOnlyTask(id, topic, question, self._clock.monotonic())
        ctx.reader.requeue_after(ctx.run_timeout or _LONGEST)
        self._local.start(ctx, id, carry_out)
