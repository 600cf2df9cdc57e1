"""A destroy. It works from the state, and uses the source only where that is still at hand."""

import re

from sealane.base.errors import SealaneError
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.prepare import KeyedHash, prepare, prepare_stub
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.cli.workspace import Workspace

_PYTHON_DYNAMIC_PROVIDER = "pulumi:providers:pulumi-python"


def has_copy_of(workspace: Workspace, target: str) -> bool:
    """Whether the working copy is that of a run against this target, with its dependencies."""
    metadata = workspace.metadata
    paths = [metadata.project_file, *metadata.installed]
    return metadata.target == target and all((workspace.tree / path).exists() for path in paths)


async def destroy(session: Session, workspace: Workspace, keyed_hash: KeyedHash) -> str:
    """Returns what it changed, in words."""
    spec = session.run_spec.spec
    has_program = await _use_program(session, workspace, keyed_hash)
    if not has_program:
        await prepare_stub(session, workspace, with_sdk=False)
    state = await session.inspect_state()
    if state is None:
        await session.remove_own_locks()
        return "the stack is already gone"
    urns = [urn for urn in options.targets(spec) if matches_any(urn, state.urns)]
    if options.targets(spec) and not urns:
        await session.remove_own_locks()
        return "none of the targets is in the stack"
    if not has_program and any(_PYTHON_DYNAMIC_PROVIDER in urn for urn in state.urns):
        await prepare_stub(session, workspace, with_sdk=True)
    # The stack is the only record of a creation that was cut short, so it stays while there is one.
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


def matches_any(target: str, urns: list[str]) -> bool:
    """Pulumi refuses a target that names nothing, as one does after half a destroy."""
    pattern = re.escape(target).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
    return any(re.fullmatch(pattern, urn) for urn in urns)
