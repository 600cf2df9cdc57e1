"""From a sequence and the objects around it to what the planner is told. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sealane.api.fleet_release import child_name
from sealane.api.model import Json
from sealane.api.rollout_sequence import Stage
from sealane.api.view import is_deleting
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import HELD_BACK_SHOWN, FleetIndex, RolloutView, upgrades_lane
from sealane.fleet.planner.model import (
    HEALTHY,
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Fleet,
    LazyMapping,
    PlannedRollout,
    RolloutQueue,
    StageRules,
    Verdict,
)
from sealane.fleet.planner.progress import is_active, is_urgent
from sealane.fleet.sequences.assignment import Assignment, layout_of
from sealane.fleet.upgrades.cluster_versions import upgrading_clusters
from sealane.fleet.upgrades.skew_policy import Upgrades

OWN_TARGET = ("Stack", "CloudFormationStack")
"""The kinds that have no `clusterRef`."""
_PREPARING = Blocker("Preparing", "its values are being frozen")
_UPGRADING = Blocker("Busy", "it is being upgraded")
_DELETING = Blocker("Cluster", "its child is being deleted")

ByRollout = Mapping[str, Mapping[str, CheckResult]]
Refusals = Mapping[str, Mapping[str, str]]


@dataclass
class Observation:
    assignment: Assignment
    fleet: Fleet
    rollouts: dict[str, RolloutView] = field(default_factory=dict)
    """All that the planner is told of, by name."""
    stopped: list[tuple[RolloutView, str]] = field(default_factory=list)
    """Those of releases that cannot be planned, with the cause."""
    requeue_at: float | None = None
    """When a fault that is excused for now will count."""
    upgrading: Mapping[str, tuple[bool, float]] = field(default_factory=dict)


def observe(
    index: FleetIndex,
    sequence: Json,
    now: float,
    check_results: ByRollout | None = None,
    refusals: Refusals | None = None,
    upgrades: Upgrades | None = None,
    edited: Refusals | None = None,
) -> Observation:
    """Raises TerminalError if the sequence itself is at fault.

    `evidence` and `refusals` go by rollout and cluster, and `edited` by release and cluster.
    """
    assignment = index.assignment(sequence)
    spec, (_, namespace, name) = assignment.spec, key_of(sequence)
    queues: list[RolloutQueue] = []
    stages = list(map(_rules, spec.stage_names, spec.stages))
    seen = Observation(assignment, Fleet(stages, queues, layout_of(name, spec), spec.on_failure))
    seen.upgrading = upgrading_clusters(index, namespace, now)
    seen.requeue_at = min((until for _, until in seen.upgrading.values()), default=None)
    if upgrades:
        # First, or a release that never pauses would keep them off its clusters for ever.
        queues += replace(upgrades, check_results=check_results or {}).queues()
        seen.rollouts |= {
            each.name: each for each in index.rollouts(namespace, upgrades_lane(name))
        }
    for release in index.releases(sequence):
        rollouts = index.frozen_rollouts(release)
        try:
            if is_deleting(release):
                raise TerminalError("it is being deleted; its status says what that waits for")
            queue = _lane(index, seen, release, rollouts, now, check_results or {}, refusals or {})
            queues.append(_holding(queue, (edited or {}).get(queue.name, {})))
            seen.rollouts |= {rollout.name: rollout for rollout in rollouts}
        except TerminalError as error:
            seen.stopped += [(rollout, f"{key_of(release)}: {error}") for rollout in rollouts]
    return seen


def _rules(name: str, stage: Stage) -> StageRules:
    return StageRules(
        name=name,
        soak=parse_duration(stage.soak_duration),
        max_concurrency=stage.max_concurrency,
        max_failures=stage.max_failures,
        deadline=parse_duration(stage.deadline) if stage.deadline else None,
        require_approval=stage.require_approval,
        allow_empty=stage.allow_empty,
        check_interval=max((parse_duration(c.interval) for c in stage.checks), default=None),
    )


def _lane(
    index: FleetIndex,
    seen: Observation,
    release: Json,
    rollouts: list[RolloutView],
    now: float,
    check_results: ByRollout,
    refusals: Refusals,
) -> RolloutQueue:
    spec = index.release(release)
    placed, children = seen.assignment.narrowed(spec.cluster_selector), index.children(release)
    members = [
        view.member(stage)
        if now >= view.down_from
        else replace(view.member(stage), connectivity=Connectivity.UNKNOWN)
        for view, stage in placed
    ]
    deadlines = [
        RolloutQueue.deadline if s.deadline is None else s.deadline for s in seen.fleet.stages
    ]
    limits = {member.name: deadlines[member.stage] for member in members}
    by_cluster = {
        name: index.progress(obj, now, limits.get(name, RolloutQueue.deadline))
        for name, obj in children.items()
    }
    faults = map(index.child, children.values())
    ends = [c.fails_at for c in faults if c.fails_at and c.fails_at > now]
    ends += [view.down_from for view, _ in placed if view.down_from > now]
    ends += [
        s.since + limits.get(n, RolloutQueue.deadline)
        for n, s in by_cluster.items()
        if s.phase is ChildPhase.RERUNNING
    ]
    seen.requeue_at = min([*ends, *([seen.requeue_at] if seen.requeue_at else [])], default=None)
    busy = {name for name, (under_way, _) in seen.upgrading.items() if under_way}
    planned = [
        PlannedRollout(
            rollout.name,
            rollout.spec,
            rollout.status,
            rollout.label,
            LazyMapping(
                _Obstacles(index, release, rollout, refusals.get(rollout.name, {}), now, busy).find
            ),
            _untainted(check_results.get(rollout.name, {}), seen),
        )
        for rollout in rollouts
    ]
    if seen.upgrading:
        away = {m.name for m in members if m.name in busy and m.connectivity is Connectivity.DOWN}
        members = [
            replace(m, connectivity=Connectivity.UP) if m.name in away else m for m in members
        ]
        for name in by_cluster.keys() & seen.upgrading.keys():
            by_cluster[name] = _held(by_cluster[name], away=name in away)
    needs_cluster = spec.template.kind not in OWN_TARGET
    return RolloutQueue(
        key_of(release).name, planned, members, by_cluster, needs_cluster, spec.suspend
    )


def _holding(queue: RolloutQueue, edited: Mapping[str, str]) -> RolloutQueue:
    """A child that does not run what it was given shows nothing about the rollout."""
    held = {
        cluster: replace(progress, phase=ChildPhase.HELD, message=why, needs_person=True)
        for cluster, why in edited.items()
        if (progress := queue.progress.get(cluster))
    }
    return replace(queue, progress={**queue.progress, **held}) if held else queue


def _untainted(
    check_results: Mapping[str, CheckResult], seen: Observation
) -> Mapping[str, CheckResult]:
    """A look that goes badly during an upgrade counts as not made."""
    if not seen.upgrading:
        return check_results
    return {
        cluster: found
        for cluster, found in check_results.items()
        if found.verdict is Verdict.PASS or cluster not in seen.upgrading
    }


def _held(progress: ClusterProgress, *, away: bool) -> ClusterProgress:
    """What goes wrong during an upgrade stops a release's soak, but is not the release's fault."""
    if not away and progress.phase not in (ChildPhase.FAILED, ChildPhase.RUNNING):
        return progress
    why = "its API server is away" if away else progress.message
    return replace(progress, phase=ChildPhase.HELD, message=f"{_UPGRADING.message}: {why}")


@dataclass(frozen=True)
class _Obstacles:
    index: FleetIndex
    release: Json
    rollout: RolloutView
    refusals: Mapping[str, str]
    now: float
    upgrading: set[str]

    def find(self, cluster: str) -> Blocker | None:
        index, rollout, (_, namespace, release) = self.index, self.rollout, key_of(self.release)
        assert rollout.spec.frozen
        if cluster not in rollout.clusters:
            held = rollout.status.held_back
            why = next((each.message for each in held if each.cluster == cluster), "")
            if not why and len(held) >= HELD_BACK_SHOWN:
                why = "no child can be made for it; mend the clusters in status.heldBack first"
            return _refused(why) if why else _PREPARING
        kind, name = rollout.spec.frozen.template.kind, child_name(release, cluster)
        if child := index.children(self.release).get(cluster):
            if index.child(child).deleting:
                return _DELETING
        elif name in index.all(kind, namespace):
            return _refused(f"{kind}/{name} exists, and is not this release's; rename one of them")
        if why := self.refusals.get(cluster, ""):
            return _refused(why)
        if cluster in self.upgrading and not is_urgent(rollout.spec, rollout.status):
            return _UPGRADING
        for other, number in rollout.spec.frozen.requires.items():
            if unmet := self._unmet(other, number if is_active(rollout.status) else 0, cluster):
                # A rollout that no longer has the dependency must not queue behind this one.
                kept = any(each.name == other for each in index.release(self.release).depends_on)
                return unmet if kept else replace(unmet, permanent=True)
        return None

    def _unmet(self, name: str, number: int, cluster: str) -> Blocker | None:
        _, namespace, release = key_of(self.release)
        other = self.index.all("FleetRelease", namespace).get(name)
        if other is None:
            why = f"there is no FleetRelease {name}; create it, or correct spec.dependsOn"
            return Blocker("Dependency", why, needs_person=True)
        child = self.index.children(other).get(cluster)
        progress = self.index.child(child).at(self.now) if child else None
        if (progress.number if progress else 0) < number and not self._is_coming(name, number):
            why = (
                f"rollout {number} of FleetRelease {name} ended before it came here; mend that "
                f"release, or go on without it by `sealane rollout start {release} --supersede`"
            )
            return Blocker("Dependency", why, needs_person=True, permanent=True)
        if child is None or progress is None:
            hint = "if it is never to have one, narrow spec.clusterSelector"
            why = f"FleetRelease {name} has no child on it yet; {hint}"
        elif progress.number < number:
            why = f"FleetRelease {name} has yet to bring it rollout {number}"
        elif progress.phase not in HEALTHY:
            why = f"{key_of(child)} is not Ready"
        else:
            return None
        return Blocker("Dependency", why)

    def _is_coming(self, release: str, number: int) -> bool:
        return any(
            each.spec.number >= number
            and (is_active(each.status) or each.status.state == "COMPLETED")
            for each in self.index.rollouts(key_of(self.release).namespace, release)
        )


def _refused(why: str) -> Blocker:
    return Blocker("HeldBack", why, needs_person=True, permanent=True)
