"""Pins the ManifestSets of a FleetRelease to one version of their files."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sealane.base.errors import TerminalError
from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.renderer import BuildInputs, Renderer
from sealane.reconciler.pinner import DataUse, Pinned, Pinner, SpecInspector, pin_files
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact
from sealane.sources.resolver import SourceResolver
from sealane.sources.snapshot import Snapshot, clean_path


class ManifestInspector(SpecInspector[ManifestSetSpec]):
    source_fields: tuple[str, ...] = ("sourceRef", "pinnedRevision")

    def uses(self, spec: ManifestSetSpec) -> Iterator[DataUse]:
        for index, each in enumerate(spec.substitute_from):
            yield DataUse(each.kind, ("substituteFrom", index, "name"), each.name, each.optional)

    def target(self, spec: ManifestSetSpec, name: str) -> str:
        """Return no target. Sets can share a cluster, because each object names its owner."""
        return ""

    def reads(self, spec: ManifestSetSpec) -> Any:
        return [spec.path, spec.watch_paths]


class ManifestPinner(ManifestInspector, Pinner[ManifestSetSpec]):
    def __init__(self, sources: SourceResolver, renderer: Renderer) -> None:
        self._sources, self._renderer = sources, renderer

    async def source(
        self, reader: Reader, spec: ManifestSetSpec, *, bypass_cache: bool = False
    ) -> Artifact:
        ref, revision = spec.source_ref, spec.pinned_revision
        return await self._sources.fetch_ref(
            reader, ref, revision, require_history=True, bypass_cache=bypass_cache
        )

    async def pin(
        self,
        reader: Reader,
        spec: ManifestSetSpec,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        assert artifact, "a ManifestSet always has a source"
        snapshot = artifact.snapshot
        pinned = await pin_files(snapshot, self._files(spec, snapshot))
        try:
            if await self.files(spec, snapshot) or spec.allow_empty:
                return pinned
        except TerminalError as error:
            return replace(pinned, problem=error.message)
        return replace(pinned, problem=f"spec.path: {spec.path} has no manifests; commit them")

    async def files(self, spec: ManifestSetSpec, snapshot: Snapshot) -> list[str]:
        return await self._renderer.files(snapshot, clean_path(spec.path, "spec.path"))

    async def _files(self, spec: ManifestSetSpec, snapshot: Snapshot) -> object:
        return await self._renderer.fingerprint_inputs(_build(spec, snapshot), spec.watch_paths)


def _build(spec: ManifestSetSpec, snapshot: Snapshot) -> BuildInputs:
    return BuildInputs(snapshot, clean_path(spec.path, "spec.path"))
