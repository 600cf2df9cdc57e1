from datetime import date, datetime, timedelta

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from sealane.api.gates import Maintenance
from sealane.base.errors import TerminalError
from sealane.fleet.maintenance.calendar import ALWAYS, Calendar, Closure, calendar_of
from sealane.fleet.maintenance.recurrence import ANCHOR, parse_recurrence

SHUT = "its maintenance window is shut"
CHANGES = {"RELEASE", "CONTROL_PLANE_MINOR", "CONTROL_PLANE_PATCH", "NODE_MINOR", "NODE_PATCH"}


def at(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


def window(recurrence="FREQ=DAILY", start="02:00", duration="4h", zone="UTC"):
    return {"recurrence": recurrence, "start": start, "duration": duration, "timeZone": zone}


def exclusion(start, end, **more):
    return {"name": "sale", "start": f"{start}T00:00:00Z", "end": f"{end}T00:00:00Z", **more}


def calendar(*windows, exclusions=()):
    spec = {"windows": list(windows), "exclusions": list(exclusions)}
    return calendar_of(Maintenance.model_validate(spec))


def test_no_settings_mean_any_time_and_a_broken_calendar_means_never():
    assert calendar() is ALWAYS
    assert ALWAYS.closure(0) is None
    assert Calendar(error="it is unreadable").closure(0, "NODE_PATCH") == Closure(
        None, "it is unreadable"
    )


def test_equal_settings_share_a_calendar():
    assert calendar(window()) is calendar(window())
    assert calendar(window()) is not calendar(window(start="03:00"))


DUBLIN = window(start="01:30", duration="1h", zone="Europe/Dublin")
NIGHT = window("FREQ=WEEKLY;BYDAY=FR", "22:00")
WEEKEND = window("RRULE:FREQ=WEEKLY;BYDAY=SA", "0:00", "2d")
OPENINGS = {
    "before it": (window(), "2027-01-05T01:59:59", "2027-01-05T02:00"),
    "at its start": (window(), "2027-01-05T02:00", None),
    "at its end": (window(), "2027-01-05T06:00", "2027-01-06T02:00"),
    "over midnight": (NIGHT, "2027-01-09T01:00", None),
    "over the new year": (NIGHT, "2028-01-01T01:00", None),
    "on its second day": (WEEKEND, "2027-01-10T23:59", None),
    "after its second day": (WEEKEND, "2027-01-11T00:00", "2027-01-16T00:00"),
    "on the local weekday": (
        window("FREQ=WEEKLY;BYDAY=MO", zone="Pacific/Auckland"),
        "2027-01-09T00:00",
        "2027-01-10T13:00",
    ),
    "a skipped start moves on": (DUBLIN, "2027-03-28T00:00", "2027-03-28T01:30"),
    "summer time": (DUBLIN, "2027-03-28T02:30", "2027-03-29T00:30"),
    "a repeated start is the first": (DUBLIN, "2027-10-31T00:00", "2027-10-31T00:30"),
    "and not the second as well": (DUBLIN, "2027-10-31T01:30", "2027-11-01T01:30"),
    "length is elapsed time": (
        window(start="00:00", zone="Europe/Dublin"),
        "2027-03-28T03:59",
        None,
    ),
    "a leap day": (
        window("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29"),
        "2028-03-01T00:00",
        "2032-02-29T02:00",
    ),
    "plain and counted days add up": (
        window("FREQ=MONTHLY;BYDAY=MO,1SA"),
        "2027-01-01T00:00",
        "2027-01-02T02:00",
    ),
    "on UNTIL's day": (window("FREQ=DAILY;UNTIL=20270105"), "2027-01-05T03:00", None),
    "at UNTIL": (window("FREQ=DAILY;UNTIL=20270105T020000Z"), "2027-01-05T03:00", None),
}


@pytest.mark.parametrize(("spec", "now", "until"), OPENINGS.values(), ids=OPENINGS)
def test_says_when_the_window_next_opens(spec, now, until):
    assert calendar(spec).closure(at(now)) == (until and Closure(at(until), SHUT))


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=DAILY;INTERVAL=3",
        "FREQ=DAILY;BYDAY=MO,TU;BYMONTH=1,12",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU",
        "FREQ=WEEKLY;BYDAY=MO,WE,SA;BYSETPOS=2",
        "freq=monthly;byday=1sa,-1su,5fr;",
        "FREQ=MONTHLY;INTERVAL=5;BYMONTHDAY=31,-2",
        "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1,1,23",
        "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13",
        "FREQ=YEARLY;BYDAY=20MO,53FR,-53FR",
        "FREQ=YEARLY;INTERVAL=2;BYMONTH=3,11;BYDAY=2TU;BYSETPOS=-1",
    ],
)
def test_a_rule_names_the_days_that_it_would_if_begun_at_the_anchor(rule):
    whole = rrulestr(rule.rstrip(";"), dtstart=ANCHOR).xafter(datetime.fromisoformat("2024-12-31"))
    ours = list(parse_recurrence(rule).days(date(2025, 1, 1), 2029))
    assert ours
    assert ours == [next(whole).date() for _ in ours]
    assert next(whole).year > 2029


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=WEEKLY;BYDAY=MO;BYSETPOS=2",
        "FREQ=DAILY;INTERVAL=999999999999",
        "FREQ=DAILY;UNTIL=20270105T015959Z",
    ],
)
def test_a_rule_that_names_no_more_days_never_opens(rule):
    closure = calendar(window(rule)).closure(at("2027-01-05T00:00"))
    assert closure.until is None
    assert "next 8 years" in closure.why


def test_openings_that_exclusions_cover_are_skipped():
    sales = [exclusion("2027-01-06", "2027-01-08"), exclusion("2027-01-07", "2027-01-10")]
    subject = calendar(window(), exclusions=sales)
    opens = at("2027-01-10T02:00")
    assert subject.closure(at("2027-01-05T07:00")) == Closure(opens, SHUT)
    assert subject.closure(at("2027-01-06T03:00")) == Closure(opens, "exclusion sale is in force")


def test_an_exclusion_may_begin_and_end_inside_a_window():
    subject = calendar(
        window(start="22:00", duration="30h"), exclusions=[exclusion("2027-01-06", "2027-01-07")]
    )
    assert subject.closure(at("2027-01-05T23:00")) is None
    assert subject.closure(at("2027-01-06T00:00")).until == at("2027-01-07T00:00")


def test_an_exclusion_past_the_horizon_leaves_no_opening():
    subject = calendar(window(), exclusions=[exclusion("2027-01-01", "9999-12-31")])
    assert subject.closure(at("2027-01-05T03:00")).until is None


@pytest.mark.parametrize(
    ("scope", "held"),
    [
        ("NO_UPGRADES", CHANGES),
        ("NO_MINOR_UPGRADES", {"CONTROL_PLANE_MINOR", "NODE_MINOR"}),
        ("NO_MINOR_OR_NODE_UPGRADES", CHANGES - {"CONTROL_PLANE_PATCH", "RELEASE"}),
    ],
)
def test_a_scope_holds_only_its_changes(scope, held):
    subject = calendar(exclusions=[exclusion("2027-01-01", "2027-02-01", scope=scope)])
    assert {each for each in CHANGES if subject.closure(at("2027-01-05T00:00"), each)} == held


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 24 * 14), min_size=2, max_size=20))
def test_answers_are_right_in_whatever_order_time_is_asked(hours):
    subject = calendar(
        window(),
        window("FREQ=WEEKLY;BYDAY=SA", "05:00", "1d"),
        exclusions=[exclusion("2027-01-03", "2027-01-06")],
    )

    def is_open(moment):
        weekend = (moment - timedelta(hours=5)).weekday() == 5
        excluded = date(2027, 1, 3) <= moment.date() < date(2027, 1, 6)
        return (2 <= moment.hour < 6 or weekend) and not excluded

    for hour in hours:
        now = opens = datetime.fromisoformat("2026-12-28T00:00Z") + timedelta(hours=hour)
        while not is_open(opens):
            opens += timedelta(hours=1)
        closure = subject.closure(now.timestamp())
        assert (closure.until if closure else now.timestamp()) == opens.timestamp()
        assert bool(closure) != is_open(now)


@pytest.mark.parametrize(
    ("spec", "field", "cure"),
    [
        (window(zone="Europe/Dubln"), "timeZone", "IANA"),
        (window(zone="Europe"), "timeZone", "IANA"),
        (window(zone="../UTC"), "timeZone", "IANA"),
        (window(zone=""), "timeZone", "IANA"),
        (window(zone="localtime"), "timeZone", "IANA"),
        (window(duration="0"), "duration", "such as 4h"),
        (window(duration="999999d"), "duration", "such as 4h"),
        (window(""), "recurrence", "FREQ=DAILY"),
        (window("on tuesdays"), "recurrence", "FREQ=DAILY"),
        (window("FREQ=HOURLY"), "recurrence", "FREQ=DAILY"),
        (window("FREQ=DAILY;BYHOUR=1,2"), "recurrence", "`start`"),
        (window("FREQ=DAILY;COUNT=3"), "recurrence", "UNTIL"),
        (window("FREQ=DAILY;INTERVAL=0"), "recurrence", "1 or more"),
        (window("FREQ=DAILY;UNTIL=20271301"), "recurrence", "20271231"),
        (window("FREQ=DAILY;BYDAY=MO;BYDAY=TU"), "recurrence", "commas"),
        (window("FREQ=WEEKLY"), "recurrence", "BYDAY"),
        (window("FREQ=WEEKLY;BYDAY=TUE"), "recurrence", "MO, TU"),
        (window("FREQ=WEEKLY;BYDAY=1SA"), "recurrence", "MONTHLY"),
        (window("FREQ=MONTHLY"), "recurrence", "BYMONTHDAY"),
        (window("FREQ=MONTHLY;BYDAY=6SA"), "recurrence", "1 to 5"),
        (window("FREQ=MONTHLY;BYMONTHDAY=0"), "recurrence", "not 0"),
    ],
)
def test_a_bad_window_is_refused_with_its_field_and_a_fix(spec, field, cure):
    with pytest.raises(TerminalError) as caught:
        calendar(window(), spec)
    assert caught.value.message.startswith(f"spec.maintenance.windows[1].{field}: ")
    assert cure in caught.value.message


@pytest.mark.parametrize("end", ["2026-01-01T00:00:00Z", "2028-01-01T00:00:00", "soon"])
def test_a_bad_exclusion_is_refused_with_its_field(end):
    with pytest.raises(TerminalError, match=r"^spec\.maintenance\.exclusions\[0\]\.end: "):
        calendar(exclusions=[{"start": "2027-01-01T00:00:00Z", "end": end}])
