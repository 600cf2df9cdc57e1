"""The order in which objects are applied. They are deleted in reverse order."""

import graphlib
from collections.abc import Iterable, Mapping

from sealane.api.model import Json
from sealane.apply.annotations import annotation
from sealane.base.errors import TerminalError
from sealane.clusters.inventory import ObjectId

DEPENDS_ON = "config.kubernetes.io/depends-on"

_STAGES = {
    **dict.fromkeys(("CustomResourceDefinition", "Namespace"), 0),
    **dict.fromkeys(("ClusterRole", "Role", "ResourceQuota", "LimitRange", "ServiceAccount"), 1),
    **dict.fromkeys(("ClusterRoleBinding", "RoleBinding", "ConfigMap", "Secret", "Service"), 2),
    **dict.fromkeys(("PersistentVolume", "PersistentVolumeClaim", "NetworkPolicy"), 2),
    # These come last, because each makes the API server depend on a workload.
    **dict.fromkeys(("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"), 5),
    "APIService": 5,
}


def kind_rank(id: ObjectId) -> int:
    if "." in id.group and not id.group.endswith(".k8s.io"):
        return 1 if id.kind.endswith("Class") else 4
    return _STAGES.get(id.kind, 1 if id.kind.endswith("Class") else 3)


def by_kind_rank(ids: Iterable[ObjectId]) -> list[list[ObjectId]]:
    return _grouped({id: kind_rank(id) for id in ids})


def dependencies(id: ObjectId, obj: Json) -> list[ObjectId]:
    found = []
    for reference in filter(None, map(str.strip, annotation(obj, DEPENDS_ON).split(","))):
        match reference.split("/"):
            case [group, kind, name]:
                found.append(ObjectId(group, kind, "", name))
            case [group, "namespaces", namespace, kind, name]:
                found.append(ObjectId(group, kind, namespace, name))
            case _:
                raise TerminalError(
                    f"{id}: write {DEPENDS_ON} as group/Kind/name, or as "
                    "group/namespaces/namespace/Kind/name"
                )
    return found


def check(objects: Mapping[ObjectId, Json]) -> None:
    """Raise if `depends-on` names an object that is not among these, or forms a cycle."""
    for id, obj in objects.items():
        if missing := next((each for each in dependencies(id, obj) if each not in objects), None):
            raise TerminalError(
                f"{id}: {DEPENDS_ON} names {missing}, which is not among the objects to apply"
            )
    waves(objects)


def waves(objects: Mapping[ObjectId, Json]) -> list[list[ObjectId]]:
    """Group objects by kind and `depends-on`. Those of one wave can be applied concurrently.

    The objects may be a part of what is applied, so a dependency on any other is left out.
    """
    graph = {
        id: [each for each in dependencies(id, obj) if each in objects]
        for id, obj in objects.items()
    }
    levels: dict[ObjectId, int] = {}
    try:
        for id in graphlib.TopologicalSorter(graph).static_order():
            levels[id] = max([kind_rank(id), *(levels[each] + 1 for each in graph[id])])
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(str, error.args[1]))
        raise TerminalError(f"{DEPENDS_ON} forms a cycle: {cycle}; remove one dependency") from None
    return _grouped(levels)


def _grouped(levels: Mapping[ObjectId, int]) -> list[list[ObjectId]]:
    groups: dict[int, list[ObjectId]] = {}
    for id, level in levels.items():
        groups.setdefault(level, []).append(id)
    return [groups[level] for level in sorted(groups)]
