"""An update or a preview."""

import contextlib
import json

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError, TransientError
from sealane.base.redaction import MASK
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.event_log import public_outputs
from sealane.kinds.pulumi.cli.prepare import KeyedHash, prepare
from sealane.kinds.pulumi.cli.session import PENDING, Session
from sealane.kinds.pulumi.cli.stack_config import read_encrypted
from sealane.kinds.pulumi.cli.workspace import Workspace

MAX_OUTPUTS_BYTES = 512 * 1024
TOO_LARGE = "[too large]"


async def update(session: Session, workspace: Workspace, keyed_hash: KeyedHash) -> str:
    """Returns what it changed, in words."""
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
        with contextlib.suppress(OSError, KeyError, SealaneError):  # It only saves a call.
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
    """A real refresh would save the drift, and the retry would then find none."""
    flags = options.target_flags(options.targets(session.run_spec.spec))
    call = await session.on_stack(
        "refresh", "--preview-only", "--expect-no-changes", *flags, events=True, locks=True
    )
    if not call.ok and not call.events.errors and "no changes were expected" in call.output:
        raise TransientError(
            f"spec.expectNoRefreshChanges: resources have drifted ({call.events.summary()}); "
            "put them back, or accept them with `pulumi refresh`",
            reason="Drifted",
        )
    if not call.ok:
        raise session.cli.failure(call, "the check for drift")


def _fit_outputs(outputs: Json) -> Json:
    """Status must fit in one object, or the run's result could never be saved."""
    sizes = {name: len(json.dumps(value)) for name, value in outputs.items()}
    total = sum(sizes.values())
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        if total <= MAX_OUTPUTS_BYTES or sizes[name] <= len(MASK):
            break
        outputs[name], total = TOO_LARGE, total - sizes[name]
    return outputs
