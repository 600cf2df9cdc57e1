"""What `-o json` and `-o yaml` print."""

import json

from sealane.api.model import Json
from sealane.cli.text import UNSAFE
from sealane.kube import yaml


def serialize(value: Json, output: str) -> str:
    if output == "yaml":
        return yaml.dump(value).removesuffix("\n")
    text = json.dumps(value, indent=4, ensure_ascii=False)
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def serialize_objects(objects: list[Json], output: str, *, single: bool) -> str:
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
    whole = objects[0] if single else {"apiVersion": "v1", "kind": "List", "items": objects}
    return serialize(whole, output)
