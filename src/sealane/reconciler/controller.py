"""The controller of one deployable kind: it keeps each object's state, and saves each outcome."""

import contextlib
import math

from sealane.api.model import Json
from sealane.api.view import Phase, View
from sealane.base.backoff import MAX_DELAY, backoff
from sealane.base.errors import Deferred, SealaneError, Unchanged
from sealane.base.key import Key
from sealane.reconciler import outages
from sealane.reconciler.adapter import KindAdapter
from sealane.reconciler.context import AnyContext, ReconcileContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine, Dependency, Running
from sealane.reconciler.ordering.deletion_order import originals_of
from sealane.reconciler.reconcile import Reconciler
from sealane.reconciler.runs.log import delete_logs
from sealane.reconciler.runs.worker_pool import WorkerPool
from sealane.reconciler.state import IDLE, ActiveRun, ObjectState, Queued, ReadOnlyTask
from sealane.runtime.conditions import Outcome
from sealane.runtime.context import classify_error, parse_spec
from sealane.runtime.informer import WatchEvent


class DeployableController:
    def __init__(self, deps: ReconcilerDeps, adapter: KindAdapter, engine: AnyEngine) -> None:
        self._deps, self._mgr, self._engine = deps, deps.mgr, engine
        self.kind, self._name = adapter.kind, adapter.controller_name
        self._workers = WorkerPool(engine.workers, self._mgr.queues.enqueue, deps.namespace_workers)
        self._reconciler = Reconciler(deps, engine, self._workers, adapter.finalizer)
        self._states: dict[Key, ObjectState] = {}
        metrics = self._mgr.metrics
        metrics.active_workers.labels(self._name).set_function(self._workers.__len__)
        metrics.max_workers.labels(self._name).set(engine.workers or math.inf)

    def start(self) -> None:
        """Start reconciling. The kind's cache must be synced first."""
        informer = self._mgr.cache.informers[self.kind.kind]
        informer.listeners.append(self._index)
        for key, obj in informer.objects.items():
            self._index(WatchEvent(key, None, obj))
            if self._mgr.shard.selects(obj) and (run := (obj.get("status") or {}).get("run")):
                # A run from before the restart keeps its worker and its lock on the target.
                self._states[key] = ObjectState(obj["metadata"]["uid"])
                self._workers.force_acquire(key, run.get("exclusive", ""))
        self._mgr.add_controller(
            self.kind.kind, self._reconcile, self._name, has_state=self._states.__contains__
        )

    @property
    def busy(self) -> bool:
        """Whether any object is queued, running, or waiting to become healthy."""
        return any(each.in_progress or each.activity is not IDLE for each in self._states.values())

    def _index(self, event: WatchEvent) -> None:
        """Keep the dependency graph and the deletion order in step with an object's spec."""
        key, old, new = event.key, event.old, event.new
        if old and new and old.get("spec") == new.get("spec"):
            return
        needs: list[Dependency] = []
        if new:
            with contextlib.suppress(SealaneError):
                needs = self._reconciler.dependencies_of(parse_spec(self.kind.spec_model, new), key)
        for need in needs:
            if not self._deps.graph.is_needed(need.key):
                # A queued object with no dependents delays its status write. It now has one, so
                # reconcile it to report that it is queued.
                self._mgr.queues.enqueue(need.key)
        self._deps.graph.set(key, [need.key for need in needs])
        references = [*self.kind.references(new and new.get("spec"), key), *originals_of(new)]
        self._deps.deletion_order.set(key, references)

    async def _reconcile(self, key: Key) -> float | None:
        obj, state = self._mgr.cache.get(key), self._states.get(key)
        if state and not (obj and self._is_ours(obj, state)):
            return await self._drop(key, state)
        if obj is None:
            self._workers.release(key)
            return None
        state = state or self._states.setdefault(key, ObjectState(obj["metadata"]["uid"]))
        async with state.lock:
            obj = self._mgr.cache.get(key)
            if obj is None or obj["metadata"]["uid"] != state.uid:
                return 0
            ctx: AnyContext = ReconcileContext(
                self._mgr, obj, self.kind, self._engine.reasons, state
            )
            await self._reconcile_and_save(ctx)
            return ctx.reader.requeue_delay

    async def _reconcile_and_save(self, ctx: AnyContext) -> None:
        state = ctx.state
        if isinstance(state.activity, Queued):
            state.activity = IDLE
        try:
            outcome = await self._reconcile_to_outcome(ctx)
            await self._reconciler.save(ctx, outcome)
            state.in_progress = bool(outcome and outcome.phase.in_progress)
            unread = self._mgr.queues.is_refreshing(ctx.key) and not ctx.compared_live
            if unread and View(ctx.obj).phase is Phase.READY:
                # Ready is what status said before, so it proves nothing.
                self._mgr.queues.keep_refresh_pending(ctx.key)
            ctx.reader.finish()
        except Deferred:
            self._mgr.queues.keep_refresh_pending(ctx.key)
        finally:
            stored = (self._mgr.cache.get(ctx.key) or {}).get("status") or {}
            if state.activity is IDLE and "run" not in stored:
                self._workers.release(ctx.key)

    async def _reconcile_to_outcome(self, ctx: AnyContext) -> Outcome | None:
        """Reconcile once, and turn an error into an outcome and a back-off."""
        state = ctx.state
        try:
            outcome = await self._reconciler.reconcile(ctx)
        except Deferred:
            raise
        except Unchanged:
            # The phase may be a leftover Suspended, so recompute it from the conditions.
            if (phase := View(ctx.obj).phase) is not Phase.PENDING:
                ctx.status.phase = phase.value
            return None
        except Exception as error:
            outages.judge(ctx, known := classify_error(error, ctx.reader.redactor))
            outcome = Outcome.of(known)
            if outcome.phase is Phase.FAILED:
                state.reconcile_failures = 1 if ctx.spec_changed else state.reconcile_failures + 1
                most = outages.LONGEST_RETRY if outcome.outage else MAX_DELAY
                ctx.reader.requeue_after(backoff(state.reconcile_failures, most=most))
                return outcome
        state.reconcile_failures = 0
        return outcome

    def _is_ours(self, obj: Json, state: ObjectState) -> bool:
        """An object that moves to another shard stays ours until its run in this process ends."""
        activity, local_runs = state.activity, self._deps.local_runs
        runs_here = isinstance(activity, ActiveRun) and bool(local_runs.observe(activity.run.id))
        return obj["metadata"]["uid"] == state.uid and (runs_here or self._mgr.shard.selects(obj))

    async def _drop(self, key: Key, state: ObjectState) -> float | None:
        """Drop the state of an object that is gone, or that has moved to another shard."""
        if isinstance(activity := state.activity, ActiveRun | ReadOnlyTask):
            # A user may have removed the finalizer in mid-run. The run must end first.
            id = activity.run.id if isinstance(activity, ActiveRun) else activity.id
            if isinstance(self._deps.local_runs.observe(id), Running):
                self._deps.local_runs.cancel(id)
                return None
            self._deps.local_runs.discard(id)
        await self._engine.cleanup(key, state.uid)
        if log := state.last_run.log:
            await log.drop()
        if not self._mgr.cache.get(key) and (log is None or log.stored):
            await delete_logs(self._mgr, key, state.uid)
        del self._states[key]
        self._reconciler.tasks.release(key)
        self._workers.release(key)
        self._mgr.tracker.keep_only(key, set())
        return 0
