"""The adapter of ManifestSet."""

from sealane.api import columns
from sealane.api.kinds import Kind
from sealane.api.references import TARGETED_FIELDS, ReferenceField
from sealane.reconciler.adapter import KindAdapter

MANIFEST_SET = Kind(
    "kinds.manifests.model.ManifestSet",
    "sealane.dev",
    ("v1",),
    "manifestsets",
    (columns.READY, *columns.TARGETED),
    ("mset",),
    deployable=True,
    reference_fields=(
        *TARGETED_FIELDS,
        ReferenceField("substituteFrom.*", "ConfigMap"),
        ReferenceField("decryption.secretRef", "Secret"),
    ),
)


class ManifestSetAdapter(KindAdapter):
    kind = MANIFEST_SET
    needs_cluster = True
