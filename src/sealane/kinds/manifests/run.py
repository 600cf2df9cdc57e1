"""One run of a ManifestSet: apply the objects wave by wave, with their hooks, and prune."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import replace

from sealane.api.deployable import Run
from sealane.api.model import Json
from sealane.apply import annotations, object_diff, order
from sealane.apply.hooks.attempt import Interrupted
from sealane.apply.hooks.runner import checkpoint
from sealane.apply.inputs import ApplyDeps
from sealane.apply.run import ApplyRun
from sealane.apply.wait import NotReadyInTime
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.text import some
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, pack, unpack
from sealane.kinds.manifests import hooks, waves
from sealane.kinds.manifests.delete_hooks import SKIP_ANNOTATION
from sealane.kinds.manifests.hook_run import SetHookRun, can_be_created
from sealane.kinds.manifests.inputs import Context, RunSpec
from sealane.kinds.manifests.model import ManifestSetStatus, Retired
from sealane.kinds.manifests.waves import Wave
from sealane.kube.readiness import is_awaited, timeout_of

# How often a run that waits looks for a change of its spec or its inputs.
SUPERSEDED_SECONDS = 10.0


class ManifestSetRun(ApplyRun[RunSpec]):
    def __init__(
        self,
        ctx: Context,
        run: Run,
        run_spec: RunSpec,
        deps: ApplyDeps,
        outdated: Callable[[], Awaitable[bool]],
    ) -> None:
        super().__init__(ctx, run, run_spec, deps)
        self._outdated = outdated
        """Says whether the inputs have changed since the run began."""

    async def execute(self) -> str:
        await (self._apply if self.run.action == "Apply" else self._destroy)()
        await self._clear_retired()
        return self.summary

    async def _apply(self) -> None:
        run_spec, desired = self.run_spec, self.run_spec.desired
        marked = [id for id, obj in desired.objects.items() if annotations.is_helm_hook(obj)]
        if marked and not run_spec.options.suppress_helm_hook_warnings:
            what = (
                "is marked as a Helm hook, and is"
                if len(marked) == 1
                else "are Helm hooks, and are"
            )
            self.warn(f"{some(marked, longest=200)} {what} applied like any other object")
        if run_spec.target and not run_spec.restore:
            await self._sync()
        else:
            # A repair waits for no wave: an earlier one may need what is missing from a later one.
            await self.write(desired)
            await self.prune()
        if not run_spec.restore:
            self.result.status["delete_hooks"] = run_spec.stored_delete_hooks

    async def _sync(self) -> None:
        all_hooks = self.run_spec.hooks.hooks
        in_order = waves.of_apply(self.run_spec.desired.objects, all_hooks)
        on_failure = waves.of_event(hooks.SYNC_FAIL, all_hooks)
        hook_run = await self._hook_run([*in_order, *on_failure])
        try:
            await self._run_waves(in_order, hook_run)
        except NotReadyInTime as error:
            raise Interrupted(error.message, reason=error.reason) from None
        except SealaneError as error:
            if hook_run.is_failure(error):
                await self._on_failure(on_failure, hook_run)
            raise
        await hook_run.clean_up()

    async def _run_waves(self, in_order: Sequence[Wave], hook_run: SetHookRun) -> None:
        """Start each wave once the one before it is healthy. Prune before the PostSync hooks."""
        desired = self.run_spec.desired
        declared = [*desired.objects.items(), *((h.id, h.obj) for h in self.run_spec.hooks.hooks)]
        needed = {need for id, obj in declared for need in order.dependencies(id, obj)}
        syncing = [wave for wave in in_order if wave.phase != hooks.POST_SYNC]
        if not syncing:
            await self.prune()
        for wave in in_order:
            await self.write(replace(desired, objects=wave.objects))
            if wave.hooks:
                prerequisites = {n for h in wave.hooks for n in order.dependencies(h.id, h.obj)}
                await self._await_health(wave, prerequisites)
                await self._unless_superseded(hook_run.run(wave))
            if syncing and wave is syncing[-1]:
                await self.prune()
            if wave is not in_order[-1]:
                await self._await_health(wave, wave.objects if self.run_spec.awaits else needed)

    async def _await_health(self, wave: Wave, ids: Iterable[ObjectId]) -> None:
        by_timeout = defaultdict[float, list[Json]](list)
        for obj in filter(None, map(wave.objects.get, ids)):
            if is_awaited(obj) and annotations.write_policy(obj) != annotations.WritePolicy.IGNORE:
                by_timeout[timeout_of(obj)].append(obj)
        for timeout, objects in sorted(by_timeout.items()):
            await self._unless_superseded(self.wait_ready(objects, timeout))

    async def _on_failure(self, on_failure: Sequence[Wave], hook_run: SetHookRun) -> None:
        try:
            for wave in on_failure:
                await self._unless_superseded(hook_run.run(wave))
        except SealaneError as error:
            if not (hook_run.is_failure(error) or isinstance(error, NotReadyInTime)):
                raise
            self.warn(error.message)
        await hook_run.clean_up_after_failure()

    async def _hook_run(self, all_waves: Sequence[Wave]) -> SetHookRun:
        hook_run = SetHookRun(self.ctx, self.context(), self.hook_runner, all_waves)
        await hook_run.prepare()
        return hook_run

    async def _unless_superseded(self, wait: Coroutine[None, None, None]) -> None:
        """End a long wait once the spec or the inputs change, since that may be the fix.

        The attempt goes on if the inputs turn out to be the same.
        """
        task = asyncio.create_task(wait)
        try:
            while not (await asyncio.wait([task], timeout=SUPERSEDED_SECONDS))[0]:
                if await self._is_superseded():
                    cause = f"its spec or its inputs changed while it was {self.control.message}"
                    raise Interrupted(cause)
                self.ctx.enqueue()  # This shows what the run is waiting for.
        finally:
            task.cancel()
            await asyncio.wait([task])
        task.result()

    async def _is_superseded(self) -> bool:
        newest = self.ctx.mgr.cache.get(self.ctx.key) or self.ctx.obj
        if newest["metadata"]["generation"] != self.run.generation:
            return True
        try:
            return await self._outdated()
        except SealaneError:
            return False

    async def _destroy(self) -> None:
        inventory = self.result.inventory
        if self.run_spec.target:
            before, after = [await self._delete_waves(event) for event in hooks.DELETE_EVENTS]
            hook_run = await self._hook_run([*before, *after])
            await self._run_delete_hooks(hooks.PRE_DELETE, before, hook_run)
            if later := [hook for wave in after for hook in wave.hooks]:
                held = {id for id in inventory for hook in later if waves.may_hold(id, hook)}
                await self.delete([id for id in inventory if id not in held])
                await self._run_delete_hooks(hooks.POST_DELETE, after, hook_run)
            inventory |= hook_run.objects
        await self.delete(list(inventory))

    async def _delete_waves(self, event: str) -> list[Wave]:
        """Return an event's waves, without the hooks that can never run again."""
        usable, declared = [], self.run_spec.delete_hooks.get(event, ())
        for hook in declared:
            made_by_hook = any(waves.may_hold(other.id, hook) for other in declared)
            if made_by_hook or await can_be_created(self.context(), hook):
                usable.append(hook)
            else:
                message = f"{event} hook {hook.id} is skipped: its Namespace or its kind is gone"
                self.warn(message)
        return waves.of_event(event, usable)

    async def _run_delete_hooks(
        self, event: str, in_order: Sequence[Wave], hook_run: SetHookRun
    ) -> None:
        """Run the hooks, and forget them, so that a retry does not repeat them."""
        if not in_order:
            return
        try:
            for wave in in_order:
                await hook_run.run(wave)
        except SealaneError as error:
            hint = f'to go on without hooks, annotate the set with {SKIP_ANNOTATION}: "true"'
            if isinstance(error, NotReadyInTime):
                raise Interrupted(f"{error.message}\n{hint}", reason=error.reason) from None
            if hook_run.is_failure(error):
                await hook_run.clean_up_after_failure()
                error.message += f"\n{hint}"
            raise

        def forget(status: ManifestSetStatus) -> None:
            status.delete_hooks.pop(event, None)

        await checkpoint(self.ctx, forget)
        await hook_run.clean_up()

    async def delete(self, ids: list[ObjectId]) -> None:
        """Delete in the reverse order of the sync waves. Namespaces and CRDs still go last."""
        target, inventory = self.run_spec.target, self.result.inventory
        if not (target and self.ctx.status.has_waves):
            await super().delete(ids)
            return
        by_wave = defaultdict[int, list[ObjectId]](list)
        last = [id for id in ids if id[:2] in (NAMESPACE, CRD) or inventory[id].unwritten]

        async def read_wave(id: ObjectId) -> None:
            _, live = await object_diff.find(target, id, inventory[id].api_version)
            wave = 0
            with contextlib.suppress(TerminalError):  # Someone may have edited the annotation.
                wave = hooks.wave_of(live) if live else 0
            by_wave[wave].append(id)

        await self.context().for_each(list(set(ids) - set(last)), read_wave)
        for group in (*(by_wave[wave] for wave in sorted(by_wave, reverse=True)), last):
            await super().delete(group)

    async def _clear_retired(self) -> None:
        """Delete the objects on the targets that the set has left. The rest stay in `retired`."""
        reader, spec = self.ctx.reader, self.run_spec.spec
        self.result.status["retired"] = retired = list[Retired](self.ctx.status.retired)
        if self.run.action == "Apply" and not self.run_spec.clears_retired:
            return
        for index, each in enumerate(retired):
            old, inventory = each.target, unpack(each.inventory)
            try:
                target = await self.deps.connector.reconnect(reader, old, spec, moved=True)
                if target or old.directory:
                    await self.delete_on(target, old.directory, inventory, list(inventory))
            except SealaneError as error:
                error.message = f"clearing the cluster that it was on before: {error.message}"
                raise
            finally:
                retired[index] = Retired(target=old, inventory=pack(inventory))
