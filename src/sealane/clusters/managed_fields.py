"""Reads an object's managedFields as paths into that object."""

import json
from collections.abc import Iterator
from typing import Any

from sealane.api.model import Json

Path = tuple[str | int, ...]


def owned(fields: Json, value: Any, path: Path = ()) -> Iterator[tuple[Path, bool]]:
    """Yield each path in `value` that a `fieldsV1` owns, and whether it owns all below it."""
    for name, below in fields.items():
        if name == ".":
            yield path, False
        elif (step := _step(name, value)) is not None:
            if below:
                yield from owned(below, value[step], (*path, step))
            else:
                yield (*path, step), True


def _step(name: str, value: Any) -> str | int | None:
    form, _, text = name.partition(":")
    if form == "f":
        return text if isinstance(value, dict) and text in value else None
    key = json.loads(text)
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if form == "k" and isinstance(item, dict):
            if all(item.get(field, wanted) == wanted for field, wanted in key.items()):
                return index
        elif key == (index if form == "i" else item):
            return index
    return None
