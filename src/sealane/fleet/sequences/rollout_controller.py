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
from sealane.fleet.planner.model import ChildPhase, Decision
from sealane.fleet.planner.progress import seconds
from sealane.fleet.sequences.child_writer import RETRY, ChildWriter
from sealane.fleet.sequences.continuity import Continuity
from sealane.fleet.sequences.observe import CheckResults, Observation, observe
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
        self._continuity, self._saved_at = Continuity(self._mgr.clock.monotonic()), 0.0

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
        with self._continuity.needing_hub():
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
        fleet = self._continuity.apply(observed.fleet, now, offset)
        decision = decide(replace(fleet, claimed=claimed), now)
        self._continuity.decided(observed.fleet, decision, offset)
        took = time.perf_counter() - began
        await self._execute(reader, sequence, observed, decision, upgrades, results)
        if not _is_promoting(decision, now):
            await throttle(took, len(observed.assignment.placed))
        for moment in filter(None, (decision.requeue_at, min(observed.expiries, default=None))):
            reader.requeue_after(min(moment - clock.now().timestamp(), _MAX_REQUEUE_DELAY))
        if write_errors or any(restore_errors.values()) or decision.writes:
            reader.requeue_after(0 if decision.writes else RETRY)
        if claimed:
            reader.requeue_after(_POLL_CLAIMS_EVERY)  # A failed write causes no watch event.

    async def _execute(
        self,
        reader: Reader,
        sequence: Json,
        observed: Observation,
        decision: Decision,
        upgrades: Upgrades | None,
        results: CheckResults,
    ) -> None:
        upgrade_queues = {queue.name for queue in observed.fleet.queues if queue.upgrades}
        versions = [write for write in decision.writes if write.queue in upgrade_queues]
        children = [write for write in decision.writes if write.queue not in upgrade_queues]
        clusters = {w.cluster: False for w in children} | {w.cluster: True for w in versions}
        # There must be no await between the decision and this claim.
        self._deps.claims[self._key] = clusters
        shared = self.upgrader.shared_clusters(sequence, {write.cluster for write in children})
        try:
            with self._continuity.needing_hub():
                await self._save(reader, observed, decision)
            self._continuity.all_saved(decision)
            self.prober.mark_saved(results)
            self.prober.keep_only(self._probes(observed, decision))
            if upgrades:
                await self.upgrader.write(versions, upgrades, observed.assignment)
            await self.upgrader.claim(shared)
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
            self._continuity.saved(name, status)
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
    before, after = (
        [stage.model_dump(exclude={"confirmation_start_time"}) for stage in each.stages]
        for each in (old, new)
    )
    return before == after and now < seconds(waited.until or "") + _SAVE_COUNTS_EVERY


def _planned(status: RolloutStatus) -> Json:
    return status.model_dump(exclude={"joined", "conditions"})


def _only_counts_differ(rollout: RolloutView, status: RolloutStatus) -> bool:
    old, new = (each.model_dump(exclude=_VOLATILE) for each in (rollout.status, status))
    return is_current(rollout.obj) and old == new
