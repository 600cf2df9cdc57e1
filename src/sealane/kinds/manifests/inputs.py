"""The inputs of a ManifestSet's run or plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.apply import earlier_targets
from sealane.apply.hooks import Hook
from sealane.apply.inputs import ApplySpec
from sealane.clusters.inventory import check_size, pack, same_target, written
from sealane.kinds.manifests.hooks import SetHooks, wave_of
from sealane.kinds.manifests.model import ManifestSetSpec, ManifestSetStatus, RenderedFrom, Retired
from sealane.kinds.manifests.render.renderer import BuildInputs
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[ManifestSetSpec, ManifestSetStatus]


@dataclass(frozen=True, repr=False, kw_only=True)
class RunSpec(ApplySpec):
    spec: ManifestSetSpec
    build: BuildInputs | None = None
    """None for a destroy."""
    source: RenderedFrom | None = None
    """What `desired` was rendered from."""
    hooks: SetHooks = field(default_factory=SetHooks)
    """Rendered together with `desired`, which holds none of them."""
    stored_delete_hooks: Mapping[str, str] = field(default_factory=dict)
    """For an apply: the value for `status.deleteHooks`."""
    delete_hooks: Mapping[str, Sequence[Hook]] = field(default_factory=dict)
    """For a destroy: the hooks to run, by event."""
    moves: bool = False
    """The recorded target is another cluster or directory than this one."""

    @property
    def manifests(self) -> list[Json]:
        return [*self.desired.objects.values(), *(hook.obj for hook in self.hooks.hooks)]

    @property
    def clears_retired(self) -> bool:
        """Whether an apply deletes what the set has left on its earlier targets."""
        return bool(self.prunes and self.spec.deletion_policy == "DELETE" and self.target)

    def record_inventory(self, status: ManifestSetStatus) -> None:
        """Record the target with its objects, and those left on earlier targets."""
        places = list(status.retired)
        if status.target:
            listed = [*status.inventory, *status.hook_objects]
            if self.moves:
                listed, status.generated_hooks = [*listed, *status.generated_hooks], []
            places.append(
                Retired(target=status.target if self.moves else self.record, inventory=listed)
            )
        places.append(
            Retired(target=self.record, inventory=earlier_targets.resume(status, self.record))
        )
        here = [each for each in places if same_target(each.target, self.record)]
        earlier = written(entry for each in here for entry in each.inventory)
        earlier, hook_objects = self.hooks.set_apart(earlier)
        objects, status.hook_objects = self.desired.objects, pack(hook_objects)
        prunes_waves = status.has_waves and bool(earlier.keys() - objects.keys())
        status.has_waves = prunes_waves or any(map(wave_of, objects.values()))
        entries = pack(self.inventory(earlier))
        retired = [each for each in places if written(each.inventory) and each not in here]
        check_size([*entries, *(entry for each in retired for entry in each.inventory)])
        status.target, status.inventory, status.retired = self.record, entries, retired
