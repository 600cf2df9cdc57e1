"""The annotation and label that name an object's owner. With no UID, a rebuilt hub still fits."""

from typing import NamedTuple

from sealane.api.model import Json
from sealane.base.errors import TransientError
from sealane.base.key import Key

OWNER = "sealane.dev/owner"
HUB = "sealane.dev/hub"
"""A label, so that a watch can leave out everything that is not this hub's."""


class OwnershipConflict(TransientError):
    default_reason = "OwnershipConflict"


class Owner(NamedTuple):
    hub: str
    key: Key

    @property
    def annotation(self) -> str:
        return "/".join((self.hub, *self.key))

    @property
    def selector(self) -> str:
        return f"{HUB}={self.hub}"

    def __str__(self) -> str:
        return f"{self.key.kind} {self.key.namespace}/{self.key.name} of hub {self.hub}"


def owner_of(obj: Json) -> Owner | None:
    match (obj["metadata"].get("annotations") or {}).get(OWNER, "").split("/"):
        case [hub, kind, namespace, name]:
            return Owner(hub, Key(kind, namespace, name))
    return None


def with_owner(obj: Json, owner: Owner) -> Json:
    return with_metadata(obj, {HUB: owner.hub}, {OWNER: owner.annotation})


def with_metadata(obj: Json, labels: Json, annotations: Json) -> Json:
    """Return a copy of the object with these labels and annotations added."""
    metadata = obj["metadata"]
    labels = (metadata.get("labels") or {}) | labels
    annotations = (metadata.get("annotations") or {}) | annotations
    return obj | {"metadata": metadata | {"labels": labels, "annotations": annotations}}
