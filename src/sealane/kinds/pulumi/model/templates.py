"""A Stack's `workspaceTemplate` and `updateTemplate`.

Both describe objects that the Pulumi operator creates and Sealane does not. So many of their fields
are accepted but ignored, and the `Unsupported` condition lists them.
"""

from sealane.api.model import Json, Model


class KeySelector(Model):
    name: str = ""
    """The object's name."""
    key: str
    """The key in it."""
    optional: bool = False
    """Leave the variable out if the object or the key is missing."""


class FieldSelector(Model):
    field_path: str
    """`metadata.name` or `metadata.namespace` of the Stack, or another field of the Job's pod."""
    api_version: str = ""
    """The version that the path is written for."""


class EnvSource(Model):
    secret_key_ref: KeySelector | None = None
    """A key of a Secret."""
    config_map_key_ref: KeySelector | None = None
    """A key of a ConfigMap."""
    field_ref: FieldSelector | None = None
    """A field of the Stack."""
    resource_field_ref: Json | None = None
    """A request or limit of the Job's container."""
    file_key_ref: Json | None = None
    """A key of a file on a volume of the Job's pod."""


class EnvVar(Model):
    name: str
    """The variable's name."""
    value: str = ""
    """Its value, in which `$(NAME)` stands for an earlier variable."""
    value_from: EnvSource | None = None
    """Where its value comes from."""


class ObjectSelector(Model):
    name: str = ""
    """The object's name."""
    optional: bool = False
    """Continue if the object is missing."""


class EnvFrom(Model):
    prefix: str = ""
    """A prefix for each variable's name."""
    secret_ref: ObjectSelector | None = None
    """Take every key of this Secret."""
    config_map_ref: ObjectSelector | None = None
    """Take every key of this ConfigMap."""


class LocalProgram(Model):
    dir: str = ""
    """The project's directory."""


class WorkspaceSpec(Model):
    env: list[EnvVar] = []
    """Variables for Pulumi and the program, as on a container."""
    env_from: list[EnvFrom] = []
    """Whole Secrets and ConfigMaps as variables, as on a container."""
    local: LocalProgram | None = None
    """A program built into the pod's image. Has no effect."""
    image: str = ""
    """The image of the Job's pod. By default, the operator's `--job-image`."""
    image_pull_policy: str = ""
    """The image's pull policy."""
    security_profile: str = ""
    """The pod's security profile: `restricted`, the default, or `baseline`."""
    service_account_name: str = ""
    """The pod's service account. It overrides the Stack's `serviceAccountName`."""
    resources: Json | None = None
    """The pod's requests and limits."""
    pod_template: Json | None = None
    """A strategic merge patch for the pod. Pulumi's container is named `pulumi`."""
    service_template: Json | None = None
    """Has no effect: no Service is made."""
    pulumi_log_level: int = 0
    """Has no effect: Pulumi's verbose logs hold secrets."""
    git: Json | None = None
    """Has no effect: name the source on the Stack."""
    flux: Json | None = None
    """Has no effect: name the source on the Stack."""
    project_info: Json | None = None
    """Has no effect: it is read from the project."""
    stacks: list[Json] = []
    """Has no effect: a Stack has one stack."""


class UpdateSpec(Model):
    parallel: int = 0
    """How many resources to work on at once."""
    message: str = ""
    """A note for the stack's history."""
    expect_no_changes: bool = False
    """Fail an update that changed anything."""
    replace: list[str] = []
    """URNs to replace in every update."""
    target: list[str] = []
    """URNs to limit the operation to. They override `targets`."""
    target_dependents: bool | None = None
    """Overrides the Stack's `targetDependents`."""
    refresh: bool | None = None
    """Overrides the Stack's `refresh`."""
    continue_on_error: bool = False
    """Continue with other resources after one fails."""
    remove: bool | None = None
    """Whether a destroy also removes the empty stack from the backend. It does by default."""
    run_program: bool | None = None
    """Overrides the Stack's `runProgram`."""
    ttl_after_completed: str = ""
    """Has no effect: no Update object is made."""
    stack_name: str = ""
    """Has no effect: `stack` names the stack."""
    type: str = ""
    """Has no effect: `preview` picks the operation."""
    workspace_name: str = ""
    """Has no effect: no Workspace object is made."""


class _Template(Model):
    api_version: str = ""
    """Optional, and ignored."""
    kind: str = ""
    """Optional, and ignored."""
    metadata: Json | None = None
    """Has no effect: no such object is made."""
    status: Json | None = None
    """Has no effect: no such object is made."""


class WorkspaceTemplate(_Template):
    spec: WorkspaceSpec = WorkspaceSpec()
    """The settings."""


class UpdateTemplate(_Template):
    spec: UpdateSpec = UpdateSpec()
    """The settings."""
