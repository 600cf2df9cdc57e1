"""Who gets a change when: the planner, run forward in virtual time while all goes well."""

import math
from dataclasses import dataclass, field, replace

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import CLUSTER
from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import FleetIndex
from sealane.fleet.planner import progress
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import (
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Decision,
    Fleet,
    PlannedRollout,
    RolloutQueue,
    Verdict,
    Write,
)
from sealane.fleet.sequences.observe import observe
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
from sealane.service.rollouts.simulate_upgrades import (
    SimulatedUpgrades,
    has_upgrades,
    read_surroundings,
)

_MAX_DECISIONS = 10_000


@dataclass
class Step:
    """Clusters of one stage that are given one rollout at one time."""

    time: float
    rollout: str
    stage: str
    undoes: bool
    clusters: list[str] = field(default_factory=list)


@dataclass
class Forecast:
    steps: list[Step] = field(default_factory=list)
    approvals: list[tuple[str, str]] = field(default_factory=list)
    """Each rollout and stage for which an approval was assumed."""
    ends: dict[str, RolloutStatus] = field(default_factory=dict)
    """Where each rollout that was under way comes to rest."""


async def forecast_selection(
    client: KubeClient, selection: Selection, options: StartOptions, now: float
) -> Forecast:
    """Forecast the rollouts in progress, and those that `start` would create with `options`."""
    drafts = rollouts_to_forecast(selection, options)
    views, upgrading = await _read_views(client, selection), has_upgrades(selection, drafts)
    if upgrading:
        await read_surroundings(client, selection, views)
    waiting = [r for r in selection.all_rollouts if is_active(r) and not r["spec"].get("frozen")]
    supposed = [_as_taken_up(views, each) for each in (*waiting, *drafts)]
    supposed, drafted = [r for r in supposed if not is_upgrade(r)], supposed[len(waiting) :]
    for rollout in supposed:
        _add_requirements(views, rollout)
    wanted = {
        name_of(each) for each in (*selection.rollouts, *drafted) if "name" in each["metadata"]
    }
    releases = {name_of(each) for each in selection.releases}
    whole = Forecast()
    for sequence in selection.sequences:
        try:
            seen = observe(views, sequence, now)
            outlook = SimulatedUpgrades.of(views, sequence, drafts, now) if upgrading else None
        except TerminalError as error:
            raise Refused(f"nothing moves: {key_of(sequence)}: {error}") from None
        for view, why in seen.stopped:
            if view.name in wanted and is_active(view.obj):
                raise Refused(f"nothing moves: {why}")
        part = forecast(seen.fleet, now, outlook)
        lanes = (lane for lane in seen.fleet.queues if lane.name in releases)
        shown = {run.name for lane in lanes for run in lane.rollouts} | wanted
        if selection.kind == SEQUENCES.kind:
            shown |= part.ends.keys()
            wanted |= part.ends.keys()
        whole.steps += [step for step in part.steps if step.rollout in shown]
        whole.approvals += part.approvals
        whole.ends |= {name: end for name, end in part.ends.items() if name in wanted}
    if not selection.sequences:
        raise Refused(f"nothing moves: the RolloutSequence of {selection} does not exist")
    return whole


async def _read_views(client: KubeClient, selection: Selection) -> FleetIndex:
    """With every release, since one may depend on another."""
    releases = await client.list(RELEASES, selection.namespace)
    objects = [*releases, *selection.all_rollouts]
    objects += await client.list(Resource.of(CLUSTER), selection.namespace)
    for kind in {each["spec"]["template"]["kind"] for each in releases}:
        resource = Resource.of(DEPLOYABLES[kind])
        objects += await client.list(resource, selection.namespace, selector=RELEASE_LABEL)
    return FleetIndex(objects)


def _as_taken_up(views: FleetIndex, rollout: Json) -> Json:
    """Puts it among the views with what the operator would fill in, the content aside."""
    namespace, name = rollout["metadata"]["namespace"], ref_of(rollout, "releaseRef")
    if (release := views.all(RELEASES.kind, namespace).get(name)) is None:
        return rollout

    used = [each.spec.number for each in views.rollouts(namespace, name)]
    used += [views.child(each).progress.number for each in views.children(release).values()]
    frozen = {
        "template": release["spec"]["template"],
        "revision": rollout["spec"].get("revision", ""),
        "clusters": [{"names": list(views.all(CLUSTER.kind, namespace))}],
        "requires": {d["name"]: 0 for d in release["spec"].get("dependsOn", [])},
    }
    number = max(used, default=0) + 1
    metadata = {"name": f"{name} (new)", "creationTimestamp": "", **rollout["metadata"]}
    metadata |= {"generation": -1, "resourceVersion": "supposed"}
    spec = rollout["spec"] | {"number": number, "frozen": frozen}
    supposed = rollout | {"metadata": metadata, "spec": spec}
    views.replace(None, supposed)
    return supposed


def _add_requirements(views: FleetIndex, rollout: Json) -> None:
    """Once all are numbered, since one new rollout may wait for another."""
    requires = rollout["spec"].get("frozen", {}).get("requires", {})
    for other in requires:
        lane = views.rollouts(rollout["metadata"]["namespace"], other)
        requires[other] = max((r.spec.number for r in lane if is_good(r.obj)), default=0)
    views.replace(rollout, None)
    views.replace(None, rollout)


def forecast(releases: Fleet, now: float, outlook: SimulatedUpgrades | None = None) -> Forecast:
    """The lanes of upgrades are made afresh for each decision, as the operator makes them."""
    result, now, releases = Forecast(), math.ceil(now), _at_its_best(releases)
    for _ in range(_MAX_DECISIONS):
        outlook = outlook.at(now) if outlook else None
        upgrades = outlook.state.queues() if outlook else []
        fleet = replace(releases, queues=[*upgrades, *_with_dependencies(releases).queues])
        decision = decide(fleet, now)
        result.steps += _steps(fleet, decision.writes, now)
        watched = [run.name for lane in fleet.queues for run in lane.rollouts if _is_under_way(run)]
        result.ends = {name: decision.statuses[name] for name in (*result.ends, *watched)}
        result.approvals += [
            (name, status.current_stage)
            for name, status in result.ends.items()
            if _awaits_approval(status)
        ]
        before = releases, outlook
        releases = replace(releases, queues=[_after(e, decision, now) for e in releases.queues])
        if outlook:
            outlook = outlook.after([_after(e, decision, now) for e in upgrades], decision.writes)
        if (releases, outlook) == before:
            if decision.requeue_at is None or not watched:
                break
            now = math.ceil(decision.requeue_at)
    return result


def _is_under_way(run: PlannedRollout) -> bool:
    rollback = run.status.rollback
    return progress.is_active(run.status) or (not rollback.end_time if rollback else run.spec.undo)


def _awaits_approval(status: RolloutStatus) -> bool:
    return status.waiting_for is not None and status.waiting_for.reason == "Approval"


def _at_its_best(fleet: Fleet) -> Fleet:
    """Checks that pass, and batches that take no time, move nothing but would cost decisions."""
    stages = [replace(each, check_interval=None, max_concurrency="100%") for each in fleet.stages]
    lanes = []
    for lane in fleet.queues:
        members = [
            replace(each, connectivity=Connectivity.UP)
            if each.connectivity is Connectivity.UNKNOWN
            else each
            for each in lane.members
        ]
        slots = {name: _healthy(slot) for name, slot in lane.progress.items()}
        runs = [replace(run, blocker=_standing(fleet, lane, run).get) for run in lane.rollouts]
        lanes.append(replace(lane, members=members, progress=slots, rollouts=runs))
    return replace(fleet, stages=stages, queues=lanes)


def _standing(fleet: Fleet, lane: RolloutQueue, run: PlannedRollout) -> dict[str, Blocker]:
    """The obstacles that will not pass, as far as this fleet's own rollouts can tell."""
    inside = _requires(run).keys() <= {each.name for each in fleet.queues}
    return {
        member.name: obstacle
        for member in lane.members
        if (obstacle := run.blocker(member.name))
        and (obstacle.permanent or (obstacle.reason == "Dependency" and not inside))
    }


def _requires(run: PlannedRollout) -> dict[str, int]:
    return run.spec.frozen.requires if run.spec.frozen else {}


def _with_dependencies(fleet: Fleet) -> Fleet:
    """A release waits for another's virtual children as it would for real ones."""
    slots = {lane.name: lane.progress for lane in fleet.queues}

    def held(lane: RolloutQueue, run: PlannedRollout) -> PlannedRollout:
        unmet = {
            member.name: Blocker("Dependency", f"it waits for FleetRelease {other}")
            for other, number in _requires(run).items()
            if other in slots
            for member in lane.members
            if not (slot := slots[other].get(member.name))
            or slot.phase is not ChildPhase.READY
            or (slot.number < number and progress.is_active(run.status))
        }
        return replace(run, blocker=lambda cluster: run.blocker(cluster) or unmet.get(cluster))

    lanes = [
        replace(lane, rollouts=[held(lane, run) for run in lane.rollouts]) for lane in fleet.queues
    ]
    return replace(fleet, queues=lanes)


def _healthy(slot: ClusterProgress) -> ClusterProgress:
    stays = slot.phase is ChildPhase.FAILED or slot.needs_person
    return slot if stays else replace(slot, phase=ChildPhase.READY)


def _after(lane: RolloutQueue, decision: Decision, now: float) -> RolloutQueue:
    slots = dict(lane.progress)
    for write in decision.writes:
        if write.queue == lane.name:
            slots[write.cluster] = ClusterProgress(
                write.number, ChildPhase.READY, now, now, undoes=write.undoes
            )
    passed = CheckResult(Verdict.PASS, since=now, confirmed=now)
    runs = []
    for run in lane.rollouts:
        status, spec = decision.statuses[run.name], run.spec
        if _awaits_approval(status):
            approved = [*spec.approved_stages, status.current_stage]
            spec = spec.model_copy(update={"approved_stages": approved})
        evidence = {each.cluster: passed for each in decision.probes if each.rollout == run.name}
        runs.append(replace(run, spec=spec, status=status, check_results=evidence))
    return replace(lane, rollouts=runs, progress=slots)


def _steps(fleet: Fleet, writes: list[Write], now: float) -> list[Step]:
    steps: dict[tuple[str, int], Step] = {}
    for lane in fleet.queues:
        names = {run.number: run.name for run in lane.rollouts}
        stages = {member.name: member.stage for member in lane.members}
        for write in (each for each in writes if each.queue == lane.name):
            rollout, stage = names[write.number], stages[write.cluster]
            step = Step(now, rollout, fleet.stages[stage].name, bool(write.undoes))
            steps.setdefault((rollout, stage), step).clusters.append(write.cluster)
    return list(steps.values())
