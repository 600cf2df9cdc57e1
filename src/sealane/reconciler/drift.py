"""Checks that live resources still match what was applied, and says when a repair is due."""

import random
from collections.abc import Hashable
from typing import Any

from sealane.api.plan import DRIFTED, Changes, DriftReport
from sealane.base.duration import format_duration, parse_duration
from sealane.base.errors import SealaneError
from sealane.base.text import some
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.changes import to_status
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import AnyEngine, Inputs, RunControl
from sealane.reconciler.state import DriftCheck
from sealane.runtime.conditions import ConditionStatus, remove_condition, set_condition

_SHORTEST_INTERVAL, _RETRY_SECONDS = 1.0, 60.0
_PROMPT_REPAIRS, _FIRST_PAUSE, _LONGEST_PAUSE = 3, 30.0, 3600.0
"""After this many repairs in a row, further ones back off from the first to the longest pause."""
_REPAIR_RESET_SECONDS = 600.0
"""The count of repairs resets once one has held for this long, and for two checks."""


class DriftDetector:
    def __init__(self, engine: AnyEngine, tasks: BackgroundTasks) -> None:
        self._engine, self._tasks = engine, tasks

    async def check(self, ctx: AnyContext, inputs: Inputs[Any]) -> bool:
        """Check the applied inputs for drift if it is time. Return whether a repair is due."""
        if ctx.spec.drift is None:
            return False
        interval = max(parse_duration(ctx.spec.drift.interval), _SHORTEST_INTERVAL)
        try:
            signal = await self._engine.drift_signal(ctx, inputs)
        except SealaneError as error:
            report_check_error(ctx, error)
            ctx.reader.requeue_after(min(interval, _RETRY_SECONDS))
            return False
        now, state = ctx.mgr.clock.monotonic(), ctx.state
        cache_key = (ctx.status.run_count, ctx.generation)
        if state.drift_check is None and signal is None and _drifted(ctx) == "False":
            # Spread the first checks after a restart, so that they do not all start at once.
            state.drift_check = DriftCheck(cache_key, None, now - random.random() * interval)
        last = state.drift_check
        last = last if last and last.cache_key == cache_key else None
        if last and last.found is not None:
            _set_report(ctx, last.found)
        left = last.time + interval - now if last else 0
        if last and last.signal != signal:
            left = min(left, last.time + _SHORTEST_INTERVAL - now)
        if left > 0:
            ctx.reader.requeue_after(left)
        elif new := self._run_check(ctx, inputs, cache_key, signal):
            ctx.reader.requeue_after(interval if new.signal == signal else _SHORTEST_INTERVAL)
        elif not ((state.drift_check and last) or _drifted(ctx) == "True"):
            return False  # There is no result yet, old or new.
        return _repair_due(ctx, interval)

    def _run_check(
        self, ctx: AnyContext, inputs: Inputs[Any], cache_key: Hashable, signal: Hashable
    ) -> DriftCheck | None:
        """Return the finished check. None means that it is still under way, or has failed."""

        async def find(control: RunControl) -> tuple[Hashable, Changes]:
            found = await self._engine.drift(ctx, inputs, control)
            return signal, to_status(found, ctx.reader.redactor)

        result = self._tasks.get_or_start(ctx, inputs, "drift", cache_key, find)
        if result is None:
            return None
        if result.error:
            report_check_error(ctx, result.error)
            return None
        del ctx.state.task_results["drift"]
        signal_then, found = result.value
        ctx.state.drift_check = DriftCheck(cache_key, signal_then, ctx.mgr.clock.monotonic(), found)
        _set_report(ctx, found)
        return ctx.state.drift_check


def wants_repair(ctx: AnyContext) -> bool:
    """Whether the next run must also repair drift.

    That includes a run after a failure: drift may be the cause, and is not checked until a success.
    """
    repairs = bool(ctx.spec.drift and ctx.spec.drift.repair)
    return repairs and (_drifted(ctx) == "True" or ctx.status.failures > 0)


def reset_for_run(ctx: AnyContext, *, repair: bool) -> None:
    """Clear the drift report as a run starts, and count the run if it is a repair."""
    status, report = ctx.status, ctx.status.drift or DriftReport()
    if status.condition(DRIFTED):
        _set_drifted(ctx, "Unknown", "NotChecked", "not checked since the last run")
        status.drift = DriftReport(repairs=report.repairs, last_repair_time=report.last_repair_time)
        if repair and report.changes:
            status.drift.repairs, status.drift.last_repair_time = report.repairs + 1, ctx.now
        status.drift = status.drift if status.drift.repairs else None


def report_check_error(ctx: AnyContext, error: SealaneError) -> None:
    if ctx.raw_spec("drift") is not None and ctx.status.applied:
        ctx.state.drift_check = None
        _set_report(ctx, Changes())
        _set_drifted(ctx, "Unknown", "CheckFailed", f"the check failed: {error.message}")


def pause(ctx: AnyContext) -> None:
    """Stop claiming that there is no drift. No check is made while a run is due, maybe for days."""
    if _drifted(ctx) == "False":
        ctx.state.drift_check = None
        _set_drifted(ctx, "Unknown", "NotChecked", "not checked while a run is due")


def clear_if_disabled(ctx: AnyContext) -> None:
    if ctx.spec.drift is None:
        remove_condition(ctx.status, DRIFTED)
        ctx.status.drift = ctx.state.drift_check = None


def _repair_due(ctx: AnyContext, interval: float) -> bool:
    """Set the Drifted condition from the report, and return whether to repair now."""
    report = ctx.status.drift or DriftReport()
    since = ctx.seconds_since(report.last_repair_time) if report.last_repair_time else 0
    repair_held = since >= max(_REPAIR_RESET_SECONDS, 2 * interval)
    if not report.changes:
        if not report.repairs or repair_held:
            ctx.status.drift = None
        _set_drifted(ctx, "False", "InSync", "all is as it was applied")
        return False
    if _drifted(ctx) != "True" and repair_held:
        report.repairs, report.last_repair_time = 0, None
    message, reason = _describe(report), "ChangedElsewhere"
    due = bool(ctx.spec.drift and ctx.spec.drift.repair)
    if due and ctx.spec.suspend:
        message, due = f"{message}; not repaired while spec.suspend is set", False
    elif due and report.repairs >= _PROMPT_REPAIRS:
        delay = min(_FIRST_PAUSE * 2 ** min(report.repairs - _PROMPT_REPAIRS, 10), _LONGEST_PAUSE)
        managers = {field.manager for change in report.changes for field in change.fields}
        writer = some(sorted(managers - {""})) or "something else"
        reason, due = "RepairUndone", since >= delay
        message += (
            f"; {writer} has undone {report.repairs} repairs, so the next comes "
            f"{format_duration(delay)} after the last; stop it, or leave these fields to it"
        )
        ctx.reader.requeue_after(interval if due else delay - since)
    _set_drifted(ctx, "True", reason, message)
    return due


def _set_report(ctx: AnyContext, found: Changes) -> None:
    last = ctx.status.drift or DriftReport()
    report = last.model_copy(update=dict(found if found.changes else Changes()))
    ctx.status.drift = report if report.changes or report.repairs else None


def _drifted(ctx: AnyContext) -> ConditionStatus | None:
    condition = ctx.status.condition(DRIFTED)
    return condition.status if condition else None


def _describe(report: DriftReport) -> str:
    parts = []
    for change in report.changes[:3]:
        how = "is missing" if change.action == "Create" else "differs"
        paths = some(field.path for field in change.fields) if change.action != "Create" else ""
        parts.append(f"{change.resource} {how}" + (f" in {paths}" if paths else ""))
    more = len(report.changes) + report.more_changes - len(parts)
    return "; ".join(parts) + (f"; and {more} more" if more else "")


def _set_drifted(ctx: AnyContext, truth: ConditionStatus, reason: str, message: str) -> None:
    known, message = ctx.status.condition(DRIFTED), ctx.reader.redact(message)
    if reason not in ("InSync", "NotChecked", known and known.reason):
        event = "DriftCheckFailed" if truth == "Unknown" else "DriftDetected"
        ctx.event(event, message, warning=True)
    set_condition(ctx.status, DRIFTED, truth, reason, message, ctx.now)
