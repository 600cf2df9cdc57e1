"""The adapter of ManifestSet."""

from typing import TYPE_CHECKING, Any

from sealane.api import columns
from sealane.api.kinds import Kind
from sealane.api.references import TARGETED_FIELDS, ReferenceField
from sealane.reconciler.adapter import Flag, KindAdapter

if TYPE_CHECKING:
    from sealane.reconciler.engine import AnyEngine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.offline import OfflineRenderer
    from sealane.reconciler.pinner import SpecInspector
    from sealane.reconciler.scaffold import Scaffold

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
WORKERS = Flag("--manifest-workers", "How many ManifestSets may run at once.", 20, minimum=1)


class ManifestSetAdapter(KindAdapter):
    kind = MANIFEST_SET
    needs_cluster = True
    flags = (WORKERS,)
    tools = ("kustomize", "sops")

    def make_engine(self, deps: "EngineDeps") -> "AnyEngine":
        from sealane.kinds.manifests.engine import ManifestEngine

        return ManifestEngine(deps, deps.settings.flag(WORKERS))

    def inspector(self) -> "SpecInspector[Any]":
        from sealane.kinds.manifests.pinner import ManifestInspector

        return ManifestInspector()

    def scaffold(self) -> "Scaffold | None":
        from sealane.kinds.manifests.scaffold import ManifestScaffold

        return ManifestScaffold()

    def offline_renderer(self) -> "OfflineRenderer":
        from sealane.kinds.manifests.offline import ManifestRenderer

        return ManifestRenderer()
