"""Turns a snapshot into the documents of a ManifestSet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sealane.api.manifest_set import ManifestSetSpec
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.kube.documents import Document, DocumentError, read_documents
from sealane.runtime.reader import Reader
from sealane.sources.cache import Cache
from sealane.sources.sharing import in_thread
from sealane.sources.snapshot import Snapshot, clean_path
from sealane.tools.toolbox import Toolbox


@dataclass(frozen=True, repr=False)
class Recipe:
    snapshot: Snapshot
    path: str
    variables: Mapping[str, str] | None = None
    age_keys: tuple[str, ...] = ()


async def resolve_recipe(reader: Reader, spec: ManifestSetSpec, snapshot: Snapshot) -> Recipe:
    if spec.substitute is not None or spec.substitute_from or spec.decryption:
        raise TerminalError("substitution and decryption are not supported")
    return Recipe(snapshot, clean_path(spec.path, "spec.path"))


class Renderer:
    def __init__(self, toolbox: Toolbox, cache: Cache, env: Mapping[str, str]) -> None:
        self._toolbox, self._cache, self._env = toolbox, cache, env

    async def content(self, recipe: Recipe, watch_paths: Sequence[str]) -> Any:
        return {"path": recipe.path, "files": recipe.snapshot.digest(watch_paths or [recipe.path])}

    async def render(self, recipe: Recipe, redactor: Redactor) -> list[Document]:
        top = recipe.snapshot.resolve(recipe.path)
        files = (
            [top]
            if top in recipe.snapshot.files
            else [
                path
                for path in recipe.snapshot.under(top)
                if path.endswith((".yaml", ".yml", ".json")) and "/." not in f"/{path[len(top) :]}"
            ]
        )
        if not files:
            return []
        async with recipe.snapshot.open(*files) as root:

            def read() -> list[Document]:
                return [
                    d
                    for f in files
                    for d in read_documents((root / f).read_bytes(), f, generated_names=True)
                ]

            try:
                return await in_thread(read)
            except DocumentError as error:
                raise TerminalError(error.message, reason="BuildFailed") from None
