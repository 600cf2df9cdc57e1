"""The RolloutSequence controller: assigns clusters to stages, then reconciles the rollouts."""

import time
from collections.abc import Iterator

from sealane.api.model import FINALIZER, Json
from sealane.api.rollout_sequence import (
    AutoUpgradeConfig,
    OperationalState,
    RolloutSequenceStatus,
    StageMembers,
)
from sealane.api.view import Phase
from sealane.base.errors import Deferred, TerminalError
from sealane.base.key import Key
from sealane.fleet.deps import DELETION_PREVENTED, FleetDeps
from sealane.fleet.index import RolloutView, upgrades_queue
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.releases.templating import CompiledTemplate
from sealane.fleet.sequences.assignment import Assignment
from sealane.fleet.sequences.freeze_status import report_freezes
from sealane.fleet.sequences.rollout_controller import RolloutReconciler
from sealane.fleet.upgrades.cluster_versions import automatic_types
from sealane.fleet.upgrades.upgrader import SequenceContext
from sealane.kube.cel import compile_test
from sealane.kube.errors import ApiError
from sealane.runtime import audit
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import ObjectContext

Problem = tuple[str, str]
"""A reason and a message, for `status.operationalState`."""


class SequenceController:
    def __init__(self, deps: FleetDeps) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self.reconcilers: dict[Key, RolloutReconciler] = {}

    async def reconcile(self, key: Key) -> float | None:
        obj = self._mgr.cache.get(key)
        if obj is None or not self._mgr.shard.selects(obj):
            self._stop(key)
            self._mgr.tracker.keep_only(key, set())
            return None
        ctx = ObjectContext(self._mgr, obj, RolloutSequenceStatus, ReasonMapping())
        try:
            await self._sync(ctx)
        except Deferred:
            return 0
        ctx.reader.finish()
        return ctx.reader.requeue_delay

    async def _sync(self, ctx: SequenceContext) -> None:
        began = time.perf_counter()
        prevented = ctx.obj["spec"].get("deletionPolicy") == "PREVENT"
        if ctx.deleting and not prevented:
            return await self._finalize(ctx)
        if not ctx.deleting:
            await ctx.set_finalizer(FINALIZER, present=True)
        if ctx.status.observed_generation != ctx.generation:
            ctx.status.update_time = ctx.now
        audit.record(ctx.status, ctx.obj, ctx.now)
        try:
            assignment = self._index.assignment(ctx.obj)
            self._index.cached(ctx.obj, self._validate_checks, by="generation")
        except TerminalError as error:
            return await self._report_invalid(ctx, error)
        warnings = [*assignment.warnings(), *await self._sync_labels(ctx, assignment.spec.labels)]
        _set_status(ctx, assignment, warnings)
        report_freezes(ctx, assignment.freezes)
        if (reconciler := self.reconcilers.get(ctx.key)) is None:
            reconciler = self.reconcilers[ctx.key] = RolloutReconciler(self._deps, ctx.key)
        upgrades = await reconciler.upgrader.prepare(ctx, assignment)
        await ctx.save()
        return await reconciler.reconcile(ctx.reader, ctx.obj, upgrades, began)

    def _validate_checks(self, obj: Json) -> None:
        for position, stage in enumerate(obj["spec"]["stages"]):
            for number, check in enumerate(stage.get("checks", ())):
                field = f"spec.stages[{position}].checks[{number}]"
                CompiledTemplate(check, field)
                test = check.get("object", {}).get("expression", "")
                if test and CompiledTemplate(test, field).is_constant:
                    compile_test(test, f"{field}.object.expression")

    async def _report_invalid(self, ctx: SequenceContext, error: TerminalError) -> None:
        self._stop(ctx.key)
        _set_state(ctx, [("INVALID_SPEC_ERROR", error.message)], failed=True)
        ctx.set_outcome(Outcome.of(error))
        await ctx.save()
        for rollout in self._rollouts(ctx):
            await self._deps.reporter.block(rollout, "Sequence", f"{ctx.key}: {error}", ctx.key)

    async def _finalize(self, ctx: SequenceContext) -> None:
        """Cancel the rollouts, or block them under ABANDON. No policy touches a child."""
        self._stop(ctx.key)
        reporter = self._deps.reporter
        for rollout in self._rollouts(ctx):
            if ctx.obj["spec"].get("deletionPolicy") == "ABANDON":
                why = f"{ctx.key} is gone; create it again"
                await reporter.block(rollout, "Sequence", why, ctx.key)
            elif progress.is_active(rollout.status):
                why = f"{ctx.key} was deleted"
                await reporter.end(rollout, "CANCELLED", progress.SEQUENCE_DELETED, why)
        await ctx.set_finalizer(FINALIZER, present=False)

    def _rollouts(self, ctx: SequenceContext) -> Iterator[RolloutView]:
        yield from self._index.rollouts(ctx.key.namespace, upgrades_queue(ctx.key.name))
        for release in self._index.releases(ctx.obj):
            yield from self._index.frozen_rollouts(release)

    def _stop(self, key: Key) -> None:
        if reconciler := self.reconcilers.pop(key, None):
            reconciler.prober.stop()

    async def _sync_labels(self, ctx: SequenceContext, own: dict[str, str]) -> list[Problem]:
        """Put `spec.labels` on the object, and remove the labels that have left it."""
        status, labels = ctx.status, ctx.obj["metadata"].get("labels") or {}
        changes = {k: None for k in status.managed_labels if k in labels and k not in own}
        wanted = changes | {k: v for k, v in own.items() if labels.get(k) != v}
        if wanted:
            informer = self._mgr.cache.informers[ctx.key.kind]
            version = ctx.obj["metadata"]["resourceVersion"]
            patch = {"metadata": {"labels": wanted, "resourceVersion": version}}
            try:
                patched = await self._mgr.client.patch(informer.resource, *ctx.key[1:], patch)
            except ApiError as error:
                if error.code != 422:
                    raise
                return [("INVALID_LABELS_WARNING", f"spec.labels: {error.message}")]
            informer.update(patched)
            ctx.obj = patched
        status.managed_labels = sorted(own)
        return []


def _set_status(ctx: SequenceContext, assignment: Assignment, warnings: list[Problem]) -> None:
    status, spec, (_, namespace, name) = ctx.status, assignment.spec, ctx.key
    project, id = spec.project or namespace, spec.rollout_sequence_id or name
    status.name = f"projects/{project}/locations/global/rolloutSequences/{id}"
    status.effective_labels = ctx.obj["metadata"].get("labels") or {}
    scope = {"rolloutCreationScope": {"upgradeTypes": automatic_types(spec)}}
    status.effective_auto_upgrade_config = AutoUpgradeConfig.model_validate(scope)
    status.stages = [StageMembers(name=each) for each in spec.stage_names]
    for cluster, stage in assignment.placed:
        status.stages[stage].clusters.append(cluster.name)
        if cluster.connectivity is Connectivity.PROVISIONING:
            status.stages[stage].provisioning.append(cluster.name)
    status.ignored_clusters, status.unmatched_clusters = assignment.ignored, assignment.unmatched
    _set_state(ctx, warnings)
    if ctx.deleting:
        ctx.set_outcome(Outcome(Phase.STALLED, "DeletionPrevented", DELETION_PREVENTED))
    else:
        size = f"{len(assignment.placed)} clusters in {len(spec.stages)} stages"
        message = "; ".join([size, *(message for _, message in warnings)])
        ctx.set_outcome(Outcome(Phase.READY, "Succeeded", message))


def _set_state(ctx: SequenceContext, found: list[Problem], *, failed: bool = False) -> None:
    last = ctx.status.operational_state
    now = OperationalState(
        state="ERROR" if failed else "WARNING" if found else "ACTIVE",
        reasons=[reason for reason, _ in found],
        messages=[ctx.reader.redact(message) for _, message in found],
        state_change_time=ctx.now,
    )
    if last and last.state == now.state:
        now.state_change_time = last.state_change_time
    ctx.status.operational_state = now
