"""Converts GKE's description of a rollout sequence to a RolloutSequence."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, get_args

from sealane.api.kinds import ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.rollout_sequence import UpgradeType
from sealane.base.text import suggest
from sealane.kube.documents import DocumentError, read_values
from sealane.kube.manifest_files import read_file
from sealane.service.errors import InvalidInput
from sealane.service.manifests import invalid_manifests
from sealane.service.validate import check_sequence

_FULL_NAME = re.compile(r"projects/([^/]+)/locations/[^/]+/rolloutSequences/([^/]+)")
_LABEL = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_OUTPUT_ONLY = {
    *("id", "urn", "uid", "etag", "createTime", "updateTime", "deleteTime", "operationalState"),
    *("effectiveLabels", "pulumiLabels", "terraformLabels", "effectiveAutoUpgradeConfig"),
    *("computedReleaseChannel", "targetControlPlaneVersion", "targetNodeVersion"),
    *("lastQualifiedControlPlaneVersion", "lastQualifiedNodeVersion"),
}
_VERSION_FLAGS = {"minControlPlaneVersion": "--control-plane", "minNodeVersion": "--nodes"}
_TARGETS = ("targetControlPlaneVersion", "targetNodeVersion")
_SELECTOR = {"labelSelector": None}
# The fields that are copied. None marks a value that is copied as it is.
_FIELDS: Json = {
    "name": None,
    "rolloutSequenceId": None,
    "project": None,
    "displayName": None,
    "labels": None,
    "deletionPolicy": None,
    "ignoredClustersSelector": _SELECTOR,
    "stages": {"fleetProjects": None, "clusterSelector": _SELECTOR, "soakDuration": None},
    "autoUpgradeConfig": {"rolloutCreationScope": {"upgradeTypes": None}},
}

Warn = Callable[[str], None]
_invalid_input = partial(invalid_manifests, outcome="nothing was printed", where="input")


def import_sequences(file: str, name: str, namespace: str, warn: Warn) -> list[Json]:
    """Convert each sequence in a file, or in stdin for `-`."""
    origin = "<stdin>" if file == "-" else file
    try:
        sources = list(_unpack(read_values(read_file(file), origin), warn))
    except DocumentError as error:
        raise _invalid_input(error.problems) from None
    except OSError as error:
        raise _invalid_input([f"{origin}: {error.strerror}"]) from None
    if not sources:
        raise InvalidInput(f"there is no sequence in {origin}")
    manifests: list[Json] = []
    problems: list[str] = []
    for number, source in enumerate(sources, 1):
        if not isinstance(source, dict) or "apiVersion" in source:
            problems.append(f"{origin}: item {number} is not a sequence in GKE's form")
            continue
        warnings: list[str] = []
        manifest = _convert(source, warnings.append, name, namespace)
        title = f"{origin}: {manifest['metadata']['name'] or f'item {number}'}"
        for warning in warnings:
            warn(f"{title}: {warning}")
        problems += [f"{title}: {problem}" for problem in _problems(manifest, manifests)]
        manifests.append(manifest)
    if problems:
        raise _invalid_input(problems)
    return manifests


def _convert(source: Json, warn: Warn, name: str, namespace: str) -> Json:
    """Convert one sequence. A value of the wrong type is kept, so that validation names it."""
    if outputs := [key for key in source if _camel(key) in _OUTPUT_ONLY]:
        warn(f"dropped what only GKE writes: {', '.join(outputs)}")
    rest = {k: v for k, v in source.items() if k not in outputs and _camel(k) not in _VERSION_FLAGS}
    spec = _keep(rest, _FIELDS, "", warn)
    given = str(spec.pop("name", ""))
    full = _FULL_NAME.search(given)
    identity = {"rolloutSequenceId": full[2], "project": full[1]} if full else {}
    spec = (identity or {"rolloutSequenceId": given or name}) | spec
    match spec:
        case {"stages": list(stages)}:
            for stage in stages:
                if isinstance(stage, dict) and isinstance(stage.get("soakDuration"), str):
                    stage["soakDuration"] = _in_larger_units(stage["soakDuration"])
    match spec:
        case {"autoUpgradeConfig": {"rolloutCreationScope": dict(scope)}}:
            _keep_known_upgrades(scope, warn)
    if isinstance(labels := spec.get("labels"), dict):
        for key, value in list(labels.items()):
            if not (_LABEL.fullmatch(key) and _LABEL.fullmatch(str(value) or "a")):
                warn(f"dropped labels.{key}: Kubernetes allows no such label")
                del labels[key]
    metadata = {"name": spec["rolloutSequenceId"]} | ({"namespace": namespace} if namespace else {})
    _warn_about_versions({_camel(k): v for k, v in source.items()}, str(metadata["name"]), warn)
    kind = ROLLOUT_SEQUENCE
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}


def _warn_about_versions(source: Json, name: str, warn: Warn) -> None:
    """Explain the dropped versions. If they were kept, applying the result would start upgrades."""
    for field, option in _VERSION_FLAGS.items():
        if version := source.get(field):
            command = f"sealane rollout start {name} {option} {version}"
            warn(f"dropped {field}: to start that upgrade, run `{command}`")
    if targets := sorted({str(source[field]) for field in _TARGETS if source.get(field)}):
        hint = f"to upgrade to GKE's target, list {' and '.join(targets)} in spec.availableVersions"
        warn(f"no version is listed as available, so nothing is upgraded; {hint}")


def _unpack(values: Iterable[Any], warn: Warn) -> Iterator[Any]:
    for value in values:
        match value:
            case list():
                yield from _unpack(value, warn)
            case {"rolloutSequences": list(items)}:
                if value.get("nextPageToken"):
                    warn("this is one page of a longer list; import the others too")
                yield from items
            case _ if value != {}:
                yield value


def _camel(key: str) -> str:
    """Convert to camel case. Python SDKs write `soak_duration`, and gcloud `soak-duration`."""
    return re.sub(r"[-_]([a-z])", lambda found: found[1].upper(), key)


def _keep(value: Any, shape: Json | None, path: str, warn: Warn) -> Any:
    if shape and isinstance(value, list):
        return [_keep(item, shape, f"{path}[{n}]", warn) for n, item in enumerate(value)]
    if not shape or not isinstance(value, dict):
        return value
    kept = {}
    for key, inner in value.items():
        field, here = _camel(key), f"{path}.{key}".removeprefix(".")
        if field not in shape:
            warn(f"dropped {here}: Sealane has no such field{suggest(field, shape)}")
        elif inner not in (None, ""):
            kept[field] = _keep(inner, shape[field], here, warn)
            if shape[field] is _SELECTOR and inner in ({}, {"labelSelector": ""}):
                del kept[field]
    return kept


def _keep_known_upgrades(scope: Json, warn: Warn) -> None:
    """Drop unknown upgrade types. GKE omits an empty list, which means none, so write it out."""
    types = scope.setdefault("upgradeTypes", [])
    if isinstance(types, list):
        for each in [each for each in types if each not in get_args(UpgradeType)]:
            warn(f"dropped upgrade type {each}{suggest(str(each), get_args(UpgradeType))}")
            types.remove(each)


def _in_larger_units(duration: str) -> str:
    if not (seconds := re.fullmatch(r"([0-9]{1,12})(\.0*)?s", duration)):
        return duration
    rest, parts = int(seconds[1]), []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        number, rest = divmod(rest, size)
        parts.append(f"{number}{unit}" if number else "")
    return "".join(parts) or "0s"


def _problems(manifest: Json, earlier: list[Json]) -> list[str]:
    problems = ROLLOUT_SEQUENCE.validate(manifest) or check_sequence(manifest)
    texts = [str(problem).removeprefix("spec.") for problem in problems]
    if not manifest["metadata"]["name"]:
        texts.append("has no name or rolloutSequenceId; give --name")
    elif any(each["metadata"] == manifest["metadata"] for each in earlier):
        texts.append("an earlier sequence has this id; import them into different namespaces")
    return texts
