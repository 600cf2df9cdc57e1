"""Who needs whom in order to be destroyed: by `dependsOn`, by outputs, and by way of a Cluster."""

from collections.abc import Iterable, Sequence

from sealane.api import references
from sealane.api.model import Json
from sealane.kube.resources import Key
from sealane.reconciler.graph import DependencyGraph
from sealane.runtime.informer import Informer, WatchEvent

_VALUES = ("ConfigMap", "Secret")


class DeletionOrder:
    def __init__(self) -> None:
        self._graph = DependencyGraph()
        self._writes: dict[Key, list[Key]] = {}

    def follow_clusters(self, informer: Informer) -> None:
        def index(change: WatchEvent) -> None:
            if not (change.old and change.new and change.old.get("spec") == change.new.get("spec")):
                self.set(change.key, change.new, ())

        informer.listeners.append(index)
        for key, obj in informer.objects.items():
            self.set(key, obj, ())

    def set(self, key: Key, obj: Json | None, needs: Sequence[Key]) -> None:
        def named(pairs: Iterable[references.Reference]) -> list[Key]:
            return [Key(kind, key.namespace, name) for kind, name in pairs]

        cluster = ((obj or {}).get("spec") or {}).get("clusterRef")
        read = (
            [*references.reads(obj), *([("Cluster", cluster["name"])] if cluster else ())]
            if obj
            else []
        )
        self._graph.set(key, [*needs, *named(read)])
        for value in self._writes.pop(key, ()):
            self._graph.set(value, [other for other in self._graph.needs(value) if other != key])
        if written := named(references.writes(obj) if obj else ()):
            self._writes[key] = written
        for value in written:
            self._graph.set(value, [*self._graph.needs(value), key])

    def writer_of(self, value: Key) -> Key | None:
        return next(iter(self._graph.needs(value)), None) if value.kind in _VALUES else None

    def is_link(self, key: Key) -> bool:
        """Whether its going first could take values away, or let something be destroyed early."""
        needs = self._graph.needs(key)
        return key in self._writes or any(n.kind not in _VALUES or self.writer_of(n) for n in needs)

    def users(self, key: Key) -> list[Key]:
        """Less those that it needs in turn, or neither could ever go."""
        found: set[Key] = set()
        for each in self._graph.dependents(key):
            found.update(self._graph.dependents(each) if each.kind in _VALUES else [each])
        return sorted(user for user in found - {key} if not self._graph.route(key, user))
