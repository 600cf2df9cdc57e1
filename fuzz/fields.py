"""The small languages of single fields."""

import math
import re
from datetime import date
from urllib.parse import quote

from sealane.base.duration import format_duration, parse_duration
from sealane.base.errors import TerminalError
from sealane.base.semver import VersionRange, parse_version
from sealane.fleet.maintenance.recurrence import parse_recurrence
from sealane.sources.git.address import parse_address

_VERSIONS = ("0.0.0", "0.1.2", "1.0.0-rc.1", "v1.0.0", "1.2.3+build", "1.10.0", "2.0.0", "latest")
_PASSWORD = "hunter2"


def durations(data: bytes) -> None:
    """A duration is finite and the sum of its parts, and its short form is a little below it."""
    text = data.decode(errors="surrogateescape")
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        assert "is not a duration" in str(error)
        return
    assert math.isfinite(seconds) and seconds >= 0
    parts = re.findall(r"[0-9.]+[^0-9.]*", text)
    assert math.isclose(sum(map(parse_duration, parts)), seconds)
    shown = parse_duration(format_duration(seconds))
    assert shown <= seconds * (1 + 1e-9) and seconds - shown <= max(1, seconds / 24)


def versions(data: bytes) -> None:
    """A version is what its name says. A range picks its highest, and `||` is a union."""
    text, _, name = data.decode(errors="surrogateescape").partition("\0")
    if (version := parse_version(name)) is not None:
        assert str(version) == name.removeprefix("v").partition("+")[0]
        assert len(name) > 500 or VersionRange(f"={name}").allows(name)
    try:
        wanted = VersionRange(text)
    except TerminalError:
        return
    names = (*_VERSIONS, name)
    allowed = [each for each in names if wanted.allows(each)]
    highest = wanted.highest(names)
    assert highest in (allowed or [None])
    assert not any(parse_version(each) > parse_version(highest) for each in allowed)
    alternatives = [VersionRange(part) for part in text.split("||")]
    assert allowed == [each for each in names if any(part.allows(each) for part in alternatives)]


def git_urls(data: bytes) -> None:
    """Nothing accepted reads as an option or a helper, and no password is shown or passed on."""
    text = data.decode(errors="surrogateescape")
    _check_address(text)
    if _PASSWORD in text.lower():
        return
    # As people paste a password: escaped, or not.
    for start in (quote(data, safe=""), text.replace("@", "")):
        for form in ("https://me:{}@git.test/a", "ssh://me:{}@git.test/a", "me:{}@git.test:a"):
            assert _PASSWORD not in _check_address(form.format(start + _PASSWORD))


def _check_address(text: str) -> str:
    """Gives all that may be shown of it."""
    try:
        address = parse_address(text)
    except TerminalError as error:
        return error.message
    url = address.url
    assert re.match(r"/|file:///|(https?|ssh|git)://[\w\[]|\w[\w.+@-]*@[^:]+:[^-]|\w.*@\[", url)
    assert not re.match(r"[\w+.-]*::", url) and not re.search(r"[\x00-\x1f\x7f]", url)
    assert not address.host.startswith("-")
    if len(url) <= 4096:
        again = parse_address(url)
        assert (again.url, again.host, again.port) == (url, address.host, address.port)
        assert not again.password
    return repr(address)


def recurrence(data: bytes) -> None:
    """An error names a fix. The days are in order, and fit each part of the rule."""
    try:
        rule = parse_recurrence(data[:256].decode(errors="surrogateescape"))
    except ValueError as error:
        assert re.search("give|write|add|use|end it|count from", str(error))
        return
    first = date(2027, 3, 1)
    days = list(rule.days(first, 2027))
    assert days == sorted(set(days))
    for day in days:
        assert day >= first and rule.period(day) % rule.interval == 0
        assert not rule.months or day.month in rule.months
        assert not rule.weekdays or day.weekday() in dict(rule.weekdays)
