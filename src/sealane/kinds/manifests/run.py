"""One run of a ManifestSet: apply the desired objects, then prune the stale ones."""

import asyncio
import contextlib
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.apply import annotations
from sealane.apply.context import ApplyContext
from sealane.apply.ownership import OtherOwners
from sealane.apply.prune import Pruner
from sealane.apply.write import Writer
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.inventory import InventoryItem, ObjectId, id_of, pack, unpack
from sealane.kinds.manifests.inputs import Context, Deps, RunSpec
from sealane.kinds.manifests.model import Retired
from sealane.kube.readiness import readiness
from sealane.reconciler.engine import Failed, RunControl, Succeeded
from sealane.runtime.context import classify_error

# Sets of one source get a commit at the same moment, so a short wait saves a second run to prune.
_SIBLING_SECONDS = 2.0
_Inventory = dict[ObjectId, InventoryItem]


@dataclass
class RunResult:
    inventory: _Inventory
    retired: list[Retired]
    warnings: list[str] = field(default_factory=list)


class ManifestSetRun:
    _control: RunControl

    def __init__(self, ctx: Context, run: Run, run_spec: RunSpec, deps: Deps) -> None:
        self._ctx, self._run, self._run_spec, self._deps = ctx, run, run_spec, deps
        self._result = RunResult(unpack(ctx.status.inventory), list(ctx.status.retired))
        self._owner, self._counts, self._all_ready_when_written = (
            run_spec.owner,
            Counter[str](),
            True,
        )
        self._written: dict[str, ObjectId] = {}

    async def __call__(self, control: RunControl) -> Succeeded | Failed:
        self._control, run_spec, inventory = control, self._run_spec, self._result.inventory
        try:
            if self._run.action == "Apply":
                await self._apply()
                ids = await self._to_prune()
            else:
                ids = list(inventory)
            await self._delete(run_spec.target, run_spec.target_record.directory, inventory, ids)
            await self._clear_retired()
        except Exception as error:
            return Failed(classify_error(error, self._ctx.reader.redactor), self._result)
        counts = ", ".join(f"{count} {what}" for what, count in sorted((+self._counts).items()))
        return Succeeded(counts or "no changes", self._result, ready=self._all_ready_when_written)

    async def _apply(self) -> None:
        options, objects = self._run_spec.options, self._run_spec.desired.objects
        for id, obj in objects.items():
            if annotations.is_helm_hook(obj) and not options.suppress_helm_hook_warnings:
                self._warn(f"{id} is marked as a Helm hook, and is applied like any other object")
            if annotations.replaces_unready(obj) and id[:2] != ("batch", "Job"):
                self._warn(f"{id}: pulumi.com/replaceUnready has an effect on Jobs only")
        if self._run_spec.target:
            await self._write(self._run_spec.target)
            return
        directory, always = self._run_spec.target_record.directory, options.always_render
        self._counts["written"] = await in_thread(
            render_directory.write, directory, objects.values(), self._owner, always
        )
        if any(id[:2] == ("", "Secret") for id in objects):
            self._warn(f"Secrets are written to {directory} in the clear")

    async def _write(self, target: Target) -> None:
        desired, inventory = self._run_spec.desired, self._result.inventory

        def on_written(obj: Json) -> None:
            self._written[obj["metadata"].get("uid", "")] = id_of(obj)
            if inventory[id_of(obj)].awaited:
                self._deps.health.record_write(target, obj)
                self._all_ready_when_written &= readiness(obj).ready

        def on_warning(text: str) -> None:
            if not (self._run_spec.options.suppress_deprecation_warnings and "deprecated" in text):
                self._warn(text)

        with_warnings = replace(target, client=target.client.view(on_warning=on_warning))
        apply_ctx = ApplyContext(self._deps.apply_cache, with_warnings, self._owner, self._control)
        writer = Writer(apply_ctx, desired, on_written, self._counts)
        try:
            await writer.write_all()
        finally:
            # Mark what was never written, so that pruning skips it. Reading it may be forbidden.
            for id in desired.new - writer.touched:
                inventory[id] = replace(inventory[id], unwritten=True)

    async def _to_prune(self) -> list[ObjectId]:
        """Return the stale objects to delete now. With `prune` off, stop tracking them instead."""
        inventory = self._result.inventory
        stale = [id for id, item in inventory.items() if item.stale]
        if self._run_spec.spec.prune:
            return [] if stale and await self._must_defer(stale) else stale
        for id in stale:
            del inventory[id]
        return []

    async def _must_defer(self, stale: list[ObjectId]) -> bool:
        """Wait briefly for sets that the objects may have moved to. Return whether one remains."""
        if (target := self._run_spec.target) is None:
            return False
        ctx, deps = self._ctx, self._deps
        others = OtherOwners(ctx.mgr, self._owner, target.record.identity)
        blocker = partial(deps.prune_index.blocker, ctx.obj, others, self._run.revision, stale)
        if deps.sibling_wait_slots.locked():
            return blocker() is not None
        with contextlib.suppress(TimeoutError):
            async with deps.sibling_wait_slots, asyncio.timeout(_SIBLING_SECONDS):
                while blocker():
                    await asyncio.sleep(0.1)
                return False
        return True

    async def _delete(
        self, target: Target | None, directory: str, inventory: _Inventory, ids: list[ObjectId]
    ) -> None:
        """Delete `ids`, and remove from `inventory` each one that needs no more tracking."""
        if not (ids := [id for id in ids if not inventory[id].unwritten]):
            return
        if target:
            apply_ctx = ApplyContext(self._deps.apply_cache, target, self._owner, self._control)
            same_cluster, wait = target is self._run_spec.target, not self._run_spec.spec.skip_await
            pruner = Pruner(apply_ctx, self._written, same_cluster, wait)
            try:
                await pruner.delete_all(ids)
            finally:
                self._counts["deleted"] += len(pruner.deleted)
                self._warn(*pruner.warnings)
                for id in pruner.untracked:
                    del inventory[id]
            return
        if directory:
            removed = await in_thread(
                render_directory.remove, directory, self._owner, set(ids).__contains__
            )
            self._counts["deleted"] += removed
        else:
            self._warn(f"{len(ids)} objects are left on a cluster that is out of reach")
        for id in ids:
            del inventory[id]

    async def _clear_retired(self) -> None:
        """Delete the objects on the targets that the set has moved away from."""
        reader, spec, retired = self._ctx.reader, self._run_spec.spec, self._result.retired
        if retired and self._run.action == "Apply" and not self._run_spec.clears_retired:
            self._warn("the objects are left where the set was before")
            retired.clear()
        while retired:
            old, inventory = retired[0].target, unpack(retired[0].inventory)
            try:
                target = await self._deps.connector.reconnect(reader, old, spec, moved=True)
                await self._delete(target, old.directory, inventory, list(inventory))
            except SealaneError as error:
                retired[0] = Retired(target=old, inventory=pack(inventory))
                error.message = f"clearing the cluster that it was on before: {error.message}"
                raise
            del retired[0]

    def _warn(self, *texts: str) -> None:
        self._result.warnings += map(self._ctx.reader.redact, texts)
