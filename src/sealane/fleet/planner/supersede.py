"""A lane's rollouts among each other: who enters a stage, who waits, and who is superseded."""

from sealane.api.rollout import StageProgress, Wait
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import PlannedRollout
from sealane.fleet.planner.progress import end, is_active, next_stage, occupied_stage, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage import Failed, Passed, Pending, StageEvaluator


def advance_all(scheduler: Scheduler) -> None:
    for rollout in scheduler.rollouts:
        _steer(scheduler, rollout)
    _drop_outdated(scheduler)
    for rollout in _active(scheduler):
        _advance(scheduler, rollout)
    _drop_outdated(scheduler)


def _active(scheduler: Scheduler) -> list[PlannedRollout]:
    return [rollout for rollout in scheduler.rollouts if is_active(rollout.status)]


def _steer(scheduler: Scheduler, rollout: PlannedRollout) -> None:
    """Takes in a new rollout, and what people have done to any."""
    status, now = rollout.status, scheduler.now
    if status.state is None:
        status.state, status.layout = "RUNNING", scheduler.fleet.layout
        status.stages = [
            StageProgress(name=s.name, state="PENDING") for s in scheduler.fleet.stages
        ]
        if rollout.spec.supersede and not (rollout.spec.cancelled or rollout.spec.undo):
            for earlier in _active(scheduler):
                if earlier.number < rollout.number:
                    _supersede(scheduler, earlier, rollout)
    if rollout.spec.undo and not status.rollback:
        if status.state != "FAILED":
            end(status, "CANCELLED", "Undone", "undone by a person", now)
        progress.start_rollback(status, now)
    elif is_active(status) and rollout.spec.cancelled:
        end(status, "CANCELLED", "Cancelled", "cancelled by a person", now)
    elif is_active(status) and status.layout != scheduler.fleet.layout:
        message = "the sequence's stages were changed"
        end(status, "CANCELLED", progress.SEQUENCE_CHANGED, message, now)


def _drop_outdated(scheduler: Scheduler) -> None:
    """Of those in line for one stage, only the newest goes. A person's own keeps its place."""
    for rollout in _active(scheduler):
        in_line = rollout.spec.trigger == "AUTO" and not occupied_stage(rollout.status)
        if in_line and (later := _successor(scheduler, rollout, same_stage=True)):
            _supersede(scheduler, rollout, later)


def _successor(
    scheduler: Scheduler, rollout: PlannedRollout, *, same_stage: bool
) -> PlannedRollout | None:
    if scheduler.is_paused(rollout):
        return None
    for later in reversed(_active(scheduler)):
        whole = not (later.spec.clusters or scheduler.is_paused(later))
        near = not same_stage or next_stage(later.status) == next_stage(rollout.status)
        if later.number > rollout.number and whole and near:
            return later
    return None


def _supersede(scheduler: Scheduler, rollout: PlannedRollout, by: PlannedRollout) -> None:
    end(rollout.status, "CANCELLED", progress.SUPERSEDED, f"superseded by {by.name}", scheduler.now)
    scheduler.withdraw(rollout)


def _advance(scheduler: Scheduler, rollout: PlannedRollout) -> None:
    status = rollout.status
    while (index := next_stage(status)) < len(status.stages):
        status.current_stage = status.stages[index].name
        match _step(scheduler, rollout, index):
            case Passed():
                continue
            case Failed(message):
                end(status, "FAILED", "StageFailed", f"failed in {message}", scheduler.now)
                if scheduler.fleet.on_failure == "Rollback" and not scheduler.queue.upgrades:
                    progress.start_rollback(status, scheduler.now)
            case Pending(wait, preemptible, always_preemptible):
                stuck = preemptible or always_preemptible
                if stuck and (
                    later := _successor(scheduler, rollout, same_stage=not always_preemptible)
                ):
                    _supersede(scheduler, rollout, later)
                else:
                    _stay(scheduler, rollout, status.stages[index], wait)
        return
    status.current_stage = ""
    end(status, "COMPLETED", "", f"rolled out {rollout.label}".strip(), scheduler.now)


def _step(scheduler: Scheduler, rollout: PlannedRollout, index: int) -> Passed | Failed | Pending:
    stage = rollout.status.stages[index]
    if not stage.arrival_time:
        if rollout.spec.clusters and not scheduler.members(rollout, index):
            stage.state, stage.message = "SKIPPED", "it has none of the clusters chosen"
            return Passed()
        for earlier in reversed(_active(scheduler)):
            if earlier.number < rollout.number and next_stage(earlier.status) <= index:
                return Pending(_behind(earlier, stage.name))
        if scheduler.is_paused(rollout):
            return Pending(Wait(reason="Paused", message=""))
        stage.arrival_time = stamp(scheduler.now)
    return StageEvaluator(scheduler, rollout, index).step()


def _behind(earlier: PlannedRollout, stage: str) -> Wait:
    ahead = earlier.status.waiting_for
    soaking = ahead and ahead.reason == "Soak" and earlier.status.current_stage == stage
    return Wait(
        reason="EarlierRollout",
        message=f"{earlier.name} must leave stage {stage} first",
        until=ahead.until if ahead and soaking else None,
        needs_person=bool(ahead and ahead.needs_person),
    )


def _stay(scheduler: Scheduler, rollout: PlannedRollout, stage: StageProgress, wait: Wait) -> None:
    status, paused = rollout.status, scheduler.is_paused(rollout)
    if paused:
        message = f"paused; run `sealane rollout resume {rollout.name}`"
        if not rollout.spec.paused:
            message = f"paused while FleetRelease {scheduler.queue.name} has spec.suspend; unset it"
        wait = Wait(reason="Paused", message=message, needs_person=True)
    if stage.start_time:
        stage.state = "PAUSED" if paused else "SOAKING" if stage.soak_start_time else "RUNNING"
    status.state, status.waiting_for = "PAUSED" if paused else "RUNNING", wait
    prefix = f"stage {stage.name} waits for " if wait.message.startswith("cluster ") else ""
    until = f" ({'deadline' if wait.reason == 'Cluster' else 'until'} {wait.until})"
    status.message = prefix + wait.message + (until if wait.until else "")
