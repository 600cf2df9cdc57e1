"""The adapter of CloudFormationStack."""

from typing import TYPE_CHECKING, Any

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import DEPLOYABLE_FIELDS, ReferenceField
from sealane.kinds.cloudformation.settings import FLAGS, WORKERS, CloudFormationSettings
from sealane.reconciler.adapter import KindAdapter, Upstream

if TYPE_CHECKING:
    from sealane.reconciler.engine import Engine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.pinner import Pinner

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

    def make_engine(self, deps: "EngineDeps") -> "Engine[Any, Any, Any]":
        from sealane.kinds.cloudformation.engine import CloudFormationEngine

        settings = getattr(deps.settings, "cloudformation", None)  # TRANSITIONAL
        settings = settings or CloudFormationSettings.of(deps.settings)
        workers = deps.settings.flag(WORKERS) or 0
        return CloudFormationEngine(deps.sources, deps.reconciler.targets.aws, settings, workers)

    def template_rules(self) -> "Pinner[Any]":
        from sealane.kinds.cloudformation.pinner import CloudFormationPinner

        unused: Any = None
        return CloudFormationPinner(unused, "")
