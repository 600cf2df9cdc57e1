"""One run of a set: write what is wanted, then clear away what is not."""

import asyncio
import contextlib
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.apply import annotations
from sealane.apply.client_side import PatchSchemas
from sealane.apply.concurrency import ObjectLocks
from sealane.apply.ownership import Neighbours
from sealane.apply.prune import Pruner
from sealane.apply.write import LastWrites, Writer
from sealane.base.aio import in_thread
from sealane.base.errors import SealaneError
from sealane.clusters import render_directory
from sealane.clusters.connections import Target, Targets
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import Item, ObjectId, id_of, pack, unpack
from sealane.clusters.ownership import Owner
from sealane.kinds.manifests.inputs import Context, RunResult, RunSpec
from sealane.kinds.manifests.model import Retired
from sealane.kinds.manifests.prune_index import Siblings
from sealane.kube.readiness import readiness
from sealane.reconciler.engine import Failed, RunControl, Succeeded
from sealane.runtime.context import classify_error

# Siblings get the same commit at the same moment, so a short wait saves a second run to prune.
_SIBLING_SECONDS = 2.0
# More would take up the workers that those siblings need.
_WAITING_RUNS = 2
_REMEMBERED_WRITES = 16_384


@dataclass(frozen=True)
class Deps:
    targets: Targets
    health: HealthWatches
    siblings: Siblings
    waiting: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_WAITING_RUNS))
    locks: ObjectLocks = field(default_factory=ObjectLocks)
    shapes: PatchSchemas = field(default_factory=PatchSchemas)
    last_writes: LastWrites = field(default_factory=lambda: LastWrites(_REMEMBERED_WRITES))


class SetRun:
    def __init__(self, ctx: Context, run: Run, work: RunSpec, owner: Owner, services: Deps) -> None:
        self._ctx, self._run, self._work = ctx, run, work
        self._owner, self._services = owner, services
        self._findings = RunResult(unpack(ctx.status.inventory), list(ctx.status.retired))
        self._counts: Counter[str] = Counter()
        self._healthy = True
        self._written: dict[str, ObjectId] = {}

    async def __call__(self, control: RunControl) -> Succeeded | Failed:
        try:
            if self._run.action == "Apply":
                await self._apply(control)
            else:
                await self._delete(
                    self._work.target,
                    self._work.record.directory,
                    self._findings.inventory,
                    control,
                    everything=True,
                )
            await self._clear_retired(control)
        except Exception as error:
            return Failed(classify_error(error, self._ctx.reader.redactor), self._findings)
        counts = ", ".join(f"{count} {what}" for what, count in sorted((+self._counts).items()))
        return Succeeded(counts or "no changes", self._findings, ready=self._healthy)

    async def _apply(self, control: RunControl) -> None:
        work, inventory = self._work, self._findings.inventory
        self._warn_of_annotations()
        if work.target:
            await self._write(work.target, control)
        else:
            directory, objects = Path(work.record.directory), list(work.objects.values())
            self._counts["written"] = await in_thread(
                render_directory.write, directory, objects, self._owner, work.options.always_render
            )
            if any(id[:2] == ("", "Secret") for id in work.objects):
                self._warn(f"Secrets are written to {directory} in the clear")
        stale = [id for id, item in inventory.items() if item.stale]
        if not work.spec.prune:
            for id in stale:
                del inventory[id]
        elif stale and not await self._must_wait(stale):
            await self._delete(
                work.target, work.record.directory, inventory, control, everything=False
            )

    async def _write(self, target: Target, control: RunControl) -> None:
        work, inventory = self._work, self._findings.inventory

        def on_written(obj: Json) -> None:
            self._written[obj["metadata"].get("uid", "")] = id_of(obj)
            if inventory[id_of(obj)].awaited:
                self._services.health.note(target, obj)
                self._healthy &= readiness(obj).ready

        def on_warning(text: str) -> None:
            if not (work.options.suppress_deprecation_warnings and "deprecated" in text):
                self._warn(text)

        writer = Writer(
            replace(target, client=target.client.view(on_warning=on_warning)),
            self._owner,
            self._neighbours(target),
            self._services.locks,
            self._services.shapes,
            self._services.last_writes,
            control,
            work,
            on_written,
            self._counts,
        )
        try:
            await writer.write_all(work.objects)
        finally:
            # Else an object that the account may not even read could never be pruned.
            for id in work.new - writer.touched:
                inventory[id] = replace(inventory[id], unwritten=True)

    async def _must_wait(self, stale: list[ObjectId]) -> bool:
        if self._work.target is None:
            return False
        services, neighbours = self._services, self._neighbours(self._work.target)
        blocker = partial(neighbours.prune_blocker, services.siblings, self._run.revision, stale)
        if services.waiting.locked():
            return blocker() is not None
        with contextlib.suppress(TimeoutError):
            async with services.waiting, asyncio.timeout(_SIBLING_SECONDS):
                while blocker():
                    await asyncio.sleep(0.1)
                return False
        return True

    async def _delete(
        self,
        target: Target | None,
        directory: str,
        inventory: dict[ObjectId, Item],
        control: RunControl,
        *,
        everything: bool,
    ) -> None:
        """Takes each object out of `inventory` once it is settled."""
        doomed = [
            id
            for id, item in inventory.items()
            if (everything or item.stale) and not item.unwritten
        ]
        if target:
            awaits = not self._work.spec.skip_await
            neighbours, locks = self._neighbours(target), self._services.locks
            pruner = Pruner(
                target,
                self._owner,
                neighbours,
                locks,
                control,
                inventory.pop,
                self._warn,
                awaits,
                self._written,
                is_current=target is self._work.target,
            )
            try:
                await pruner.delete_all(doomed)
            finally:
                self._counts["deleted"] += pruner.deleted
            return
        if directory:
            self._counts["deleted"] += await in_thread(
                render_directory.remove, Path(directory), doomed, self._owner
            )
        elif doomed:
            self._warn(f"{len(doomed)} objects are left on a cluster that is out of reach")
        for id in doomed:
            del inventory[id]

    async def _clear_retired(self, control: RunControl) -> None:
        retired, spec = self._findings.retired, self._work.spec
        if retired and self._run.action == "Apply" and not self._work.clears_retired:
            self._warn("the objects are left where the set was before")
            retired.clear()
        while retired:
            old, inventory = retired[0].target, unpack(retired[0].inventory)
            try:
                target = None
                if not old.directory:
                    target = await self._services.targets.reconnect(
                        self._ctx.reader, old, spec, moved=True
                    )
                await self._delete(target, old.directory, inventory, control, everything=True)
            except SealaneError as error:
                retired[0] = Retired(target=old, inventory=pack(inventory))
                error.message = f"clearing the cluster that it was on before: {error.message}"
                raise
            del retired[0]

    def _neighbours(self, target: Target) -> Neighbours:
        return Neighbours(self._ctx.mgr, self._ctx.obj, self._owner, target.record.identity)

    def _warn_of_annotations(self) -> None:
        for id, obj in self._work.objects.items():
            if annotations.is_helm_hook(obj) and not self._work.options.suppress_helm_hook_warnings:
                self._warn(f"{id} is marked as a Helm hook, and is applied like any other object")
            if annotations.replaces_unready(obj) and id[:2] != ("batch", "Job"):
                self._warn(f"{id}: pulumi.com/replaceUnready has an effect on Jobs only")

    def _warn(self, text: str) -> None:
        self._findings.warnings.append(self._ctx.reader.redact(text))
