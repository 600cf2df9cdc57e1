"""Turns rendered documents into the objects that are applied: with a namespace, and cleaned up."""

import base64
import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from sealane.api.model import Json
from sealane.api.plan import APPROVE, PLAN_REQUEST
from sealane.base.errors import TerminalError
from sealane.base.redaction import SHORTEST_SECRET, Redactor
from sealane.clusters.inventory import CRD, RESTARTABLE, ObjectId, id_of
from sealane.kube.documents import Document
from sealane.kube.nulls import without_nulls
from sealane.kube.resources import group_of

CONFIG_HASH = "sealane.dev/config-hash"
SERVER_OWNED = (
    *("uid", "resourceVersion", "generation", "managedFields", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Annotations that are not content. An approval that counted as a change would void its own plan,
# and kubectl's last-applied copy repeats a Secret's data.
_UNCOUNTED = (APPROVE, PLAN_REQUEST, LAST_APPLIED)
_LEFT_OUT = (*SERVER_OWNED, "name", "namespace", "annotations")
_POD_ANNOTATIONS = ("spec", "template", "metadata", "annotations")
_WORD, _PLAIN = re.compile(r"[a-z0-9]+"), re.compile(r"[a-z]{1,8}|[0-9]{1,5}")
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}

IsNamespaced = Callable[[Document], Awaitable[bool]]


async def assign_namespaces(
    documents: Sequence[Document],
    namespace: str,
    is_namespaced: IsNamespaced,
    salt: str | None,
    places: dict[ObjectId, str] | None = None,
) -> dict[ObjectId, Json]:
    """Clean each document and set its namespace. Without a `salt`, generateName is refused.

    Each object's `file:line` is added to `places`.
    """
    scopes = dict(_defined(each) for each in documents if _type_of(each.body) == CRD)
    objects: dict[ObjectId, Json] = {}
    origins: dict[ObjectId, Document] = {}
    for document in documents:
        obj = _clean(document, salt)
        if (type := _type_of(obj)) not in scopes:
            scopes[type] = await is_namespaced(document)
        own = obj["metadata"].pop("namespace", "")
        if scopes[type] and (own or namespace):
            obj["metadata"]["namespace"] = own or namespace
        id = id_of(obj)
        for part in (id.name, id.namespace):
            if part in (".", "..") or "/" in part or "%" in part:
                raise TerminalError(
                    f"{where(document)}: {part[:80]!r} cannot be a name or a namespace; change it"
                )
        if first := origins.get(id):
            raise TerminalError(f"{where(document)}: {id} is also at {where(first)}; remove one")
        objects[id], origins[id] = obj, document
    if places is not None:
        places.update({id: where(document) for id, document in origins.items()})
    return objects


def where(document: Document) -> str:
    return f"{document.file}:{document.line}"


def mask_secrets(objects: dict[ObjectId, Json], redactor: Redactor) -> None:
    """Mask the values of rendered Secrets, because another object or a log may repeat one.

    A Secret also holds user names, ports and switches. Masking those everywhere would garble
    messages, so a plain word is masked only where it stands alone, and not at all if the objects'
    names show it anyway. Answers about the Secret itself are masked in full by the applier.
    """
    names = {name for id in objects for name in (id.namespace, id.name)}
    public = {"true", "false", *names, *(word for name in names for word in _WORD.findall(name))}
    for id, obj in objects.items():
        for value in (obj.get("data") or {}).values() if id[:2] == ("", "Secret") else ():
            text = base64.b64decode(value).decode(errors="surrogateescape")
            redactor.add(value)
            if text in public:
                continue
            if not _PLAIN.fullmatch(text):
                redactor.add(text)
            elif len(text) >= SHORTEST_SECRET:
                redactor.add_words(text)


def annotate_config_hashes(
    objects: dict[ObjectId, Json], kinds: set[str], keyed: Callable[[Any], str]
) -> None:
    """Annotate a workload's pods with a hash of its config, so that a change restarts them."""
    for id, obj in objects.items():
        if id[:2] not in RESTARTABLE or not _is_mapping(obj, *_POD_ANNOTATIONS):
            continue
        spec: Json = obj.get("spec") or {}
        template: Json = spec.get("template") or {}
        used = {
            ObjectId("", kind, id.namespace, name)
            for kind, name in _config_of(template)
            if kind in kinds
        }
        if data := [config_data(objects[each]) for each in sorted(used) if each in objects]:
            metadata = template.get("metadata") or {}
            annotations = {**(metadata.get("annotations") or {}), CONFIG_HASH: keyed(data)}
            obj["spec"] = obj["spec"] | {
                "template": template | {"metadata": metadata | {"annotations": annotations}}
            }


def content_of(obj: Json) -> Json:
    """Return the part of an object that counts as a change: no status or server metadata."""
    given = obj["metadata"]
    metadata = {key: value for key, value in given.items() if key not in _LEFT_OUT}
    found = given.get("annotations") or {}
    metadata["annotations"] = {key: value for key, value in found.items() if key not in _UNCOUNTED}
    body = {key: value for key, value in obj.items() if key not in ("kind", "status", "metadata")}
    metadata = {key: value for key, value in metadata.items() if value}
    return body | {"metadata": metadata} if metadata else body


def config_data(obj: Json) -> list[Json]:
    return [obj.get("data") or {}, obj.get("binaryData") or {}]


def walk(value: Any) -> Iterator[Any]:
    """Yield a JSON value, and then every value inside it."""
    yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from walk(child)


def _is_mapping(value: Any, *path: str) -> bool:
    """Whether every value along the path is a mapping or unset. The server reports the rest."""
    if not isinstance(value, dict):
        return not value
    return not path or _is_mapping(value.get(path[0]), *path[1:])


def _defined(crd: Document) -> tuple[tuple[str, str], bool]:
    """Return the group and kind that a CRD defines, and whether that is namespaced."""
    match crd.body.get("spec"):
        case {"group": str(group), "names": {"kind": str(kind)}, **rest}:
            return (group, kind), rest.get("scope") != "Cluster"
    raise TerminalError(f"{where(crd)}: a CRD needs spec.group and spec.names.kind, as strings")


def _config_of(value: Any) -> Iterator[tuple[str, str]]:
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        if isinstance(child, dict) and key in _REFERENCES:
            yield _REFERENCES[str(key)], str(child.get("name") or child.get("secretName"))
        elif isinstance(child, dict | list):
            yield from _config_of(child)


def _type_of(obj: Json) -> tuple[Any, Any]:
    return group_of(obj["apiVersion"]), obj["kind"]


def _clean(document: Document, salt: str | None) -> Json:
    given = {key: value for key, value in document.body.items() if key != "status"}
    given["metadata"] = {k: v for k, v in given["metadata"].items() if k not in SERVER_OWNED}
    obj = without_nulls(given)
    metadata = obj["metadata"]
    for field in ("labels", "annotations"):
        values = metadata.get(field) or {}
        if not (isinstance(values, dict) and all(isinstance(v, str) for v in values.values())):
            raise TerminalError(
                f"{where(document)}: metadata.{field} takes only strings; use quotes"
            )
    if not metadata.get("name"):
        if salt is None:
            raise TerminalError(
                f"{where(document)}: metadata.generateName needs provider.enableServerSideApply: "
                "false, and a cluster to write to; or give it a name"
            )
        # We generate the name, since it must be recorded before the object is written.
        # Existing names were hashed with their nulls, so leaving those out would recreate objects.
        suffix = hashlib.sha256(json.dumps([salt, given], sort_keys=True).encode()).hexdigest()[:8]
        metadata["name"] = f"{metadata.pop('generateName')}{suffix}"
    if _type_of(obj) == ("", "Secret"):
        _fold_string_data(obj, document)
    elif _type_of(obj) == ("", "ConfigMap"):
        _normalize_data(obj)
    return obj


def _normalize_data(config_map: Json) -> None:
    """Write data as the server stores it, or an unchanged immutable one would be recreated."""
    if isinstance(values := config_map.get("binaryData"), dict):
        values |= {k: "".join(v.split()) for k, v in values.items() if isinstance(v, str)}


def _fold_string_data(secret: Json, document: Document) -> None:
    """Move `stringData` into `data`. Otherwise a key that is removed would stay in the Secret."""
    try:
        data = {key: "".join(value.split()) for key, value in (secret.get("data") or {}).items()}
        for value in data.values():
            base64.b64decode(value, validate=True)
        for key, text in (secret.pop("stringData", None) or {}).items():
            raw = text.encode(errors="surrogateescape")
            data[key] = base64.b64encode(raw).decode()
    except (AttributeError, TypeError, ValueError):
        raise TerminalError(
            f"{where(document)}: a Secret's data takes base64 and its stringData takes strings; "
            "check the values, and put them in quotes"
        ) from None
    if data:
        secret["data"] = data
