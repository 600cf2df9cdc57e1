"""Stack: a Pulumi stack, with the API of the Pulumi Kubernetes Operator, v1 and v2."""

from typing import Any, Literal

from sealane.api.deployable import DeployableSpec, DeployableStatus, RunProcess
from sealane.api.model import Manifest, Model, Record, Time
from sealane.kinds.pulumi.model.refs import ConfigMapValue, GitAuth, ValueRef
from sealane.kinds.pulumi.model.templates import UpdateTemplate, WorkspaceTemplate


class FluxSourceRef(Model):
    api_version: str
    """The source's API group. The version is found by discovery."""
    kind: str
    """The source's kind."""
    name: str
    """The source's name."""


class FluxSource(Model):
    source_ref: FluxSourceRef
    """An object that publishes `status.artifact`, as Flux's sources do."""
    dir: str = ""
    """The project's directory in the artifact."""


class ProgramRef(Model):
    name: str
    """The Program's name."""


class Requirement(Model):
    succeeded_within_duration: str = ""
    """The maximum age of its last success. If that is older, the prerequisite runs again first."""


class Prerequisite(Model):
    name: str
    """The other Stack's name."""
    requirement: Requirement = Requirement()
    """What is required in addition to its being Ready."""


class StackSpec(DeployableSpec):
    stack: str
    """The stack's name: `stack`, `organization/stack` or `organization/project/stack`."""

    project_repo: str = ""
    """The URL of a git repository that holds the project."""
    branch: str = ""
    """The branch of `projectRepo` to follow. A full ref, such as `refs/tags/v1`, also works."""
    commit: str = ""
    """The commit of `projectRepo` to deploy. It overrides `branch`."""
    repo_dir: str = ""
    """The project's directory in `projectRepo` or `sourceRef`."""
    shallow: bool = False
    """Fetch no history. Sealane always fetches this way."""
    git_auth: GitAuth | None = None
    """The credentials for `projectRepo`."""
    git_auth_secret: str = ""
    """A Secret with `sshPrivateKey`, `accessToken`, or `username` and `password`."""
    flux_source: FluxSource | None = None
    """Take the project from a Flux source."""
    program_ref: ProgramRef | None = None
    """Take the project from a Program."""

    backend: str = ""
    """The URL of the state backend, such as `s3://bucket`. The default is Pulumi Cloud."""
    access_token_secret: str = ""
    """A Secret whose key `accessToken` logs in to Pulumi Cloud."""
    secrets_provider: str = ""
    """What encrypts the stack's secrets, such as `awskms://alias/key`."""
    use_local_stack_only: bool = False
    """Fail if the stack does not exist in the backend, instead of creating it."""

    config: dict[str, Any] = {}
    """Config values of any JSON type. They override the repository's. A dot in a key is literal."""
    config_ref: dict[str, ConfigMapValue] = {}
    """Config values from ConfigMaps. They override `config`."""
    secrets: dict[str, str] = {}
    """Secret config values in plain text. They override `configRef`. Prefer `secretsRef`."""
    secrets_ref: dict[str, ValueRef] = {}
    """Secret config values by reference. They override all other config."""
    environment: list[str] = []
    """Pulumi ESC environments for the stack to import. Needs Pulumi Cloud."""
    env_refs: dict[str, ValueRef] = {}
    """Variables for Pulumi and the program."""
    envs: list[str] = []
    """ConfigMaps whose keys all become variables."""
    env_secrets: list[str] = []
    """Secrets whose keys all become variables."""

    refresh: bool = False
    """Read the real state of each resource before updating."""
    expect_no_refresh_changes: bool = False
    """With `refresh`: if a resource has drifted, fail, and leave the state as it is."""
    preview: bool = False
    """Only preview. Nothing is changed, and nothing is ever destroyed."""
    targets: list[str] = []
    """Limit updates and the destroy to these URNs."""
    target_dependents: bool = False
    """Also include the resources that depend on `targets`."""
    run_program: bool = False
    """Run the program during a destroy, which then needs the source."""
    destroy_on_finalize: bool = False
    """Destroy the resources when this object is deleted."""
    prerequisites: list[Prerequisite] = []
    """Stacks that must have succeeded before this one runs."""

    resync_frequency_seconds: int = 0
    """How often `branch` is polled, and how often a resync runs. At least, and by default, 60."""
    continue_resync_on_commit_match: bool = False
    """Run at every resync, even when nothing has changed."""
    retry_on_update_conflict: bool = False
    """Retry while someone else holds the stack's lock, instead of stalling."""
    retry_max_backoff_duration_seconds: int = 0
    """The longest wait between retries after a failure. The default is 300."""

    update_template: UpdateTemplate = UpdateTemplate()
    """Options for each Pulumi operation."""
    workspace_template: WorkspaceTemplate = WorkspaceTemplate()
    """The environment and the pod that Pulumi runs in."""
    workspace_reclaim_policy: Literal["Retain", "Delete"] = "Retain"
    """`Delete` drops the working copy and its installed dependencies after each success."""
    service_account_name: str = ""
    """Run each operation in a Job, as this account. Needs an operator with `--job-image`."""


class LastUpdate(Record):
    state: str = ""
    """`succeeded` or `failed`."""
    name: str = ""
    """The run's id."""
    type: str = ""
    """`up`, `preview` or `destroy`."""
    message: str = ""
    """What it changed, or why it failed."""
    generation: int = 0
    """The generation of the spec that it ran with."""
    reconcile_request: str = ""
    """The value of the request annotation when it started."""
    last_attempted_commit: str = ""
    """The revision last tried."""
    last_successful_commit: str = ""
    """The revision last known to be applied."""
    last_resync_time: Time | None = None
    """When it ended."""
    permalink: str = ""
    """Its page in Pulumi Cloud."""
    failures: int = 0
    """How many retries have failed, after the first failure."""


class CurrentUpdate(Record):
    name: str = ""
    """The run's id."""
    generation: int = 0
    """The generation of the spec that it runs with."""
    reconcile_request: str = ""
    """The value of the request annotation when it started."""
    commit: str = ""
    """The revision that it runs with."""


class ProjectInfo(Record):
    name: str
    """The project's name."""
    runtime: str
    """Its language runtime."""


class StackTarget(Record):
    backend: str = ""
    """The backend's URL, unless it holds a secret."""
    backend_hash: str = ""
    """A keyed hash of the backend's URL, if that holds a secret."""
    location_hash: str = ""
    """A keyed hash of such a URL without its credentials, so that a new password is no move."""
    project: str
    """The project's name."""
    stack: str
    """The stack's name."""


Found = Literal["Unchecked", "Empty", "Occupied"]


class NewTarget(Record):
    target: StackTarget
    """The stack."""
    project_info: ProjectInfo
    """The project that is to be deployed to it."""
    found: Found
    """What a run found in it. `Occupied` means resources that this object did not create."""


class LeftStack(Record):
    """The `record` of an entry of `status.leftBehind`."""

    target: StackTarget
    runtime: str
    copied: bool = False
    """The stack that followed it already had resources, so the two may hold the same ones."""


class PendingOperation(Record):
    urn: str
    """The resource."""
    type: str
    """What was being done to it, such as `creating`."""


class StackStatus(DeployableStatus):
    outputs: dict[str, Any] = {}
    """The stack's outputs. One that holds a secret anywhere reads `[secret]`."""
    last_update: LastUpdate | None = None
    """The last run."""
    current_update: CurrentUpdate | None = None
    """The run in progress."""
    observed_reconcile_request: str = ""
    """The value of `pulumi.com/reconciliation-request` that was last acted on."""
    project_info: ProjectInfo | None = None
    """The project that was last deployed."""
    target: StackTarget | None = None
    """The stack that was last written to. A destroy targets only this stack."""
    target_empty: bool = False
    """No run has deployed anything to `target` yet."""
    new_target: NewTarget | None = None
    """The stack that a run is going to, until it is known to be this object's own."""
    ran_in_job: bool = False
    """The last run that succeeded was in a Job, so the Stack needs nothing of the operator's."""
    processes: list[RunProcess] = []
    """Our Pulumi processes that hold the stack's lock, or may have left it behind."""
    pending_operations: list[PendingOperation] = []
    """Operations that were interrupted. Their resources may exist without being in the state."""


class Stack(Manifest):
    """A Pulumi stack that is kept in sync with its source."""

    spec: StackSpec | None = None
    """Which program to run, against which stack, and how."""
    status: StackStatus | None = None
    """What has been run, and the result."""
