"""What one run is to do, and what it found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sealane.api.deployable import Obstruction, RunProcess
from sealane.api.model import Json
from sealane.kinds.pulumi.model import PendingOperation, ProjectInfo, StackSpec, StackTarget
from sealane.kinds.pulumi.project import Project
from sealane.sources.snapshot import Snapshot

Operation = Literal["Apply", "Destroy", "PlanApply", "PlanDestroy", "Drift", "Outputs"]


@dataclass(frozen=True, repr=False)
class Code:
    """A program with its config."""

    snapshot: Snapshot
    project: Project
    config: Mapping[str, Any]
    secrets: Mapping[str, str]
    """Both by key with its namespace, as in `project:key`."""


class RecordedTarget(NamedTuple):
    """Where earlier runs wrote."""

    target: StackTarget | None
    project: ProjectInfo | None


@dataclass(frozen=True, repr=False)
class RunSpec:
    spec: StackSpec
    target: StackTarget
    runtime: str
    env: Mapping[str, str]
    """The Stack's own variables, the backend among them."""
    code: Code | None
    """None for a destroy that does without the source."""
    earlier: RecordedTarget
    repair: bool = False
    """It refreshes first, and so puts back what has drifted."""
    in_job: bool = False


@dataclass
class RunResult:
    processes: list[RunProcess]
    """Those that may have left a lock."""
    pending: list[PendingOperation]
    earlier: RecordedTarget
    reached: bool = False
    """The run may have changed the target."""
    outputs: Json | None = field(default=None, repr=False)
    permalink: str = ""
    locks: list[Obstruction] = field(default_factory=list)
    """Those that kept it out."""
    pending_obstructions: list[Obstruction] | None = None
    """For the pending operations. None if the run did not read them."""
