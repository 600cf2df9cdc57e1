"""The days that an RFC 5545 rule names.

A window has no first day, which the RFC takes for granted. So a rule must name its days itself,
COUNT is refused, and INTERVAL counts from the day, week, month or year of `ANCHOR`.

dateutil searches to the year 9999 for a day that never comes, whatever end it is given. It is
therefore asked about one year at a time, and what spans years is worked out here.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, date, datetime
from functools import lru_cache
from itertools import groupby

ANCHOR = date(2024, 1, 1)
"""A Monday, so that it begins a week, a month and a year."""

_FREQUENCIES = ("DAILY", "WEEKLY", "MONTHLY", "YEARLY")
_PARTS = ("FREQ", "INTERVAL", "BYDAY", "BYMONTHDAY", "BYMONTH", "BYSETPOS", "UNTIL", "WKST")
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_HINTS = {
    "COUNT": "a window has no first day to count from, so end it with UNTIL=20271231",
    **dict.fromkeys(("BYHOUR", "BYMINUTE", "BYSECOND"), "give the time of day in `start`"),
}


@dataclass(frozen=True)
class Recurrence:
    frequency: str
    interval: int
    weekdays: tuple[tuple[int, int | None], ...]
    """Each with its place in the month or year, if it has one: `1SA` is (5, 1)."""
    month_days: tuple[int, ...]
    months: tuple[int, ...]
    positions: tuple[int, ...]
    week_start: int
    until: datetime | None
    """Without a zone, it is local time."""

    def days(self, first: date, last_year: int) -> Iterator[date]:
        """Yield the days in order. UNTIL needs the time of day, so `is_over` applies it."""
        for year in range(first.year, last_year + 1):
            days = _days_of(self, year)
            yield from days[bisect_left(days, first) :]

    def is_over(self, start: datetime) -> bool:
        if self.until is None:
            return False
        return (start if self.until.tzinfo else start.replace(tzinfo=None)) > self.until

    def period(self, day: date) -> int:
        """Return how many days, weeks, months or years `day` is after `ANCHOR`."""
        match self.frequency:
            case "DAILY":
                return (day - ANCHOR).days
            case "WEEKLY":
                return ((day - ANCHOR).days + -self.week_start % 7) // 7
            case "MONTHLY":
                return (day.year - ANCHOR.year) * 12 + day.month - 1
            case _:
                return day.year - ANCHOR.year


@lru_cache(maxsize=2048)
def _days_of(rule: Recurrence, year: int) -> tuple[date, ...]:
    counts_in_weeks = rule.positions and rule.frequency == "WEEKLY"  # They cross the new year.
    years = (year - 1, year, year + 1) if counts_in_weeks else (year,)
    candidates = [day for each in years for day in _candidates(rule, each)]
    chosen = set[date]()
    for period, group in groupby(candidates, rule.period):
        if period % rule.interval == 0:
            days = list(group)
            places = [at - 1 if at > 0 else at for at in rule.positions if abs(at) <= len(days)]
            chosen.update([days[place] for place in places] if rule.positions else days)
    return tuple(sorted(day for day in chosen if day.year == year))


def _candidates(rule: Recurrence, year: int) -> list[date]:
    """Return the days of one year that BYDAY, BYMONTHDAY and BYMONTH allow."""
    from dateutil import rrule

    named = rule.weekdays or tuple((day, None) for day in range(7))
    # In one list, dateutil would take `MO,1SA` for the days that are both.
    every = [rrule.weekday(day) for day, place in named if not place]
    placed = [rrule.weekday(day, place) for day, place in named if place]
    found = {
        moment.date()
        for weekdays in (every, placed)
        if weekdays
        for moment in rrule.rrule(
            rrule.YEARLY,
            dtstart=date(year, 1, 1),
            interval=MAXYEAR,  # There is no second year to search.
            byweekday=weekdays,
            bymonthday=rule.month_days or None,
            bymonth=rule.months or (range(1, 13) if rule.frequency == "MONTHLY" else None),
        )
    }
    return sorted(found)


@lru_cache(maxsize=1024)
def parse_recurrence(text: str) -> Recurrence:
    """Raises ValueError with the cause and the fix."""
    parts = _split(text)
    frequency = parts.get("FREQ", "")
    if frequency not in _FREQUENCIES:
        raise ValueError("give FREQ as DAILY, WEEKLY, MONTHLY or YEARLY, such as FREQ=DAILY")
    if frequency == "WEEKLY" and "BYDAY" not in parts:
        raise ValueError("it does not say which days of the week: add them, such as BYDAY=SA,SU")
    if frequency != "DAILY" and not parts.keys() & {"BYDAY", "BYMONTHDAY"}:
        raise ValueError("it does not say which days: add them, such as BYDAY=1SA or BYMONTHDAY=15")
    interval = parts.get("INTERVAL", "1")
    if not re.fullmatch("[0-9]+", interval) or not int(interval):
        raise ValueError(f"INTERVAL={interval} is not valid: give a whole number, 1 or more")
    week_start = parts.get("WKST", "MO")
    if week_start not in _WEEKDAYS:
        raise ValueError(f"WKST={week_start} is not valid: give one of {', '.join(_WEEKDAYS)}")
    return Recurrence(
        frequency=frequency,
        interval=int(interval),
        weekdays=tuple(_weekday(each, parts) for each in _items(parts, "BYDAY")),
        month_days=_numbers(parts, "BYMONTHDAY", -31, 31),
        months=_numbers(parts, "BYMONTH", 1, 12),
        positions=_numbers(parts, "BYSETPOS", -366, 366),
        week_start=_WEEKDAYS.index(week_start),
        until=_until(parts["UNTIL"]) if "UNTIL" in parts else None,
    )


def _split(text: str) -> dict[str, str]:
    parts = dict[str, str]()
    for part in filter(None, text.strip().upper().removeprefix("RRULE:").split(";")):
        name, _, value = (each.strip() for each in part.partition("="))
        if name not in _PARTS:
            hint = _HINTS.get(name, f"write a rule of {', '.join(_PARTS)}, such as FREQ=DAILY")
            raise ValueError(f"{name[:40]!r} is not supported: {hint}")
        if name in parts:
            raise ValueError(f"{name} is given twice: give it once, with commas between its values")
        parts[name] = value
    return parts


def _items(parts: dict[str, str], name: str) -> list[str]:
    return [each.strip() for each in parts[name].split(",")] if name in parts else []


def _numbers(parts: dict[str, str], name: str, low: int, high: int) -> tuple[int, ...]:
    items = _items(parts, name)
    for item in items:
        if not re.fullmatch("[+-]?[0-9]+", item) or not int(item) or not low <= int(item) <= high:
            raise ValueError(f"{name}={item} is not valid: give {low} to {high}, and not 0")
    return tuple(map(int, items))


def _weekday(item: str, parts: dict[str, str]) -> tuple[int, int | None]:
    found = re.fullmatch(f"([+-]?[0-9]+)?({'|'.join(_WEEKDAYS)})", item)
    if not found:
        raise ValueError(f"BYDAY={item} is not valid: give days from {', '.join(_WEEKDAYS)}")
    day = _WEEKDAYS.index(found[2])
    if found[1] is None:
        return day, None
    if parts["FREQ"] in ("DAILY", "WEEKLY"):
        raise ValueError(f"BYDAY={item} counts within a month or a year: use FREQ=MONTHLY")
    most = 5 if parts["FREQ"] == "MONTHLY" or "BYMONTH" in parts else 53
    if not 1 <= abs(int(found[1])) <= most:
        raise ValueError(f"BYDAY={item} is not valid: count from 1 to {most}, or back from -1")
    return day, int(found[1])


def _until(text: str) -> datetime:
    """A date with no time includes the whole of that local day."""
    try:
        if found := re.fullmatch("([0-9]{8})(?:(T[0-9]{6})(Z)?)?", text):
            moment = datetime.fromisoformat(found[1] + (found[2] or "T235959"))
            return moment.replace(tzinfo=UTC if found[3] else None)
    except ValueError:
        pass
    raise ValueError(f"UNTIL={text} is not valid: write it like 20271231 or 20271231T235959Z")
