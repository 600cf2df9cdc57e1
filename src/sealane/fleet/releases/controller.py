"""The FleetRelease controller: creates Rollouts, reports on them, and deletes old ones."""

import contextlib
import time

from sealane.api.fleet_release import FleetReleaseSpec, FleetReleaseStatus
from sealane.api.model import Json
from sealane.api.view import Phase, View, is_deleting
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, TerminalError, Waiting
from sealane.base.key import Key, key_of
from sealane.base.text import first_problem
from sealane.fleet.deps import ROLLOUTS, FleetDeps, throttle
from sealane.fleet.releases import retention, status
from sealane.fleet.releases.children import parse_child
from sealane.fleet.releases.rollout_factory import ReleaseContext, ReleaseState, RolloutFactory
from sealane.fleet.sequences.assignment import Assignment
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import FINALIZER, ObjectContext, classify_error

_LONGEST_NAME = 63
# The Rollout sends its own events for these.
_NO_EVENT = {"RolloutFailed", "RolloutCancelled", "Waiting"}
_REASONS = ReasonMapping(event_reasons=lambda reason, _: () if reason in _NO_EVENT else (reason,))


class ReleaseController:
    def __init__(self, deps: FleetDeps) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._states: dict[Key, ReleaseState] = {}

    def start(self) -> None:
        self._mgr.add_controller("FleetRelease", self._reconcile, "fleetrelease")

    async def _reconcile(self, key: Key) -> float | None:
        if (obj := self._mgr.cache.get(key)) is None:
            self._states.pop(key, None)
            self._mgr.tracker.keep_only(key, set())
            return None
        began, state = time.perf_counter(), self._states.setdefault(key, ReleaseState())
        ctx = ObjectContext(self._mgr, obj, FleetReleaseStatus, _REASONS)
        try:
            if outcome := await self._outcome(ctx, state):
                ctx.set_outcome(outcome)
                await ctx.save()
        except Deferred:
            return 0.05
        ctx.reader.finish()
        await throttle(time.perf_counter() - began, ctx.status.clusters)
        return ctx.reader.next_reconcile

    async def _outcome(self, ctx: ReleaseContext, state: ReleaseState) -> Outcome | None:
        try:
            spec = self._index.release(ctx.obj)
            if ctx.deleting:
                return await self._finalize(ctx, spec)
            await ctx.set_finalizer(FINALIZER, present=True)
            outcome = await self._sync(ctx, spec, state)
            state.errors = 0
        except Deferred:
            raise
        except Exception as error:
            outcome = Outcome.of(classify_error(error, ctx.reader.redactor))
            if outcome.phase is Phase.FAILED:
                state.errors += 1
                ctx.reader.requeue_after(backoff(state.errors))
        return outcome

    async def _sync(
        self, ctx: ReleaseContext, spec: FleetReleaseSpec, state: ReleaseState
    ) -> Outcome:
        index, sequence = self._index, _sequence_key(ctx, spec)
        try:
            factory = RolloutFactory(self._deps, ctx, spec, self._assignment(ctx, spec, sequence))
        except SealaneError as error:
            await self._block_rollouts(ctx, sequence, error)
            raise
        held_back: dict[str, str] = {}
        try:
            await factory.pin_new_clusters()
            held_back = await factory.create_if_changed(state)
        finally:
            # Even if the newest inputs are broken, a user must be able to start another revision.
            await factory.freeze_requested()
            now, rollouts = self._mgr.clock.now().timestamp(), index.frozen_rollouts(ctx.obj)
            children = {c: index.child(obj).at(now) for c, obj in index.children(ctx.obj).items()}
            left = status.update_counts(
                ctx.status, ctx.key.name, rollouts, factory.placed, children
            )
            ctx.set_condition("Departed", "AwaitingPrune", left)
            ctx.set_condition("HeldBack", "NoValidChild", first_problem(held_back))
        await self._prune_history(ctx, spec, {child.number for child in children.values()})
        return status.release_outcome(rollouts, factory.placed, children)

    def _assignment(self, ctx: ReleaseContext, spec: FleetReleaseSpec, key: Key) -> Assignment:
        """Return the sequence's stages. Raises if the release cannot start, whatever its inputs."""
        if len(ctx.key.name) > _LONGEST_NAME:
            raise TerminalError(f"metadata.name: give at most {_LONGEST_NAME} characters")
        if (kind := spec.template.kind) not in self._mgr.cache.informers:
            ctx.reader.requeue_after(10)
            raise Waiting(f"spec.template.kind: the CRD of {kind} is not Sealane's; install it")
        self._check_for_cycle(ctx.key)
        sequence = self._index.get(key)
        if sequence is None or _is_going(sequence):
            why = f"spec.sequenceRef: there is no RolloutSequence {key.name}; create it"
            raise Waiting(why, reason="DependencyNotReady", blocked_by=key)
        try:
            return self._index.assignment(sequence)
        except TerminalError as error:
            why = f"RolloutSequence {key.name}: {error}"
            raise TerminalError(why, reason="SequenceInvalid", blocked_by=key) from None

    async def _block_rollouts(
        self, ctx: ReleaseContext, sequence: Key, error: SealaneError
    ) -> None:
        """Report the error on the Rollouts that no sequence reconciles."""
        missing, reporter = self._index.get(sequence) is None, self._deps.reporter
        reason, cause = ("Sequence", sequence) if missing else ("Release", ctx.key)
        for rollout in self._index.rollouts(*ctx.key[1:]):
            if not rollout.spec.frozen and (rollout.spec.cancelled or rollout.spec.undo):
                await reporter.cancel(rollout)
            elif missing or not rollout.spec.frozen:
                await reporter.block(rollout, reason, f"{ctx.key}: {error}", cause)

    def _check_for_cycle(self, key: Key) -> None:
        releases = self._index.all("FleetRelease", key.namespace)
        paths, seen = [[key.name]], set[str]()
        while paths:
            path = paths.pop()
            for other in releases.get(path[-1], {}).get("spec", {}).get("dependsOn", ()):
                if other["name"] == key.name:
                    cycle = " -> ".join([*path, key.name])
                    why = f"spec.dependsOn: the releases form a cycle: {cycle}; remove one of them"
                    raise TerminalError(why, reason="DependencyCycle")
                if other["name"] not in seen:
                    seen.add(other["name"])
                    paths.append([*path, other["name"]])

    async def _prune_history(
        self, ctx: ReleaseContext, spec: FleetReleaseSpec, live: set[int]
    ) -> None:
        rollouts = self._index.rollouts(*ctx.key[1:])
        needed = {*live, ctx.status.baseline, ctx.status.rollout_count}
        expired = retention.expired(rollouts, spec.history_limit, needed)
        if any(rollout.config_maps for rollout in expired):
            names, pinner = (
                {rollout.name for rollout in expired},
                self._deps.pinners[spec.template.kind],
            )
            in_use = {c for r in rollouts if r.name not in names for c in r.config_maps.values()}
            for child in self._index.children(ctx.obj).values():
                with contextlib.suppress(SealaneError):
                    in_use.update(use.name for use in pinner.config_maps(parse_child(child)))
            await retention.delete_copies(self._mgr, ctx.key, in_use)
        for rollout in expired:
            await retention.delete(self._mgr, ROLLOUTS, rollout.obj)

    async def _finalize(self, ctx: ReleaseContext, spec: FleetReleaseSpec) -> Outcome | None:
        if FINALIZER not in ctx.obj["metadata"].get("finalizers", ()):
            return None
        if spec.deletion_policy == "PREVENT":
            why = (
                "spec.deletionPolicy is PREVENT; set it to DELETE or ABANDON to let this object go"
            )
            raise TerminalError(why, reason="DeletionPrevented")
        # A reconcile of the sequence that began before the deletion may still be writing children.
        await self._mgr.queues.wait_idle(_sequence_key(ctx, spec))
        if spec.deletion_policy == "DELETE":
            if children := dict(self._index.children(ctx.obj)):
                return await self._delete_children(children)
            if len(ctx.key.name) <= _LONGEST_NAME:
                await retention.delete_copies(self._mgr, ctx.key, ())
        for rollout in self._index.rollouts(*ctx.key[1:]):
            await retention.delete(self._mgr, ROLLOUTS, rollout.obj)
        await ctx.set_finalizer(FINALIZER, present=False)
        return None

    async def _delete_children(self, children: dict[str, Json]) -> Outcome:
        stuck = {}
        for cluster, child in children.items():
            if not is_deleting(child):
                await retention.delete(self._mgr, Resource.of(DEPLOYABLES[child["kind"]]), child)
            elif (view := View(child)).state != "Deleting":
                suspended = view.state == "Suspended"
                stuck[cluster] = "its child is suspended; resume it" if suspended else view.message
        first = key_of(children[min(stuck or children)])
        if stuck:
            return Outcome(Phase.WAITING, "DependentsRemain", first_problem(stuck), first)
        return Outcome(Phase.RUNNING, "Progressing", f"deleting {len(children)} children", first)


def _sequence_key(ctx: ReleaseContext, spec: FleetReleaseSpec) -> Key:
    return Key("RolloutSequence", ctx.key.namespace, spec.sequence_ref.name)


def _is_going(sequence: Json) -> bool:
    """Other finalizers can keep a deleted sequence, which would cancel every new Rollout."""
    return is_deleting(sequence) and sequence["spec"].get("deletionPolicy") != "PREVENT"
