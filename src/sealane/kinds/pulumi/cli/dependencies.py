"""Hashes the files that affect `pulumi install`, so that it runs only when they change."""

import fnmatch
import hashlib
import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from sealane.kinds.pulumi.project import Project
from sealane.sources.snapshot import Snapshot

_NODE = (
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc"),
    *("yarn.lock", ".yarnrc", ".yarnrc.yml", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("bun.lock", "bun.lockb", "bunfig.toml", ".nvmrc", ".node-version"),
)
_MANIFESTS = {
    "yaml": (),
    "nodejs": _NODE,
    "bun": _NODE,
    "python": ("requirements.txt", "pyproject.toml", "poetry.lock", "uv.lock", ".python-version"),
    "go": ("go.mod", "go.sum", "go.work", "go.work.sum"),
    "dotnet": ("*.csproj", "*.fsproj", "*.vbproj", "*.props", "[Nn]u[Gg]et.[Cc]onfig"),
    "java": ("pom.xml", "*.gradle", "*.gradle.kts"),
}
# A manifest can refer to other files in the source: more requirements, and packages by path.
_NAMED_PATHS = re.compile(
    r"""^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)"""
    r"""|(?:^|["'\s]|file:|link:)(\.\.?/[^\s"'\[#]*|\.$)""",
    re.M,
)


def dependency_stamp(project: Project, snapshot: Snapshot, root: Path) -> str:
    """Return a hash of everything that affects an install, or "" if there is nothing to install."""
    patterns = _MANIFESTS.get(project.runtime, ("*",))
    if not (patterns or project.packages):
        return ""
    starts = {project.directory, project.program_directory}
    directories = {"", *(directory for start in starts for directory in with_parents(start))}
    files = {
        path
        for path in snapshot.files
        if posixpath.dirname(path) in directories
        and any(fnmatch.fnmatchcase(posixpath.basename(path), name) for name in patterns)
    }
    if project.runtime == "python" and project.options.get("toolchain", "pip") == "pip":
        # pip reads the program's own requirements, and never a parent's.
        files = {f for f in files if posixpath.dirname(f) in starts or f.endswith(".lock")}
    if not files and not project.packages:
        return ""
    files |= _workspace_members(files, snapshot)
    local = [posixpath.join(project.directory, str(s)) for s in project.packages.values()]
    paths = sorted(_with_named_paths(files, root) | _inside(local))
    content = (
        snapshot.digest([re.sub(r"([*?\[])", r"[\1]", path) for path in paths]) if paths else ""
    )
    facts = [project.file, project.runtime, project.options, project.packages, content]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def with_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _workspace_members(files: set[str], snapshot: Snapshot) -> set[str]:
    """Return the manifests below a Node.js workspace's root, which one install covers."""
    markers = ("package.json", "pnpm-workspace.yaml")
    roots = {posixpath.dirname(file) for file in files if posixpath.basename(file) in markers}
    below = (path for root in roots for path in snapshot.under(root))
    return {path for path in below if posixpath.basename(path) == "package.json"}


def _with_named_paths(files: set[str], root: Path) -> set[str]:
    found, queue = set(files), list(files)
    for file in queue:
        if not (root / file).is_file() or not file.endswith(
            (".txt", ".in", ".toml", "package.json")
        ):
            continue
        text = (root / file).read_text(errors="replace")
        if file.endswith("package.json"):
            text = "\n".join(re.findall(r'"(?:file|link):([^"]*)"', text))
        named = (match[1] or match[2] for match in _NAMED_PATHS.finditer(text))
        for path in _inside([posixpath.join(posixpath.dirname(file), name) for name in named]):
            if path not in found:
                found.add(path)
                queue.append(path)
    return found


def _inside(paths: list[str]) -> set[str]:
    cleaned = (posixpath.normpath(path) for path in paths)
    return {path for path in cleaned if path.partition("/")[0] not in ("", "..")}
