"""CloudFormationStack: a CloudFormation stack, with the API of AWS's controller for Flux."""

from typing import Annotated, Literal

from pydantic import Field

from sealane.api.deployable import DependencyRef, DeployableSpec, DeployableStatus, SourceRef
from sealane.api.model import Duration, Manifest, Model, Name, Record, Schema

Capability = Literal["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]

# The upstream CRD accepts any text in these fields, so the operator validates them instead, and
# stored objects stay writable. Upstream's defaults are kept, because the API server has written
# them into those objects.
_Interval = Annotated[Duration, Schema({"pattern": None})]


class AnySourceRef(SourceRef):
    namespace: str = ""
    """The source's namespace, if it is another. Refused under `--no-cross-namespace-refs`."""


class AnyDependencyRef(DependencyRef):
    namespace: str = ""
    """The deployable's namespace, if it is another."""


class Parameter(Model):
    key: str
    """The parameter's name in the template."""
    value: str
    """Its value."""


class Tag(Model):
    key: str
    """The tag's name."""
    value: str
    """Its value."""


class ParametersFrom(Model):
    kind: Literal["ConfigMap", "Secret"]
    """The kind of object to read."""
    name: Name
    """Its name, in this object's namespace."""
    key: str = ""
    """One key to read. Without it, every key that the template has a parameter for."""
    parameter: str = ""
    """The parameter that `key` sets, if its name differs."""
    optional: bool = False
    """Continue if the object or the key is missing."""


class CloudFormationStackSpec(DeployableSpec):
    source_ref: AnySourceRef
    """The source that holds the template."""
    depends_on: list[AnyDependencyRef] = []  # type: ignore[assignment]
    """Deployables that must be Ready first, and that are destroyed only after this one."""
    suspend: Annotated[bool, Schema({"default": False})] = False
    """Start no runs. Deleting a suspended object leaves its stack in place."""
    stack_name: Annotated[str, Field(max_length=128)] = ""
    """The stack's name. If you change it, `status.leftBehind` lists the stack with the old name."""
    template_path: Annotated[str, Schema({"default": "template.yaml"})] = "template.yaml"
    """The template's path in the source."""
    interval: _Interval
    """How often to check that the stack still exists, and has not been updated by someone else."""
    poll_interval: Annotated[_Interval, Schema({"default": "5s"})] = "5s"
    """The longest wait between polls of an operation in progress."""
    retry_interval: _Interval | None = None
    """The wait after a change set or a stack has failed. By default, `interval`."""
    stack_parameters: list[Parameter] = []
    """Values for the template's parameters. They override those from `parametersFrom`."""
    parameters_from: list[ParametersFrom] = []
    """ConfigMaps and Secrets with values for parameters. Later entries win."""
    stack_tags: list[Tag] = []
    """Tags for the stack, in addition to those that identify its owner. Others' tags stay."""
    take_over_from_hub: Annotated[str, Field(max_length=128)] = ""
    """Take the stack over if its tags name this object on that hub."""
    destroy_stack_on_deletion: Annotated[bool, Schema({"default": False})] = False
    """Delete the stack and its resources when this object is deleted."""
    region: Annotated[str, Field(pattern=r"^([a-z]+(-[a-z]+)+-[0-9]+)?$")] = ""
    """The AWS region. By default, the operator's."""
    assume_role_arn: str = ""
    """An IAM role for Sealane to assume. The operator must allow it for this namespace."""
    service_role_arn: str = ""
    """An IAM role for CloudFormation to act as."""
    capabilities: list[Capability] | None = None
    """What the template may do. By default all three; an empty list allows none."""


class CloudFormationTarget(Record):
    stack_name: str
    """The stack's name."""
    region: str
    """Its region."""
    assume_role_arn: str = ""
    """The role that Sealane assumes to reach the stack."""
    service_role_arn: str = ""
    """The role that CloudFormation acts as."""
    stack_id: str = ""
    """Its ARN, from when this object creates it or finds its own tags on it, while it owns it."""
    hub: str = ""
    """The hub that its tags named when it was last found to be this object's."""
    tag_keys: list[str] = []
    """The tags that came from `stackTags` or `--stack-tags`. Only these are ever removed."""
    never_worked: bool = False
    """This object created the stack, and no run has succeeded yet."""
    deleting: bool = False
    """This object has requested the stack's deletion."""
    updated: str = ""
    """When the stack was last updated, as read after the last successful run."""
    change_set: str = ""
    """The ARN of the change set that had last been executed then."""


class PlannedStart(Record):
    step: str = ""
    """The first thing that the plan found to do."""
    subject: str = ""
    """A hash of what that step was planned for, such as the resources that it deletes."""


class Operation(Record):
    planned: PlannedStart | None = None
    """Set if the run was planned first. It may then do nothing that its plan did not."""
    left_behind: CloudFormationTarget | None = None
    """The earlier stack that the run deletes, in place of `status.target`."""
    hub_tag: Literal["Untried", "Added", "Omitted"] = "Untried"
    """For a stack whose tags name no hub: whether the change set adds that tag."""
    change_set_name: str = ""
    """The name of the run's change set, recorded before that is created."""
    change_set_id: str = ""
    """Its ARN, recorded before it is executed."""
    creating: bool = False
    """The change set creates a new stack."""
    unseen: bool = False
    """AWS has reported the change set as missing once."""
    executing: bool = False
    """The change set's execution has been requested, or is about to be."""
    repairing: bool = False
    """The run has requested a deletion, or the continuation of a rollback."""
    plans: int = 0
    """How many change sets the run has discarded."""
    conflicts: int = 0
    """How many calls failed because the stack or the change set had just changed."""


class CloudFormationStackStatus(DeployableStatus):
    stack_name: str = ""
    """The stack's name."""
    last_applied_change_set: str = ""
    """The ARN of the last change set that succeeded. It may have been empty."""
    last_attempted_change_set: str = ""
    """The ARN of the last change set that was made."""
    last_handled_reconcile_at: str = ""
    """The value of `reconcile.fluxcd.io/requestedAt` that was last acted on."""
    outputs: dict[str, str] = {}
    """The stack's outputs. One that holds a value from a Secret reads `[secret]`."""
    target: CloudFormationTarget | None = None
    """The stack of the last run. A deletion targets only this stack."""
    operation: Operation | None = None
    """The progress of the current run."""


class CloudFormationStack(Manifest):
    """A CloudFormation stack that is kept in sync with a template in a source."""

    spec: CloudFormationStackSpec | None = None
    """Which template to deploy, as which stack."""
    status: CloudFormationStackStatus | None = None
    """What has been deployed, and the result."""
