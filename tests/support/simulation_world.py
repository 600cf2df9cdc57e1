"""A model fleet: what is really so, and the view of it that the planner is given."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.fleet.maintenance.calendar import ALWAYS
from sealane.fleet.planner.model import (
    Blocker,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    Verdict,
)
from tests.support.timeline import Timeline

LATE = 100
"""How long a revision with `Flaw.LATE` looks well."""


class Flaw(Enum):
    FAILS = auto()
    HANGS = auto()
    LATE = auto()
    CHECKS = auto()
    UNRENDERABLE = auto()


class Shut(NamedTuple):
    why: str
    until: float


@dataclass(frozen=True)
class Hours:
    """A calendar that is open for `length` seconds in every `period`."""

    period: int
    offset: int
    length: int

    def closure(self, now, change="RELEASE"):
        into = (now - self.offset) % self.period
        return None if into < self.length else Shut("its window is shut", now - into + self.period)


@dataclass
class Child:
    number: int
    written: float
    undoes: int = 0
    applied: float | None = None
    phase: ChildPhase = ChildPhase.PROGRESSING
    since: float = 0


@dataclass(eq=False)
class Cluster:
    name: str
    stage: int
    latency: float = 10
    calendar: object = ALWAYS
    connectivity: Connectivity = Connectivity.UP
    present: bool = True
    deploys: bool = True
    suspended: bool = False
    held: bool = False
    """A change waits there for a person."""
    holds_data: bool = False
    """A rollback that is held there would destroy data."""
    workload: ChildPhase = ChildPhase.READY
    check: Verdict = Verdict.PASS
    dead_unseen: bool = False
    """It has died, and only a full look would show it yet."""
    child: Child | None = None
    down_since: float | None = None

    @property
    def number(self):
        return self.child.number if self.child else 0


@dataclass
class Rollout:
    name: str
    spec: RolloutSpec
    flaw: Flaw | None = None
    spares: frozenset = frozenset()
    """The clusters on which the flaw does not show."""
    status: RolloutStatus = field(default_factory=RolloutStatus)

    @property
    def active(self):
        return self.status.state in (None, "RUNNING", "PAUSED")

    def steer(self, **fields):
        self.spec = self.spec.model_copy(update=fields)

    def flaw_on(self, cluster):
        return None if cluster.name in self.spares else self.flaw


class World(Timeline):
    def __init__(self, stages, clusters, on_failure="Halt"):
        super().__init__()
        self.stages, self.on_failure = tuple(stages), on_failure
        self.clusters = {cluster.name: cluster for cluster in clusters}
        self.rollouts = {}
        self.layout = 0
        self.suspended = False
        self.needs_cluster = True
        self.log = []
        """Each write, as (time, cluster, number)."""

    def move_to(self, time):
        super().move_to(time)
        for cluster in self.clusters.values():
            down = cluster.connectivity is Connectivity.DOWN
            cluster.down_since = (cluster.down_since or self.now) if down else None
            if cluster.child:
                self._run_child(cluster, cluster.child)

    def commit(self, flaw=None, spares=(), **spec):
        number = len(self.rollouts) + 1
        spec = RolloutSpec().model_copy(update={"number": number, "trigger": "AUTO", **spec})
        self.rollouts[number] = Rollout(f"web-{number}", spec, flaw, frozenset(spares))
        return self.rollouts[number]

    def write(self, write):
        cluster = self.clusters[write.cluster]
        cluster.child = Child(write.number, self.now, write.undoes, since=self.now)
        self.log.append((self.now, cluster.name, write.number))
        self._run_child(cluster, cluster.child)
        self.after(cluster.latency)

    def _run_child(self, cluster, child):
        flaw = self.rollouts[child.number].flaw_on(cluster)
        stopped = self.is_cut_off(cluster) or cluster.suspended or cluster.held
        if child.applied is None and not stopped and self.now >= child.written + cluster.latency:
            child.applied = self.now
            if flaw is Flaw.LATE:
                self.after(LATE)
        if child.applied is None:
            condition = ChildPhase.HELD if cluster.held else ChildPhase.PROGRESSING
        elif flaw is Flaw.FAILS or (flaw is Flaw.LATE and self.now >= child.applied + LATE):
            condition = ChildPhase.FAILED
        else:
            condition = ChildPhase.PROGRESSING if flaw is Flaw.HANGS else cluster.workload
        settled = (ChildPhase.READY, ChildPhase.RERUNNING, ChildPhase.HELD)
        if child.phase in settled and condition not in settled:
            child.since = self.now
        child.phase = condition

    def is_cut_off(self, cluster):
        return cluster.connectivity is Connectivity.DOWN and self.needs_cluster

    def members(self, stage):
        return [each for each in self.clusters.values() if each.present and each.stage == stage]

    def verdict(self, cluster):
        """What its stage's checks would say now."""
        if self.stages[cluster.stage].check_interval is None:
            return Verdict.PASS
        flaw = self.rollouts[cluster.number].flaw_on(cluster)
        return Verdict.FAIL if flaw is Flaw.CHECKS else cluster.check

    def seen_members(self, contacted):
        return [
            Member(
                c.name,
                c.stage,
                c.connectivity if contacted else Connectivity.UNKNOWN,
                c.calendar,
                "no answer",
                c.down_since or 0,
            )
            for c in self.clusters.values()
            if c.present
        ]

    def seen_progress(self):
        return {
            c.name: ClusterProgress(
                child.number,
                child.phase,
                child.written,
                child.since,
                suspended=c.suspended,
                needs_user=child.phase is ChildPhase.HELD,
                guarded=c.holds_data and bool(child.undoes) and child.phase is ChildPhase.HELD,
                really_deploys=c.deploys,
                undoes=child.undoes,
            )
            for c in self.clusters.values()
            if (child := c.child)
        }

    def blockers(self, rollout):
        unrenderable = self.clusters.keys() if rollout.flaw is Flaw.UNRENDERABLE else set()
        return _Blockers(unrenderable - rollout.spares)


@dataclass
class _Blockers:
    """A callable that compares by value, so that two equal observations are equal."""

    clusters: set

    def __call__(self, cluster):
        return _MISSING if cluster in self.clusters else None


_MISSING = Blocker("MissingValue", "it has no value region", needs_user=True, permanent=True)
