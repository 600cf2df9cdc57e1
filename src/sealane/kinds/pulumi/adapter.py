"""The adapter of Stack."""

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.references import DEPLOYABLE_FIELDS, ReferenceField, Role
from sealane.reconciler.adapter import KindAdapter

STACK = Kind(
    "kinds.pulumi.model.Stack",
    "pulumi.com",
    ("v1", "v1alpha1"),
    "stacks",
    (
        columns.AGE,
        Column("State", ".status.lastUpdate.state"),
        columns.READY,
        columns.DRIFTED,
        columns.MESSAGE,
        Column("Stack", ".spec.stack", wide=True),
        Column("Last Commit", ".status.lastUpdate.lastAttemptedCommit", wide=True),
        Column("Permalink", ".status.lastUpdate.permalink", wide=True),
        *columns.PLAN,
        columns.SUSPENDED,
    ),
    categories=("sealane", "pulumi"),
    deployable=True,
    reference_fields=(
        *DEPLOYABLE_FIELDS,
        ReferenceField("fluxSource.sourceRef", role=Role.SOURCE),
        ReferenceField("programRef", "Program", Role.SOURCE),
        ReferenceField("prerequisites.*", role=Role.DEPENDENCY),
        ReferenceField("gitAuth.**.secret", "Secret"),
        ReferenceField("gitAuthSecret", "Secret"),
        ReferenceField("accessTokenSecret", "Secret"),
        ReferenceField("configRef.*", "ConfigMap"),
        ReferenceField("secretsRef.*.secret", "Secret"),
        ReferenceField("envRefs.*.secret", "Secret"),
        ReferenceField("envs.*", "ConfigMap"),
        ReferenceField("envSecrets.*", "Secret"),
        ReferenceField("workspaceTemplate.**.secretRef", "Secret"),
        ReferenceField("workspaceTemplate.**.secretKeyRef", "Secret"),
        ReferenceField("workspaceTemplate.**.secret", "Secret"),
        ReferenceField("workspaceTemplate.**.configMapRef", "ConfigMap"),
        ReferenceField("workspaceTemplate.**.configMapKeyRef", "ConfigMap"),
    ),
)


class StackAdapter(KindAdapter):
    kind = STACK
    deletion_field = "destroyOnFinalize"
    finalizer = "finalizer.stack.pulumi.com"
    controller_name = "stack-controller"
