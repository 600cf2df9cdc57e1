"""What a run is to do, and what it found."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from sealane.api.deployable import Obstruction, RunProcess
from sealane.api.model import Json, Record
from sealane.kinds.pulumi.model import PendingOperation, ProjectInfo, StackSpec, StackTarget
from sealane.kinds.pulumi.project import Project
from sealane.sources.snapshot import Snapshot

Operation = Literal["Apply", "Destroy", "PlanApply", "PlanDestroy", "Drift", "Outputs"]


@dataclass(frozen=True, repr=False)
class Code:
    """A Pulumi program with its config."""

    snapshot: Snapshot
    project: Project
    config: Mapping[str, Any]
    secrets: Mapping[str, str]
    """`config` and `secrets` are keyed by the qualified name, as in `project:key`."""


class RecordedTarget(NamedTuple):
    """The stack that earlier runs wrote to."""

    target: StackTarget | None
    project: ProjectInfo | None


@dataclass(frozen=True, repr=False)
class RunSpec:
    spec: StackSpec
    target: StackTarget
    runtime: str
    env: Mapping[str, str]
    """The Stack's own variables, including the backend's URL."""
    code: Code | None
    """None for a destroy that runs without the source."""
    earlier: RecordedTarget
    repair: bool = False
    """Refresh first, so that the update reverts drift."""
    in_job: bool = False
    operation: Operation = "Apply"
    masked_outputs: Collection[str] = ()
    """The outputs whose values a plan must not show."""


class RunResult(Record):
    """A Job's pod reports this, so never change a field's serialized name."""

    processes: list[RunProcess] = Field(default=[], exclude=True)
    """Our processes that may have left a lock."""
    pending: list[PendingOperation] = Field(default=[], exclude=True)
    earlier_target: StackTarget | None = None
    earlier_project: ProjectInfo | None = None
    reached: bool = False
    """The run may have changed the target."""
    outputs: Json | None = Field(default=None, repr=False)
    permalink: str = ""
    locks: list[Obstruction] = Field(default=[])
    """The locks that blocked the run."""
    pending_obstructions: list[Obstruction] | None = Field(default=None, alias="unsettled")
    """None if the run did not read the pending operations."""
