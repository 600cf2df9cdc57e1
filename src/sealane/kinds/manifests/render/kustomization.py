"""Finds the files that a kustomization reads, and lays out a private tree with only those.

Every reference is checked against the snapshot and replaced with a generated path. Files are copied
below the kustomization that reads them, so kustomize's load restriction stays on.
"""

import copy
import itertools
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.kinds.manifests.render.source_files import (
    BuildError,
    check_count,
    holds_ciphertext,
    read_files,
    text_of,
)
from sealane.kube.documents import read_values
from sealane.sources.snapshot import Snapshot

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MAX_DEPTH = 50
MAX_CONFIG_BYTES = 4 * 2**20


class FileUse(StrEnum):
    """How kustomize reads a file. The value is the directory that its copy goes in."""

    OBJECTS = "_sealane_objects"
    YAML = "_sealane_yaml"
    VARIABLES = "_sealane_variables"
    DATA = "_sealane_data"
    PLUGINS = "_sealane_plugins"


# The fields that hold paths, in lower case because kustomize ignores the case of keys.
_GENERATOR = {"files": FileUse.DATA, "envs": FileUse.VARIABLES, "env": FileUse.VARIABLES}
_HAS_PATH = {"path": FileUse.YAML}
_KUSTOMIZATION: dict[str, Any] = {
    **dict.fromkeys(("resources", "bases", "components"), FileUse.OBJECTS),
    **dict.fromkeys(("crds", "configurations", "patchesstrategicmerge"), FileUse.YAML),
    **dict.fromkeys(("openapi", "patches", "patchesjson6902", "replacements"), _HAS_PATH),
    **dict.fromkeys(("configmapgenerator", "secretgenerator"), _GENERATOR),
    **dict.fromkeys(("generators", "transformers", "validators"), FileUse.PLUGINS),
}
_PLUGIN: dict[str, Any] = {
    **_GENERATOR,
    **dict.fromkeys(("paths", "targetfilepath"), FileUse.YAML),
    "replacements": _HAS_PATH,
}
_PATCHERS = ("PatchTransformer", "PatchJson6902Transformer")
_REMOTE = re.compile(r"(?i)[a-z][a-z0-9+.-]*://|git::|[\w.-]+@[\w.-]+[:/]|https?:")
_HOSTED = re.compile(r"[\w-]+(\.[\w-]+)+[:/].")
_NO_HELM = "kustomize may not run helm; deploy the chart itself, or commit `helm template` output"


@dataclass
class BuildTree:
    """The files to build. Each kustomization keeps its source path in the private tree."""

    file: str
    """The kustomization to build."""
    written: dict[str, str] = field(default_factory=dict)
    copies: dict[str, tuple[str, FileUse]] = field(default_factory=dict)
    keeps_origin: bool = False
    configs: set[str] = field(default_factory=set)
    """The kustomizations and plugin files that it was made from."""


@dataclass(frozen=True)
class Config:
    """A parsed kustomization or plugin file. It is cached, so never modify its values."""

    text: str
    values: list[Any]
    size: int


Configs = LRUCache[str, Config]


def kustomization_in(snapshot: Snapshot, directory: str) -> str | None:
    paths = (posixpath.join(directory, name) for name in NAMES)
    found = [path for path in paths if path in snapshot.files]
    if len(found) > 1:
        raise BuildError(f"{found[0]}: {found[1]} is beside it; keep one of them")
    return found[0] if found else None


async def plan_tree(snapshot: Snapshot, file: str, configs: Configs) -> BuildTree:
    planner = _Planner(snapshot, BuildTree(file), configs)
    await planner.add(file, ())
    return planner.tree


class _Planner:
    def __init__(self, snapshot: Snapshot, tree: BuildTree, configs: Configs) -> None:
        self._snapshot, self.tree, self._configs = snapshot, tree, configs
        self._steps = itertools.count(1)

    async def add(self, file: str, includers: tuple[str, ...]) -> None:
        _check_nesting(file, includers)
        if file in self.tree.written:
            return
        body = await self._kustomization(file)
        if any(key.casefold().startswith("helmchart") and body[key] for key in body):
            raise BuildError(f"{file}: {_NO_HELM}")
        await self._rewrite(body, _KUSTOMIZATION, file, (*includers, file))
        if not includers and isinstance(options := body.get("buildMetadata") or [], list):
            self.tree.keeps_origin = "originAnnotations" in options
            body["buildMetadata"] = [*options, "originAnnotations"]
        self.tree.written[file] = json.dumps(body, ensure_ascii=False)

    async def _kustomization(self, file: str) -> dict[str, Any]:
        values = (await self._config(file)).values
        if len(values) != 1 or not isinstance(values[0], dict):
            raise BuildError(f"{file}:1: a kustomization is one mapping, such as `resources: []`")
        return copy.deepcopy(values[0])

    async def _config(self, file: str) -> Config:
        path = self._snapshot.resolve(file)
        if path not in self._snapshot.files:
            raise BuildError(f"{file}: is a link to no file; correct it")
        self.tree.configs.add(path)
        if (config := self._configs.get(id := self._snapshot.files[path])) is None:
            data = (await read_files(self._snapshot, [path]))[path]
            config = await in_thread(_parse, data, file)
            self._configs[id] = config
        return config

    async def _rewrite(self, body: Any, fields: Any, file: str, includers: tuple[str, ...]) -> None:
        """Replace the paths that `file` holds. They are relative to the last of `includers`."""
        for parent, key, use in list(_path_fields(body, fields)):
            check_count(next(self._steps))
            text = parent[key]
            if use is FileUse.PLUGINS:
                parent[key] = await self._plugins(text, file, includers)
            elif use is FileUse.YAML and _is_inline(text):
                await in_thread(read_values, text.encode(), f"{file}: an inline patch")
                # kustomize may try it as a URL. A leading newline makes that fail.
                parent[key] = f"\n{text}"
            else:
                parent[key] = await self._reference(text, use, file, includers)

    async def _reference(
        self, text: str, use: FileUse, file: str, includers: tuple[str, ...]
    ) -> str:
        directory, name = posixpath.dirname(includers[-1]), ""
        if use is FileUse.DATA:
            name, _, text = text.rpartition("=")
            name = f"{name or posixpath.basename(text)}="
        path = await self._find(text, directory, file, directories=use is FileUse.OBJECTS)
        if path in self._snapshot.files:
            self.tree.copies[posixpath.join(directory, use, path)] = path, use
            return f"{name}{use}/{path}"
        await self.add(kustomization_in(self._snapshot, path) or "", includers)
        return "./" + posixpath.relpath(f"/{path}", f"/{directory}")

    async def _find(self, text: str, directory: str, file: str, *, directories: bool) -> str:
        """Resolve a reference to a file or, with `directories`, to a kustomization's directory."""
        joined = posixpath.normpath(posixpath.join(directory, text))
        remote = "is remote, and kustomize has no network; commit a copy, or use a git submodule"
        if _REMOTE.match(text):
            cause = remote
        elif joined.partition("/")[0] in ("", "..") or "\0" in joined:
            cause = "leaves the source; give a relative path inside it"
        elif (path := self._snapshot.resolve(joined)) in self._snapshot.files or (
            directories and kustomization_in(self._snapshot, path)
        ):
            return path
        elif self._snapshot.under(path):
            hint = "add a kustomization.yaml there, or name its files"
            cause = f"is a directory; {hint if directories else 'name a file'}"
        elif directories and _HOSTED.match(text):
            cause = remote
        else:
            cause = "is not in the source; commit it, or correct the path"
        before, found, _ = (await self._config(file)).text.partition(text)
        line = before.count("\n") + 1 if found else 1
        shown = re.sub(r"(?<=://)[^/]*@|\?.*", "", text)[:200]
        raise BuildError(f"{file}:{line}: {shown!r} {cause}")

    async def _plugins(self, text: str, file: str, includers: tuple[str, ...]) -> str:
        """Check a transformer's or generator's config, and write it out with its paths replaced."""
        directory, checked = posixpath.dirname(includers[-1]), []
        if _is_inline(text):
            found = [(file, each) for each in await in_thread(read_values, text.encode(), file)]
        else:
            found = await self._plugin_files(text, directory, file, ())
        for origin, value in found:
            kind = str(value.get("kind")) if isinstance(value, dict) else ""
            if kind.startswith("HelmChart"):
                raise BuildError(f"{origin}: {_NO_HELM}")
            if not kind or kind.endswith("List") or value.get("apiVersion") != "builtin":
                raise BuildError(
                    f"{origin}: kustomize may run no plugins but those of `apiVersion: builtin`; "
                    "commit what this one makes"
                )
            checked.append(plugin := copy.deepcopy(value))
            fields = _PLUGIN | _HAS_PATH if kind in _PATCHERS else _PLUGIN
            await self._rewrite(plugin, fields, origin, includers)
        name = f"{FileUse.PLUGINS}/{len(self.tree.written)}.yaml"
        documents = (json.dumps(each, ensure_ascii=False) for each in checked)
        self.tree.written[posixpath.join(directory, name)] = "\n---\n".join(["#", *documents])
        return name

    async def _plugin_files(
        self, text: str, directory: str, file: str, includers: tuple[str, ...]
    ) -> list[tuple[str, Any]]:
        check_count(next(self._steps))
        path = await self._find(text, directory, file, directories=True)
        if not (inner := kustomization_in(self._snapshot, path)):
            return [(path, value) for value in (await self._config(path)).values]
        _check_nesting(inner, includers)
        body = await self._kustomization(inner)
        entries = body.get("resources") or []
        others = body.keys() - {"apiVersion", "kind", "metadata", "resources"}
        if others or not isinstance(entries, list):
            raise BuildError(
                f"{inner}: a directory of transformers or generators may only list `resources`; "
                "put the other settings in the files themselves"
            )
        found = []
        for entry in entries:
            found += await self._plugin_files(str(entry), path, inner, (*includers, inner))
        return found


def _parse(data: bytes, file: str) -> Config:
    if len(data) > MAX_CONFIG_BYTES:
        raise BuildError(f"{file}: is larger than the limit of {MAX_CONFIG_BYTES >> 20} MiB")
    values = read_values(data, file)
    if holds_ciphertext(values):
        raise BuildError(
            f"{file}: kustomize's settings cannot be encrypted; move secrets to a file"
        )
    return Config(text_of(data, file), values, len(data) + 256)


def _check_nesting(file: str, includers: tuple[str, ...]) -> None:
    if file in includers:
        raise BuildError(f"{includers[-1]}: makes a cycle by including {file}; remove that entry")
    if len(includers) >= MAX_DEPTH:
        raise BuildError(f"{file}: is more than the limit of {MAX_DEPTH} kustomizations deep")


def _is_inline(text: str) -> bool:
    return "\n" in text or text.startswith("{")


def _path_fields(body: Any, fields: dict[str, Any]) -> Iterator[tuple[Any, str | int, FileUse]]:
    """Yield each path as its container and key. Values of a wrong type are left to kustomize."""
    for key, value in body.items() if isinstance(body, dict) else ():
        if (inner := fields.get(key.casefold())) is None:
            continue
        parent, keys = (value, range(len(value))) if isinstance(value, list) else (body, [key])
        for each in keys:
            if isinstance(inner, dict):
                yield from _path_fields(parent[each], inner)
            elif isinstance(parent[each], str) and parent[each]:
                yield parent, each, inner
