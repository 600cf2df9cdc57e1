"""Who read what, so that a change wakes exactly the objects that it concerns."""

from collections.abc import Callable

from sealane.base.key import Key


class Tracker:
    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._readers: dict[Key, dict[Key, None]] = {}
        """In the order in which they came, so that every change wakes them in the same."""
        self._reads: dict[Key, set[Key]] = {}
        self.on_unused: list[Callable[[Key], None]] = []

    def track(self, reader: Key, key: Key) -> None:
        """Call it before reading, so that no change can fall between the two."""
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
            self._wake(reader)

    def tracked(self, kind: str) -> list[Key]:
        return [key for key in self._readers if key.kind == kind]
