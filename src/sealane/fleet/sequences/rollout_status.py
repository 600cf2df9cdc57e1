"""Saves a Rollout's status, with the conditions, events and metrics that follow from it."""

from collections.abc import Iterator

from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api.model import Json, ObjectRef
from sealane.api.rollout import RolloutState, RolloutStatus, StageProgress, Wait
from sealane.api.view import Phase
from sealane.base.key import Key
from sealane.fleet.index import RolloutView, queue_of
from sealane.fleet.planner.progress import end, is_active, is_rolling_back, seconds
from sealane.runtime import audit
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import ObjectContext
from sealane.runtime.manager import Manager

_END_EVENTS = {
    "COMPLETED": "RolloutCompleted",
    "CANCELLED": "RolloutCancelled",
    "FAILED": "RolloutFailed",
}
_WARNINGS = {"RolloutFailed", "SoakBroken", "ClusterFailed", "RolloutHeld", "RollbackStarted"}
_EVENTS = {
    *_END_EVENTS.values(),
    *_WARNINGS,
    *("RolloutStarted", "RolloutPaused", "RolloutResumed", "RollbackFinished"),
    *("StageStarted", "StageCompleted", "StageSkipped", "SoakStarted"),
    *("ApprovalNeeded", "WaitingForMaintenance"),
}
# Each wait sends one event of its own. Events from conditions would repeat with every count.
_REASONS = ReasonMapping(event_reasons=lambda reason, _: (reason,) if reason in _EVENTS else ())
_WAIT_EVENTS = {"Approval": "ApprovalNeeded", "Maintenance": "WaitingForMaintenance", "Paused": ""}


def describe(status: RolloutStatus) -> str:
    rollback = status.rollback.message if status.rollback else ""
    return "; ".join(filter(None, (status.message, rollback)))


def outcome_of(status: RolloutStatus) -> Outcome:
    wait, message = status.waiting_for, describe(status)
    # A failed rollout stays blocked by the cause of its failure, also during its rollback.
    ref = status.blocked_by if status.state == "FAILED" else wait and wait.object
    cause = Key(ref.kind, ref.namespace, ref.name) if ref else None
    if is_active(status) or is_rolling_back(status):
        if wait and wait.needs_person:
            return Outcome(Phase.WAITING, "Waiting", message, cause)
        return Outcome(Phase.RUNNING, "Progressing", message or "starting", cause)
    if status.state == "COMPLETED":
        return Outcome(Phase.READY, "Succeeded", status.message)
    return Outcome(Phase.STALLED, status.state_reason, message, cause)


class RolloutReporter(Collector):
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._steps = Counter(
            "sealane_rollout_steps",
            "Steps that rollouts have taken, by the reason of their events.",
            ["namespace", "release", "step"],
            registry=mgr.metrics.registry,
        )
        mgr.metrics.registry.register(self)

    def context_of(self, rollout: RolloutView) -> ObjectContext[RolloutStatus]:
        return ObjectContext(self._mgr, rollout.obj, RolloutStatus, _REASONS)

    async def save(self, rollout: RolloutView, status: RolloutStatus) -> None:
        """Raises Deferred if the Rollout has changed since it was read."""
        ctx = self.context_of(rollout)
        before, conditions = ctx.status, ctx.status.conditions
        events = list(_events(rollout, before, status))
        ctx.status = status.model_copy(update={"conditions": conditions})
        audit.record(ctx.status, ctx.obj, ctx.now)
        ctx.set_outcome(outcome_of(status))
        for reason, message in events:
            ctx.event(reason, message, warning=reason in _WARNINGS, revision=rollout.label)
        await ctx.save()
        for reason, _ in events:
            self._steps.labels(ctx.key.namespace, queue_of(rollout.obj), reason).inc()

    async def end(
        self, rollout: RolloutView, state: RolloutState, reason: str, message: str
    ) -> None:
        status = rollout.status.model_copy(deep=True)
        end(status, state, reason, message, self._mgr.clock.now().timestamp())
        await self.save(rollout, status)

    async def cancel(self, rollout: RolloutView) -> None:
        if is_active(rollout.status):
            await self.end(rollout, "CANCELLED", "Cancelled", "cancelled by a user")

    async def reject(self, rollout: RolloutView, why: str) -> None:
        await self.end(rollout, "FAILED", "NotStarted", f"could not start: {why}")

    async def block(self, rollout: RolloutView, reason: str, message: str, by: Key | None) -> None:
        """Report why a rollout cannot be planned at all."""
        status = rollout.status
        wait = Wait(reason=reason, message=message, needs_person=True, object=ObjectRef.of(by))
        if is_active(status):
            changes = {"waiting_for": wait, "message": message}
            await self.save(rollout, status.model_copy(update=changes))
        elif status.rollback and not status.rollback.end_time:
            rollback = status.rollback.model_copy(update={"message": f"rollback waits: {message}"})
            held = status.model_copy(update={"waiting_for": wait, "rollback": rollback})
            await self.save(rollout, held)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        names = ["namespace", "release", "rollout"]
        info = GaugeMetricFamily(
            "sealane_rollout_info",
            "1 for each rollout that is kept, with its state.",
            labels=[*names, "state", "stage", "waiting_for"],
        )
        clusters = GaugeMetricFamily(
            "sealane_rollout_clusters",
            "The clusters in each stage of a rollout under way.",
            labels=[*names, "stage", "state"],
        )
        until = GaugeMetricFamily(
            "sealane_rollout_waits_until_seconds",
            "When a rollout's wait ends, if that is known.",
            labels=names,
        )
        for key, obj in self._mgr.cache.all("Rollout").items():
            status: Json = obj.get("status") or {}
            if not self._mgr.shard.selects(obj):
                continue
            labels, wait = [key.namespace, queue_of(obj), key.name], status.get("waitingFor", {})
            states = [status.get("state", ""), status.get("currentStage", "")]
            info.add_metric([*labels, *states, wait.get("reason", "")], 1)
            if "until" in wait:
                until.add_metric(labels, seconds(wait["until"]))
            for stage in status.get("stages", ()) if "completeTime" not in status else ():
                for state in ("done", "running", "failed"):
                    clusters.add_metric([*labels, stage["name"], state], stage.get(state, 0))
        yield from (info, clusters, until)


def _events(
    rollout: RolloutView, old: RolloutStatus, new: RolloutStatus
) -> Iterator[tuple[str, str]]:
    wait, waited = new.waiting_for, old.waiting_for
    if old.state is None and new.stages:
        why = f": {rollout.spec.reason}" if rollout.spec.reason else ""
        yield "RolloutStarted", f"rolling out {rollout.label or 'a change'}{why}"
    blank = [StageProgress(name=stage.name, state="PENDING") for stage in new.stages]
    for before, after in zip(old.stages or blank, new.stages, strict=False):
        yield from _stage_events(before, after, soaking=bool(wait and wait.reason == "Soak"))
    if new.state != old.state:
        if new.state in _END_EVENTS:
            yield _END_EVENTS[new.state], new.message
        elif "PAUSED" in (old.state, new.state):
            yield ("RolloutPaused" if new.state == "PAUSED" else "RolloutResumed"), new.message
    was = waited and (waited.reason, old.current_stage)
    if wait and was != (wait.reason, new.current_stage):
        held = "RolloutHeld" if wait.needs_person and wait.reason != "EarlierRollout" else ""
        if reason := _WAIT_EVENTS.get(wait.reason, held):
            yield reason, describe(new)
    if new.rollback and not old.rollback:
        yield "RollbackStarted", f"rolling back {rollout.label or rollout.name}"
    if (rollback := new.rollback) and rollback.end_time:
        was_incomplete = old.rollback.incomplete if old.rollback and old.rollback.end_time else None
        if was_incomplete != rollback.incomplete:
            yield "RollbackFinished", rollback.message


def _stage_events(
    old: StageProgress, new: StageProgress, *, soaking: bool
) -> Iterator[tuple[str, str]]:
    stage = f"stage {new.name}"
    if new.start_time and not old.start_time:
        yield "StageStarted", f"{stage} started, with {new.clusters} clusters"
    known = {failure.cluster for failure in old.failures}
    for failure in new.failures:
        if failure.cluster not in known:
            yield "ClusterFailed", f"{stage}, cluster {failure.cluster}: {failure.message}"
    if new.soak_breaks > old.soak_breaks:
        yield "SoakBroken", f"{stage}: {new.message}"
    if soaking and new.soak_start_time and new.soak_start_time != old.soak_start_time:
        yield "SoakStarted", f"{stage} is soaking"
    if new.state != old.state and new.state in ("COMPLETED", "SKIPPED"):
        why = f": {new.message}" if new.message else ""
        yield f"Stage{new.state.title()}", f"{stage} is {new.state.lower()}{why}"
