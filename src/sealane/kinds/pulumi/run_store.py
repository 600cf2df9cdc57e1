"""Where a session notes what must outlast it. In the operator, that is the Stack's status."""

from typing import Protocol

from sealane.api.deployable import RunProcess
from sealane.base.redaction import Redactor
from sealane.kinds.pulumi.model import PendingOperation, StackStatus
from sealane.kinds.pulumi.source import StackSubject
from sealane.reconciler.orphans import Liveness, Processes


class Keeper(Protocol):
    redactor: Redactor

    async def describe(self, run_id: str, pid: int) -> RunProcess: ...

    async def is_gone(self, process: RunProcess) -> bool: ...

    async def save_processes(self, processes: list[RunProcess]) -> None: ...

    async def save_pending(self, pending: list[PendingOperation]) -> None: ...

    def announce(self, reason: str, message: str, *, warning: bool = False) -> None: ...


class StatusKeeper:
    def __init__(self, subject: StackSubject, processes: Processes) -> None:
        self._subject, self._processes = subject, processes
        self.redactor = subject.reader.redactor

    async def describe(self, run_id: str, pid: int) -> RunProcess:
        return await self._processes.describe(run_id, pid)

    async def is_gone(self, process: RunProcess) -> bool:
        return await self._processes.liveness(process) is Liveness.GONE

    async def save_processes(self, processes: list[RunProcess]) -> None:
        def note(status: StackStatus) -> None:
            status.processes = processes

        await self._subject.checkpoint(note)

    async def save_pending(self, pending: list[PendingOperation]) -> None:
        def note(status: StackStatus) -> None:
            status.pending_operations = pending

        await self._subject.checkpoint(note)

    def announce(self, reason: str, message: str, *, warning: bool = False) -> None:
        self._subject.announce(reason, message, warning=warning)
