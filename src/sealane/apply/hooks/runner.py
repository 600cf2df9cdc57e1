"""Runs hooks, so that no Job or Pod runs twice in one attempt, or beside one of an earlier attempt.

A Job is recorded as started before it is written, and as completed before anything may delete it.
So a Job that is started and missing was never written, and one that has the attempt's mark is
rejoined.
"""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from sealane.api.model import Json
from sealane.api.targeted import HookProgress, TargetedStatus
from sealane.apply import annotations
from sealane.apply.annotations import HOOK_ATTEMPT as MARK
from sealane.apply.context import ApplyContext
from sealane.apply.hooks import logs, workloads
from sealane.apply.hooks.attempt import Interrupted, is_interruption
from sealane.apply.hooks.hook import FAILED, SUCCEEDED, Hook, in_order
from sealane.apply.hooks.objects import HookObjects, Step
from sealane.apply.inputs import TargetedContext
from sealane.apply.wait import NotReadyInTime, pods_of, stuck_pod, wait_ready
from sealane.base.errors import Outage, SealaneError, TransientError
from sealane.clusters.inventory import InventoryItem, ObjectId, pack, unpack
from sealane.clusters.normalize import mask_secrets
from sealane.clusters.ownership import OwnershipConflict, with_metadata
from sealane.kube.errors import ApiError, Unreachable
from sealane.kube.readiness import DEFAULT_TIMEOUT, is_awaited, timeout_of

OnResult = Callable[[Hook, str, str, str], None]
"""Takes a hook, its phase (Running, Succeeded or Failed), and its start and completion times."""
Track = Callable[[Step], Awaitable[None]]
"""Records an object just before it is written, once it is known that the account can read it."""
HOOK_FAILED = "HookFailed"


class HookRunner:
    """The hooks of one run."""

    def __init__(
        self,
        ctx: TargetedContext,
        apply_ctx: ApplyContext,
        warn: Callable[[str], None],
        *,
        strict: bool = True,
    ) -> None:
        self._ctx, self._apply_ctx = ctx, apply_ctx
        self.objects = HookObjects(apply_ctx, warn, strict)
        self._warn, self._attempt = warn, ctx.status.attempt.model_copy(deep=True)
        self._running = unpack(ctx.status.running_hooks)
        self._occurrences = Counter[str]()

    async def run(
        self, event: str, hooks: Sequence[Hook], timeout: float, on_result: OnResult
    ) -> None:
        """Run an event's hooks one at a time, with Helm's order and delete policies."""
        steps = self.steps(event, in_order(event, hooks))
        for index, step in enumerate(steps):
            record = self._attempt.hooks.get(step.key)
            started = record.started if record else self._ctx.now
            if not (record and record.completed):
                on_result(step.hook, "Running", started, "")
            written = False
            try:
                await self.start(step, timeout)
                written = True
                await self.finish(step, timeout)
            except SealaneError as error:
                if not is_interruption(error, self._apply_ctx.control):
                    on_result(step.hook, "Failed", started, self._ctx.now)
                    if written and not self._apply_ctx.control.cancelled:
                        await self.clean_up_after_failure([step], steps[:index], timeout)
                raise
            on_result(step.hook, "Succeeded", started, self._attempt.hooks[step.key].completed)
        await self.clean_up(steps[::-1], SUCCEEDED, timeout)

    def steps(self, event: str, hooks: Sequence[Hook]) -> list[Step]:
        """Name and mark the hooks' objects, in the same way in every run of the attempt."""
        steps = []
        for hook in hooks:
            mask_secrets({hook.id: hook.obj}, self._ctx.reader.redactor)
            self._occurrences[key := f"{event} {hook.id}"] += 1
            if (count := self._occurrences[key]) > 1:
                key += f" {count}"
            mark = f"{self._attempt.id} {key}"
            steps.append(Step(hook, event, key, with_metadata(hook.named(mark), {}, {MARK: mark})))
        return steps

    async def start(self, step: Step, timeout: float, track: Track | None = None) -> None:
        """Write a hook's object, unless this attempt has done so."""
        record = self._attempt.hooks.get(step.key)
        if record and record.completed:
            return
        self._apply_ctx.control.check()
        with _about(step):
            live = await self.objects.find(step.id, step.obj["apiVersion"])
            if live and step.wrote(live):
                self._attempt.hooks.setdefault(step.key, HookProgress(started=self._ctx.now))
                return
            self._report(f"running {step.event} hook {step.id}")
            await self.await_earlier(timeout)
            running = live and step.hook.runs_to_an_end and workloads.is_running(live)
            if live and running and not self.objects.in_use(live):
                # Another tool has started it, or this deployable as an ordinary object.
                await self.objects.check_replaceable(step, live)
                await self._await_end(step.id, live, timeout)
            if track:
                await track(step)
            self._attempt.hooks[step.key] = HookProgress(started=self._ctx.now)
            if step.hook.runs_to_an_end:
                self._running[step.id] = InventoryItem(step.obj["apiVersion"])
                await self.save()

            async def write() -> str:
                cause = await self.objects.write(step, timeout)
                return cause and self._report(cause)

            await self._apply_ctx.poll(write, timeout)

    async def finish(self, step: Step, timeout: float) -> None:
        """Wait for a hook that has started."""
        record, is_workload = self._attempt.hooks[step.key], step.hook.runs_to_an_end
        if not record.completed:
            if is_workload:
                await self._await_success(step, timeout)
            elif step.hook.awaited and is_awaited(step.obj):
                await wait_ready(self._apply_ctx, [step.obj], timeout)
            record.completed = self._ctx.now
            if is_workload:
                self._running.pop(step.id, None)
                await self.save()
        with _about(step):
            await self.objects.restore_ttl(step)

    async def clean_up(self, steps: Sequence[Step], policy: str, timeout: float) -> None:
        """Delete the objects of the hooks that have this delete policy."""
        for step in steps:
            if step.hook.has_policy(policy):
                with _about(step):
                    await self.objects.delete_written(step, timeout)

    async def clean_up_after_failure(
        self, failed: Sequence[Step], succeeded: Sequence[Step], timeout: float
    ) -> None:
        """Follow the delete policies. An error here only warns, so as not to hide the failure."""
        try:
            for step in failed:
                await self.objects.restore_ttl(step)
            await self.clean_up(failed, FAILED, timeout)
            await self.clean_up(succeeded, SUCCEEDED, timeout)
        except SealaneError as error:
            self._warn(error.message)

    async def save(self) -> None:
        def change(status: TargetedStatus) -> None:
            status.attempt = self._attempt.model_copy(deep=True)
            status.running_hooks = pack(self._running)

        await checkpoint(self._ctx, change)

    async def await_earlier(self, timeout: float | None = None) -> None:
        """Wait for the hooks that earlier attempts have left running.

        With no `timeout`, each has the one that its annotation gives.
        """
        before = len(self._running)
        for id, item in list(self._running.items()):
            found = await self.objects.find(id, item.api_version)
            if found is None:
                await self.objects.await_pods_stopped(id, timeout or DEFAULT_TIMEOUT)
            elif annotations.annotation(found, MARK).startswith(f"{self._attempt.id} "):
                continue
            elif self._apply_ctx.is_ours(found):
                await self._await_end(id, found, timeout or timeout_of(found))
            del self._running[id]
        if len(self._running) != before:
            await self.save()

    async def _await_end(self, id: ObjectId, old: Json, timeout: float) -> None:
        """Let an earlier hook end. Stop a stuck or overdue one, so that a fix gets through."""

        async def running() -> str:
            live = await self.objects.find(id, old["apiVersion"])
            if not (live and workloads.is_running(live)):
                return ""
            overdue = self._ctx.seconds_since(live["metadata"]["creationTimestamp"]) > timeout
            if overdue or await workloads.is_stuck(self._apply_ctx, live):
                self._warn(f"{id}, a hook of an earlier run, had not finished and was stopped")
                await self.objects.delete(live, timeout)
                return ""
            return self._report(f"waiting for {id}, a hook of an earlier run, to finish")

        await self._apply_ctx.poll(running, math.inf)

    async def _await_success(self, step: Step, timeout: float) -> None:
        ctx, redactor = self._apply_ctx, self._ctx.reader.redactor
        deadline, log = time.monotonic() + timeout, ""
        logged: logs.Container | None = None

        async def unfinished() -> str:
            nonlocal log, logged
            live = await self.objects.find(step.id, step.obj["apiVersion"])
            if not (live and step.wrote(live)):
                raise TransientError(f"{step} was deleted before it finished", reason=HOOK_FAILED)
            state, overdue = workloads.outcome(live), time.monotonic() > deadline
            pods = [] if state.ready else await pods_of(ctx, live)
            # Read each failure's log at once: a Job that gives up deletes its restarting pods.
            container, ended = logs.most_telling(pods), state.failed or overdue
            if container and (ended or (container.failed and container != logged)):
                log, logged = await logs.describe(ctx.target.client, container, redactor), container
            if state.ready or ended:
                await self._copy_logs(step, live, SUCCEEDED if state.ready else FAILED)
            shown = log or "there is no log, because no pod of it was found"
            if state.failed:
                raise TransientError(f"{step} failed: {state.why}; {shown}", reason=HOOK_FAILED)
            if overdue and not state.ready:
                cause = f"did not finish in {timeout:g}s{await stuck_pod(ctx, live)}"
                raise NotReadyInTime(f"{step} {cause}; {shown}", reason=HOOK_FAILED)
            return state.why and self._report(f"waiting for {step.event} hook {step.id}")

        try:
            await ctx.poll(unfinished, math.inf)
        except ApiError as error:
            raise Interrupted(f"{step} cannot be observed: {error}") from None

    async def _copy_logs(self, step: Step, live: Json, policy: str) -> None:
        """Copy the containers' logs to the run's log, if Helm's annotation asks for that."""
        ctx, wanted = (
            self._apply_ctx,
            annotations.annotation(live, "helm.sh/hook-output-log-policy"),
        )
        if not (ctx.control.output and policy in map(str.strip, wanted.lower().split(","))):
            return
        for pod in await pods_of(ctx, live):
            for each in logs.containers(pod):
                with contextlib.suppress(SealaneError):
                    text = await logs.read(ctx.target.client, each, self._ctx.reader.redactor)
                    ctx.control.output(f"{step}, container {each.name}:\n{text}\n")

    def _report(self, message: str) -> str:
        """Show what the run is doing in Ready's message."""
        if self._apply_ctx.control.message != message:
            self._apply_ctx.control.message = message
            self._ctx.enqueue()
        return message


async def checkpoint(ctx: TargetedContext, change: Callable[[Any], None]) -> None:
    """Save progress in status. If that fails, no hook has, so the attempt goes on."""
    try:
        await ctx.checkpoint(change)
    except SealaneError as error:
        raise Interrupted(error.message, outage=Outage.CERTAIN) from None


@contextlib.contextmanager
def _about(step: Step) -> Iterator[None]:
    """Name the hook in an error."""
    try:
        yield
    except (Interrupted, Unreachable, OwnershipConflict) as error:
        error.message = f"{step}: {error.message}"
        raise
    except SealaneError as error:
        # After a server error, the write may have taken effect.
        if error.outage or (isinstance(error, ApiError) and error.code >= 500):
            raise Interrupted(f"{step}: {error.message}", outage=error.outage) from None
        raise TransientError(f"{step}: {error.message}", reason=HOOK_FAILED) from None
