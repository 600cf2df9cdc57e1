"""Checks that what was applied is still so, and says when a repair is due."""

import random
from collections.abc import Hashable
from typing import Any, Generic

from sealane.api.plan import DRIFTED, Changes, DriftReport
from sealane.base.duration import format_duration, parse_duration
from sealane.base.errors import SealaneError
from sealane.base.text import some
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.changes import publish
from sealane.reconciler.context import DriftCheck, ReconcileContext, SpecT, StatusT
from sealane.reconciler.engine import Engine, Inputs, RunControl, WorkT
from sealane.runtime.conditions import Truth, remove_condition, set_condition

_SHORTEST_INTERVAL, _LOOK_AGAIN = 1.0, 60.0
_PROMPT_REPAIRS, _FIRST_PAUSE, _LONGEST_PAUSE = 3, 30.0, 3600.0
_PEACE = 600.0
"""A repair that has held for this long, and for two checks, was not undone by a rival."""


def wants_repair(ctx: ReconcileContext[Any, Any]) -> bool:
    """Also after a failure: drift may be its cause, and is not looked for until a run succeeds."""
    repairs = bool(ctx.spec.drift and ctx.spec.drift.repair)
    return repairs and (_is_drifted(ctx) or ctx.status.failures > 0)


def note_run(ctx: ReconcileContext[Any, Any], *, repair: bool) -> None:
    """A run is starting, so what was found no longer holds."""
    status, report = ctx.status, ctx.status.drift or DriftReport()
    if status.condition(DRIFTED):
        _conclude(ctx, "Unknown", "NotChecked", "not checked since the last run")
        status.drift = DriftReport(repairs=report.repairs, last_repair_time=report.last_repair_time)
        if repair and report.changes:
            status.drift.repairs, status.drift.last_repair_time = report.repairs + 1, ctx.now
        status.drift = status.drift if status.drift.repairs else None


def cannot_check(ctx: ReconcileContext[Any, Any], error: SealaneError) -> None:
    if (ctx.obj.get("spec") or {}).get("drift") is not None and ctx.status.applied:
        ctx.state.look = None
        _report(ctx, Changes())
        _conclude(ctx, "Unknown", "CheckFailed", f"the check failed: {error.message}")


def pause(ctx: ReconcileContext[Any, Any]) -> None:
    """No check is made while a run is due, which may be for days, so "no drift" cannot stand."""
    known = ctx.status.condition(DRIFTED)
    if known and known.status == "False":
        ctx.state.look = None
        _conclude(ctx, "Unknown", "NotChecked", "not checked while a run is due")


def forget_if_off(ctx: ReconcileContext[Any, Any]) -> None:
    if ctx.spec.drift is None:
        remove_condition(ctx.status, DRIFTED)
        ctx.status.drift = ctx.state.look = None


class Drift(Generic[SpecT, StatusT, WorkT]):
    def __init__(self, engine: Engine[SpecT, StatusT, WorkT], inquiries: BackgroundTasks) -> None:
        self._engine, self._inquiries = engine, inquiries

    async def check(self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT]) -> bool:
        """With the inputs that are in force. Whether a repair is due now."""
        if (wanted := ctx.spec.drift) is None:
            return False
        interval = max(parse_duration(wanted.interval), _SHORTEST_INTERVAL)
        try:
            signal = await self._engine.drift_signal(ctx, inputs)
        except SealaneError as error:
            cannot_check(ctx, error)
            ctx.reader.requeue_after(min(interval, _LOOK_AGAIN))
            return False
        now, memo = ctx.mgr.clock.monotonic(), ctx.state
        basis = (ctx.status.run_count, ctx.generation)
        known = ctx.status.condition(DRIFTED)
        if memo.look is None and signal is None and known and known.status == "False":
            # After a restart, so that a thousand stacks do not all start a process at once.
            memo.look = DriftCheck(basis, None, now - random.random() * interval)
        look = memo.look if memo.look and memo.look.basis == basis else None
        if look and look.found is not None:
            _report(ctx, look.found)
        left = look.time + interval - now if look else 0
        if look and look.signal != signal:
            left = min(left, look.time + _SHORTEST_INTERVAL - now)
        if left > 0:
            ctx.reader.requeue_after(left)
        elif not self._look(ctx, inputs, basis, signal):
            return bool((memo.look and look) or _is_drifted(ctx)) and self._judge(ctx, interval)
        else:
            assert memo.look
            ctx.reader.requeue_after(interval if memo.look.signal == signal else _SHORTEST_INTERVAL)
        return self._judge(ctx, interval)

    def _look(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[WorkT],
        basis: Hashable,
        signal: Hashable,
    ) -> bool:
        async def find(control: RunControl) -> tuple[Hashable, Changes]:
            found = await self._engine.drift(ctx, inputs, control)
            return signal, publish(found, ctx.reader.redactor)

        answer = self._inquiries.ask(ctx, inputs, "drift", basis, find)
        if answer is None:
            return False
        if answer.error:
            cannot_check(ctx, answer.error)
            return False
        del ctx.state.answers["drift"]
        seen, found = answer.value
        ctx.state.look = DriftCheck(basis, seen, ctx.mgr.clock.monotonic(), found)
        _report(ctx, found)
        return True

    def _judge(self, ctx: ReconcileContext[SpecT, StatusT], interval: float) -> bool:
        status, wanted = ctx.status, ctx.spec.drift
        report = status.drift or DriftReport()
        since = ctx.seconds_since(report.last_repair_time) if report.last_repair_time else 0
        if not report.changes:
            if not report.repairs or since >= max(_PEACE, 2 * interval):
                status.drift = None
            _conclude(ctx, "False", "InSync", "all is as it was applied")
            return False
        if not _is_drifted(ctx) and since >= max(_PEACE, 2 * interval):
            report.repairs, report.last_repair_time = 0, None
        message, reason, due = _describe(report), "ChangedElsewhere", bool(wanted and wanted.repair)
        if due and ctx.spec.suspend:
            message, due = f"{message}; not repaired while spec.suspend is set", False
        elif due and report.repairs >= _PROMPT_REPAIRS:
            doublings = min(report.repairs - _PROMPT_REPAIRS, 10)
            pause = min(_FIRST_PAUSE * 2**doublings, _LONGEST_PAUSE)
            managers = {field.manager for change in report.changes for field in change.fields}
            rival = some(sorted(managers - {""})) or "something else"
            reason, due = "RepairUndone", since >= pause
            message += (
                f"; {rival} has undone {report.repairs} repairs, so the next comes "
                f"{format_duration(pause)} after the last; stop it, or leave these fields to it"
            )
            ctx.reader.requeue_after(pause - since if not due else interval)
        _conclude(ctx, "True", reason, message)
        return due


def _report(ctx: ReconcileContext[Any, Any], found: Changes) -> None:
    last = ctx.status.drift or DriftReport()
    report = last.model_copy(update=dict(found if found.changes else Changes()))
    ctx.status.drift = report if report.changes or report.repairs else None


def _is_drifted(ctx: ReconcileContext[Any, Any]) -> bool:
    known = ctx.status.condition(DRIFTED)
    return bool(known and known.status == "True")


def _describe(report: DriftReport) -> str:
    words = []
    for change in report.changes[:3]:
        how = "is missing" if change.action == "Create" else "differs"
        paths = some(field.path for field in change.fields) if change.action != "Create" else ""
        words.append(f"{change.resource} {how}" + (f" in {paths}" if paths else ""))
    more = len(report.changes) + report.more_changes - len(words)
    return "; ".join(words) + (f"; and {more} more" if more else "")


def _conclude(ctx: ReconcileContext[Any, Any], truth: Truth, reason: str, message: str) -> None:
    known, message = ctx.status.condition(DRIFTED), ctx.reader.redact(message)
    if reason in ("ChangedElsewhere", "RepairUndone", "CheckFailed") and not (
        known and known.reason == reason
    ):
        ctx.event(
            "DriftCheckFailed" if truth == "Unknown" else "DriftDetected", message, warning=True
        )
    set_condition(ctx.status, DRIFTED, truth, reason, message, ctx.now)
