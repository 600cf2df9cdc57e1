"""One install, upgrade or repair of a release, in Helm's order, and what follows a failure."""

import contextlib
import copy
from dataclasses import replace
from functools import partial

from sealane.api.model import Json
from sealane.apply import annotations, object_diff
from sealane.apply.hooks.attempt import is_interruption
from sealane.apply.write import Writer
from sealane.base.errors import SealaneError
from sealane.clusters.inventory import (
    NAMESPACE,
    RESTARTABLE,
    InventoryItem,
    ObjectId,
    check_size,
    pack,
)
from sealane.kinds.helm.model import ChartReleaseStatus
from sealane.kinds.helm.release.history import History
from sealane.kinds.helm.release.writer import RecordWriter, release_status
from sealane.kinds.helm.render.cli import ReleaseError
from sealane.kinds.helm.revision import Revision, RevisionSource
from sealane.kinds.helm.steps import ReleaseSteps
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.resources import NAMESPACES
from sealane.reconciler.engine import RunControl

RESTARTED_BY = "sealane.dev/restarted-by"
# The applier never takes fields from this manager. Removing the annotation would restart the pods.
_RESTART_MANAGER = "kubectl-rollout"
_KEPT_REASONS = ("Unreachable", "OwnershipConflict", "RunInterrupted", "ReleasePending")


class ReleaseRun(ReleaseSteps):
    _source: RevisionSource
    _history: History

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
        if self.ctx.spec.approval == "Never":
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
        await self.write(revision.desired)
        await self.prune()
        if self.run_spec.repair and await self._history.differs_from(revision.release):
            record = await self._begin_rollback(revision.release)
            await record.end("deployed", record.release["info"]["description"])
            self.show(release_status(record.release), dict(revision.desired.objects))

    async def _release(self, revision: Revision) -> None:
        verb, release, history = self._source.verb, self.run_spec.release, self._history
        existing = await self._check_owners(revision)
        await self._write_crds(revision)
        await self._create_namespace(revision)
        labels = history.labels(
            revision.release["version"], self.attempt_id, self.run_spec.inputs_hash
        )
        record = await self._begin(revision.release, labels, verb, f"{verb.capitalize()} underway")
        try:
            await self._apply(revision, record, verb)
            if release.test:
                await self._hooks("test", revision, record)
        except SealaneError as error:
            error.message = f"the {verb} failed: {error.message}"
            error.reason = error.reason if error.reason in _KEPT_REASONS else "ReleaseFailed"
            await self._after_failure(error, revision, record, existing)
            raise
        await record.end("deployed", release.description or f"{verb.capitalize()} complete")
        self.show(release_status(record.release), dict(revision.desired.objects))

    async def _begin(
        self, release: Json, labels: dict[str, str], verb: str, description: str
    ) -> RecordWriter:
        options, spec = self.run_spec.options, self.run_spec.release
        release["apply_method"] = (
            "ssa" if options.server_side_apply and not spec.force_update else "csa"
        )
        record = RecordWriter(self.ctx, self._history, release, labels)
        await record.begin(f"pending-{verb}", description, spec.max_history)
        return record

    async def _begin_rollback(self, to: Json) -> RecordWriter:
        number = self._history.next_number
        release = copy.deepcopy(to) | {"version": number}
        labels = self._history.labels(number, self.attempt_id)
        return await self._begin(release, labels, "rollback", f"Rollback to {to['version']}")

    async def _apply(self, revision: Revision, record: RecordWriter, verb: str) -> None:
        await self._hooks(f"pre-{verb}", revision, record)
        await self.write(revision.desired)
        if verb == "upgrade" and self.run_spec.release.recreate_pods:
            await self._restart_workloads(revision)
        async with self.deadline():
            await self.prune()
        await self.wait(revision.desired)
        await self._hooks(f"post-{verb}", revision, record)

    async def _hooks(self, event: str, revision: Revision, record: RecordWriter) -> None:
        on_result = record.on_hook_result
        await self.run_hooks(event, revision.hooks, timeout=self.seconds, on_result=on_result)

    async def _check_owners(self, revision: Revision) -> set[ObjectId]:
        """Refuse another's object before a hook has run. Return the new ones that exist already."""
        ctx, desired, existing = self.context(), revision.desired, set[ObjectId]()

        async def check(id: ObjectId) -> None:
            obj = desired.objects[id]
            if live := (await object_diff.find(ctx.target, id, obj["apiVersion"]))[1]:
                await ctx.check_owner(id, live, desired)
                existing.add(id)

        try:
            await ctx.for_each(sorted(desired.new), check, desired.origins)
        except SealaneError as error:
            error.reason = error.reason if error.reason in _KEPT_REASONS else "ReleaseFailed"
            raise
        return existing

    async def _write_crds(self, revision: Revision) -> None:
        """Write them server-side, since many are too large for the annotation of the other mode."""
        ctx = self.context()
        ctx.target = replace(
            ctx.target, options=replace(ctx.target.options, server_side_apply=True)
        )
        await Writer(ctx, revision.crds, lambda _: None, self.counts).write_all()

    async def _create_namespace(self, revision: Revision) -> None:
        target, name = self.context().target, self.run_spec.record.namespace
        if not self.run_spec.release.create_namespace or self._history.current:
            return
        plain = {"metadata": {"name": name, "labels": {"name": name}}}
        namespace = revision.desired.objects.get(ObjectId(*NAMESPACE, "", name), plain)
        with contextlib.suppress(ApiError):  # The right to create it is enough.
            if await target.client.find(NAMESPACES, "", name):
                return
        with contextlib.suppress(Conflict):
            await target.client.create(NAMESPACES, namespace, params={"fieldManager": "helm"})

    async def _restart_workloads(self, revision: Revision) -> None:
        target, params = self.context().target, {"fieldManager": _RESTART_MANAGER}
        template = {"metadata": {"annotations": {RESTARTED_BY: self.attempt_id}}}
        for id, item in revision.inventory.items():
            if id[:2] in RESTARTABLE and not item.stale:
                resource = await target.discovery.resource(item.api_version, id.kind)
                assert resource
                patch = {"spec": {"template": template}}
                where = resource, id.namespace, id.name
                restarted = await target.client.patch(*where, patch, params=params)
                self.deps.health.record_write(target, restarted)

    async def _after_failure(
        self, error: SealaneError, failed: Revision, record: RecordWriter, existing: set[ObjectId]
    ) -> None:
        """Mark the revision failed, and undo it if the spec says so. Add the outcome to `error`."""
        with contextlib.suppress(SealaneError):  # A later run recognizes our pending revision.
            await record.end("failed", self.ctx.reader.redact(error.message))
        self.show(release_status(record.release), dict(failed.desired.objects))
        if is_interruption(error, self.control):
            return
        if self.control.cancelled:  # The undo may use the grace period.
            self.control = RunControl(self.run.id, self.control.abort, self.control.abort)
            vars(self).pop("hook_runner", None)
        try:
            error.message += await self._undo(failed, existing)
        except SealaneError as second:
            error.message += f"; undoing it failed too: {second.message}"

    async def _undo(self, failed: Revision, existing: set[ObjectId]) -> str:
        """Delete only what this run has created, since anything else may hold data."""
        spec, history, objects = self.run_spec.release, self._history, failed.desired.objects
        created = sorted(failed.desired.new - existing)
        if history.current and spec.atomic:
            return await self._roll_back(await history.read(history.current), created)
        if history.current and spec.cleanup_on_fail:
            async with self.deadline():
                await self.undo(created, with_owner=False)
        adopted = any(
            not annotations.is_kept(objects[id], with_owner=True)
            for id in objects.keys() - set(created)
        )
        if history.current or not spec.atomic or adopted:
            return ""
        delete = partial(self.undo, created, with_owner=True)
        await self.uninstall(history, await self._source.delete_hooks(), delete)
        return "; it was uninstalled"

    async def _roll_back(self, to: Json, created: list[ObjectId]) -> str:
        source, record = self._source, await self._begin_rollback(to)
        desired = await source.desired(to)
        desired = replace(
            desired, known_owned=desired.objects.keys(), previous=self.run_spec.desired.objects
        )
        for id, obj in desired.objects.items():  # The failed upgrade may have pruned it.
            self.result.inventory.setdefault(id, InventoryItem(obj["apiVersion"], stale=True))
        hooks = await source.hooks(to, ("pre-rollback", "post-rollback"))
        revision, description = (
            Revision(record.release, desired, {}, hooks),
            record.release["info"]["description"],
        )
        try:
            await self._hooks("pre-rollback", revision, record)
            await self.write(desired)
            async with self.deadline():
                await self.undo(created, with_owner=False)
            await self.wait(desired)
            await self._hooks("post-rollback", revision, record)
        except SealaneError as error:
            await record.end(
                "failed", self.ctx.reader.redact(f"{description} failed: {error.message}")
            )
            raise
        else:
            await record.end("deployed", description)
        finally:
            self.show(release_status(record.release), dict(desired.objects))
        return f"; it was rolled back to revision {to['version']}"
