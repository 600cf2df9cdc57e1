"""Makes a release's Rollouts: when its inputs change, and when a person asks for one."""

import contextlib
import json
from dataclasses import dataclass, field

from sealane.api.fleet_release import RELEASE_LABEL, FleetReleaseSpec, FleetReleaseStatus
from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.rollout import ClusterFailure, Frozen, Tables
from sealane.api.view import View, is_current, is_deleting
from sealane.base.errors import SealaneError, TerminalError, Waiting
from sealane.base.redaction import shorten
from sealane.base.text import name_first, some
from sealane.fleet.context import Context, let_finish
from sealane.fleet.index import HELD_BACK_SHOWN, RolloutView
from sealane.fleet.planner.progress import CUT_SHORT, is_active
from sealane.fleet.releases.children import ChildTemplate, digest
from sealane.fleet.releases.pin_inputs import Drafts, InputPinner, shared_values
from sealane.fleet.sequences.assignment import Assignment
from sealane.kube.resources import Resource
from sealane.runtime.conditions import ReasonMapping
from sealane.runtime.context import ObjectContext

MAX_FROZEN_BYTES = 900 * 1024
_OTHER_SHARD_POLL = 5.0
_ROLLOUTS = Resource.of(ROLLOUT)
_NO_START = ("SpecInvalid", "DependencyCycle")

Release = ObjectContext[FleetReleaseStatus]


@dataclass
class Memo:
    """Spares a release's pass the work of making every child again."""

    errors: int = 0
    inputs: str = ""
    drafts: Drafts = field(default_factory=dict)


class RolloutFactory:
    """One pass over one release."""

    def __init__(
        self, context: Context, ctx: Release, spec: FleetReleaseSpec, assignment: Assignment
    ) -> None:
        self._context, self._mgr, self._views = context, context.mgr, context.views
        self._ctx, self._spec, self._sequence = ctx, spec, assignment.spec
        self.placed = assignment.narrowed(spec.cluster_selector)

    def _rollouts(self) -> list[RolloutView]:
        return self._views.rollouts(*self._ctx.key[1:])

    async def admit_joiners(self) -> None:
        """To each rollout that they may yet be given, and to the one that changes are told by."""
        rollouts = self._views.frozen_rollouts(self._ctx.obj)
        good = [each.name for each in rollouts if each.status.state == "COMPLETED"]
        baseline = self._baseline(rollouts)
        for rollout in rollouts:
            frozen, status = rollout.spec.frozen, rollout.status
            if not (is_active(status) or rollout.name in good or rollout is baseline):
                continue
            assert frozen
            missing = [each for each in self.placed if each[0].name not in rollout.clusters]
            if missing or status.held_back:
                mould, reader = self._context.mould(rollout), self._ctx.reader
                freezing = InputPinner(reader, mould, frozen, frozen.revision, rollout)
                try:
                    await freezing.take(missing, self._sequence.stage_names)
                except SealaneError as error:
                    why = reader.redact(error.message)
                    freezing = InputPinner(reader, mould, frozen)
                    freezing.held_back = {cluster.name: why for cluster, _ in missing}
                    reader.requeue_after(30)
                await self._join(rollout, freezing)

    async def freeze_requested(self) -> None:
        """A request that cannot be met fails at once. It must not spring to life days later."""
        for rollout in self._rollouts():
            if rollout.spec.frozen or not is_active(rollout.status):
                continue
            if rollout.spec.cancelled or rollout.spec.undo:
                await end_unstarted(self._context, rollout, "Cancelled", "cancelled by a person")
                continue
            try:
                known = {cluster.name for cluster, _ in self.placed}
                if unknown := [name for name in rollout.spec.clusters if name not in known]:
                    raise TerminalError(f"spec.clusters: the release is not for {some(unknown)}")
                freezing = await self._freeze(rollout.spec.revision, bypass_cache=True)
                spec = await self._spec_for(freezing, named=True)
            except Waiting as wait:
                await self._context.reports.hold(rollout, "Release", wait.message)
            except SealaneError as error:
                why = f"could not start: {self._ctx.reader.redact(error.message)}"
                await end_unstarted(self._context, rollout, "NotStarted", why)
            else:
                patch = {"metadata": {"labels": self._labels()}, "spec": spec}
                where = (self._ctx.key.namespace, rollout.name)
                await self._mgr.cache.wait_for(
                    await self._mgr.client.patch(_ROLLOUTS, *where, patch)
                )

    async def follow_inputs(self, memo: Memo) -> dict[str, str]:
        """Answers with the clusters that no child can be made for now, and why."""
        for other in self._spec.depends_on:
            # The commit that woke us may concern it too, and its Rollout must be the earlier.
            await let_finish(self._mgr, self._ctx.key._replace(name=other.name))
        freezing = await self._freeze("", bypass_cache=False, memo=memo)
        if not self._is_due(freezing):
            return freezing.held_back
        await self._wait_for_other_shards()
        baseline = self._baseline(self._views.frozen_rollouts(self._ctx.obj))
        spec: Json = {**await self._spec_for(freezing), "trigger": "AUTO"}
        spec["releaseRef"] = {"name": self._ctx.key.name}
        if baseline and baseline.status.state_reason in CUT_SHORT and baseline.spec.paused:
            spec["paused"] = True
        _, namespace, name = self._ctx.key
        metadata = {"name": f"{name}-{spec['number']}", "namespace": namespace}
        head = {"apiVersion": ROLLOUT.api_version, "kind": ROLLOUT.kind}
        body = head | {"metadata": metadata | {"labels": self._labels()}, "spec": spec}
        await self._mgr.cache.wait_for(await self._mgr.client.create(_ROLLOUTS, body))
        self._ctx.status.baseline = spec["number"]
        self._ctx.event("RolloutCreated", f"created Rollout {metadata['name']}")
        self._ctx.reader.requeue_after(0)
        return freezing.held_back

    def _is_due(self, freezing: InputPinner) -> bool:
        """Whether no Rollout stands for these inputs. It notes the baseline in status."""
        rollouts = self._views.frozen_rollouts(self._ctx.obj)
        status, baseline = self._ctx.status, self._baseline(rollouts)
        status.baseline = baseline.spec.number if baseline else 0
        cut_short = bool(baseline and baseline.status.state_reason in CUT_SHORT)
        if self._spec.suspend or (baseline and not cut_short and self._matches(freezing, baseline)):
            return False
        newest = rollouts[-1] if rollouts else None
        whole = newest and not newest.spec.clusters and newest.status.state_reason not in CUT_SHORT
        if newest and whole and self._matches(freezing, newest):
            status.baseline = newest.spec.number  # A person was quicker than the poll.
            return False
        return True

    async def _wait_for_other_shards(self) -> None:
        """We cannot wait for another shard's pass, so we work out what it is about to do."""
        for need in self._spec.depends_on:
            other = self._ctx.reader.get(self._ctx.key._replace(name=need.name))
            if other and not self._mgr.shard.selects(other) and await self._owes_a_rollout(other):
                self._ctx.reader.requeue_after(_OTHER_SHARD_POLL)
                raise Waiting(
                    f"waiting for FleetRelease/{need.name}, whose shard has yet to start it",
                    reason="DependencyNotReady",
                )

    async def _owes_a_rollout(self, release: Json) -> bool:
        # One that is stalled by a failed Rollout makes another, once its inputs have changed.
        stall = View(release).is_true("Stalled")
        if is_deleting(release) or (stall and stall["reason"] in _NO_START and is_current(release)):
            return False
        ctx = ObjectContext(self._mgr, release, FleetReleaseStatus, ReasonMapping())
        with contextlib.suppress(SealaneError):
            spec = self._views.release(release)
            sequences = self._views.all("RolloutSequence", ctx.key.namespace)
            if sequence := sequences.get(spec.sequence_ref.name):
                starts = RolloutFactory(self._context, ctx, spec, self._views.assignment(sequence))
                return starts._is_due(await starts._freeze("", bypass_cache=False))
        return False

    def _baseline(self, rollouts: list[RolloutView]) -> RolloutView | None:
        """The last that stood for the inputs as they were. An undo or a detour leaves it so."""
        number = self._ctx.status.baseline
        fitting = (
            r for r in reversed(rollouts) if r.spec.trigger == "AUTO" or r.spec.number == number
        )
        return next(fitting, None)

    def _matches(self, freezing: InputPinner, rollout: RolloutView) -> bool:
        assert rollout.spec.frozen
        same_needs = rollout.spec.frozen.requires.keys() == {d.name for d in self._spec.depends_on}
        return same_needs and freezing.matches(rollout)

    async def _freeze(
        self, revision: str, *, bypass_cache: bool, memo: Memo | None = None
    ) -> InputPinner:
        template, memo = self._spec.template, memo or Memo()
        mould = ChildTemplate(self._ctx.key.name, template, self._context.pinners[template.kind])
        shared = shared_values(mould, self._sequence)
        if memo.inputs != (inputs := digest(shared.dump())):
            memo.inputs, memo.drafts = inputs, {}
        freezing = InputPinner(
            self._ctx.reader, mould, shared, revision, None, bypass_cache, memo.drafts
        )
        await freezing.take(self.placed, self._sequence.stage_names)
        if freezing.held_back and not freezing.clusters:
            raise TerminalError(name_first(freezing.held_back), reason="HeldBack")
        if not freezing.clusters:
            cure = "give it a Cluster, or correct spec.clusterSelector"
            raise Waiting(
                f"RolloutSequence {self._spec.sequence_ref.name} has no cluster for it; {cure}"
            )
        return freezing

    async def _spec_for(self, freezing: InputPinner, *, named: bool = False) -> Json:
        frozen: Frozen = freezing.frozen(
            {d.name: self._required(d.name) for d in self._spec.depends_on}
        )
        stored = frozen.dump()
        if len(json.dumps(stored, separators=(",", ":"))) > MAX_FROZEN_BYTES:
            raise TerminalError(
                f"the template and the values that it reads are over the limit of "
                f"{MAX_FROZEN_BYTES // 1024} KiB; move large values into a ConfigMap that it names"
            )
        await freezing.store_copies()
        status, children = self._ctx.status, self._views.children(self._ctx.obj).values()
        # Children may have outlived their Rollouts, and must count as older than this one.
        used = [self._views.child(child).slot.number for child in children]
        used += [rollout.spec.number for rollout in self._rollouts()]
        status.rollout_count = max([status.rollout_count, *used]) + 1
        _, namespace, release = self._ctx.key
        taken = self._views.all("Rollout", namespace)
        while not named and f"{release}-{status.rollout_count}" in taken:
            status.rollout_count += 1
        sequence = self._spec.sequence_ref.dump()
        return {"frozen": stored, "number": status.rollout_count, "sequenceRef": sequence}

    def _required(self, other: str) -> int:
        """The dependency's newest whole rollout, unless that is known to be going nowhere."""
        for rollout in reversed(self._views.rollouts(self._ctx.key.namespace, other)):
            alive = is_active(rollout.status) or rollout.status.state == "COMPLETED"
            if alive and rollout.spec.frozen and not rollout.spec.clusters:
                return rollout.spec.number
        return 0

    def _labels(self) -> dict[str, str]:
        return self._mgr.shard.labels_of(self._ctx.obj) | {RELEASE_LABEL: self._ctx.key.name}

    async def _join(self, rollout: RolloutView, freezing: InputPinner) -> None:
        first = sorted(self.placed, key=lambda each: each[1]) if freezing.held_back else ()
        names = [cluster.name for cluster, _ in first if cluster.name in freezing.held_back]
        held = [(name, freezing.held_back[name]) for name in names[:HELD_BACK_SHOWN]]
        ctx = self._context.reports.context_of(rollout)
        status = ctx.status
        status.held_back = [ClusterFailure(cluster=c, message=shorten(m, 400)) for c, m in held]
        if freezing.clusters:
            await freezing.store_copies()
            had, more = status.joined or Tables(), freezing.tables()
            status.joined = Tables(
                clusters=[*had.clusters, *more.clusters],
                config_maps=had.config_maps | more.config_maps,
                pins=had.pins | more.pins,
            )
        await ctx.save()


async def end_unstarted(context: Context, rollout: RolloutView, reason: str, message: str) -> None:
    if is_active(rollout.status):
        cancelled = reason == "Cancelled"
        await context.reports.end(rollout, "CANCELLED" if cancelled else "FAILED", reason, message)
