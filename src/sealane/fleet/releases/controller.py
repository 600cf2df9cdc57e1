"""The FleetRelease controller: creates Rollouts, reports on them, and deletes old ones."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import replace

from sealane.api.fleet_release import (
    Departed,
    FleetReleaseSpec,
    FleetReleaseStatus,
    child_name,
)
from sealane.api.model import FINALIZER, Json
from sealane.api.view import Phase, View, is_deleting
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, TerminalError, Waiting
from sealane.base.key import Key, key_of
from sealane.base.text import first_problem, some
from sealane.fleet.deps import DELETION_PREVENTED, ROLLOUTS, FleetDeps, throttle
from sealane.fleet.index import RolloutView, finished
from sealane.fleet.planner.model import HEALTHY, ChildPhase, ClusterProgress, Connectivity
from sealane.fleet.planner.progress import SUPERSEDED, WITHDRAWN, is_active
from sealane.fleet.releases.children import parse_child
from sealane.fleet.releases.copies import delete_copies
from sealane.fleet.releases.kept_sources import SourceKeeper
from sealane.fleet.releases.rollout_factory import ReleaseContext, ReleaseState, RolloutFactory
from sealane.fleet.releases.rotation import last_rotations
from sealane.fleet.sequences.assignment import Assignment, Placed
from sealane.fleet.sequences.rollout_status import describe, outcome_of
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import ObjectContext, classify_error

_LONGEST_NAME = 63
# The Rollout sends its own events for these.
_NO_EVENT = {"RolloutFailed", "RolloutCancelled", "Waiting"}
_REASONS = ReasonMapping(event_reasons=lambda reason, _: () if reason in _NO_EVENT else (reason,))
DEPARTED_SHOWN = 500
_WORST_FIRST = {Phase.FAILED: "Degraded", Phase.RUNNING: "Progressing", Phase.WAITING: "Waiting"}

Children = Mapping[str, ClusterProgress]


class ReleaseController:
    def __init__(self, deps: FleetDeps, keeper: SourceKeeper) -> None:
        self._keeper = keeper
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._states: dict[Key, ReleaseState] = {}

    async def reconcile(self, key: Key) -> float | None:
        if (obj := self._mgr.cache.get(key)) is None:
            self._states.pop(key, None)
            self._keeper.forget(key)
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
        return ctx.reader.requeue_delay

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
            await self._block_rollouts(ctx, sequence, str(error))
            raise
        held_back: dict[str, str] = {}
        try:
            await factory.pin_secrets()
            await factory.pin_new_clusters()
            held_back = await factory.create_if_changed(state)
        finally:
            # Even if the newest inputs are broken, a user must be able to start another revision.
            await factory.freeze_requested()
            await self._keeper.sync(ctx)
            now, rollouts = self._mgr.clock.now().timestamp(), index.frozen_rollouts(ctx.obj)
            children = {c: index.child(obj).at(now) for c, obj in index.children(ctx.obj).items()}
            _set_counts(ctx, rollouts, factory.placed, children)
            ctx.set_condition("HeldBack", "NoValidChild", first_problem(held_back))
        await self._prune_history(ctx, spec, {child.number for child in children.values()})
        return _release_outcome(rollouts, factory.placed, children, held_back)

    def _assignment(self, ctx: ReleaseContext, spec: FleetReleaseSpec, key: Key) -> Assignment:
        """Return the sequence's stages. Raises if the release cannot start, whatever its inputs."""
        if len(ctx.key.name) > _LONGEST_NAME:
            raise TerminalError(f"metadata.name: give at most {_LONGEST_NAME} characters")
        if (kind := spec.template.kind) not in self._mgr.cache.informers:
            ctx.reader.requeue_after(10)
            raise Waiting(f"spec.template.kind: the CRD of {kind} is not Sealane's; install it")
        self._check_for_cycle(ctx.key)
        sequence = self._index.get(key)
        if sequence is None or _is_being_finalized(sequence):
            why = f"spec.sequenceRef: there is no RolloutSequence {key.name}; create it"
            raise Waiting(why, reason="DependencyNotReady", blocked_by=key)
        try:
            return self._index.assignment(sequence)
        except TerminalError as error:
            why = f"RolloutSequence {key.name}: {error}"
            raise TerminalError(why, reason="SequenceInvalid", blocked_by=key) from None

    async def _block_rollouts(self, ctx: ReleaseContext, sequence: Key, error: str) -> None:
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
        frozen = self._index.frozen_rollouts(ctx.obj)
        needed |= {e.spec.number for e in last_rotations(frozen, ctx.status.baseline).values()}
        # If a Rollout is withdrawn, one that it carries becomes the baseline.
        for each in frozen:
            withdrawn = each.spec.number in needed and each.status.state_reason == WITHDRAWN
            if withdrawn or is_active(each.status):
                needed.update(each.frozen.carries)
        expired = _expired(rollouts, spec.history_limit, needed)
        if any(rollout.config_maps or rollout.secrets for rollout in expired):
            names, in_use = {rollout.name for rollout in expired}, set[tuple[str, str]]()
            pinner = self._deps.pinners[spec.template.kind]
            for kept in (rollout for rollout in rollouts if rollout.name not in names):
                in_use.update(("ConfigMap", name) for name in kept.config_maps.values())
                in_use.update(("Secret", name) for name in kept.secrets.values())
            for child in self._index.children(ctx.obj).values():
                with contextlib.suppress(SealaneError):
                    in_use.update((use.kind, use.name) for use in pinner.uses(parse_child(child)))
            await delete_copies(self._deps, ctx.key, in_use)
        for rollout in expired:
            await self._deps.delete(ROLLOUTS, rollout.obj)

    async def _finalize(self, ctx: ReleaseContext, spec: FleetReleaseSpec) -> Outcome | None:
        if FINALIZER not in ctx.obj["metadata"].get("finalizers", ()):
            return None
        if spec.deletion_policy == "PREVENT":
            raise TerminalError(DELETION_PREVENTED, reason="DeletionPrevented")
        # A reconcile of the sequence that began before the deletion may still be writing children.
        await self._mgr.queues.wait_idle(_sequence_key(ctx, spec))
        if spec.deletion_policy == "DELETE":
            if children := dict(self._index.children(ctx.obj)):
                return await self._delete_children(children)
            if len(ctx.key.name) <= _LONGEST_NAME:
                await delete_copies(self._deps, ctx.key, ())
        for rollout in self._index.rollouts(*ctx.key[1:]):
            await self._deps.delete(ROLLOUTS, rollout.obj)
        await ctx.set_finalizer(FINALIZER, present=False)
        return None

    async def _delete_children(self, children: dict[str, Json]) -> Outcome:
        stuck = {}
        for cluster, child in children.items():
            if not is_deleting(child):
                await self._deps.delete(Resource.of(DEPLOYABLES[child["kind"]]), child)
            elif (view := View(child)).state != "Deleting":
                suspended = view.state == "Suspended"
                stuck[cluster] = "its child is suspended; resume it" if suspended else view.message
        first = key_of(children[min(stuck or children)])
        if stuck:
            return Outcome(Phase.WAITING, "DependentsRemain", first_problem(stuck), first)
        return Outcome(Phase.RUNNING, "Progressing", f"deleting {len(children)} children", first)


def _completed(rollouts: list[RolloutView]) -> list[RolloutView]:
    """Return the Rollouts that crossed the whole fleet and were not undone."""
    return [r for r in rollouts if r.status.state == "COMPLETED" and not r.spec.clusters]


def _expired(rollouts: list[RolloutView], limit: int, needed: set[int]) -> list[RolloutView]:
    """Within `limit`, prefer to keep the last two completed rollouts, which an undo needs."""
    good, ended = _completed(rollouts), finished(rollouts)
    preferred = dict.fromkeys(r.name for r in (*ended[-1:], *good[:-3:-1], *reversed(ended)))
    kept = {*list(preferred)[:limit], *(r.name for r in good[-1:])}
    return [r for r in ended if not (r.name in kept or (r.spec.frozen and r.spec.number in needed))]


def _sequence_key(ctx: ReleaseContext, spec: FleetReleaseSpec) -> Key:
    return Key("RolloutSequence", ctx.key.namespace, spec.sequence_ref.name)


def _is_being_finalized(sequence: Json) -> bool:
    """Other finalizers can keep a deleted sequence, which would cancel every new Rollout."""
    return is_deleting(sequence) and sequence["spec"].get("deletionPolicy") != "PREVENT"


def _set_counts(
    ctx: ReleaseContext, rollouts: list[RolloutView], placed: list[Placed], children: Children
) -> None:
    status, release = ctx.status, ctx.key.name
    names, completed = (
        {cluster.name for cluster, _ in placed},
        _completed(rollouts),
    )
    selected = [child for name, child in children.items() if name in names]
    if rollouts:
        newest = rollouts[-1]
        status.latest_rollout, status.last_attempted_revision = newest.name, newest.label
        status.rollout_count = max(status.rollout_count, newest.spec.number)
        status.updated_clusters = sum(child.number == newest.spec.number for child in selected)
    status.last_applied_revision = completed[-1].label if completed else ""
    status.clusters = len(names)
    status.ready_clusters = sum(child.phase in HEALTHY for child in selected)
    left = sorted(children.keys() - names)
    status.departed = [
        Departed(cluster=name, child=child_name(release, name)) for name in left[:DEPARTED_SHOWN]
    ]
    hint = f"run `sealane rollout prune {release}` to delete them"
    message = f"no longer for {some(left)}, whose children are kept; {hint}" if left else ""
    ctx.set_condition("Departed", "AwaitingPrune", message)


def _release_outcome(
    rollouts: list[RolloutView],
    placed: list[Placed],
    children: Children,
    held_back: Mapping[str, str],
) -> Outcome:
    if not rollouts:
        return Outcome(Phase.WAITING, "Waiting", "it starts no Rollout; unset spec.suspend")
    newest = next(
        (r for r in reversed(rollouts) if r.status.state_reason not in (SUPERSEDED, WITHDRAWN)),
        rollouts[-1],
    )
    message, key = f"{newest.name}: {describe(newest.status)}", key_of(newest.obj)
    undone = newest.status.state_reason == "Undone"
    if outcome_of(newest.status).phase is Phase.STALLED and not undone:
        reason = "RolloutFailed" if newest.status.state == "FAILED" else "RolloutCancelled"
        hint = "push a fix, or run `sealane rollout start`"
        return Outcome(Phase.STALLED, reason, f"{message}; {hint}", key)
    for each in reversed(rollouts):
        if (own := outcome_of(each.status)).phase in (Phase.RUNNING, Phase.WAITING):
            return replace(own, message=f"{each.name}: {own.message}", blocked_by=key_of(each.obj))
    completed = _completed(rollouts)
    if not completed or (undone and any(c.number == newest.spec.number for c in children.values())):
        return Outcome(Phase.STALLED, "NoGoodRollout", message, key)
    unhealthy = _unhealthy(completed[-1], placed, children, held_back)
    return unhealthy or Outcome(Phase.READY, "Succeeded", message)


def _unhealthy(
    good: RolloutView, placed: list[Placed], children: Children, held_back: Mapping[str, str]
) -> Outcome | None:
    """Report the clusters that do not run the last good rollout in good health."""
    found: dict[Phase, dict[str, str]] = {phase: {} for phase in _WORST_FIRST}
    causes: dict[str, Key | None] = {}
    for cluster, stage in placed:
        child, name = children.get(cluster.name), cluster.name
        down = cluster.connectivity is Connectivity.DOWN
        causes[name] = child.object if child and not down else key_of(cluster.obj)
        if down:
            found[Phase.FAILED][name] = cluster.member(stage).error
        elif child.suspended if child else cluster.connectivity is Connectivity.PROVISIONING:
            continue
        elif child is None or child.number < good.spec.number:
            found[Phase.WAITING][name] = held_back.get(
                name, f"has yet to catch up with {good.name}"
            )
        elif child.phase not in HEALTHY:
            phase = Phase.FAILED if child.phase is ChildPhase.FAILED else Phase.RUNNING
            found[phase][name] = child.message
    for phase, reason in _WORST_FIRST.items():
        if messages := found[phase]:
            return Outcome(phase, reason, first_problem(messages), causes[min(messages)])
    return None
