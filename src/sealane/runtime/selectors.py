"""Kubernetes label selectors, matched in-process since caches also hold other shards."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sealane.api.model import Json

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(?:"
    rf"\s*(?P<sign>==?|!=)\s*(?P<value>(?:{_NAME})?)"
    rf"|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\)"
    rf")?"
)
_OUTER_COMMA = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True)
class _Term:
    key: str
    values: frozenset[str] | None
    """None stands for any value."""
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


@dataclass(frozen=True)
class Selector:
    """An empty selector matches everything."""

    text: str = ""
    terms: tuple[_Term, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        parts = _OUTER_COMMA.split(text) if text.strip() else []
        return cls(text, tuple(_term(part.strip()) for part in parts))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(term.matches(labels) for term in self.terms)


def _term(text: str) -> _Term:
    if match := _TERM.fullmatch(text):
        if not (match["sign"] or match["word"]):
            return _Term(match["key"] or match["absent"], None, negated=not match["key"])
        listed = match["value"] if match["sign"] else match["values"]
        values = frozenset(map(str.strip, listed.split(",")))
        if all(re.fullmatch(_NAME, value) for value in values - {""}):
            return _Term(match["key"], values, (match["sign"] or match["word"]) in ("!=", "notin"))
    raise ValueError(
        f"{text!r} is not a label requirement: write KEY, !KEY, KEY=VALUE, KEY!=VALUE, "
        "KEY in (A,B) or KEY notin (A,B)"
    )


class Shard:
    """The objects that this operator acts on, chosen by a label selector."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector

    def selects(self, obj: Json) -> bool:
        return self._selector.matches(obj["metadata"].get("labels") or {})

    def labels_of(self, obj: Json | None) -> dict[str, str]:
        """Return the labels that put `obj` in its shard, for objects that must follow it."""
        labels = (obj["metadata"].get("labels") or {}) if obj else {}
        keys = {"sharding.fluxcd.io/key", *(term.key for term in self._selector.terms)}
        return {key: value for key, value in labels.items() if key in keys}
