"""The fields that a Stack accepts for the sake of upstream's manifests, and cannot honour."""

from sealane.api.stack import StackSpec
from sealane.api.stack_templates import EnvVar
from sealane.engines.pulumi import options

_WORKSPACE = "workspaceTemplate.spec"
_POD_SETTINGS = (
    *("image", "imagePullPolicy", "securityProfile", "serviceAccountName"),
    *("resources", "podTemplate", "local"),
)
_IDLE_IN_WORKSPACE = ("serviceTemplate", "pulumiLogLevel", "git", "flux", "projectInfo", "stacks")
_IDLE_IN_UPDATE = ("ttlAfterCompleted", "stackName", "type", "workspaceName")


def unsupported_fields(spec: StackSpec) -> str:
    """Names each field that is set and has no effect, and says why."""
    needs_refresh = spec.expect_no_refresh_changes and not options.refreshes(spec)
    reasons = {
        "not in force, since Pulumi runs in the operator's pod, with its rights": _need_a_pod(spec),
        "without effect in Sealane": _idle(spec),
        "without effect unless spec.refresh is set": ["expectNoRefreshChanges"] * needs_refresh,
    }
    return "; ".join(
        f"{', '.join(f'spec.{name}' for name in names)}: {why}"
        for why, names in reasons.items()
        if names
    )


def _need_a_pod(spec: StackSpec) -> list[str]:
    workspace = spec.workspace_template.spec
    return [
        *(["serviceAccountName"] if spec.service_account_name else []),
        *(f"{_WORKSPACE}.{name}" for name in workspace.dump() if name in _POD_SETTINGS),
        *(f"{_WORKSPACE}.env.{each.name}" for each in workspace.env if _describes_the_pod(each)),
    ]


def _describes_the_pod(variable: EnvVar) -> bool:
    source = variable.value_from
    if source is None or source.secret_key_ref or source.config_map_key_ref:
        return False
    ours = ("metadata.name", "metadata.namespace")
    return not (source.field_ref and source.field_ref.field_path in ours)


def _idle(spec: StackSpec) -> list[str]:
    templates = {
        "workspaceTemplate": (spec.workspace_template.dump(), _IDLE_IN_WORKSPACE),
        "updateTemplate": (spec.update_template.dump(), _IDLE_IN_UPDATE),
    }
    fields = []
    for name, (given, idle) in templates.items():
        fields += [f"{name}.{part}" for part in ("metadata", "status") if given.get(part)]
        fields += [f"{name}.spec.{field}" for field in given.get("spec", {}) if field in idle]
    return fields
