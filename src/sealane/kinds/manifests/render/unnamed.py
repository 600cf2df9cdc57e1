"""Carries objects that have only a `generateName` through kustomize, which requires names."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

import yaml as pyyaml

_MARK = "sealane-unnamed-"
_GIVEN_NAME = re.compile(rf"(.*){_MARK}[0-9a-f]{{12}}-?(.*)")
_STRING = "tag:yaml.org,2002:str"


def with_names(text: str, file: str) -> str:
    """Give each unnamed object a unique name. Edit nodes, to keep every scalar as it is written."""
    roots = list(pyyaml.compose_all(text, Loader=pyyaml.CSafeLoader))
    for index, metadata in enumerate(node for root in roots for node in _metadata_in(root)):
        prefix, name = _field(metadata, "generateName"), _field(metadata, "name")
        if prefix and not (name and name.value):
            unique = hashlib.sha256(f"{index} {file}".encode()).hexdigest()[:12]
            pair = (pyyaml.ScalarNode(_STRING, s) for s in ("name", prefix.value + _MARK + unique))
            metadata.value = [*(each for each in metadata.value if each[1] is not name), (*pair,)]
    return str(pyyaml.serialize_all(roots, Dumper=pyyaml.CSafeDumper, width=2**30))


def remove_name(metadata: dict[str, Any]) -> None:
    """Remove a name that `with_names` gave. Its prefix and suffix go to `generateName`."""
    if found := _GIVEN_NAME.fullmatch(metadata.get("name") or ""):
        del metadata["name"]
        start, suffix = found.groups()
        patched = metadata.get("generateName") or ""
        start = start if start.endswith(patched) else patched
        metadata["generateName"] = f"{start}{suffix}-" if suffix else start


def _metadata_in(node: Any) -> Iterator[Any]:
    kind, items = _field(node, "kind"), _field(node, "items")
    if isinstance(items, pyyaml.SequenceNode) and kind and kind.value.endswith("List"):
        for item in items.value:
            yield from _metadata_in(item)
    elif metadata := _field(node, "metadata"):
        yield metadata


def _field(node: Any, name: str) -> Any:
    pairs = node.value if isinstance(node, pyyaml.MappingNode) else []
    return next((value for key, value in pairs if key.value == name), None)
