"""Turns a snapshot into the documents of a ManifestSet."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.decryption import Sops, age_keys_of, may_be_encrypted
from sealane.kinds.manifests.render.kustomization import (
    BuildTree,
)
from sealane.kinds.manifests.render.kustomize import Kustomize
from sealane.kinds.manifests.render.layout import Layout, Layouts
from sealane.kinds.manifests.render.quoting import Marker, is_unquoted
from sealane.kinds.manifests.render.schemas import Schemas, SchemaSources
from sealane.kinds.manifests.render.source_files import (
    BuildError,
    holds_ciphertext,
    read_files,
)
from sealane.kinds.manifests.render.substitution import NAME, FilledField, substitute
from sealane.kinds.manifests.render.variable_types import Change, find_changes
from sealane.kube.documents import Document, DocumentError, scan_documents
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.kube.yaml import AliasBudget
from sealane.runtime.reader import Reader
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot, clean_path
from sealane.tools.toolbox import Toolbox

MAX_OBJECTS = 50_000
_PROCESSES = 4
# Below this, the work takes less time than handing it to a thread.
_FEW_BYTES = 4096


@dataclass(frozen=True, repr=False)
class BuildInputs:
    snapshot: Snapshot
    path: str
    variables: Mapping[str, str] | None = None
    """None turns substitution off."""
    age_keys: tuple[str, ...] = ()
    placeholders: bool = False
    """For offline checks: without keys, replace each encrypted value with a placeholder."""


async def resolve_build_inputs(
    reader: Reader, spec: ManifestSetSpec, snapshot: Snapshot
) -> BuildInputs:
    path = clean_path(spec.path, "spec.path")
    found = []
    for index, each in enumerate(spec.substitute_from):
        resource = SECRETS if each.kind == "Secret" else CONFIG_MAPS
        field = f"spec.substituteFrom[{index}]"
        found.append(await reader.read_all(resource, each.name, field, optional=each.optional))
    keys: tuple[str, ...] = ()
    if spec.decryption:
        name = spec.decryption.secret_ref.name
        keys = age_keys_of(await reader.read_all(SECRETS, name, "spec.decryption.secretRef"), name)
    return BuildInputs(snapshot, path, variables_of(spec, found), keys)


def variables_of(
    spec: ManifestSetSpec, found: Sequence[Mapping[str, str]]
) -> dict[str, str] | None:
    """Merge the variables. `found` holds the data of each object in `substituteFrom`."""
    if spec.substitute is None and not spec.substitute_from:
        return None
    for name in spec.substitute or {}:
        if not NAME.fullmatch(name):
            raise TerminalError(
                f"spec.substitute: {name[:100]!r} cannot be a variable; use letters, digits and _, "
                "and do not start with a digit"
            )
    layers = (*found, spec.substitute or {})
    return {name: value for each in layers for name, value in each.items() if NAME.fullmatch(name)}


class Renderer:
    def __init__(self, toolbox: Toolbox, cache: DiskCache, env: Mapping[str, str]) -> None:
        semaphore = asyncio.Semaphore(_PROCESSES)
        self._kustomize = Kustomize(toolbox, cache, env, semaphore)
        self._sops = Sops(toolbox, cache, semaphore)
        self._layouts = Layouts()

    async def fingerprint_inputs(self, inputs: BuildInputs, watch_paths: Sequence[str]) -> Any:
        """Return what the documents depend on. It holds secrets, so store only a keyed hash."""
        if watch_paths:
            files = inputs.snapshot.digest(watch_paths)
        else:
            try:
                files = (await self._layouts.of(inputs.snapshot, inputs.path)).digest
            except TerminalError:
                files = inputs.snapshot.id  # `render` reports the error. Any commit may fix it.
        content: dict[str, Any] = {"path": inputs.path, "files": files}
        if inputs.variables is not None:
            content["variables"] = dict(inputs.variables)
        return content | {"decrypts": True} if inputs.age_keys else content

    async def files(self, snapshot: Snapshot, path: str) -> list[str]:
        """Return every file that a render of this path reads."""
        layout = await self._layouts.of(snapshot, path)
        return [*layout.reads, *(file for tree in layout.trees for file in tree.configs)]

    async def render(
        self, inputs: BuildInputs, redactor: Redactor, schemas: SchemaSources | None = None
    ) -> list[Document]:
        """Return the documents, if any. A BuildError lists every problem that was found."""
        try:
            return await self._render(inputs, redactor, schemas or SchemaSources())
        except DocumentError as error:
            raise BuildError(*error.problems) from None
        except TerminalError as error:
            if error.reason != TerminalError.default_reason:
                raise
            raise BuildError(error.message) from None

    async def _render(
        self, inputs: BuildInputs, redactor: Redactor, sources: SchemaSources
    ) -> list[Document]:
        layout = await self._layouts.of(inputs.snapshot, inputs.path)
        stored = await read_files(inputs.snapshot, layout.reads)
        small = not layout.trees and sum(map(len, stored.values())) <= _FEW_BYTES
        encrypted = _encrypted(stored) if small else await in_thread(_encrypted, stored)
        files = stored | await self._decrypt(encrypted, inputs, redactor)
        built = await self._build(layout.trees, files, redactor)
        arguments = (layout.files, files, encrypted, built, inputs.variables)
        if small and not inputs.variables:
            documents, filled = _assemble(*arguments)
        else:
            documents, filled = await in_thread(_assemble, *arguments)
        changes, if_unquoted = await _type_changes(documents, filled, sources)
        if if_unquoted:
            changes += await self._unquoted(if_unquoted, layout, files, encrypted, redactor)
        for field, value in changes:
            field.set(value)
            if (shown := json.dumps(value)) != field.text and redactor.reveals(field.text):
                redactor.add(shown)  # The server would quote 0x1000 as 4096.
        return documents

    async def _build(
        self, trees: Sequence[BuildTree], files: Mapping[str, bytes], redactor: Redactor
    ) -> list[Document]:
        built: list[Document] = []
        for tree in trees:
            built += await self._kustomize.build(tree, files, redactor)
            _check_objects(built)
        return built

    async def _unquoted(
        self,
        changes: list[Change],
        layout: Layout,
        files: dict[str, bytes],
        encrypted: Mapping[str, bytes],
        redactor: Redactor,
    ) -> list[Change]:
        """Keep the changes whose variables have no quotes. sops does not preserve quotes."""
        marker = Marker(field for field, _ in changes)
        as_written = {file: files[file] for file in layout.yaml_files - encrypted.keys()}
        try:
            files = files | await in_thread(marker.files, as_written)
            built = await self._build(list(map(marker.tree, layout.trees)), files, redactor)
            marked, _ = await in_thread(_assemble, layout.files, files, {}, built, None)
        except DocumentError:
            return []  # A patch depends on a variable's exact text, so that stays a string.
        return [change for change in changes if is_unquoted(change[0], marked)]

    async def _decrypt(
        self, encrypted: Mapping[str, bytes], inputs: BuildInputs, redactor: Redactor
    ) -> dict[str, bytes]:
        decrypted, problems = {}, []
        for file, data in encrypted.items():
            try:
                decrypted[file] = await self._sops.decrypt(
                    data, file, inputs.age_keys, redactor, placeholders=inputs.placeholders
                )
            except DocumentError as error:
                problems += error.problems
        if problems:
            raise BuildError(*problems)
        return decrypted


def _encrypted(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {file: data for file, data in files.items() if may_be_encrypted(data)}


def _assemble(
    plain: Sequence[str],
    files: Mapping[str, bytes],
    encrypted: Mapping[str, bytes],
    built: list[Document],
    variables: Mapping[str, str] | None,
) -> tuple[list[Document], list[FilledField]]:
    documents: list[Document] = []
    problems: list[str] = []
    aliases = AliasBudget()
    for file in plain:
        found, errors = scan_documents(
            files[file], file, generated_names=True, alias_budget=aliases
        )
        if file in encrypted:
            found = _with_stored_lines(found, encrypted[file], file)
        documents += found
        problems += errors
        _check_objects(documents)
    documents += built
    problems += [
        f"{each.file}:{each.line}: has encrypted values, but no `sops` metadata to decrypt "
        "them; encrypt the whole file again"
        for each in (documents if encrypted else [])
        if holds_ciphertext(each.body)
    ]
    if problems:
        raise BuildError(*problems)
    return (documents, []) if variables is None else substitute(documents, variables)


async def _type_changes(
    documents: Sequence[Document], filled: Sequence[FilledField], sources: SchemaSources
) -> tuple[list[Change], list[Change]]:
    if not filled:
        return [], []
    schemas = Schemas((each.body for each in documents), sources)
    bodies = (each.document.body for each in filled)
    await schemas.fetch({(body["apiVersion"], body["kind"]) for body in bodies})
    return await in_thread(find_changes, filled, schemas)


def _with_stored_lines(documents: list[Document], data: bytes, file: str) -> list[Document]:
    """Use the line numbers of the encrypted file, because that is the one the user can open."""
    stored, _ = scan_documents(data, file, generated_names=True)
    if len(stored) != len(documents):
        return documents
    return [
        replace(original, body=each.body) for original, each in zip(stored, documents, strict=True)
    ]


def _check_objects(documents: Sequence[Document]) -> None:
    if len(documents) > MAX_OBJECTS:
        raise BuildError(f"the set has more than the limit of {MAX_OBJECTS:,} objects; split it")
