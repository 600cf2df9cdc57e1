"""Finds the fields that a Stack accepts for compatibility with upstream, but ignores."""

from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.jobs.template import ignored_overrides, needs_pod
from sealane.kinds.pulumi.model import StackSpec

_WORKSPACE = "workspaceTemplate.spec"
_POD_SETTINGS = (
    *("image", "imagePullPolicy", "securityProfile", "serviceAccountName"),
    *("resources", "podTemplate", "local"),
)
_IGNORED_IN_WORKSPACE = (
    "serviceTemplate",
    "pulumiLogLevel",
    "git",
    "flux",
    "projectInfo",
    "stacks",
)
_IGNORED_IN_UPDATE = ("ttlAfterCompleted", "stackName", "type", "workspaceName")


def unsupported_fields(spec: StackSpec, *, in_job: bool = False) -> str:
    """Name each field that is set and has no effect, and say why."""
    needs_refresh = spec.expect_no_refresh_changes and not options.refreshes(spec)
    ignored = _ignored_fields(spec)
    if in_job:
        ignored += [f"{_WORKSPACE}.podTemplate.spec.{name}" for name in ignored_overrides(spec)]
        ignored += [f"{_WORKSPACE}.local"] if spec.workspace_template.spec.local else []
    need_a_job = [] if in_job else pod_fields(spec)
    reasons = {
        "not in force, since Pulumi runs in the operator's pod, with its rights": need_a_job,
        "without effect in Sealane": ignored,
        "without effect unless spec.refresh is set": ["expectNoRefreshChanges"] * needs_refresh,
    }
    return "; ".join(
        f"{', '.join(f'spec.{name}' for name in names)}: {why}"
        for why, names in reasons.items()
        if names
    )


def pod_fields(spec: StackSpec) -> list[str]:
    workspace = spec.workspace_template.spec
    return [
        *(["serviceAccountName"] if spec.service_account_name else []),
        *(f"{_WORKSPACE}.{name}" for name in workspace.dump() if name in _POD_SETTINGS),
        *(f"{_WORKSPACE}.env.{each.name}" for each in workspace.env if needs_pod(each)),
    ]


def _ignored_fields(spec: StackSpec) -> list[str]:
    templates = {
        "workspaceTemplate": (spec.workspace_template.dump(), _IGNORED_IN_WORKSPACE),
        "updateTemplate": (spec.update_template.dump(), _IGNORED_IN_UPDATE),
    }
    fields = []
    for name, (given, ignored) in templates.items():
        fields += [f"{name}.{part}" for part in ("metadata", "status") if given.get(part)]
        fields += [f"{name}.spec.{field}" for field in given.get("spec", {}) if field in ignored]
    return fields
