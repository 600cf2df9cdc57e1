"""The names that `--source` accepts: NAME, KIND/NAME, NAMESPACE/KIND/NAME, or a URL.

A repository that a spec names by URL is a key with no kind, and the URL as its name.
"""

from collections.abc import Iterable

from sealane.base.key import Key


def is_named(source: Key, name: str) -> bool:
    return name == source.name or name.lower() in map(str.lower, _names(source)[1:])


def unique_names(sources: Iterable[Key]) -> list[str]:
    """Return the shortest name of each source that matches none of the others."""
    distinct = set(sources)

    def shortest(source: Key) -> str:
        others = distinct - {source}
        unique = (n for n in _names(source) if not any(is_named(each, n) for each in others))
        return next(unique, _names(source)[-1])

    return sorted(map(shortest, distinct))


def _names(source: Key) -> list[str]:
    qualified = [f"{source.kind}/{source.name}", f"{source.namespace}/{source.kind}/{source.name}"]
    return [source.name, *qualified] if source.kind else [source.name]
