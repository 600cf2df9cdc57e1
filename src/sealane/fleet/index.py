"""An index of the fleet's objects by namespace. It parses each version of an object once."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from sealane.api.audit import value_of
from sealane.api.fleet_release import (
    CLUSTER_ANNOTATION,
    RELEASE_LABEL,
    FleetReleaseSpec,
    child_name,
)
from sealane.api.model import Json
from sealane.api.requests import FREEZE
from sealane.api.rollout import ClusterValues, Frozen, Pin, RolloutSpec, RolloutStatus, Tables
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.key import Key, key_of
from sealane.fleet.child_status import ChildHistory, ChildView
from sealane.fleet.planner.progress import is_active, is_rolling_back
from sealane.fleet.sequences.assignment import Assignment, ClusterView, assign
from sealane.registry import DEPLOYABLES
from sealane.runtime.context import parse_spec

T = TypeVar("T")
FLEET_KINDS = ("Cluster", "RolloutSequence", "FleetRelease", "Rollout")
HELD_BACK_SHOWN = 20
_sequence_spec = partial(parse_spec, RolloutSequenceSpec)
_release_spec = partial(parse_spec, FleetReleaseSpec)
_rollout_spec = partial(parse_spec, RolloutSpec)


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
        return (self.frozen.revision or self.frozen.version) if self.spec.frozen else ""

    @cached_property
    def frozen(self) -> Frozen:
        assert self.spec.frozen
        if moved := self.status.moved_revision:
            return self.spec.frozen.model_copy(update={"revision": moved})
        return self.spec.frozen

    @cached_property
    def clusters(self) -> dict[str, ClusterValues]:
        return {name: row for each in self._tables for row in each.clusters for name in row.names}

    @cached_property
    def config_maps(self) -> dict[str, str]:
        return {name: copy for each in self._tables for name, copy in each.config_maps.items()}

    @cached_property
    def secrets(self) -> dict[str, str]:
        """A later entry wins, since a Secret can become live, or stop being so."""
        tables = reversed(list(self._tables))
        return {name: copy for each in tables for name, copy in (each.secrets or {}).items()}

    @cached_property
    def pins(self) -> dict[str, Pin]:
        return {key: pin for each in self._tables for key, pin in each.pins.items()}

    @property
    def _tables(self) -> Iterable[Tables]:
        return filter(None, (self.status.joined, self.spec.frozen))


class FleetIndex:
    def __init__(self, objects: Iterable[Json] = ()) -> None:
        self._objects: dict[tuple[str, str], dict[str, Json]] = {}
        self._children: dict[tuple[str, str, str], dict[str, Json]] = {}
        self._rollouts: dict[tuple[str, str], dict[str, Json]] = {}
        self._deployed: dict[tuple[str, str], dict[str, Json]] = {}
        self.changes: Counter[str] = Counter()
        """The number of watch events so far, by kind."""
        self._parsed: dict[tuple[str, str, str], dict[object, tuple[object, Any]]] = {}
        self.history = ChildHistory()
        for obj in objects:
            self.replace(None, obj)

    def replace(self, old: Json | None, new: Json | None) -> None:
        """Apply one watch event."""
        self.changes.update({obj["kind"] for obj in (old, new) if obj})
        if old:
            for bucket, name in self._buckets(old):
                bucket.pop(name, None)
            if not new or new["metadata"].get("uid") != old["metadata"].get("uid"):
                self._parsed.pop(key_of(old), None)
                self.history.forget(old)
        if new:
            for bucket, name in self._buckets(new):
                bucket[name] = new

    def all(self, kind: str, namespace: str) -> Mapping[str, Json]:
        return self._objects.get((kind, namespace), {})

    def get(self, key: Key) -> Json | None:
        return self.all(key.kind, key.namespace).get(key.name)

    def children(self, release: Json) -> Mapping[str, Json]:
        """Return a release's children, by cluster."""
        _, namespace, name = key_of(release)
        return self._children.get((release["spec"]["template"]["kind"], namespace, name), {})

    def deployed_on(self, namespace: str, cluster: str) -> Collection[Json]:
        """Return every deployable whose `clusterRef` names the cluster."""
        return self._deployed.get((namespace, cluster), {}).values()

    def child(self, obj: Json) -> ChildView:
        return self.cached(obj, ChildView)

    def assignment(self, sequence: Json) -> Assignment:
        """Return the sequence's stages, cached until its spec, freeze or any Cluster changes."""
        others = self.changes["Cluster"], value_of(sequence, FREEZE)
        return self.cached(sequence, self._assign, by="generation", and_by=others)

    def release(self, obj: Json) -> FleetReleaseSpec:
        return self.cached(obj, _release_spec, by="generation")

    def releases(self, sequence: Json) -> list[Json]:
        _, namespace, name = key_of(sequence)
        every = sorted(self.all("FleetRelease", namespace).items())
        return [obj for _, obj in every if obj["spec"]["sequenceRef"]["name"] == name]

    def rollouts(self, namespace: str, queue: str) -> list[RolloutView]:
        """Return a queue's Rollouts, oldest first. Those with no number yet come before all."""
        found = [self.rollout(obj) for obj in self._rollouts.get((namespace, queue), {}).values()]
        return sorted(
            found, key=lambda r: (r.spec.number, r.obj["metadata"].get("creationTimestamp"), r.name)
        )

    def frozen_rollouts(self, release: Json) -> list[RolloutView]:
        """Return a release's Rollouts, except a user's whose inputs are not frozen yet."""
        return [each for each in self.rollouts(*key_of(release)[1:]) if each.spec.frozen]

    def has_rollouts(self, namespace: str, queue: str) -> bool:
        return bool(self._rollouts.get((namespace, queue)))

    def rollout(self, obj: Json) -> RolloutView:
        return self.cached(obj, self._rollout)

    def cached(
        self, obj: Json, make: Callable[[Json], T], by: str = "resourceVersion", and_by: object = 0
    ) -> T:
        """Cache `make(obj)` until `metadata[by]` or `and_by` changes. This is a hot path."""
        metadata = obj["metadata"]
        # The UID counts, since a reconcile may hold an object that has been deleted and recreated.
        version = metadata.get("uid"), metadata.get(by), and_by
        key = obj["kind"], metadata.get("namespace", ""), metadata["name"]
        known = self._parsed.setdefault(key, {})
        if (last := known.get(make)) is None or last[0] != version:
            last = known[make] = (version, make(obj))
        made: T = last[1]
        return made

    def _assign(self, sequence: Json) -> Assignment:
        clusters = self.all("Cluster", sequence["metadata"]["namespace"]).values()
        spec = self.cached(sequence, _sequence_spec, by="generation")
        views = (self.cached(obj, ClusterView) for obj in clusters)
        return assign(spec, views, value_of(sequence, FREEZE))

    def _rollout(self, obj: Json) -> RolloutView:
        status = RolloutStatus.model_validate(obj.get("status") or {})
        return RolloutView(obj, self.cached(obj, _rollout_spec, by="generation"), status)

    def _buckets(self, obj: Json) -> list[tuple[dict[str, Json], str]]:
        kind, namespace, name = key_of(obj)
        buckets = [(self._objects.setdefault((kind, namespace), {}), name)]
        if kind == "Rollout" and (queue := queue_of(obj)):
            buckets.append((self._rollouts.setdefault((namespace, queue), {}), name))
        elif owner := owner_of(obj):
            buckets.append((self._children.setdefault((kind, namespace, owner[0]), {}), owner[1]))
        if kind in DEPLOYABLES and (ref := (obj.get("spec") or {}).get("clusterRef")):
            deployed = self._deployed.setdefault((namespace, ref["name"]), {})
            buckets.append((deployed, f"{kind}/{name}"))
        return buckets


def finished(rollouts: Sequence[RolloutView]) -> list[RolloutView]:
    """Return the Rollouts that have ended, with any rollback, oldest first."""
    found = (r for r in rollouts if not (is_active(r.status) or is_rolling_back(r.status)))
    return sorted(found, key=lambda r: (r.obj["metadata"]["creationTimestamp"], r.spec.number))


def upgrades_queue(sequence: str) -> str:
    """Return the queue name for a sequence's upgrades. No release can have this name."""
    return f"{sequence}/upgrades"


def queue_of(rollout: Json) -> str:
    """Return the name of the Rollout's release, or of its sequence's queue of upgrades."""
    if "versionUpgrade" in rollout["spec"]:
        return upgrades_queue(rollout["spec"].get("sequenceRef", {}).get("name", ""))
    return str((rollout["spec"].get("releaseRef") or {}).get("name", ""))


def owner_of(obj: Json) -> tuple[str, str] | None:
    """Return a child's release and cluster. A copy under another name is not a child."""
    metadata = obj["metadata"]
    release = (metadata.get("labels") or {}).get(RELEASE_LABEL)
    cluster = (metadata.get("annotations") or {}).get(CLUSTER_ANNOTATION)
    if obj["kind"] in DEPLOYABLES and release and cluster:
        return (release, cluster) if metadata["name"] == child_name(release, cluster) else None
    return None
