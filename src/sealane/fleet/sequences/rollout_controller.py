"""Reconciles one sequence's rollouts: observe, decide, save status, and only then write."""

import time
from collections.abc import Iterator
from dataclasses import replace

from sealane.api.fleet_release import child_name
from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.api.view import is_current, is_deleting
from sealane.base.key import Key, key_of
from sealane.fleet.checks.prober import Prober, ProbeSpec
from sealane.fleet.deps import LARGE_FLEET, FleetDeps, throttle
from sealane.fleet.index import RolloutView, queue_of
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import ChildPhase, Decision, PlannedRollout, SequenceSnapshot
from sealane.fleet.planner.progress import CLOCK_SLACK, occupied_stage, seconds, stamp
from sealane.fleet.sequences.child_writer import RETRY, ChildWriter
from sealane.fleet.sequences.observe import Observation, observe
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.upgrader import Upgrader
from sealane.runtime.reader import Reader

_SAVE_COUNTS_EVERY = _POLL_CLAIMS_EVERY = 1.0
_MAX_REQUEUE_DELAY = 600.0
"""Timers do not follow a wall clock that is stepped, or a machine that was asleep."""
_VOLATILE: Json = {
    "joined": True,
    "message": True,
    "waiting_for": {"message", "until", "cluster", "object", "check"},
    "stages": {"__all__": {"done", "running", "clusters"}},
}
"""The fields of a Rollout's status that change with its counts, and may be saved late."""


class RolloutReconciler:
    def __init__(self, deps: FleetDeps, key: Key) -> None:
        self._deps, self._mgr, self._index, self._key = deps, deps.mgr, deps.index, key
        self._writer = ChildWriter(deps, key.namespace)
        self.prober, self.upgrader = Prober(deps, key), Upgrader(deps, key)
        self._clock_jumps, self._saved_at = _ClockJumps(), 0.0
        self._started_at = self._mgr.clock.monotonic()

    @property
    def busy(self) -> bool:
        return self.prober.busy or self.upgrader.preflights.busy

    async def reconcile(
        self, reader: Reader, sequence: Json, upgrades: Upgrades | None, began: float
    ) -> None:
        """Raises Deferred, before it writes to any cluster, if a Rollout has changed meanwhile.

        `began` is `time.perf_counter()` at the start of the sequence's reconcile.
        """
        index, clock, writer = self._index, self._mgr.clock, self._writer
        restore_errors = {
            key_of(release).name: await writer.revert_edits(release)
            for release in index.releases(sequence)
            if not is_deleting(release)
        }
        now = clock.now().timestamp()
        offset = now - clock.monotonic()
        upgrades = upgrades and self.upgrader.refresh(sequence, upgrades, now)
        results, write_errors = self.prober.check_results(), writer.write_errors()
        observed = observe(index, sequence, now, results, write_errors, upgrades, restore_errors)
        claimed = self._deps.claimed_clusters(self._key.namespace)
        fleet = self._clock_jumps.correct(observed.fleet, offset)
        fleet = replace(fleet, claimed=claimed, started_at=self._started_at + offset)
        decision = decide(fleet, now)
        self._clock_jumps.remember(observed.fleet, decision, offset)
        self.prober.keep_only(self._probes(observed, decision))
        took = time.perf_counter() - began
        await self._execute(reader, observed, decision, upgrades)
        if not _is_promoting(decision, now):
            await throttle(took, len(observed.assignment.placed))
        for moment in filter(None, (decision.requeue_at, min(observed.expiries, default=None))):
            reader.requeue_after(min(moment - clock.now().timestamp(), _MAX_REQUEUE_DELAY))
        if write_errors or any(restore_errors.values()) or decision.writes:
            reader.requeue_after(0 if decision.writes else RETRY)
        if claimed:
            reader.requeue_after(_POLL_CLAIMS_EVERY)  # A failed write causes no watch event.

    async def _execute(
        self, reader: Reader, observed: Observation, decision: Decision, upgrades: Upgrades | None
    ) -> None:
        upgrade_queues = {queue.name for queue in observed.fleet.queues if queue.upgrades}
        versions = [write for write in decision.writes if write.queue in upgrade_queues]
        children = [write for write in decision.writes if write.queue not in upgrade_queues]
        clusters = {w.cluster: False for w in children} | {w.cluster: True for w in versions}
        # There must be no await between the decision and this claim.
        self._deps.claims[self._key] = clusters
        try:
            await self._save(reader, observed, decision)
            if upgrades:
                await self.upgrader.write(versions, upgrades, observed.assignment)
            await self._writer.write(children, observed.rollouts)
        finally:
            del self._deps.claims[self._key]

    async def _save(self, reader: Reader, observed: Observation, decision: Decision) -> None:
        reporter, now = self._deps.reporter, self._mgr.clock.monotonic()
        # In a large fleet a Rollout is large, and its counts change many times a second.
        large = len(observed.assignment.placed) > LARGE_FLEET
        throttled = large and now < self._saved_at + _SAVE_COUNTS_EVERY
        for name, status in decision.statuses.items():
            rollout = observed.rollouts[name]
            if is_current(rollout.obj) and _planned(status) == _planned(rollout.status):
                continue
            brief = _has_just_soaked(rollout.status, status, self._mgr.clock.now().timestamp())
            if brief or (throttled and _only_counts_differ(rollout, status)):
                reader.requeue_after(_SAVE_COUNTS_EVERY)
                continue
            await reporter.save(rollout, status)
            self._saved_at = now
        for rollout, why in observed.stopped:
            release = Key("FleetRelease", self._key.namespace, queue_of(rollout.obj))
            await reporter.block(rollout, "Release", why, release)

    def _probes(self, observed: Observation, decision: Decision) -> Iterator[ProbeSpec]:
        spec = observed.assignment.spec
        placed = {p[0].name: p for p in observed.assignment.placed} if decision.probes else {}
        for probe in decision.probes:
            rollout, (cluster, position) = observed.rollouts[probe.rollout], placed[probe.cluster]
            stage, frozen = spec.stages[position], rollout.spec.frozen
            name = child_name(queue_of(rollout.obj), cluster.name)
            refresh = (
                [Key(frozen.template.kind, self._key.namespace, name)]
                if frozen
                else [key_of(cluster.obj), *self._ready_deployables(cluster.name)]
            )
            values, after = [spec.values, stage.values], probe.confirm_after
            yield ProbeSpec(probe.rollout, cluster, refresh, stage.checks, values, after)

    def _ready_deployables(self, cluster: str) -> Iterator[Key]:
        """Only these could pass for healthy on a stale status, as after a restart."""
        for obj in self._index.deployed_on(self._key.namespace, cluster):
            progress = self._index.child(obj).progress
            if progress.phase is ChildPhase.READY and not progress.suspended:
                yield key_of(obj)


class _ClockJumps:
    """Keeps a soak at its full length when the wall clock jumps ahead, as after a machine sleeps.

    `offset` is the wall clock minus the monotonic clock. A soak is identified by its saved start
    time, so a correction is repeated until it is saved.
    """

    def __init__(self) -> None:
        self._offsets: dict[tuple[str, str], float] = {}

    def correct(self, fleet: SequenceSnapshot, offset: float) -> SequenceSnapshot:
        """Move each soak's start forward by as much as the clock has jumped since it began."""
        queues = [
            replace(queue, rollouts=[self._correct(each, offset) for each in queue.rollouts])
            for queue in fleet.queues
        ]
        return replace(fleet, queues=queues)

    def remember(self, fleet: SequenceSnapshot, decision: Decision, offset: float) -> None:
        saved = [(each.name, each.status) for queue in fleet.queues for each in queue.rollouts]
        soaks = [(name, _soak_start(s)) for name, s in (*saved, *decision.statuses.items())]
        self._offsets = {soak: self._offsets.get(soak, offset) for soak in soaks if soak[1]}

    def _correct(self, rollout: PlannedRollout, offset: float) -> PlannedRollout:
        jump = offset - self._offsets.get((rollout.name, _soak_start(rollout.status)), offset)
        if jump < CLOCK_SLACK:
            return rollout
        status = rollout.status.model_copy(deep=True)
        stage = occupied_stage(status)
        assert stage
        stage.soak_start_time, stage.checked_time = (
            time and stamp(seconds(time) + jump + 1)  # `stamp` rounds down.
            for time in (stage.soak_start_time, stage.checked_time)
        )
        return replace(rollout, status=status)


def _soak_start(status: RolloutStatus) -> str:
    return (stage.soak_start_time or "") if (stage := occupied_stage(status)) else ""


def _is_promoting(decision: Decision, now: float) -> bool:
    """Whether a soak is ending, so that throttling would delay the next stage.

    A large stage is still throttled, since its confirmations arrive one by one.
    """
    soon = decision.requeue_at is not None and decision.requeue_at < now + 1
    return soon or 0 < sum(p.confirm_after is not None for p in decision.probes) <= LARGE_FLEET


def _has_just_soaked(old: RolloutStatus, new: RolloutStatus, now: float) -> bool:
    """Whether confirmation has just begun. It is usually over sooner than status can be saved."""
    waited, waits = old.waiting_for, new.waiting_for
    if not (waited and waits and (waited.reason, waits.reason) == ("Soak", "Confirmation")):
        return False
    same = [stage.dump() for stage in old.stages] == [stage.dump() for stage in new.stages]
    return same and now < seconds(waited.until or "") + _SAVE_COUNTS_EVERY


def _planned(status: RolloutStatus) -> Json:
    return status.model_dump(exclude={"joined", "conditions"})


def _only_counts_differ(rollout: RolloutView, status: RolloutStatus) -> bool:
    old, new = (each.model_dump(exclude=_VOLATILE) for each in (rollout.status, status))
    return is_current(rollout.obj) and old == new
