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
from sealane.fleet.context import FleetDeps, wait_for_reconcile
from sealane.fleet.index import HELD_BACK_SHOWN, RolloutView
from sealane.fleet.planner.progress import INTERRUPTED, is_active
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
class ReleaseState:
    """Spares a release's pass the work of making every child again."""

    errors: int = 0
    inputs: str = ""
    drafts: Drafts = field(default_factory=dict)


class RolloutFactory:
    """One pass over one release."""

    def __init__(
        self, deps: FleetDeps, ctx: Release, spec: FleetReleaseSpec, assignment: Assignment
    ) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._ctx, self._spec, self._sequence = ctx, spec, assignment.spec
        self.placed = assignment.narrowed(spec.cluster_selector)

    def _rollouts(self) -> list[RolloutView]:
        return self._index.rollouts(*self._ctx.key[1:])

    async def pin_new_clusters(self) -> None:
        """To each rollout that they may yet be given, and to the one that changes are told by."""
        rollouts = self._index.frozen_rollouts(self._ctx.obj)
        good = [each.name for each in rollouts if each.status.state == "COMPLETED"]
        baseline = self._baseline(rollouts)
        for rollout in rollouts:
            frozen, status = rollout.spec.frozen, rollout.status
            if not (is_active(status) or rollout.name in good or rollout is baseline):
                continue
            assert frozen
            missing = [each for each in self.placed if each[0].name not in rollout.clusters]
            if missing or status.held_back:
                child_template, reader = self._deps.child_template(rollout), self._ctx.reader
                inputs = InputPinner(reader, child_template, frozen, frozen.revision, rollout)
                try:
                    await inputs.take(missing, self._sequence.stage_names)
                except SealaneError as error:
                    why = reader.redact(error.message)
                    inputs = InputPinner(reader, child_template, frozen)
                    inputs.held_back = {cluster.name: why for cluster, _ in missing}
                    reader.requeue_after(30)
                await self._join(rollout, inputs)

    async def freeze_requested(self) -> None:
        """A request that cannot be met fails at once. It must not spring to life days later."""
        for rollout in self._rollouts():
            if rollout.spec.frozen or not is_active(rollout.status):
                continue
            if rollout.spec.cancelled or rollout.spec.undo:
                await end_unstarted(self._deps, rollout, "Cancelled", "cancelled by a person")
                continue
            try:
                known = {cluster.name for cluster, _ in self.placed}
                if unknown := [name for name in rollout.spec.clusters if name not in known]:
                    raise TerminalError(f"spec.clusters: the release is not for {some(unknown)}")
                inputs = await self._freeze(rollout.spec.revision, bypass_cache=True)
                spec = await self._spec_for(inputs, named=True)
            except Waiting as wait:
                await self._deps.reporter.hold(rollout, "Release", wait.message)
            except SealaneError as error:
                why = f"could not start: {self._ctx.reader.redact(error.message)}"
                await end_unstarted(self._deps, rollout, "NotStarted", why)
            else:
                patch = {"metadata": {"labels": self._labels()}, "spec": spec}
                where = (self._ctx.key.namespace, rollout.name)
                await self._mgr.cache.wait_for(
                    await self._mgr.client.patch(_ROLLOUTS, *where, patch)
                )

    async def follow_inputs(self, memo: ReleaseState) -> dict[str, str]:
        """Answers with the clusters that no child can be made for now, and why."""
        for other in self._spec.depends_on:
            # The commit that woke us may concern it too, and its Rollout must be the earlier.
            await wait_for_reconcile(self._mgr, self._ctx.key._replace(name=other.name))
        inputs = await self._freeze("", bypass_cache=False, memo=memo)
        if not self._is_due(inputs):
            return inputs.held_back
        await self._wait_for_other_shards()
        baseline = self._baseline(self._index.frozen_rollouts(self._ctx.obj))
        spec: Json = {**await self._spec_for(inputs), "trigger": "AUTO"}
        spec["releaseRef"] = {"name": self._ctx.key.name}
        if baseline and baseline.status.state_reason in INTERRUPTED and baseline.spec.paused:
            spec["paused"] = True
        _, namespace, name = self._ctx.key
        metadata = {"name": f"{name}-{spec['number']}", "namespace": namespace}
        head = {"apiVersion": ROLLOUT.api_version, "kind": ROLLOUT.kind}
        body = head | {"metadata": metadata | {"labels": self._labels()}, "spec": spec}
        await self._mgr.cache.wait_for(await self._mgr.client.create(_ROLLOUTS, body))
        self._ctx.status.baseline = spec["number"]
        self._ctx.event("RolloutCreated", f"created Rollout {metadata['name']}")
        self._ctx.reader.requeue_after(0)
        return inputs.held_back

    def _is_due(self, inputs: InputPinner) -> bool:
        """Whether no Rollout stands for these inputs. It notes the baseline in status."""
        rollouts = self._index.frozen_rollouts(self._ctx.obj)
        status, baseline = self._ctx.status, self._baseline(rollouts)
        status.baseline = baseline.spec.number if baseline else 0
        interrupted = bool(baseline and baseline.status.state_reason in INTERRUPTED)
        if self._spec.suspend or (baseline and not interrupted and self._matches(inputs, baseline)):
            return False
        newest = rollouts[-1] if rollouts else None
        whole = (
            newest and not newest.spec.clusters and newest.status.state_reason not in INTERRUPTED
        )
        if newest and whole and self._matches(inputs, newest):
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
            spec = self._index.release(release)
            sequences = self._index.all("RolloutSequence", ctx.key.namespace)
            if sequence := sequences.get(spec.sequence_ref.name):
                factory = RolloutFactory(self._deps, ctx, spec, self._index.assignment(sequence))
                return factory._is_due(await factory._freeze("", bypass_cache=False))
        return False

    def _baseline(self, rollouts: list[RolloutView]) -> RolloutView | None:
        """The last that stood for the inputs as they were. An undo or a detour leaves it so."""
        number = self._ctx.status.baseline
        fitting = (
            r for r in reversed(rollouts) if r.spec.trigger == "AUTO" or r.spec.number == number
        )
        return next(fitting, None)

    def _matches(self, inputs: InputPinner, rollout: RolloutView) -> bool:
        assert rollout.spec.frozen
        same_needs = rollout.spec.frozen.requires.keys() == {d.name for d in self._spec.depends_on}
        return same_needs and inputs.matches(rollout)

    async def _freeze(
        self, revision: str, *, bypass_cache: bool, memo: ReleaseState | None = None
    ) -> InputPinner:
        template, memo = self._spec.template, memo or ReleaseState()
        child_template = ChildTemplate(
            self._ctx.key.name, template, self._deps.pinners[template.kind]
        )
        shared = shared_values(child_template, self._sequence)
        if memo.inputs != (shared_digest := digest(shared.dump())):
            memo.inputs, memo.drafts = shared_digest, {}
        inputs = InputPinner(
            self._ctx.reader, child_template, shared, revision, None, bypass_cache, memo.drafts
        )
        await inputs.take(self.placed, self._sequence.stage_names)
        if inputs.held_back and not inputs.clusters:
            raise TerminalError(name_first(inputs.held_back), reason="HeldBack")
        if not inputs.clusters:
            hint = "give it a Cluster, or correct spec.clusterSelector"
            raise Waiting(
                f"RolloutSequence {self._spec.sequence_ref.name} has no cluster for it; {hint}"
            )
        return inputs

    async def _spec_for(self, inputs: InputPinner, *, named: bool = False) -> Json:
        frozen: Frozen = inputs.frozen(
            {d.name: self._required(d.name) for d in self._spec.depends_on}
        )
        stored = frozen.dump()
        if len(json.dumps(stored, separators=(",", ":"))) > MAX_FROZEN_BYTES:
            raise TerminalError(
                f"the template and the values that it reads are over the limit of "
                f"{MAX_FROZEN_BYTES // 1024} KiB; move large values into a ConfigMap that it names"
            )
        await inputs.store_copies()
        status, children = self._ctx.status, self._index.children(self._ctx.obj).values()
        # Children may have outlived their Rollouts, and must count as older than this one.
        used = [self._index.child(child).progress.number for child in children]
        used += [rollout.spec.number for rollout in self._rollouts()]
        status.rollout_count = max([status.rollout_count, *used]) + 1
        _, namespace, release = self._ctx.key
        taken = self._index.all("Rollout", namespace)
        while not named and f"{release}-{status.rollout_count}" in taken:
            status.rollout_count += 1
        sequence = self._spec.sequence_ref.dump()
        return {"frozen": stored, "number": status.rollout_count, "sequenceRef": sequence}

    def _required(self, other: str) -> int:
        """The dependency's newest whole rollout, unless that is known to be going nowhere."""
        for rollout in reversed(self._index.rollouts(self._ctx.key.namespace, other)):
            alive = is_active(rollout.status) or rollout.status.state == "COMPLETED"
            if alive and rollout.spec.frozen and not rollout.spec.clusters:
                return rollout.spec.number
        return 0

    def _labels(self) -> dict[str, str]:
        return self._mgr.shard.labels_of(self._ctx.obj) | {RELEASE_LABEL: self._ctx.key.name}

    async def _join(self, rollout: RolloutView, inputs: InputPinner) -> None:
        first = sorted(self.placed, key=lambda each: each[1]) if inputs.held_back else ()
        names = [cluster.name for cluster, _ in first if cluster.name in inputs.held_back]
        held = [(name, inputs.held_back[name]) for name in names[:HELD_BACK_SHOWN]]
        ctx = self._deps.reporter.context_of(rollout)
        status = ctx.status
        status.held_back = [ClusterFailure(cluster=c, message=shorten(m, 400)) for c, m in held]
        if inputs.clusters:
            await inputs.store_copies()
            had, more = status.joined or Tables(), inputs.tables()
            status.joined = Tables(
                clusters=[*had.clusters, *more.clusters],
                config_maps=had.config_maps | more.config_maps,
                pins=had.pins | more.pins,
            )
        await ctx.save()


async def end_unstarted(deps: FleetDeps, rollout: RolloutView, reason: str, message: str) -> None:
    if is_active(rollout.status):
        cancelled = reason == "Cancelled"
        await deps.reporter.end(rollout, "CANCELLED" if cancelled else "FAILED", reason, message)
