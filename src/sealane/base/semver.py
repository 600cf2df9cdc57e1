"""Version ranges in the dialect of Flux and Helm, which is that of Masterminds/semver."""

import re
from collections.abc import Callable, Iterable

from semantic_version import Version

from sealane.base.errors import TerminalError

_LONGEST = 512
_PART = r"(?:[0-9]+|[xX*])"
_BOUND = rf"v?({_PART}(?:\.{_PART}){{0,2}})(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?"
_TERM = re.compile(rf"(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*{_BOUND}(?:\s*,\s*|\s+|$)")
_VERSION_CHARACTERS = re.compile(r"[0-9A-Za-z.+-]+")
_LOOSE = re.compile(r"v?([0-9]+(?:\.[0-9]+){0,2})(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_HYPHEN = re.compile(r"([^\s,]+)\s+-\s+([^\s,]+)")

_Test = Callable[[Version], bool]


def parse_version(text: str) -> Version | None:
    """Parses a name such as `v1.2.3`, and drops its build metadata."""
    if not _VERSION_CHARACTERS.fullmatch(text):  # The library also accepts non-ASCII digits.
        return None
    try:
        return Version(text.removeprefix("v")).truncate("prerelease")
    except ValueError:
        return None


def parse_loose_version(text: str) -> Version | None:
    """Parses a chart's version as Helm does, which also accepts `v1`, `1.1` and `2026.01.5`."""
    if len(text) > _LONGEST or not (match := _LOOSE.fullmatch(text)):
        return None
    numbers, prerelease, build = match.groups("")
    return parse_version(f"{_padded(_leading_numbers(numbers))}{prerelease}{build}")


class VersionRange:
    """Constraints joined by `||`. Each matches pre-releases only if it mentions a pre-release."""

    def __init__(self, text: str, field: str = "semver") -> None:
        try:
            if len(text) > _LONGEST:
                raise ValueError(text)
            self._alternatives = [_alternative(part) for part in text.split("||")]
        except ValueError:
            raise TerminalError(
                f"{field}: {text[:80]!r} is not a version range;"
                " write one like '>=1.0.0 <2.0.0', '1.x', '~1.2' or '^1'"
            ) from None

    def __contains__(self, version: Version | None) -> bool:
        return version is not None and any(
            all(test(version) for test in tests) for tests in self._alternatives
        )

    def allows(self, name: str) -> bool:
        return parse_version(name) in self

    def highest(self, names: Iterable[str]) -> str | None:
        """Picks a git tag as Flux does. Names that are not strict versions are skipped."""
        allowed = [(version, name) for name in names if (version := parse_version(name)) in self]
        return max(allowed)[1] if allowed else None

    def highest_loose(self, names: Iterable[str]) -> str | None:
        """Picks a chart's version as Helm does. Of equal versions, the first wins."""
        allowed = [(v, name) for name in names if (v := parse_loose_version(name)) and v in self]
        return max(allowed, key=lambda pair: pair[0])[1] if allowed else None


def _alternative(text: str) -> list[_Test]:
    text = _HYPHEN.sub(r">=\1 <=\2", text).strip()
    tests: list[_Test] = []
    position, prereleases = 0, False
    while position < len(text) or not tests:
        if not (term := _TERM.match(text, position)):
            raise ValueError(text)
        operator, numbers, prerelease = term.groups("")
        tests.append(_comparison(operator, _leading_numbers(numbers), prerelease))
        position, prereleases = term.end(), prereleases or bool(prerelease)
    return tests if prereleases else [*tests, lambda version: not version.prerelease]


def _leading_numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.split(r"[xX*]", text)[0].split(".") if part)


def _padded(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, (*numbers, 0, 0, 0)[:3]))


def _comparison(operator: str, given: tuple[int, ...], prerelease: str) -> _Test:
    """A partial version, such as `1.2`, stands for all the versions that begin with it."""
    numbers = _padded(given)
    lowest = Version(f"{numbers}-{prerelease}" if prerelease else numbers)

    def has_prefix(version: Version, length: int) -> bool:
        own = (version.major, version.minor, version.patch)
        return bool(version >= lowest) and own[:length] == given[:length]

    def equal(version: Version) -> bool:
        return bool(version == lowest) if len(given) == 3 else has_prefix(version, len(given))

    match operator:
        case "" | "=":
            return equal
        case "!=":
            return lambda version: not equal(version)
        case ">":
            return lambda version: version > lowest and not equal(version)
        case "<":
            return lambda version: version < lowest
        case ">=" | "=>":
            return lambda version: version >= lowest
        case "<=" | "=<":
            return lambda version: version < lowest or equal(version)
        case "^":
            fixed = next((place + 1 for place, part in enumerate(given) if part), len(given))
            return lambda version: has_prefix(version, fixed)
        case _:
            fixed = 0 if given == (0, 0, 0) else min(len(given), 2)
            return lambda version: has_prefix(version, fixed)
