"""Edits Pulumi's settings files, and preserves the spelling of every other value.

Pulumi reads `1.10` or `0123` in a stack file as text. Loading and dumping would change them, so
this module edits YAML nodes.
"""

import json
from pathlib import Path
from typing import Any

import yaml as pyyaml

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.files import write_private
from sealane.kube import yaml


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            text = yaml.decode(path.read_bytes()) if path.exists() else ""
            if path.suffix == ".json" and text.strip():
                text = yaml.dump(json.loads(text))
            loaded = yaml.load(text)
        except (yaml.YamlError, ValueError) as error:
            raise TerminalError(f"{path.name}: {error}") from None
        if not isinstance(loaded or {}, dict):
            raise TerminalError(f"{path.name}: must be a mapping")
        self.values: Json = loaded or {}
        """The content before any edit."""
        self._root = _compose(text if loaded else "{}")
        self._root.flow_style = False

    def set(self, *path: str, to: Any) -> None:
        self.remove(*path)
        self._mapping(path[:-1]).value.append((_node(path[-1]), _node(to)))

    def remove(self, *path: str) -> None:
        mapping = self._mapping(path[:-1])
        mapping.value = [pair for pair in mapping.value if pair[0].value != path[-1]]

    def save(self) -> None:
        text = pyyaml.serialize(self._root, Dumper=pyyaml.CSafeDumper, allow_unicode=True)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_private(
            self._path, json.dumps(yaml.load(text)) if self._path.suffix == ".json" else text
        )

    def _mapping(self, path: tuple[str, ...]) -> Any:
        node = self._root
        for name in path:
            child = next((value for key, value in node.value if key.value == name), None)
            if not isinstance(child, pyyaml.MappingNode):
                child = pyyaml.MappingNode("tag:yaml.org,2002:map", [])
                node.value = [pair for pair in node.value if pair[0].value != name]
                node.value.append((_node(name), child))
            node = child
        return node


def _compose(text: str) -> Any:
    return pyyaml.compose(text, Loader=pyyaml.CSafeLoader)


def _node(value: Any) -> Any:
    return _compose(yaml.dump([value])).value[0]
