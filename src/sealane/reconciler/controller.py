"""The one lifecycle's controller: a memo for each object, its passes, and their outcomes."""

import contextlib
import math
from typing import Generic

from sealane.api.model import Json
from sealane.api.view import Phase
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, Unchanged
from sealane.base.key import Key
from sealane.reconciler.adapter import KindAdapter
from sealane.reconciler.context import ObjectState, ReconcileContext, SpecT, StatusT
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Dependency, Engine, Running, WorkT
from sealane.reconciler.reconcile import Reconciler
from sealane.reconciler.run_log import delete_logs
from sealane.reconciler.worker_pool import WorkerPool
from sealane.runtime.conditions import Outcome
from sealane.runtime.context import classify_error, parse_spec
from sealane.runtime.informer import WatchEvent


class DeployableController(Generic[SpecT, StatusT, WorkT]):
    def __init__(
        self, deps: ReconcilerDeps, adapter: KindAdapter, engine: Engine[SpecT, StatusT, WorkT]
    ) -> None:
        self._deps, self._mgr, self._engine = deps, deps.mgr, engine
        self.kind, self._name = adapter.kind, adapter.controller_name
        self._slots = WorkerPool(engine.workers, self._mgr.queues.enqueue, deps.namespace_workers)
        self._steps = Reconciler(deps, engine, self._slots, adapter.finalizer)
        self._memos: dict[Key, ObjectState] = {}
        metrics = self._mgr.metrics
        metrics.active_workers.labels(self._name).set_function(self._slots.__len__)
        metrics.max_workers.labels(self._name).set(engine.workers or math.inf)

    def start(self) -> None:
        """Call it once the kind's cache is full."""
        informer = self._mgr.cache.informers[self.kind.kind]
        informer.listeners.append(self._index)
        for key, obj in informer.objects.items():
            self._index(WatchEvent(key, None, obj))
            if self._mgr.shard.selects(obj) and (run := (obj.get("status") or {}).get("run")):
                self._memos[key] = ObjectState(obj["metadata"]["uid"])
                self._slots.hold(key, run.get("exclusive", ""))
        kind, name = self.kind.kind, self._name
        self._mgr.add_controller(kind, self._reconcile, name, holds=self._memos.__contains__)

    @property
    def busy(self) -> bool:
        """Whether anything is running, in line to run, or on its way to health."""
        return any((m.phase and m.phase.in_progress) or m.inquiry for m in self._memos.values())

    def _index(self, change: WatchEvent) -> None:
        old, new = change.old, change.new
        if old and new and old.get("spec") == new.get("spec"):
            return
        needs: list[Dependency] = []
        if new:
            with contextlib.suppress(SealaneError):
                needs = self._steps.needs(parse_spec(self.kind.model_of("spec"), new), change.key)
        keys = [need.key for need in needs]
        for key in keys:
            if not self._deps.graph.is_needed(key):
                # With no dependent to mislead, it may be queued and still say that it is Ready.
                self._mgr.queues.enqueue(key)
        self._deps.graph.set(change.key, keys)
        self._deps.deletion_order.set(
            change.key, self.kind.references(new and new.get("spec"), change.key)
        )

    async def _reconcile(self, key: Key) -> float | None:
        obj, memo = self._mgr.cache.get(key), self._memos.get(key)
        if memo and not (obj and self._is_ours(obj, memo)):
            return await self._forget(key, memo)
        if obj is None:
            self._slots.release(key)
            return None
        memo = memo or self._memos.setdefault(key, ObjectState(obj["metadata"]["uid"]))
        async with memo.lock:
            current = self._mgr.cache.get(key)
            if current is None or current["metadata"]["uid"] != memo.uid:
                return 0
            return await self._pass(current, memo)

    def _is_ours(self, obj: Json, memo: ObjectState) -> bool:
        """A run of this process is seen to its end. One that lives elsewhere is handed over."""
        running_here = bool(memo.run and self._deps.local_runs.observe(memo.run.id))
        return obj["metadata"]["uid"] == memo.uid and (running_here or self._mgr.shard.selects(obj))

    async def _forget(self, key: Key, memo: ObjectState) -> float | None:
        """Someone may have removed the finalizer by hand in mid-run: that run ends first."""
        local = self._deps.local_runs
        for id in (each.id for each in (memo.run, memo.inquiry) if each):
            if isinstance(local.observe(id), Running):
                local.cancel(id)
                return None
            local.discard(id)
        await self._engine.cleanup(key, memo.uid)
        if memo.log:
            await memo.log.drop()
        if not self._mgr.cache.get(key) and (memo.log is None or memo.log.kept):
            await delete_logs(self._mgr, key, memo.uid)
        del self._memos[key]
        self._slots.release(key)
        self._mgr.tracker.keep_only(key, set())
        return 0

    async def _pass(self, obj: Json, memo: ObjectState) -> float | None:
        ctx = ReconcileContext[SpecT, StatusT](
            self._mgr, obj, self.kind, self._engine.reasons, memo
        )
        queued_at, memo.queued_at = memo.queued_at, None
        try:
            outcome = await self._outcome(ctx, queued_at)
            if outcome:
                self._engine.mirror_status(ctx, ctx.set_outcome(outcome))
            await self._steps.save(ctx)
            memo.phase = outcome.phase if outcome else None
            ctx.reader.finish()
        except Deferred:
            self._mgr.queues.keep_refresh_pending(ctx.key)
        finally:
            stored = (self._mgr.cache.get(ctx.key) or {}).get("status") or {}
            if not (memo.run or memo.inquiry or "run" in stored or memo.queued_at is not None):
                self._slots.release(ctx.key)
        return ctx.reader.next_reconcile

    async def _outcome(
        self, ctx: ReconcileContext[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        memo = ctx.state
        try:
            outcome = await self._steps.take(ctx, queued_at)
            memo.errors = 0
        except Deferred:
            raise
        except Unchanged:
            return None
        except Exception as error:
            outcome = Outcome.of(classify_error(error, ctx.reader.redactor))
            if outcome.phase is Phase.FAILED:
                memo.errors = 1 if ctx.edited else memo.errors + 1
                ctx.reader.requeue_after(backoff(memo.errors))
            else:
                memo.errors = 0
        return outcome
