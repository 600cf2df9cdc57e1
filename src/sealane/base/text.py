"""Helpers that format parts of messages."""

import difflib
from collections.abc import Iterable, Mapping


def some(names: Iterable[object], most: int = 3, longest: int = 80) -> str:
    """Lists the first few names and counts the rest: `a, b, c and 2 more`."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(str(name)[:longest] for name in listed[:most]) + rest


def suggest(word: str, names: Iterable[str]) -> str:
    """Returns `; did you mean X?` for the closest name, or an empty string."""
    spellings = {name.lower(): name for name in names}
    near = difflib.get_close_matches(word[:100].lower(), spellings, n=1)
    return f"; did you mean {spellings[near[0]]}?" if near else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_problem(problems: Mapping[str, str]) -> str:
    """Describes the first cluster's problem, and names a few of the other clusters."""
    if not problems:
        return ""
    first, *rest = sorted(problems)
    return f"cluster {first}: {problems[first]}" + (f" (also {some(rest)})" if rest else "")
