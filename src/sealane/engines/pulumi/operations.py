"""All that Pulumi is asked to do, the same in the operator as in a Job's pod."""

from collections.abc import Collection
from typing import Any, Literal

from sealane.api.deployable import Run
from sealane.engines.pulumi import inquiry
from sealane.engines.pulumi.destroy import destroy
from sealane.engines.pulumi.inquiry import ReadOnlySession
from sealane.engines.pulumi.keeper import Keeper
from sealane.engines.pulumi.prepare import Keyed
from sealane.engines.pulumi.session import Session
from sealane.engines.pulumi.update import update
from sealane.engines.pulumi.work import Findings, Work
from sealane.engines.pulumi.workspace import Workspace

Operation = Literal["Apply", "Destroy", "PlanApply", "PlanDestroy", "Drift", "Outputs"]


def session_for(
    operation: Operation, keeper: Keeper, work: Work, run: Run, findings: Findings
) -> Session:
    kind = Session if operation in ("Apply", "Destroy") else ReadOnlySession
    return kind(keeper, work, run, findings)


async def perform(
    operation: Operation,
    session: Session,
    workspace: Workspace,
    keyed: Keyed,
    masked_outputs: Collection[str] = (),
) -> Any:
    """A run gives its summary; an inquiry gives changes, or the outputs."""
    if not isinstance(session, ReadOnlySession):
        return await (update if operation == "Apply" else destroy)(session, workspace, keyed)
    match operation:
        case "PlanApply":
            return await inquiry.plan_update(session, workspace, keyed, masked_outputs)
        case "PlanDestroy":
            return await inquiry.plan_destroy(session, workspace)
        case "Drift":
            return await inquiry.find_drift(session, workspace, keyed)
        case _:
            return await inquiry.reveal_outputs(session, workspace)
