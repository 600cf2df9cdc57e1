"""Read-only operations: a plan, and a drift check."""

import contextlib
import os
import secrets
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from sealane.api.deployable import RunProcess
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.base.files import private_dir
from sealane.kinds.pulumi.backend import BACKEND, folder_of, short_name
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.command import PulumiCall
from sealane.kinds.pulumi.cli.event_log import ROOT
from sealane.kinds.pulumi.cli.plan_parser import (
    Steps,
    is_listed,
    mask_random_values,
    name_of,
    planned_changes,
    read_changed_keys,
    read_steps,
    restoring_changes,
    unstated_config,
)
from sealane.kinds.pulumi.cli.prepare import SettingsFile, prepare, prepare_stub
from sealane.kinds.pulumi.cli.session import Session, StackState
from sealane.kinds.pulumi.run_spec import Code
from sealane.reconciler.changes import Change, is_destructive

_REFRESH_TAKES_NO_LOCK = (3, 229, 0)
_PASSPHRASE = "PULUMI_CONFIG_PASSPHRASE"


@dataclass(frozen=True, repr=False)
class Preview:
    steps: Steps
    changes: list[Change]
    file: Path
    """Pulumi's update plan."""


class ReadOnlySession(Session):
    """Saves nothing in status, and creates a missing stack only in a temporary backend."""

    stack_is_missing = False

    async def _record(self, pid: int) -> RunProcess:
        return await self.store.describe(self.run.id, pid)

    async def create(self) -> None:
        if not self.spec.use_local_stack_only:
            self.stack_is_missing, home = True, private_dir(self.cli.scratch / "backend")
            await in_thread(_link_stacks, self.cli.backend, home)
            self.cli.env[BACKEND] = f"file://{home}"
            if self.cli.backend.startswith("http") and f"{_PASSPHRASE}_FILE" not in self.cli.env:
                # Pulumi Cloud needs no passphrase, but the temporary `file://` backend does.
                self.cli.env.setdefault(_PASSPHRASE, secrets.token_hex())
            self._files = None
            self._stack = f"--stack={short_name(self.run_spec.target.stack)}"
        await super().create()


async def plan_update(session: ReadOnlySession) -> list[Change]:
    code = session.run_spec.code
    assert code
    async with _prepared(session, applied=False):
        first = await _preview_apart(session)
        changes, lost = first.changes, list[Change]()
        if session.run_spec.unclaimed and not first.steps.is_new_stack:
            lost = await _lost_config(session, code, first.steps)
        # An approval needs the same plan twice, so find the values that are new each time.
        may_wait = lost or is_destructive(changes) or session.spec.approval == "Always"
        if first.steps.may_autoname or (may_wait and any(each.fields for each in changes)):
            changes = mask_random_values(changes, (await _preview_apart(session)).changes)
        changes += lost
    # Tie the approval to the stack's config file, because a changed secret in it shows nowhere
    # else.
    settings = code.snapshot.files.get(code.project.stack_file(session.run_spec.target.stack))
    return [
        replace(each, unshown=[each.unshown, settings])
        if any(field.secret for field in each.fields)
        else each
        for each in changes
    ]


async def plan_destroy(session: ReadOnlySession) -> list[Change]:
    """Plan from the state alone, which needs neither the source nor a provider."""
    await prepare_stub(session, with_sdk=False)
    state = await session.state()
    return deletions(state, options.targets(session.spec)) if state else []


def deletions(state: StackState, targets: list[str]) -> list[Change]:
    deleted = _targeted(state, targets)
    return [
        Change("Delete", name_of(urn), unshown=state.ids[urn], holds_data=urn in state.holding_data)
        for urn in state.urns
        if urn in deleted and is_listed(urn)
    ]


async def find_drift(session: ReadOnlySession) -> list[Change]:
    target = session.run_spec.target
    lockless = session.cli.version >= _REFRESH_TAKES_NO_LOCK
    command = ("refresh", "--preview-only") if lockless else ("preview", "--refresh")
    flags = options.target_flags(options.targets(session.spec))
    async with _prepared(session, applied=True):
        call = await session.on_stack(*command, *flags, "--suppress-outputs", events=True)
    if session.stack_is_missing:
        return [Change("Create", f"{ROOT} {target.project}-{short_name(target.stack)}")]
    session.cli.check(call, "the refresh")
    return restoring_changes(await _steps_of(call))


@contextlib.asynccontextmanager
async def _prepared(session: Session, *, applied: bool) -> AsyncIterator[None]:
    """Prepare the working copy that runs use, because its paths may appear in resource inputs."""
    metadata, code = session.workspace.metadata, session.run_spec.code
    assert code
    encrypted = metadata.sealed
    try:
        await prepare(session, code)
        yield
    finally:
        # A destroy must not mistake a program that was only planned for the one that was applied.
        metadata.sealed, metadata.target = encrypted, metadata.target if applied else ""
        await in_thread(session.workspace.save)


async def preview(session: Session) -> Preview:
    spec, run_spec, saved = session.spec, session.run_spec, session.cli.scratch / "plan.json"
    flags = (*options.common_flags(spec), *options.plan_flags(spec, run_spec.repair))
    call = await session.on_stack("preview", *flags, f"--save-plan={saved}", events=True)
    session.cli.check(call, "the preview", "PreviewFailed")
    steps = await _steps_of(call)
    changed_keys = await in_thread(read_changed_keys, saved)
    changes = await in_thread(planned_changes, steps, changed_keys, run_spec.masked_outputs)
    return Preview(steps, changes, saved)


async def _preview_apart(session: ReadOnlySession) -> Preview:
    """Preview, and explain a failure that the temporary backend may have caused."""
    try:
        return await preview(session)
    except TransientError as error:
        if session.stack_is_missing and not session.cli.backend.startswith("file://"):
            error.message += (
                "; the stack does not exist, so it was planned apart from its backend: if it reads "
                "other stacks or environments, create it with `pulumi stack init`"
            )
        raise


async def _lost_config(session: Session, code: Code, steps: Steps) -> list[Change]:
    """Return the config that someone gave the stack, and that this update drops or resets."""
    path = session.workspace.tree / code.project.stack_file(session.run_spec.target.stack)
    stated = code.project.qualify(SettingsFile(path).values.get("config") or {})
    fields = unstated_config(await session.last_config(), steps.config, stated)
    return [Change("Update", "config", fields, holds_data=False, unasked=True)] if fields else []


async def _steps_of(call: PulumiCall) -> Steps:
    """Reject an incomplete log. Pulumi ignores write errors, and half a plan looks harmless."""
    if not call.events.complete:
        raise TransientError(
            "Pulumi's log of events is incomplete; check the cache's free space",
            reason="PreviewFailed",
        )
    return await in_thread(read_steps, call.event_file)


def _targeted(state: StackState, targets: list[str]) -> set[str]:
    """Return the targets and their dependents. Pulumi either destroys those too, or refuses."""
    deleted = set[str]()
    for urn in state.urns:  # The state lists a resource after its dependencies.
        named = not targets or any(options.matches_any(target, [urn]) for target in targets)
        if named or deleted & state.needs[urn]:
            deleted.add(urn)
    return deleted - state.external


def _link_stacks(backend: str, home: Path) -> None:
    """Link the real backend's stacks into the temporary one, for a StackReference to find."""
    folder = folder_of(backend)
    if folder and ((real := folder.expanduser() / ".pulumi") / "stacks").is_dir():
        shutil.copytree(real / "stacks", home / ".pulumi/stacks", copy_function=os.symlink)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(real / "meta.yaml", home / ".pulumi")
