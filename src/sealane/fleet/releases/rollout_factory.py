"""Creates a release's Rollouts when its inputs change, and freezes those that users create."""

import asyncio
import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sealane.api.fleet_release import (
    DIFFERS_FROM_GIT,
    RELEASE_LABEL,
    FleetReleaseSpec,
    FleetReleaseStatus,
)
from sealane.api.model import Json
from sealane.api.rollout import ClusterFailure, Frozen, Tables
from sealane.api.view import Phase, View, is_current, is_deleting
from sealane.base.errors import SealaneError, TerminalError, Waiting
from sealane.base.redaction import shorten
from sealane.base.text import first_problem, some
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import HELD_BACK_SHOWN, RolloutView
from sealane.fleet.planner.progress import INTERRUPTED, is_active, is_viable
from sealane.fleet.releases import rotation
from sealane.fleet.releases.children import ChildTemplate, digest
from sealane.fleet.releases.comparison import Comparison, Scope, standing, with_secrets
from sealane.fleet.releases.copies import Copies
from sealane.fleet.releases.pin_inputs import InputPinner, RenderCache, shared_values
from sealane.fleet.releases.requirements import Requirements
from sealane.fleet.sequences.assignment import Assignment
from sealane.reconciler.pinner import DataUse
from sealane.runtime.conditions import ReasonMapping
from sealane.runtime.context import ObjectContext

MAX_FROZEN_BYTES = 900 * 1024
_OTHER_SHARD_POLL, _DEPENDENCY_TIMEOUT = 5.0, 30.0
_CANNOT_START = ("SpecInvalid", "DependencyCycle")

ReleaseContext = ObjectContext[FleetReleaseStatus]


@dataclass
class ReleaseState:
    """What is kept between the reconciles of one release."""

    errors: int = 0
    shared_digest: str = ""
    """A digest of the template and shared values that `rendered` is valid for."""
    rendered: RenderCache = field(default_factory=dict)


class RolloutFactory:
    """Lives for one reconcile of one release."""

    def __init__(
        self, deps: FleetDeps, ctx: ReleaseContext, spec: FleetReleaseSpec, assignment: Assignment
    ) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._ctx, self._spec, self._sequence = ctx, spec, assignment.spec
        self._pinner, self._labels = deps.pinners[spec.template.kind], {RELEASE_LABEL: ctx.key.name}
        self.placed = assignment.narrowed(spec.cluster_selector)
        rollouts = self._index.frozen_rollouts(ctx.obj)
        self._copies = Copies(deps, ctx.reader, spec.live_secrets, rollouts)
        self._lacking_files: set[str] = set()
        """The clusters whose files the baseline's revision does not have."""

    async def pin_secrets(self) -> None:
        """Give every Rollout a copy of each Secret that is not live, and of no other.

        A Secret that has been live is copied as it is now. That is what the clusters run, so
        neither a rollout nor a run follows.
        """
        for rollout in self._index.frozen_rollouts(self._ctx.obj):
            joined = rollout.status.joined or Tables()
            unlisted = rollout.frozen.secrets is None and joined.secrets is None
            table = self._secrets_read(rollout) if unlisted else rollout.secrets
            changes = {
                name: await self._copies.name_of(DataUse("Secret", (), name, optional=True))
                for name, read in table.items()
                if unlisted or self._copies.is_live(name) != (read == name)
            }
            if changes or unlisted:
                await self._copies.store((), changes.values())
                ctx, secrets = self._deps.reporter.context_of(rollout), joined.secrets or {}
                ctx.status.joined = joined.model_copy(update={"secrets": secrets | changes})
                await ctx.save()

    def _secrets_read(self, rollout: RolloutView) -> dict[str, str]:
        uses, template = set[DataUse](), self._deps.child_template(rollout)
        for cluster, own in rollout.clusters.items():
            with contextlib.suppress(TerminalError):
                uses.update(*(c.uses for c in template.render_all(cluster, rollout.frozen, own)))
        namespace = self._ctx.key.namespace
        return {u.name: u.name for u in uses if u.kind == "Secret" and u.is_in(namespace)}

    async def pin_new_clusters(self) -> None:
        """Add new clusters to each rollout that they may still be given, and to the baseline."""
        baseline, reader = self._baseline(), self._ctx.reader
        for rollout in self._index.frozen_rollouts(self._ctx.obj):
            is_baseline = baseline is not None and rollout.name == baseline.name
            if not (is_viable(rollout.status) or is_baseline):
                continue
            missing = [each for each in self.placed if each[0].name not in rollout.clusters]
            if missing or rollout.status.held_back:
                template, frozen = self._deps.child_template(rollout), rollout.frozen
                inputs = InputPinner(
                    reader, template, self._pinner, self._copies, frozen, frozen.revision, rollout
                )
                try:
                    await inputs.pin(missing, self._sequence.stage_names)
                except SealaneError as error:
                    why = reader.redact(error.message)
                    inputs = InputPinner(reader, template, self._pinner, self._copies, frozen)
                    inputs.held_back = {cluster.name: why for cluster, _ in missing}
                    reader.requeue_after(30)
                if is_baseline:
                    self._lacking_files = inputs.lacking_files
                await self._save_joined(rollout, inputs)

    async def freeze_requested(self) -> None:
        """Freeze the Rollouts that users created. An error fails one, so it cannot start late."""
        reporter = self._deps.reporter
        for rollout in self._index.rollouts(*self._ctx.key[1:]):
            if rollout.spec.frozen or not is_active(rollout.status):
                continue
            if rollout.spec.cancelled or rollout.spec.undo:
                await reporter.cancel(rollout)
                continue
            try:
                known = {cluster.name for cluster, _ in self.placed}
                if unknown := [name for name in rollout.spec.clusters if name not in known]:
                    raise TerminalError(f"spec.clusters: the release is not for {some(unknown)}")
                inputs = await self._pin(rollout.spec.revision, bypass_cache=True)
                spec = await self._rollout_spec(inputs, rollout.spec.revision, named=True)
            except Waiting as wait:
                await reporter.block(rollout, "Release", wait.message, wait.blocked_by)
            except SealaneError as error:
                await reporter.reject(rollout, self._ctx.reader.redact(error.message))
            else:
                await self._deps.patch_rollout(self._ctx.obj, rollout.name, spec, self._labels)

    async def create_if_changed(self, state: ReleaseState) -> dict[str, str]:
        """Create a Rollout for new inputs. Return the clusters that cannot have them, and why."""
        for other in self._spec.depends_on:
            # The same commit may change the dependency, whose Rollout must be created first.
            # The timeout breaks a deadlock, in case that release is waiting for this one.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DEPENDENCY_TIMEOUT):
                    await self._mgr.queues.wait_idle(self._ctx.key._replace(name=other.name))
        inputs = await self._pin(state=state)
        for _ in inputs.clusters:  # At worst, each cluster is on a revision of its own.
            if not await self._rotate(inputs):
                break
        due, comparison = self._is_due(inputs), self._compare(inputs)
        scope = comparison.scope()
        if due and scope.clusters != []:
            await self._create(inputs, scope, comparison.carried(scope))
            comparison = self._compare(inputs)
        children = self._index.children(self._ctx.obj).items()
        numbers = {name: self._index.child(obj).progress.number for name, obj in children}
        self._ctx.set_condition(DIFFERS_FROM_GIT, *comparison.difference(numbers))
        return inputs.held_back | scope.waiting

    def _compare(self, inputs: InputPinner) -> Comparison:
        names, rollouts = self._sequence.stage_names, self._index.frozen_rollouts(self._ctx.obj)
        stages = {cluster.name: (stage, names[stage]) for cluster, stage in self.placed}
        needs = {each.name for each in self._spec.depends_on}
        return Comparison(self._deps, inputs, needs, stages, rollouts, self._baseline())

    async def _create(self, inputs: InputPinner, scope: Scope, carries: Sequence[int]) -> None:
        await self._wait_for_other_shards()
        baseline, spec = self._baseline(), await self._rollout_spec(inputs, carries=carries)
        if scope.clusters:
            spec |= {"clusters": scope.clusters, "reason": scope.reason}
        if baseline and baseline.status.state_reason in INTERRUPTED and baseline.spec.paused:
            spec["paused"] = True
        await self._start(spec)
        self._ctx.status.baseline = spec["number"]

    async def _rotate(self, inputs: InputPinner) -> bool:
        """Create a Rollout for changed Secrets alone, if the newest inputs must stay away."""
        comparison = self._compare(inputs)
        if self._spec.suspend or (baseline := comparison.baseline) is None:
            return False
        changed = rotation.changed_secrets(baseline, inputs.secrets)
        if rotation.has_only_failed(comparison) and await self._may_fix(comparison, changed):
            return False
        comparison = replace(comparison, baseline=with_secrets(baseline, changed))
        if due := rotation.next_rotation(comparison, changed):
            reason = f"repeats {due.source.name} with the new data of Secret {some([*due.secrets])}"
            spec = await self._numbered(due.frozen()) | {"reason": shorten(reason, 1024)}
            await self._start(spec | ({"clusters": due.clusters} if due.clusters else {}))
        return due is not None

    async def _may_fix(self, comparison: Comparison, changed: Mapping[str, str]) -> bool:
        """Whether a Secret has other keys now, or was itself part of the change that failed."""
        assert comparison.baseline
        good = [each for each in comparison.rollouts if is_viable(each.status)]
        for name, copy in changed.items():
            failed = comparison.baseline.secrets[name]
            if not any(each.secrets.get(name) == failed for each in good):
                return True
            if not await self._copies.have_same_keys(failed, copy):
                return True
        return False

    async def _start(self, spec: Json) -> None:
        name = self._ctx.key.name
        spec = spec | {"trigger": "AUTO", "releaseRef": {"name": name}}
        rollout = f"{name}-{spec['number']}"
        await self._deps.create_rollout(self._ctx.obj, rollout, spec, self._labels)
        self._ctx.event("RolloutCreated", f"created Rollout {rollout}")
        self._ctx.reader.requeue_after(0)

    def _is_due(self, inputs: InputPinner) -> bool:
        """Whether no Rollout has these inputs yet. It also updates `status.baseline`."""
        status, baseline = self._ctx.status, self._baseline()
        status.baseline = baseline.spec.number if baseline else 0
        if self._spec.suspend or (baseline and self._covers(baseline, inputs)):
            return False
        for newest in standing(self._index.frozen_rollouts(self._ctx.obj))[-1:]:
            if not newest.spec.clusters and self._covers(newest, inputs):
                status.baseline = newest.spec.number  # A user started it before we saw the change.
                return False
        return True

    def _covers(self, rollout: RolloutView, inputs: InputPinner) -> bool:
        """Whether the rollout has these inputs and dependencies, and was not interrupted."""
        same_needs = rollout.frozen.requires.keys() == {d.name for d in self._spec.depends_on}
        interrupted = rollout.status.state_reason in INTERRUPTED
        lacking = (self._lacking_files & inputs.clusters.keys()) - rollout.clusters.keys()
        new_files = any(map(inputs.has_files, lacking))
        return same_needs and not (interrupted or new_files) and inputs.matches(rollout)

    async def _wait_for_other_shards(self) -> None:
        """Wait for a dependency in another shard that is about to create a Rollout."""
        for need in self._spec.depends_on:
            other = self._ctx.reader.get(key := self._ctx.key._replace(name=need.name))
            if other and not self._mgr.shard.selects(other) and await self._will_roll_out(other):
                self._ctx.reader.requeue_after(_OTHER_SHARD_POLL)
                why = f"waiting for {key}, whose shard has yet to start it"
                raise Waiting(why, reason="DependencyNotReady", blocked_by=key)

    async def _will_roll_out(self, release: Json) -> bool:
        """Repeat another shard's decision, since we cannot wait for its reconcile."""
        # A release that a failed Rollout has stalled still creates one when its inputs change.
        view = View(release)
        invalid = view.phase is Phase.STALLED and view.reason in _CANNOT_START
        if is_deleting(release) or (invalid and is_current(release)):
            return False
        ctx = ObjectContext(self._mgr, release, FleetReleaseStatus, ReasonMapping())
        with contextlib.suppress(SealaneError):
            spec = self._index.release(release)
            sequences = self._index.all("RolloutSequence", ctx.key.namespace)
            if sequence := sequences.get(spec.sequence_ref.name):
                factory = RolloutFactory(self._deps, ctx, spec, self._index.assignment(sequence))
                inputs = await factory._pin()
                return factory._is_due(inputs) and factory._compare(inputs).scope().clusters != []
        return False

    def _baseline(self) -> RolloutView | None:
        """Return the Rollout to compare inputs with. An undo or a manual rollout keeps it."""
        number, rollouts = self._ctx.status.baseline, self._index.frozen_rollouts(self._ctx.obj)
        found = [
            each
            for each in standing(rollouts)
            if each.spec.number == number
            or (each.spec.trigger == "AUTO" and not each.frozen.rotates)
        ]
        return rotation.with_rotations(found[-1], rollouts) if found else None

    async def _pin(
        self, revision: str = "", *, bypass_cache: bool = False, state: ReleaseState | None = None
    ) -> InputPinner:
        ctx, pinner, state = self._ctx, self._pinner, state or ReleaseState()
        template = ChildTemplate(ctx.key.name, self._spec.template, pinner)
        shared = shared_values(template, self._sequence)
        if state.shared_digest != (shared_digest := digest(shared.dump())):
            state.shared_digest, state.rendered = shared_digest, {}
        inputs = InputPinner(ctx.reader, template, pinner, self._copies, shared, revision)
        inputs.bypass_cache, inputs.cache = bypass_cache, state.rendered
        await inputs.pin(self.placed, self._sequence.stage_names)
        if inputs.held_back and not inputs.clusters:
            why = first_problem(inputs.held_back)
            # Another controller may be about to write it. But a user's Rollout must not start late.
            if inputs.held_back.keys() <= inputs.lacking_data and not bypass_cache:
                raise Waiting(why, reason="DependencyNotReady")
            raise TerminalError(why, reason="HeldBack")
        if not inputs.clusters:
            key = ctx.key._replace(kind="RolloutSequence", name=self._spec.sequence_ref.name)
            hint = "give it a Cluster, or correct spec.clusterSelector"
            raise Waiting(f"{key.kind} {key.name} has no cluster for it; {hint}", blocked_by=key)
        return inputs

    async def _rollout_spec(
        self,
        inputs: InputPinner,
        chosen: str = "",
        *,
        named: bool = False,
        carries: Sequence[int] = (),
    ) -> Json:
        """Return the fields that Sealane fills in. Unless `named`, the number makes the name."""
        ctx, revision = self._ctx, inputs.frozen({}).revision
        needs = Requirements(self._deps, ctx.reader, ctx.obj, revision, chosen=bool(chosen))
        frozen = inputs.frozen(await needs.of(self._spec), carries)
        return await self._numbered(frozen, named=named)

    async def _numbered(self, inputs: Frozen, *, named: bool = False) -> Json:
        frozen = inputs.dump()
        if len(json.dumps(frozen, separators=(",", ":"))) > MAX_FROZEN_BYTES:
            raise TerminalError(
                f"the template and the values that it reads are over the limit of "
                f"{MAX_FROZEN_BYTES // 1024} KiB; move large values into a ConfigMap that it names"
            )
        await self._copies.store(inputs.config_maps.values(), (inputs.secrets or {}).values())
        index, status, (_, namespace, release) = self._index, self._ctx.status, self._ctx.key
        # Children may have outlived their Rollouts, and must count as older than this one.
        used = [index.child(c).progress.number for c in index.children(self._ctx.obj).values()]
        used += [rollout.spec.number for rollout in index.rollouts(namespace, release)]
        status.rollout_count = max([status.rollout_count, *used]) + 1
        while not named and f"{release}-{status.rollout_count}" in index.all("Rollout", namespace):
            status.rollout_count += 1
        sequence = self._spec.sequence_ref.dump()
        return {"frozen": frozen, "number": status.rollout_count, "sequenceRef": sequence}

    async def _save_joined(self, rollout: RolloutView, inputs: InputPinner) -> None:
        by_stage = sorted(self.placed, key=lambda each: each[1]) if inputs.held_back else ()
        names = [cluster.name for cluster, _ in by_stage if cluster.name in inputs.held_back]
        ctx = self._deps.reporter.context_of(rollout)
        ctx.status.held_back = [
            ClusterFailure(cluster=name, message=shorten(inputs.held_back[name], 400))
            for name in names[:HELD_BACK_SHOWN]
        ]
        if inputs.clusters:
            await inputs.store_copies()
            old, new = ctx.status.joined or Tables(), inputs.tables()
            ctx.status.joined = Tables(
                clusters=[*old.clusters, *new.clusters],
                config_maps=old.config_maps | new.config_maps,
                secrets=(old.secrets or {}) | inputs.secrets,
                pins=old.pins | new.pins,
            )
        await ctx.save()
