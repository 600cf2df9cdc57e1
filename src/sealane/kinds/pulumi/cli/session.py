"""Calls about one stack. They create it when it is missing, and get past our own stale locks."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sealane.api.deployable import Obstruction, Run, RunProcess
from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.kinds.pulumi.cli.command import PulumiCall, PulumiCli
from sealane.kinds.pulumi.cli.locks import (
    LockConflict,
    StackLock,
    remove_chosen,
    remove_lock_files,
    remove_unwritten,
)
from sealane.kinds.pulumi.model import PendingOperation
from sealane.kinds.pulumi.run_spec import RunResult, RunSpec
from sealane.kinds.pulumi.run_store import RunStore
from sealane.reconciler.cancel_unlock import obstruction
from sealane.reconciler.context import UNLOCKED
from sealane.reconciler.engine import RunControl
from sealane.tools.toolbox import Pulumi

PENDING = "pending"
"""How the id of pending operations begins."""
_KEPT_AT_EACH_END = 8


@dataclass(frozen=True, repr=False)
class StackState:
    """What we need of a stack's state. Its secrets stay encrypted."""

    urns: list[str]
    pending: list[PendingOperation]
    secrets_provider: Json
    needs: Mapping[str, set[str]]
    """By URN: its parent, its provider and its dependencies."""
    external: set[str]
    """Those that are only read."""
    written: str = ""
    """When it was last saved."""

    @property
    def obstructions(self) -> list[Obstruction]:
        """Pulumi clears pending operations only all at once, so they are one obstruction.

        They have no identity of their own, so the id fits only this very version of the state.
        """
        listed = ", ".join(f"{each.type} {each.urn}" for each in self.pending)
        description = f"pending since a run was cut short: {listed}"
        return [obstruction(PENDING, (self.written, listed), description)] if listed else []


class Session:
    def __init__(self, store: RunStore, run_spec: RunSpec, run: Run, result: RunResult) -> None:
        self.store, self.run_spec, self.run, self.result = store, run_spec, run, result
        self._stack = f"--stack={run_spec.target.stack}"
        self.cli: PulumiCli
        self.after_crash = bool(result.processes)

    def open(
        self, pulumi: Pulumi, env: Mapping[str, str], scratch: Path, control: RunControl
    ) -> None:
        self.cli = PulumiCli(pulumi, env, scratch, control, self._record)

    async def on_stack(
        self,
        *arguments: str,
        events: bool = False,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        locks: bool = False,
    ) -> PulumiCall:
        """Tries first and creates the stack after, so that an existing stack costs one call."""

        async def attempt() -> PulumiCall:
            command = (arguments[0], self._stack, *arguments[1:])
            if locks:
                return await self._locking(*command, events=events)
            return await self.cli.call(*command, events=events, stdin=stdin, env=env)

        call = await attempt()
        if call.no_stack and self.run.action == "Apply":
            await self._create()
            call = await attempt()
        return call

    async def state(self) -> StackState | None:
        """None if the backend has no such stack."""
        file = self.cli.scratch / "state.json"
        call = await self.cli.call("stack", "export", self._stack, f"--file={file}")
        if call.no_stack:
            return None
        if not call.ok:
            raise self.cli.failure(call, "reading the stack's state", "InitializationFailed")
        return await in_thread(_read_state, file)

    async def outputs(self, *flags: str) -> Json:
        call, text = await self.cli.capture("stack", "output", self._stack, "--json", *flags)
        # What it printed is quoted only if it cannot be the outputs themselves.
        if "{" not in text and not call.ok:
            raise self.cli.failure(call, "reading the outputs", "NoOutputs")
        with contextlib.suppress(ValueError):
            if call.ok:
                # A warning may come before them.
                return dict(json.JSONDecoder().raw_decode(text, f"\n{text}".index("\n{"))[0])
        raise TransientError("the stack's outputs were unreadable", reason="NoOutputs")

    async def inspect_state(self) -> StackState | None:
        """The state, less the pending operations that this run is asked to clear."""
        state = await self.state()
        if state and (named := [o for o in state.obstructions if o.id == self.run.unlock]):
            file = self.cli.scratch / "state.json"
            await in_thread(_drop_pending, file)
            call = await self._locking("stack", "import", self._stack, f"--file={file}")
            if not call.ok:
                raise self.cli.failure(call, "clearing the pending operations")
            self.store.emit_now(UNLOCKED, f"cleared, as asked, what was {named[0].description}")
            state = await self.state()
        await self.save_pending(state)
        return state

    async def save_pending(self, state: StackState | None) -> None:
        """Saved at once, since the update that follows makes Pulumi forget all but creations."""
        pending = state.pending if state else []
        self.result.pending_obstructions = state.obstructions if state else []
        if pending != self.result.pending:
            self.result.pending = pending
            await self.store.save_pending(pending)
            if pending:
                self.store.emit_now("PendingOperations", describe_pending(pending), warning=True)

    async def remove_own_locks(self) -> bool:
        """For a lock that outlives its stack or precedes it, which `pulumi cancel` cannot reach."""
        dead, stack = await self._dead(), self.run_spec.target.stack
        locks = await in_thread(remove_lock_files, self.cli.backend, stack, dead) if dead else []
        if locks:
            self._announce_cleared(locks)
        return bool(locks)

    async def _create(self) -> None:
        spec = self.run_spec.spec
        if spec.use_local_stack_only:
            raise TransientError(
                f"spec.stack: the backend has no stack {spec.stack}; create it, or unset "
                "spec.useLocalStackOnly",
                reason="StackNotFound",
            )
        provider = [f"--secrets-provider={spec.secrets_provider}"] if spec.secrets_provider else []
        call = await self._locking("stack", "init", self._stack, "--no-select", *provider)
        if (call.ok or call.interrupted) and not self.result.earlier.target:
            self.result.reached = True  # It is ours to remove, even if no update follows.
        if not call.ok:
            raise self.cli.failure(call, "creating the stack", "InitializationFailed")

    async def _locking(self, *arguments: str, events: bool = False) -> PulumiCall:
        call = await self._noting_lock(*arguments, events=events)
        if call.unreadable_lock and await self._clear_unwritten():
            call = await self._noting_lock(*arguments, events=events)
        for clear in (self._unlock, self._clear):
            if call.conflict and await clear(call.conflict):
                call = await self._noting_lock(*arguments, events=events)
        if call.conflict:
            self.result.locks = [lock.obstruction for lock in call.conflict.locks]
            raise self._refusal(call.conflict)
        return call

    async def _noting_lock(self, *arguments: str, events: bool) -> PulumiCall:
        call = await self.cli.call(*arguments, events=events)
        result = self.result
        if (call.ok or call.events.started) and arguments[0] in ("up", "destroy"):
            # It got the lock, so no earlier process of ours has left one.
            result.processes, result.reached = [], True
        elif call.interrupted and arguments[0] == "up":
            result.reached = True
        if call.interrupted or call.left_lock:
            result.processes = trim_processes([*result.processes, call.process])
        return call

    async def _unlock(self, conflict: LockConflict) -> bool:
        """Removes the lock that a person has named, and none of anyone else's beside it."""

        def is_named(lock: StackLock) -> bool:
            return lock.obstruction.id == self.run.unlock

        if not (named := next(filter(is_named, conflict.locks), None)):
            return False
        if self.cli.backend.startswith("file://"):
            done = bool(
                await in_thread(
                    remove_chosen, self.cli.backend, self.run_spec.target.stack, is_named
                )
            )
        else:
            rest = LockConflict(
                [lock for lock in conflict.locks if lock != named], conflict.complete
            )
            alone = rest.all_taken_by(await self._dead())
            done = alone and (await self.cli.call("cancel", "--yes", self._stack)).ok
        if done:
            self.store.emit_now(UNLOCKED, f"cleared, as asked, the lock of {named}")
        return done

    async def _clear(self, conflict: LockConflict) -> bool:
        """`pulumi cancel` removes every lock, so every one must be provably dead, and ours."""
        if not conflict.all_taken_by(await self._dead()):
            return False
        call = await self.cli.call("cancel", "--yes", self._stack)
        if call.no_stack:
            if await self.remove_own_locks():
                return True
            raise TransientError(
                f"{conflict}, our run that died while creating it. `pulumi cancel` needs a stack, "
                "so delete that lock's file under .pulumi/locks in the backend",
                reason="UpdateConflict",
            )
        if not call.ok:
            raise self.cli.failure(call, "clearing a stale lock")
        self._announce_cleared(conflict.locks)
        return True

    async def _clear_unwritten(self) -> bool:
        backend, stack = self.cli.backend, self.run_spec.target.stack
        removed, others = await in_thread(remove_unwritten, backend, stack, await self._dead())
        if removed:
            why = "removed the empty lock file of a run of ours that died as it took its lock"
            self.store.emit_now("StaleLockCleared", why)
        if others:
            raise TransientError(
                f"the lock file {others[0]} is empty, so Pulumi cannot read it; delete it",
                reason="UpdateConflict",
            )
        return bool(removed)

    async def _dead(self) -> list[RunProcess]:
        return [each for each in self.result.processes if await self.store.is_gone(each)]

    def _announce_cleared(self, locks: Sequence[StackLock]) -> None:
        holders = " and ".join(map(str, locks))
        self.store.emit_now("StaleLockCleared", f"cleared the lock of our dead run: {holders}")

    def _refusal(self, conflict: LockConflict) -> SealaneError:
        recorded = self.result.processes
        ours = conflict.all_taken_by(recorded) or (not conflict.locks and bool(recorded))
        if ours:
            hint = "that may be an earlier run of ours, whose end we cannot see"
        elif self.run_spec.spec.retry_on_update_conflict:
            hint = "trying again"
        else:
            hint = "request a run once it is free, or set spec.retryOnUpdateConflict"
        message = f"{conflict}; {hint}. If its holder is dead, run `pulumi cancel`"
        message += " or `sealane unlock`" if conflict.locks else ""
        retries = ours or self.run_spec.spec.retry_on_update_conflict
        return (TransientError if retries else TerminalError)(message, reason="UpdateConflict")

    async def _record(self, pid: int) -> RunProcess:
        process = await self.store.describe(self.run.id, pid)
        await self.store.save_processes(trim_processes([*self.result.processes, process]))
        return process


def describe_pending(pending: list[PendingOperation]) -> str:
    listed = ", ".join(f"{each.type} {each.urn}" for each in pending)
    return (
        f"a run was cut short while {listed}. Check whether that took effect, then settle it with "
        "`pulumi refresh --import-pending-creates` or `--clear-pending-creates`, and request a run"
    )


def trim_processes(processes: list[RunProcess]) -> list[RunProcess]:
    """A stale lock is the oldest suspect's, or else that of one of the newest."""
    return processes[:_KEPT_AT_EACH_END] + processes[_KEPT_AT_EACH_END:][-_KEPT_AT_EACH_END:]


def _read_state(file: Path) -> StackState:
    deployment = json.loads(file.read_bytes()).get("deployment") or {}
    resources = deployment.get("resources") or []
    return StackState(
        [resource["urn"] for resource in resources],
        [
            PendingOperation(urn=each["resource"]["urn"], type=each["type"])
            for each in deployment.get("pending_operations") or []
        ],
        deployment.get("secrets_providers") or {},
        {resource["urn"]: _needs(resource) for resource in resources},
        {resource["urn"] for resource in resources if resource.get("external")},
        (deployment.get("manifest") or {}).get("time", ""),
    )


def _drop_pending(file: Path) -> None:
    state = json.loads(file.read_bytes())
    del state["deployment"]["pending_operations"]
    file.write_text(json.dumps(state))


def _needs(resource: Json) -> set[str]:
    provider = resource.get("provider", "").rpartition("::")[0]
    others = (resource.get("parent", ""), resource.get("deletedWith", ""), provider)
    return {*others, *(resource.get("dependencies") or ())}
