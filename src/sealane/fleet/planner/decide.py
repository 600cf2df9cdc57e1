"""The planner's entry point. It decides which rollout enters a stage, waits or is superseded."""

from sealane.api.model import ObjectRef
from sealane.api.rollout import StageProgress, Wait
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import Decision, PlannedRollout, SequenceSnapshot
from sealane.fleet.planner.progress import end, is_active, next_stage, occupied_stage, stamp
from sealane.fleet.planner.rollback import catch_up, roll_back_all
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage import Failed, Passed, Pending, StageEvaluator, StageResult


def decide(fleet: SequenceSnapshot, now: float) -> Decision:
    """Return the next statuses, writes and probes. It keeps no state that a restart could lose."""
    decision = Decision(claimed=dict(fleet.claimed))
    for queue in fleet.queues:
        scheduler = Scheduler(fleet, queue, now, decision)
        for rollout in scheduler.rollouts:
            _apply_spec(scheduler, rollout)
        _supersede_queued(scheduler)
        for rollout in _active(scheduler):
            if not _withdraw(scheduler, rollout):
                _advance(scheduler, rollout)
        _supersede_queued(scheduler)
        roll_back_all(scheduler)
        catch_up(scheduler)
        decision.statuses |= {rollout.name: rollout.status for rollout in scheduler.rollouts}
    return decision


def _active(scheduler: Scheduler) -> list[PlannedRollout]:
    return [rollout for rollout in scheduler.rollouts if is_active(rollout.status)]


def _apply_spec(scheduler: Scheduler, rollout: PlannedRollout) -> None:
    """Start a new rollout, and act on `supersede`, `undo`, `cancelled` and changed stages."""
    spec, status, fleet, now = rollout.spec, rollout.status, scheduler.fleet, scheduler.now
    if status.state is None:
        status.state, status.layout = "RUNNING", fleet.layout
        status.stages = [StageProgress(name=each.name, state="PENDING") for each in fleet.stages]
        if spec.supersede and not (spec.cancelled or spec.undo):
            for earlier in _active(scheduler):
                if earlier.number < rollout.number:
                    _supersede(scheduler, earlier, rollout)
    if spec.undo and not status.rollback:
        if status.state != "FAILED":
            end(status, "CANCELLED", "Undone", "undone by a user", now)
        progress.start_rollback(status, now)
    elif is_active(status) and spec.cancelled:
        end(status, "CANCELLED", "Cancelled", "cancelled by a user", now)
    elif is_active(status) and status.layout != fleet.layout:
        message = "the sequence's stages were changed"
        end(status, "CANCELLED", progress.SEQUENCE_CHANGED, message, now)


def _withdraw(scheduler: Scheduler, rollout: PlannedRollout) -> bool:
    """End a rollout that repeats a rejected change, and roll it back if that change is."""
    carried = rollout.spec.frozen.carries if rollout.spec.frozen else ()
    for earlier in scheduler.rollouts if carried else ():
        if earlier.number in carried and progress.is_rejected(earlier.status):
            why = f"withdrawn, since it carries the change of {earlier.name}"
            end(rollout.status, "CANCELLED", progress.WITHDRAWN, why, scheduler.now)
            if earlier.status.rollback:
                progress.start_rollback(rollout.status, scheduler.now)
            return True
    return False


def _supersede_queued(scheduler: Scheduler) -> None:
    """Keep only the newest of the rollouts queued for a stage, and any that a user started."""
    for rollout in _active(scheduler):
        queued = rollout.spec.trigger == "AUTO" and not occupied_stage(rollout.status)
        if queued and (later := _successor(scheduler, rollout, same_stage=True)):
            _supersede(scheduler, rollout, later)


def _successor(
    scheduler: Scheduler, rollout: PlannedRollout, *, same_stage: bool
) -> PlannedRollout | None:
    """Return the newest later rollout that can replace this one. Neither may be paused."""
    if scheduler.is_paused(rollout):
        return None
    for later in reversed(_active(scheduler)):
        eligible = not (later.spec.clusters or scheduler.is_paused(later))
        in_place = not same_stage or next_stage(later.status) == next_stage(rollout.status)
        if later.number > rollout.number and eligible and in_place:
            return later
    return None


def _supersede(scheduler: Scheduler, rollout: PlannedRollout, by: PlannedRollout) -> None:
    end(rollout.status, "CANCELLED", progress.SUPERSEDED, f"superseded by {by.name}", scheduler.now)
    rollout.status.superseded_by = by.name
    scheduler.withdraw(rollout)


def _advance(scheduler: Scheduler, rollout: PlannedRollout) -> None:
    status, now = rollout.status, scheduler.now
    while (index := next_stage(status)) < len(status.stages):
        status.current_stage = status.stages[index].name
        match _enter_stage(scheduler, rollout, index):
            case Passed():
                continue
            case Failed(message, cluster, object):
                end(status, "FAILED", "StageFailed", f"failed in {message}", now)
                status.failed_cluster, status.blocked_by = cluster, ObjectRef.of(object)
                if scheduler.fleet.on_failure == "Rollback" and not scheduler.queue.upgrades:
                    progress.start_rollback(status, now)
            case Pending(wait, preemptible, always):
                stuck = preemptible or always
                if stuck and (later := _successor(scheduler, rollout, same_stage=not always)):
                    _supersede(scheduler, rollout, later)
                else:
                    _record_wait(scheduler, rollout, index, wait)
        return
    status.current_stage = ""
    end(status, "COMPLETED", "", f"rolled out {rollout.label}".strip(), now)


def _enter_stage(scheduler: Scheduler, rollout: PlannedRollout, index: int) -> StageResult:
    """Enter the stage once every earlier rollout has left it, and then evaluate it."""
    stage = rollout.status.stages[index]
    if not stage.arrival_time:
        if rollout.spec.clusters and not scheduler.members(rollout, index):
            stage.state, stage.message = "SKIPPED", "it has none of the clusters chosen"
            return Passed()
        for earlier in reversed(_active(scheduler)):
            if earlier.number < rollout.number and next_stage(earlier.status) <= index:
                return Pending(_wait_behind(scheduler, earlier, stage.name))
        if scheduler.is_paused(rollout):
            return Pending(Wait(reason="Paused", message=""))
        stage.arrival_time = stamp(scheduler.now)
    return StageEvaluator(scheduler, rollout, index).evaluate()


def _wait_behind(scheduler: Scheduler, earlier: PlannedRollout, stage: str) -> Wait:
    ahead = earlier.status.waiting_for
    soaking = ahead and ahead.reason == "Soak" and earlier.status.current_stage == stage
    return Wait(
        reason="EarlierRollout",
        message=f"{earlier.name} must leave stage {stage} first",
        until=ahead.until if ahead and soaking else None,
        needs_person=bool(ahead and ahead.needs_person),
        object=ObjectRef.of(scheduler.key("Rollout", earlier.name)),
    )


def _record_wait(scheduler: Scheduler, rollout: PlannedRollout, index: int, wait: Wait) -> None:
    status, paused, release = rollout.status, scheduler.is_paused(rollout), scheduler.queue.name
    stage = status.stages[index]
    if paused:
        message = f"paused; run `sealane rollout resume {rollout.name}`"
        wait = Wait(reason="Paused", message=message, needs_person=True)
        if not rollout.spec.paused:
            wait.message = f"paused while FleetRelease {release} has spec.suspend; unset it"
            wait.object = ObjectRef.of(scheduler.key("FleetRelease", release))
    if stage.start_time:
        stage.state = "PAUSED" if paused else "SOAKING" if stage.soak_start_time else "RUNNING"
    status.state, status.waiting_for = "PAUSED" if paused else "RUNNING", wait
    needs_subject = wait.cluster and wait.reason not in ("EarlierStage", "Confirmation")
    prefix = f"stage {stage.name} waits for " if needs_subject else ""
    is_deadline = wait.reason in ("Cluster", "Confirmation")
    until = f" ({'deadline' if is_deadline else 'until'} {wait.until})"
    status.message = prefix + wait.message + (until if wait.until else "")
