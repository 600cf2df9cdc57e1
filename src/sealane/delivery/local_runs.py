"""Runs that are tasks of this process, as those of Pulumi are."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from sealane.delivery.deployable import Deployable
from sealane.delivery.engine import Failed, RunControl, Running, Succeeded
from sealane.runtime.hub import Hub
from sealane.runtime.subject import explain

Work = Callable[[RunControl], Awaitable[Succeeded | Failed]]


@dataclass
class _Entry:
    control: RunControl
    safe: Callable[[str], str]
    """Masks the values that the run has. The passes that follow it do not resolve them."""
    result: Succeeded | Failed | None = None


class LocalRuns:
    """A result is kept until the lifecycle has saved it, so a failed write loses nothing."""

    def __init__(self, hub: Hub, grace: float) -> None:
        self._hub = hub
        self.grace = grace
        """How long a run has between `stop` and `abort`."""
        self._entries: dict[str, _Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def active(self) -> bool:
        return any(entry.result is None for entry in self._entries.values())

    def start(self, subject: Deployable[Any, Any], id: str, work: Work) -> None:
        self._entries[id] = entry = _Entry(RunControl(id), subject.reader.safe)
        self._hub.spawn(self._carry_out(subject, entry, work))

    def observe(self, run_id: str) -> Running | Succeeded | Failed | None:
        """None for a run that this process did not start."""
        entry = self._entries.get(run_id)
        return (entry.result or Running(entry.safe(entry.control.note))) if entry else None

    def cancel(self, run_id: str) -> None:
        entry = self._entries.get(run_id)
        if entry and not entry.control.stop.is_set():
            entry.control.stop.set()
            self._hub.clock.call_later(self.grace, entry.control.abort.set)

    def stop_all(self, *, abort: bool = False) -> None:
        for entry in self._entries.values():
            entry.control.stop.set()
            if abort:
                entry.control.abort.set()

    def discard(self, run_id: str) -> None:
        self._entries.pop(run_id, None)

    async def _carry_out(self, subject: Deployable[Any, Any], entry: _Entry, work: Work) -> None:
        reader = subject.reader
        try:
            result = await work(entry.control)
        except Exception as error:
            result = Failed(explain(error, reader.redactor))
        # Redacted now, with the values that the run had: by the next pass they may have rotated.
        if isinstance(result, Failed):
            result.error.message = reader.safe(result.error.message)
        else:
            result = replace(result, message=reader.safe(result.message))
        entry.result = result
        subject.wake()
