"""The judge's record of one rollout in one stage: how long it was watched, live and healthy."""

import math
from collections import Counter
from dataclasses import dataclass, field

from sealane.fleet.planner.model import HEALTHY, Connectivity, Verdict

_ROUNDING = 2
"""Status keeps whole seconds, so a cluster that came just after a soak's start may count."""


def is_well(world, cluster, number):
    return (
        cluster.number == number
        and cluster.child.phase in HEALTHY
        and cluster.connectivity is not Connectivity.DOWN
        and not (cluster.suspended or cluster.blind_since)
        and world.verdict(cluster) is Verdict.PASS
    )


@dataclass
class _Attempt:
    """A soak that could have started at `start`, and that nothing has broken since."""

    start: float
    last_write: float
    length: float
    """The shortest that the stage's soak has been since."""
    seconds: Counter = field(default_factory=Counter)
    """The healthy time that was watched, by the clusters on which other content was live."""
    confirmable: set = field(default_factory=set)
    """The clusters that a full look would have found well, at some moment since the end."""


class SoakRecord:
    """It gives the most credit that the rule allows, so the planner may always wait longer.

    Each method takes the stage's clusters and its `maxFailures` as they are now.
    """

    def __init__(self, number):
        self._number, self._attempts = number, []
        self.written_off = set()
        """Clusters that left, or failed within the budget. Nobody has to know what ran there."""

    def observe(self, world, members, budget, length):
        well = [c for c in members if is_well(world, c, self._number)]
        if len(members) - len(well) <= budget and any(c.deploys for c in well):
            last = max(c.child.written for c in world.clusters.values() if c.number == self._number)
            if not any(each.last_write == last for each in self._attempts):
                self._attempts.append(_Attempt(world.now, last, length))
        confirmable = {c.name for c in well if not (c.dead_unseen or c.never_confirms or c.revert)}
        for attempt in self._attempts:
            attempt.length = min(attempt.length, length)
            if attempt.seconds.total() >= attempt.length:
                attempt.confirmable |= confirmable
        for c in world.clusters.values():
            if c.revert and (c not in members or (budget and (c not in well or c.never_confirms))):
                self.written_off.add(c.name)

    def watch(self, world, members, budget, seconds):
        well = {c.name for c in members if is_well(world, c, self._number)}
        for attempt in self._attempts:
            if self._suffice(attempt, well, members, budget):
                reverted = (c.name for c in self._soaking(attempt, members) if c.revert)
                attempt.seconds[frozenset(reverted)] += seconds

    def break_by(self, unhealthy, members, budget):
        """`unhealthy` says, by cluster, when it was last seen to be so."""
        self._attempts = [
            each for each in self._attempts if not self._breaks(each, unhealthy, members, budget)
        ]

    def is_complete(self, world, unhealthy, members, budget):
        well = {c.name for c in members if is_well(world, c, self._number)}
        return any(
            sum(n for names, n in each.seconds.items() if names <= self.written_off) >= each.length
            and self._suffice(each, well & each.confirmable, members, budget)
            and not self._breaks(each, unhealthy, members, budget)
            for each in self._attempts
        )

    def _soaking(self, attempt, members, slack=0):
        latest = attempt.start + slack
        return [c for c in members if c.number == self._number and c.child.written <= latest]

    def _suffice(self, attempt, good, members, budget):
        bad = sum(c.name not in good for c in self._soaking(attempt, members))
        testing = self._soaking(attempt, members, _ROUNDING)
        return bad <= budget and any(c.deploys and c.name in good for c in testing)

    def _breaks(self, attempt, unhealthy, members, budget):
        times = [unhealthy.get(c.name, -math.inf) for c in self._soaking(attempt, members)]
        return attempt.length and sum(time > attempt.start for time in times) > budget
