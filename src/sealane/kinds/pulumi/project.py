"""A Pulumi project, as its project file describes it."""

import posixpath
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.backend import short_name
from sealane.kube import yaml
from sealane.sources.snapshot import Snapshot, clean_path

_EXTENSIONS = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Project:
    file: str
    """The project file's path in the source."""
    name: str
    runtime: str
    options: Json
    packages: Json
    backend: str = ""
    main: str = ""
    stack_config_dir: str = ""

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.file)

    @property
    def program_directory(self) -> str:
        return clean_path(posixpath.join(self.directory, self.main), f"{self.file}: main")

    def qualify(self, config: Json) -> Json:
        """Prefix each key that has no namespace with the project's name."""
        return {
            key.replace(":config:", ":", 1) if ":" in key else f"{self.name}:{key}": value
            for key, value in config.items()
            if value is not None
        }

    def stack_file(self, stack: str) -> str:
        """Return the path where Pulumi looks for the stack's config."""
        name = f"Pulumi.{short_name(stack)}{posixpath.splitext(self.file)[1]}"
        path = posixpath.join(self.directory, self.stack_config_dir, name)
        return clean_path(path, f"{self.file}: stackConfigDir")


class Projects:
    """Caches parsed project files, so that a reconcile with no changes reads nothing from disk."""

    def __init__(self) -> None:
        self._known: LRUCache[tuple[str, str], Project] = LRUCache(8192)

    async def read(self, snapshot: Snapshot, directory: str, field: str) -> Project:
        directory = snapshot.resolve(directory)
        names = (posixpath.join(directory, f"Pulumi{extension}") for extension in _EXTENSIONS)
        file = next((name for name in names if name in snapshot.files), None)
        if file is None:
            raise _no_project(snapshot, directory, field)
        identity = (file, snapshot.files.get(snapshot.resolve(file), ""))
        if (project := self._known.get(identity)) is None:
            async with snapshot.open(file) as root:
                with (root / file).open("rb") as content:
                    project = parse_project(file, content.read(yaml.MAX_SIZE + 1))
            self._known[identity] = project
        return project


def parse_project(file: str, content: bytes) -> Project:
    try:
        body = yaml.load(content)
    except yaml.YamlError as error:
        raise TerminalError(f"{file}: {error}") from None
    runtime = _mapping(body).get("runtime")
    name, language = _mapping(body).get("name"), _mapping(runtime).get("name", runtime)
    if not (name and isinstance(name, str) and language and isinstance(language, str)):
        raise TerminalError(f"{file}: give the project a name and a runtime, both as strings")
    for field in ("main", "stackConfigDir"):
        if str(body.get(field)).startswith("/"):
            raise TerminalError(f"{file}: {field} leaves the source; give a relative path")
    return Project(
        file,
        name,
        language,
        options=_mapping(_mapping(runtime).get("options")),
        packages=_mapping(body.get("packages")),
        backend=str(_mapping(body.get("backend")).get("url") or ""),
        main=str(body.get("main") or ""),
        stack_config_dir=str(body.get("stackConfigDir") or ""),
    )


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _no_project(snapshot: Snapshot, directory: str, field: str) -> TerminalError:
    names = {f"Pulumi{extension}" for extension in _EXTENSIONS}
    found = [posixpath.dirname(p) or "." for p in snapshot.files if posixpath.basename(p) in names]
    hint = f"projects are in: {', '.join(sorted(found)[:5])}" if found else "it has no project"
    return TerminalError(f"{field}: the source has no Pulumi.yaml in {directory or '.'}; {hint}")
