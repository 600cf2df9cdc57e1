"""Runs the probes that the planner asks for: a stage's checks, and the final confirmation.

A confirmation tests the cluster's API server, refreshes the child's status and runs every check.
"""

import asyncio
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from sealane.api.gates import Check
from sealane.api.model import Json
from sealane.api.provider import Provider
from sealane.base.aio import gather_or_cancel
from sealane.base.duration import parse_duration
from sealane.base.key import Key
from sealane.fleet.checks.checker import Measurement
from sealane.fleet.checks.evidence import Evidence
from sealane.fleet.deps import FleetDeps
from sealane.fleet.planner.model import CheckResult, Connectivity, Verdict
from sealane.fleet.releases.pin_inputs import own_values
from sealane.fleet.releases.templating import CompiledTemplate, Variables, layered
from sealane.fleet.sequences.assignment import ClusterView
from sealane.runtime.context import classify_error
from sealane.runtime.reader import Reader

_SHORTEST_INTERVAL, _RETRY_CONFIRMATION, _RETRY_NO_DATA = 0.5, 5.0, 30.0


@dataclass(frozen=True)
class ProbeSpec:
    """What to probe on one cluster for one rollout."""

    rollout: str
    cluster: ClusterView
    refresh: list[Key]
    """What a confirmation refreshes: the child, or an upgrading Cluster and its deployables."""
    checks: list[Check]
    values: list[Json]
    """The sequence's and the stage's current values. Checks do not use the frozen ones."""
    confirm_after: float | None


@dataclass
class _Probe:
    spec: ProbeSpec
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None
    due: dict[str, float] = field(default_factory=dict)
    measurements: dict[str, Measurement] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    """By check, how many times in a row it has failed."""
    error: str = ""
    """Why the last confirmation could not reach the cluster."""
    confirmed: float = -1
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def needs_confirmation(self) -> bool:
        after = self.spec.confirm_after
        return after is not None and (self.confirmed < after or bool(self.error))

    def verdict(self) -> tuple[Verdict, str, str]:
        """Return the verdict, its message, and the check responsible."""
        bad = [(c, m) for c in self.spec.checks if not (m := self.measurements[c.name]).passed]
        failed = [(check, last) for check, last in bad if last.passed is False]
        for check, last in failed:
            if self.failures[check.name] >= check.failure_threshold:
                return Verdict.FAIL, f"check {check.name} failed: {last.message}", check.name
        for check, last in failed:
            return Verdict.NO_PASS, f"check {check.name} did not pass: {last.message}", check.name
        if self.error:
            return Verdict.UNKNOWN, self.error, ""
        for check, last in bad:
            return Verdict.UNKNOWN, f"check {check.name} has no data: {last.message}", check.name
        return Verdict.PASS, "", ""


class Prober:
    """For one sequence. Results are only in memory, so every check runs again after a restart."""

    def __init__(self, deps: FleetDeps, sequence: Key) -> None:
        self._deps, self._mgr, self._sequence = deps, deps.mgr, sequence
        self._probes: dict[tuple[str, str], _Probe] = {}
        self._running = 0

    @property
    def busy(self) -> bool:
        return bool(self._running or any(each.wakeup.is_set() for each in self._probes.values()))

    def check_results(self) -> dict[str, dict[str, CheckResult]]:
        found: dict[str, dict[str, CheckResult]] = {}
        for (rollout, cluster), probe in self._probes.items():
            if result := probe.evidence.result:
                found.setdefault(rollout, {})[cluster] = result
        return found

    def mark_saved(self, results: Mapping[str, Mapping[str, CheckResult]]) -> None:
        """Drop the evidence among `results`, now that what was decided from it is saved."""
        for (rollout, cluster), probe in self._probes.items():
            if probe.evidence.mark_saved(results.get(rollout, {}).get(cluster)):
                self._mgr.queues.enqueue(self._sequence)

    def stop(self) -> None:
        for key in list(self._probes):
            self._drop(key)

    def _drop(self, key: tuple[str, str]) -> None:
        if task := self._probes.pop(key).task:
            task.cancel()

    def keep_only(self, specs: Iterable[ProbeSpec]) -> None:
        """Start these probes, and stop all others that have no evidence left to save."""
        wanted = {(spec.rollout, spec.cluster.name): spec for spec in specs}
        for key, old in list(self._probes.items()):
            if wanted[key].checks != old.spec.checks if key in wanted else not old.evidence.unsaved:
                self._drop(key)
        for key, spec in wanted.items():
            if (probe := self._probes.get(key)) is None:
                probe = self._probes[key] = _Probe(spec)
                probe.wakeup.set()
                probe.task = self._mgr.tasks.spawn(self._run(probe))
            probe.spec = spec
            if probe.needs_confirmation and not probe.error:
                probe.wakeup.set()

    async def _run(self, probe: _Probe) -> None:
        clock, name = self._mgr.clock, f"{probe.spec.rollout}/{probe.spec.cluster.name}"
        key = Key("Probe", self._sequence.namespace, name)
        try:
            while True:
                reader = Reader(self._mgr, key)
                self._running += 1
                try:
                    probe.wakeup.clear()
                    await self._probe_once(probe, reader)
                finally:
                    self._running -= 1
                reader.finish()
                pause = min(probe.due.values(), default=math.inf) - clock.monotonic()
                longest = _RETRY_CONFIRMATION if probe.error or probe.needs_confirmation else 3600
                timer = clock.call_later(min(pause, longest), probe.wakeup.set)
                try:
                    await probe.wakeup.wait()
                finally:
                    timer.cancel()
        finally:
            self._mgr.tracker.keep_only(key, set())

    async def _probe_once(self, probe: _Probe, reader: Reader) -> None:
        spec, clock = probe.spec, self._mgr.clock
        began, confirm = clock.now().timestamp(), probe.needs_confirmation
        due = [c for c in spec.checks if confirm or probe.due.get(c.name, 0) <= clock.monotonic()]
        measured = await asyncio.gather(*(self._measure(spec, check, reader) for check in due))
        for check, new in zip(due, measured, strict=True):
            name, interval = check.name, max(parse_duration(check.interval), _SHORTEST_INTERVAL)
            if new.passed is None:
                # With a long interval, one missing answer would otherwise outlast the deadline.
                interval = min(interval, _RETRY_NO_DATA)
            else:
                probe.failures[name] = 0 if new.passed else probe.failures.get(name, 0) + 1
            probe.measurements[name], probe.due[name] = new, clock.monotonic() + interval
        error = await self._confirm(spec, reader) if confirm else ""
        if error is not None:
            probe.error = error
        if confirm and error == "":
            probe.confirmed = began
        (verdict, message, name), last = probe.verdict(), probe.evidence.latest
        since = last.since if last and last.verdict is verdict else began
        message = reader.redact(message)
        probe.evidence.record(CheckResult(verdict, message, since, probe.confirmed, name))
        if not last or (last.verdict, last.confirmed) != (verdict, probe.confirmed):
            self._mgr.queues.enqueue(self._sequence)

    async def _measure(self, spec: ProbeSpec, check: Check, reader: Reader) -> Measurement:
        try:
            values = layered(*spec.values, await own_values(reader, spec.cluster))
            variables = Variables(spec.cluster.name, spec.cluster.labels, values)
            try:
                filled = Check.model_validate(CompiledTemplate(check.dump(), "").fill(variables))
            except ValidationError:
                return Measurement(None, "this cluster's values are not text where it needs it")
            return await self._deps.checker.run(reader, filled, spec.cluster.name)
        except Exception as error:
            return Measurement(None, classify_error(error, reader.redactor).message)

    async def _confirm(self, spec: ProbeSpec, reader: Reader) -> str | None:
        """Return why the cluster is unreachable, or "". The child's status tells the rest.

        Return None if that status could not be refreshed, which proves nothing either way.
        """
        if spec.cluster.connectivity is not Connectivity.PROVISIONING:
            try:
                route = await self._deps.connector.resolve(reader, spec.cluster.spec, Provider())
                await route.client.check()
            except Exception as error:
                return classify_error(error, reader.redactor).message
            if failure := route.client.failure:
                return failure.message
        refreshed = await gather_or_cancel(*map(self._mgr.queues.force_refresh, spec.refresh))
        return "" if all(refreshed) else None
