"""A model fleet: what is really so, and the view of it that the planner is given."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.fleet.maintenance.calendar import ALWAYS
from sealane.fleet.planner.model import (
    HEALTHY,
    Blocker,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Lapse,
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
    was_ready: bool = False
    compared: float = 0
    """When its content was last seen to be live."""
    lapses: tuple = ()
    """As saved in the hub."""
    unsaved: tuple = ()
    """The lapses that the operator has found and not saved."""


@dataclass
class Revert:
    """Other content than the child's is live."""

    last_good: float
    found_at: float
    """When the operator finds it, unless a confirmation does so first."""
    repair_takes: float
    repaired_at: float | None = None
    """None until it is found."""


class Incident(NamedTuple):
    """The operator saw a cluster turn unhealthy."""

    time: float
    rollout: str
    cluster: str
    fatal: bool
    """A check reached its threshold."""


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
    never_confirms: bool = False
    """Its child's status cannot be refreshed."""
    blind_since: float | None = None
    """Since when its child cannot tell its health, for an outage of something that it reads."""
    revert: Revert | None = None
    live: int = 0
    """The rollout that was last applied."""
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
        self.incidents = []
        """Those on which no decision has been saved. They go if the operator stops."""
        self.operator_back = self.hub_back = self.hub_left = self.save_lost = 0

    @property
    def operator_up(self):
        return self.now >= self.operator_back

    @property
    def hub_up(self):
        return self.now >= self.hub_back

    def stop_operator(self, seconds):
        self.operator_back = max(self.operator_back, self.now + seconds)
        self.after(seconds)
        self.incidents.clear()
        for child in filter(None, (each.child for each in self.clusters.values())):
            child.unsaved = ()

    def stop_hub(self, seconds):
        self.hub_left = self.now if self.hub_up else self.hub_left
        self.hub_back = max(self.hub_back, self.now + seconds)
        self.after(seconds)

    def back_up(self):
        """Return a function that restores the hub. Git, the clusters and users' orders stay."""
        statuses = {number: each.status for number, each in self.rollouts.items()}
        children = {n: replace(c.child, unsaved=()) for n, c in self.clusters.items() if c.child}

        def restore():
            for number, rollout in self.rollouts.items():
                rollout.status = statuses.get(number) or RolloutStatus()
            for name, cluster in self.clusters.items():
                child = cluster.child = children.get(name)
                if child and (cluster.revert or cluster.live != child.number):
                    cluster.revert = Revert(child.compared, math.inf, math.inf)
            self.incidents.clear()

        return restore

    def revert(self, cluster, found_in, repair_takes):
        """Put other content there by hand. Only a watch finds that at once, and knows when."""
        child = cluster.child
        if child and child.applied and not cluster.revert:
            last_good = self.now if self.operator_up and not found_in else child.compared
            cluster.revert = Revert(last_good, self.now + found_in, repair_takes)
            if found_in < math.inf:
                self.after(found_in)

    def compare(self, cluster):
        """Compare the child with what is live, as a confirmation does."""
        if cluster.revert:
            cluster.revert.found_at = self.now
        if cluster.child:
            cluster.child.compared = cluster.child.compared if cluster.revert else self.now
            self._run_child(cluster, cluster.child)

    def witness(self, cluster, rollout, fatal=False):
        self.incidents.append(Incident(self.now, rollout, cluster.name, fatal))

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
        runs = self.operator_up and self.hub_up and not stopped
        if child.applied is None and runs and self.now >= child.written + cluster.latency:
            child.applied = child.compared = self.now
            cluster.live, cluster.revert = child.number, None
            if flaw is Flaw.LATE:
                self.after(LATE)
        if child.applied is None:
            condition = ChildPhase.HELD if cluster.held else ChildPhase.PROGRESSING
        elif flaw is Flaw.FAILS or (flaw is Flaw.LATE and self.now >= child.applied + LATE):
            condition = ChildPhase.FAILED
        else:
            condition = ChildPhase.PROGRESSING if flaw is Flaw.HANGS else cluster.workload
        settled = (ChildPhase.READY, ChildPhase.RERUNNING, ChildPhase.HELD)
        resyncs = (child.phase, condition) == (ChildPhase.READY, ChildPhase.RERUNNING)
        if resyncs or (child.phase in settled and condition not in settled):
            child.since = self.now
        child.phase = condition
        child.was_ready |= condition is ChildPhase.READY
        if cluster.revert and child.applied and self.operator_up and not self.is_cut_off(cluster):
            self._find_and_repair(cluster, cluster.revert, runs)
        if self.operator_up and child.was_ready:
            self._record_lapses(cluster, child)

    def _find_and_repair(self, cluster, revert, runs):
        if revert.repaired_at is None and self.now >= revert.found_at:
            revert.repaired_at = self.now + revert.repair_takes
            if revert.repair_takes < math.inf:
                self.after(revert.repair_takes)
        elif runs and self.now >= (revert.repaired_at or math.inf):
            # A repair saves its run, and the lapse with it, before it changes anything.
            self._record_lapses(cluster, cluster.child)
            cluster.live, cluster.revert, cluster.child.compared = cluster.number, None, self.now

    def _record_lapses(self, cluster, child):
        """Keep the contract of `reconciler/lapses.py`."""
        revert, starts = cluster.revert, {}
        if child.phase not in HEALTHY:
            starts["Unhealthy"] = self.now
        if cluster.blind_since or self.is_cut_off(cluster):
            starts["Unknown"] = self.now
        if revert and revert.repaired_at:
            starts["Drifted"] = revert.last_good
        if not (starts or child.lapses or child.unsaved):
            return
        known = {each.reason for each in (*child.unsaved, *child.lapses) if each.end == math.inf}
        for reason in sorted(starts.keys() - known):
            child.unsaved += (Lapse(reason, int(starts[reason]), int(self.now), message=reason),)
            if reason == "Unhealthy":
                self.witness(cluster, self.rollouts[child.number].name)
        if self.hub_up:
            # A difference is over only once it is seen to be.
            lasting, end = {*starts, *(["Drifted"] if revert else [])}, math.ceil(self.now)
            child.lapses = tuple(
                each if each.reason in lasting else each._replace(end=min(each.end, end))
                for each in (*child.unsaved, *child.lapses)
            )
            child.unsaved = ()

    def is_cut_off(self, cluster):
        return cluster.connectivity is Connectivity.DOWN and self.needs_cluster

    def members(self, stage):
        return [each for each in self.clusters.values() if each.present and each.stage == stage]

    def verdict(self, cluster):
        """What its stage's checks would say now."""
        if self.stages[cluster.stage].check_interval is None or not cluster.child:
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
        return {c.name: _progress(c, c.child) for c in self.clusters.values() if c.child}

    def blockers(self, rollout):
        unrenderable = self.clusters.keys() if rollout.flaw is Flaw.UNRENDERABLE else set()
        return _Blockers(unrenderable - rollout.spares)


def _progress(cluster, child):
    held = child.phase is ChildPhase.HELD
    unknown = bool(cluster.blind_since) and child.phase is ChildPhase.READY
    return ClusterProgress(
        child.number,
        ChildPhase.PROGRESSING if unknown else child.phase,
        child.written,
        max(child.since, cluster.blind_since) if unknown else child.since,
        suspended=cluster.suspended,
        needs_user=held,
        guarded=cluster.holds_data and bool(child.undoes) and held,
        really_deploys=cluster.deploys,
        undoes=child.undoes,
        unknown=unknown,
        lapses=child.lapses,
    )


@dataclass
class _Blockers:
    """A callable that compares by value, so that two equal observations are equal."""

    clusters: set

    def __call__(self, cluster):
        return _MISSING if cluster in self.clusters else None


_MISSING = Blocker("MissingValue", "it has no value region", needs_user=True, permanent=True)
