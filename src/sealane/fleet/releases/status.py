"""A FleetRelease's status, from its Rollouts and its children. No I/O."""

from collections.abc import Mapping, Sequence

from sealane.api.fleet_release import Departed, FleetReleaseStatus, child_name
from sealane.api.view import Phase
from sealane.base.text import name_first, some
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.model import HEALTHY, ChildPhase, ClusterProgress, Connectivity
from sealane.fleet.planner.progress import SUPERSEDED
from sealane.fleet.releases.retention import completed_rollouts
from sealane.fleet.sequences.assignment import Placed
from sealane.fleet.sequences.rollout_status import describe, outcome_of
from sealane.runtime.conditions import Outcome

DEPARTED_SHOWN = 500


def fill(
    status: FleetReleaseStatus,
    release: str,
    rollouts: Sequence[RolloutView],
    placed: Sequence[Placed],
    by_cluster: Mapping[str, ClusterProgress],
) -> str:
    """Answers with what there is to say of departed clusters."""
    names, good = {cluster.name for cluster, _ in placed}, completed_rollouts(rollouts)
    own = [progress for name, progress in by_cluster.items() if name in names]
    if rollouts:
        newest = rollouts[-1]
        status.latest_rollout, status.last_attempted_revision = newest.name, newest.label
        status.rollout_count = max(status.rollout_count, newest.spec.number)
        status.updated_clusters = sum(progress.number == newest.spec.number for progress in own)
    status.last_applied_revision = good[-1].label if good else ""
    status.clusters = len(names)
    status.ready_clusters = sum(progress.phase in HEALTHY for progress in own)
    left = sorted(by_cluster.keys() - names)
    status.departed = [
        Departed(cluster=name, child=child_name(release, name)) for name in left[:DEPARTED_SHOWN]
    ]
    if not left:
        return ""
    hint = f"run `sealane rollout prune {release}` to delete them"
    return f"no longer for {some(left)}, whose children are kept; {hint}"


def judge(
    rollouts: Sequence[RolloutView],
    placed: Sequence[Placed],
    by_cluster: Mapping[str, ClusterProgress],
) -> Outcome:
    if not rollouts:
        return Outcome(Phase.WAITING, "Waiting", "it starts no Rollout; unset spec.suspend")
    newest = next(
        (r for r in reversed(rollouts) if r.status.state_reason != SUPERSEDED), rollouts[-1]
    )
    outcomes = {rollout.name: outcome_of(rollout.status) for rollout in rollouts}
    own, undone = outcomes[newest.name], newest.status.state_reason == "Undone"
    if own.phase is Phase.STALLED and not undone:
        reason = "RolloutFailed" if newest.status.state == "FAILED" else "RolloutCancelled"
        hint = "push a fix, or run `sealane rollout start`"
        return Outcome(Phase.STALLED, reason, f"{newest.name}: {own.message}; {hint}")
    for name, outcome in reversed(outcomes.items()):
        if outcome.phase in (Phase.RUNNING, Phase.WAITING):
            return Outcome(outcome.phase, outcome.reason, f"{name}: {outcome.message}")
    good = completed_rollouts(rollouts)
    if not good or any(
        progress.number == newest.spec.number for progress in by_cluster.values() if undone
    ):
        return Outcome(Phase.STALLED, "NoGoodRollout", f"{newest.name}: {describe(newest.status)}")
    message = f"{newest.name}: {describe(newest.status)}"
    return _ailment(good[-1], placed, by_cluster) or Outcome(Phase.READY, "Succeeded", message)


def _ailment(
    good: RolloutView, placed: Sequence[Placed], by_cluster: Mapping[str, ClusterProgress]
) -> Outcome | None:
    found: dict[Phase, dict[str, str]] = {}
    for cluster, stage in placed:
        progress, name = by_cluster.get(cluster.name), cluster.name
        if cluster.connectivity is Connectivity.DOWN:
            found.setdefault(Phase.FAILED, {})[name] = cluster.member(stage).error
        elif (progress and progress.suspended) or (
            cluster.connectivity is Connectivity.PROVISIONING and not progress
        ):
            continue
        elif progress is None or progress.number < good.spec.number:
            found.setdefault(Phase.WAITING, {})[name] = f"has yet to catch up with {good.name}"
        elif progress.phase not in HEALTHY:
            phase = Phase.FAILED if progress.phase is ChildPhase.FAILED else Phase.RUNNING
            found.setdefault(phase, {})[name] = progress.message
    reasons = {
        Phase.FAILED: "Degraded",
        Phase.RUNNING: "Progressing",
        Phase.WAITING: "Waiting",
    }
    for phase, reason in reasons.items():
        if phase in found:
            return Outcome(phase, reason, name_first(found[phase]))
    return None
