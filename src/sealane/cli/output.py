"""Prints objects: as JSON or YAML for `-o`, and as progress lines."""

import json

from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.cli.text import UNSAFE, note
from sealane.kube import yaml
from sealane.service.display import headline


def serialize(value: Json, output: str) -> str:
    if output == "yaml":
        return yaml.dump(value).removesuffix("\n")
    text = json.dumps(value, indent=4, ensure_ascii=False)
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def serialize_objects(objects: list[Json], output: str, *, single: bool) -> str:
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
    value = objects[0] if single else {"apiVersion": "v1", "kind": "List", "items": objects}
    return serialize(value, output)


class ProgressPrinter:
    """Call it with an object to print the object's state on stderr, if that has changed."""

    def __init__(self) -> None:
        self._printed: dict[Key, str] = {}

    def __call__(self, obj: Json) -> None:
        if self._printed.get(key_of(obj)) != (line := headline(obj)):
            self._printed[key_of(obj)] = line
            note(line)
