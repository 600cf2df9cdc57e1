"""The adapter of ChartRelease."""

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import TARGETED_FIELDS, ReferenceField
from sealane.reconciler.adapter import KindAdapter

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


class ChartReleaseAdapter(KindAdapter):
    kind = CHART_RELEASE
    needs_cluster = True
