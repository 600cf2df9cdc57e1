"""A lane's rollouts among each other: who enters a stage, who waits, and who is superseded."""

from sealane.api.rollout import StageProgress, Wait
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import PlannedRollout
from sealane.fleet.planner.progress import end, frontier, is_active, occupied, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage import Failed, Passed, StageEvaluator, Stays


def advance_all(board: Scheduler) -> None:
    for run in board.runs:
        _steer(board, run)
    _drop_outdated(board)
    for run in _active(board):
        _advance(board, run)
    _drop_outdated(board)


def _active(board: Scheduler) -> list[PlannedRollout]:
    return [run for run in board.runs if is_active(run.status)]


def _steer(board: Scheduler, run: PlannedRollout) -> None:
    """Takes in a new rollout, and what people have done to any."""
    status, now = run.status, board.now
    if status.state is None:
        status.state, status.layout = "RUNNING", board.fleet.layout
        status.stages = [StageProgress(name=s.name, state="PENDING") for s in board.fleet.stages]
        if run.spec.supersede and not (run.spec.cancelled or run.spec.undo):
            for earlier in _active(board):
                if earlier.number < run.number:
                    _supersede(board, earlier, run)
    if run.spec.undo and not status.rollback:
        if status.state != "FAILED":
            end(status, "CANCELLED", "Undone", "undone by a person", now)
        progress.take_back(status, now)
    elif is_active(status) and run.spec.cancelled:
        end(status, "CANCELLED", "Cancelled", "cancelled by a person", now)
    elif is_active(status) and status.layout != board.fleet.layout:
        message = "the sequence's stages were changed"
        end(status, "CANCELLED", progress.SEQUENCE_CHANGED, message, now)


def _drop_outdated(board: Scheduler) -> None:
    """Of those in line for one stage, only the newest goes. A person's own keeps its place."""
    for run in _active(board):
        in_line = run.spec.trigger == "AUTO" and not occupied(run.status)
        if in_line and (later := _successor(board, run, same_stage=True)):
            _supersede(board, run, later)


def _successor(board: Scheduler, run: PlannedRollout, *, same_stage: bool) -> PlannedRollout | None:
    if board.is_paused(run):
        return None
    for later in reversed(_active(board)):
        whole = not (later.spec.clusters or board.is_paused(later))
        near = not same_stage or frontier(later.status) == frontier(run.status)
        if later.number > run.number and whole and near:
            return later
    return None


def _supersede(board: Scheduler, run: PlannedRollout, by: PlannedRollout) -> None:
    end(run.status, "CANCELLED", progress.SUPERSEDED, f"superseded by {by.name}", board.now)
    board.withdraw(run)


def _advance(board: Scheduler, run: PlannedRollout) -> None:
    status = run.status
    while (index := frontier(status)) < len(status.stages):
        status.current_stage = status.stages[index].name
        match _step(board, run, index):
            case Passed():
                continue
            case Failed(message):
                end(status, "FAILED", "StageFailed", f"failed in {message}", board.now)
                if board.fleet.on_failure == "Rollback" and not board.lane.upgrades:
                    progress.take_back(status, board.now)
            case Stays(wait, gives_way, doubtful):
                stuck = gives_way or doubtful
                if stuck and (later := _successor(board, run, same_stage=not doubtful)):
                    _supersede(board, run, later)
                else:
                    _stay(board, run, status.stages[index], wait)
        return
    status.current_stage = ""
    end(status, "COMPLETED", "", f"rolled out {run.label}".strip(), board.now)


def _step(board: Scheduler, run: PlannedRollout, index: int) -> Passed | Failed | Stays:
    stage = run.status.stages[index]
    if not stage.arrival_time:
        if run.spec.clusters and not board.members(run, index):
            stage.state, stage.message = "SKIPPED", "it has none of the clusters chosen"
            return Passed()
        for earlier in reversed(_active(board)):
            if earlier.number < run.number and frontier(earlier.status) <= index:
                return Stays(_behind(earlier, stage.name))
        if board.is_paused(run):
            return Stays(Wait(reason="Paused", message=""))
        stage.arrival_time = stamp(board.now)
    return StageEvaluator(board, run, index).step()


def _behind(earlier: PlannedRollout, stage: str) -> Wait:
    ahead = earlier.status.waiting_for
    soaking = ahead and ahead.reason == "Soak" and earlier.status.current_stage == stage
    return Wait(
        reason="EarlierRollout",
        message=f"{earlier.name} must leave stage {stage} first",
        until=ahead.until if ahead and soaking else None,
        needs_person=bool(ahead and ahead.needs_person),
    )


def _stay(board: Scheduler, run: PlannedRollout, stage: StageProgress, wait: Wait) -> None:
    status, paused = run.status, board.is_paused(run)
    if paused:
        message = f"paused; run `sealane rollout resume {run.name}`"
        if not run.spec.paused:
            message = f"paused while FleetRelease {board.lane.name} has spec.suspend; unset it"
        wait = Wait(reason="Paused", message=message, needs_person=True)
    if stage.start_time:
        stage.state = "PAUSED" if paused else "SOAKING" if stage.soak_start_time else "RUNNING"
    status.state, status.waiting_for = "PAUSED" if paused else "RUNNING", wait
    prefix = f"stage {stage.name} waits for " if wait.message.startswith("cluster ") else ""
    until = f" ({'deadline' if wait.reason == 'Cluster' else 'until'} {wait.until})"
    status.message = prefix + wait.message + (until if wait.until else "")
