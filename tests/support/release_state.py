"""Reads a Helm release's objects and records in a form that compares across two clusters.

Only what has to differ is taken out: status, times, UIDs, addresses and Sealane's own marks.
"""

import base64
import difflib
import gzip
import json
import re

RECORD_TYPE = "helm.sh/release.v1"
HOOK = "helm.sh/hook"

_GENERATED = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d| [+-]\d{4} \w+)"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<=kube-api-access-)\w{5}"
    r"|10\.96\.\d+\.\d+"
)
# Each tool describes a failed revision in its own words.
_FAILURE = re.compile(r'((Release|Upgrade) "[^"]+"|the (install|upgrade)) failed: ')


def name_of(obj):
    metadata = obj["metadata"]
    return "/".join(filter(None, [obj["kind"], metadata.get("namespace"), metadata["name"]]))


def is_hook(obj):
    return HOOK in obj["metadata"].get("annotations", {})


def masked(value):
    """A copy of a JSON value, with `*` for the parts of its strings that are generated."""
    match value:
        case {"description": str(text)} if _FAILURE.match(text):
            return masked(value | {"description": "failed"})
        case dict():
            return {key: masked(each) for key, each in value.items()}
        case list():
            return [masked(each) for each in value]
        case str():
            return _GENERATED.sub("*", value)
    return value


def comparable_object(live):
    obj = masked(live)
    obj.pop("status", None)
    metadata = obj["metadata"]
    del metadata["resourceVersion"]
    if obj["kind"] == "Deployment":  # Its generation also counts changes to Sealane's annotation.
        del metadata["generation"]
    annotations = _ours(metadata.get("annotations", {})) if is_hook(obj) else ["sealane.dev/owner"]
    _remove(metadata, "annotations", annotations)
    _remove(metadata, "labels", ["sealane.dev/hub"])
    # The managers' fields differ, as Helm also claims those that a chart leaves null.
    metadata["managedFields"] = sorted(
        f"{entry['manager']} {entry['operation']}"
        for entry in metadata.get("managedFields", [])
        if entry.get("subresource") != "status"
    )
    return obj


def comparable_record(secret):
    labels = dict(secret["metadata"]["labels"])
    for key in ["createdAt", "modifiedAt", *_ours(labels)]:
        labels.pop(key, None)
    packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
    return {"labels": labels, "release": masked(json.loads(gzip.decompress(packed)))}


def differences(helm, sealane, path=""):
    """A line for each place where two JSON values differ."""
    if isinstance(helm, list) and isinstance(sealane, list) and len(helm) == len(sealane):
        helm, sealane = dict(enumerate(helm)), dict(enumerate(sealane))
    if isinstance(helm, dict) and isinstance(sealane, dict):
        return [
            line
            for key in helm | sealane
            for line in differences(helm.get(key, ...), sealane.get(key, ...), f"{path}[{key}]")
        ]
    if helm == sealane:
        return []
    if isinstance(helm, str) and isinstance(sealane, str) and "\n" in helm:
        lines = difflib.unified_diff(helm.split("\n"), sealane.split("\n"), "Helm", "Sealane", n=2)
        return [f"{path}:\n" + "\n".join(line.rstrip("\n") for line in lines)]
    return [f"{path}: Helm has {_shown(helm)}, Sealane has {_shown(sealane)}"]


def _shown(value):
    return "nothing" if value is ... else json.dumps(value)[:300]


def _ours(keys):
    return [key for key in keys if key.startswith("sealane.dev/")]


def _remove(parent, field, keys):
    """Removes keys from a map, and the map if that leaves it empty."""
    for key in keys:
        parent.get(field, {}).pop(key, None)
    if not parent.get(field):
        parent.pop(field, None)
