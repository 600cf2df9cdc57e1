"""What the planner is told, and what it answers. Times are seconds since the epoch."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, TypeVar

from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.fleet.maintenance.calendar import ALWAYS, Calendar, Change

V = TypeVar("V")


class LazyMapping(Mapping[str, V]):
    """By cluster. The planner asks about few of them, so only those are worked out."""

    def __init__(self, find: Callable[[str], V | None]) -> None:
        self._find = find

    def get(self, cluster: str, default: Any = None) -> Any:
        return self._find(cluster) or default

    def __getitem__(self, cluster: str) -> V:
        if (found := self._find(cluster)) is None:
            raise KeyError(cluster)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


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
    """The longest of its checks' intervals. None if it has no checks."""


class Connectivity(Enum):
    UNKNOWN = "unknown"
    """Not tried yet."""
    PROVISIONING = "provisioning"
    """Tried, and never yet reached."""
    UP = "up"
    DOWN = "down"


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    stage: int
    connectivity: Connectivity = Connectivity.UP
    calendar: Calendar = ALWAYS
    error: str = ""
    """Why it is not reached."""


class ChildPhase(Enum):
    RUNNING = "running"
    """Taking the change, or not healthy yet."""
    HELD = "held"
    """Waits for a dependency or a person, so no deadline runs."""
    READY = "ready"
    RERUNNING = "rerunning"
    """Was ready with this very spec, and runs it again, as for a resync."""
    FAILED = "failed"


HEALTHY = (ChildPhase.READY, ChildPhase.RERUNNING)


@dataclass(frozen=True, slots=True)
class ClusterProgress:
    """What one cluster has of one lane: for a release, its child."""

    number: int
    """The rollout that it was last given."""
    phase: ChildPhase
    written: float = 0
    since: float = 0
    """When it was written or edited, or last stopped being ready or held, whichever is later."""
    message: str = ""
    suspended: bool = False
    needs_person: bool = False
    deploys: bool = True
    """False if it only previews or renders, and so tests nothing."""
    undoes: int = 0
    """The rollout that the last write took back."""


class Verdict(Enum):
    PASS = "pass"
    NO_PASS = "no pass"
    """No data, or fewer bad answers than the threshold."""
    FAIL = "fail"


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What probing one cluster for one rollout has shown."""

    verdict: Verdict
    message: str = ""
    since: float = 0
    """When the verdict became what it is."""
    confirmed: float = -1
    """When the last full look began: at the API server, the child's health and every check."""


@dataclass(frozen=True, slots=True)
class Blocker:
    """Why a cluster cannot be given a rollout."""

    reason: str
    message: str
    needs_person: bool = False
    permanent: bool = False
    """No child can be made from this rollout, so the cure may be a later one."""


@dataclass(frozen=True)
class PlannedRollout:
    """One Rollout."""

    name: str
    spec: RolloutSpec
    status: RolloutStatus
    label: str = ""
    """Its revision or version, for messages."""
    blockers: Mapping[str, Blocker] = field(default_factory=dict)
    check_results: Mapping[str, CheckResult] = field(default_factory=dict)
    progress: Mapping[str, ClusterProgress] | None = None
    """In place of the lane's, where what a cluster has is not told by a number alone."""
    change: Callable[[str], Change] = lambda cluster: "RELEASE"
    """What it is to a cluster's calendar."""

    @property
    def number(self) -> int:
        return self.spec.number


@dataclass(frozen=True)
class RolloutQueue:
    """Rollouts that change the same thing, and so must keep their order."""

    name: str
    rollouts: Sequence[PlannedRollout]
    members: Sequence[Member]
    progress: Mapping[str, ClusterProgress]
    needs_cluster: bool = True
    """False for a kind that can run, and may be what makes the cluster, without reaching it."""
    suspended: bool = False
    upgrades: bool = False
    """It cannot be rolled back, and shares no cluster with another lane's change."""
    deadline: float = 3600.0
    """For a stage that sets none."""


@dataclass(frozen=True)
class Fleet:
    stages: Sequence[StageRules]
    queues: Sequence[RolloutQueue]
    layout: str = ""
    on_failure: Literal["Halt", "Rollback"] = "Halt"
    claimed: Mapping[str, bool] = field(default_factory=dict)
    """The clusters that other sequences are writing to, and whether for an upgrade."""
    started_at: float = -math.inf
    """When the operator took the sequence up. What a child said before then may be out of date."""


@dataclass(frozen=True, slots=True)
class Write:
    """Give a cluster a rollout."""

    queue: str
    cluster: str
    number: int
    undoes: int = 0


@dataclass(frozen=True, slots=True)
class Probe:
    """Keep making a stage's checks on a cluster. Its evidence goes when it is no longer wanted."""

    rollout: str
    cluster: str
    confirm_after: float | None = None
    """Also take a full look that begins no sooner than this."""


@dataclass
class Decision:
    statuses: dict[str, RolloutStatus] = field(default_factory=dict)
    """By the Rollout's name, oldest first. They are saved before anything is written."""
    writes: list[Write] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    taken: dict[str, bool] = field(default_factory=dict)
    """The clusters that are written to, and whether for an upgrade."""
    requeue_at: float | None = None
    """When to decide again, even if nothing has changed."""

    def requeue_by(self, time: float) -> None:
        self.requeue_at = time if self.requeue_at is None else min(self.requeue_at, time)
