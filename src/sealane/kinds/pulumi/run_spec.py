"""What a run is to do, and what it found."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from sealane.api.deployable import Obstruction, RunProcess
from sealane.api.model import Json, Record
from sealane.kinds.pulumi.model import PendingOperation, StackSpec, StackTarget
from sealane.kinds.pulumi.project import Project
from sealane.sources.snapshot import Snapshot

Operation = Literal["Apply", "Destroy", "PlanApply", "PlanDestroy", "Drift", "Outputs", "History"]


@dataclass(frozen=True, repr=False)
class Code:
    """A Pulumi program with its config."""

    snapshot: Snapshot
    project: Project
    config: Mapping[str, Any]
    secrets: Mapping[str, str]
    """`config` and `secrets` are keyed by the qualified name, as in `project:key`."""


class AllowedChange(Record):
    values: str = ""
    """A digest of the new values that a person approved. If empty, any values are allowed."""
    unknown: list[str] = Field(default=[])
    """The paths that the digest leaves out, because the plan did not know their values."""


class Allowance(Record):
    """What a run that was planned first may do. A Job's request holds this."""

    changes: dict[str, AllowedChange]
    """By a digest of the action and the resource."""
    approved: bool
    take_over: bool
    """The plan was approved, or was checked as a take-over."""


@dataclass(frozen=True, repr=False)
class RunSpec:
    spec: StackSpec
    target: StackTarget
    runtime: str
    env: Mapping[str, str]
    """The Stack's own variables, including the backend's URL."""
    code: Code | None
    """None for a destroy that runs without the source."""
    unclaimed: bool = False
    """This object has deployed nothing to the target, so what is there is someone else's."""
    allowance: Allowance | None = None
    repair: bool = False
    """Refresh first, so that the update reverts drift."""
    in_job: bool = False
    must_exist: bool = False
    """The stack has moved into a Job, so a backend that lacks it is not the one it was in."""
    operation: Operation = "Apply"
    masked_outputs: Collection[str] = ()
    """The outputs whose values a plan must not show."""


class RunResult(Record):
    """A Job's pod reports this, so never change a field's serialized name."""

    processes: list[RunProcess] = Field(default=[], exclude=True)
    """Our processes that may have left a lock."""
    pending: list[PendingOperation] = Field(default=[], exclude=True)
    reached: bool = False
    """The run may have created the stack, or changed its state."""
    wrote: bool = False
    """The run may have deployed something."""
    outputs: Json | None = Field(default=None, repr=False)
    permalink: str = ""
    locks: list[Obstruction] = Field(default=[])
    """The locks that blocked the run."""
    pending_obstructions: list[Obstruction] | None = Field(default=None, alias="unsettled")
    """None if the run did not read the pending operations."""
