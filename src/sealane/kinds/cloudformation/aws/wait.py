"""Waits for AWS in a plan or a drift check. A run never waits: it is polled."""

import asyncio
import contextlib
import itertools

from sealane.base.backoff import backoff
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws.client import Endpoint
from sealane.kinds.cloudformation.aws.observe import LiveStack, read_set, read_stack
from sealane.kinds.cloudformation.decide import SetState, is_busy
from sealane.reconciler.engine import RunControl

_MAX_MISSES = 3


async def pause(event: asyncio.Event, polls: int) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), backoff(polls, first=0.2, most=5))


async def wait_until_idle(aws: Endpoint, name_or_id: str, control: RunControl) -> LiveStack:
    polls = 0
    while True:
        control.check()
        stack = await read_stack(aws, name_or_id)
        if not is_busy(stack.status):
            return stack
        await pause(control.stop, polls := polls + 1)


async def wait_for_set(aws: Endpoint, stack: str, id: str, control: RunControl) -> SetState:
    """Wait for the change set, even after `stop`, because AWS cannot delete it before then."""
    for polls in itertools.count(1):
        found = await read_set(aws, stack, id)
        unseen = not found.id and polls < _MAX_MISSES
        making = found.status in ("CREATE_PENDING", "CREATE_IN_PROGRESS")
        if control.abort.is_set() or not (unseen or making):
            break
        await pause(control.abort, polls)
    if not found.id:
        raise TransientError("the change set vanished", reason="ChangeSetFailed")
    return found
