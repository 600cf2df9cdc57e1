"""Works out which objects must be destroyed before which.

An object must go before everything that it depends on, before the Cluster that it deploys to, and
before the deployables whose outputs it reads.
"""

from collections.abc import Sequence

from sealane.api.fleet_release import ORIGINALS_ANNOTATION
from sealane.api.kinds import CLUSTER
from sealane.api.model import Json
from sealane.api.references import Reference, Role
from sealane.base.key import Key
from sealane.reconciler.ordering.graph import DependencyGraph
from sealane.runtime.informer import Informer, WatchEvent

_VALUES = ("ConfigMap", "Secret")


def originals_of(obj: Json | None) -> list[Reference]:
    """Return what a release's child reads through copies. Their writers must outlast it too."""
    metadata = obj["metadata"] if obj else {}
    listed = (metadata.get("annotations") or {}).get(ORIGINALS_ANNOTATION, "")
    return [
        Reference(Key(kind, metadata["namespace"], name), Role.INPUT, ())
        for kind, _, name in (each.partition("/") for each in listed.split(","))
        if kind in _VALUES
    ]


class DeletionOrder:
    """A graph in which an object needs what it reads, and an output needs its writer."""

    def __init__(self) -> None:
        self._graph = DependencyGraph()
        self._outputs: dict[Key, list[Key]] = {}

    def watch_clusters(self, informer: Informer) -> None:
        """Index each Cluster's Secret and ConfigMaps, which may be another object's outputs."""

        def index(event: WatchEvent) -> None:
            spec = event.new and event.new.get("spec")
            if not (event.old and event.new and event.old.get("spec") == spec):
                found = CLUSTER.references(spec, event.key)
                self.set(event.key, [each for each in found if each.role is Role.INPUT])

        informer.listeners.append(index)
        for key, obj in informer.objects.items():
            index(WatchEvent(key, None, obj))

    def set(self, key: Key, references: Sequence[Reference]) -> None:
        needed = (Role.DEPENDENCY, Role.INPUT)
        self._graph.set(key, [each.key for each in references if each.role in needed])
        for output in self._outputs.pop(key, ()):
            self._graph.set(output, [other for other in self._graph.needs(output) if other != key])
        if outputs := [each.key for each in references if each.role is Role.OUTPUT]:
            self._outputs[key] = outputs
        for output in outputs:
            self._graph.set(output, [*self._graph.needs(output), key])

    def writer_of(self, output: Key) -> Key | None:
        return next(iter(self._graph.needs(output)), None) if output.kind in _VALUES else None

    def affects_order(self, key: Key) -> bool:
        """Whether removing this object early could remove outputs, or unblock another deletion."""
        needs = self._graph.needs(key)
        return key in self._outputs or any(
            n.kind not in _VALUES or self.writer_of(n) for n in needs
        )

    def dependents(self, key: Key) -> list[Key]:
        """Return the objects that must go first. Skip cycles, which would deadlock deletion."""
        found: set[Key] = set()
        for each in self._graph.dependents(key):
            found.update(self._graph.dependents(each) if each.kind in _VALUES else [each])
        return sorted(other for other in found - {key} if not self._graph.shortest_path(key, other))
