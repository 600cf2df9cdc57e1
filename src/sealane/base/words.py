"""Small pieces of messages."""

from collections.abc import Iterable, Mapping


def some(names: Iterable[object], most: int = 3, longest: int = 80) -> str:
    """The first few, and a count of the rest."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(str(name)[:longest] for name in listed[:most]) + rest


def name_first(troubles: Mapping[str, str]) -> str:
    """The first cluster with its trouble, and the names of a few more."""
    if not troubles:
        return ""
    first, *rest = sorted(troubles)
    return f"cluster {first}: {troubles[first]}" + (f" (also {some(rest)})" if rest else "")
