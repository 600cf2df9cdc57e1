"""Performs each operation on a stack. The operator and a Job's pod both run this code."""

import contextlib
import json
from collections.abc import Collection
from typing import Any

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError, TransientError
from sealane.base.redaction import MASK
from sealane.kinds.pulumi import plan
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.event_log import public_outputs
from sealane.kinds.pulumi.cli.prepare import KeyedHash, prepare, prepare_stub
from sealane.kinds.pulumi.cli.session import PENDING, RunStore, Session
from sealane.kinds.pulumi.cli.stack_config import read_encrypted
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.plan import ReadOnlySession
from sealane.kinds.pulumi.run_spec import Operation, RunResult, RunSpec

MAX_OUTPUTS_BYTES = 512 * 1024
TOO_LARGE = "[too large]"
_PYTHON_DYNAMIC_PROVIDER = "pulumi:providers:pulumi-python"


def session_for(
    operation: Operation, store: RunStore, run_spec: RunSpec, run: Run, result: RunResult
) -> Session:
    kind = Session if operation in ("Apply", "Destroy") else ReadOnlySession
    return kind(store, run_spec, run, result)


async def perform(
    operation: Operation,
    session: Session,
    workspace: Workspace,
    keyed_hash: KeyedHash,
    masked_outputs: Collection[str] = (),
) -> Any:
    """Return a run's summary, the changes of a plan or a drift check, or the outputs."""
    if not isinstance(session, ReadOnlySession):
        return await (update if operation == "Apply" else destroy)(session, workspace, keyed_hash)
    match operation:
        case "PlanApply":
            return await plan.plan_update(session, workspace, keyed_hash, masked_outputs)
        case "PlanDestroy":
            return await plan.plan_destroy(session, workspace)
        case "Drift":
            return await plan.find_drift(session, workspace, keyed_hash)
        case _:
            return await plan.reveal_outputs(session, workspace)


async def update(session: Session, workspace: Workspace, keyed_hash: KeyedHash) -> str:
    """Return a summary of the changes."""
    spec, code, result = session.run_spec.spec, session.run_spec.code, session.result
    assert code
    encrypted = await prepare(session, code, workspace, keyed_hash)
    if session.after_crash or session.run.unlock.startswith(PENDING):
        await session.inspect_state()
    repair = session.run_spec.repair
    if options.checks_drift(spec) and not repair:
        await _fail_on_drift(session)
    command = ("preview",) if spec.preview else ("up", "--yes", "--skip-preview")
    flags = (*options.common_flags(spec, session.run.revision), *options.update_flags(spec, repair))
    call = await session.on_stack(*command, *flags, events=True, locks=True)
    result.permalink = call.permalink
    if result.pending or call.events.warns_of_pending:
        with contextlib.suppress(SealaneError):
            await session.save_pending(await session.state())
    if encrypted and (call.ok or call.events.started):
        path = workspace.tree / code.project.stack_file(spec.stack)
        with contextlib.suppress(OSError, KeyError, SealaneError):  # The cache only saves a call.
            workspace.metadata.sealed = await in_thread(read_encrypted, path, code, encrypted)
            await in_thread(workspace.save)
    if not call.ok:
        doing, reason = ("preview", "PreviewFailed") if spec.preview else ("update", "RunFailed")
        raise session.cli.failure(call, f"the {doing}", reason)
    if not spec.preview:
        outputs = call.events.outputs
        outputs = await session.outputs() if outputs is None else outputs
        result.outputs = _fit_outputs(public_outputs(outputs, session.store.redactor))
    return call.events.summary(planned=spec.preview)


async def _fail_on_drift(session: Session) -> None:
    """Fail if there is drift. Only preview, since after a real refresh a retry would find none."""
    flags = options.target_flags(options.targets(session.run_spec.spec))
    call = await session.on_stack(
        "refresh", "--preview-only", "--expect-no-changes", *flags, events=True, locks=True
    )
    if not call.ok and not call.events.errors and "no changes were expected" in call.exit.output:
        raise TransientError(
            f"spec.expectNoRefreshChanges: resources have drifted ({call.events.summary()}); "
            "put them back, or accept them with `pulumi refresh`",
            reason="Drifted",
        )
    if not call.ok:
        raise session.cli.failure(call, "the check for drift")


def _fit_outputs(outputs: Json) -> Json:
    """Replace the largest outputs with a placeholder until the status fits in one object."""
    sizes = {name: len(json.dumps(value)) for name, value in outputs.items()}
    total = sum(sizes.values())
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        if total <= MAX_OUTPUTS_BYTES or sizes[name] <= len(MASK):
            break
        outputs[name], total = TOO_LARGE, total - sizes[name]
    return outputs


def has_copy_of(workspace: Workspace, target: str) -> bool:
    """Whether the working copy is from a run against this target, with its dependencies intact."""
    metadata = workspace.metadata
    paths = [metadata.project_file, *metadata.installed]
    return metadata.target == target and all((workspace.tree / path).exists() for path in paths)


async def destroy(session: Session, workspace: Workspace, keyed_hash: KeyedHash) -> str:
    """Return a summary of the changes."""
    spec = session.run_spec.spec
    has_program = await _use_program(session, workspace, keyed_hash)
    if not has_program:
        await prepare_stub(session, workspace, with_sdk=False)
    state = await session.inspect_state()
    if state is None:
        await session.remove_own_locks()
        return "the stack is already gone"
    urns = [urn for urn in options.targets(spec) if options.matches_any(urn, state.urns)]
    if options.targets(spec) and not urns:
        await session.remove_own_locks()
        return "none of the targets is in the stack"
    if not has_program and any(_PYTHON_DYNAMIC_PROVIDER in urn for urn in state.urns):
        await prepare_stub(session, workspace, with_sdk=True)
    # Keep a stack that has a pending creation, because it is the only record of that resource.
    creating = [each.urn for each in state.pending if each.type == "creating"]
    remove = not (urns or creating or spec.update_template.spec.remove is False)
    call = await session.on_stack(
        *("destroy", "--yes", "--skip-preview", *(["--remove"] if remove else [])),
        *options.common_flags(spec, ""),
        *options.destroy_flags(spec, urns),
        events=True,
        locks=True,
    )
    session.result.permalink = call.permalink
    if not call.ok:
        raise session.cli.failure(call, "the destroy")
    kept = f"; the stack is kept, as it may have created {', '.join(creating)}" if creating else ""
    return call.events.summary() + kept


async def _use_program(session: Session, workspace: Workspace, keyed_hash: KeyedHash) -> bool:
    run_spec = session.run_spec
    if run_spec.code:
        try:
            await prepare(session, run_spec.code, workspace, keyed_hash)
        except SealaneError:
            if options.runs_program(run_spec.spec):
                raise
            return False
        return True
    if has_copy_of(workspace, keyed_hash(run_spec.target.dump())):
        session.cli.directory = (workspace.tree / workspace.metadata.project_file).parent
        return True
    return False
