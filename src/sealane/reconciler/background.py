"""Runs slow read-only tasks in the background: a plan, a drift check or a read of outputs.

A task takes a worker, as a run does, unless it is a light drift check. It is not recorded in
status, so a restart simply repeats it.
"""

import math
from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from sealane.base.backoff import backoff
from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.reconciler.context import AnyContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Failed, Inputs, RunControl, Running, Succeeded
from sealane.reconciler.runs.worker_pool import WorkerPool
from sealane.reconciler.state import IDLE, Queued, ReadOnlyTask, TaskKind, TaskResult

_RESULT_SECONDS = 30.0
_DEFAULT_TIMEOUT = 3600.0
_CHECK_WORKERS = 8


class BackgroundTasks:
    def __init__(self, deps: ReconcilerDeps, workers: WorkerPool, *, light_checks: bool) -> None:
        self._deps, self._local, self._workers = deps, deps.local_runs, workers
        self._clock = deps.mgr.clock
        # Light checks have their own workers, so that thousands of them hold up no run.
        enqueue = deps.mgr.queues.enqueue
        self._check_workers = WorkerPool(_CHECK_WORKERS, enqueue) if light_checks else None

    def collect(self, ctx: AnyContext) -> None:
        """Drop expired results, and store that of a finished task. Each reconcile starts here."""
        results, task, now = ctx.state.task_results, ctx.state.activity, self._clock.monotonic()
        for kind, result in list(results.items()):
            if not result.error and now > result.expires_at:
                del results[kind]
        if not isinstance(task, ReadOnlyTask):
            return
        observed = self._local.observe(task.id)
        if isinstance(observed, Running):
            left = task.started_at + (ctx.run_timeout or _DEFAULT_TIMEOUT) - now
            if left > 0:
                ctx.reader.requeue_after(left)
            else:
                self._local.cancel(task.id)
            return
        self._local.discard(task.id)
        ctx.state.activity, last = IDLE, results.pop(task.kind, None)
        if isinstance(observed, Succeeded):
            results[task.kind] = TaskResult(task.cache_key, now + _RESULT_SECONDS, observed.detail)
            ctx.has_fresh_plan = task.kind == "plan"
        elif isinstance(observed, Failed) and not task.cancelled:
            failures = last.failures + 1 if last and last.cache_key == task.cache_key else 1
            final = isinstance(observed.error, TerminalError) and task.kind == "plan"
            retry_at = math.inf if final else now + backoff(failures)
            results[task.kind] = TaskResult(
                task.cache_key, retry_at, None, observed.error, failures
            )

    def get_or_start(
        self,
        ctx: AnyContext,
        inputs: Inputs[Any],
        kind: TaskKind,
        cache_key: Hashable,
        work: Callable[[RunControl], Awaitable[Any]],
    ) -> TaskResult | None:
        """Return the result for `cache_key`, or start `work` and return None.

        The object is enqueued when the task ends.
        """
        known, now = ctx.state.task_results.get(kind), self._clock.monotonic()
        if known and known.cache_key == cache_key and now < known.expires_at:
            if known.error and known.expires_at < math.inf:
                ctx.reader.requeue_after(known.expires_at - now)
            return known

        async def run(control: RunControl) -> Succeeded:
            found = await work(control)
            control.check()  # An interrupted plan is incomplete, and could look harmless.
            return Succeeded("", found)

        def start() -> None:
            if self._deps.draining:
                return
            urgent, now = kind == "plan" and ctx.urgent, self._clock.monotonic()
            if kind == "drift" and self._check_workers is not None:
                self._workers.release(ctx.key)
                acquired = self._check_workers.acquire(ctx.key, "")
            else:
                lock = self._deps.lock_of(inputs)
                acquired = self._workers.acquire(ctx.key, lock, urgent=urgent)
            if not acquired:
                ctx.state.activity = Queued(now + self._workers.status_delay)
                return
            ctx.state.activity = task = ReadOnlyTask(ctx.new_id(kind), kind, cache_key, now)
            ctx.reader.requeue_after(ctx.run_timeout or _DEFAULT_TIMEOUT)
            self._local.start(ctx, task.id, run)

        if isinstance(task := ctx.state.activity, ReadOnlyTask):
            outdated = task.kind == kind and task.cache_key != cache_key
            if outdated or (task.kind == "drift" and kind != "drift"):
                self.cancel(ctx)
        elif kind == "drift":
            ctx.pending_drift_check = start
        else:
            start()
        return None

    def start_drift_check_if_idle(self, ctx: AnyContext) -> None:
        """Start a pending drift check, unless this reconcile has started or queued other work.

        Started any earlier, the check would be cancelled by a plan on every reconcile.
        """
        activity = ctx.state.activity
        if ctx.pending_drift_check and activity is IDLE:
            ctx.pending_drift_check()
        elif not (isinstance(activity, ReadOnlyTask) and activity.kind == "drift"):
            self.release(ctx.key)

    def release(self, key: Key) -> None:
        """Give up the worker of a light check, or the place in their queue."""
        if self._check_workers is not None:
            self._check_workers.release(key)

    def cancel(self, ctx: AnyContext) -> bool:
        """Stop the task, and return whether there is one. The object is enqueued when it ends."""
        if not isinstance(task := ctx.state.activity, ReadOnlyTask):
            return False
        task.cancelled = True
        self._local.cancel(task.id)
        return True
