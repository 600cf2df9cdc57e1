"""Finds the plain files and the kustomizations under a path."""

import hashlib
import json
import posixpath
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.cache import sized_cache
from sealane.kinds.manifests.render.kustomization import (
    NAMES,
    BuildTree,
    FileUse,
    kustomization_in,
    plan_tree,
)
from sealane.kinds.manifests.render.source_files import (
    BuildError,
    check_count,
)
from sealane.sources.snapshot import FEW_FILES, Snapshot

SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Layout:
    files: list[str]
    """The plain manifests, which kustomize does not process."""
    trees: list[BuildTree]
    digest: str = ""
    size: int = 0

    @property
    def reads(self) -> list[str]:
        copied = (file for tree in self.trees for file, _ in tree.copies.values())
        return list(dict.fromkeys([*self.files, *copied]))

    @property
    def yaml_files(self) -> set[str]:
        copies = (copy for tree in self.trees for copy in tree.copies.values())
        return {*self.files, *(f for f, use in copies if use in (FileUse.OBJECTS, FileUse.YAML))}


class Layouts:
    def __init__(self) -> None:
        self._layouts: LRUCache[tuple[str, str], Layout]
        self._layouts = sized_cache(8 * 2**20, lambda layout: layout.size)
        self._configs: LRUCache[str, Any] = sized_cache(2 * 2**20, lambda config: config.size)

    async def of(self, snapshot: Snapshot, path: str) -> Layout:
        if layout := self._layouts.get(key := (snapshot.id, path)):
            return layout
        top = snapshot.resolve(path)
        if len(snapshot.under(top)) <= FEW_FILES:
            files, kustomizations = _find(snapshot, top)
        else:
            files, kustomizations = await in_thread(_find, snapshot, top)
        trees = [await plan_tree(snapshot, file, self._configs) for file in kustomizations]
        layout = Layout(files, trees)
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
