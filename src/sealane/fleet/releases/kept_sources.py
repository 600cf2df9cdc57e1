"""Keeps the revisions that a release's clusters may still need, and follows rewritten history."""

import contextlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from sealane.api.deployable import DeployableSpec
from sealane.api.fleet_release import FleetReleaseStatus
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.progress import is_active
from sealane.reconciler.pinner import Pinner
from sealane.runtime.context import ObjectContext
from sealane.sources.artifact import Artifact
from sealane.sources.errors import CommitNotFound
from sealane.sources.kept import KeptSources, TooLarge

NOT_KEPT = "SourceNotKept"
_RETRY_SECONDS, _VERIFY_SECONDS = 60.0, 600.0

_Context = ObjectContext[FleetReleaseStatus]


@dataclass
class _State:
    needed: Hashable = None
    """The rollouts, with their pins, for which the hub was last brought up to date."""
    valid_until: float = 0
    problems: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each revision that is not kept, a reason and a message."""
    specs: dict[Hashable, dict[str, DeployableSpec]] = field(default_factory=dict)
    compared: dict[str, str] = field(default_factory=dict)
    """By the Rollout's UID, the newest revision that it is known not to move to."""


class SourceKeeper:
    def __init__(self, deps: FleetDeps, kept: KeptSources) -> None:
        self._deps, self._index, self._kept = deps, deps.index, kept
        self._states: dict[Key, _State] = {}

    def forget(self, release: Key) -> None:
        self._states.pop(release, None)

    async def sync(self, ctx: _Context) -> None:
        """Errors go to a condition, since a rollout can go on from git alone."""
        state, clock = self._states.setdefault(ctx.key, _State()), ctx.mgr.clock
        needed = self._needed(ctx)
        versions = tuple(map(_version, needed))
        state.specs = {each: state.specs[each] for each in versions if each in state.specs}
        if state.needed != versions or clock.monotonic() >= state.valid_until:
            try:
                state.problems = await self._keep(ctx, state, needed)
            except SealaneError as error:
                state.problems = {r.frozen.revision: ("NotStored", error.message) for r in needed}
            retry = any(reason != TooLarge.default_reason for reason, _ in state.problems.values())
            state.needed = versions
            state.valid_until = clock.monotonic() + (_RETRY_SECONDS if retry else _VERIFY_SECONDS)
        if state.problems:
            ctx.reader.requeue_after(state.valid_until - clock.monotonic())
        _report(ctx, state)
        uids = {rollout.obj["metadata"]["uid"] for rollout in needed}
        state.compared = {uid: each for uid, each in state.compared.items() if uid in uids}
        for rollout in needed:
            # Editing its children would break a soak, so a kept rollout moves once it has ended.
            if not is_active(rollout.status) or rollout.frozen.revision in state.problems:
                with contextlib.suppress(SealaneError):
                    await self._follow_rewrite(ctx, state, rollout)

    def _needed(self, ctx: _Context) -> list[RolloutView]:
        """Those under way, those that a child has, and the last good two, as an undo needs."""
        rollouts, children = self._index.frozen_rollouts(ctx.obj), self._index.children(ctx.obj)
        good = [r for r in rollouts if r.status.state == "COMPLETED" and not r.spec.clusters]
        numbers = {self._index.child(child).progress.number for child in children.values()}
        numbers |= {rollout.spec.number for rollout in good[-2:]}
        return [
            rollout
            for rollout in rollouts
            if rollout.frozen.revision
            and (is_active(rollout.status) or rollout.spec.number in numbers)
        ]

    async def _keep(
        self, ctx: _Context, state: _State, needed: list[RolloutView]
    ) -> dict[str, tuple[str, str]]:
        stored, heads = await self._kept.stored(ctx.key), set[str]()
        problems: dict[str, tuple[str, str]] = {}
        wanted: dict[str, tuple[Artifact, set[str]]] = {}
        for rollout in needed:
            try:
                if artifact := await self._source(ctx, state, rollout, rollout.frozen.revision):
                    paths = await self._paths(state, rollout, artifact)
                    wanted.setdefault(artifact.kept_as, (artifact, set()))[1].update(paths)
            except SealaneError as error:
                problems[rollout.frozen.revision] = "NotStored", error.message
        for artifact, paths in wanted.values():
            try:
                heads.add(await self._kept.keep(ctx.obj, artifact, paths, stored))
            except SealaneError as error:
                reason = error.reason if isinstance(error, TooLarge) else "NotStored"
                problems[artifact.revision] = reason, error.message
        await self._kept.collect(ctx.key, stored, heads, set(problems))
        return problems

    async def _follow_rewrite(self, ctx: _Context, state: _State, rollout: RolloutView) -> None:
        """Move a rollout whose commit is gone to the newest, if that has the same content."""
        uid, revision = rollout.obj["metadata"]["uid"], rollout.frozen.revision
        newest = await self._source(ctx, state, rollout, "")
        if newest is None or newest.revision in (revision, state.compared.get(uid)):
            return
        if await self._is_same(ctx, state, rollout, newest):
            try:
                await self._source(ctx, state, rollout, revision, bypass_cache=True)
            except CommitNotFound:
                moved = self._deps.reporter.context_of(rollout)
                moved.status.moved_revision = newest.revision
                await moved.save()
                why = f"{revision} is gone, and {newest.revision} has the same content"
                ctx.event("RevisionMoved", f"{rollout.name}: {why}")
        state.compared[uid] = newest.revision

    async def _is_same(
        self, ctx: _Context, state: _State, rollout: RolloutView, new: Artifact
    ) -> bool:
        for key, spec in self._specs(state, rollout).items():
            pinned = await self._pinner(rollout).pin(ctx.reader, spec, new)
            if key not in rollout.pins or pinned.content != rollout.pins[key].content:
                return False
        # A pin leaves out what `watchPaths` ignores, which must not reach clusters untested.
        with contextlib.suppress(CommitNotFound):
            if old := await self._source(ctx, state, rollout, rollout.frozen.revision):
                return await self._read(state, rollout, old) == await self._read(
                    state, rollout, new
                )
        return True

    async def _read(self, state: _State, rollout: RolloutView, of: Artifact) -> dict[str, str]:
        files, _ = of.snapshot.index.select(await self._paths(state, rollout, of))
        return {path: of.snapshot.files[path] for path in files}

    async def _paths(self, state: _State, rollout: RolloutView, artifact: Artifact) -> set[str]:
        paths = set[str]()
        for spec in self._specs(state, rollout).values():
            with contextlib.suppress(TerminalError):  # The child cannot deploy these files either.
                paths.update(await self._pinner(rollout).files(spec, artifact.snapshot))
        return paths

    async def _source(
        self,
        ctx: _Context,
        state: _State,
        rollout: RolloutView,
        revision: str,
        *,
        bypass_cache: bool = False,
    ) -> Artifact | None:
        """Fetch a revision, or what the template follows. All children have the same source."""
        for spec in self._specs(state, rollout).values():
            pinned = spec.model_copy(update={"pinned_revision": revision or spec.pinned_revision})
            return await self._pinner(rollout).source(ctx.reader, pinned, bypass_cache=bypass_cache)
        return None

    def _specs(self, state: _State, rollout: RolloutView) -> dict[str, DeployableSpec]:
        """Return one child's spec for each pin."""
        if (specs := state.specs.get(_version(rollout))) is None:
            specs, template = {}, self._deps.child_template(rollout)
            for cluster, own in rollout.clusters.items():
                if len(specs) < len(rollout.pins):
                    with contextlib.suppress(TerminalError):
                        child = template.render(cluster, rollout.frozen, own)
                        specs.setdefault(child.pin_key, child.spec)
            state.specs[_version(rollout)] = specs
        return specs

    def _pinner(self, rollout: RolloutView) -> Pinner[Any]:
        return self._deps.pinners[rollout.frozen.template.kind]


def _version(rollout: RolloutView) -> Hashable:
    return rollout.obj["metadata"]["uid"], rollout.frozen.revision, len(rollout.pins)


def _report(ctx: _Context, state: _State) -> None:
    reason = message = ""
    for revision, (why, cause) in state.problems.items():
        risk = "so a rollback to it, or a cluster that joins, needs the commit to be in git"
        reason, message = why, f"{revision} is not kept in the hub, {risk}: {cause}"
    ctx.set_condition(NOT_KEPT, reason, message)
