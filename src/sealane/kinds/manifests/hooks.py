"""Reads Argo CD's hook annotations, and sets a ManifestSet's hooks apart from its objects."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sealane.api.model import Json
from sealane.apply.annotations import annotation
from sealane.apply.hooks import Hook
from sealane.apply.hooks.hook import BEFORE_CREATION, FAILED, SUCCEEDED
from sealane.base.errors import TerminalError
from sealane.clusters.inventory import Inventory, InventoryItem, ObjectId, id_of
from sealane.kube.documents import Document

HOOK = "argocd.argoproj.io/hook"
DELETE_POLICY = "argocd.argoproj.io/hook-delete-policy"
WAVE = "argocd.argoproj.io/sync-wave"

PRE_SYNC, SYNC, POST_SYNC, SYNC_FAIL = "PreSync", "Sync", "PostSync", "SyncFail"
PRE_DELETE, POST_DELETE, SKIP = "PreDelete", "PostDelete", "Skip"
APPLY_EVENTS = (PRE_SYNC, SYNC, POST_SYNC, SYNC_FAIL)
DELETE_EVENTS = (PRE_DELETE, POST_DELETE)
_POLICIES = {
    "BeforeHookCreation": BEFORE_CREATION,
    "HookSucceeded": SUCCEEDED,
    "HookFailed": FAILED,
}
# Deleting these deletes what they hold, so it takes an explicit policy.
_HOLD_DATA = {("", "Namespace"), ("", "PersistentVolumeClaim"), ("", "PersistentVolume")}
_NO_POLICY = frozenset({"none"})


@dataclass(frozen=True, repr=False)
class SetHooks:
    hooks: Sequence[Hook] = ()
    skipped: frozenset[ObjectId] = field(default_factory=frozenset)

    def set_apart(self, earlier: Inventory) -> tuple[Inventory, Inventory]:
        """Split what the set has written into ordinary objects, and hooks with fixed names.

        An object that has become a hook, or is skipped, is not pruned. A hook that has left the
        source is.
        """
        declared = self.skipped | {hook.id for hook in self.hooks}
        named = {id: InventoryItem(earlier[id].api_version) for id in declared & set(earlier)}
        return {id: item for id, item in earlier.items() if id not in named}, named


def with_names(documents: Iterable[Document]) -> list[Document]:
    """Give each hook a name, by which it can be checked, sorted and written to a file.

    Afterwards only the hooks that need a new name in each run have `generateName`.
    """
    return [_with_name(each) for each in documents]


def _with_name(document: Document) -> Document:
    metadata = dict(document.body["metadata"])
    found = metadata.get("annotations")
    if not (isinstance(found, dict) and HOOK in found and "generateName" in metadata):
        return document
    if metadata.get("name"):
        del metadata["generateName"]
    else:
        digest = hashlib.sha256(json.dumps(document.body, sort_keys=True).encode()).hexdigest()
        metadata["name"] = f"{metadata['generateName']}{digest[:8]}"
    return replace(document, body=document.body | {"metadata": metadata})


def split(
    objects: Mapping[ObjectId, Json], origins: Mapping[ObjectId, str]
) -> tuple[dict[ObjectId, Json], SetHooks]:
    """Return the ordinary objects, and the hooks."""
    ordinary, hooks, skipped = {}, [], set()
    for id, obj in objects.items():
        if not (events := events_of(obj)):
            ordinary[id] = obj
        elif events == {SKIP}:
            skipped.add(id)
        else:
            if "generateName" in (metadata := obj["metadata"]):
                obj = obj | {"metadata": {k: v for k, v in metadata.items() if k != "name"}}
            hooks.append(as_hook(obj, origins.get(id, "")))
    return ordinary, SetHooks(hooks, frozenset(skipped))


def as_hook(obj: Json, origin: str) -> Hook:
    policies = frozenset(_POLICIES[each] for each in _choices(obj, DELETE_POLICY, list(_POLICIES)))
    hook = Hook(obj, events_of(obj), wave_of(obj), policies, origin, awaited=True)
    if not policies and hook.id[:2] in _HOLD_DATA:
        policies = _NO_POLICY
    return replace(hook, name=hook.id.name, delete_policies=policies)


def check_annotations(obj: Json) -> None:
    events_of(obj)
    wave_of(obj)
    _choices(obj, DELETE_POLICY, list(_POLICIES))


def events_of(obj: Json) -> frozenset[str]:
    events = _choices(obj, HOOK, (*APPLY_EVENTS, *DELETE_EVENTS, SKIP))
    if not events and HOOK in (obj["metadata"].get("annotations") or {}):
        raise TerminalError(f"{id_of(obj)}: annotation {HOOK} is empty; name a phase, or remove it")
    return events


def wave_of(obj: Json) -> int:
    text = annotation(obj, WAVE)
    try:
        return int(text or 0)
    except ValueError:
        raise TerminalError(
            f'{id_of(obj)}: annotation {WAVE}: {text[:40]!r} is not a whole number, such as "-1"'
        ) from None


def _choices(obj: Json, name: str, allowed: Sequence[str]) -> frozenset[str]:
    values = frozenset(filter(None, map(str.strip, annotation(obj, name).split(","))))
    if unknown := sorted(values - set(allowed)):
        raise TerminalError(
            f"{id_of(obj)}: annotation {name}: {unknown[0][:40]!r} is unknown; "
            f"use {', '.join(allowed)}"
        )
    return values
