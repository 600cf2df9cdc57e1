"""The adapter of CloudFormationStack."""

from typing import TYPE_CHECKING, Any

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import DEPLOYABLE_FIELDS, ReferenceField
from sealane.kinds.cloudformation.settings import FLAGS
from sealane.reconciler.adapter import KindAdapter, Upstream

if TYPE_CHECKING:
    from sealane.reconciler.engine import AnyEngine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.pinner import SpecInspector
    from sealane.reconciler.scaffold import Scaffold

CLOUDFORMATION_STACK = Kind(
    "kinds.cloudformation.model.CloudFormationStack",
    "cloudformation.contrib.fluxcd.io",
    ("v1alpha1",),
    "cloudformationstacks",
    (
        columns.READY,
        columns.DRIFTED,
        columns.MESSAGE,
        columns.AGE,
        Column("Stack", ".status.stackName", wide=True),
        Column("Region", ".status.target.region", wide=True),
        columns.SOURCE,
        columns.REVISION,
        *columns.PLAN,
        columns.SUSPENDED,
    ),
    short_names=("cfnstack",),
    deployable=True,
    reference_fields=(*DEPLOYABLE_FIELDS, ReferenceField("parametersFrom.*", "ConfigMap")),
)


class CloudFormationAdapter(KindAdapter):
    kind = CLOUDFORMATION_STACK
    deletion_field = "destroyStackOnDeletion"
    finalizer = "finalizers.cloudformation.contrib.fluxcd.io"
    flags = FLAGS
    upstreams = (
        Upstream(
            "cloudformation",
            "cfn-flux-controller-leader-election",
            "The namespaces that Flux's CloudFormation controller runs in.",
        ),
    )

    def make_engine(self, deps: "EngineDeps") -> "AnyEngine":
        from sealane.kinds.cloudformation.engine import CloudFormationEngine

        return CloudFormationEngine(deps)

    def inspector(self) -> "SpecInspector[Any]":
        from sealane.kinds.cloudformation.pinner import CloudFormationInspector

        return CloudFormationInspector()

    def scaffold(self) -> "Scaffold | None":
        from sealane.kinds.cloudformation.scaffold import CloudFormationScaffold

        return CloudFormationScaffold()
