"""Forecasts rollouts by running the planner in virtual time, assuming that all goes well."""

import math
from dataclasses import dataclass, field, replace

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import CLUSTER
from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import FleetIndex
from sealane.fleet.maintenance.calendar import Period
from sealane.fleet.maintenance.freeze import describe
from sealane.fleet.planner import progress
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import (
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Decision,
    PlannedRollout,
    RolloutQueue,
    SequenceSnapshot,
    Verdict,
    Write,
)
from sealane.fleet.sequences.observe import observe
from sealane.fleet.upgrades.cluster_versions import lists_versions
from sealane.kube.client import KubeClient
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES
from sealane.service.errors import Refused
from sealane.service.rollouts.create import StartOptions, rollouts_to_forecast
from sealane.service.rollouts.objects import (
    RELEASES,
    SEQUENCES,
    is_active,
    is_good,
    is_upgrade,
    name_of,
    ref_of,
)
from sealane.service.rollouts.select import Selection
from sealane.service.rollouts.simulate_upgrades import SimulatedUpgrades, read_upgrade_inputs

_MAX_DECISIONS = 10_000


@dataclass
class ForecastStep:
    """The clusters of one stage that get one rollout at the same time."""

    time: float
    rollout: str
    stage: str
    undoes: bool
    clusters: list[str] = field(default_factory=list)
    addons: list[str] = field(default_factory=list)
    """The add-ons that follow these control planes to their new minor."""


@dataclass
class Forecast:
    steps: list[ForecastStep] = field(default_factory=list)
    approvals: list[tuple[str, str]] = field(default_factory=list)
    """Each rollout and stage for which an approval was assumed."""
    ends: dict[str, RolloutStatus] = field(default_factory=dict)
    """The final status of each rollout that was in progress."""
    freezes: list[str] = field(default_factory=list)
    """The freezes that are in force, or to come."""


async def forecast_selection(
    client: KubeClient, selection: Selection, options: StartOptions, now: float
) -> Forecast:
    """Forecast the rollouts in progress, and those that `start` would create with `options`."""
    drafts = rollouts_to_forecast(selection, options)
    index = await _read_index(client, selection)
    automatic = any(map(lists_versions, selection.sequences))
    upgrading = automatic or any(map(is_upgrade, (*selection.all_rollouts, *drafts)))
    if upgrading:
        await read_upgrade_inputs(client, selection, index)
    waiting = [r for r in selection.all_rollouts if is_active(r) and not r["spec"].get("frozen")]
    simulated = [_add_started(index, each) for each in (*waiting, *drafts)]
    simulated, drafted = [r for r in simulated if not is_upgrade(r)], simulated[len(waiting) :]
    for rollout in simulated:
        _add_requirements(index, rollout)
    named = (each for each in (*selection.rollouts, *drafted) if "name" in each["metadata"])
    wanted = set(map(name_of, named))
    releases = {name_of(each) for each in selection.releases}
    existing = set(map(name_of, selection.all_rollouts))
    new_releases = {name_of(r): f"{RELEASES.kind}/{ref_of(r, 'releaseRef')}" for r in simulated}
    result = Forecast()
    for sequence in selection.sequences:
        try:
            observed = observe(index, sequence, now)
            upgrades = SimulatedUpgrades.of(index, sequence, drafts, now) if upgrading else None
        except TerminalError as error:
            raise Refused(f"no rollout can proceed: {key_of(sequence)}: {error}") from None
        for view, why in observed.stopped:
            if view.name in wanted and is_active(view.obj):
                raise Refused(f"no rollout can proceed: {why}")
        coming = [each for each in observed.assignment.freezes if now < each.end]
        result.freezes += [f"{key_of(sequence)}: {_freeze(each, now)}" for each in coming]
        part = forecast(observed.fleet, now, upgrades)
        queues = (queue for queue in observed.fleet.queues if queue.name in releases)
        shown = {rollout.name for queue in queues for rollout in queue.rollouts} | wanted
        if selection.kind == SEQUENCES.kind:
            shown |= part.ends.keys()
            wanted |= part.ends.keys()
        result.steps += [step for step in part.steps if step.rollout in shown]
        result.approvals += part.approvals
        for name in (each for each in part.ends if each in wanted):
            result.ends[name] = end = part.ends[name]
            if name not in existing:
                _retarget(end, name, new_releases.get(name) or str(key_of(sequence)))
    if not selection.sequences:
        raise Refused(f"no rollout can proceed: the RolloutSequence of {selection} does not exist")
    return result


def _freeze(freeze: Period, now: float) -> str:
    start = f"from {progress.stamp(freeze.start)}, " if now < freeze.start else ""
    return start + describe(freeze)


def _retarget(status: RolloutStatus, name: str, target: str) -> None:
    """Make suggested commands name the release or sequence, since this Rollout has no name yet."""
    status.message = status.message.replace(name, target)
    if wait := status.waiting_for:
        wait.message = wait.message.replace(name, target)


async def _read_index(client: KubeClient, selection: Selection) -> FleetIndex:
    """Read every release, not just the selected ones, because one may depend on another."""
    releases = await client.list(RELEASES, selection.namespace)
    objects = [*releases, *selection.sequences, *selection.all_rollouts]
    objects += await client.list(Resource.of(CLUSTER), selection.namespace)
    for kind in {each["spec"]["template"]["kind"] for each in releases}:
        resource = Resource.of(DEPLOYABLES[kind])
        objects += await client.list(resource, selection.namespace, selector=RELEASE_LABEL)
    return FleetIndex(objects)


def _add_started(index: FleetIndex, rollout: Json) -> Json:
    """Add the rollout to the index, numbered and frozen as the operator would, without content."""
    namespace, name = rollout["metadata"]["namespace"], ref_of(rollout, "releaseRef")
    if (release := index.all(RELEASES.kind, namespace).get(name)) is None:
        return rollout

    used = [each.spec.number for each in index.rollouts(namespace, name)]
    used += [index.child(each).progress.number for each in index.children(release).values()]
    frozen = {
        "template": release["spec"]["template"],
        "revision": rollout["spec"].get("revision", ""),
        "clusters": [{"names": list(index.all(CLUSTER.kind, namespace))}],
        "requires": {d["name"]: 0 for d in release["spec"].get("dependsOn", [])},
    }
    if sequence := index.all(SEQUENCES.kind, namespace).get(ref_of(release, "sequenceRef")):
        addons = sequence["spec"].get("addons", ())
        frozen["minorValues"] = next((a.get("values", {}) for a in addons if a["name"] == name), {})
    number = max(used, default=0) + 1
    metadata = {"name": f"{name} (new)", "creationTimestamp": "", **rollout["metadata"]}
    metadata |= {"generation": -1, "resourceVersion": "simulated"}
    spec = rollout["spec"] | {"number": number, "frozen": frozen}
    simulated = rollout | {"metadata": metadata, "spec": spec}
    index.replace(None, simulated)
    return simulated


def _add_requirements(index: FleetIndex, rollout: Json) -> None:
    """Call this once all new rollouts are numbered, because one may wait for another."""
    requires = rollout["spec"].get("frozen", {}).get("requires", {})
    for other in requires:
        theirs = index.rollouts(rollout["metadata"]["namespace"], other)
        requires[other] = max((r.spec.number for r in theirs if is_good(r.obj)), default=0)
    index.replace(rollout, None)
    index.replace(None, rollout)


def forecast(
    releases: SequenceSnapshot, now: float, upgrades: SimulatedUpgrades | None = None
) -> Forecast:
    """Apply the planner's decisions until none is left. Upgrade queues are rebuilt for each."""
    result, now, releases = Forecast(), math.ceil(now), _optimistic(releases)
    for _ in range(_MAX_DECISIONS):
        upgrades = upgrades.at(now, releases.queues) if upgrades else None
        upgrade_queues = upgrades.state.queues() if upgrades else []
        fleet = replace(releases, queues=[*upgrade_queues, *_with_dependencies(releases).queues])
        decision = decide(fleet, now)
        result.steps += _steps(fleet, decision.writes, now, upgrades)
        watched = [r.name for queue in fleet.queues for r in queue.rollouts if _is_in_progress(r)]
        result.ends = {name: decision.statuses[name] for name in (*result.ends, *watched)}
        result.approvals += [
            (name, status.current_stage)
            for name, status in result.ends.items()
            if _awaits_approval(status)
        ]
        before = releases, upgrades
        releases = replace(releases, queues=[_apply(q, decision, now) for q in releases.queues])
        if upgrades:
            applied = [_apply(queue, decision, now) for queue in upgrade_queues]
            upgrades = upgrades.after(applied, decision.writes)
        if (releases, upgrades) == before:
            if decision.requeue_at is None or not watched:
                break
            now = math.ceil(decision.requeue_at)
    return result


def _is_in_progress(rollout: PlannedRollout) -> bool:
    rollback = rollout.status.rollback
    undoing = not rollback.end_time if rollback else rollout.spec.undo
    return progress.is_active(rollout.status) or undoing


def _awaits_approval(status: RolloutStatus) -> bool:
    return status.waiting_for is not None and status.waiting_for.reason == "Approval"


def _optimistic(fleet: SequenceSnapshot) -> SequenceSnapshot:
    """Assume health. Drop checks and batching, which would cost decisions and change no time."""
    stages = [replace(each, check_interval=None, max_concurrency="100%") for each in fleet.stages]
    fleet, queues = replace(fleet, forecast=True), []
    for queue in fleet.queues:
        members = [
            replace(each, connectivity=Connectivity.UP)
            if each.connectivity is Connectivity.UNKNOWN
            else each
            for each in queue.members
        ]
        clusters = {name: _healthy(cluster) for name, cluster in queue.progress.items()}
        rollouts = [replace(r, blocker=_blockers(fleet, queue, r).get) for r in queue.rollouts]
        queues.append(replace(queue, members=members, progress=clusters, rollouts=rollouts))
    return replace(fleet, stages=stages, queues=queues)


def _blockers(
    fleet: SequenceSnapshot, queue: RolloutQueue, rollout: PlannedRollout
) -> dict[str, Blocker]:
    """Return the blockers that this fleet's own rollouts cannot remove."""
    inside = _requires(rollout).keys() <= {each.name for each in fleet.queues}
    return {
        member.name: blocker
        for member in queue.members
        if (blocker := rollout.blocker(member.name))
        and (blocker.permanent or (blocker.reason == "Dependency" and not inside))
    }


def _requires(rollout: PlannedRollout) -> dict[str, int]:
    spec = rollout.spec
    requires = spec.frozen.requires if spec.frozen else {}
    return {name: 0 if name in spec.waived_dependencies else n for name, n in requires.items()}


def _with_dependencies(fleet: SequenceSnapshot) -> SequenceSnapshot:
    """Make each release wait for its dependencies' simulated children, as for real ones."""
    clusters = {queue.name: queue.progress for queue in fleet.queues}

    def with_blockers(queue: RolloutQueue, rollout: PlannedRollout) -> PlannedRollout:
        unmet = {
            member.name: Blocker("Dependency", f"it waits for FleetRelease {other}")
            for other, number in _requires(rollout).items()
            if other in clusters
            for member in queue.members
            if not (cluster := clusters[other].get(member.name))
            or cluster.phase is not ChildPhase.READY
            or (cluster.number < number and progress.is_active(rollout.status))
        }
        return replace(rollout, blocker=lambda name: rollout.blocker(name) or unmet.get(name))

    queues = [replace(q, rollouts=[with_blockers(q, r) for r in q.rollouts]) for q in fleet.queues]
    return replace(fleet, queues=queues)


def _healthy(cluster: ClusterProgress) -> ClusterProgress:
    stuck = cluster.phase is ChildPhase.FAILED or cluster.needs_user
    return cluster if stuck else replace(cluster, phase=ChildPhase.READY)


def _apply(queue: RolloutQueue, decision: Decision, now: float) -> RolloutQueue:
    clusters = dict(queue.progress)
    for write in decision.writes:
        if write.queue == queue.name:
            clusters[write.cluster] = ClusterProgress(
                write.number, ChildPhase.READY, now, now, undoes=write.undoes
            )
    passed = CheckResult(Verdict.PASS, since=now, confirmed=now)
    rollouts = []
    for rollout in queue.rollouts:
        status, spec = decision.statuses[rollout.name], rollout.spec
        if _awaits_approval(status):
            approved = [*spec.approved_stages, status.current_stage]
            spec = spec.model_copy(update={"approved_stages": approved})
        results = {each.cluster: passed for each in decision.probes if each.rollout == rollout.name}
        rollouts.append(replace(rollout, spec=spec, status=status, check_results=results))
    return replace(queue, rollouts=rollouts, progress=clusters)


def _steps(
    fleet: SequenceSnapshot, writes: list[Write], now: float, upgrades: SimulatedUpgrades | None
) -> list[ForecastStep]:
    steps: dict[tuple[str, int], ForecastStep] = {}
    for queue in fleet.queues:
        names = {rollout.number: rollout.name for rollout in queue.rollouts}
        stages = {member.name: member.stage for member in queue.members}
        for write in (each for each in writes if each.queue == queue.name):
            name, stage = names[write.number], stages[write.cluster]
            step = ForecastStep(now, name, fleet.stages[stage].name, bool(write.undoes))
            step = steps.setdefault((name, stage), step)
            step.clusters.append(write.cluster)
            if upgrades and queue.upgrades:
                step.addons = sorted({*step.addons, *upgrades.addons_after(write)})
    return list(steps.values())
