"""What the operator meets first: it counts calls, and throttles, denies, drops or holds them."""

import asyncio
import itertools
import math
from dataclasses import dataclass
from typing import Any

from tests.support.aws_answers import Call, refusal

ORIGINAL_POLICY = {
    *("DescribeStacks", "DeleteStack", "ContinueUpdateRollback", "PutObject", "GetCallerIdentity"),
    *(f"{verb}ChangeSet" for verb in ("Create", "Describe", "Execute", "Delete")),
}
WRITES = (
    *("CreateChangeSet", "ExecuteChangeSet", "DeleteChangeSet", "DeleteStack"),
    *("ContinueUpdateRollback", "CancelUpdateStack"),
)


@dataclass
class _Rule:
    applies: Any
    play: Any
    times: float


class Faults:
    def __init__(self, answers):
        self._answers, self._rules = answers, []
        self.calls = []
        """Every `Call`, also those that met a fault."""

    def made(self, *actions):
        return [call for call in self.calls if not actions or call.action in actions]

    def count(self, *actions):
        return len(self.made(*actions))

    def heal(self):
        self._rules.clear()

    def fail(self, action, code, message, *, status=400, times=math.inf):
        """`action` is a name, or a test of a `Call`. The call has no effect."""

        async def play(call, _):
            return refusal(code, message, status, call.service)

        self._add(action, play, times)

    def throttle(self, one_in=1, times=math.inf):
        turns = itertools.count(1)
        self.fail(lambda _: next(turns) % one_in == 0, "Throttling", "Rate exceeded", times=times)

    def deny(self, action):
        self.fail(action, "AccessDenied", "User is not authorized to perform this", status=403)

    def allow_only(self, actions=ORIGINAL_POLICY):
        self.deny(lambda call: call.action not in actions)

    def drop_reply(self, action, times=1):
        """The call takes effect, and then its connection is cut."""

        async def play(call, request):
            reply = await self._answers.answer(call)
            request.transport.abort()
            return reply

        self._add(action, play, times)

    def before(self, action, work, times=1):
        """Awaits `work()` just ahead of the call: to hold it, or to race with it."""

        async def play(call, _):
            await work()
            return await self._answers.answer(call)

        self._add(action, play, times)

    def stack_status(self, name, status, reason=""):
        """Until a deletion, an execution or a continued rollback. None gives back the true one."""
        self._answers.stack_overrides[name] = status and (status, reason)

    def set_status(self, status, execution="UNAVAILABLE", reason=""):
        """For each change set not yet executed. None gives back the true one."""
        self._answers.set_override = status and (status, execution, reason)

    async def handle(self, request):
        call = await Call.read(request)
        self.calls.append(call)
        for rule in self._rules:
            if rule.times > 0 and rule.applies(call):
                rule.times -= 1
                reply = await rule.play(call, request)
                break
        else:
            reply = await asyncio.shield(self._answers.answer(call))
        call.status = reply.status
        return reply.response()

    def _add(self, action, play, times):
        applies = action if callable(action) else lambda call: call.action == action
        self._rules.append(_Rule(applies, play, times))
