"""The planner's input, `SequenceSnapshot`, and its output, `Decision`. Times are epoch seconds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from sealane.api.deployable import LapseReason
from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.base.key import Key
from sealane.fleet.maintenance.calendar import ALWAYS, Calendar, Change


@dataclass(frozen=True)
class StageRules:
    name: str
    soak: float = 0
    max_concurrency: int | str = "100%"
    max_failures: int | str = 0
    deadline: float | None = None
    require_approval: bool = False
    allow_empty: bool = False
    check_interval: float | None = None
    """The longest interval among the stage's checks. None if it has no checks."""


class Connectivity(Enum):
    UNKNOWN = "unknown"
    """The operator has not tried to reach the cluster yet."""
    PROVISIONING = "provisioning"
    """The operator has tried, and has never reached it."""
    UP = "up"
    DOWN = "down"


@dataclass(frozen=True, slots=True)
class Member:
    """A cluster, with the index of the stage that it belongs to."""

    name: str
    stage: int
    connectivity: Connectivity = Connectivity.UP
    calendar: Calendar = ALWAYS
    error: str = ""
    """Why the cluster is unreachable."""
    since: float = 0
    """When it was found to be unreachable."""


class ChildPhase(Enum):
    """What the state of a child, or of a cluster in an upgrade, means for a rollout."""

    PROGRESSING = "progressing"
    """It is applying the change, or is not healthy. The stage's deadline runs."""
    HELD = "held"
    """It waits for a dependency or a user, so no deadline runs."""
    READY = "ready"
    RERUNNING = "rerunning"
    """It was Ready with this spec and is running it again, as in a resync. It counts as healthy."""
    FAILED = "failed"


HEALTHY = (ChildPhase.READY, ChildPhase.RERUNNING)


class Lapse(NamedTuple):
    """An entry of a child's `status.lapses`."""

    reason: LapseReason
    start: float
    """The earliest time at which it may have begun."""
    found: float
    end: float = math.inf
    message: str = ""


@dataclass(frozen=True, slots=True)
class ClusterProgress:
    """Which rollout one cluster has, and how it is doing. For a release, this is the child."""

    number: int
    """The number of the rollout that was last written to the cluster."""
    phase: ChildPhase
    written: float = 0
    since: float = 0
    """When the deadline starts: at the last write or edit, or on leaving READY or HELD."""
    message: str = ""
    suspended: bool = False
    needs_user: bool = False
    guarded: bool = False
    """The last write was a rollback, which waits for approval because it would destroy data."""
    really_deploys: bool = True
    """False if the child only previews or renders, and so does not test the change."""
    undoes: int = 0
    """The number of the rollout that the last write rolled back."""
    object: Key | None = None
    """The object that `message` describes."""
    unknown: bool = False
    """It is not healthy only because of an outage elsewhere, which says nothing of the change."""
    lapses: tuple[Lapse, ...] = ()
    applied: bool = False
    """The last write has reached the cluster in full. This says so even if it is not healthy."""
    runs: str = ""
    """What the cluster was last known to run, for messages."""


class Verdict(Enum):
    """From best to worst."""

    PASS = "pass"
    UNKNOWN = "unknown"
    """A check has no data, or the confirmation could not reach the cluster."""
    NO_PASS = "no pass"
    """A check has failed, fewer times than its threshold."""
    FAIL = "fail"


@dataclass(frozen=True, slots=True)
class CheckResult:
    """The result of probing one cluster for one rollout."""

    verdict: Verdict
    message: str = ""
    since: float = 0
    """When the verdict last changed."""
    confirmed: float = -1
    """When the last confirmation began: a fresh test of the API server, child and every check."""
    check: str = ""
    """The name of the check that did not pass."""


@dataclass(frozen=True, slots=True)
class Blocker:
    """Why a rollout cannot be written to a cluster."""

    reason: str
    message: str
    needs_user: bool = False
    permanent: bool = False
    """This rollout can never go to the cluster, but a later one may."""
    object: Key | None = None
    """The object that the cluster waits for."""
    until: float | None = None


@dataclass(frozen=True)
class PlannedRollout:
    """One Rollout. Its functions take a cluster's name, and are called for few of the clusters."""

    name: str
    spec: RolloutSpec
    status: RolloutStatus
    label: str = ""
    """Its revision or version, for messages."""
    blocker: Callable[[str], Blocker | None] = lambda cluster: None
    check_results: Mapping[str, CheckResult] = field(default_factory=dict)
    progress: Callable[[str], ClusterProgress | None] | None = None
    """Replaces the queue's `progress` in an upgrade, where versions count and numbers do not."""
    change: Callable[[str], Change] = lambda cluster: "RELEASE"
    """The type of change, which decides the maintenance exclusions that apply."""
    watched: bool = True
    """This operator saved its stage's `checkedTime`, and has not lost the hub since."""

    @property
    def number(self) -> int:
        return self.spec.number


@dataclass(frozen=True)
class RolloutQueue:
    """Rollouts that change the same thing, such as one release, and so must keep their order."""

    name: str
    rollouts: Sequence[PlannedRollout]
    members: Sequence[Member]
    progress: Mapping[str, ClusterProgress]
    """By cluster."""
    needs_cluster: bool = True
    """False for a kind that runs without reaching the cluster, and so may be what provisions it."""
    suspended: bool = False
    upgrades: bool = False
    """These are Kubernetes upgrades: never rolled back, and never concurrent on one cluster."""
    deadline: float = 3600.0
    """The deadline for a stage that sets none."""


@dataclass(frozen=True)
class SequenceSnapshot:
    """One RolloutSequence, with its clusters and rollouts."""

    stages: Sequence[StageRules]
    queues: Sequence[RolloutQueue]
    layout: str = ""
    """A digest of the stages. A change of it cancels the active rollouts."""
    on_failure: Literal["Halt", "Rollback"] = "Halt"
    claimed: Mapping[str, bool] = field(default_factory=dict)
    """The clusters that other sequences are writing to. True if the write is an upgrade."""
    started_at: float = -math.inf
    """Since when this operator has had the hub without a break. Older status may be stale."""
    namespace: str = ""
    forecast: bool = False
    """The time is virtual, so soaks need not record that they are watched."""


@dataclass(frozen=True, slots=True)
class Write:
    """An instruction to write the rollout with this number to a cluster."""

    queue: str
    cluster: str
    number: int
    undoes: int = 0


@dataclass(frozen=True, slots=True)
class Probe:
    """An instruction to keep running a stage's checks on a cluster. Without it, results go."""

    rollout: str
    cluster: str
    confirm_after: float | None = None
    """Also run a confirmation that begins no earlier than this."""


@dataclass
class Decision:
    statuses: dict[str, RolloutStatus] = field(default_factory=dict)
    """By the Rollout's name, oldest first. They are saved before any write is made."""
    writes: list[Write] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    claimed: dict[str, bool] = field(default_factory=dict)
    """`SequenceSnapshot.claimed`, plus the clusters of `writes`."""
    requeue_at: float | None = None
    """When to decide again, even if nothing has changed."""

    def requeue_by(self, time: float) -> None:
        self.requeue_at = time if self.requeue_at is None else min(self.requeue_at, time)
