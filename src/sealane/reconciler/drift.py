"""Checks that live resources still match what was applied, and says when a repair is due."""

import math
import random
from collections.abc import Hashable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

from sealane.api.deployable import DriftSpec
from sealane.api.plan import DRIFTED, Changes, DriftReport
from sealane.base.duration import format_duration, parse_duration
from sealane.base.errors import SealaneError
from sealane.base.text import some
from sealane.clusters.digests import DriftSignal
from sealane.reconciler import drift_lapses, lapses, superseded
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.changes import Change, FieldChange, to_status
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import AnyEngine, Inputs, LaterUpdate, RunControl
from sealane.reconciler.state import DriftCheck
from sealane.runtime.conditions import ConditionStatus, remove_condition, set_condition

REPAIR_UNDONE = "RepairUndone"
_IN_SYNC = "all is as it was applied"
_SHORTEST_INTERVAL, _RETRY_SECONDS = 1.0, 60.0
_SETTLE_SECONDS, _LONGEST_SETTLE = 0.25, 30.0
"""The wait between a change and its check. It doubles with each check that finds nothing new."""
_PROMPT_REPAIRS, _FIRST_PAUSE, _LONGEST_PAUSE = 3, 30.0, 3600.0
"""After this many repairs in a row, further ones back off from the first to the longest pause."""
_REPAIR_RESET_SECONDS = 600.0
"""The count of repairs resets once one has held for this long, and for two checks."""


class Verdict(Enum):
    NO_REPAIR = "no repair"
    SUSPECTED = "suspected"
    """A resource seems to be deleted. If the check confirms that, a repair follows."""
    REPAIR = "repair"
    BACK_OFF = "back off"
    """A repair is needed, but another writer has undone the last ones."""


class DriftDetector:
    def __init__(self, engine: AnyEngine, tasks: BackgroundTasks) -> None:
        self._engine, self._tasks = engine, tasks

    async def check(self, ctx: AnyContext, inputs: Inputs[Any]) -> Verdict:
        """Check the applied inputs for drift if it is time, or if this is a refresh.

        Without `spec.drift`, only ask whether someone else has updated the target.
        """
        if ctx.status.superseded or not is_checked(ctx):
            return Verdict.NO_REPAIR
        interval = max(parse_duration((ctx.spec.drift or DriftSpec()).interval), _SHORTEST_INTERVAL)
        try:
            signal = await self._engine.drift_signal(ctx, inputs)
        except SealaneError as error:
            report_check_error(ctx, error)
            ctx.reader.requeue_after(min(interval, _RETRY_SECONDS))
            return Verdict.NO_REPAIR
        period = max(interval, signal.least_interval if signal else 0)
        last = _last_check(ctx, signal, period)
        if last:
            self._record(ctx, last)
        now, refresh = ctx.mgr.clock.monotonic(), ctx.mgr.queues.refresh_id(ctx.key)
        until_periodic = last.time + period - now if last else period
        forced = bool(refresh) and not (last and last.refresh == refresh)
        left = min(until_periodic, _until_settled(last, signal, now)) if last and not forced else 0
        if left > 0 and not (signal and superseded.is_behind_source(ctx)):
            ctx.reader.requeue_after(left)
        else:
            inputs = replace(inputs, changed_only=until_periodic > 0 and not forced)
            find = partial(self._find, ctx, inputs, signal, refresh, compares=left <= 0)
            key = (_cache_key(ctx), refresh)
            if (result := self._tasks.get_or_start(ctx, inputs, "drift", key, find)) is None:
                ctx.mgr.queues.extend_refresh(ctx.key)
            elif result.error:
                report_check_error(ctx, result.error)
                _forget_digests(ctx)
                return Verdict.NO_REPAIR
            else:
                del ctx.state.task_results["drift"]
                check, later = result.value
                superseded.record(ctx, later)
                if ctx.status.superseded:
                    return Verdict.NO_REPAIR
                ctx.state.drift_check = last = _finished(ctx, last, check) if check else last
                assert last
                self._record(ctx, last)
                ctx.reader.requeue_after(min(period, _until_settled(last, signal, now)))
        ctx.compared_live = bool(last and last.refresh == refresh)
        if ctx.spec.drift is None:
            return Verdict.NO_REPAIR
        verdict = _decide(ctx, interval) if last or _drifted(ctx) == "True" else Verdict.NO_REPAIR
        if verdict is Verdict.REPAIR and not last and superseded.may_be_restored(ctx):
            return Verdict.SUSPECTED  # Status may be from a backup, so wait for the check.
        checked = last.signal.unseen if last and last.signal else frozenset()
        if verdict is Verdict.NO_REPAIR and _repairs(ctx) and signal and signal.unseen - checked:
            return Verdict.SUSPECTED
        return verdict

    async def _find(
        self,
        ctx: AnyContext,
        inputs: Inputs[Any],
        signal: DriftSignal | None,
        refresh: int,
        control: RunControl,
        *,
        compares: bool,
    ) -> tuple[DriftCheck | None, LaterUpdate | None]:
        """Return the check, unless it was only to look for a later run, and any later update."""
        engine, started, later = self._engine, ctx.now, None
        follows_run = bool(ctx.log and not (ctx.state.drift_check or refresh)) and ctx.spec.drift
        found = await engine.drift(ctx, inputs, control) if compares and ctx.spec.drift else []
        restored = superseded.may_be_restored(ctx)
        # Where objects are compared, only a later run can have changed more than `found` says.
        if found or restored or not (engine.restores or follows_run):
            wanted = restored and engine.restores
            newest = await superseded.newest_inputs(ctx, engine, inputs) if wanted else None
            later = await engine.later_update(ctx, inputs, control, found, newest)
        if later and not found and ctx.spec.drift:
            found = [Change("Update", later.resource, [FieldChange("lastUpdate")])]
        watched = bool(signal and inputs.changed_only)
        check = DriftCheck(
            *(_cache_key(ctx), signal, 0),
            to_status(found, ctx.reader.redactor) if found else Changes(),
            later_update=later.message if later else "",
            unwatched=not watched,
            read_all_time="" if watched else started,
            refresh=refresh,
        )
        return check if compares else None, later

    def _record(self, ctx: AnyContext, check: DriftCheck) -> None:
        _set_report(ctx, check.found)
        if check.signal and ctx.status.applied:
            ctx.status.applied.live_digest = "" if check.found.changes else check.signal.digest
        drift_lapses.record(ctx, check, restores=self._engine.restores)


def is_checked(ctx: AnyContext) -> bool:
    """Without `spec.drift`, only a refresh starts checks. They go on while they find something."""
    if ctx.spec.drift or ctx.found_outdated:
        return bool(ctx.spec.drift)
    return ctx.mgr.queues.is_refreshing(ctx.key) or lapses.is_open(ctx, "Drifted")


def _last_check(ctx: AnyContext, signal: DriftSignal | None, period: float) -> DriftCheck | None:
    """Return the newest check that is still valid. A status that says in sync may stand for one."""
    state, applied, now = ctx.state, ctx.status.applied, ctx.mgr.clock.monotonic()
    last = state.drift_check
    last = last if last and last.cache_key == _cache_key(ctx) else None
    if signal is None:
        in_sync = state.drift_check is None and _drifted(ctx) == "False"
    else:
        in_sync = bool(applied and applied.live_digest == signal.digest)
    if in_sync and not (last and last.signal == signal):
        # Spread the first checks after a restart, so that they do not all start at once.
        # What the watches show in full has just been verified, so its check comes a period later.
        verified = now + period if signal and not signal.unseen else now
        time = now if ctx.log else verified - random.random() * period
        last = state.drift_check = DriftCheck(_cache_key(ctx), signal, time)
    return last


def _until_settled(last: DriftCheck, signal: DriftSignal | None, now: float) -> float:
    """Return the seconds until a change since the last check is to be checked, if there is one."""
    if last.signal == signal:
        return math.inf
    if last.changed_at is None:
        last.changed_at = now
        last.repeats = last.repeats if now - last.time < 2 * _LONGEST_SETTLE else 0
    return last.changed_at + min(_SETTLE_SECONDS * 2.0**last.repeats, _LONGEST_SETTLE) - now


def _finished(ctx: AnyContext, last: DriftCheck | None, check: DriftCheck) -> DriftCheck:
    repeats = min(last.repeats + 1, 10) if last and last.found == check.found else 0
    return replace(check, time=ctx.mgr.clock.monotonic(), repeats=repeats)


def _cache_key(ctx: AnyContext) -> Hashable:
    return ctx.status.run_count, ctx.generation


def _forget_digests(ctx: AnyContext) -> None:
    """Make the next check read everything. Unchanged digests must not hide a failed check."""
    ctx.state.in_sync = {}
    if ctx.status.applied:
        ctx.status.applied.live_digest = ""


def wants_repair(ctx: AnyContext, engine: AnyEngine) -> bool:
    """Whether a run of new or requested inputs must also repair drift.

    After a failure, drift may be the cause, and is not checked until a success. But where a repair
    takes fields from other writers, only drift that was seen justifies it.
    """
    failed = is_retrying_repair(ctx) if engine.restores else ctx.status.failures > 0
    return _repairs(ctx) and (failed or _drifted(ctx) == "True")


def is_retrying_repair(ctx: AnyContext) -> bool:
    """Whether the last run was to repair drift and did not succeed, and repairs are still on."""
    last = ctx.status.last_run
    return bool(last and last.repair and last.result != "Succeeded") and _repairs(ctx)


def reset_for_run(ctx: AnyContext, *, repair: bool) -> None:
    """Clear the drift report as a run starts, and count the run if it is a new repair."""
    status, report = ctx.status, ctx.status.drift or DriftReport()
    status.superseded = ctx.state.drift_check = None
    if status.condition(DRIFTED):
        _set_drifted(ctx, "Unknown", "NotChecked", "not checked since the last run")
        status.drift = DriftReport(repairs=report.repairs, last_repair_time=report.last_repair_time)
        if repair and report.changes and not is_retrying_repair(ctx):
            status.drift.repairs, status.drift.last_repair_time = report.repairs + 1, ctx.now
        status.drift = status.drift if status.drift.repairs else None


def report_in_sync(ctx: AnyContext) -> None:
    """Report that nothing has drifted, because a run has just written every resource."""
    ctx.state.drift_check = None
    _set_drifted(ctx, "False", "InSync", _IN_SYNC)


def report_check_error(ctx: AnyContext, error: SealaneError, *, event: bool = True) -> None:
    if ctx.spec.drift is not None and ctx.status.applied:
        ctx.state.drift_check = None
        _set_report(ctx, Changes())
        message = f"the check failed: {error.message}"
        _set_drifted(ctx, "Unknown", "CheckFailed", message, event=event)


def pause(ctx: AnyContext) -> None:
    """Stop claiming that there is no drift. No check is made while a run is due, maybe for days."""
    if _drifted(ctx) == "False":
        ctx.state.drift_check = None
        _set_drifted(ctx, "Unknown", "NotChecked", "not checked while a run is due")


def clear_if_disabled(ctx: AnyContext) -> None:
    if ctx.spec.drift is None:
        remove_condition(ctx.status, DRIFTED)
        ctx.status.drift = None


def _decide(ctx: AnyContext, interval: float) -> Verdict:
    """Set the Drifted condition from the report, and return whether to repair now."""
    report = ctx.status.drift or DriftReport()
    since = ctx.seconds_since(report.last_repair_time) if report.last_repair_time else 0
    until_held = max(_REPAIR_RESET_SECONDS, 2 * interval) - since
    if not report.changes:
        if report.repairs and until_held > 0:
            ctx.reader.requeue_after(until_held)
        else:
            ctx.status.drift = None
        _set_drifted(ctx, "False", "InSync", _IN_SYNC)
        return Verdict.NO_REPAIR
    if _drifted(ctx) != "True" and until_held <= 0:
        report.repairs, report.last_repair_time = 0, None
    message, reason = drift_lapses.describe(report), "ChangedElsewhere"
    verdict = Verdict.REPAIR if _repairs(ctx) else Verdict.NO_REPAIR
    if _repairs(ctx) and ctx.spec.suspend:
        message, verdict = f"{message}; not repaired while spec.suspend is set", Verdict.NO_REPAIR
    elif _repairs(ctx) and report.repairs >= _PROMPT_REPAIRS:
        delay = min(_FIRST_PAUSE * 2 ** min(report.repairs - _PROMPT_REPAIRS, 10), _LONGEST_PAUSE)
        managers = {field.manager for change in report.changes for field in change.fields}
        writer = some(sorted(managers - {""})) or "something else"
        reason = REPAIR_UNDONE
        message += (
            f"; {writer} has undone {report.repairs} repairs, so the next comes "
            f"{format_duration(delay)} after the last; stop it, or leave these fields to it"
        )
        if since < delay:
            # What no run removes is noise, and must not keep the object from being Ready.
            noise = drift_lapses.is_only_standing(ctx, report)
            verdict = Verdict.NO_REPAIR if noise else Verdict.BACK_OFF
            ctx.reader.requeue_after(delay - since)
    _set_drifted(ctx, "True", reason, message)
    return verdict


def _repairs(ctx: AnyContext) -> bool:
    return bool(ctx.spec.drift and ctx.spec.drift.repair)


def _set_report(ctx: AnyContext, found: Changes) -> None:
    if found.changes or ctx.status.drift:
        report = (ctx.status.drift or DriftReport()).model_copy(update=dict(found))
        ctx.status.drift = report if report.changes or report.repairs else None


def _drifted(ctx: AnyContext) -> ConditionStatus | None:
    condition = ctx.status.condition(DRIFTED)
    return condition.status if condition else None


def _set_drifted(
    ctx: AnyContext, truth: ConditionStatus, reason: str, message: str, *, event: bool = True
) -> None:
    known = ctx.status.condition(DRIFTED)
    if reason not in ("InSync", "NotChecked"):
        message = ctx.reader.redact(message)
        if event and not (known and known.reason == reason):
            name = "DriftCheckFailed" if truth == "Unknown" else "DriftDetected"
            ctx.event(name, message, warning=True)
    set_condition(ctx.status, DRIFTED, truth, reason, message, ctx.now)
