"""Finds the ManifestSet that another must wait for before it prunes.

An object that leaves one set may have moved to another. The index groups sets by the revision that
they have fully applied, so that a lookup skips nearly all of thousands of sets.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sealane.api.model import Json
from sealane.api.view import is_current, is_deleting
from sealane.apply.ownership import OtherOwners
from sealane.base.key import Key, key_of
from sealane.clusters.inventory import ObjectId
from sealane.runtime.informer import WatchEvent
from sealane.runtime.manager import Manager


class _Applied(NamedTuple):
    source: tuple[str, str] | None
    revision: str


class PruneIndex:
    def __init__(self, mgr: Manager) -> None:
        self._mgr, self._started = mgr, False
        self._namespaces: dict[str, dict[_Applied | None, dict[Key, Json]]] = {}

    def blocker(
        self, obj: Json, others: OtherOwners, revision: str, stale: Collection[ObjectId]
    ) -> Key | None:
        """Return a set on the same cluster that wants a stale object, or may be about to.

        Only sets of the same namespace count, so that one tenant cannot delay another.
        """
        key, source = key_of(obj), _followed_source(obj)
        for other in self._candidates(key.namespace, source, revision):
            same_ref = other["spec"].get("clusterRef") == obj["spec"].get("clusterRef")
            same_cluster = same_ref or others.on_same_cluster(other)
            if not same_cluster or key_of(other) == key or is_deleting(other):
                continue
            if source and _followed_source(other) == source:
                rendered = (other.get("status") or {}).get("renderedRevision")
                if not is_current(other) or rendered != revision:
                    return key_of(other)
                applied = _applied(other) is not None
            else:
                applied = "applied" in (other.get("status") or {})
            if not applied and not others.wanted(other).isdisjoint(stale):
                return key_of(other)
        return None

    def _candidates(
        self, namespace: str, source: tuple[str, str] | None, revision: str
    ) -> Iterator[Json]:
        """Yield the sets that are at another revision of `source`, or not fully applied.

        Those that will probably finish last come first, so that the caller waits for one set and
        not for each in turn.
        """
        if not self._started:
            self._started, informer = True, self._mgr.cache.informers["ManifestSet"]
            informer.listeners.append(self._index)
            for key, obj in informer.objects.items():
                self._index(WatchEvent(key, None, obj))
        groups = self._namespaces.get(namespace, {})
        for applied, sets in groups.items():
            if applied and source and applied.source == source and applied.revision != revision:
                yield from reversed(sets.values())
        yield from reversed(groups.get(None, {}).values())

    def _index(self, event: WatchEvent) -> None:
        key = event.key
        groups = self._namespaces.setdefault(key.namespace, {})
        if event.old:
            del groups[applied := _applied(event.old)][key]
            if not groups[applied]:
                del groups[applied]
        if event.new:
            groups.setdefault(_applied(event.new), {})[key] = event.new
        if not groups:
            del self._namespaces[key.namespace]


def _followed_source(obj: Json) -> tuple[str, str] | None:
    """Return the kind and name of a set's source. None if the set is pinned to a revision."""
    source = obj["spec"].get("sourceRef")
    return (
        None
        if not source or obj["spec"].get("pinnedRevision")
        else (source["kind"], source["name"])
    )


def _applied(obj: Json) -> _Applied | None:
    """Return the source and revision that a set has fully applied, if it has."""
    status, source = obj.get("status") or {}, _followed_source(obj)
    if "applied" not in status:
        return None
    if source is None:
        return _Applied(None, "")
    revision = status.get("renderedRevision")
    unwritten = any(each.get("unwritten") for each in status.get("inventory", ()))
    if unwritten or not is_current(obj) or status.get("lastAppliedRevision") != revision:
        return None
    return _Applied(source, revision or "")
