"""One install, upgrade or repair of a release, in Helm's order."""

import contextlib
from dataclasses import replace

from sealane.api.model import Json
from sealane.apply import annotations, object_diff
from sealane.apply.context import Desired
from sealane.apply.object_write import is_left_alone
from sealane.apply.write import Writer
from sealane.base.errors import SealaneError
from sealane.clusters.inventory import (
    NAMESPACE,
    RESTARTABLE,
    ObjectId,
    check_size,
    pack,
)
from sealane.kinds.helm.inputs import is_irreplaceable
from sealane.kinds.helm.model import ChartReleaseStatus
from sealane.kinds.helm.release.writer import RecordWriter, release_status
from sealane.kinds.helm.render.cli import ReleaseError
from sealane.kinds.helm.revision import Revision
from sealane.kinds.helm.undo import UndoableRun
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.resources import NAMESPACES

RESTARTED_BY = "sealane.dev/restarted-by"
# The applier never takes fields from this manager. Removing the annotation would restart the pods.
_RESTART_MANAGER = "kubectl-rollout"
_KEPT_REASONS = (
    "Unreachable",
    "OwnershipConflict",
    "RunInterrupted",
    "ReleasePending",
    "PlanOutdated",
)


class ReleaseRun(UndoableRun):
    async def execute(self) -> str:
        self._source = source = self.source()
        await source.read_history()
        if source.history:
            await self.take_lock(source.history)
        revision = await source.revision(source.stored or await self._rendering())
        self.run_spec = replace(self.run_spec, desired=revision.desired)
        await self._record_inventory(revision)
        manifests = [*revision.desired.objects.values(), *(hook.obj for hook in revision.hooks)]
        self.warn(*annotations.ignored(manifests, chart=True))
        if source.history is None:
            await self.write(revision.desired)
            await self.prune()
            return self.summary
        self._history = source.history
        await self._recover()
        await (self._restore if self.run_spec.restore else self._release)(revision)
        shown = self.result.status.get("revision", self.ctx.status.revision)
        chart = revision.release["chart"]["metadata"]
        message = f"{chart['name']} {chart['version']} is revision {shown}"
        return f"{message}: {self.summary}" if self.run_spec.restore else message

    async def _rendering(self) -> Json:
        """Return the rendering that was planned if runs wait for plans, and otherwise a new one."""
        if not self.run_spec.gated:
            return await self._source.render(warn=True)
        store = self._source.planned(self.ctx.status.run_count - 1)
        if (planned := await store.read()) is None:
            raise ReleaseError("the release has changed since the plan, so it is planned again")
        await store.delete()
        return planned.release

    async def _record_inventory(self, revision: Revision) -> None:
        rendered = self.run_spec.revision or self.run_spec.inputs_hash
        check_size(entries := pack(revision.inventory))

        def record(status: ChartReleaseStatus) -> None:
            status.inventory, status.rendered_revision = entries, rendered

        await self.ctx.checkpoint(record)
        self.result.inventory = dict(revision.inventory)

    async def _recover(self) -> None:
        """Clear what an interrupted Helm has left. It deletes no object, so volumes survive."""
        history, latest = self._history, self._history.latest
        if latest and latest.status == "uninstalling":
            await history.purge()
        elif latest and latest.status.startswith("pending-") and latest is not history.reused:
            message = f"revision {latest.number} was left {latest.status}, and is now marked failed"
            description = f"Interrupted while it was {latest.status}"
            await history.storage.set_info(latest, status="failed", description=description)
            self.ctx.emit_now("ReleaseRecovered", message, warning=True)

    async def _restore(self, revision: Revision) -> None:
        """Put the last applied objects back. Add a revision only to undo someone else's."""
        self.warn(*(f"{id} of a manual upgrade is left in place" for id in revision.left))
        await self._write_crds(revision)
        await self._create_namespace(revision)
        await self.write(revision.desired)
        await self.prune()
        if self.run_spec.repair and await self._history.differs_from(revision.release):
            record = await self._begin_rollback(revision.release)
            await record.end("deployed", record.release["info"]["description"])
            self.show(release_status(record.release), dict(revision.desired.objects))

    async def _release(self, revision: Revision) -> None:
        source, release = self._source, self.run_spec.release
        await self._check_owners(revision.desired)
        await self._write_crds(revision)
        await self._create_namespace(revision)
        verb, number = source.verb, revision.release["version"]
        labels = self._history.labels(number, self.attempt_id, source.inputs(verb))
        record = await self._begin(revision.release, labels, verb, f"{verb.capitalize()} underway")
        try:
            await self._apply(revision, record)
        except SealaneError as error:
            error.message = f"the {verb} failed: {error.message}"
            error.reason = error.reason if error.reason in _KEPT_REASONS else "ReleaseFailed"
            await self._after_failure(error, record)
            raise
        await record.end("deployed", release.description or f"{verb.capitalize()} complete")
        self.show(release_status(record.release), dict(revision.desired.objects))
        if release.atomic:
            await self._prune(with_data=True)
        self.log_counts(verb)

    async def _apply(self, revision: Revision, record: RecordWriter) -> None:
        release, (before, after) = self.run_spec.release, self._source.events(revision.release)
        await self._hooks(before, revision.hooks, record)
        await self.write(revision.desired)
        if self._source.verb == "upgrade" and release.recreate_pods:
            await self._restart_workloads(revision, record)
        # A rollback can create a volume again, but not bring back its data.
        await self._prune(with_data=not release.atomic)
        await self.wait(revision.desired)
        await self._hooks(after, revision.hooks, record)
        if release.test:
            await self._hooks("test", revision.hooks, record)

    async def _prune(self, *, with_data: bool) -> None:
        inventory = self.result.inventory
        ids = [id for id, item in inventory.items() if item.stale and is_irreplaceable(id)]
        spared = {} if with_data else {id: inventory.pop(id) for id in ids}
        try:
            async with self.deadline():
                await self.prune()
        finally:
            inventory |= spared

    async def _check_owners(self, desired: Desired) -> None:
        """Refuse another's object before a hook has run, and note what an undo would delete."""
        ctx, release, created = self.context(), self.run_spec.release, set[ObjectId]()
        undoes, added = release.atomic or release.cleanup_on_fail, desired.new
        if undoes:  # An earlier try may have created some, and been interrupted or undone.
            added = desired.objects.keys() - await self._source.deployed()
        earlier = self._history.was_created(added)

        async def check(id: ObjectId) -> None:
            _, live = await object_diff.find(ctx.target, id, desired.objects[id]["apiVersion"])
            if live and is_left_alone(desired.objects[id], live):
                return
            adopts = live and await ctx.check_owner(id, live, desired)
            if undoes and (live is None or (id in earlier and not adopts)):
                created.add(id)

        try:
            await ctx.for_each(sorted(added), check, desired.origins)
        except SealaneError as error:
            error.reason = error.reason if error.reason in _KEPT_REASONS else "ReleaseFailed"
            raise
        self._created = created

    async def _write_crds(self, revision: Revision) -> None:
        """Write them server-side, since many are too large for the annotation of the other mode."""
        ctx = self.context()
        ctx.target = replace(
            ctx.target, options=replace(ctx.target.options, server_side_apply=True)
        )
        await Writer(ctx, revision.crds, lambda _: None, self.counts).write_all()

    async def _create_namespace(self, revision: Revision) -> None:
        target, name = self.context().target, self.run_spec.record.namespace
        holds_records = self._history.revisions and not self.run_spec.record.storage_namespace
        if not self.run_spec.release.create_namespace or holds_records:
            return
        plain = {"metadata": {"name": name, "labels": {"name": name}}}
        namespace = revision.desired.objects.get(ObjectId(*NAMESPACE, "", name), plain)
        with contextlib.suppress(ApiError):  # The right to create it is enough.
            if await target.client.find(NAMESPACES, "", name):
                return
        with contextlib.suppress(Conflict):
            await target.client.create(NAMESPACES, namespace, params={"fieldManager": "helm"})

    async def _restart_workloads(self, revision: Revision, record: RecordWriter) -> None:
        """Restart them once for a revision, so that a retry lets a slow restart finish."""
        target, params = self.context().target, {"fieldManager": _RESTART_MANAGER}
        template = {"metadata": {"annotations": {RESTARTED_BY: record.stored.metadata["uid"]}}}
        for id, item in revision.inventory.items():
            if id[:2] in RESTARTABLE and not item.stale:
                resource = await target.discovery.resource(item.api_version, id.kind)
                assert resource
                patch = {"spec": {"template": template}}
                where = resource, id.namespace, id.name
                restarted = await target.client.patch(*where, patch, params=params)
                self.deps.health.record_write(target, restarted)
