"""The time of a simulated world, which jumps from one thing that is due to the next."""

import heapq
import itertools

EPOCH = 1_800_000_000


class Timeline:
    def __init__(self):
        self.now = float(EPOCH)
        self._timers, self._order = [], itertools.count()

    def after(self, delay, action=None):
        heapq.heappush(self._timers, (self.now + delay, next(self._order), action))

    def next_timer(self):
        return self._timers[0][0] if self._timers else None

    def move_to(self, time):
        self.now = time
        while self._timers and self._timers[0][0] <= time:
            if action := heapq.heappop(self._timers)[2]:
                action()
