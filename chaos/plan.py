"""What a seed decides: which fault strikes when, and which commit comes when. No I/O."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

T = TypeVar("T")


class Fault(StrEnum):
    KILL_OPERATOR = "kill the leader"
    KILL_ALL = "kill the leader with its children"
    FREEZE_LEADER = "freeze the leader"
    STOP_LEADER = "stop the leader"
    KILL_CHILD = "kill a child"
    RESTART_HUB = "restart the hub"
    RESTART_EAST = "restart member east"
    RESTART_WEST = "restart member west"
    CUT_GIT = "cut git off"
    CUT_AWS = "cut AWS off"
    FILL_DISK = "fill the disk"
    WIPE_CACHE = "wipe the cache"
    CLOCK_AHEAD = "step the clock forwards"
    CLOCK_BACK = "step the clock back"


class Edit(StrEnum):
    CHANGE = "change"
    ADD = "add"
    REMOVE = "remove"
    BREAK = "break"
    REMAKE = "remake"


class Refactoring(StrEnum):
    RENAME = "rename a set"
    MOVE = "move a claim to a chart and back"
    REMOVE = "remove what holds data"
    ROLL_BACK = "roll back a new claim"


FLEET = "web"
APPS = {
    **dict.fromkeys(("stack-a", "stack-b"), "Stack"),
    **dict.fromkeys(("cfn-a", "cfn-b"), "CloudFormationStack"),
    **dict.fromkeys(("set-a", "set-b"), "ManifestSet"),
    **dict.fromkeys(("chart-a", "chart-b"), "ChartRelease"),
    FLEET: "FleetRelease",
}
LEADER_FAULTS = (Fault.KILL_OPERATOR, Fault.KILL_ALL, Fault.FREEZE_LEADER, Fault.STOP_LEADER)
OPERATOR_KILLS = (*LEADER_FAULTS, Fault.RESTART_HUB)
"""Each can end the leader's life. Without the hub, it cannot renew its Lease."""
KILLS_END = 0.75
"""After this part of the run the leader is spared, so that one life's memory can be watched."""
_FAULT_GAP, _COMMIT_GAP, _REFACTORING_GAP = 25.0, 15.0, 120.0
_EDITS = (*Edit, Edit.CHANGE, Edit.ADD, Edit.REMOVE)


@dataclass(frozen=True)
class Strike:
    at: float
    fault: Fault
    lasts: float
    seed: int
    """For the fault's own choices, which so do not depend on the order in which others end."""


@dataclass(frozen=True)
class Push:
    at: float
    app: str
    edit: Edit


@dataclass(frozen=True)
class Plan:
    seed: int
    seconds: float
    soak: int
    strikes: Sequence[Strike]
    pushes: Sequence[Push]
    refactorings: Mapping[Refactoring, Sequence[float]]
    """When each is due. One that is due while the last of its kind is under way is left out."""
    rollbacks: Sequence[float]
    """Likewise, for the rollbacks across stages."""
    upgrade_at: float
    upgrade_step: float
    lease: int


def make_plan(seed: int, seconds: float, pace: float | None = None) -> Plan:
    """A short run is denser, and any run has room for a whole deck of faults."""
    pace = pace or max(1.0, 375 / seconds)
    chance = random.Random(seed)
    gap = min(_FAULT_GAP / pace, seconds * KILLS_END / len(Fault))
    strikes = [
        Strike(at, fault, gap * chance.uniform(0.3, 1.2), chance.getrandbits(32))
        for at, fault in zip(_moments(chance, gap, seconds), _deal(chance, [*Fault]), strict=False)
        if at <= seconds * KILLS_END or fault not in OPERATOR_KILLS
    ]
    moments = _moments(chance, _COMMIT_GAP / pace, seconds)
    hands = zip(moments, _deal(chance, [*APPS, FLEET]), _deal(chance, _EDITS), strict=False)
    pushes = [
        Push(at, app, Edit.CHANGE if (app, edit) == (FLEET, Edit.REMAKE) else edit)
        for at, app, edit in hands
    ]
    upgrade_step, gap = gap, min(_REFACTORING_GAP / pace, seconds)
    refactorings = {each: [*_moments(chance, gap, seconds)] for each in Refactoring}
    soak, lease = (3, 8) if pace > 1 else (6, 20)
    return Plan(
        seed,
        seconds,
        soak,
        strikes,
        pushes,
        refactorings,
        rollbacks=[*_moments(chance, gap, seconds)],
        upgrade_at=chance.uniform(0, seconds / 3),
        upgrade_step=upgrade_step,
        lease=lease,
    )


def _moments(chance: random.Random, gap: float, end: float) -> Iterator[float]:
    """One in each gap."""
    moments = (gap * (n + chance.random()) for n in itertools.count())
    return itertools.takewhile(lambda at: at < end, moments)


def _deal(chance: random.Random, deck: Sequence[T]) -> Iterator[T]:
    while True:
        yield from chance.sample(deck, len(deck))
