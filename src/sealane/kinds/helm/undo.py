"""What follows a failed install or upgrade: `atomic` and `cleanupOnFail`."""

import contextlib
import copy
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial

from sealane.api.model import Json
from sealane.apply import annotations
from sealane.apply.holdings import CLAIM, VOLUMES
from sealane.apply.hooks import Hook
from sealane.apply.hooks.attempt import is_interruption
from sealane.base.errors import SealaneError
from sealane.clusters.inventory import NAMESPACE, InventoryItem, ObjectId
from sealane.kinds.helm.release.history import History
from sealane.kinds.helm.release.writer import RecordWriter, release_status
from sealane.kinds.helm.revision import RevisionSource
from sealane.kinds.helm.steps import ReleaseSteps
from sealane.reconciler.engine import RunControl


class UndoableRun(ReleaseSteps):
    """Writes revisions, and undoes one that has failed."""

    _source: RevisionSource
    _history: History
    _created: Set[ObjectId] = frozenset()
    """What an undo deletes. Anything that existed before the revision may hold data."""

    async def _begin(
        self, release: Json, labels: dict[str, str], verb: str, description: str
    ) -> RecordWriter:
        max_history = self.run_spec.release.max_history
        record = RecordWriter(self.ctx, self._history, release, labels)
        await record.begin(f"pending-{verb}", description, max_history, self._created)
        return record

    async def _begin_rollback(self, to: Json) -> RecordWriter:
        number = self._history.next_number
        release = copy.deepcopy(to) | {"version": number}
        labels = self._history.labels(number, self.attempt_id)
        return await self._begin(release, labels, "rollback", f"Rollback to {to['version']}")

    async def _hooks(self, event: str, hooks: Sequence[Hook], record: RecordWriter) -> None:
        await self.run_hooks(event, hooks, timeout=self.seconds, on_result=record.on_hook_result)

    async def _after_failure(self, error: SealaneError, record: RecordWriter) -> None:
        """Mark the revision failed, and undo it if the spec says so. Add the outcome to `error`."""
        with contextlib.suppress(SealaneError):  # A later run recognizes our pending revision.
            await record.end("failed", self.ctx.reader.redact(error.message))
        self.show(release_status(record.release), dict(self.run_spec.desired.objects))
        if is_interruption(error, self.control):
            return
        if self.control.cancelled:  # The undo may use the grace period.
            self.control = RunControl(self.run.id, self.control.abort, self.control.abort)
            vars(self).pop("hook_runner", None)
        # The plan describes the way forward, and the spec asks for the way back.
        self.run_spec = replace(self.run_spec, plan=None)
        try:
            error.message += await self._undo() + self.left_note
        except SealaneError as second:
            error.message += f"; undoing it failed too: {second.message}"

    async def _undo(self) -> str:
        spec, history, objects = self.run_spec.release, self._history, self.run_spec.desired.objects
        if history.current and spec.atomic:
            return await self._roll_back(await history.read(history.current))
        if history.current and spec.cleanup_on_fail:
            await self._delete_created()
        # Volumes and their Namespaces outlast an uninstall, so an earlier try may have left them.
        adopted = any(
            not annotations.is_kept(objects[id], with_owner=True)
            for id in objects.keys() - self._created
            if id[:2] not in (*VOLUMES, NAMESPACE)
        )
        if history.current or not spec.atomic or adopted:
            return ""
        delete = partial(self.undo, sorted(self._created), with_owner=True)
        await self.uninstall(history, await self._source.delete_hooks(), delete)
        return "; it was uninstalled"

    async def _delete_created(self) -> None:
        async with self.deadline():
            await self.undo(sorted(self._created), with_owner=False)

    async def _roll_back(self, to: Json) -> str:
        record, failed = await self._begin_rollback(to), self.run_spec.desired.objects
        desired = await self._source.desired(to)
        objects, description = desired.objects, record.release["info"]["description"]
        # A claim cannot shrink, and that refusal would keep the workloads from going back.
        changed_claims = {
            id
            for id in objects.keys() & failed.keys()
            if id[:2] == CLAIM and objects[id].get("spec") != failed[id].get("spec")
        }
        only = objects.keys() - changed_claims
        desired = replace(desired, known_owned=objects.keys(), previous=failed, only=only)
        for id, obj in objects.items():  # The failed upgrade may have pruned it.
            self.result.inventory.setdefault(id, InventoryItem(obj["apiVersion"], stale=True))
        hooks = await self._source.hooks(to, ("pre-rollback", "post-rollback"))
        try:
            await self._hooks("pre-rollback", hooks, record)
            await self.write(desired)
            await self._delete_created()
            await self.wait(desired)
            await self._hooks("post-rollback", hooks, record)
        except SealaneError as error:
            message = self.ctx.reader.redact(f"{description} failed: {error.message}")
            await record.end("failed", message)
            raise
        else:
            await record.end("deployed", description)
        finally:
            self.show(release_status(record.release), dict(objects))
        return f"; it was rolled back to revision {to['version']}"
