"""Turns a snapshot into the documents of a ManifestSet."""

import asyncio
import hashlib
import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.cache import sized_cache
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.decryption import Sops, age_keys_of, may_be_encrypted
from sealane.kinds.manifests.render.kustomization import (
    NAMES,
    BuildTree,
    kustomization_in,
    plan_tree,
)
from sealane.kinds.manifests.render.kustomize import Kustomize
from sealane.kinds.manifests.render.source_files import (
    BuildError,
    check_count,
    holds_ciphertext,
    read_files,
)
from sealane.kinds.manifests.render.substitution import NAME, substitute
from sealane.kube.documents import Document, DocumentError, scan_documents
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.kube.yaml import AliasBudget
from sealane.runtime.reader import Reader
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import FEW_FILES, Snapshot, clean_path
from sealane.tools.toolbox import Toolbox

MAX_OBJECTS = 50_000
SUFFIXES = (".yaml", ".yml", ".json")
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


@dataclass(frozen=True)
class _BuildLayout:
    files: list[str]
    """The plain manifests, which kustomize does not process."""
    trees: list[BuildTree]
    digest: str = ""
    size: int = 0

    @property
    def reads(self) -> list[str]:
        copied = (file for tree in self.trees for file, _ in tree.copies.values())
        return list(dict.fromkeys([*self.files, *copied]))


class Renderer:
    def __init__(self, toolbox: Toolbox, cache: DiskCache, env: Mapping[str, str]) -> None:
        semaphore = asyncio.Semaphore(_PROCESSES)
        self._kustomize = Kustomize(toolbox, cache, env, semaphore)
        self._sops = Sops(toolbox, cache, semaphore)
        self._layouts: LRUCache[tuple[str, str], _BuildLayout]
        self._layouts = sized_cache(8 * 2**20, lambda layout: layout.size)
        self._configs: LRUCache[str, Any] = sized_cache(2 * 2**20, lambda config: config.size)

    async def fingerprint_inputs(self, inputs: BuildInputs, watch_paths: Sequence[str]) -> Any:
        """Return what the documents depend on. It holds secrets, so store only a keyed hash."""
        if watch_paths:
            files = inputs.snapshot.digest(watch_paths)
        else:
            try:
                files = (await self._layout(inputs)).digest
            except TerminalError:
                files = inputs.snapshot.id  # `render` reports the error. Any commit may fix it.
        content: dict[str, Any] = {"path": inputs.path, "files": files}
        if inputs.variables is not None:
            content["variables"] = dict(inputs.variables)
        return content | {"decrypts": True} if inputs.age_keys else content

    async def render(self, inputs: BuildInputs, redactor: Redactor) -> list[Document]:
        """Return the documents, if any. A BuildError lists every problem that was found."""
        try:
            return await self._render(inputs, redactor)
        except DocumentError as error:
            raise BuildError(*error.problems) from None
        except TerminalError as error:
            if error.reason != TerminalError.default_reason:
                raise
            raise BuildError(error.message) from None

    async def _render(self, inputs: BuildInputs, redactor: Redactor) -> list[Document]:
        layout = await self._layout(inputs)
        stored = await read_files(inputs.snapshot, layout.reads)
        small = not layout.trees and sum(map(len, stored.values())) <= _FEW_BYTES
        encrypted = _encrypted(stored) if small else await in_thread(_encrypted, stored)
        files = stored | await self._decrypt(encrypted, inputs, redactor)
        built: list[Document] = []
        for tree in layout.trees:
            built += await self._kustomize.build(tree, files, redactor)
            _check_objects(built)
        arguments = (layout.files, files, encrypted, built, inputs.variables)
        if small and not inputs.variables:
            return _assemble(*arguments)
        return await in_thread(_assemble, *arguments)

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

    async def _layout(self, inputs: BuildInputs) -> _BuildLayout:
        snapshot = inputs.snapshot
        if layout := self._layouts.get(key := (snapshot.id, inputs.path)):
            return layout
        top = snapshot.resolve(inputs.path)
        if len(snapshot.under(top)) <= FEW_FILES:
            files, kustomizations = _find(snapshot, top)
        else:
            files, kustomizations = await in_thread(_find, snapshot, top)
        trees = [await plan_tree(snapshot, file, self._configs) for file in kustomizations]
        layout = _BuildLayout(files, trees)
        contents = [[tree.written, tree.copies] for tree in trees]
        text = json.dumps([files, contents, [snapshot.files[file] for file in layout.reads]])
        digest = hashlib.sha256(text.encode()).hexdigest()
        layout = self._layouts[key] = replace(layout, digest=digest, size=2 * len(text) + 1024)
        return layout


def _find(snapshot: Snapshot, top: str) -> tuple[list[str], list[str]]:
    """Return the plain files and kustomizations. Like `sealane up`, skip links to directories."""
    if top in snapshot.files:
        return ([], [top]) if posixpath.basename(top) in NAMES else ([top], [])
    if own := kustomization_in(snapshot, top):
        return [], [own]
    skip = len(top) + 1 if top else 0
    visible = [path for path in snapshot.under(top) if "/." not in f"/{path[skip:]}"]
    roots = {posixpath.dirname(path) for path in visible if posixpath.basename(path) in NAMES}
    files: dict[str, None] = {}
    for path in visible:
        if path.lower().endswith(SUFFIXES) and not _is_inside(path, roots):
            real = snapshot.resolve(path)
            if real in snapshot.files:
                files[real] = None
            elif not snapshot.under(real):
                raise BuildError(f"{path}: is a link to no file; correct it, or remove it")
    outermost = sorted(root for root in roots if not _is_inside(root, roots))
    check_count(len(files) + len(outermost))
    return list(files), [file for root in outermost if (file := kustomization_in(snapshot, root))]


def _is_inside(path: str, directories: set[str]) -> bool:
    while directories and (path := path.rpartition("/")[0]):
        if path in directories:
            return True
    return False


def _encrypted(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {file: data for file, data in files.items() if may_be_encrypted(data)}


def _assemble(
    plain: Sequence[str],
    files: Mapping[str, bytes],
    encrypted: Mapping[str, bytes],
    built: list[Document],
    variables: Mapping[str, str] | None,
) -> list[Document]:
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
    return documents if variables is None else substitute(documents, variables)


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
