"""Pins the releases of a FleetRelease to one version of their chart and files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sealane.api.model import Json
from sealane.api.targeted import TargetedSpec
from sealane.base.errors import TerminalError
from sealane.kinds.helm.charts.chart import Chart
from sealane.kinds.helm.charts.location import is_remote
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.inputs import Variant
from sealane.kinds.helm.model import Release
from sealane.kinds.helm.values import ValueSources
from sealane.reconciler.pinner import DataUse, Pinned, Pinner, SpecInspector, pin_files
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact, digest_of
from sealane.sources.resolver import SourceResolver
from sealane.sources.snapshot import Snapshot, clean_path

if TYPE_CHECKING:
    from sealane.reconciler.engine_deps import EngineDeps

_PINNED_FIELDS = {
    *("chart", "version", "digest", "devel", "interval", "value_yaml_files"),
    *("verify", "keyring", "keyring_from"),
}


async def source_of(
    reader: Reader, spec: TargetedSpec, sources: SourceResolver, **options: Any
) -> Artifact | None:
    if spec.source_ref:
        return await sources.fetch_ref(reader, spec.source_ref, spec.pinned_revision, **options)
    if spec.pinned_revision or spec.watch_paths:
        raise TerminalError("spec.pinnedRevision and spec.watchPaths need spec.sourceRef")
    return None


def files_content(
    release: Release, chart: Chart, snapshot: Snapshot | None, watch_paths: Sequence[str]
) -> Json:
    """Return what represents the chart and the watched files in a fingerprint."""
    watched = snapshot.digest(watch_paths) if snapshot and watch_paths else ""
    return {
        "chart": release.chart if watched and chart.in_source else chart.digest,
        "watched": watched,
    }


class HelmInspector(SpecInspector[TargetedSpec]):
    source_fields: tuple[str, ...] = ("sourceRef", "pinnedRevision")

    def __init__(self, variant: Variant) -> None:
        self._variant, self._path = variant, variant.field.split(".")[1:]

    def defaults(self, release: str) -> Json:
        return self._nested({"name": release})

    def uses(self, spec: TargetedSpec) -> Iterator[DataUse]:
        for index, each in enumerate(self._variant.release(spec).values_from):
            path: tuple[str | int, ...] = (*self._path, "valuesFrom", index, "name")
            yield DataUse(each.kind, path, each.name, each.optional)
        for field, ref in self._variant.secret_values(spec).items():
            yield DataUse("Secret", (*f"{field}From".split("."), "name"), ref.name)

    def target(self, spec: TargetedSpec, name: str) -> str:
        release = self._variant.release(spec)
        namespace = release.namespace or spec.provider.namespace
        within = f"namespace {namespace}" if namespace else "the default namespace"
        cluster = f"Cluster {spec.cluster_name}" if spec.cluster_name else "this cluster"
        return f"Helm release {release.name or name} in {within} of {cluster}"

    def reads(self, spec: TargetedSpec) -> Any:
        release = self._variant.release(spec)
        repository = release.repository_opts
        # A repository alias is defined by provider settings, which can differ for each Cluster.
        has_url = "://" in release.chart + repository.repo
        by_alias = not has_url and (is_remote(release) or not spec.source_ref)
        return [
            release.model_dump(by_alias=True, include=_PINNED_FIELDS),
            repository.model_dump(by_alias=True, exclude={"password"}),
            spec.watch_paths,
            spec.provider.helm_release_settings.dump(),
            spec.cluster_name if by_alias else "",
        ]

    def _nested(self, fields: Json) -> Json:
        """Nest a release's fields where this kind's spec has them."""
        for key in reversed(self._path):
            fields = {key: fields}
        return fields


class HelmPinner(HelmInspector, Pinner[TargetedSpec]):
    def __init__(
        self, variant: Variant, deps: "EngineDeps", charts: Charts, values: ValueSources
    ) -> None:
        super().__init__(variant)
        self._deps, self._charts, self._values = deps, charts, values

    async def source(
        self, reader: Reader, spec: TargetedSpec, *, bypass_cache: bool = False
    ) -> Artifact | None:
        return await source_of(
            reader, spec, self._deps.sources, require_history=True, bypass_cache=bypass_cache
        )

    async def pin(
        self,
        reader: Reader,
        spec: TargetedSpec,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        release, spec_path = self._variant.release(spec), self._variant.field
        snapshot = artifact.snapshot if artifact else None
        if snapshot and not is_remote(release):
            try:
                chart = await self._charts.local.find(snapshot, release.chart, None, spec_path)
            except TerminalError as error:
                # The child reports the error. Any commit may fix it.
                return Pinned(snapshot.digest(), problem=error.message)
        else:
            reader.redactor.add(release.repository_opts.password)
            options = self._deps.reconciler.connector.options(reader, spec)
            locator = self._charts.locator(reader, release, options, spec_path)
            chart = await self._charts.remote(locator, bypass_cache=bypass_cache, follow=True)

        async def read_files() -> object:
            values = await self._values.in_files(release, snapshot, spec_path)
            return [files_content(release, chart, snapshot, spec.watch_paths), values]

        files = await pin_files(snapshot, read_files())
        if chart.in_source:
            return replace(files, version=chart.version)
        fields = self._nested({"version": chart.version, "digest": chart.digest})
        return Pinned(
            digest_of([chart.digest, files.content]), fields, chart.version, files.problem
        )

    async def files(self, spec: TargetedSpec, snapshot: Snapshot) -> list[str]:
        release, spec_path = self._variant.release(spec), self._variant.field
        values = [clean_path(path, spec_path) for path in release.value_yaml_files]
        if is_remote(release):
            return values
        return [*values, *await self._charts.local.files(snapshot, release.chart, spec_path)]
