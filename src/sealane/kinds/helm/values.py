"""A release's values, gathered from files, ConfigMaps, Secrets and the spec."""

import re
from typing import Any

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.base.cache import sized_cache
from sealane.base.errors import TerminalError
from sealane.clusters.normalize import walk
from sealane.kinds.helm.model import Release, ValuesFrom
from sealane.kinds.helm.value_paths import ValuePath
from sealane.kube import yaml
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.runtime.reader import Reader
from sealane.sources.snapshot import Snapshot, clean_path

MAX_FILE_BYTES = 1024**2
_SHORTEST_MASKED = 6
_NOT_TEXT = re.compile(r"[\ud800-\udfff]")


def merge(base: Json, over: Json) -> Json:
    """Merge as Helm does: maps merge, other values replace, and a null is kept for the chart."""
    merged = dict(base)
    for key, value in over.items():
        below: Any = merged.get(key)
        both_maps = isinstance(below, dict) and isinstance(value, dict)
        merged[key] = merge(below, value) if both_maps else value
    return merged


def at_path(path: str, value: Any) -> Json:
    """Nest a value under a path in the syntax of Helm's `--set`."""
    return ValuePath(path).set({}, value)


class ValueSources:
    """Caches parsed files, so that a reconcile that finds nothing new reads no disk."""

    def __init__(self) -> None:
        self._files: LRUCache[str, tuple[Json, int]]
        self._files = sized_cache(16 * MAX_FILE_BYTES, lambda entry: entry[1] + 1024)

    async def gather(
        self, reader: Reader, release: Release, snapshot: Snapshot | None, spec_path: str
    ) -> tuple[Json, list[Json]]:
        """Return the merged values, and those of each `valuesFrom` entry."""
        values = await self.in_files(release, snapshot, spec_path)
        referenced: list[Json] = []
        in_inline_lists: list[tuple[ValuePath, str]] = []
        for index, source in enumerate(release.values_from):
            field = f"{spec_path}.valuesFrom[{index}]"
            path = ValuePath(source.target_path, field) if source.target_path else None
            text = await _read(reader, source, field)
            if text is None:
                referenced.append({})
            elif path is None:
                referenced.append(_parse_referenced(reader, source, text, field))
                values = merge(values, referenced[-1])
            else:
                referenced.append(path.set({}, text))
                values = path.set(values, text)
                if path.is_unset_in_a_list(release.values):
                    in_inline_lists.append((path, text))
        values = merge(values, release.values)
        # An inline list replaces the one below it, which would drop what an index has set there.
        for path, text in in_inline_lists:
            values = path.set(values, text)
        return values, referenced

    async def in_files(self, release: Release, snapshot: Snapshot | None, spec_path: str) -> Json:
        values: Json = {}
        for index, path in enumerate(release.value_yaml_files):
            field = f"{spec_path}.valueYamlFiles[{index}]"
            values = merge(values, await self._file(snapshot, path, field))
        return values

    async def _file(self, snapshot: Snapshot | None, path: str, field: str) -> Json:
        if snapshot is None:
            raise TerminalError(f"{field}: is a path in the source, so it needs spec.sourceRef")
        path = clean_path(path, field)
        identity = snapshot.files.get(snapshot.resolve(path))
        if identity is None:
            raise TerminalError(
                f"{field}: the source has no file {path}; commit it, or fix the path"
            )
        if (entry := self._files.get(identity)) is None:
            async with snapshot.open(path) as root:
                if (size := (root / path).stat().st_size) > MAX_FILE_BYTES:
                    raise TerminalError(f"{field}: {path} is larger than {MAX_FILE_BYTES} bytes")
                values = _parse((root / path).read_bytes(), f"{field}: {path}")
            entry = self._files[identity] = values, size
        return entry[0]


async def _read(reader: Reader, source: ValuesFrom, field: str) -> str | None:
    """Return the text of an entry's key, or None if an optional one is missing."""
    resource = SECRETS if source.kind == "Secret" else CONFIG_MAPS
    if source.optional and source.values_key not in (
        await reader.find(resource, source.name) or {}
    ):
        return None
    text = await reader.value(resource, source.name, source.values_key, field)
    if source.target_path and _NOT_TEXT.search(text):
        raise TerminalError(
            f"{field}: key {source.values_key} of {source.kind} {source.name} is not UTF-8, "
            "and Helm's values are text; store it in base64"
        )
    return text


def _parse_referenced(reader: Reader, source: ValuesFrom, text: str, field: str) -> Json:
    values = _parse(text.encode(errors="surrogateescape"), f"{field}: {source.kind} {source.name}")
    if source.kind == "Secret":
        leaves = (str(node) for node in walk(values) if not isinstance(node, dict | list | None))
        reader.redactor.add(*(leaf for leaf in leaves if len(leaf) >= _SHORTEST_MASKED))
    return values


def _parse(data: bytes, where: str) -> Json:
    try:
        documents = [each for each in yaml.load_all(data) if each is not None]
    except yaml.YamlError as error:
        raise TerminalError(f"{where}: {error}") from None
    values: Json = {}
    for document in documents:
        if not isinstance(document, dict):
            raise TerminalError(f"{where}: values must be a mapping")
        values = merge(values, document)
    return values
