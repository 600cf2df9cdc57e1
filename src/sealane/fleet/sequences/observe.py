"""Builds the planner's input from a sequence and the cached objects around it. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sealane.api.fleet_release import child_name
from sealane.api.model import Json
from sealane.api.rollout_sequence import Stage
from sealane.api.view import is_deleting
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import HELD_BACK_SHOWN, FleetIndex, RolloutView, upgrades_queue
from sealane.fleet.planner.model import (
    HEALTHY,
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    PlannedRollout,
    RolloutQueue,
    SequenceSnapshot,
    StageRules,
    Verdict,
)
from sealane.fleet.planner.progress import is_active, is_urgent, is_viable
from sealane.fleet.sequences.assignment import Assignment, layout_of
from sealane.fleet.upgrades.addon_minor import why_unfit
from sealane.fleet.upgrades.cluster_versions import upgrading_clusters
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.registry import ADAPTERS

_PREPARING = Blocker("Preparing", "its values are being frozen")
_UPGRADING = Blocker("Busy", "it is being upgraded")

CheckResults = Mapping[str, Mapping[str, CheckResult]]
Errors = Mapping[str, Mapping[str, str]]


@dataclass
class Observation:
    assignment: Assignment
    fleet: SequenceSnapshot
    upgrading: Mapping[str, tuple[bool, float]]
    """See `upgrading_clusters`."""
    rollouts: dict[str, RolloutView] = field(default_factory=dict)
    """Every Rollout in `fleet`, by name."""
    stopped: list[tuple[RolloutView, str]] = field(default_factory=list)
    """The Rollouts of releases that cannot be planned, each with the error."""
    expiries: list[float] = field(default_factory=list)
    """When grace periods end, which changes the observation with no watch event."""


def observe(
    index: FleetIndex,
    sequence: Json,
    now: float,
    check_results: CheckResults | None = None,
    write_errors: Errors | None = None,
    upgrades: Upgrades | None = None,
    restore_errors: Errors | None = None,
) -> Observation:
    """Raises TerminalError if the sequence itself is invalid.

    `check_results` and `write_errors` are by rollout and cluster, `restore_errors` by release and
    cluster.
    """
    assignment, results = index.assignment(sequence), check_results or {}
    spec, (_, namespace, name) = assignment.spec, key_of(sequence)
    queues: list[RolloutQueue] = []
    stages = list(map(_stage_rules, spec.stage_names, spec.stages))
    fleet = SequenceSnapshot(
        stages, queues, layout_of(name, spec), spec.on_failure, namespace=namespace
    )
    observed = Observation(assignment, fleet, upgrading_clusters(index, namespace, now))
    observed.expiries += [until for _, until in observed.upgrading.values()]
    if upgrades:
        # Upgrades go first. Otherwise a release that never pauses would starve them.
        queues += replace(upgrades, check_results=results).queues()
        observed.rollouts |= {r.name: r for r in index.rollouts(namespace, upgrades_queue(name))}
    for release in index.releases(sequence):
        rollouts = index.frozen_rollouts(release)
        try:
            if is_deleting(release):
                raise TerminalError("it is being deleted; its status says what that waits for")
            queue = _queue(index, observed, release, rollouts, now, results, write_errors or {})
            queues.append(_hold_edited(queue, (restore_errors or {}).get(queue.name, {})))
            observed.rollouts |= {rollout.name: rollout for rollout in rollouts}
        except TerminalError as error:
            observed.stopped += [(rollout, f"{key_of(release)}: {error}") for rollout in rollouts]
    return observed


def _stage_rules(name: str, stage: Stage) -> StageRules:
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


def _queue(
    index: FleetIndex,
    observed: Observation,
    release: Json,
    rollouts: list[RolloutView],
    now: float,
    check_results: CheckResults,
    write_errors: Errors,
) -> RolloutQueue:
    spec, upgrading, default = index.release(release), observed.upgrading, RolloutQueue.deadline
    placed = observed.assignment.narrowed(spec.cluster_selector)
    members = [view.member(stage) for view, stage in placed]
    by_stage = [default if s.deadline is None else s.deadline for s in observed.fleet.stages]
    deadlines = {member.name: by_stage[member.stage] for member in members}
    progress = {}
    for name, obj in index.children(release).items():
        child, deadline = index.child(obj), deadlines.get(name, default)
        progress[name] = each = index.history.progress(obj, child, now, deadline)
        if child.fails_at and child.fails_at > now:
            observed.expiries.append(child.fails_at)
        if each.phase is ChildPhase.RERUNNING:
            observed.expiries.append(each.since + deadline)
    busy = {name for name, (under_way, _) in upgrading.items() if under_way}
    planned = [
        PlannedRollout(
            r.name,
            r.spec,
            r.status,
            r.label,
            _Blockers(index, release, r, write_errors.get(r.name, {}), now, busy).find,
            _without_upgrade_failures(check_results.get(r.name, {}), upgrading),
        )
        for r in rollouts
    ]
    if upgrading:
        down = {m.name for m in members if m.name in busy and m.connectivity is Connectivity.DOWN}
        members = [
            replace(m, connectivity=Connectivity.UP) if m.name in down else m for m in members
        ]
        for name in progress.keys() & upgrading.keys():
            progress[name] = _hold_during_upgrade(progress[name], down=name in down)
    name, adapter = key_of(release).name, ADAPTERS[spec.template.kind]
    return RolloutQueue(name, planned, members, progress, adapter.needs_cluster, spec.suspend)


def _hold_edited(queue: RolloutQueue, restore_errors: Mapping[str, str]) -> RolloutQueue:
    """Hold the children whose edits cannot be reverted. They prove nothing about the rollout."""
    held = {
        cluster: replace(progress, phase=ChildPhase.HELD, message=why, needs_user=True)
        for cluster, why in restore_errors.items()
        if (progress := queue.progress.get(cluster))
    }
    return replace(queue, progress={**queue.progress, **held}) if held else queue


def _without_upgrade_failures(
    results: Mapping[str, CheckResult], upgrading: Mapping[str, object]
) -> Mapping[str, CheckResult]:
    """Drop the results that did not pass on a cluster that is being upgraded."""
    if not upgrading:
        return results
    return {c: r for c, r in results.items() if r.verdict is Verdict.PASS or c not in upgrading}


def _hold_during_upgrade(progress: ClusterProgress, *, down: bool) -> ClusterProgress:
    """A failure during an upgrade stops a release's soak, but does not fail the release."""
    if not down and progress.phase not in (ChildPhase.FAILED, ChildPhase.PROGRESSING):
        return progress
    why = "its API server is unreachable" if down else progress.message
    held = replace(progress, phase=ChildPhase.HELD, message=f"{_UPGRADING.message}: {why}")
    return replace(held, unknown=True) if down and progress.phase in HEALTHY else held


@dataclass(frozen=True)
class _Blockers:
    """Finds what keeps one Rollout of a release from being written to a cluster."""

    index: FleetIndex
    release: Json
    rollout: RolloutView
    write_errors: Mapping[str, str]
    now: float
    upgrading: set[str]

    def find(self, cluster: str) -> Blocker | None:
        index, rollout, (_, namespace, release) = self.index, self.rollout, key_of(self.release)
        if cluster not in rollout.clusters:
            held = rollout.status.held_back
            if failure := next((each for each in held if each.cluster == cluster), None):
                return _held_back(failure.message)
            why = "no child can be rendered for it; fix the clusters in status.heldBack first"
            return _held_back(why) if len(held) >= HELD_BACK_SHOWN else _PREPARING
        kind, name = rollout.frozen.template.kind, child_name(release, cluster)
        if child := index.children(self.release).get(cluster):
            if is_deleting(child):
                return Blocker("Cluster", "its child is being deleted", object=key_of(child))
        elif name in index.all(kind, namespace):
            why = f"{kind}/{name} exists, and is not this release's; rename one of them"
            return _held_back(why)
        if cluster in self.write_errors:
            return _held_back(self.write_errors[cluster])
        if unfit := why_unfit(index, self.release, rollout, cluster):
            return unfit
        if cluster in self.upgrading and not is_urgent(rollout.spec, rollout.status):
            return _UPGRADING
        active = is_active(rollout.status)
        for other, number in rollout.frozen.requires.items():
            waits = active and other not in rollout.spec.waived_dependencies
            if unmet := self._dependency(other, number if waits else 0, cluster):
                # A later rollout that has dropped the dependency must not queue behind this one.
                kept = any(each.name == other for each in index.release(self.release).depends_on)
                return unmet if kept else replace(unmet, permanent=True)
        return None

    def _dependency(self, name: str, number: int, cluster: str) -> Blocker | None:
        """Wait until release `name` has a healthy child there, from rollout `number` or later."""
        release = key_of(self.release)
        key = release._replace(name=name)
        if (other := self.index.get(key)) is None:
            why = f"there is no FleetRelease {name}; create it, or correct spec.dependsOn"
            return Blocker("Dependency", why, needs_user=True, object=key)
        child = self.index.children(other).get(cluster)
        progress = self.index.child(child).at(self.now) if child else None
        if (progress.number if progress else 0) < number and not any(
            each.spec.number >= number and is_viable(each.status)
            for each in self.index.rollouts(key.namespace, name)
        ):
            why = f"rollout {number} of FleetRelease {name} ended before it came here; fix that "
            why += f"release, or skip it by `sealane rollout start {release.name} --supersede`"
            return Blocker("Dependency", why, needs_user=True, permanent=True, object=key)
        if progress is None:
            hint = "if it is never to have one, narrow spec.clusterSelector"
            why = f"FleetRelease {name} has no child on it yet; {hint}"
        elif progress.number < number:
            waive = f"sealane rollout approve {self.rollout.name} --waive-dependency {name}"
            why = f"FleetRelease {name} has yet to bring it rollout {number}; "
            why += f"to go ahead without that, run `{waive}`"
        elif progress.phase not in HEALTHY:
            return Blocker("Dependency", f"{progress.object} is not Ready", object=progress.object)
        else:
            return None
        return Blocker("Dependency", why, object=key)


def _held_back(why: str) -> Blocker:
    return Blocker("HeldBack", why, needs_user=True, permanent=True)
