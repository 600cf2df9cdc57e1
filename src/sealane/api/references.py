"""The objects that a spec refers to. Each kind declares the fields that hold such references."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from sealane.base.key import Key

JsonPath = tuple[str | int, ...]


class Role(Enum):
    SOURCE = "source"
    """It provides the files."""
    DEPENDENCY = "dependency"
    """It must be Ready first."""
    INPUT = "input"
    """It is read: a Secret, a ConfigMap, a Cluster and so on."""
    OUTPUT = "output"
    """It is written."""


@dataclass(frozen=True)
class Reference:
    key: Key
    role: Role
    path: JsonPath
    """Where the spec holds the name."""


@dataclass(frozen=True)
class ReferenceField:
    """A field that holds a name, or a mapping with `name` and perhaps `kind` and `namespace`."""

    path: str
    """Dotted. `*` is every item of a list or map, and `**` is any number of levels."""
    kind: str = ""
    """The kind where the reference gives none. Empty means the kind of the object itself."""
    role: Role = Role.INPUT

    def find(self, spec: Any, owner: Key) -> Iterator[Reference]:
        """Read the spec as plain JSON, so that it also works on templates and invalid specs."""
        for path, value in _select(spec, self.path.split("."), ()):
            fields = value if isinstance(value, dict) else {"name": value}
            if (name := fields.get("name")) and isinstance(name, str):
                kind = str(fields.get("kind") or self.kind or owner.kind)
                key = Key(kind, str(fields.get("namespace") or owner.namespace), name)
                yield Reference(key, self.role, (*path, "name") if fields is value else path)


def _select(node: Any, steps: list[str], path: JsonPath) -> Iterator[tuple[JsonPath, Any]]:
    if not steps:
        yield path, node
    elif steps[0] in ("*", "**"):
        deep = steps[0] == "**"
        if deep:
            yield from _select(node, steps[1:], path)
        items = enumerate(node) if isinstance(node, list) else ()
        for step, item in node.items() if isinstance(node, dict) else items:
            yield from _select(item, steps if deep else steps[1:], (*path, step))
    elif isinstance(node, dict) and steps[0] in node:
        yield from _select(node[steps[0]], steps[1:], (*path, steps[0]))


OUTPUT_FIELDS = (
    ReferenceField("writeOutputs.configMap", "ConfigMap", Role.OUTPUT),
    ReferenceField("writeOutputs.secret", "Secret", Role.OUTPUT),
)
DEPLOYABLE_FIELDS = (
    ReferenceField("sourceRef", role=Role.SOURCE),
    ReferenceField("dependsOn.*", role=Role.DEPENDENCY),
    *OUTPUT_FIELDS,
)
TARGETED_FIELDS = (*DEPLOYABLE_FIELDS, ReferenceField("clusterRef", "Cluster"))


def outputs_of(obj: dict[str, Any]) -> list[Key]:
    """Return the ConfigMap and Secret that a deployable of any kind writes its outputs to."""
    owner = Key(obj["kind"], obj["metadata"].get("namespace", ""), "")
    return [each.key for field in OUTPUT_FIELDS for each in field.find(obj.get("spec"), owner)]
