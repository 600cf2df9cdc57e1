"""The objects of the fleet by namespace, each parsed once for each of its versions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from sealane.api.fleet_release import (
    CLUSTER_ANNOTATION,
    RELEASE_LABEL,
    FleetReleaseSpec,
    child_name,
)
from sealane.api.model import Json
from sealane.api.rollout import ClusterValues, Pin, RolloutSpec, RolloutStatus
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.key import key_of
from sealane.fleet.child_history import ChildHistory
from sealane.fleet.child_status import ChildView, view_child
from sealane.fleet.planner.model import ClusterProgress
from sealane.fleet.sequences.assignment import Assignment, ClusterView, assign
from sealane.registry import DEPLOYABLES
from sealane.runtime.context import parse_spec

T = TypeVar("T")
FLEET_KINDS = ("Cluster", "RolloutSequence", "FleetRelease", "Rollout")
HELD_BACK_SHOWN = 20


@dataclass(frozen=True)
class RolloutView:
    obj: Json
    spec: RolloutSpec
    status: RolloutStatus

    @property
    def name(self) -> str:
        return str(self.obj["metadata"]["name"])

    @property
    def label(self) -> str:
        if self.spec.version_upgrade:
            return self.spec.version_upgrade.desired_version
        frozen = self.spec.frozen
        return (frozen.revision or frozen.version) if frozen else ""

    @cached_property
    def clusters(self) -> dict[str, ClusterValues]:
        tables = filter(None, (self.status.joined, self.spec.frozen))
        return {name: row for table in tables for row in table.clusters for name in row.names}

    @cached_property
    def config_maps(self) -> dict[str, str]:
        tables = filter(None, (self.status.joined, self.spec.frozen))
        return {name: copy for table in tables for name, copy in table.config_maps.items()}

    @cached_property
    def pins(self) -> dict[str, Pin]:
        tables = filter(None, (self.status.joined, self.spec.frozen))
        return {key: pin for table in tables for key, pin in table.pins.items()}


class FleetIndex:
    def __init__(self, objects: Iterable[Json] = ()) -> None:
        self._objects: dict[tuple[str, str], dict[str, Json]] = {}
        self._children: dict[tuple[str, str, str], dict[str, Json]] = {}
        self._rollouts: dict[tuple[str, str], dict[str, Json]] = {}
        self._deployed: dict[tuple[str, str], dict[str, Json]] = {}
        self.changes: Counter[str] = Counter()
        """How many have been taken in, by kind."""
        self._parsed: dict[tuple[str, str, str], dict[object, tuple[object, Any]]] = {}
        self._recall = ChildHistory()
        for obj in objects:
            self.replace(None, obj)

    def replace(self, old: Json | None, new: Json | None) -> None:
        """Takes in one change of one object."""
        self.changes.update({obj["kind"] for obj in (old, new) if obj})
        if old:
            for collection, name in self._places(old):
                collection.pop(name, None)
            if not new or new["metadata"].get("uid") != old["metadata"].get("uid"):
                self._parsed.pop(key_of(old), None)
                self._recall.forget(old)
        if new:
            for collection, name in self._places(new):
                collection[name] = new

    def all(self, kind: str, namespace: str) -> Mapping[str, Json]:
        return self._objects.get((kind, namespace), {})

    def children(self, release: Json) -> Mapping[str, Json]:
        """By their cluster's name."""
        _, namespace, name = key_of(release)
        return self._children.get((release["spec"]["template"]["kind"], namespace, name), {})

    def deployed_on(self, namespace: str, cluster: str) -> Collection[Json]:
        """Every deployable whose `clusterRef` names it."""
        return self._deployed.get((namespace, cluster), {}).values()

    def child(self, obj: Json) -> ChildView:
        return self.memo(obj, view_child)

    def progress(self, obj: Json, now: float, deadline: float) -> ClusterProgress:
        return self._recall.progress(obj, self.child(obj), now, deadline)

    def assignment(self, sequence: Json) -> Assignment:
        """Callers share it until the sequence or a Cluster changes."""
        return self.memo(sequence, self._assign, by="generation", and_by=self.changes["Cluster"])

    def release(self, obj: Json) -> FleetReleaseSpec:
        return self.memo(obj, _release_spec, by="generation")

    def releases(self, sequence: Json) -> list[Json]:
        _, namespace, name = key_of(sequence)
        every = sorted(self.all("FleetRelease", namespace).items())
        return [obj for _, obj in every if obj["spec"]["sequenceRef"]["name"] == name]

    def rollouts(self, namespace: str, queue: str) -> list[RolloutView]:
        """Oldest first, after those that have no number yet."""
        found = [self.rollout(obj) for obj in self._rollouts.get((namespace, queue), {}).values()]
        return sorted(
            found, key=lambda r: (r.spec.number, r.obj["metadata"].get("creationTimestamp"), r.name)
        )

    def frozen_rollouts(self, release: Json) -> list[RolloutView]:
        """Less those that a person has asked for, and that have no content yet."""
        return [each for each in self.rollouts(*key_of(release)[1:]) if each.spec.frozen]

    def has_rollouts(self, namespace: str, queue: str) -> bool:
        return bool(self._rollouts.get((namespace, queue)))

    def rollout(self, obj: Json) -> RolloutView:
        return self.memo(obj, self._rollout)

    def memo(
        self, obj: Json, make: Callable[[Json], T], by: str = "resourceVersion", and_by: int = 0
    ) -> T:
        """Each pass calls it for every cluster and child, so it does without making a Key."""
        metadata = obj["metadata"]
        # A pass may still hold an object that has been deleted and made again.
        version = metadata.get("uid"), metadata.get(by), and_by
        key = obj["kind"], metadata.get("namespace", ""), metadata["name"]
        known = self._parsed.setdefault(key, {})
        if (last := known.get(make)) is None or last[0] != version:
            last = known[make] = (version, make(obj))
        made: T = last[1]
        return made

    def _assign(self, sequence: Json) -> Assignment:
        clusters = self.all("Cluster", sequence["metadata"]["namespace"]).values()
        spec = self.memo(sequence, _sequence_spec, by="generation")
        return assign(spec, (self.memo(obj, ClusterView) for obj in clusters))

    def _rollout(self, obj: Json) -> RolloutView:
        status = RolloutStatus.model_validate(obj.get("status") or {})
        return RolloutView(obj, self.memo(obj, _rollout_spec, by="generation"), status)

    def _places(self, obj: Json) -> list[tuple[dict[str, Json], str]]:
        kind, namespace, name = key_of(obj)
        places = [(self._objects.setdefault((kind, namespace), {}), name)]
        if kind == "Rollout" and (queue := queue_of(obj)):
            places.append((self._rollouts.setdefault((namespace, queue), {}), name))
        elif owner := owner_of(obj):
            places.append((self._children.setdefault((kind, namespace, owner[0]), {}), owner[1]))
        if kind in DEPLOYABLES and (ref := (obj.get("spec") or {}).get("clusterRef")):
            deployed = self._deployed.setdefault((namespace, ref["name"]), {})
            places.append((deployed, f"{kind}/{name}"))
        return places


def upgrades_lane(sequence: str) -> str:
    """No release can have this name."""
    return f"{sequence}/upgrades"


def queue_of(rollout: Json) -> str:
    """Its release's name, or what stands for that in an upgrade."""
    if "versionUpgrade" in rollout["spec"]:
        return upgrades_lane(rollout["spec"].get("sequenceRef", {}).get("name", ""))
    return str((rollout["spec"].get("releaseRef") or {}).get("name", ""))


def owner_of(obj: Json) -> tuple[str, str] | None:
    """The release and the cluster of a child. A copy under another name is no child."""
    metadata = obj["metadata"]
    release = (metadata.get("labels") or {}).get(RELEASE_LABEL)
    cluster = (metadata.get("annotations") or {}).get(CLUSTER_ANNOTATION)
    if obj["kind"] in DEPLOYABLES and release and cluster:
        return (release, cluster) if metadata["name"] == child_name(release, cluster) else None
    return None


def _sequence_spec(obj: Json) -> RolloutSequenceSpec:
    return parse_spec(RolloutSequenceSpec, obj)


def _release_spec(obj: Json) -> FleetReleaseSpec:
    return parse_spec(FleetReleaseSpec, obj)


def _rollout_spec(obj: Json) -> RolloutSpec:
    return parse_spec(RolloutSpec, obj)
