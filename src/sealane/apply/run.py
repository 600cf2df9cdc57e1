"""The steps of a run that every kind shares. A kind's subclass puts them in order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.apply import annotations, in_sync, later_runs, object_diff
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.handover import Handover
from sealane.apply.hooks import Hook
from sealane.apply.hooks.attempt import is_interruption
from sealane.apply.hooks.runner import HookRunner, OnResult
from sealane.apply.inputs import ApplyDeps, ApplySpec, TargetedContext
from sealane.apply.prune import Pruner
from sealane.apply.wait import wait_ready
from sealane.apply.write import Writer
from sealane.base.aio import in_thread
from sealane.base.text import some
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.digests import digests_of
from sealane.clusters.inventory import InventoryItem, ObjectId, id_of, unpack
from sealane.clusters.readiness_watch import ReadinessWatch
from sealane.kube.readiness import readiness
from sealane.kube.workloads import Workload
from sealane.reconciler.engine import Failed, RunControl, Succeeded
from sealane.runtime.context import classify_error
from sealane.runtime.selectors import Selector

SpecT = TypeVar("SpecT", bound=ApplySpec)
_LEFT_SHOWN = 10


@dataclass
class RunResult:
    inventory: dict[ObjectId, InventoryItem]
    warnings: list[str] = field(default_factory=list)
    status: dict[str, object] = field(default_factory=dict)
    """New values for the kind's own status fields, by attribute name."""
    digests: dict[ObjectId, str] = field(default_factory=dict)
    """The digest of each object, as its write returned it."""
    write_time: str = ""
    """When the last of the written objects was changed, by the cluster's clock."""
    changed_workloads: set[str] = field(default_factory=set)
    """The `Workload.revision` of each workload whose spec the run changed."""
    interrupted: bool = False
    """The run failed, and the next one continues its attempt."""


class ApplyRun(Generic[SpecT]):
    control: RunControl

    def __init__(self, ctx: TargetedContext, run: Run, run_spec: SpecT, deps: ApplyDeps) -> None:
        self.ctx, self.run, self.run_spec, self.deps = ctx, run, run_spec, deps
        self.result, self.counts = RunResult(unpack(ctx.status.inventory)), Counter[str]()
        self._rendered_revision: str = ctx.status.rendered_revision
        self._written: dict[str, ObjectId] = {}
        self._touched: set[ObjectId] = set()
        self._job_watches: dict[ObjectId, ReadinessWatch] = {}
        self._all_ready_when_written, self._with_owner = True, run.action == "Destroy"
        self._undoing = False
        self._left: dict[ObjectId, str] = {}
        """The objects whose deletion is postponed, each named with what it holds."""

    async def execute(self) -> str:
        """Do the run, and return its message."""
        raise NotImplementedError

    async def __call__(self, control: RunControl) -> Succeeded | Failed:
        self.control = control
        try:
            is_chart = bool(self.run_spec.marks.annotations)
            self.warn(*annotations.ignored(self.run_spec.manifests, chart=is_chart))
            message = await self.execute()
        except Exception as error:
            self._mark_unwritten()
            self.result.interrupted = is_interruption(error, control)
            return Failed(classify_error(error, self.ctx.reader.redactor), self.result)
        return Succeeded(message + self.left_note, self.result, ready=self._all_ready_when_written)

    @property
    def left_note(self) -> str:
        """The end of a message, which names what was left because it may hold data."""
        names = some((text for _, text in sorted(self._left.items())), _LEFT_SHOWN, longest=800)
        return f"; left in place: {names}" if names else ""

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count} {what}" for what, count in sorted((+self.counts).items()))
        return counts or "no changes"

    def context(self) -> ApplyContext:
        """Return the context for the run's own cluster. It collects the server's warnings."""
        target, options = self.run_spec.target, self.run_spec.options
        assert target

        def on_warning(text: str) -> None:
            if not (options.suppress_deprecation_warnings and "deprecated" in text):
                self.warn(text)

        with_warnings = replace(target, client=target.client.view(on_warning=on_warning))
        return self.run_spec.context(self.deps, with_warnings, self.control)

    async def write(self, desired: Desired) -> None:
        """Write objects that the inventory lists, to the cluster or to the render directory."""
        target, inventory = self.run_spec.target, self.result.inventory
        for id, obj in desired.objects.items():
            if annotations.replaces_unready(obj) and id[:2] != ("batch", "Job"):
                self.warn(f"{id}: pulumi.com/replaceUnready has an effect on Jobs only")
        if target is None:
            if desired.repair or not self.run_spec.restore:
                await self._write_files(desired)
            return
        if self.run_spec.prunes:
            desired = replace(desired, leaving={id for id, item in inventory.items() if item.stale})
        if self.run_spec.restore:
            desired = await in_sync.for_restore(self.ctx, self.context(), desired, self._written)

        self._free_worker_for(desired.objects)
        await self._watch_expiring_jobs(target, desired)
        selector, apply_ctx = Selector.parse(self.run_spec.selector), self.context()

        def on_written(obj: Json) -> None:
            id, metadata = id_of(obj), obj["metadata"]
            self._written[metadata.get("uid", "")] = id
            self.result.digests.setdefault(id, digests_of(obj).owned)
            time = later_runs.write_time(obj, apply_ctx.manager(obj))
            self.result.write_time = max(self.result.write_time, time)
            self.deps.health.record_write(target, obj)
            if id not in inventory or not inventory[id].awaited:
                return
            if not selector.matches(metadata.get("labels") or {}):
                # It existed already and was left as it is, so no watch shows it.
                inventory[id] = replace(inventory[id], awaited=False)
            else:
                self._all_ready_when_written &= readiness(obj).ready
                if (workload := Workload.of(obj)) and not workload.observed:
                    self.result.changed_workloads.add(workload.revision)

        await Writer(apply_ctx, desired, on_written, self.counts, self._touched).write_all()

    def _free_worker_for(self, ids: Iterable[ObjectId]) -> None:
        """Give up the worker if these include deployables. The run may wait for their runs."""
        if any(id.kind in self.ctx.mgr.cache.deployables for id in ids):
            self.control.uses_worker = False
            self.ctx.enqueue()

    async def _watch_expiring_jobs(self, target: Target, desired: Desired) -> None:
        """Start before they are written, since only a watch shows how a deleted Job has ended."""
        jobs = [id for id, obj in desired.objects.items() if object_diff.expires(obj)]
        if jobs:
            self._job_watches = await self.deps.health.watch_jobs(
                self.ctx.reader, target, [*self._job_watches, *jobs], self.run_spec.selector
            )
            self.ctx.enqueue()  # Only a reconcile keeps a watch open.

    async def wait_ready(self, objects: Iterable[Json], timeout: float) -> None:
        await wait_ready(self.context(), objects, timeout, self._job_watches)

    @cached_property
    def hook_runner(self) -> HookRunner:
        return HookRunner(self.ctx, self.context(), self.warn, strict=self.run_spec.desired.strict)

    async def run_hooks(
        self,
        event: str,
        hooks: Sequence[Hook],
        *,
        timeout: float,
        on_result: OnResult = lambda *_: None,
    ) -> None:
        """Run the hooks that have this event, as Helm does. A repair runs none."""
        if hooks and self.run_spec.target and not self.run_spec.restore:
            await self.hook_runner.run(event, hooks, timeout, on_result)

    async def _write_files(self, desired: Desired) -> None:
        run_spec, directory = self.run_spec, self.run_spec.record.directory
        self._touched |= desired.objects.keys()
        self.counts["written"] = await in_thread(
            render_directory.write,
            *(directory, desired.objects.values(), run_spec.owner, run_spec.options.always_render),
        )
        if any(id[:2] == ("", "Secret") for id in desired.objects):
            self.warn(f"Secrets are written to {directory} in the clear")

    def _mark_unwritten(self) -> None:
        """Mark what was never written, so that pruning skips it. Reading it may be forbidden."""
        inventory = self.result.inventory
        for id in (self.run_spec.desired.new - self._touched) & inventory.keys():
            inventory[id] = replace(inventory[id], unwritten=True)

    async def prune(self) -> None:
        """Delete the stale objects, unless a sibling may take them. Or only stop tracking them."""
        inventory = self.result.inventory
        stale = [id for id, item in inventory.items() if item.stale]
        if not self.run_spec.prunes:
            for id in stale:
                del inventory[id]
        elif stale:
            held = await self._handover.wait(stale) if self.run_spec.target else {}
            await self.delete([id for id in stale if id not in held])

    @cached_property
    def _handover(self) -> Handover:
        return Handover(self.ctx, self.run_spec, self.deps, self.run.revision)

    async def undo(self, created: list[ObjectId], *, with_owner: bool) -> None:
        """Delete objects that this run has created. The inventory still lists them as wanted."""
        inventory, undone = self.result.inventory, set(created)
        self._written = {uid: id for uid, id in self._written.items() if id not in undone}
        wanted = {id: replace(inventory[id], unwritten=True) for id in undone & inventory.keys()}
        self._with_owner, self._undoing = with_owner, True
        try:
            await self.delete(list(wanted))
        finally:
            inventory |= {id: item for id, item in wanted.items() if id not in inventory}

    async def delete(self, ids: list[ObjectId]) -> None:
        run_spec, inventory = self.run_spec, self.result.inventory
        if run_spec.target and self.run.action == "Destroy":
            await self._handover.require_free([id for id in ids if not inventory[id].unwritten])
        await self.delete_on(run_spec.target, run_spec.record.directory, inventory, ids)

    async def delete_on(
        self,
        target: Target | None,
        directory: str,
        inventory: dict[ObjectId, InventoryItem],
        ids: list[ObjectId],
    ) -> None:
        """Delete `ids`, and remove from `inventory` each one that needs no more tracking.

        One that may hold data stays in both, unless an approved plan lists it.
        """
        if not (ids := [id for id in ids if not inventory[id].unwritten]):
            return
        run_spec = self.run_spec
        if target:
            self._free_worker_for(ids)
            apply_ctx = run_spec.context(self.deps, target, self.control)
            same_cluster = target is run_spec.target
            pruner = Pruner(
                *(apply_ctx, self._written, same_cluster, run_spec.awaits),
                with_owner=self._with_owner,
                undoing=self._undoing,
                manifests=run_spec.desired.objects,
                heirs=self._handover.heirs(set(ids)) if same_cluster else {},
            )
            try:
                await pruner.delete_all(ids)
            finally:
                self.counts["deleted"] += len(pruner.deleted)
                self.warn(*pruner.warnings)
                self._left |= pruner.postponed
                for id in pruner.untracked:
                    self._left.pop(id, None)
                    del inventory[id]
            return
        if directory:
            self.counts["deleted"] += await in_thread(
                render_directory.remove, directory, run_spec.owner, set(ids).__contains__
            )
        else:
            self.warn(f"{len(ids)} objects are left on a cluster that is out of reach")
        for id in ids:
            del inventory[id]

    def warn(self, *texts: str) -> None:
        self.result.warnings += map(self.ctx.reader.redact, texts)
