"""When a change may start on a cluster: inside one of its windows, and outside its exclusions.

A window opens at a local time and lasts for elapsed time. As in RFC 5545, a start that the clocks
skip moves on by the length of the skip, and one that they repeat means the first of the two.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, tzinfo
from functools import lru_cache
from typing import Literal, get_args

from sealane.api.gates import Maintenance, Scope
from sealane.base.duration import parse_duration
from sealane.base.errors import FieldError
from sealane.fleet.maintenance.recurrence import Recurrence, parse_recurrence

Change = Literal[
    "RELEASE", "CONTROL_PLANE_MINOR", "CONTROL_PLANE_PATCH", "NODE_MINOR", "NODE_PATCH"
]

HORIZON_YEARS = 8
"""How many years after this one to search for an opening. Eight always include a leap day."""

_PATH = "spec.maintenance"
_DAY = 86400
_LONGEST_WINDOW_DAYS = 366
_CALENDARS_KEPT = 8192
_NEVER = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
_BLOCKED_CHANGES: dict[Scope, frozenset[Change]] = {
    "NO_UPGRADES": frozenset(get_args(Change)),
    "NO_MINOR_UPGRADES": frozenset({"CONTROL_PLANE_MINOR", "NODE_MINOR"}),
    "NO_MINOR_OR_NODE_UPGRADES": frozenset({"CONTROL_PLANE_MINOR", "NODE_MINOR", "NODE_PATCH"}),
}


@dataclass(frozen=True)
class Closure:
    """Why a change may not start now."""

    until: float | None
    """The next moment at which it may, in epoch seconds. None if not within the horizon."""
    why: str


@dataclass(frozen=True)
class Period:
    """An exclusion of a cluster, or a freeze of its sequence. Its end may be infinity."""

    why: str
    start: float
    end: float
    blocks: frozenset[Change] = _BLOCKED_CHANGES["NO_UPGRADES"]


@dataclass(frozen=True)
class _Window:
    recurrence: Recurrence
    start: time
    duration: float
    zone: tzinfo

    def opening(self, moment: float, last_year: int) -> float:
        """Return the start of the first opening that is not over at `moment`, or infinity."""
        earliest = datetime.fromtimestamp(moment - self.duration - _DAY, self.zone).date()
        for day in self.recurrence.days(earliest, last_year):
            opens = datetime.combine(day, self.start, self.zone)
            if self.recurrence.is_over(opens):
                break
            if opens.timestamp() + self.duration > moment:
                return opens.timestamp()
        return math.inf


@dataclass(frozen=True, eq=False)
class Calendar:
    """One cluster's windows and exclusions. Each range includes its start and excludes its end."""

    windows: tuple[_Window, ...] = ()
    exclusions: tuple[Period, ...] = ()
    error: str = ""
    """Why the settings are invalid. Then it never opens, since changes could come at any hour."""
    _cache: dict[Change, tuple[float, float, Closure | None]] = field(default_factory=dict)

    def closure(self, now: float, change: Change = "RELEASE") -> Closure | None:
        """Return why the change may not start now, or None if it may.

        Every decision calls this for every cluster, so a result is cached for as long as it holds.
        """
        cached = self._cache.get(change)
        if cached is None or not cached[0] <= now < cached[1]:
            cached = self._cache[change] = (now, *self._compute(now, change))
        return cached[2]

    def _compute(self, now: float, change: Change) -> tuple[float, Closure | None]:
        """Return when the result may next change, and the result."""
        if self.error:
            return math.inf, Closure(None, self.error)
        year = datetime.fromtimestamp(now, UTC).year
        last_year = year + HORIZON_YEARS
        exclusions = [each for each in self.exclusions if change in each.blocks]
        edges = [_new_year(year + 1)]  # The horizon moves then.
        edges += [edge for each in exclusions for edge in (each.start, each.end)]
        for window in self.windows:
            opens = window.opening(now, last_year)
            edges += [opens, opens + window.duration]
        expires = min(edge for edge in edges if edge > now)

        until = self._next_opening(now, exclusions, last_year)
        if until == now:
            return expires, None
        why = "its maintenance window is shut"
        if exclusion := _active_exclusion(exclusions, now):
            why = exclusion.why
        if until is None and not any(e.start <= now and e.end == math.inf for e in exclusions):
            why += f", and no window lets a change start in the next {HORIZON_YEARS} years"
        return expires, Closure(until, why)

    def _next_opening(
        self, moment: float, exclusions: list[Period], last_year: int
    ) -> float | None:
        """Each iteration skips an exclusion or jumps to a window, so there are few."""
        while True:
            if exclusion := _active_exclusion(exclusions, moment):
                if (moment := exclusion.end) == math.inf:
                    return None
                continue
            if not self.windows:
                return moment
            if moment >= _new_year(last_year + 1):
                return None
            opens = min(window.opening(moment, last_year) for window in self.windows)
            if opens <= moment:
                return moment
            moment = opens


ALWAYS = Calendar()


def calendar_of(maintenance: Maintenance) -> Calendar:
    """Equal settings return the same object, so that clusters share its cache."""
    if not maintenance.windows and not maintenance.exclusions:
        return ALWAYS
    return _calendar(
        tuple((w.recurrence, w.start, w.duration, w.time_zone) for w in maintenance.windows),
        tuple((e.name, e.start, e.end, e.scope) for e in maintenance.exclusions),
    )


@lru_cache(maxsize=_CALENDARS_KEPT)
def _calendar(
    windows: tuple[tuple[str, str, str, str], ...],
    exclusions: tuple[tuple[str, str, str, Scope], ...],
) -> Calendar:
    return Calendar(
        tuple(_window(f"{_PATH}.windows[{index}]", *each) for index, each in enumerate(windows)),
        tuple(_exclusion(index, *each) for index, each in enumerate(exclusions)),
    )


@lru_cache(maxsize=_CALENDARS_KEPT)
def with_freezes(calendar: Calendar, freezes: tuple[Period, ...]) -> Calendar:
    return Calendar(calendar.windows, (*calendar.exclusions, *freezes), calendar.error)


def _window(path: str, recurrence: str, start: str, duration: str, zone: str) -> _Window:
    with _field_errors(f"{path}.recurrence"):
        rule = parse_recurrence(recurrence)
    with _field_errors(f"{path}.duration"):
        seconds = parse_duration(duration)
        if not 1 <= seconds <= _LONGEST_WINDOW_DAYS * _DAY:
            raise ValueError(f"give a length from 1s to {_LONGEST_WINDOW_DAYS}d, such as 4h")
    hour, minute = start.split(":")
    with _field_errors(f"{path}.timeZone"):
        return _Window(rule, time(int(hour), int(minute)), seconds, _zone(zone))


def _exclusion(index: int, name: str, start: str, end: str, scope: Scope) -> Period:
    why = f"exclusion {name or f'{start} to {end}'} is in force"
    return exclusion_period(f"{_PATH}.exclusions[{index}]", why, start, end, scope)


def exclusion_period(path: str, why: str, start: str, end: str, scope: Scope) -> Period:
    with _field_errors(f"{path}.start"):
        begins = parse_moment(start)
    with _field_errors(f"{path}.end"):
        ends = parse_moment(end)
        if ends <= begins:
            raise ValueError(f"{end} is not after the start, {start}: give a later time")
    return Period(why, begins, as_end(ends), _BLOCKED_CHANGES[scope])


def as_end(moment: float) -> float:
    """People write 9999-12-31 for no end. Adding a soak or a zone's offset to it would overflow."""
    return math.inf if moment >= _NEVER else moment


@contextmanager
def _field_errors(path: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise FieldError(path, str(error)) from None


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    problem = ValueError(f"{name!r} is not a time zone: give an IANA name, such as Europe/Dublin")
    if name == "localtime":  # Some systems have it, and it would differ from host to host.
        raise problem
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise problem from None


def parse_moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            return moment.astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{text[:40]!r} is not a time with a zone: write it like 2027-11-20T00:00:00Z")


def _active_exclusion(exclusions: list[Period], moment: float) -> Period | None:
    """Return the exclusion that covers `moment`. Of several, the one that ends last."""
    covering = (each for each in exclusions if each.start <= moment < each.end)
    return max(covering, key=lambda each: each.end, default=None)


def _new_year(year: int) -> float:
    return datetime(year, 1, 1, tzinfo=UTC).timestamp()
