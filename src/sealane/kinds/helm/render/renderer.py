"""Asks Helm for the record of a revision: the chart, the values, the manifest and the hooks."""

import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.kinds.helm.charts.schemas import has_external_refs
from sealane.kinds.helm.inputs import RunSpec
from sealane.kinds.helm.release.manifest import documents_of
from sealane.kinds.helm.render.cli import HelmCli, helm_cli
from sealane.kinds.helm.render.crds import crds_only
from sealane.kinds.helm.render.discovery_proxy import discovery_with
from sealane.kube.documents import Document
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps

_RENDERING = "rendering the chart"


@dataclass(frozen=True, repr=False)
class Renderer:
    cli: HelmCli
    run_spec: RunSpec
    chart: Path
    checks_schema: bool
    """False for a values schema that would make Helm read the operator's files or fetch URLs."""

    async def lint_if_enabled(self) -> None:
        if self.run_spec.release.lint:
            values = self.cli.values_flag(self.run_spec.values)
            await self.cli.call("helm lint", "lint", values, *self._schema_flags, "--", self.chart)

    async def revision(self, number: int, current: Json | None, crds: list[Json]) -> Json:
        """Render an upgrade from `current` to the revision `number`, or with None an install.

        Templates see the kinds of `crds` as served, since those are applied before the rest.
        """
        run_spec, release = self.run_spec, self.run_spec.release
        assert run_spec.target
        self.cli.set_history([] if current is None else [_summary(current, number - 1, run_spec)])
        # Only the dry run of an upgrade gives templates the right `.Release.Revision`.
        command = ["upgrade", "--install", "--dry-run=server", "--output=json"]
        # With neither flag and empty values, Helm would reuse the old values.
        command += ["--reuse-values" if release.reuses_values else "--reset-values"]
        command += ["--render-subchart-notes"] if release.render_subchart_notes else []
        async with discovery_with(run_spec.target, crds, self.cli.home) as kubeconfig:
            command += [f"--kubeconfig={kubeconfig}"] if kubeconfig else []
            output = await self.cli.call(_RENDERING, *command, *self._last_arguments())
        rendered: Json = json.loads(output)
        # As in Helm, a release that was once applied client-side is recorded so from then on.
        server_side = run_spec.options.server_side_apply and not release.force_update
        server_side &= not current or current.get("apply_method") == "ssa"
        return rendered | {"version": number, "apply_method": "ssa" if server_side else "csa"}

    async def template(self) -> str:
        """Render the files of render mode, with no cluster."""
        release, command = self.run_spec.release, ["template", "--skip-tests"]
        command += ["--no-hooks"] if release.disable_webhooks else []
        command += ["--include-crds"] if release.crd_policy != "Skip" else []
        return (await self.cli.call(_RENDERING, *command, *self._last_arguments())).decode()

    async def crds(self, values: Json) -> list[Document]:
        """Return what `crds/` holds in the chart, and in the subcharts that the values enable."""
        if not await in_thread(crds_only, self.chart, reduced := self.cli.home / "crds.tgz"):
            return []
        output = await self.cli.call(
            "reading the chart's crds/",
            *("template", "--include-crds", "--dry-run=server", "--skip-schema-validation"),
            *(self.cli.values_flag(values), "--", self.run_spec.record.release, reduced),
        )
        return await in_thread(documents_of, output.decode())

    @property
    def _schema_flags(self) -> list[str]:
        return [] if self.checks_schema else ["--skip-schema-validation"]

    def _last_arguments(self) -> list[str | Path]:
        run_spec = self.run_spec
        return [
            *self._schema_flags,
            self.cli.values_flag(run_spec.values),
            *self.cli.post_renderer_flags(run_spec.release.postrender),
            *("--", run_spec.record.release, self.chart),
        ]


@contextlib.asynccontextmanager
async def renderer(
    run_spec: RunSpec, deps: EngineDeps, control: RunControl
) -> AsyncIterator[Renderer]:
    assert run_spec.chart
    async with helm_cli(run_spec, deps, control) as cli, run_spec.chart.open() as chart:
        safe = deps.settings.trust_authors or not await in_thread(has_external_refs, chart)
        yield Renderer(cli, run_spec, chart, safe)


def _summary(current: Json, number: int, run_spec: RunSpec) -> Json:
    """Return what Helm reads of the revision before, as if that one had been deployed."""
    assert run_spec.chart
    reused = current if run_spec.release.reuses_values else {}
    metadata = {"name": run_spec.chart.name, "version": run_spec.chart.version}
    return {
        "name": run_spec.record.release,
        "namespace": run_spec.record.namespace,
        "version": number,
        "info": {"status": "deployed"},
        "chart": {"metadata": metadata, "values": reused.get("chart", {}).get("values")},
        "config": reused.get("config"),
    }
