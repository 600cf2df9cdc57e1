"""The controller of FleetRelease: it makes Rollouts, reports on them, and clears up."""

import contextlib
import time

from sealane.api.fleet_release import FleetReleaseSpec, FleetReleaseStatus
from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.view import Phase, View, is_deleting
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, TerminalError, Waiting
from sealane.base.key import Key
from sealane.base.text import name_first
from sealane.fleet.context import FleetDeps, throttle
from sealane.fleet.releases import retention, status
from sealane.fleet.releases.children import spec_model
from sealane.fleet.releases.rollout_factory import (
    Release,
    ReleaseState,
    RolloutFactory,
    end_unstarted,
)
from sealane.fleet.sequences.assignment import Assignment
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import FINALIZER, ObjectContext, classify_error, parse_spec

_LONGEST_NAME = 63
# The Rollout has its own events for these.
_NO_EVENT = {"RolloutFailed", "RolloutCancelled", "Waiting"}
_REASONS = ReasonMapping(event_reasons=lambda reason, _: () if reason in _NO_EVENT else (reason,))


class ReleaseController:
    def __init__(self, deps: FleetDeps) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._memos: dict[Key, ReleaseState] = {}

    def start(self) -> None:
        self._mgr.add_controller("FleetRelease", self._reconcile, "fleetrelease")

    async def _reconcile(self, key: Key) -> float | None:
        obj = self._mgr.cache.get(key)
        if obj is None:
            self._memos.pop(key, None)
            self._mgr.tracker.keep_only(key, set())
            return None
        began, memo = time.perf_counter(), self._memos.setdefault(key, ReleaseState())
        ctx = ObjectContext(self._mgr, obj, FleetReleaseStatus, _REASONS)
        try:
            if outcome := await self._outcome(ctx, memo):
                ctx.set_outcome(outcome)
                await ctx.save()
        except Deferred:
            return 0.05
        ctx.reader.finish()
        await throttle(time.perf_counter() - began, ctx.status.clusters)
        return ctx.reader.next_reconcile

    async def _outcome(self, ctx: Release, memo: ReleaseState) -> Outcome | None:
        try:
            spec = self._index.release(ctx.obj)
            if ctx.deleting:
                return await self._finalize(ctx, spec)
            await ctx.set_finalizer(FINALIZER, present=True)
            outcome = await self._advance(ctx, spec, memo)
            memo.errors = 0
        except Deferred:
            raise
        except Exception as error:
            outcome = Outcome.of(classify_error(error, ctx.reader.redactor))
            if outcome.phase is Phase.FAILED:
                memo.errors += 1
                ctx.reader.requeue_after(backoff(memo.errors))
        return outcome

    async def _advance(self, ctx: Release, spec: FleetReleaseSpec, memo: ReleaseState) -> Outcome:
        index, name = self._index, ctx.key.name
        try:
            factory = RolloutFactory(self._deps, ctx, spec, self._assignment(ctx, spec))
        except SealaneError as error:
            await self._hold(ctx, spec, error)
            raise
        held_back: dict[str, str] = {}
        try:
            await factory.pin_new_clusters()
            held_back = await factory.follow_inputs(memo)
        finally:
            # Whatever is wrong with the newest inputs, a person's way out must stay open.
            await factory.freeze_requested()
            now, children = self._mgr.clock.now().timestamp(), index.children(ctx.obj)
            by_cluster = {cluster: index.child(obj).at(now) for cluster, obj in children.items()}
            rollouts = index.frozen_rollouts(ctx.obj)
            left = status.fill(ctx.status, name, rollouts, factory.placed, by_cluster)
            ctx.set_condition("Departed", "AwaitingPrune", left)
            ctx.set_condition("HeldBack", "NoValidChild", name_first(held_back))
        await self._forget_old(ctx, spec, {progress.number for progress in by_cluster.values()})
        return status.judge(rollouts, factory.placed, by_cluster)

    def _assignment(self, ctx: Release, spec: FleetReleaseSpec) -> Assignment:
        """Raises if the release can start nothing, whatever its inputs are."""
        if len(ctx.key.name) > _LONGEST_NAME:
            raise TerminalError(f"metadata.name: give at most {_LONGEST_NAME} characters")
        if spec.template.kind not in self._mgr.cache.informers:
            ctx.reader.requeue_after(10)
            raise Waiting(
                f"spec.template.kind: the CRD of {spec.template.kind} is not Sealane's; install it"
            )
        self._check_dependencies(ctx.key)
        sequence = self._sequence(ctx, spec)
        if sequence is None or _is_leaving(sequence):
            missing = f"there is no RolloutSequence {spec.sequence_ref.name}; create it"
            raise Waiting(f"spec.sequenceRef: {missing}", reason="DependencyNotReady")
        try:
            return self._index.assignment(sequence)
        except TerminalError as error:
            why = f"RolloutSequence {spec.sequence_ref.name}: {error}"
            raise TerminalError(why, reason="SequenceInvalid") from None

    def _sequence(self, ctx: Release, spec: FleetReleaseSpec) -> Json | None:
        return self._index.all("RolloutSequence", ctx.key.namespace).get(spec.sequence_ref.name)

    async def _hold(self, ctx: Release, spec: FleetReleaseSpec, error: SealaneError) -> None:
        """Says why on the Rollouts that no sequence will speak for."""
        missing = self._sequence(ctx, spec) is None
        for rollout in self._index.rollouts(*ctx.key[1:]):
            if not rollout.spec.frozen and (rollout.spec.cancelled or rollout.spec.undo):
                await end_unstarted(self._deps, rollout, "Cancelled", "cancelled by a person")
            elif missing or not rollout.spec.frozen:
                reason = "Sequence" if missing else "Release"
                await self._deps.reporter.hold(rollout, reason, f"{ctx.key}: {error}")

    def _check_dependencies(self, key: Key) -> None:
        releases = self._index.all("FleetRelease", key.namespace)
        paths, seen = [[key.name]], set[str]()
        while paths:
            path = paths.pop()
            for other in releases.get(path[-1], {}).get("spec", {}).get("dependsOn", ()):
                if other["name"] == key.name:
                    cycle = " -> ".join([*path, key.name])
                    raise TerminalError(
                        f"spec.dependsOn: the releases form a cycle: {cycle}; remove one of them",
                        reason="DependencyCycle",
                    )
                if other["name"] not in seen:
                    seen.add(other["name"])
                    paths.append([*path, other["name"]])

    async def _forget_old(self, ctx: Release, spec: FleetReleaseSpec, pinned: set[int]) -> None:
        rollouts = self._index.rollouts(*ctx.key[1:])
        needed = {*pinned, ctx.status.baseline, ctx.status.rollout_count}
        if not (going := retention.surplus(rollouts, spec.history_limit, needed)):
            return
        names = {rollout.name for rollout in going}
        if any(rollout.config_maps for rollout in going):
            in_use = {c for r in rollouts if r.name not in names for c in r.config_maps.values()}
            for child in self._index.children(ctx.obj).values():
                in_use.update(self._config_maps(child))
            await retention.delete_copies(self._mgr, ctx.key, in_use)
        for rollout in going:
            await retention.delete(self._mgr, Resource.of(ROLLOUT), rollout.obj)

    def _config_maps(self, child: Json) -> list[str]:
        with contextlib.suppress(SealaneError):
            spec = parse_spec(spec_model(child["kind"]), child)
            return [use.name for use in self._deps.pinners[child["kind"]].config_maps(spec)]
        return []

    async def _finalize(self, ctx: Release, spec: FleetReleaseSpec) -> Outcome | None:
        if FINALIZER not in ctx.obj["metadata"].get("finalizers", ()):
            return None
        if spec.deletion_policy == "PREVENT":
            raise TerminalError(
                "spec.deletionPolicy is PREVENT; set it to DELETE or ABANDON to let this object go",
                reason="DeletionPrevented",
            )
        # A pass of the sequence that began before the deletion may still be writing children.
        await self._mgr.queues.wait_idle(
            ctx.key._replace(kind="RolloutSequence", name=spec.sequence_ref.name)
        )
        if spec.deletion_policy == "DELETE":
            children = dict(self._index.children(ctx.obj))
            for child in children.values():
                if not is_deleting(child):
                    await retention.delete(
                        self._mgr, Resource.of(DEPLOYABLES[child["kind"]]), child
                    )
            if children:
                if stuck := {n: why for n, child in children.items() if (why := _lingers(child))}:
                    return Outcome(Phase.WAITING, "DependentsRemain", name_first(stuck))
                return Outcome(Phase.RUNNING, "Progressing", f"deleting {len(children)} children")
            if len(ctx.key.name) <= _LONGEST_NAME:
                await retention.delete_copies(self._mgr, ctx.key, ())
        for rollout in self._index.rollouts(*ctx.key[1:]):
            await retention.delete(self._mgr, Resource.of(ROLLOUT), rollout.obj)
        await ctx.set_finalizer(FINALIZER, present=False)
        return None


def _is_leaving(sequence: Json) -> bool:
    """Others' finalizers may keep it a while, and it would cancel each Rollout that we made."""
    return is_deleting(sequence) and sequence["spec"].get("deletionPolicy") != "PREVENT"


def _lingers(child: Json) -> str:
    """Why a child that has been deleted is not on its way."""
    summary = View(child)
    if not is_deleting(child) or summary.state == "Deleting":
        return ""
    return "its child is suspended; resume it" if summary.state == "Suspended" else summary.message
