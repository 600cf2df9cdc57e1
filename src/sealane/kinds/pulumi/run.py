"""Performs each operation on a stack. The operator and a Job's pod both run this code."""

import contextlib
import json
from typing import Any

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError, TransientError
from sealane.base.redaction import MASK
from sealane.kinds.pulumi import guard, plan, updates
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.event_log import public_outputs
from sealane.kinds.pulumi.cli.prepare import prepare, prepare_stub, read_encrypted
from sealane.kinds.pulumi.cli.session import PENDING, Session
from sealane.kinds.pulumi.plan import ReadOnlySession
from sealane.kinds.pulumi.run_spec import RunSpec

MAX_OUTPUTS_BYTES = 512 * 1024
TOO_LARGE = "[too large]"
_PYTHON_DYNAMIC_PROVIDER = "pulumi:providers:pulumi-python"


def session_class(run_spec: RunSpec) -> type[Session]:
    return Session if run_spec.operation in ("Apply", "Destroy") else ReadOnlySession


async def perform(session: Session) -> Any:
    """Return a run's summary, the changes of a plan or a drift check, the history or outputs."""
    operation = session.run_spec.operation
    if not isinstance(session, ReadOnlySession):
        return await (_update if operation == "Apply" else _destroy)(session)
    match operation:
        case "PlanApply":
            return await plan.plan_update(session)
        case "PlanDestroy":
            return await plan.plan_destroy(session)
        case "Drift":
            return await plan.find_drift(session)
        case "History":
            await prepare_stub(session, with_sdk=False)
            history = await session.history()
            return None if history is None else [updates.summary(each) for each in history]
        case _:
            await prepare_stub(session, with_sdk=False)
            return await session.outputs("--show-secrets")


async def _update(session: Session) -> str:
    spec, workspace = session.spec, session.workspace
    code, result = session.run_spec.code, session.result
    assert code
    after_crash = bool(result.processes)
    encrypted = await prepare(session, code)
    inspects = after_crash or session.run.unlock.startswith(PENDING)
    state = await session.inspect_state() if inspects else None
    if session.run_spec.unclaimed and not spec.preview:
        if not (inspects or session.created):
            state = await session.state()
        if state is None and not session.created:
            await session.create()
        await guard.claim(session, state)
    repair = session.run_spec.repair
    if options.checks_drift(spec) and not repair:
        await _fail_on_drift(session)
    command = ("preview",) if spec.preview else ("up", "--yes", "--skip-preview")
    flags = (*options.common_flags(spec, session.run), *options.update_flags(spec, repair))
    limit = [] if spec.preview else await guard.constrain_update(session)
    call = await session.on_stack(*command, *flags, *limit, events=True, locks=True)
    result.permalink = call.permalink
    if result.pending or call.events.warns_of_pending:
        with contextlib.suppress(SealaneError):
            await session.save_pending(await session.state())
    if encrypted and (call.ok or call.events.started):
        path = workspace.tree / code.project.stack_file(spec.stack)
        with contextlib.suppress(OSError, KeyError, SealaneError):  # The cache only saves a call.
            workspace.metadata.sealed = await in_thread(read_encrypted, path, code, encrypted)
            await in_thread(workspace.save)
    doing, reason = ("preview", "PreviewFailed") if spec.preview else ("update", "RunFailed")
    if limit and call.exceeded_plan:
        doing, reason = "update differed from its plan, and", guard.PLAN_EXCEEDED
    session.cli.check(call, f"the {doing}", reason)
    if not spec.preview:
        outputs = call.events.outputs
        outputs = await session.outputs() if outputs is None else outputs
        result.outputs = _fit_outputs(public_outputs(outputs, session.store.redactor))
    return call.events.summary(planned=spec.preview)


async def _fail_on_drift(session: Session) -> None:
    """Fail if there is drift. Only preview, since after a real refresh a retry would find none."""
    flags = options.target_flags(options.targets(session.spec))
    call = await session.on_stack(
        "refresh", "--preview-only", "--expect-no-changes", *flags, events=True, locks=True
    )
    if not call.ok and not call.events.errors and "no changes were expected" in call.exit.output:
        raise TransientError(
            f"spec.expectNoRefreshChanges: resources have drifted ({call.events.summary()}); "
            "put them back, or accept them with `pulumi refresh`",
            reason="Drifted",
        )
    session.cli.check(call, "the check for drift")


def _fit_outputs(outputs: Json) -> Json:
    """Replace the largest outputs with a placeholder until the status fits in one object."""
    sizes = {name: len(json.dumps(value)) for name, value in outputs.items()}
    total = sum(sizes.values())
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        if total <= MAX_OUTPUTS_BYTES or sizes[name] <= len(MASK):
            break
        outputs[name], total = TOO_LARGE, total - sizes[name]
    return outputs


async def _destroy(session: Session) -> str:
    spec = session.spec
    has_program = await _use_program(session)
    if not has_program:
        await prepare_stub(session, with_sdk=False)
    state = await session.inspect_state()
    if state is None:
        await session.remove_own_locks()
        return "the stack is already gone"
    urns = [urn for urn in options.targets(spec) if options.matches_any(urn, state.urns)]
    if options.targets(spec) and not urns:
        await session.remove_own_locks()
        return "none of the targets is in the stack"
    if not has_program and any(_PYTHON_DYNAMIC_PROVIDER in urn for urn in state.urns):
        await prepare_stub(session, with_sdk=True)
    # Keep a stack that has a pending creation, because it is the only record of that resource.
    creating = [each.urn for each in state.pending if each.type == "creating"]
    remove = not (urns or creating or spec.update_template.spec.remove is False)
    limit = guard.constrain_destroy(session, state)
    call = await session.on_stack(
        *("destroy", "--yes", "--skip-preview", *(["--remove"] if remove and not limit else [])),
        *options.common_flags(spec),
        *options.destroy_flags(spec, urns),
        *options.target_flags(limit),
        events=True,
        locks=True,
    )
    session.result.permalink = call.permalink
    session.cli.check(call, "the destroy")
    if remove and limit:
        await session.remove()
    kept = f"; the stack is kept, as it may have created {', '.join(creating)}" if creating else ""
    return call.events.summary() + kept


async def _use_program(session: Session) -> bool:
    run_spec, workspace = session.run_spec, session.workspace
    if run_spec.code:
        try:
            await prepare(session, run_spec.code)
        except SealaneError:
            if options.runs_program(run_spec.spec):
                raise
            return False
        return True
    if workspace.is_prepared_for(session.keyed_hash(run_spec.target.dump())):
        session.cli.directory = (workspace.tree / workspace.metadata.project_file).parent
        return True
    return False
