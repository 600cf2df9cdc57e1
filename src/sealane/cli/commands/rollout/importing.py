"""`sealane rollout import`: GKE's description of a sequence, as one of ours."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, get_args

import click

from sealane.api.kinds import ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.rollout_sequence import UpgradeType
from sealane.base.text import count, suggest
from sealane.cli.exits import Exit, Failure
from sealane.cli.manifests import read_file
from sealane.cli.offline.fleet import check_sequence
from sealane.cli.output import serialize, serialize_objects
from sealane.cli.text import note, one_line
from sealane.kube.documents import DocumentError, read_values

_FULL_NAME = re.compile(r"projects/([^/]+)/locations/[^/]+/rolloutSequences/([^/]+)")
_LABEL = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_OUTPUTS = {
    *("id", "urn", "uid", "etag", "createTime", "updateTime", "deleteTime", "operationalState"),
    *("effectiveLabels", "pulumiLabels", "terraformLabels", "effectiveAutoUpgradeConfig"),
    *("computedReleaseChannel", "targetControlPlaneVersion", "targetNodeVersion"),
    *("lastQualifiedControlPlaneVersion", "lastQualifiedNodeVersion"),
}
_VERSIONS = {
    "minControlPlaneVersion": "--control-plane",
    "minNodeVersion": "--nodes",
}
_TARGETS = ("targetControlPlaneVersion", "targetNodeVersion")
_SELECTOR = {"labelSelector": None}
# The fields that carry over. None is a value that is taken whole.
_SHAPE: Json = {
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


@click.command("import")
@click.argument("file", metavar="FILE|-")
@click.option("-n", "--namespace", help="The namespace to write in the manifests.")
@click.option("--name", help="The name, for a sequence that has no id.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), default="yaml")
def import_(file: str, namespace: str | None, name: str | None, output: str) -> None:
    """Print GKE's JSON for a sequence as a RolloutSequence.

    It takes what the REST API or gcloud prints, for one sequence or a list, and the arguments of
    Pulumi's gcp.gkehub.RolloutSequence. It needs no cluster.
    """
    where = "<stdin>" if file == "-" else file
    try:
        sources = list(_unpack(read_values(read_file(file), where)))
    except DocumentError as error:
        raise _refusal(error.problems) from None
    except OSError as error:
        raise _refusal([f"{where}: {error.strerror}"]) from None
    if not sources:
        raise Failure(f"there is no sequence in {where}", Exit.BAD_INPUT)
    manifests: list[Json] = []
    problems: list[str] = []
    for number, source in enumerate(sources, 1):
        if not isinstance(source, dict) or "apiVersion" in source:
            problems.append(f"{where}: item {number} is not a sequence in GKE's form")
            continue
        warnings: list[str] = []
        manifest = convert(source, warnings.append, name or "", namespace or "")
        title = f"{where}: {manifest['metadata']['name'] or f'item {number}'}"
        for warning in warnings:
            note(f"warning: {title}: {warning}")
        problems += [f"{title}: {fault}" for fault in _faults(manifest, manifests)]
        manifests.append(manifest)
    if problems:
        raise _refusal(problems)
    if output == "json":
        click.echo(serialize_objects(manifests, output, single=len(manifests) == 1))
    else:
        click.echo("\n---\n".join(serialize(each, output) for each in manifests))


def convert(source: Json, warn: Warn, name: str = "", namespace: str = "") -> Json:
    """Values of the wrong type are passed on, for validation to name."""
    if outputs := [key for key in source if _camel(key) in _OUTPUTS]:
        warn(f"dropped what only GKE writes: {', '.join(outputs)}")
    rest = {k: v for k, v in source.items() if k not in outputs and _camel(k) not in _VERSIONS}
    spec = _keep(rest, _SHAPE, "", warn)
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
    _explain_versions({_camel(k): v for k, v in source.items()}, str(metadata["name"]), warn)
    kind = ROLLOUT_SEQUENCE
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}


def _explain_versions(source: Json, name: str, warn: Warn) -> None:
    """None becomes an offer, or applying the result would start an upgrade."""
    for field, option in _VERSIONS.items():
        if version := source.get(field):
            command = f"sealane rollout start {name} {option} {version}"
            warn(f"dropped {field}: to start that upgrade, run `{command}`")
    if targets := sorted({str(source[field]) for field in _TARGETS if source.get(field)}):
        cure = f"to go on to GKE's target, list {' and '.join(targets)} in spec.availableVersions"
        warn(f"no version is on offer, so nothing is upgraded; {cure}")


def _unpack(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        match value:
            case list():
                yield from _unpack(value)
            case {"rolloutSequences": list(items)}:
                if value.get("nextPageToken"):
                    note("warning: this is one page of a longer list; import the others too")
                yield from items
            case _ if value != {}:
                yield value


def _camel(key: str) -> str:
    """Pulumi's Python spells `soak_duration`, and gcloud's files `soak-duration`."""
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
            warn(f"dropped {here}: it has no equal here{suggest(field, shape)}")
        elif inner not in (None, ""):
            kept[field] = _keep(inner, shape[field], here, warn)
            if shape[field] is _SELECTOR and inner in ({}, {"labelSelector": ""}):
                del kept[field]
    return kept


def _keep_known_upgrades(scope: Json, warn: Warn) -> None:
    """GKE's JSON leaves an empty list out. It means no upgrades, so it is spelt out."""
    types = scope.setdefault("upgradeTypes", [])
    if isinstance(types, list):
        for each in [each for each in types if each not in get_args(UpgradeType)]:
            warn(f"dropped upgrade type {each}{suggest(str(each), get_args(UpgradeType))}")
            types.remove(each)


def _in_larger_units(duration: str) -> str:
    if not (whole := re.fullmatch(r"([0-9]{1,12})(\.0*)?s", duration)):
        return duration
    rest, parts = int(whole[1]), []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        number, rest = divmod(rest, size)
        parts.append(f"{number}{unit}" if number else "")
    return "".join(parts) or "0s"


def _faults(manifest: Json, earlier: list[Json]) -> list[str]:
    problems = ROLLOUT_SEQUENCE.validate(manifest) or check_sequence(manifest)
    faults = [str(problem).removeprefix("spec.") for problem in problems]
    if not manifest["metadata"]["name"]:
        faults.append("has no name or rolloutSequenceId; give --name")
    elif any(each["metadata"] == manifest["metadata"] for each in earlier):
        faults.append("an earlier sequence has this id; import them into different namespaces")
    return faults


def _refusal(problems: list[str]) -> Failure:
    message = f"{count(len(problems), 'problem')} in the input; nothing was printed"
    return Failure(message, Exit.BAD_INPUT, (one_line(each, 1000) for each in problems))
