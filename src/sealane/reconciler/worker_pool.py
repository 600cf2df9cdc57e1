"""Who may run now: so many at once, one for each target, and namespaces in turn."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterator

from sealane.base.key import Key


class WorkerPool:
    """A free slot goes to the namespace that has the fewest, and there to the first in line."""

    def __init__(
        self, limit: int | None, wake: Callable[[Key], None], per_namespace: int | None = None
    ) -> None:
        self._limit, self._wake, self._per_namespace = limit, wake, per_namespace
        self._running: dict[Key, str] = {}
        self._lines: dict[str, dict[Key, str]] = {}
        self._turns: dict[str, int] = {}
        self._clock = itertools.count()
        self._called: set[Key] = set()

    def __len__(self) -> int:
        return len(self._running)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    def take(self, key: Key, exclusive: str, *, first: bool = False) -> bool:
        """If not, the object joins the line, and is woken when its turn comes.

        With `first` it waits for no worker, but still for a run on the same target.
        """
        if self._running.get(key) == exclusive:
            return True  # It goes straight from a plan to its run, so that the plan stays fresh.
        self._running.pop(key, None)
        if key.namespace not in self._lines:
            self._lines[key.namespace], self._turns[key.namespace] = {}, next(self._clock)
        self._lines[key.namespace][key] = exclusive
        self._called.discard(key)
        if taken := (first and not self.rival(exclusive)) or key in self._next():
            self.hold(key, exclusive)
        self._call()
        return taken

    def hold(self, key: Key, exclusive: str) -> None:
        """For a run that is under way already, even beyond the limit."""
        self._leave_line(key)
        self._running[key] = exclusive
        if key.namespace in self._turns:
            self._turns[key.namespace] = next(self._clock)

    def rival(self, exclusive: str) -> Key | None:
        return next(
            (key for key, name in self._running.items() if name and name == exclusive), None
        )

    def release(self, key: Key) -> None:
        """Gives up a slot, or a place in the line."""
        if key in self._running or key in self._lines.get(key.namespace, ()):
            self._running.pop(key, None)
            self._leave_line(key)
            self._call()

    def _leave_line(self, key: Key) -> None:
        self._called.discard(key)
        line = self._lines.get(key.namespace, {})
        if line.pop(key, None) is not None and not line:
            del self._lines[key.namespace], self._turns[key.namespace]

    def _call(self) -> None:
        for waiter in [each for each in self._next() if each not in self._called]:
            self._called.add(waiter)
            self._wake(waiter)

    def _next(self) -> Iterator[Key]:
        free = self.waiting if self._limit is None else self._limit - len(self._running)
        if free <= 0 or not self._lines:
            return
        taken, held = set(self._running.values()), Counter(key.namespace for key in self._running)
        lines = {namespace: iter(line.items()) for namespace, line in self._lines.items()}
        order = [(held[namespace], self._turns[namespace], namespace) for namespace in lines]
        heapq.heapify(order)
        while free and order:
            count, turn, namespace = heapq.heappop(order)
            if self._per_namespace and count >= self._per_namespace:
                return
            for key, exclusive in lines[namespace]:
                if not exclusive or exclusive not in taken:
                    taken.add(exclusive)
                    free -= 1
                    heapq.heappush(order, (count + 1, turn, namespace))
                    yield key
                    break
