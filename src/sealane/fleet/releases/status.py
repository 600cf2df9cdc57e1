"""Works out a FleetRelease's status from its Rollouts and its children. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sealane.api.fleet_release import Departed, FleetReleaseStatus, child_name
from sealane.api.view import Phase
from sealane.base.key import Key, key_of
from sealane.base.text import first_problem, some
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.model import HEALTHY, ChildPhase, ClusterProgress, Connectivity
from sealane.fleet.planner.progress import SUPERSEDED
from sealane.fleet.releases.retention import completed_rollouts
from sealane.fleet.sequences.assignment import Placed
from sealane.fleet.sequences.rollout_status import describe, outcome_of
from sealane.runtime.conditions import Outcome

DEPARTED_SHOWN = 500
_WORST_FIRST = {Phase.FAILED: "Degraded", Phase.RUNNING: "Progressing", Phase.WAITING: "Waiting"}

Children = Mapping[str, ClusterProgress]


def update_counts(
    status: FleetReleaseStatus,
    release: str,
    rollouts: Sequence[RolloutView],
    placed: Sequence[Placed],
    children: Children,
) -> str:
    """Fill in the status, and return the message of the Departed condition."""
    names, completed = {cluster.name for cluster, _ in placed}, completed_rollouts(rollouts)
    selected = [child for name, child in children.items() if name in names]
    if rollouts:
        newest = rollouts[-1]
        status.latest_rollout, status.last_attempted_revision = newest.name, newest.label
        status.rollout_count = max(status.rollout_count, newest.spec.number)
        status.updated_clusters = sum(child.number == newest.spec.number for child in selected)
    status.last_applied_revision = completed[-1].label if completed else ""
    status.clusters = len(names)
    status.ready_clusters = sum(child.phase in HEALTHY for child in selected)
    left = sorted(children.keys() - names)
    status.departed = [
        Departed(cluster=name, child=child_name(release, name)) for name in left[:DEPARTED_SHOWN]
    ]
    hint = f"run `sealane rollout prune {release}` to delete them"
    return f"no longer for {some(left)}, whose children are kept; {hint}" if left else ""


def release_outcome(
    rollouts: Sequence[RolloutView], placed: Sequence[Placed], children: Children
) -> Outcome:
    if not rollouts:
        return Outcome(Phase.WAITING, "Waiting", "it starts no Rollout; unset spec.suspend")
    newest = next(
        (r for r in reversed(rollouts) if r.status.state_reason != SUPERSEDED), rollouts[-1]
    )
    message, key = f"{newest.name}: {describe(newest.status)}", key_of(newest.obj)
    undone = newest.status.state_reason == "Undone"
    if outcome_of(newest.status).phase is Phase.STALLED and not undone:
        reason = "RolloutFailed" if newest.status.state == "FAILED" else "RolloutCancelled"
        hint = "push a fix, or run `sealane rollout start`"
        return Outcome(Phase.STALLED, reason, f"{message}; {hint}", key)
    for each in reversed(rollouts):
        if (own := outcome_of(each.status)).phase in (Phase.RUNNING, Phase.WAITING):
            return replace(own, message=f"{each.name}: {own.message}", blocked_by=key_of(each.obj))
    completed = completed_rollouts(rollouts)
    if not completed or (undone and any(c.number == newest.spec.number for c in children.values())):
        return Outcome(Phase.STALLED, "NoGoodRollout", message, key)
    return _unhealthy(completed[-1], placed, children) or Outcome(Phase.READY, "Succeeded", message)


def _unhealthy(good: RolloutView, placed: Sequence[Placed], children: Children) -> Outcome | None:
    """Report the clusters that do not run the last good rollout in good health."""
    found: dict[Phase, dict[str, str]] = {phase: {} for phase in _WORST_FIRST}
    causes: dict[str, Key | None] = {}
    for cluster, stage in placed:
        child, name = children.get(cluster.name), cluster.name
        if cluster.connectivity is Connectivity.DOWN:
            found[Phase.FAILED][name], causes[name] = (
                cluster.member(stage).error,
                key_of(cluster.obj),
            )
        elif child.suspended if child else cluster.connectivity is Connectivity.PROVISIONING:
            continue
        elif child is None or child.number < good.spec.number:
            found[Phase.WAITING][name] = f"has yet to catch up with {good.name}"
            causes[name] = child.object if child else key_of(cluster.obj)
        elif child.phase not in HEALTHY:
            phase = Phase.FAILED if child.phase is ChildPhase.FAILED else Phase.RUNNING
            found[phase][name], causes[name] = child.message, child.object
    for phase, messages in found.items():
        if messages:
            return Outcome(
                phase, _WORST_FIRST[phase], first_problem(messages), causes[min(messages)]
            )
    return None
