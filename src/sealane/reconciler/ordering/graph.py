"""Which deployables depend on which, across all kinds."""

from collections.abc import Sequence

from sealane.base.key import Key


class DependencyGraph:
    def __init__(self) -> None:
        self._needs: dict[Key, Sequence[Key]] = {}
        self._needed_by: dict[Key, set[Key]] = {}

    def set(self, key: Key, needs: Sequence[Key]) -> None:
        for old in self._needs.pop(key, ()):
            self._needed_by[old].discard(key)
            if not self._needed_by[old]:
                del self._needed_by[old]
        if needs:
            self._needs[key] = list(dict.fromkeys(needs))
        for needed in needs:
            self._needed_by.setdefault(needed, set()).add(key)

    def needs(self, key: Key) -> Sequence[Key]:
        return self._needs.get(key, ())

    def is_needed(self, key: Key) -> bool:
        return key in self._needed_by

    def dependents(self, key: Key) -> list[Key]:
        return sorted(self._needed_by.get(key, ()))

    def shortest_path(self, start: Key, end: Key) -> list[Key]:
        """Return a shortest chain of dependencies from `start` to `end`, or an empty list.

        If the two are the same, the chain is a cycle.
        """
        came_from: dict[Key, Key] = {}
        frontier = [start]
        for key in frontier:
            for needed in self._needs.get(key, ()):
                if needed == end:
                    chain = [end, key]
                    while chain[-1] != start:
                        chain.append(came_from[chain[-1]])
                    return chain[::-1]
                if needed not in came_from:
                    came_from[needed] = key
                    frontier.append(needed)
        return []
