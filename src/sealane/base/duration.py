"""Durations as Go writes them (`90s`, `1h30m`, `1.5h`), and in days (`2d`)."""

import re

_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "\u03bcs": 1e-6,  # The Greek letter, which Go takes as well as the micro sign.
    "ms": 1e-3,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86400,
}
_PART = r"([0-9]{1,12}(\.[0-9]{0,12})?|\.[0-9]{1,12})" + "(ns|us|µs|\u03bcs|ms|s|m|h|d)"
PATTERN = rf"^(0|({_PART}){{1,8}})$"


def parse_duration(text: str) -> float:
    """Returns the duration in seconds."""
    if not re.fullmatch(PATTERN, text):
        raise ValueError(f"{text[:40]!r} is not a duration: write it like 90s, 1h30m or 2d")
    return sum((float(number) * _SECONDS[unit] for number, _, unit in re.findall(_PART, text)), 0.0)


def format_duration(seconds: float) -> str:
    """Formats a duration in its two largest units, such as `1h30m`."""
    rest, parts = int(max(seconds, 0)), list[str]()
    for unit in "dhms":
        count, rest = divmod(rest, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
