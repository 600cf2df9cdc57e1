"""What writing and pruning share: turns on an object, many at once, and waits."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Awaitable, Callable, Sequence

from sealane.base.backoff import backoff
from sealane.base.errors import SealaneError, TransientError
from sealane.clusters.inventory import ObjectId
from sealane.kube.errors import Unreachable
from sealane.reconciler.engine import RunControl

_AT_ONCE = 16
_CAUSES_SHOWN = 3


class ObjectLocks:
    """One set at a time between reading an object's owner and acting on that."""

    def __init__(self) -> None:
        self._locks: weakref.WeakValueDictionary[tuple[str, ObjectId], asyncio.Lock]
        self._locks = weakref.WeakValueDictionary()

    def of(self, cluster: str, id: ObjectId) -> asyncio.Lock:
        return self._locks.setdefault((cluster, id), asyncio.Lock())


async def for_each(
    ids: Sequence[ObjectId], act: Callable[[ObjectId], Awaitable[None]], control: RunControl
) -> None:
    """Tries every object, unless the cluster stops answering, and then names those that failed."""
    remaining, failures = iter(ids), list[tuple[ObjectId, SealaneError]]()

    async def work() -> None:
        for id in remaining:
            if control.stop.is_set() or (failures and isinstance(failures[-1][1], Unreachable)):
                return
            try:
                await act(id)
            except SealaneError as error:
                failures.append((id, error))

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(_AT_ONCE, len(ids))):
            workers.create_task(work())
    control.check()
    if failures:
        failures.sort(key=lambda failure: failure[0])
        causes = [f"{id}: {error}" for id, error in failures[:_CAUSES_SHOWN]]
        more = len(failures) - len(causes)
        first = failures[0][1].reason
        reason = (
            first
            if first in ("Unreachable", "OwnershipConflict", "FieldConflict")
            else "ApplyFailed"
        )
        raise TransientError(
            "; ".join(causes) + (f"; and {more} more" if more else ""), reason=reason
        )


async def poll(why_not: Callable[[], Awaitable[str]], seconds: float, control: RunControl) -> None:
    """Until `why_not` gives an empty answer. Its last answer is the error if time runs out."""
    deadline, tries = time.monotonic() + seconds, 0
    while why := await why_not():
        control.check()
        if time.monotonic() > deadline:
            raise TransientError(f"{why} after {seconds:g}s")
        tries += 1
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(control.stop.wait(), backoff(tries, first=0.05, most=2))
