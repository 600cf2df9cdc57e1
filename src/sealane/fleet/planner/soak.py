"""Counts a stage's soak: only time in which its clusters were seen to run the change, healthy.

A cluster that is seen to be unhealthy *breaks* the soak, which then starts again. Time in which
nothing can be said, or in which something else was live, *holds* it, and is not counted.
"""

import math
from typing import NamedTuple

from sealane.base.redaction import shorten
from sealane.fleet.planner.causes import Cause, describe
from sealane.fleet.planner.model import ClusterProgress, PlannedRollout
from sealane.fleet.planner.progress import CLOCK_SLACK, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import StageCounts

_RECORD_AT_LEAST, _RECORD_AT_MOST, _RECORDS = 5.0, 60.0, 20
"""`checkedTime` is saved 20 times in a soak, but no more often than 5 s and no less than 60 s."""
_MISSED_CHECKS, _SHORTEST_GAP = 3, 30.0


class _Doubt(NamedTuple):
    """A cluster that was not seen to be healthy, or unhealthy, from `start` until `end`."""

    cause: Cause
    start: float
    end: float = math.inf
    drifted: bool = False


def _held_since(doubts: dict[str, _Doubt], testing: set[str], spare: int) -> float:
    """Return since when too few clusters have been seen to run the change, or infinity.

    `maxFailures` covers `spare` clusters in doubt, but no drift. That may be found long after it
    began, and nothing records whether other clusters had used up `maxFailures` by then.
    """
    since = [each.start for each in doubts.values() if each.drifted]
    since += sorted(each.start for each in doubts.values())[spare:]
    if testing <= doubts.keys():
        since.append(max(doubts[name].start for name in testing))
    return min(since, default=math.inf)


class Soak:
    def __init__(self, scheduler: Scheduler, rollout: PlannedRollout, index: int) -> None:
        self._scheduler, self._watched, self._now = scheduler, rollout.watched, scheduler.now
        self._rules, self._stage = scheduler.fleet.stages[index], rollout.status.stages[index]
        self._length = 0 if rollout.spec.skip_soak else self._rules.soak
        self._record_every = min(max(self._length / _RECORDS, _RECORD_AT_LEAST), _RECORD_AT_MOST)
        self.held_by: dict[str, Cause] = {}

    @property
    def end(self) -> float:
        """When it ends if nothing happens. Infinity unless it is being counted."""
        stage = self._stage
        if not stage.soak_start_time or stage.soak_held_time:
            return math.inf
        return seconds(stage.soak_start_time) + self._length + stage.uncounted_seconds

    def start(self) -> None:
        # Status keeps whole seconds, and rounding down would cut the soak short.
        start = stamp(math.ceil(self._now) if self._length else self._now)
        self._stage.soak_start_time = self._stage.checked_time = start
        self._record()

    def restart(self, why: str) -> None:
        stage = self._stage
        if stage.soak_start_time:
            stage.soak_start_time = stage.checked_time = stage.soak_held_time = None
            stage.confirmation_start_time, stage.uncounted_seconds = None, 0
            stage.message = shorten(f"the soak was broken: {why}", 400)
            stage.soak_breaks += 1

    def update(self, counts: StageCounts) -> None:
        """Break, hold or go on with a soak that has started, by what the clusters show now."""
        stage = self._stage
        if not stage.soak_start_time:
            return None
        began = seconds(stage.soak_start_time)
        if began > self._now + CLOCK_SLACK:
            return self.restart("the clock was set back")
        checked = seconds(stage.checked_time) if stage.checked_time else self._now
        soaking = {name: p for name, p in counts.written().items() if self._is_soaking(p, began)}
        unhealthy, doubts = self._evidence(counts, soaking, checked)
        if len(unhealthy) + len(counts.failed) > counts.budget:
            return self.restart(describe(unhealthy))
        testing = {name for name, each in soaking.items() if each.really_deploys} - unhealthy.keys()
        if not testing:
            left = "the clusters that were soaking have left"
            return self.restart(describe(unhealthy | counts.failed) or left)
        if not self._watched:
            stage.confirmation_start_time = None  # Its deadline must not run on unwatched.
        if not self._length:
            stage.soak_held_time, stage.uncounted_seconds = None, 0  # The soak may have been cut.
            return None
        if stage.checked_time and checked < self.end < math.inf and self._was_unwatched(checked):
            self._hold(max(checked, began))
        doubts = {n: each for n, each in doubts.items() if each.drifted or n not in unhealthy}
        spare = counts.budget - len(unhealthy) - len(counts.failed)
        if (since := _held_since(doubts, testing, spare)) < math.inf:
            self._hold(max(since, began))
        lasting = {name: each for name, each in doubts.items() if each.end > self._now}
        if _held_since(lasting, testing, spare) < math.inf:
            self.held_by = {name: each.cause for name, each in lasting.items()}
        if self.held_by:
            if (first := min(doubts[name].end for name in self.held_by)) < math.inf:
                self._scheduler.decision.requeue_by(first)
            return None
        self._resume(began)
        return self._record()

    def _is_soaking(self, progress: ClusterProgress, began: float) -> bool:
        """Clusters written after the soak began neither break it nor keep it going."""
        # A write that lies in the future was made before the clock was set back.
        return not began < int(progress.written) <= self._now

    def _evidence(
        self, counts: StageCounts, soaking: dict[str, ClusterProgress], checked: float
    ) -> tuple[dict[str, Cause], dict[str, _Doubt]]:
        """Return the clusters that have been unhealthy since `checked`, and those in doubt."""
        unhealthy: dict[str, Cause] = {}
        doubts: dict[str, _Doubt] = {}
        for name, progress in soaking.items():
            if (each := counts.in_progress.get(name)) and each.unknown_since is None:
                unhealthy[name] = each.cause
            elif each:
                doubts[name] = _Doubt(each.cause, min(each.unknown_since or 0, self._now))
            elif name in counts.unchecked:
                doubts[name] = _Doubt(Cause("its checks have not answered yet"), self._now)
            # A lapse tells of what happened between two decisions, or while the hub was away.
            for lapse in progress.lapses if self._length else ():
                if lapse.end <= checked or self._now + CLOCK_SLACK < lapse.end < math.inf:
                    continue
                cause = Cause(lapse.message, progress.object)
                if lapse.reason == "Unhealthy":
                    unhealthy.setdefault(name, cause)
                    continue
                old = doubts.get(name, _Doubt(cause, lapse.start, lapse.end))
                start, end = min(old.start, lapse.start), max(old.end, lapse.end)
                drifted = old.drifted or lapse.reason == "Drifted"
                doubts[name] = _Doubt(old.cause, start, end, drifted)
        return unhealthy, doubts

    def _was_unwatched(self, checked: float) -> bool:
        """Whether the operator was away since `checked`, or so stalled that it ran no checks."""
        if not self._watched or (interval := self._rules.check_interval) is None:
            return not self._watched
        gap = self._record_every + max(_MISSED_CHECKS * interval, _SHORTEST_GAP)
        return self._now - checked > gap

    def _hold(self, since: float) -> None:
        held = self._stage.soak_held_time
        self._stage.soak_held_time = stamp(min(since, seconds(held)) if held else since)
        self._stage.confirmation_start_time = None

    def _resume(self, began: float) -> None:
        stage, now = self._stage, math.ceil(self._now)
        if stage.soak_held_time:
            lost = stage.uncounted_seconds + max(now - seconds(stage.soak_held_time), 0)
            # Holds can overlap, when a lapse turns out to have begun before the last one.
            stage.uncounted_seconds = int(max(min(lost, now - began), 0))
            stage.soak_held_time, stage.checked_time = None, stamp(max(self._now, began))

    def _record(self) -> None:
        """Refresh `checkedTime`, from which the next operator knows how long nobody watched."""
        stage = self._stage
        if not self._length or self._scheduler.fleet.forecast:
            return
        age = self._now - seconds(stage.checked_time) if stage.checked_time else math.inf
        if not -CLOCK_SLACK < age < self._record_every:
            stage.checked_time = stamp(self._now)
        assert stage.checked_time
        if (checked := seconds(stage.checked_time)) < self.end:
            self._scheduler.decision.requeue_by(checked + self._record_every)
