"""Finds, among thousands of sets, the few that could want an object that another is to prune."""

from collections.abc import Iterator
from typing import NamedTuple

from sealane.api.model import Json
from sealane.api.view import is_current
from sealane.base.key import Key
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.runtime.informer import WatchEvent
from sealane.runtime.manager import Manager


class _Rest(NamedTuple):
    """Where a set has come to rest, with all that it wants written."""

    source: tuple[str, str] | None
    revision: str


def source_followed(spec: Json) -> tuple[str, str] | None:
    """None for a pinned set, which moves with no other."""
    source = spec["sourceRef"]
    return None if spec.get("pinnedRevision") else (source["kind"], source["name"])


class Siblings:
    def __init__(self, mgr: Manager) -> None:
        self._mgr, self._following = mgr, False
        self._namespaces: dict[str, dict[_Rest | None, dict[Key, Json]]] = {}

    def unsettled(self, namespace: str, spec: Json, revision: str) -> Iterator[Json]:
        """All but those at rest, unless at another revision of the source that `spec` follows.

        Those that are likely to get there last come first, so that whoever waits for one of them
        is not passed on to each of the others in turn.
        """
        self._follow()
        groups, source = self._namespaces.get(namespace, {}), source_followed(spec)
        for rest, sets in groups.items():
            if rest and source and rest.source == source and rest.revision != revision:
                yield from reversed(sets.values())
        yield from reversed(groups.get(None, {}).values())

    def _follow(self) -> None:
        if not self._following:
            self._following, informer = True, self._mgr.cache.informers[MANIFEST_SET.kind]
            informer.listeners.append(self._index)
            for key, obj in informer.objects.items():
                self._index(WatchEvent(key, None, obj))

    def _index(self, change: WatchEvent) -> None:
        key = change.key
        groups = self._namespaces.setdefault(key.namespace, {})
        if change.old:
            del groups[rest := _rest_of(change.old)][key]
            if not groups[rest]:
                del groups[rest]
        if change.new:
            groups.setdefault(_rest_of(change.new), {})[key] = change.new
        if not groups:
            del self._namespaces[key.namespace]


def _rest_of(obj: Json) -> _Rest | None:
    status, source = obj.get("status") or {}, source_followed(obj["spec"])
    if "applied" not in status:
        return None
    if source is None:
        return _Rest(None, "")
    revision = status.get("renderedRevision")
    unwritten = any(each.get("unwritten") for each in status.get("inventory", ()))
    if unwritten or not is_current(obj) or status.get("lastAppliedRevision") != revision:
        return None
    return _Rest(source, revision or "")
