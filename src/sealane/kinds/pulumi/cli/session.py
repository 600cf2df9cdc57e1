"""Runs Pulumi commands on one stack. It creates a missing stack, and recovers from our crashes."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from sealane.api.deployable import Obstruction, Run, RunProcess
from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.base.redaction import Redactor
from sealane.kinds.pulumi.cli.command import PulumiCall, PulumiCli
from sealane.kinds.pulumi.cli.file_backend import FileBackend, remove_files
from sealane.kinds.pulumi.cli.locks import LockConflict, StackLock, ran_at
from sealane.kinds.pulumi.cli.plan_parser import holds_data
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.model import Found, PendingOperation
from sealane.kinds.pulumi.run_spec import RunResult, RunSpec
from sealane.reconciler.context import UNLOCKED
from sealane.reconciler.engine import RunControl
from sealane.reconciler.runs.cancel_unlock import obstruction
from sealane.tools.toolbox import Pulumi

PENDING = "pending"
"""The prefix of the obstruction id for pending operations."""
_KEPT_AT_EACH_END = 8
_HISTORY_READ = 50

KeyedHash = Callable[[Any], str]


@dataclass(frozen=True, repr=False)
class StackState:
    """The parts of a stack's state that we use. Its secrets stay encrypted."""

    urns: list[str]
    pending: list[PendingOperation]
    secrets_provider: Json
    needs: Mapping[str, set[str]]
    """Each resource's parent, provider and dependencies, by URN."""
    external: set[str]
    """The resources that the stack only reads, and does not manage."""
    ids: Mapping[str, str | None]
    holding_data: set[str]
    """The resources whose deletion can lose data."""
    written: str = ""
    """When the state was last saved."""

    @property
    def obstructions(self) -> list[Obstruction]:
        """Return the pending operations as one obstruction, because Pulumi clears them all at once.

        They have no ids of their own, so the obstruction's id matches only this version of the
        state.
        """
        listed = ", ".join(f"{each.type} {each.urn}" for each in self.pending)
        description = f"pending since a run was cut short: {listed}"
        return [obstruction(PENDING, (self.written, listed), description)] if listed else []


class RunStore(Protocol):
    """Saves what must survive a crash: in the Stack's status, or in the log of a Job's pod."""

    redactor: Redactor

    async def describe(self, run_id: str, pid: int) -> RunProcess: ...

    async def is_gone(self, process: RunProcess) -> bool: ...

    async def save_processes(self, processes: list[RunProcess]) -> None: ...

    async def save_pending(self, pending: list[PendingOperation]) -> None: ...

    async def save_found(self, found: Found) -> None: ...

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None: ...


class Session:
    def __init__(
        self, store: RunStore, run_spec: RunSpec, run: Run, result: RunResult, keyed_hash: KeyedHash
    ) -> None:
        self.store, self.run_spec, self.run, self.result = store, run_spec, run, result
        self.spec, self.keyed_hash = run_spec.spec, keyed_hash
        self._stack = f"--stack={run_spec.target.stack}"
        self.created = False
        """This run has created the stack."""

    def open(
        self, pulumi: Pulumi, env: Mapping[str, str], workspace: Workspace, control: RunControl
    ) -> None:
        self.workspace = workspace
        self.cli = PulumiCli(pulumi, env, workspace.scratch, control, self._record)
        self._files = FileBackend.at(self.cli.backend, self.run_spec.target)

    async def call(self, *arguments: str, **options: Any) -> PulumiCall:
        """Call Pulumi, and call it again after repairing a `file://` backend that stopped it."""
        while await self._repair_backend(call := await self.cli.call(*arguments, **options)):
            pass
        return call

    async def on_stack(
        self, command: str, *arguments: str, locks: bool = False, **options: Any
    ) -> PulumiCall:
        """Run a command on the stack. Create the stack only if that fails, which saves a call."""
        attempt = self._call_with_lock if locks else self.call
        call = await attempt(command, self._stack, *arguments, **options)
        if call.no_stack and self.run.action == "Apply":
            await self.create()
            call = await attempt(command, self._stack, *arguments, **options)
        return call

    async def state(self) -> StackState | None:
        """Export the stack's state. Return None if the backend has no such stack."""
        file = self.cli.scratch / "state.json"
        call = await self.call("stack", "export", self._stack, f"--file={file}")
        if call.no_stack:
            self._check_may_be_missing()
            return None
        self.cli.check(call, "reading the stack's state", "InitializationFailed")
        return await in_thread(_read_state, file)

    async def outputs(self, *flags: str) -> Json:
        call, printed = await self.cli.capture("stack", "output", self._stack, "--json", *flags)
        # Quote what Pulumi printed only if it cannot include the outputs, which may be secret.
        if b"{" not in printed and not call.ok:
            if await self._repair_backend(call):
                return await self.outputs(*flags)
            raise self.cli.failure(call, "reading the outputs", "NoOutputs")
        with contextlib.suppress(ValueError):
            if call.ok:
                text = f"\n{printed.decode()}"  # A warning may come before the JSON.
                return dict(json.JSONDecoder().raw_decode(text, text.index("\n{") + 1)[0])
        raise TransientError("the stack's outputs were unreadable", reason="NoOutputs")

    async def last_config(self) -> Json:
        """Return the config of the stack's last update. A secret has no value."""
        updates = [each for each in await self.history() or () if each.get("kind") == "update"]
        return dict(updates[0].get("config") or {}) if updates else {}

    async def history(self) -> list[Json] | None:
        """Return the stack's last operations, newest first, or None if there is no such stack."""
        call, printed = await self.cli.capture(
            "stack", "history", self._stack, "--json", f"--page-size={_HISTORY_READ}"
        )
        with contextlib.suppress(ValueError):
            if call.ok:
                text = f"\n{printed.decode()}"  # A warning may come before the JSON.
                return list(json.JSONDecoder().raw_decode(text, text.index("\n[") + 1)[0])
        if call.no_stack:
            return None
        raise self.cli.failure(call, "reading the stack's history", "PreviewFailed")

    async def inspect_state(self) -> StackState | None:
        """Read the state and report its pending operations, or clear them if the user asked."""
        state = await self.state()
        if state and (named := [o for o in state.obstructions if o.id == self.run.unlock]):
            file = self.cli.scratch / "state.json"
            await in_thread(_drop_pending, file)
            call = await self._call_with_lock("stack", "import", self._stack, f"--file={file}")
            self.cli.check(call, "clearing the pending operations")
            self.store.emit_now(UNLOCKED, f"cleared, as asked, what was {named[0].description}")
            state = await self.state()
        await self.save_pending(state)
        return state

    async def save_pending(self, state: StackState | None) -> None:
        """Save the pending operations now, because the next update drops all but the creations."""
        if self.run.left_behind:
            return  # Status lists those of the present target.
        pending = state.pending if state else []
        self.result.pending_obstructions = state.obstructions if state else []
        if pending != self.result.pending:
            self.result.pending = pending
            await self.store.save_pending(pending)
            if pending:
                self.store.emit_now("PendingOperations", describe_pending(pending), warning=True)

    async def remove_own_locks(self) -> bool:
        """Delete our dead runs' lock files. `pulumi cancel` cannot if the stack does not exist."""
        if not (self._files and (dead := await self._dead_processes())):
            return False
        locks = await in_thread(self._files.remove_locks, lambda lock: lock.taken_by_any(dead))
        if locks:
            self._emit_cleared(locks)
        return bool(locks)

    def _check_may_be_missing(self) -> None:
        if self.run_spec.must_exist:
            raise TransientError(
                f"spec.backend: seen from a Job, the backend has no stack {self.spec.stack}, which "
                "was applied earlier; bring its state there. If it is gone for good, create an "
                "empty one with `pulumi stack init`",
                reason="StackNotFound",
            )

    async def create(self) -> None:
        self._check_may_be_missing()
        spec = self.spec
        if spec.use_local_stack_only:
            raise TransientError(
                f"spec.stack: the backend has no stack {spec.stack}; create it, or unset "
                "spec.useLocalStackOnly",
                reason="StackNotFound",
            )
        provider = [f"--secrets-provider={spec.secrets_provider}"] if spec.secrets_provider else []
        call = await self._call_with_lock("stack", "init", self._stack, "--no-select", *provider)
        if call.ok or call.interrupted:
            self.result.reached = True  # A destroy must remove it, even if no update follows.
        self.cli.check(call, "creating the stack", "InitializationFailed")
        self.created = True

    async def remove(self) -> None:
        """Remove the stack from its backend. Pulumi refuses if it has resources."""
        call = await self._call_with_lock("stack", "rm", self._stack, "--yes")
        self.cli.check(call, "removing the stack")

    async def _call_with_lock(self, *arguments: str, **options: Any) -> PulumiCall:
        """Run a command that locks the stack. Retry it after clearing a lock that may go."""
        call = self._track(arguments[0], await self.call(*arguments, **options))
        for clear in (self._clear_requested_lock, self._clear_stale_locks):
            if call.conflict and await clear(call.conflict):
                call = self._track(arguments[0], await self.call(*arguments, **options))
        if call.conflict:
            self.result.locks = [lock.obstruction for lock in call.conflict.locks]
            raise self._conflict_error(call.conflict)
        return call

    def _track(self, command: str, call: PulumiCall) -> PulumiCall:
        """Record whether the call may have changed the stack, or left its lock."""
        result = self.result
        if (call.ok or call.events.started) and command in ("up", "destroy"):
            result.reached = True
            if not self.run.left_behind:
                # The call got the lock, so none of our earlier processes has left one.
                result.processes = []
        if command == "up" and (call.ok or call.interrupted or call.events.touched):
            result.reached = result.wrote = True
        if call.exit.process and (call.interrupted or call.left_lock):
            result.processes = trim_processes([*result.processes, call.exit.process])
        return call

    def _is_requested(self, lock: StackLock) -> bool:
        return lock.obstruction.id == self.run.unlock

    async def _clear_requested_lock(self, conflict: LockConflict) -> bool:
        """Remove the lock that the user named with `sealane unlock`, and nobody else's."""
        if not (named := next(filter(self._is_requested, conflict.locks), None)):
            return False
        if self._files:
            done = bool(await in_thread(self._files.remove_locks, self._is_requested))
        else:
            rest = replace(conflict, locks=[lock for lock in conflict.locks if lock != named])
            alone = rest.all_taken_by(await self._dead_processes())
            done = alone and (await self.call("cancel", "--yes", self._stack)).ok
        if done:
            self.store.emit_now(UNLOCKED, f"cleared, as asked, the lock of {named}")
        return done

    async def _clear_stale_locks(self, conflict: LockConflict) -> bool:
        """`pulumi cancel` removes every lock, so call it only if our dead runs hold them all."""
        if not conflict.all_taken_by(await self._dead_processes()):
            return False
        call = await self.call("cancel", "--yes", self._stack)
        if call.no_stack:
            if await self.remove_own_locks():
                return True
            raise TransientError(
                f"{conflict}, our run that died while creating it. `pulumi cancel` needs a stack, "
                "so delete that lock's file under .pulumi/locks in the backend",
                reason="UpdateConflict",
            )
        self.cli.check(call, "clearing a stale lock")
        self._emit_cleared(conflict.locks)
        return True

    async def _repair_backend(self, call: PulumiCall) -> bool:
        """Remove the half-written files that made the call fail. Return whether there were any."""
        if not (self._files and call.found_damage):
            return False
        damage, dead = await in_thread(self._files.find_damage), await self._dead_processes()
        ours = [
            file
            for file, written in damage.lock_files.items()
            if any(ran_at(process, written) for process in dead)
        ]
        if ours:
            await in_thread(remove_files, ours)
            message = "removed the incomplete lock file of a run of ours that died while writing it"
            self.store.emit_now("StaleLockCleared", message)
        if foreign := [file for file in damage.lock_files if file not in ours]:
            raise TransientError(
                f"the lock file {foreign[0]} is empty or truncated, so Pulumi cannot read it; "
                "delete it if no other Pulumi is running",
                reason="UpdateConflict",
            )
        if damage.attrs_files:
            names = " and ".join(map(str, damage.attrs_files))
            locks = (await in_thread(self._files.locks)).values()
            if live := [k for k in locks if not (k.taken_by_any(dead) or self._is_requested(k))]:
                self.result.locks = [lock.obstruction for lock in live]
                raise TransientError(
                    f"Pulumi cannot read {names}, which is left alone while "
                    f"{LockConflict(live, complete=True)}. If that process is dead, run "
                    "`sealane unlock`, or delete the file, which holds no state",
                    reason="UpdateConflict",
                )
            await in_thread(remove_files, damage.attrs_files)
            message = f"removed {names}: metadata left incomplete by an interrupted write"
            self.store.emit_now("BackendRepaired", message)
        if ours or damage.attrs_files:
            return True
        if hint := await in_thread(self._files.explain_corruption, call.exit.output):
            raise TransientError(f"{hint} ({call.cause()})", reason="InitializationFailed")
        return False

    async def _dead_processes(self) -> list[RunProcess]:
        return [each for each in self.result.processes if await self.store.is_gone(each)]

    def _emit_cleared(self, locks: Sequence[StackLock]) -> None:
        holders = " and ".join(map(str, locks))
        self.store.emit_now("StaleLockCleared", f"cleared the lock of our dead run: {holders}")

    def _conflict_error(self, conflict: LockConflict) -> SealaneError:
        recorded, retry = self.result.processes, self.spec.retry_on_update_conflict
        ours = conflict.all_taken_by(recorded) or (not conflict.locks and bool(recorded))
        if ours:
            hint = "that may be an earlier run of ours, whose end we cannot see"
        elif retry:
            hint = "trying again"
        else:
            hint = "request a run once it is free, or set spec.retryOnUpdateConflict"
        message = f"{conflict}; {hint}. If its holder is dead, run `pulumi cancel`"
        message += " or `sealane unlock`" if conflict.locks else ""
        error = TransientError if ours or retry else TerminalError
        return error(message, reason="UpdateConflict")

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
    """Keep the oldest and the newest records, because a stale lock belongs to one of those."""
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
        {resource["urn"]: resource.get("id") or None for resource in resources},
        {resource["urn"] for resource in resources if holds_data(resource)},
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
