"""Where a session notes what must outlast it. In the operator, that is the Stack's status."""

from typing import Protocol

from sealane.api.deployable import RunProcess
from sealane.base.redaction import Redactor
from sealane.kinds.pulumi.model import PendingOperation, StackStatus
from sealane.kinds.pulumi.source import Context
from sealane.reconciler.orphans import Liveness, Processes


class RunStore(Protocol):
    redactor: Redactor

    async def describe(self, run_id: str, pid: int) -> RunProcess: ...

    async def is_gone(self, process: RunProcess) -> bool: ...

    async def save_processes(self, processes: list[RunProcess]) -> None: ...

    async def save_pending(self, pending: list[PendingOperation]) -> None: ...

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None: ...


class StatusRunStore:
    def __init__(self, ctx: Context, processes: Processes) -> None:
        self._ctx, self._processes = ctx, processes
        self.redactor = ctx.reader.redactor

    async def describe(self, run_id: str, pid: int) -> RunProcess:
        return await self._processes.describe(run_id, pid)

    async def is_gone(self, process: RunProcess) -> bool:
        return await self._processes.liveness(process) is Liveness.GONE

    async def save_processes(self, processes: list[RunProcess]) -> None:
        def note(status: StackStatus) -> None:
            status.processes = processes

        await self._ctx.checkpoint(note)

    async def save_pending(self, pending: list[PendingOperation]) -> None:
        def note(status: StackStatus) -> None:
            status.pending_operations = pending

        await self._ctx.checkpoint(note)

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None:
        self._ctx.emit_now(reason, message, warning=warning)
