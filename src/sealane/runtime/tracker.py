"""Tracks which object read which, so that a change enqueues exactly the objects it affects."""

from collections.abc import Callable

from sealane.base.key import Key


class ReadTracker:
    def __init__(self, enqueue: Callable[[Key], None]) -> None:
        self._enqueue = enqueue
        self._dependents: dict[Key, dict[Key, None]] = {}
        """An ordered set, so that every change enqueues the dependents in the same order."""
        self._reads: dict[Key, set[Key]] = {}
        self.on_unused: list[Callable[[Key], None]] = []
        """Called with a key when its last dependent stops tracking it."""

    def track(self, dependent: Key, key: Key) -> None:
        """Call this before reading, so that no change can fall between the two."""
        self._dependents.setdefault(key, {})[dependent] = None
        self._reads.setdefault(dependent, set()).add(key)

    def keep_only(self, dependent: Key, keys: set[Key]) -> None:
        for key in self._reads.pop(dependent, set()) - keys:
            del self._dependents[key][dependent]
            if not self._dependents[key]:
                del self._dependents[key]
                for listener in self.on_unused:
                    listener(key)
        for key in keys:
            self.track(dependent, key)

    def changed(self, key: Key) -> None:
        for dependent in self._dependents.get(key, ()):
            self._enqueue(dependent)

    def tracked(self, kind: str) -> list[Key]:
        return [key for key in self._dependents if key.kind == kind]
