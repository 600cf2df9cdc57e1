"""All that Pulumi is asked to do, the same in the operator as in a Job's pod."""

from collections.abc import Collection
from typing import Any, Literal

from sealane.api.deployable import Run
from sealane.kinds.pulumi import plan
from sealane.kinds.pulumi.cli.prepare import KeyedHash
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.destroy import destroy
from sealane.kinds.pulumi.plan import ReadOnlySession
from sealane.kinds.pulumi.run import update
from sealane.kinds.pulumi.run_spec import RunResult, RunSpec
from sealane.kinds.pulumi.run_store import RunStore

Operation = Literal["Apply", "Destroy", "PlanApply", "PlanDestroy", "Drift", "Outputs"]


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
    """A run gives its summary; an inquiry gives changes, or the outputs."""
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
