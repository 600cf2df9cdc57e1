"""Holds many ManifestSets on one version of their inputs."""

from collections.abc import Iterator
from typing import Any

from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.renderer import BuildInputs, Renderer
from sealane.reconciler.pinner import ConfigMapUse, Pinned, Pinner
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact, digest_of_reading
from sealane.sources.resolver import Sources
from sealane.sources.snapshot import Snapshot, clean_path


class ManifestPinner(Pinner[ManifestSetSpec]):
    source_fields: tuple[str, ...] = ("sourceRef", "pinnedRevision")

    def __init__(self, sources: Sources, renderer: Renderer) -> None:
        self._sources, self._renderer = sources, renderer

    def config_maps(self, spec: ManifestSetSpec) -> Iterator[ConfigMapUse]:
        for index, each in enumerate(spec.substitute_from):
            if each.kind == "ConfigMap":
                yield ConfigMapUse(("substituteFrom", index, "name"), each.name, each.optional)

    def target(self, spec: ManifestSetSpec, name: str) -> str:
        """Each object is marked with its owner, so sets cannot overwrite each other unseen."""
        return ""

    async def source(
        self, reader: Reader, spec: ManifestSetSpec, *, bypass_cache: bool = False
    ) -> Artifact:
        return await self._sources.referenced(
            reader,
            spec.source_ref,
            spec.pinned_revision,
            require_history=True,
            bypass_cache=bypass_cache,
        )

    def reads(self, spec: ManifestSetSpec) -> Any:
        return [spec.path, spec.watch_paths]

    async def pin(
        self,
        reader: Reader,
        spec: ManifestSetSpec,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        assert artifact, "a ManifestSet always has a source"
        return Pinned(
            await digest_of_reading(artifact.snapshot, self._files(spec, artifact.snapshot))
        )

    async def _files(self, spec: ManifestSetSpec, snapshot: Snapshot) -> object:
        recipe = BuildInputs(snapshot, clean_path(spec.path, "spec.path"))
        return await self._renderer.content(recipe, spec.watch_paths)
