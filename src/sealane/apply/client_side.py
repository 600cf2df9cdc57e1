"""Client-side apply: a three-way merge of the last applied, the wanted and the live object."""

import json
from collections import Counter
from typing import Any

from sealane.api.model import Json
from sealane.clusters.normalize import LAST_APPLIED
from sealane.kube.openapi import Schema


def with_last_applied(obj: Json) -> Json:
    """Add the annotation in which `kubectl apply` keeps the manifest."""
    annotations = dict(obj["metadata"].get("annotations") or {})
    annotations.pop(LAST_APPLIED, None)
    wanted = obj | {"metadata": obj["metadata"] | {"annotations": annotations}}
    annotations[LAST_APPLIED] = json.dumps(wanted, sort_keys=True)  # This adds it to `wanted`.
    return wanted


def last_applied(live: Json) -> Json:
    try:
        found = json.loads((live["metadata"].get("annotations") or {})[LAST_APPLIED])
    except (KeyError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def has_ambiguous_items(value: Any, schema: Schema) -> bool:
    """Return whether a list repeats or lacks a key, which only server-side apply refuses."""
    if isinstance(value, dict):
        return any(has_ambiguous_items(item, schema.child(key)) for key, item in value.items())
    if not isinstance(value, list) or not schema.node:
        return False
    if _merges(schema):
        keys = [_key(item, schema) for item in value]
        if len(set(keys)) < len(keys) or not all(value):
            return True
    return any(has_ambiguous_items(item, schema.child(0)) for item in value)


def merge(last: Any, wanted: Any, live: Any, schema: Schema, *, retain: bool = False) -> Any:
    """Remove the fields that we applied and no longer want, and keep those that others added."""
    atomic = schema.node.get("x-kubernetes-map-type") == "atomic"
    if isinstance(wanted, dict) and isinstance(live, dict) and not atomic:
        return _merge_map(last if isinstance(last, dict) else {}, wanted, live, schema, retain)
    if isinstance(wanted, list) and isinstance(live, list) and _merges(schema):
        return _merge_list(last if isinstance(last, list) else [], wanted, live, schema)
    return wanted


def _merge_map(last: Json, wanted: Json, live: Json, schema: Schema, retain: bool) -> Json:
    # In a union, such as a Deployment's strategy, a change of member drops the other's defaults.
    switched = (retain or "retainKeys" in _strategy(schema)) and last not in ({}, wanted)
    kept = {} if switched else {key: value for key, value in live.items() if key not in last}
    return kept | {
        key: merge(last.get(key), value, live.get(key), schema.child(key))
        for key, value in wanted.items()
    }


def _merge_list(last: list[Any], wanted: list[Any], live: list[Any], schema: Schema) -> list[Any]:
    retain, items = "retainKeys" in _strategy(schema), schema.child(0)
    keys = [_key(item, schema) for item in wanted]
    before, now = ({_key(item, schema): item for item in each} for each in (last, live))
    # Items that share a key cannot be told apart, so they are written as they are.
    repeats = Counter(keys) | Counter(_key(item, schema) for item in live)
    ours = [
        merge(before.get(key), item, now.get(key), items, retain=retain)
        if repeats[key] == 1
        else item
        for key, item in zip(keys, wanted, strict=True)
    ]
    # Others' items keep their places, since order matters for init containers and variables.
    known = before.keys() | keys
    for index, item in enumerate(live):
        if _key(item, schema) not in known:
            ours.insert(index, item)
    return ours


def _key(item: Any, schema: Schema) -> str:
    fields = schema.node.get("x-kubernetes-list-map-keys")
    fields = fields or [schema.node.get("x-kubernetes-patch-merge-key")]
    if not (all(fields) and isinstance(item, dict | None)):
        return json.dumps(item)
    given = {"protocol": "TCP"} | (item or {})
    return json.dumps([given.get(field) for field in fields])


def _merges(schema: Schema) -> bool:
    return "merge" in _strategy(schema) or schema.node.get("x-kubernetes-list-type") in (
        "map",
        "set",
    )


def _strategy(schema: Schema) -> str:
    return str(schema.node.get("x-kubernetes-patch-strategy", ""))
