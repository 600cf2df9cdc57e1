"""The adapter of ChartRelease."""

from typing import TYPE_CHECKING, Any

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import TARGETED_FIELDS, ReferenceField
from sealane.reconciler.adapter import Flag, KindAdapter

if TYPE_CHECKING:
    from sealane.kinds.helm.inputs import Variant
    from sealane.reconciler.engine import AnyEngine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.pinner import SpecInspector
    from sealane.reconciler.scaffold import Scaffold

RELEASE_COLUMNS = (Column("Version", ".status.version"), *columns.TARGETED)


def release_fields(prefix: str = "") -> tuple[ReferenceField, ...]:
    """Return the references of a release whose fields are under `prefix`."""
    return (
        *TARGETED_FIELDS,
        ReferenceField(f"{prefix}repositoryOpts.secretRef", "Secret"),
        ReferenceField(f"{prefix}keyringFrom", "Secret"),
        ReferenceField(f"{prefix}valuesFrom.*", "ConfigMap"),
    )


CHART_RELEASE = Kind(
    "kinds.helm.model.ChartRelease",
    "sealane.dev",
    ("v1",),
    "chartreleases",
    (columns.READY, *RELEASE_COLUMNS),
    ("chart",),
    deployable=True,
    reference_fields=release_fields(),
)
WORKERS = Flag("--helm-workers", "How many releases of each kind may run at once.", 10, minimum=1)


class ChartReleaseAdapter(KindAdapter):
    kind = CHART_RELEASE
    needs_cluster = True
    flags = (WORKERS,)
    tools = ("helm",)

    def variant(self, mgr: Any) -> "Variant":
        """Return how this kind describes a release. `mgr` is None where nothing will run."""
        from sealane.kinds.helm.inputs import Variant

        return Variant()

    def make_engine(self, deps: "EngineDeps") -> "AnyEngine":
        from sealane.kinds.helm.engine import HelmEngine

        return HelmEngine(self.variant(deps.mgr), deps, deps.settings.flag(WORKERS))

    def inspector(self) -> "SpecInspector[Any]":
        from sealane.kinds.helm.pinner import HelmInspector

        return HelmInspector(self.variant(None))

    def scaffold(self) -> "Scaffold | None":
        from sealane.kinds.helm.scaffold import ChartScaffold

        return ChartScaffold()
