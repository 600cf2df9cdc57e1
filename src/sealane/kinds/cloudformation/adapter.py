"""The adapter of CloudFormationStack."""

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import DEPLOYABLE_FIELDS, ReferenceField
from sealane.reconciler.adapter import KindAdapter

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
