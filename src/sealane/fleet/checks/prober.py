"""Gathers the evidence that the planner asks for: a stage's checks, and a last full look."""

import asyncio
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pydantic import ValidationError

from sealane.api.gates import Check
from sealane.api.model import Json
from sealane.api.provider import Provider
from sealane.base.aio import gather_or_cancel
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.clusters.connections import Targets
from sealane.fleet.checks.checker import Checker, Sample
from sealane.fleet.planner.model import CheckResult, Connectivity, Verdict
from sealane.fleet.releases.pin_inputs import own_values
from sealane.fleet.releases.templating import CompiledTemplate, Variables, layered
from sealane.fleet.sequences.assignment import ClusterView
from sealane.runtime.context import classify_error
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader

_SHORTEST_INTERVAL, _LOOK_AGAIN, _ASK_AGAIN = 0.5, 5.0, 30.0


@dataclass(frozen=True)
class Task:
    """What is wanted of one cluster for one rollout."""

    rollout: str
    cluster: ClusterView
    watched: list[Key]
    """What to look at again: a release's child, or in an upgrade the Cluster and its apps."""
    checks: list[Check]
    values: list[Json]
    """The sequence's and the stage's. Checks follow the live ones."""
    confirm_after: float | None


@dataclass
class _Watch:
    task: Task
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)
    running: asyncio.Task[None] | None = None
    due: dict[str, float] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    unreached: str = ""
    confirmed: float = -1
    check_results: CheckResult | None = None


class Prober:
    """Of one sequence. It keeps nothing but what it has seen itself, so a restart looks again."""

    def __init__(
        self,
        mgr: Manager,
        targets: Targets,
        checker: Checker,
        namespace: str,
        notify: Callable[[], None],
    ) -> None:
        self._mgr, self._targets, self._checker = mgr, targets, checker
        self._namespace, self._notify = namespace, notify
        self._watches: dict[tuple[str, str], _Watch] = {}
        self._asking = 0

    @property
    def busy(self) -> bool:
        return bool(self._asking or any(w.wakeup.is_set() for w in self._watches.values()))

    def check_results(self) -> dict[str, dict[str, CheckResult]]:
        found: dict[str, dict[str, CheckResult]] = {}
        for (rollout, cluster), watch in self._watches.items():
            if watch.check_results:
                found.setdefault(rollout, {})[cluster] = watch.check_results
        return found

    def keep_only(self, tasks: Iterable[Task]) -> None:
        wanted = {(task.rollout, task.cluster.name): task for task in tasks}
        for key, watch in list(self._watches.items()):
            if key not in wanted or wanted[key].checks != watch.task.checks:
                assert watch.running
                watch.running.cancel()
                del self._watches[key]
        for key, task in wanted.items():
            if (known := self._watches.get(key)) is None:
                known = self._watches[key] = _Watch(task)
                known.wakeup.set()
                known.running = self._mgr.tasks.spawn(self._run(known))
            known.task = task
            if _needs_a_look(known) and not known.unreached:
                known.wakeup.set()

    async def _run(self, watch: _Watch) -> None:
        clock, task = self._mgr.clock, watch.task
        key = Key("Probe", self._namespace, f"{task.rollout}/{task.cluster.name}")
        try:
            while True:
                reader = Reader(self._mgr, key)
                self._asking += 1
                try:
                    watch.wakeup.clear()
                    await self._ask(watch, reader)
                finally:
                    self._asking -= 1
                reader.finish()
                pause = min(watch.due.values(), default=math.inf) - clock.monotonic()
                again = watch.unreached or _needs_a_look(watch)
                pause = min(pause, _LOOK_AGAIN if again else 3600)
                timer = clock.call_later(pause, watch.wakeup.set)
                try:
                    await watch.wakeup.wait()
                finally:
                    timer.cancel()
        finally:
            self._mgr.tracker.keep_only(key, set())

    async def _ask(self, watch: _Watch, reader: Reader) -> None:
        task, clock = watch.task, self._mgr.clock
        began, full = clock.now().timestamp(), _needs_a_look(watch)
        due = [c for c in task.checks if full or watch.due.get(c.name, 0) <= clock.monotonic()]
        samples = await asyncio.gather(*(self._check(task, check, reader) for check in due))
        for check, sample in zip(due, samples, strict=True):
            interval = max(parse_duration(check.interval), _SHORTEST_INTERVAL)
            if sample.passed is None:
                # Or a long interval would let the deadline pass on one missing answer.
                interval = min(interval, _ASK_AGAIN)
            watch.samples[check.name], watch.due[check.name] = sample, clock.monotonic() + interval
            if sample.passed is not None:
                failures = 0 if sample.passed else watch.failures.get(check.name, 0) + 1
                watch.failures[check.name] = failures
        unreached = await self._look(task, reader) if full else ""
        if unreached is not None:
            watch.unreached = unreached
        if full and unreached == "":
            watch.confirmed = began
        verdict, message = _judge(watch)
        last = watch.check_results
        since = last.since if last and last.verdict is verdict else began
        watch.check_results = CheckResult(verdict, reader.redact(message), since, watch.confirmed)
        if not last or (last.verdict, last.confirmed) != (verdict, watch.confirmed):
            self._notify()

    async def _check(self, task: Task, check: Check, reader: Reader) -> Sample:
        try:
            values = layered(*task.values, await own_values(reader, task.cluster))
            variables = Variables(task.cluster.name, task.cluster.labels, values)
            try:
                filled = Check.model_validate(CompiledTemplate(check.dump(), "").fill(variables))
            except ValidationError:
                raise TerminalError(
                    "this cluster's values are not text where it needs it"
                ) from None
            return await self._checker.ask(reader, filled, task.cluster.name)
        except Exception as error:
            return Sample(None, classify_error(error, reader.redactor).message)

    async def _look(self, task: Task, reader: Reader) -> str | None:
        """Why the cluster does not answer, if it does not. A child tells the rest in its status.

        None if that status could not be renewed, so that the look proves nothing either way.
        """
        if task.cluster.connectivity is not Connectivity.PROVISIONING:
            try:
                client = (await self._targets.route(reader, task.cluster.spec, Provider())).link
                await client.check()
            except Exception as error:
                return classify_error(error, reader.redactor).message
            if client.failure:
                return client.failure.message
        if not all(await gather_or_cancel(*map(self._mgr.queues.force_refresh, task.watched))):
            return None
        return ""


def _needs_a_look(watch: _Watch) -> bool:
    after = watch.task.confirm_after
    return after is not None and (watch.confirmed < after or bool(watch.unreached))


def _judge(watch: _Watch) -> tuple[Verdict, str]:
    if watch.unreached:
        return Verdict.FAIL, watch.unreached
    verdict, message = Verdict.PASS, ""
    for check in watch.task.checks:
        sample = watch.samples[check.name]
        if sample.passed is False and watch.failures[check.name] >= check.failure_threshold:
            return Verdict.FAIL, f"check {check.name} failed: {sample.message}"
        if not sample.passed and not message:
            how = "has no data" if sample.passed is None else "did not pass"
            verdict, message = Verdict.NO_PASS, f"check {check.name} {how}: {sample.message}"
    return verdict, message
