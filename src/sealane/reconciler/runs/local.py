"""Runs that execute as tasks of this process, as opposed to in a Job or in a cloud."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from sealane.base.errors import Outage
from sealane.reconciler.context import ReconcileContext
from sealane.reconciler.engine import Failed, RunControl, Running, Succeeded
from sealane.runtime.context import classify_error
from sealane.runtime.lease import LeadershipLost
from sealane.runtime.manager import Manager

_Work = Callable[[RunControl], Awaitable[Succeeded | Failed]]


class _Stop(asyncio.Event):
    """A stop signal that also counts as set once leadership has expired.

    After the process was suspended, a run may resume before the election notices the loss.
    """

    def __init__(self, check_leader: Callable[[], None]) -> None:
        super().__init__()
        self._check_lead = check_leader

    def is_set(self) -> bool:
        try:
            self._check_lead()
        except LeadershipLost:
            self.set()
        return super().is_set()


@dataclass
class _Entry:
    control: RunControl
    redact: Callable[[str], str]
    """Masks the run's secrets. Later reconciles cannot, because they do not resolve them."""
    result: Succeeded | Failed | None = None


class LocalRuns:
    """Keeps each result until the reconciler has saved it, so a failed write loses nothing."""

    def __init__(self, mgr: Manager, grace: float) -> None:
        self._mgr = mgr
        self.grace = grace
        """How long a run has between `stop` and `abort`."""
        self._entries: dict[str, _Entry] = {}
        self._stopped = self._aborted = False

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def active(self) -> bool:
        return any(entry.result is None for entry in self._entries.values())

    def start(self, ctx: ReconcileContext[Any, Any], id: str, work: _Work) -> None:
        control = RunControl(id, _Stop(self._mgr.fence.check))
        if (log := ctx.log) and log.id == id:
            control.output = log.write
        self._entries[id] = entry = _Entry(control, ctx.reader.redact)
        self._mgr.fence.local_runs[id] = ctx.key
        if self._stopped:
            self.stop_all()
        self._mgr.tasks.spawn(self._execute(ctx, entry, work))

    def observe(self, run_id: str) -> Running | Succeeded | Failed | None:
        """Return the run's progress or result, or None if this process did not start it."""
        entry = self._entries.get(run_id)
        if entry is None:
            return None
        control = entry.control
        return entry.result or Running(entry.redact(control.message), None, control.uses_worker)

    def cancel(self, run_id: str) -> None:
        entry = self._entries.get(run_id)
        if entry and not entry.control.stop.is_set():
            entry.control.cancelled = True
            entry.control.stop.set()
            self._mgr.clock.call_later(self.grace, entry.control.abort.set)

    def stop_all(self, *, abort: bool = False) -> None:
        """Stop the runs, and any that a reconcile is about to start."""
        self._stopped, self._aborted = True, self._aborted or abort
        for entry in self._entries.values():
            entry.control.stop.set()
            if self._aborted:
                entry.control.abort.set()

    def discard(self, run_id: str) -> None:
        self._entries.pop(run_id, None)
        self._mgr.fence.local_runs.pop(run_id, None)

    def discard_overtaken(self) -> None:
        """Drop the results of runs that the next leader has already recorded as ended."""
        for id, key in list(self._mgr.fence.local_runs.items()):
            obj = self._mgr.cache.get(key)
            if self._entries[id].result and not (obj and self._mgr.fence.owns_run(obj)):
                self.discard(id)

    async def _execute(self, ctx: ReconcileContext[Any, Any], entry: _Entry, work: _Work) -> None:
        reader = ctx.reader
        try:
            self._mgr.fence.check()
            result = await work(entry.control)
        except Exception as error:
            result = Failed(classify_error(error, reader.redactor))
        # Redact now, with the secrets that the run had. They may be rotated by the next reconcile.
        if isinstance(result, Failed):
            result.error.message = reader.redact(result.error.message)
            if entry.control.stop.is_set() and not entry.control.cancelled:
                result.error.outage = Outage.CERTAIN  # The operator stops, or no longer leads.
        else:
            result = replace(result, message=reader.redact(result.message))
        entry.result = result
        ctx.enqueue()
