"""Parses the objects that a command line names, in any of kubectl's spellings."""

from collections.abc import Sequence

import click

from sealane.api.kinds import Kind
from sealane.base.text import suggest
from sealane.registry import KINDS, find_kind
from sealane.service.queries.get import Target


def parse_targets(words: Sequence[str]) -> list[Target]:
    """Parse `KIND`, `KIND,KIND`, `KIND/NAME` and `KIND NAME...`. No word means every kind."""
    if words and not any(map(_names_kinds, words[1:])) and "/" not in words[0]:
        names: list[str | None] = [*words[1:]] or [None]
        return [Target(kind, name) for kind in _kinds(words[0]) for name in names]
    targets = []
    for word in words or ["all"]:
        kinds, slash, name = word.partition("/")
        if slash and not name:
            raise click.UsageError(f"{word!r} lacks a name: write KIND/NAME")
        targets += [Target(kind, name or None) for kind in _kinds(kinds)]
    return targets


def parse_named(words: Sequence[str]) -> list[tuple[Kind, str]]:
    """Parse objects that must each have a name."""
    targets = parse_targets(words) if words else []
    if not all(target.name for target in targets):
        raise click.UsageError("name an object as KIND/NAME")
    return list(dict.fromkeys((target.kind, target.name or "") for target in targets))


def parse_one(words: Sequence[str]) -> tuple[Kind, str]:
    first, *more = parse_named(words)
    if more:
        raise click.UsageError("name one object")
    return first


def _names_kinds(word: str) -> bool:
    """A singular, as in `get gitsource cluster`, is taken as an object's name and not a kind."""
    return "/" in word or any(word == kind.plural for kind in KINDS)


def _kinds(word: str) -> list[Kind]:
    kinds: list[Kind] = []
    for name in word.split(","):
        if kind := find_kind(name):
            kinds.append(kind)
        elif category := [kind for kind in KINDS if name == "all" or name in kind.categories]:
            kinds += category
        else:
            plurals = [kind.plural for kind in KINDS]
            short = [each for kind in KINDS for each in kind.short_names]
            hint = suggest(name, plurals + short) or f"; it has {', '.join(plurals)}"
            raise click.UsageError(f"Sealane has no kind {name!r}{hint}")
    return kinds
