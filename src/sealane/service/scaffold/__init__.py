"""Writes starter manifests for a project in a git repository, for `sealane init`."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from sealane.kube.documents import scan_documents
from sealane.reconciler.scaffold import Project, Scaffold, Starter, manifest_contents
from sealane.registry import ADAPTERS
from sealane.service.errors import InvalidInput
from sealane.service.scaffold.repository import Repository, find_repository
from sealane.service.scaffold.starter import FLEET, deployment

# Rendering skips hidden directories, so a project at the root never applies its own starter.
_DIRECTORY = ".sealane"
_FLEET_NAME = "fleet"
_NAME = re.compile(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?")


@dataclass(frozen=True)
class Scaffolded:
    name: str
    kind: str
    repository: Repository
    starter: Starter
    file: Path
    fleet_file: Path
    """The Clusters and their RolloutSequence, which all fleet starters share."""
    wrote_fleet_file: bool
    notes: list[str]


def scaffolds() -> dict[str, Scaffold]:
    """Return each kind's scaffold, in the order in which detection tries them."""
    found = [(name, each) for name, adapter in ADAPTERS.items() if (each := adapter.scaffold())]
    return dict(sorted(found, key=lambda pair: pair[1].fallback))


async def write_starter(
    directory: Path, kind: str | None, name: str | None, *, fleet: bool, local: bool
) -> Scaffolded:
    """Write the starter under the repository's root. No file is ever overwritten."""
    directory = directory.resolve()
    name = name or _default_name(directory)
    if not _NAME.fullmatch(name) or name == _FLEET_NAME:
        raise InvalidInput(
            "--name: give up to 40 lower-case letters, digits and hyphens, with a letter first, "
            f"and not {_FLEET_NAME!r}"
        )
    kind = kind or _detect_kind(directory)
    repository = await find_repository(directory, local=local)
    project = Project(directory, directory.relative_to(repository.root).as_posix(), name, fleet)
    starter = scaffolds()[kind].starter(project)
    output = Path(os.path.relpath(repository.root / _DIRECTORY))
    file, fleet_file = output / f"{name}.yaml", output / f"{_FLEET_NAME}.yaml"
    output.mkdir(exist_ok=True)
    # `up` refuses an object that is defined twice, so skip the other starters' Namespaces.
    defined = _namespaces_in(output, FLEET if fleet and not fleet_file.exists() else "")
    starter = replace(starter, namespaces=[n for n in starter.namespaces if n not in defined])
    if not _create(file, deployment(kind, project, starter, repository)):
        raise InvalidInput(f"{file} exists; edit it, remove it, or give another --name")
    notes = [*repository.notes, *starter.notes]
    if fleet and starter.one_per_cluster:
        notes.append(
            "these objects have a fixed namespace or none, so a cluster can hold only one copy; "
            "only the canary gets it until you give the Clusters kubeconfigs"
        )
    wrote_fleet_file = fleet and _create(fleet_file, FLEET)
    return Scaffolded(name, kind, repository, starter, file, fleet_file, wrote_fleet_file, notes)


def _detect_kind(directory: Path) -> str:
    known = scaffolds()
    project_files = [file for each in known.values() for file in each.project_files]
    for kind, scaffold in known.items():
        if scaffold.detect(directory, project_files):
            return kind
    *first, last = (each.looks_for for each in known.values())
    fix = "name the project's directory, or give --kind"
    raise InvalidInput(f"{directory} has no {', '.join(first)} or {last}; {fix}")


def _default_name(directory: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", directory.name.lower()).lstrip("-0123456789")[:40].strip("-")
    return "app" if name in ("", _FLEET_NAME) else name


def _namespaces_in(directory: Path, extra: str) -> set[str]:
    contents = [*manifest_contents(directory), extra.encode()]
    objects = (each.body for data in contents for each in scan_documents(data, "")[0])
    return {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}


def _create(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
