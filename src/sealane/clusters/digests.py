"""Digests of a live object, by which a watch tells an edit from a change that cannot be drift."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from sealane.api.model import Json
from sealane.clusters.normalize import content_of
from sealane.clusters.ownership import OWNER

# The field managers of users' tools. A field that one of them adds may be drift too.
_BY_HAND = ("kubectl", "helm", "before-first-apply")
_REVISION = "deployment.kubernetes.io/revision"


class Digests(NamedTuple):
    owned: str
    """Covers the fields that we applied or that were set by hand. An edit of one changes it, but
    also takes the field from us, so it shows only that nothing was edited since our own write."""
    whole: str
    """Covers all content, and no status."""


@dataclass(frozen=True, slots=True)
class DriftSignal:
    """What the watches show of all of a deployable's objects."""

    digest: str
    """A keyed hash that changes when an object may have drifted."""
    unseen: frozenset[Hashable] = frozenset()
    """The objects that no watch shows. They may be deleted."""
    least_interval: float = field(default=0, compare=False)
    """The watches make checks at a shorter interval than this needless."""


def digests_of(obj: Json) -> Digests:
    metadata, content = obj["metadata"], content_of(obj)
    content.get("metadata", {}).get("annotations", {}).pop(_REVISION, None)
    identity = metadata.get("uid"), bool(metadata.get("deletionTimestamp"))
    whole = _hash(identity, content)
    entries = [e for e in metadata.get("managedFields") or () if e.get("subresource") != "status"]
    if not any(map(_is_our_apply, entries)):
        return Digests(whole, whole)
    counted = (e for e in entries if _is_our_apply(e) or e.get("manager", "").startswith(_BY_HAND))
    return Digests(_hash(identity, [_select(content, _fields(e)) for e in counted]), whole)


def _is_our_apply(entry: Json) -> bool:
    """Only an apply owns every field that it names. An update owns just those that it changed."""
    annotations = _fields(entry).get("f:metadata", {}).get("f:annotations", {})
    return entry.get("operation") == "Apply" and f"f:{OWNER}" in annotations


def _fields(entry: Json) -> Json:
    return entry.get("fieldsV1") or {}


def _select(value: Any, fields: Json) -> Any:
    """Return the part of `value` that a `fieldsV1` names. A list is kept whole."""
    if not (fields and isinstance(value, dict)):
        return value
    return {
        name: _select(value.get(name[2:]), below) for name, below in fields.items() if name != "."
    }


def _hash(*facts: Any) -> str:
    text = orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)
    return hashlib.blake2b(text, digest_size=12).hexdigest()
