"""Tracks which object read which, so that a change enqueues exactly the objects it affects."""

from collections.abc import Callable

from sealane.base.key import Key


class Tracker:
    def __init__(self, enqueue: Callable[[Key], None]) -> None:
        self._enqueue = enqueue
        self._readers: dict[Key, dict[Key, None]] = {}
        """An ordered set, so that every change enqueues the readers in the same order."""
        self._reads: dict[Key, set[Key]] = {}
        self.on_unused: list[Callable[[Key], None]] = []
        """Called with a key when its last reader stops tracking it."""

    def track(self, reader: Key, key: Key) -> None:
        """Call this before reading, so that no change can fall between the two."""
        self._readers.setdefault(key, {})[reader] = None
        self._reads.setdefault(reader, set()).add(key)

    def keep_only(self, reader: Key, keys: set[Key]) -> None:
        for key in self._reads.pop(reader, set()) - keys:
            del self._readers[key][reader]
            if not self._readers[key]:
                del self._readers[key]
                for listener in self.on_unused:
                    listener(key)
        for key in keys:
            self.track(reader, key)

    def changed(self, key: Key) -> None:
        for reader in self._readers.get(key, ()):
            self._enqueue(reader)

    def tracked(self, kind: str) -> list[Key]:
        return [key for key in self._readers if key.kind == kind]
