"""Paths into a release's values, in the syntax of Helm's `--set`, such as `brokers[0].login`."""

import re
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kube.yaml import MAX_DEPTH

MAX_INDEX = 65_536
_ESCAPE = re.compile(r"\\([.\[\],=\\])")
# A key, its indexes, and then a dot with more behind it, or the end.
_SEGMENT = re.compile(r"((?:\\[.\[\],=\\]|[^.\[])++)((?:\[\+?[0-9]{1,18}\])*+)(?:\.(?!\Z)|\Z)")


class ValuePath:
    def __init__(self, text: str, field: str = "valuesFrom") -> None:
        """`field` is the entry of `valuesFrom` that has this path, for messages."""
        self._label = f"{field}.targetPath: {text[:200]!r}"
        self._steps: list[str | int] = []
        position = 0
        while position < len(text) or not self._steps:
            if not (segment := _SEGMENT.match(text, position)):
                raise TerminalError(
                    f"{self._label} is not a path; write one like brokers[0].login, "
                    "with a backslash before a . or [ that is part of a key"
                )
            self._steps.append(_ESCAPE.sub(r"\1", segment[1]))
            self._steps += map(int, re.findall("[0-9]+", segment[2]))
            if len(self._steps) > MAX_DEPTH:
                raise TerminalError(f"{self._label} has more than {MAX_DEPTH} levels; shorten it")
            position = segment.end()
        # A list is filled with nulls up to an index, so the indexes decide the size of the values.
        if sum(step for step in self._steps if isinstance(step, int)) > MAX_INDEX:
            raise TerminalError(
                f"{self._label} has indexes that add up to more than {MAX_INDEX}; lower them"
            )

    def set(self, values: Json, value: Any) -> Json:
        """Return a copy of `values` with `value` at this path. A list keeps its other items."""
        return dict(self._set(values, self._steps, value))

    def is_unset_in_a_list(self, values: Json) -> bool:
        """Return whether `values` has a list on this path, but nothing at the path's end."""
        node: Any = values
        in_list = False
        for step in self._steps:
            if isinstance(step, int) and isinstance(node, list):
                in_list = True
                if step >= len(node) or node[step] is None:
                    return True
            elif not (isinstance(step, str) and isinstance(node, dict)):
                return False
            elif step not in node:
                return in_list
            node = node[step]
        return False

    def _set(self, node: Any, steps: list[str | int], value: Any) -> Any:
        if not steps:
            return value
        step, rest = steps[0], steps[1:]
        if isinstance(step, str):
            mapping = node if isinstance(node, dict) else {}
            return {**mapping, step: self._set(mapping.get(step), rest, value)}
        if not isinstance(node, list | None):
            raise TerminalError(
                f"{self._label} has the index [{step}] where the values before it have no list; "
                "correct the path, or those values"
            )
        items = list(node or ())
        items += [None] * (step + 1 - len(items))
        items[step] = self._set(items[step], rest, value)
        return items
