"""Tells what a directory holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from sealane.api.model import Json
from sealane.cli.exits import Exit, Failure
from sealane.cli.manifests import manifest_files, read_file
from sealane.kube.documents import scan_documents

KINDS = ("Stack", "CloudFormationStack", "ChartRelease", "ManifestSet")
_PULUMI = ("Pulumi.yaml", "Pulumi.yml", "Pulumi.json")
_KUSTOMIZE = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_TEMPLATE = re.compile(rb"""AWSTemplateFormatVersion|\bType["']?\s*:\s*["']?AWS::""")
_WHOLE_CLUSTER = re.compile(
    r"Namespace|Cluster\w+|CustomResourceDefinition|\w+Class|PersistentVolume|APIService"
    r"|\w+WebhookConfiguration|ValidatingAdmissionPolicy\w*"
)
_KIND_LINE = re.compile(rb"(?m)^kind: *(\w+)")


@dataclass(frozen=True)
class Project:
    kind: str
    template: str = "template.yaml"
    parameters: tuple[str, ...] = ()
    """The template's, that have no default."""
    stack: str = "dev"
    namespaces: tuple[str, ...] = ()
    """Those that the manifests name and do not make."""
    one_per_cluster: bool = False
    """Two copies would claim the same objects, even if given a namespace each."""


def recognise(directory: Path, kind: str | None) -> Project:
    readers = dict(zip(KINDS, (_stack, _template, _chart, _manifests), strict=True))
    if kind:
        return readers[kind](directory) or Project(kind)
    for reader in readers.values():
        if project := reader(directory):
            return project
    raise Failure(
        f"{directory} has no Pulumi.yaml, CloudFormation template, Chart.yaml or Kubernetes "
        "manifests; name the directory that has, or give --kind",
        Exit.BAD_INPUT,
    )


def namespaces_in(directory: Path, text: str) -> set[str]:
    """Those that the starters make already, since `up` refuses an object that is defined twice."""
    contents = [*_contents(manifest_files([str(directory)], None, [])), text.encode()]
    objects = (each.body for data in contents for each in scan_documents(data, "")[0])
    return {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}


def _stack(directory: Path) -> Project | None:
    if not any((directory / name).is_file() for name in _PULUMI):
        return None
    stacks = sorted(file.stem.removeprefix("Pulumi.") for file in directory.glob("Pulumi.*.y*ml"))
    return Project("Stack", stack=stacks[0] if len(stacks) == 1 else "dev")


def _template(directory: Path) -> Project | None:
    for file in sorted(directory.iterdir(), key=lambda each: (each.stem != "template", each.name)):
        if file.suffix not in (".yaml", ".yml", ".json", ".template") or not file.is_file():
            continue
        if _TEMPLATE.search(data := read_file(str(file))) and "Resources" in (top := _top(data)):
            declared = top.get("Parameters")
            parameters = declared if isinstance(declared, dict) else {}
            needed = (name for name, each in parameters.items() if "Default" not in each)
            return Project("CloudFormationStack", file.name, tuple(needed))
    return None


def _chart(directory: Path) -> Project | None:
    if not (directory / "Chart.yaml").is_file():
        return None
    files = manifest_files([str(directory)], None, [])
    kinds = (kind.decode() for data in _contents(files) for kind in _KIND_LINE.findall(data))
    return Project("ChartRelease", one_per_cluster=any(map(_WHOLE_CLUSTER.fullmatch, kinds)))


def _manifests(directory: Path) -> Project | None:
    files = manifest_files([str(directory)], None, [])
    inner = next((each for each in map(Path, files) if each.name in ("Chart.yaml", *_PULUMI)), None)
    kustomization = next(filter(Path.is_file, (directory / name for name in _KUSTOMIZE)), None)
    if inner and not kustomization:
        return None
    objects = [each.body for data in _contents(files) for each in scan_documents(data, "")[0]]
    if not objects and not kustomization:
        return None
    forced = _top(read_file(str(kustomization))).get("namespace") if kustomization else None
    named = [forced] if forced else [each["metadata"].get("namespace") for each in objects]
    namespaces = {name for name in named if isinstance(name, str) and name}
    made = {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}
    lacking = (name for name in namespaces - made - {"default"} if not name.startswith("kube-"))
    shared = any(_WHOLE_CLUSTER.fullmatch(each["kind"]) for each in objects)
    return Project(
        "ManifestSet",
        namespaces=tuple(sorted(name for name in lacking if "$" not in name)),
        one_per_cluster=shared or bool(namespaces),
    )


def _contents(files: list[str]) -> Iterator[bytes]:
    return (read_file(file) for file in files if Path(file).is_file())


def _top(data: bytes) -> Json:
    """Read as plain text and collections, since templates have tags such as `!Ref`."""
    try:
        value = yaml.load(data, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
