"""The steps that a release's install, upgrade, rollback and uninstall have in common."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.apply.context import Desired
from sealane.apply.hooks import Hook
from sealane.apply.inputs import ApplyDeps
from sealane.apply.run import ApplyRun
from sealane.clusters.inventory import ObjectId
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.model import ReleaseStatus
from sealane.kinds.helm.release.history import UNINSTALL, History
from sealane.kinds.helm.render.cli import ReleaseError
from sealane.kinds.helm.revision import JOB, RevisionSource
from sealane.kube.readiness import is_awaited
from sealane.reconciler.context import UNLOCKED
from sealane.reconciler.engine_deps import EngineDeps
from sealane.reconciler.runs.cancel_unlock import obstruction

# Helm does not wait for these to get an address. The health check does, after the run.
_NOT_WAITED_FOR = {("", "Service"), ("networking.k8s.io", "Ingress")}


class ReleaseSteps(ApplyRun[RunSpec]):
    def __init__(self, ctx: Context, run: Run, run_spec: RunSpec, deps: EngineDeps) -> None:
        super().__init__(ctx, run, run_spec, deps.shared(ApplyDeps))
        self.engine_deps, self.seconds = deps, run_spec.release.wait_seconds
        self.attempt_id = ctx.status.attempt.id if ctx.status.attempt else run.id
        self.result.status["obstructions"] = []

    def source(self) -> RevisionSource:
        return RevisionSource(self.ctx, self.run_spec, self.engine_deps, self.control)

    async def take_lock(self, history: History) -> None:
        """Raise if another Helm may be at work, unless the user has unlocked the release."""
        if not (latest := history.latest) or not (waiting := await history.in_use()):
            return
        what = f"revision {latest.number} of the release {self.run_spec.record.release}"
        description = f"{what}, {latest.status} since {latest.metadata['creationTimestamp']}"
        found = obstruction("release", (latest.metadata["uid"], latest.status), description)
        if found.id != self.run.unlock:
            self.result.status["obstructions"] = [found]
            raise waiting
        self.ctx.emit_now(UNLOCKED, f"unlocked, as asked: {description}")

    async def wait(self, desired: Desired) -> None:
        release = self.run_spec.release
        skipped = _NOT_WAITED_FOR | (set() if release.wait_for_jobs else {JOB})
        if self.run_spec.awaits or release.atomic:
            objects = [
                obj
                for id, obj in desired.objects.items()
                if id[:2] not in skipped and id in self.result.inventory
            ]
            await self.wait_ready(filter(is_awaited, objects), self.seconds)

    @contextlib.asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Bound a wait for deletions by the release's `timeout`."""
        try:
            async with asyncio.timeout(self.seconds):
                yield
        except TimeoutError:
            raise ReleaseError(f"timed out after {self.seconds}s: {self.control.message}") from None

    async def uninstall(
        self, history: History, hooks: Sequence[Hook], delete: Callable[[], Awaitable[None]]
    ) -> None:
        """Delete the objects between the delete hooks, and then every record."""
        latest = history.latest
        if latest and latest.status not in ("uninstalling", "uninstalled"):
            await self.run_hooks("pre-delete", hooks, timeout=self.seconds)
            latest.labels.update(history.labels(latest.number, self.attempt_id + UNINSTALL))
            info = {"description": "Deletion in progress", "deleted": self.ctx.now}
            await history.storage.set_info(latest, status="uninstalling", **info)
        async with self.deadline():
            await delete()
        await self.run_hooks("post-delete", hooks, timeout=self.seconds)
        await history.purge()
        self.show(ReleaseStatus(), {})

    def log_counts(self, verb: str) -> None:
        if self.control.output:
            self.control.output(f"the {verb} is done: {self.summary}\n")

    def show(self, release: ReleaseStatus, objects: dict[ObjectId, Json]) -> None:
        """Put a revision in status. Its objects are grouped as by Pulumi's Kubernetes provider."""
        names: dict[str, list[str]] = {}
        for id in sorted(objects):
            type = f"{'.'.join(filter(None, (id.kind, id.group)))}/{objects[id]['apiVersion']}"
            names.setdefault(type, []).append("/".join(filter(None, (id.namespace, id.name))))
        self.result.status |= dict(release) | {"resource_names": names}


class Uninstall(ReleaseSteps):
    async def execute(self) -> str:
        inventory, source = self.result.inventory, self.source()
        if self.run_spec.target is None:
            await self.delete(list(inventory))
            return self.summary
        source.history = history = await History.load(self.ctx, self.run_spec)
        if history.latest and not history.is_ours:
            return "there is no release of ours to uninstall"
        await self.take_lock(history)
        recorded = await source.recorded()
        self.run_spec = replace(self.run_spec, desired=Desired(recorded))
        inventory |= source.earlier(recorded)
        await self.uninstall(
            history, await source.delete_hooks(), partial(self.delete, list(inventory))
        )
        self.log_counts("uninstall")
        return "uninstalled"
