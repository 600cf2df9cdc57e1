"""One sequence's rollouts, pass by pass: observe, decide, record, and only then act."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sealane.api.fleet_release import child_name
from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.api.view import is_current, is_deleting
from sealane.base.key import Key, key_of
from sealane.clusters.connections import Targets
from sealane.fleet.checks.checker import Checker
from sealane.fleet.checks.prober import Prober, Task
from sealane.fleet.context import LARGE, FleetDeps, throttle
from sealane.fleet.index import RolloutView, queue_of
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import ChildPhase, Decision
from sealane.fleet.planner.progress import seconds
from sealane.fleet.sequences.child_writer import RETRY, ChildWriter
from sealane.fleet.sequences.clock_jump import ClockJumps
from sealane.fleet.sequences.observe import Observation, observe
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.upgrader import Upgrader
from sealane.runtime.reader import Reader

_COUNTS_EVERY = _CLAIMS_EVERY = 1.0
_LONGEST_SLEEP = 600.0
"""Timers do not follow a wall clock that is stepped, or a machine that was asleep."""


class RolloutReconciler:
    def __init__(self, deps: FleetDeps, targets: Targets, checker: Checker, key: Key) -> None:
        self._deps, self._mgr, self._index, self._key = deps, deps.mgr, deps.index, key
        self._writer = ChildWriter(deps, key.namespace)
        requeue_at = partial(self._mgr.queues.enqueue, key)
        self.prober = Prober(self._mgr, targets, checker, key.namespace, requeue_at)
        self.upgrader = Upgrader(deps, targets, key)
        self._soaks, self._saved_at = ClockJumps(), 0.0
        self._began = self._mgr.clock.monotonic()

    @property
    def busy(self) -> bool:
        return self.prober.busy or self.upgrader.preflights.busy

    async def step(
        self, reader: Reader, sequence: Json, upgrades: Upgrades | None, began: float
    ) -> None:
        """Raises Deferred if a Rollout was changed meanwhile, before anything is written.

        `began` is the performance counter at the start of the pass.
        """
        index, clock = self._index, self._mgr.clock
        edited = {
            key_of(release).name: await self._writer.restore(
                release, index.frozen_rollouts(release)
            )
            for release in index.releases(sequence)
            if not is_deleting(release)
        }
        now = clock.now().timestamp()
        lead = now - clock.monotonic()
        upgrades = upgrades and self.upgrader.bypass_cache(sequence, upgrades, now)
        refusals = self._writer.refusals()
        seen = observe(
            index, sequence, now, self.prober.check_results(), refusals, upgrades, edited
        )
        claimed = self._deps.claims.in_namespace(self._key.namespace)
        fleet = self._soaks.corrected(seen.fleet, lead)
        decision = decide(replace(fleet, claimed=claimed, started_at=self._began + lead), now)
        self._soaks.note(seen.fleet, decision, lead)
        self.prober.keep_only(self._tasks(seen, decision))
        took = time.perf_counter() - began
        await self._carry_out(reader, seen, decision, upgrades)
        if not _is_promoting(decision, now):
            await throttle(took, len(seen.assignment.placed))
        for moment in filter(None, (decision.requeue_at, seen.requeue_at)):
            reader.requeue_after(min(moment - clock.now().timestamp(), _LONGEST_SLEEP))
        if refusals or any(edited.values()) or decision.writes:
            reader.requeue_after(0 if decision.writes else RETRY)
        if claimed:
            reader.requeue_after(_CLAIMS_EVERY)  # A write that fails wakes nobody.

    async def _carry_out(
        self, reader: Reader, seen: Observation, decision: Decision, upgrades: Upgrades | None
    ) -> None:
        queues = {queue.name for queue in seen.fleet.queues if queue.upgrades}
        versions = [write for write in decision.writes if write.queue in queues]
        children = [write for write in decision.writes if write.queue not in queues]
        clusters = {w.cluster: False for w in children} | {w.cluster: True for w in versions}
        with self._deps.claims.holding(self._key, clusters):
            await self._record(reader, seen, decision)
            if upgrades:
                await self.upgrader.write(versions, upgrades, seen.assignment)
            await self._writer.write(children, seen.rollouts)

    async def _record(self, reader: Reader, seen: Observation, decision: Decision) -> None:
        reporter, now = self._deps.reporter, self._mgr.clock.monotonic()
        # In a large fleet the object is large, and its counts change many times a second.
        lately = len(seen.assignment.placed) > LARGE and now < self._saved_at + _COUNTS_EVERY
        for name, status in decision.statuses.items():
            rollout = seen.rollouts[name]
            if is_current(rollout.obj) and _progress(status) == _progress(rollout.status):
                continue
            brief = _has_just_soaked(rollout.status, status, self._mgr.clock.now().timestamp())
            if brief or (lately and _only_counts_differ(rollout, status)):
                reader.requeue_after(_COUNTS_EVERY)
                continue
            await reporter.save(rollout, status)
            self._saved_at = now
        for rollout, why in seen.stopped:
            await reporter.hold(rollout, "Release", why)

    def _tasks(self, seen: Observation, decision: Decision) -> Iterator[Task]:
        spec = seen.assignment.spec
        placed = {each[0].name: each for each in seen.assignment.placed} if decision.probes else {}
        for probe in decision.probes:
            rollout, (cluster, position) = seen.rollouts[probe.rollout], placed[probe.cluster]
            stage, frozen = spec.stages[position], rollout.spec.frozen
            name = child_name(queue_of(rollout.obj), cluster.name)
            watched = (
                [Key(frozen.template.kind, self._key.namespace, name)]
                if frozen
                else [key_of(cluster.obj), *self._ready_apps(cluster.name)]
            )
            values = [spec.values, stage.values]
            yield Task(probe.rollout, cluster, watched, stage.checks, values, probe.confirm_after)

    def _ready_apps(self, cluster: str) -> Iterator[Key]:
        """Only these can pass for healthy on a status that is out of date, as after a restart."""
        for obj in self._index.deployed_on(self._key.namespace, cluster):
            progress = self._index.child(obj).progress
            if progress.phase is ChildPhase.READY and not progress.suspended:
                yield key_of(obj)


def _is_promoting(decision: Decision, now: float) -> bool:
    """A soak is about to end, or has, and the next stage must not wait for a rest.

    But the answers of a large stage come one by one, and are better taken together.
    """
    soon = decision.requeue_at is not None and decision.requeue_at < now + 1
    return soon or 0 < sum(probe.confirm_after is not None for probe in decision.probes) <= LARGE


def _has_just_soaked(old: RolloutStatus, new: RolloutStatus, now: float) -> bool:
    """The last look is over in a moment as a rule, and saying so first would only delay it."""
    waited, waits = old.waiting_for, new.waiting_for
    if not (waited and waits and (waited.reason, waits.reason) == ("Soak", "Confirmation")):
        return False
    same = [stage.dump() for stage in old.stages] == [stage.dump() for stage in new.stages]
    return same and now < seconds(waited.until or "") + _COUNTS_EVERY


def _progress(status: RolloutStatus) -> Json:
    return status.model_dump(exclude={"joined", "conditions"})


def _only_counts_differ(rollout: RolloutView, status: RolloutStatus) -> bool:
    def gist(of: RolloutStatus) -> Json:
        return of.model_dump(
            exclude={
                "joined": True,
                "message": True,
                "waiting_for": {"message", "until"},
                "stages": {"__all__": {"done", "running", "clusters"}},
            }
        )

    return is_current(rollout.obj) and gist(status) == gist(rollout.status)
