"""One rollout in the stage that it occupies: start, hand out, soak, confirm, leave."""

import math
from dataclasses import dataclass

from sealane.api.rollout import ClusterFailure, StageState, Wait
from sealane.base.redaction import shorten
from sealane.base.text import name_first
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, PlannedRollout, Probe, Verdict
from sealane.fleet.planner.progress import CLOCK_SLACK, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import StageCounts, tally

FAILURES_SHOWN = 10
FRESH = 60.0
"""How old a full look at a cluster may be when the rollout leaves its stage."""
_NOTE_CHECKS_EVERY, _LONGEST_GAP = 60.0, 240.0
_FORCED = "completed by a person"


@dataclass(frozen=True)
class Passed:
    pass


@dataclass(frozen=True)
class Failed:
    message: str


@dataclass(frozen=True)
class Stays:
    wait: Wait
    gives_way: bool = False
    """It is getting nowhere, so a later rollout that is in line for the stage takes its place."""
    doubtful: bool = False
    """Any later rollout does, since that will replace the evidence against this one."""


Step = Passed | Failed | Stays


class StageEvaluator:
    def __init__(self, board: Scheduler, run: PlannedRollout, stage: int) -> None:
        self._board, self._run, self._index, self._now = board, run, stage, board.now
        self._rules, self._progress = board.fleet.stages[stage], run.status.stages[stage]
        self._soak = 0 if run.spec.skip_soak else self._rules.soak

    def step(self) -> Step:
        rules, progress, spec = self._rules, self._progress, self._run.spec
        found = tally(self._board, self._run, self._index)
        self._count(found)
        if rules.name in spec.completed_stages:
            return self._leave("COMPLETED", _FORCED)
        if not found.total:
            self._start_soak_again("its clusters have left")
            return self._empty("it has no cluster to change")
        if not progress.start_time and rules.require_approval:  # noqa: SIM102
            if rules.name not in spec.approved_stages:
                cure = f"run `sealane rollout approve {self._run.name} --stage {rules.name}`"
                return _stays("Approval", f"stage {rules.name} needs approval; {cure}", person=True)
        if len(found.failed) > found.budget:
            return Failed(f"stage {rules.name}: {_name(found.failed)}")
        if not progress.start_time and (held := self._start(found)):
            return held
        if found.due and not self._board.is_paused(self._run):
            busy = [*found.unchecked, *(each.cluster for each in found.unsettled)]
            progress.running += self._board.give(self._run, self._index, found.due, busy)
        step = self._soak_or_wait(found)
        self._probe(found)
        return step

    def _count(self, found: StageCounts) -> None:
        progress = self._progress
        progress.clusters, progress.done = found.total, len(found.done)
        progress.running = len(found.unsettled) + len(found.unchecked)
        progress.failed = len(found.failed)
        progress.failures = [
            ClusterFailure(cluster=cluster, message=shorten(message, 400))
            for cluster, message in sorted(found.failed.items())[:FAILURES_SHOWN]
        ]

    def _start(self, found: StageCounts) -> Step | None:
        """The stages before may have soaked long ago, so their health is looked at again."""
        if self._board.is_paused(self._run):
            return _stays("Cluster", "")
        if found.blocked and not (found.due or found.ready or found.unsettled):
            return self._waiting(found)
        for index, earlier in enumerate(self._run.status.stages[: self._index]):
            if earlier.state != "COMPLETED" or earlier.message == _FORCED:
                continue
            seen = tally(self._board, self._run, index, checks=False)
            slots = self._board.slots(self._run)
            failed = {
                name: why
                for name, why in seen.failed.items()
                if name in slots and slots[name].number == self._run.number
            }
            if len(failed) > seen.budget:
                return Failed(f"stage {earlier.name}, after its soak: {_name(failed)}")
            ailing = {each.cluster: each.message for each in seen.unsettled if each.until}
            if len(failed) + len(ailing) > seen.budget:
                message = f"stage {earlier.name} is no longer healthy: {_name(ailing)}"
                return Stays(Wait(reason="EarlierStage", message=message), doubtful=True)
        self._progress.start_time = stamp(self._now)
        return None

    def _soak_or_wait(self, found: StageCounts) -> Step:
        progress = self._progress
        if progress.soak_start_time and (why := self._break(found)):
            self._start_soak_again(why)
        if not progress.soak_start_time:
            if found.due or found.blocked or found.unsettled or found.unchecked:
                return self._waiting(found)
            if not any(slot.real for slot in found.done.values()):
                how = " and stayed healthy" if found.failed else ""
                return self._empty(f"no cluster in it ran the change{how}")
            # Status keeps whole seconds, and rounding down would cut the soak short.
            began = stamp(math.ceil(self._now) if self._soak else self._now)
            progress.soak_start_time = began
            progress.checked_time = began if self._rules.check_interval is not None else None
        self._note_checks(found)
        end = self._soak_end()
        if self._now < end:
            self._board.decision.wake_at(end)
            return _stays("Soak", f"stage {progress.name} is soaking", end)
        if found.due or found.unsettled:
            return self._waiting(found)
        if self._board.is_paused(self._run) or not self._is_confirmed(found):
            return _stays(
                "Confirmation", f"confirming the health of stage {progress.name}{_at_work(found)}"
            )
        return self._leave("COMPLETED", "")

    def _start_soak_again(self, why: str) -> None:
        progress = self._progress
        if progress.soak_start_time:
            progress.soak_start_time = progress.checked_time = None
            progress.message = shorten(f"the soak was broken: {why}", 400)
            progress.soak_breaks += 1

    def _soak_end(self) -> float:
        began = self._progress.soak_start_time
        return seconds(began) + self._soak if began else math.inf

    def _break(self, found: StageCounts) -> str:
        """Clusters that came after the soak began neither break it, nor keep it going."""
        assert self._progress.soak_start_time
        began = seconds(self._progress.soak_start_time)
        if began > self._now + CLOCK_SLACK:
            return "the clock was set back"

        def was_there(slot: ClusterProgress) -> bool:
            # A write that lies in the future was made before the clock was set back.
            return not began < int(slot.written) <= self._now

        ailing = {each.cluster: each.message for each in found.unsettled if was_there(each.slot)}
        if len(ailing) + len(found.failed) > found.budget:
            return _name(ailing)
        healthy = (*found.done.values(), *found.unchecked.values())
        if not any(slot.real and was_there(slot) for slot in healthy):
            return _name(ailing | found.failed) or "the clusters that were soaking have left"
        interval, checked = self._rules.check_interval, self._progress.checked_time
        if interval is not None and checked:
            allowed = max(_NOTE_CHECKS_EVERY, interval) + max(_LONGEST_GAP, 2 * interval)
            if self._now - seconds(checked) > allowed:
                return f"its checks were not made after {checked}"
        return ""

    def _note_checks(self, found: StageCounts) -> None:
        """So that a long absence of the operator is not taken for a soak that went well."""
        interval, progress = self._rules.check_interval, self._progress
        if interval is None:
            progress.checked_time = None
            return
        every = max(_NOTE_CHECKS_EVERY, interval)
        due = seconds(progress.checked_time) + every if progress.checked_time else self._now
        if due > self._now:
            self._board.decision.wake_at(due)
        elif found.done:
            progress.checked_time = stamp(self._now)
            self._board.decision.wake_at(self._now + every)

    def _confirm_after(self) -> float | None:
        end = self._soak_end()
        if self._now < end or self._board.is_paused(self._run):
            return None
        return max(end, self._now - FRESH - 2 * (self._rules.check_interval or 0))

    def _is_confirmed(self, found: StageCounts) -> bool:
        after, evidence = self._confirm_after(), self._run.evidence
        if found.unchecked or after is None:
            return False
        return all(
            slot.condition is ChildPhase.READY
            and name in evidence
            and evidence[name].confirmed >= after
            for name, slot in found.done.items()
        )

    def _probe(self, found: StageCounts) -> None:
        if self._progress.end_time:
            return
        confirm_after, has_checks = self._confirm_after(), self._rules.check_interval is not None
        for cluster in found.ready:
            after, evidence = confirm_after, self._run.evidence.get(cluster)
            # A look that went badly must stand until another goes well, though it broke the soak.
            if (
                after is None
                and not has_checks
                and evidence
                and evidence.verdict is not Verdict.PASS
            ):
                after = evidence.since
            if has_checks or after is not None:
                self._board.decision.probes.append(Probe(self._run.name, cluster, after))

    def _waiting(self, found: StageCounts) -> Stays:
        broken = bool(self._progress.soak_breaks and not self._progress.soak_start_time)
        if found.unsettled or found.unchecked or found.due:
            waits = {each.cluster: each.message for each in found.unsettled}
            waits |= dict.fromkeys(found.unchecked, "its checks have not answered yet")
            waits = waits or dict.fromkeys((each.name for each in found.due), "starting")
            ends = [each.until for each in found.unsettled if each.until is not None]
            person = bool(found.unsettled) and all(
                each.slot.suspended or each.slot.needs_person for each in found.unsettled
            )
            wait = _stays("Cluster", _name(waits), min(ends, default=None), person=person).wait
            return Stays(wait, gives_way=broken)
        first = min(found.blocked, key=lambda e: (e.until is None, e.until or 0, e.cluster))
        alike = {
            each.cluster: each.obstacle.message
            for each in found.blocked
            if (each.obstacle.reason, each.until) == (first.obstacle.reason, first.until)
        }
        reason, person = first.obstacle.reason, first.obstacle.needs_person
        wait = _stays(reason, _name(alike), first.until, person=person).wait
        return Stays(wait, gives_way=broken or any(e.obstacle.lasting for e in found.blocked))

    def _empty(self, why: str) -> Step:
        if self._index or self._rules.allow_empty or self._run.spec.clusters:
            return self._leave("SKIPPED", why)
        message = (
            f"stage {self._rules.name} tested nothing, as {why}; give it a cluster, set its "
            f"allowEmpty, or run `sealane rollout complete-stage {self._run.name}`"
        )
        return Stays(_stays("EmptyStage", message, person=True).wait, gives_way=True)

    def _leave(self, state: StageState, message: str) -> Passed:
        progress = self._progress
        progress.state, progress.message, progress.end_time = state, message, stamp(self._now)
        return Passed()


def _stays(reason: str, message: str, until: float | None = None, *, person: bool = False) -> Stays:
    end = None if until is None else stamp(math.ceil(until))
    return Stays(Wait(reason=reason, message=message, until=end, needs_person=person))


def _at_work(found: StageCounts) -> str:
    busy = {n: s.message for n, s in found.done.items() if s.condition is not ChildPhase.READY}
    return f", which waits for {_name(busy)}" if busy else ""


def _name(troubles: dict[str, str]) -> str:
    """It stands in several places of a status, so it is kept short."""
    return shorten(name_first(troubles).removesuffix(": "), 700)
