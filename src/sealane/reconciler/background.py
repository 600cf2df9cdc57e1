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
from sealane.reconciler.context import Answer, Deployable, Inquiry, Topic
from sealane.reconciler.deps import Shared
from sealane.reconciler.engine import Failed, Inputs, RunControl, Running, Succeeded
from sealane.reconciler.worker_pool import Slots

_GOOD_FOR = 30.0
_LONGEST = 3600.0

Ask = Callable[[RunControl], Awaitable[Any]]


class Inquiries:
    def __init__(self, shared: Shared, slots: Slots) -> None:
        self._shared, self._local, self._slots = shared, shared.local_runs, slots
        self._clock = shared.hub.clock

    def collect(self, subject: Deployable[Any, Any]) -> None:
        """At the start of each pass."""
        memo, now = subject.memo, self._clock.monotonic()
        for topic, answer in list(memo.answers.items()):
            if not answer.error and now > answer.until:
                del memo.answers[topic]
        if (inquiry := memo.inquiry) is None:
            return
        state = self._local.observe(inquiry.id)
        if isinstance(state, Running):
            left = inquiry.began + (subject.run_timeout or _LONGEST) - now
            if left > 0:
                subject.reader.again(left)
            else:
                self._local.cancel(inquiry.id)
            return
        self._local.discard(inquiry.id)
        memo.inquiry, last = None, memo.answers.pop(inquiry.topic, None)
        if isinstance(state, Succeeded):
            memo.answers[inquiry.topic] = Answer(inquiry.question, now + _GOOD_FOR, state.detail)
        elif isinstance(state, Failed) and not inquiry.withdrawn:
            failures = last.failures + 1 if last and last.question == inquiry.question else 1
            final = isinstance(state.error, TerminalError) and inquiry.topic == "plan"
            until = math.inf if final else now + backoff(failures)
            memo.answers[inquiry.topic] = Answer(
                inquiry.question, until, None, state.error, failures
            )

    def ask(
        self,
        subject: Deployable[Any, Any],
        inputs: Inputs[Any],
        topic: Topic,
        question: Hashable,
        work: Ask,
    ) -> Answer | None:
        """None while it is under way or in line. The object is woken for the answer."""
        memo, now = subject.memo, self._clock.monotonic()
        known = memo.answers.get(topic)
        if known and known.question == question and now < known.until:
            if known.error and known.until < math.inf:
                subject.reader.again(known.until - now)
            return known
        if inquiry := memo.inquiry:
            outdated = inquiry.topic == topic and inquiry.question != question
            if outdated or (inquiry.topic == "drift" and topic != "drift"):
                self.withdraw(subject)
        elif topic == "drift":
            subject.in_spare_time = partial(self._begin, subject, inputs, topic, question, work)
        else:
            self._begin(subject, inputs, topic, question, work)
        return None

    def use_spare_time(self, subject: Deployable[Any, Any]) -> None:
        """A check for drift gives way to all else. Begun sooner, it would do so for ever."""
        memo = subject.memo
        if subject.in_spare_time and not (memo.run or memo.inquiry) and memo.queued_at is None:
            subject.in_spare_time()

    def withdraw(self, subject: Deployable[Any, Any]) -> bool:
        """Whether one is still under way. The object is woken when it has stopped."""
        if inquiry := subject.memo.inquiry:
            inquiry.withdrawn = True
            self._local.cancel(inquiry.id)
        return inquiry is not None

    def _begin(
        self,
        subject: Deployable[Any, Any],
        inputs: Inputs[Any],
        topic: Topic,
        question: Hashable,
        work: Ask,
    ) -> None:
        async def carry_out(control: RunControl) -> Succeeded:
            found = await work(control)
            control.check()  # Half a plan must not pass for a harmless one.
            return Succeeded("", found)

        if self._shared.draining:
            return
        first = topic == "plan" and subject.urgent
        if not self._slots.take(subject.key, self._shared.exclusive(inputs), first=first):
            subject.memo.queued_at = self._clock.monotonic()
            return
        id = subject.new_id(topic)
        subject.memo.inquiry = Inquiry(id, topic, question, self._clock.monotonic())
        subject.reader.again(subject.run_timeout or _LONGEST)
        self._local.start(subject, id, carry_out)
