"""Concurrent requests and polling, for writing and pruning."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence

from sealane.base.backoff import backoff
from sealane.base.errors import SealaneError, TransientError
from sealane.clusters.inventory import ObjectId
from sealane.kube.errors import Unreachable
from sealane.reconciler.engine import RunControl

_AT_ONCE = 16
_KEPT_REASONS = ("Unreachable", "OwnershipConflict", "FieldConflict")
_CAUSES_SHOWN = 3


async def for_each(
    ids: Sequence[ObjectId], act: Callable[[ObjectId], Awaitable[None]], control: RunControl
) -> None:
    """Try `act` on every object, unless the cluster is unreachable, then raise for all failures."""
    remaining, failures = iter(ids), list[tuple[ObjectId, SealaneError]]()

    async def worker() -> None:
        for id in remaining:
            if control.stop.is_set() or (failures and isinstance(failures[-1][1], Unreachable)):
                return
            try:
                await act(id)
            except SealaneError as error:
                failures.append((id, error))

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(_AT_ONCE, len(ids))):
            workers.create_task(worker())
    control.check()
    if failures:
        failures.sort(key=lambda failure: failure[0])
        causes = [f"{id}: {error}" for id, error in failures[:_CAUSES_SHOWN]]
        if more := len(failures) - len(causes):
            causes.append(f"and {more} more")
        first = failures[0][1]
        reason = first.reason if first.reason in _KEPT_REASONS else "ApplyFailed"
        raise TransientError("; ".join(causes), reason=reason, blocked_by=first.blocked_by)


async def poll(pending: Callable[[], Awaitable[str]], seconds: float, control: RunControl) -> None:
    """Wait until `pending` returns an empty string. On timeout, raise its last result."""
    deadline, tries = time.monotonic() + seconds, 0
    while cause := await pending():
        control.check()
        if time.monotonic() > deadline:
            raise TransientError(f"{cause} after {seconds:g}s")
        tries += 1
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(control.stop.wait(), backoff(tries, first=0.05, most=2))
