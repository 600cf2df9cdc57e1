"""Runs a ManifestSet's hooks with Argo CD's meanings: those of one wave run together."""

from collections.abc import Sequence

from sealane.apply import order
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.hooks import Hook
from sealane.apply.hooks.attempt import is_interruption
from sealane.apply.hooks.hook import SUCCEEDED
from sealane.apply.hooks.objects import Step
from sealane.apply.hooks.runner import HookRunner, checkpoint
from sealane.apply.object_write import ObjectWrite
from sealane.apply.wait import NotReadyInTime
from sealane.base.errors import SealaneError
from sealane.clusters.inventory import InventoryItem, ObjectId, pack, unpack
from sealane.kinds.manifests.inputs import Context
from sealane.kinds.manifests.model import ManifestSetStatus
from sealane.kinds.manifests.waves import Wave
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.readiness import DEFAULT_TIMEOUT, timeout_of


class SetHookRun:
    """The hooks of one run of a set."""

    def __init__(
        self, ctx: Context, apply_ctx: ApplyContext, runner: HookRunner, waves: Sequence[Wave]
    ) -> None:
        self._ctx, self._apply_ctx, self._runner = ctx, apply_ctx, runner
        self._steps = {id(wave): runner.steps(wave.phase, wave.hooks) for wave in waves}
        self._succeeded, self._failed = list[Step](), list[Step]()
        self._named = unpack(ctx.status.hook_objects)
        self._generated = unpack(ctx.status.generated_hooks)

    @property
    def objects(self) -> dict[ObjectId, InventoryItem]:
        """Every hook object of the set that may exist."""
        return self._named | self._generated

    async def prepare(self) -> None:
        """Let the hooks of earlier attempts end, and delete those that have generated names."""
        await self._runner.await_earlier()
        current = {step.id for steps in self._steps.values() for step in steps}
        old = sorted(self._generated.keys() - current, key=order.kind_rank, reverse=True)
        for id in old:
            api_version = self._generated[id].api_version
            if await self._runner.objects.delete_ours(id, api_version, DEFAULT_TIMEOUT):
                del self._generated[id]
        if old:
            await checkpoint(self._ctx, self._record)

    async def _track(self, step: Step) -> None:
        tracked = self._generated if step.hook.is_generated else self._named
        if step.id not in tracked:
            tracked[step.id] = InventoryItem(step.obj["apiVersion"])
            await checkpoint(self._ctx, self._record)

    def _record(self, status: ManifestSetStatus) -> None:
        status.hook_objects, status.generated_hooks = pack(self._named), pack(self._generated)

    async def run(self, wave: Wave) -> None:
        """Start a wave's hooks, wait for all of them, and raise for the first that failed."""
        steps, failures = self._steps[id(wave)], []
        for step in steps:
            await self._runner.start(step, timeout_of(step.obj), self._track)
        for step in steps:
            try:
                await self._runner.finish(step, timeout_of(step.obj))
                self._succeeded.append(step)
            except SealaneError as error:
                if not self.is_failure(error):
                    raise
                self._failed.append(step)
                failures.append(error)
        if failures:
            raise failures[0]

    def is_failure(self, error: SealaneError) -> bool:
        """Return whether the sync has failed. A timeout does not count: Argo CD has none."""
        control = self._apply_ctx.control
        unfinished = is_interruption(error, control) or isinstance(error, NotReadyInTime)
        return not (unfinished or control.cancelled)

    async def clean_up(self) -> None:
        await self._runner.clean_up(self._succeeded[::-1], SUCCEEDED, DEFAULT_TIMEOUT)

    async def clean_up_after_failure(self) -> None:
        await self._runner.clean_up_after_failure(self._failed, self._succeeded, DEFAULT_TIMEOUT)


async def can_be_created(ctx: ApplyContext, hook: Hook) -> bool:
    """Return False if the hook's Namespace is being deleted or gone, or its kind is not served."""
    resource = await ctx.target.discovery.resource(hook.obj["apiVersion"], hook.id.kind)
    if resource is None:
        return False
    # A dry run tells, even to an account that may not read Namespaces.
    try:
        await ObjectWrite(ctx, Desired(), resource, obj := hook.named("")).check_creation(obj)
    except ApiError as error:
        terminating = any(cause.get("reason") == "NamespaceTerminating" for cause in error.causes)
        return not (terminating or isinstance(error, NotFound))
    return True
