"""Tells whether an autoscaler, and not the manifest, decides a workload's `replicas`."""

import asyncio
from collections.abc import Mapping, Set

from sealane.api.model import Json
from sealane.apply.field_managers import is_manual
from sealane.apply.field_sets import entries_of, has, union
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, id_of
from sealane.kube.errors import ApiError
from sealane.kube.resources import group_of

REPLICAS = ("f:spec", "f:replicas")
_HPA, _KEDA = ("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")
_VERSIONS = {_HPA: "autoscaling/v2", _KEDA: "keda.sh/v1alpha1"}


class Autoscalers:
    """Make one for each run or plan. It lists a namespace's autoscalers once, when first asked."""

    def __init__(self, target: Target) -> None:
        self._target, self._lock = target, asyncio.Lock()
        self._listed: dict[tuple[tuple[str, str], str], list[Json] | None] = {}

    async def scale(
        self, live: Json, objects: Mapping[ObjectId, Json], leaving: Set[ObjectId]
    ) -> bool:
        """Return whether one targets `live`, with `objects` written and `leaving` pruned."""
        id, stopped = id_of(live), live["spec"]["replicas"] == 0
        if any(_targets(obj, id, stopped) for key, obj in objects.items() if key[:2] in _VERSIONS):
            return True
        for type in _VERSIONS:
            listed = await self._list(type, id.namespace)
            if listed is None:
                # Scaling to zero leaves no entry in managedFields, and KEDA is what does that.
                unowned = not has(union(entries_of(live)), REPLICAS)
                found = _scaled_by_a_program(live) or (type == _KEDA and stopped and unowned)
            else:
                staying = (o for o in listed if id_of(o) not in leaving and id_of(o) not in objects)
                found = any(_targets(each, id, stopped) for each in staying)
            if found:
                return True
        return False

    async def _list(self, type: tuple[str, str], namespace: str) -> list[Json] | None:
        """Return None if the account may not list them."""
        async with self._lock:
            if (key := (type, namespace)) not in self._listed:
                try:
                    resource = await self._target.discovery.resource(_VERSIONS[type], type[1])
                    listed = await self._target.client.list(resource, namespace) if resource else []
                    self._listed[key] = listed
                except ApiError as error:
                    if error.code not in (403, 404):
                        raise
                    self._listed[key] = None if error.code == 403 else []
            return self._listed[key]


def _targets(autoscaler: Json, workload: ObjectId, stopped: bool) -> bool:
    match autoscaler.get("spec"):
        case {"scaleTargetRef": {"name": workload.name} as ref, **spec}:
            own = id_of(autoscaler)
            # An HPA does not start a workload that was scaled to zero, unless it did that itself.
            idle = stopped and own[:2] == _HPA and spec.get("minReplicas") != 0
            version = ref.get("apiVersion")
            return (
                own.namespace == workload.namespace
                and (ref.get("kind") or "Deployment") == workload.kind
                and (not version or group_of(str(version)) == workload.group)
                and not idle
            )
    return False


def _scaled_by_a_program(live: Json) -> bool:
    scalers = (e for e in entries_of(live) if e.get("subresource") == "scale" and not is_manual(e))
    return has(union(scalers), REPLICAS)
