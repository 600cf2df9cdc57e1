"""Indexes the deployables that write to clusters, so that pruning looks at few of thousands.

They are grouped by the revision that they have fully applied, and by the objects that they want.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.targeted import TargetedStatus
from sealane.api.view import Phase, View, is_current
from sealane.apply.siblings import followed_source, is_stuck
from sealane.base.key import Key
from sealane.clusters.inventory import ObjectId, wanted_by
from sealane.runtime.informer import WatchEvent
from sealane.runtime.manager import Manager


class _Applied(NamedTuple):
    source: Key | None
    revision: str


class SiblingIndex:
    def __init__(self, mgr: Manager) -> None:
        self._mgr, self._kinds = mgr, set[str]()
        self._namespaces: dict[str, dict[_Applied | None, dict[Key, Json]]] = {}
        self._wanted: dict[ObjectId, set[Key]] = {}

    def wanting(self, id: ObjectId) -> list[Key]:
        """Return the deployables that want an object of this name, on whichever cluster."""
        self._start()
        return sorted(self._wanted.get(id, ()))

    def unsettled(self, namespace: str, source: Key | None, revision: str) -> Iterator[Json]:
        """Yield those that are not fully applied, or are at another revision of `source`.

        With no revision, yield those that are behind any source. Those that will probably finish
        last come first, so that the caller waits for one and not for each in turn.
        """
        self._start()
        groups = self._namespaces.get(namespace, {})
        for applied, members in groups.items():
            if applied and applied.source and (applied.source == source or not revision):
                newest = revision or self.published(applied.source)
                if newest not in ("", applied.revision):
                    yield from reversed(members.values())
        yield from reversed(groups.get(None, {}).values())

    def covers(self, id: ObjectId) -> bool:
        """Return whether the object is itself a deployable that writes to a cluster."""
        kind = self._mgr.cache.deployables.get(id.kind)
        return kind is not None and kind.group == id.group and _is_targeted(kind)

    def published(self, source: Key | None) -> str:
        """Return a source's newest revision, or an empty string if it is not in the cache."""
        found = self._mgr.cache.get(source) if source else None
        return View(found).revision if found else ""

    def _start(self) -> None:
        """Start on first use, so that an operator that never prunes keeps no index."""
        cache = self._mgr.cache
        for name in (cache.deployables.keys() & cache.informers.keys()) - self._kinds:
            self._kinds.add(name)
            if _is_targeted(cache.deployables[name]):
                cache.informers[name].listeners.append(self._index)
                for key, obj in cache.all(name).items():
                    self._index(WatchEvent(key, None, obj))

    def _index(self, event: WatchEvent) -> None:
        key, old, new = event.key, event.old, event.new
        groups = self._namespaces.setdefault(key.namespace, {})
        if old:
            del groups[applied := _applied(old)][key]
            if not groups[applied]:
                del groups[applied]
        if new:
            groups.setdefault(_applied(new), {})[key] = new
        if not groups:
            del self._namespaces[key.namespace]
        if _inventory(old) != _inventory(new):
            for id in wanted_by(old or {}):
                self._wanted[id].remove(key)
                if not self._wanted[id]:
                    del self._wanted[id]
            for id in wanted_by(new or {}):
                self._wanted.setdefault(id, set()).add(key)


def _is_targeted(kind: Kind) -> bool:
    return issubclass(kind.status_model, TargetedStatus)


def _inventory(obj: Json | None) -> object:
    return obj and (obj.get("status") or {}).get("inventory")


def _applied(obj: Json) -> _Applied | None:
    """Return the source and revision that a deployable has fully applied, if it has."""
    view, source = View(obj), followed_source(obj)
    revision = view.status.get("renderedRevision")
    due = view.phase in (Phase.QUEUED, Phase.PLANNING) or not is_current(obj)
    if due or not revision or "applied" not in view.status or is_stuck(view):
        return None
    return _Applied(source, revision if source else "")
