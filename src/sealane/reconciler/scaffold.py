"""The interface through which `sealane init` detects a kind's project and writes its starter."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml as pyyaml

from sealane.api.model import Json
from sealane.kube import yaml
from sealane.kube.manifest_files import manifest_files, read_file

# Matches the kinds that are usually cluster-scoped. `init` has no API server to ask.
CLUSTER_SCOPED_KIND = re.compile(
    r"Namespace|Cluster\w+|CustomResourceDefinition|\w+Class|PersistentVolume|APIService"
    r"|\w+WebhookConfiguration|ValidatingAdmissionPolicy\w*"
)


@dataclass(frozen=True)
class Project:
    """The directory that a starter is written for."""

    directory: Path
    path: str
    """The directory, relative to the root of its repository."""
    name: str
    fleet: bool
    """Whether the spec becomes a FleetRelease's template."""


@dataclass(frozen=True)
class Starter:
    """The part of a starter that is particular to one kind."""

    fields: Sequence[str]
    """Lines of the spec, as YAML with comments."""
    notes: Sequence[str] = ()
    setup_commands: Sequence[str] = ()
    """Shell commands to run before `sealane up`."""
    namespaces: Sequence[str] = ()
    """Namespaces that the project uses and does not create."""
    one_per_cluster: bool = False
    """Whether two copies in one cluster would conflict, even in separate namespaces."""


class Scaffold(ABC):
    looks_for: str
    """What `detect` looks for, as an error message names it."""
    project_files: Sequence[str] = ()
    """File names that mark a directory as a project of this kind."""
    fallback = False
    """Whether to try this kind last, because other kinds' projects can match it too."""

    def detect(self, directory: Path, all_project_files: Collection[str]) -> bool:
        """Say whether the directory holds a project of this kind."""
        return any((directory / name).is_file() for name in self.project_files)

    @abstractmethod
    def starter(self, project: Project) -> Starter:
        """Build the starter. With `--kind`, this is called even if `detect` is false."""


def new_stack_note(project: Project) -> str:
    """Return the warning for a kind that creates cloud resources."""
    stacks = "a new stack for each Cluster" if project.fleet else "a new stack"
    return (
        f"this makes {stacks}, with real resources and your credentials; "
        "to read the plan first, set `approval: Always`"
    )


def yaml_string(value: str) -> str:
    """Quote a string unless YAML reads it back unchanged. A branch may be named `1.10` or `no`."""
    plain = re.fullmatch(r"[a-zA-Z][-\w./]*", value, re.ASCII) and yaml.load(value) == value
    return value if plain else json.dumps(value, ensure_ascii=False)


def manifest_contents(directory: Path) -> Iterator[bytes]:
    files = manifest_files([str(directory)], None, [])
    return (read_file(file) for file in files if Path(file).is_file())


def load_mapping(data: bytes) -> Json:
    """Parse a YAML mapping and ignore tags such as `!Ref`. Anything else gives an empty one."""
    try:
        value = pyyaml.load(data, Loader=pyyaml.BaseLoader)
    except (pyyaml.YAMLError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
