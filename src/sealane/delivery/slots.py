"""Who may run now: so many at once, first come first served, and one for each target."""

from collections.abc import Callable, Iterator

from sealane.kube.resources import Key


class Slots:
    def __init__(self, limit: int | None, wake: Callable[[Key], None]) -> None:
        self._limit, self._wake = limit, wake
        self._running: dict[Key, str] = {}
        self._waiting: dict[Key, str] = {}

    def __len__(self) -> int:
        return len(self._running)

    def take(self, key: Key, exclusive: str) -> bool:
        """If not, the object joins the line, and is woken when its turn comes."""
        if self._running.get(key) == exclusive:
            return True  # It goes straight from a plan to its run, so that the plan stays fresh.
        if key in self._running:
            self.release(key)
        moved = self._waiting.get(key, exclusive) != exclusive
        self._waiting[key] = exclusive
        if moved:
            for waiter in [each for each in self._next() if each != key]:
                self._wake(waiter)
        if key not in self._next():
            return False
        self.hold(key, exclusive)
        return True

    def hold(self, key: Key, exclusive: str) -> None:
        """For a run that is under way already, even beyond the limit."""
        self._waiting.pop(key, None)
        self._running[key] = exclusive

    def rival(self, exclusive: str) -> Key | None:
        return next(
            (key for key, name in self._running.items() if name and name == exclusive), None
        )

    def release(self, key: Key) -> None:
        """Gives up a slot, or a place in the line."""
        if key in self._running or key in self._waiting:
            self._running.pop(key, None)
            self._waiting.pop(key, None)
            for waiter in list(self._next()):
                self._wake(waiter)

    def _next(self) -> Iterator[Key]:
        free = len(self._waiting) if self._limit is None else self._limit - len(self._running)
        taken = set(self._running.values())
        for key, exclusive in self._waiting.items():
            if free <= 0:
                return
            if not exclusive or exclusive not in taken:
                taken.add(exclusive)
                free -= 1
                yield key
