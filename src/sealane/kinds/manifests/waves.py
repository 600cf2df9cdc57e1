"""Orders a ManifestSet's objects and hooks as Argo CD does: by phase, and then by sync wave."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.apply import order
from sealane.apply.hooks import Hook
from sealane.base.errors import TerminalError
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId
from sealane.kinds.manifests import hooks
from sealane.kinds.manifests.hooks import POST_SYNC, PRE_SYNC, SYNC

_PHASES = (PRE_SYNC, SYNC, POST_SYNC)
_Position = tuple[int, int]


@dataclass
class Wave:
    phase: str
    objects: dict[ObjectId, Json] = field(default_factory=dict)
    hooks: list[Hook] = field(default_factory=list)


def check(objects: Mapping[ObjectId, Json]) -> None:
    """Raise unless rendered objects, hooks included, have valid annotations and an order."""
    for obj in objects.values():
        hooks.check_annotations(obj)
    order.check(objects)
    ordinary, found = hooks.split(objects, {})
    of_apply(ordinary, found.hooks)


def of_apply(objects: Mapping[ObjectId, Json], all_hooks: Sequence[Hook]) -> list[Wave]:
    """Return the waves of an apply. What an earlier wave needs is moved up into that wave."""
    runs = [
        ((_PHASES.index(phase), hook.weight), hook)
        for hook in _by_kind(all_hooks)
        for phase in _PHASES
        if phase in hook.events
    ]
    positions = {id: (_PHASES.index(SYNC), hooks.wave_of(obj)) for id, obj in objects.items()}
    definitions = _definitions(objects)
    pending = [(at, id, objects[id]) for id, at in positions.items()]
    pending += [(at, hook.id, hook.obj) for at, hook in runs]
    while pending:
        at, id, obj = pending.pop()
        for needed in (*_containers(id, definitions), *order.dependencies(id, obj)):
            if needed in positions and positions[needed] > at:
                positions[needed] = at
                pending.append((at, needed, objects[needed]))
    _check_hook_dependencies(objects, positions, runs)
    waves = {at: Wave(_PHASES[at[0]]) for at in sorted({*positions.values(), *dict(runs)})}
    for id, at in positions.items():
        waves[at].objects[id] = objects[id]
    for at, hook in runs:
        waves[at].hooks.append(hook)
    return list(waves.values())


def of_event(event: str, all_hooks: Sequence[Hook]) -> list[Wave]:
    """Return the waves of an event that has only hooks."""
    by_wave = defaultdict[int, list[Hook]](list)
    for hook in _by_kind(all_hooks):
        if event in hook.events:
            by_wave[hook.weight].append(hook)
    return [Wave(event, hooks=by_wave[number]) for number in sorted(by_wave)]


def may_hold(id: ObjectId, hook: Hook) -> bool:
    """Return whether `id` is the hook's Namespace, or a CRD of the hook's API group."""
    if id[:2] == CRD:
        return id.name.partition(".")[2] == hook.id.group
    return id == ObjectId(*NAMESPACE, "", hook.id.namespace)


def _by_kind(all_hooks: Iterable[Hook]) -> list[Hook]:
    return sorted(all_hooks, key=lambda hook: (order.kind_rank(hook.id), hook.name))


def _definitions(objects: Mapping[ObjectId, Json]) -> dict[tuple[str, str], ObjectId]:
    specs = {id: obj["spec"] for id, obj in objects.items() if id[:2] == CRD}
    return {(spec["group"], spec["names"]["kind"]): id for id, spec in specs.items()}


def _containers(id: ObjectId, definitions: Mapping[tuple[str, str], ObjectId]) -> list[ObjectId]:
    """Return an object's Namespace, and its CRD if the set has that."""
    return [ObjectId(*NAMESPACE, "", id.namespace), *filter(None, [definitions.get(id[:2])])]


def _check_hook_dependencies(
    objects: Mapping[ObjectId, Json],
    positions: Mapping[ObjectId, _Position],
    runs: Sequence[tuple[_Position, Hook]],
) -> None:
    """Refuse a `depends-on` that names a hook which would not have finished. Hooks never move."""
    first = {hook.id: at for at, hook in reversed(runs)}
    dependents = [(positions[id], id, obj) for id, obj in objects.items()]
    for at, id, obj in [*dependents, *((at, hook.id, hook.obj) for at, hook in runs)]:
        for needed in order.dependencies(id, obj):
            if needed in first and first[needed] >= at:
                raise TerminalError(
                    f"{id}: {order.DEPENDS_ON} names the hook {needed}, which does not run before "
                    f"it; give the hook an earlier phase or {hooks.WAVE}"
                )
