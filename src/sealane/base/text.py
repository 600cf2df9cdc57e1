"""Small pieces of messages."""

import difflib
from collections.abc import Iterable, Mapping


def some(names: Iterable[object], most: int = 3, longest: int = 80) -> str:
    """The first few, and a count of the rest."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(str(name)[:longest] for name in listed[:most]) + rest


def suggest(word: str, names: Iterable[str]) -> str:
    """`; did you mean X?`, or nothing."""
    spellings = {name.lower(): name for name in names}
    near = difflib.get_close_matches(word[:100].lower(), spellings, n=1)
    return f"; did you mean {spellings[near[0]]}?" if near else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def name_first(troubles: Mapping[str, str]) -> str:
    """The first cluster with its trouble, and the names of a few more."""
    if not troubles:
        return ""
    first, *rest = sorted(troubles)
    return f"cluster {first}: {troubles[first]}" + (f" (also {some(rest)})" if rest else "")
