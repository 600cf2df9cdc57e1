"""Verifies inputs that are applied already: their health, their drift and their outputs."""

import contextlib
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sealane.api.deployable import Applied
from sealane.api.plan import DRIFTED
from sealane.api.view import Phase, View
from sealane.base.clock import timestamp
from sealane.base.errors import Waiting
from sealane.clusters.readiness_watch import GRACE_SECONDS
from sealane.reconciler import drift, lapses
from sealane.reconciler.context import AnyContext
from sealane.reconciler.drift import DriftDetector, Verdict
from sealane.reconciler.engine import (
    AnyEngine,
    Dependency,
    Health,
    Healthy,
    Inputs,
    Outdated,
    Unready,
)
from sealane.reconciler.ordering import dependencies
from sealane.reconciler.outputs import OutputWriter
from sealane.runtime.conditions import Outcome

_UNHEALTHY = "HealthCheckFailed"


class Verifier:
    def __init__(self, engine: AnyEngine, detector: DriftDetector, outputs: OutputWriter) -> None:
        self._engine, self._drift, self._outputs = engine, detector, outputs

    async def verify(
        self, ctx: AnyContext, inputs: Inputs[Any], needs: list[Dependency]
    ) -> Outcome | Inputs[Any]:
        """Return where the object stands, or the inputs of a run that is due."""
        status, applied = ctx.status, ctx.status.applied
        assert applied
        applied.origin = inputs.artifact.origin if inputs.artifact else ""
        if status.last_applied_revision != inputs.revision:
            # This commit changes nothing here. Advance lastAppliedRevision only after our
            # dependencies do, or our dependents could run before them.
            with contextlib.suppress(Waiting):
                if status.last_applied_revision:
                    await dependencies.require_ready(ctx, needs, inputs.artifact)
                status.last_applied_revision = status.last_attempted_revision = inputs.revision
        if inputs.resync:
            ctx.reader.requeue_after(inputs.resync - ctx.seconds_since(applied.time))
        # Health comes first, so that drift knows of any object that health finds missing.
        health = await self._engine.health(ctx, inputs)
        if isinstance(health, Outdated) and health.needs_approval:
            ctx.postponed_pruning = health.message
            health = Healthy()
        _record_lapses(ctx, health)
        verdict = await self._drift.check(ctx, inputs)
        lost = isinstance(health, Outdated) and not health.routine
        if isinstance(health, Outdated) and lost and not status.unfinished_repair:
            ctx.event("Outdated", health.message, warning=True)
        if isinstance(health, Outdated) or verdict is Verdict.REPAIR or _restore_is_unfinished(ctx):
            if not self._engine.restores:
                # Recorded, so that a request for a run does not get around the guard.
                status.unfinished_repair = inputs.fingerprint
                return replace(inputs, repair=drift.wants_repair(ctx, self._engine))
            repair = lost or verdict is Verdict.REPAIR or drift.is_retrying_repair(ctx)
            return replace(inputs, repair=repair, restore=True)
        status.unfinished_repair, status.held_repair = "", False
        if verdict is Verdict.BACK_OFF and (drifted := status.condition(DRIFTED)):
            return Outcome(Phase.WAITING, drift.REPAIR_UNDONE, drifted.message)
        if isinstance(health, Unready):
            # A missing object that is about to be repaired is no failure.
            repairable = verdict is Verdict.SUSPECTED and View(ctx.obj).reason != _UNHEALTHY
            if health.failed and not repairable:
                return Outcome(Phase.FAILED, _UNHEALTHY, health.message, outage=health.unknown)
            return Outcome.progress(_unready_phase(ctx), health.message)
        return await self._outputs.write(ctx, inputs) or ready(ctx, applied)


def ready(ctx: AnyContext, applied: Applied) -> Outcome:
    ctx.state.last_run.was_ready = True
    revision = ctx.status.last_applied_revision
    message = f"applied {revision}: {applied.message}" if revision else applied.message
    return Outcome(Phase.READY, "Succeeded", message)


def _record_lapses(ctx: AnyContext, health: Health) -> None:
    if isinstance(health, Healthy):
        lapses.end(ctx, "Unhealthy")
        if health.doubt:
            return lapses.begin(ctx, "Unknown", health.doubt)
    elif isinstance(health, Unready) and _unready_phase(ctx) is Phase.DEGRADED:
        if health.unknown:
            # A broken watch is trusted for a while before it is reported.
            seen = timestamp(ctx.mgr.clock.now() - timedelta(seconds=GRACE_SECONDS))
            return lapses.begin(ctx, "Unknown", health.message, last_good=seen)
        lapses.begin(ctx, "Unhealthy", health.message)
    if not (isinstance(health, Unready) and health.unknown):
        lapses.end(ctx, "Unknown")
    return None


def _restore_is_unfinished(ctx: AnyContext) -> bool:
    last = ctx.status.last_run
    return bool(last and last.restore and last.result != "Succeeded")


def _unready_phase(ctx: AnyContext) -> Phase:
    """Return Degraded if the object has been Ready since its last run, and Verifying if not."""
    last_run = ctx.state.last_run
    last_run.was_ready |= View(ctx.obj).phase in (Phase.READY, Phase.DEGRADED)
    return Phase.DEGRADED if last_run.was_ready else Phase.VERIFYING
