"""The adapter of Stack."""

from typing import TYPE_CHECKING, Any

from sealane.api import columns
from sealane.api.columns import Column
from sealane.api.kinds import GIT_SOURCE, PROGRAM, Kind
from sealane.api.model import Json
from sealane.api.references import DEPLOYABLE_FIELDS, ReferenceField, Role
from sealane.kinds.pulumi.settings import FLAGS
from sealane.reconciler.adapter import KindAdapter, Rule, Upstream

if TYPE_CHECKING:
    from sealane.reconciler.engine import AnyEngine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.pinner import SpecInspector
    from sealane.reconciler.scaffold import Scaffold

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
    needs = (PROGRAM, GIT_SOURCE)
    flags = FLAGS
    tools = ("pulumi",)
    url_field = "projectRepo"
    pin_fields = ("commit",)
    source_credential_fields = ("gitAuth", "gitAuthSecret")
    # To run Pulumi in a Job, and to explain why its pod does not start.
    rules = (
        Rule("batch", ("jobs",), ("get", "list", "watch", "create", "delete")),
        Rule("", ("pods",), ("get", "list", "watch")),
        Rule("", ("pods/log",), ("get",)),
        Rule("", ("events",), ("list",)),
    )
    upstreams = (
        Upstream(
            "pulumi-v1",
            "pulumi-kubernetes-operator-lock",
            "The namespaces that the Pulumi operator's v1 watches.",
            per_namespace=True,
        ),
        Upstream(
            "pulumi-v2",
            "operator.pulumi.com",
            "The namespaces that the Pulumi operator's v2 runs in.",
        ),
    )

    def variable_sources(self, spec: Json) -> list[tuple[str, str, str]]:
        from sealane.kinds.pulumi.model import StackSpec

        stack = StackSpec.model_validate(spec)
        found = [("ConfigMap", name, "") for name in stack.envs]
        found += [("Secret", name, "") for name in stack.env_secrets]
        for each in stack.workspace_template.spec.env_from:
            refs = (("ConfigMap", each.config_map_ref), ("Secret", each.secret_ref))
            found += [(kind, ref.name, each.prefix) for kind, ref in refs if ref]
        return found

    def job_warning(self, obj: Json) -> str:
        from sealane.kinds.pulumi.jobs.first_job import warning

        return warning(obj)

    def make_engine(self, deps: "EngineDeps") -> "AnyEngine":
        from sealane.kinds.pulumi.engine import StackEngine

        return StackEngine(deps)

    def inspector(self) -> "SpecInspector[Any]":
        from sealane.kinds.pulumi.pinner import StackInspector

        return StackInspector()

    def scaffold(self) -> "Scaffold | None":
        from sealane.kinds.pulumi.scaffold import StackScaffold

        return StackScaffold()
