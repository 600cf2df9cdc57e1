"""One run of a ManifestSet: apply the desired objects, then prune the stale ones."""

from sealane.apply import annotations
from sealane.apply.run import ApplyRun
from sealane.base.errors import SealaneError
from sealane.clusters.inventory import pack, unpack
from sealane.kinds.manifests.inputs import RunSpec
from sealane.kinds.manifests.model import Retired


class ManifestSetRun(ApplyRun[RunSpec]):
    async def execute(self) -> str:
        if self.run.action == "Apply":
            await self._apply()
        else:
            await self.delete(list(self.result.inventory))
        await self._clear_retired()
        return self.summary

    async def _apply(self) -> None:
        options, desired = self.run_spec.options, self.run_spec.desired
        for id, obj in desired.objects.items():
            if annotations.is_helm_hook(obj) and not options.suppress_helm_hook_warnings:
                self.warn(f"{id} is marked as a Helm hook, and is applied like any other object")
        await self.write(desired)
        await self.prune()

    async def _clear_retired(self) -> None:
        """Delete the objects on the targets that the set has moved away from."""
        reader, spec = self.ctx.reader, self.run_spec.spec
        self.result.status["retired"] = retired = list[Retired](self.ctx.status.retired)
        if retired and self.run.action == "Apply" and not self.run_spec.clears_retired:
            self.warn("the objects are left where the set was before")
            retired.clear()
        while retired:
            old, inventory = retired[0].target, unpack(retired[0].inventory)
            try:
                target = await self.deps.connector.reconnect(reader, old, spec, moved=True)
                await self.delete_on(target, old.directory, inventory, list(inventory))
            except SealaneError as error:
                retired[0] = Retired(target=old, inventory=pack(inventory))
                error.message = f"clearing the cluster that it was on before: {error.message}"
                raise
            del retired[0]
