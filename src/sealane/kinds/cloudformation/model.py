"""CloudFormationStack: a CloudFormation stack, with the API of AWS's controller for Flux."""

from typing import Annotated, Literal

from pydantic import Field

from sealane.api.deployable import DependencyRef, DeployableSpec, DeployableStatus, SourceRef
from sealane.api.model import Duration, Manifest, Model, Name, Record, Schema

Capability = Literal["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]

# The original CRD takes any text for these, so the operator checks them, and stored objects stay
# writable. Its defaults are kept, since the API server has written them into those objects.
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
    """Go on without it if the object or the key is missing."""


class CloudFormationStackSpec(DeployableSpec):
    source_ref: AnySourceRef
    """The source that holds the template."""
    depends_on: list[AnyDependencyRef] = []  # type: ignore[assignment]
    """Deployables that must be Ready first, and that are destroyed only after this one."""
    suspend: Annotated[bool, Schema({"default": False})] = False
    """Start nothing. Deleting a suspended object leaves its stack."""
    stack_name: Annotated[str, Field(max_length=128)] = ""
    """The stack's name. After a change, the stack of the old name is left as it is."""
    template_path: Annotated[str, Schema({"default": "template.yaml"})] = "template.yaml"
    """The template's path in the source."""
    interval: _Interval
    """How often to check that the stack still exists, and has not been updated by someone else."""
    poll_interval: Annotated[_Interval, Schema({"default": "5s"})] = "5s"
    """The longest wait between looks at an operation that is under way."""
    retry_interval: _Interval | None = None
    """The wait after a change set or a stack has failed. By default, `interval`."""
    stack_parameters: list[Parameter] = []
    """Values for the template's parameters, over those of `parametersFrom`."""
    parameters_from: list[ParametersFrom] = []
    """ConfigMaps and Secrets with values for parameters. Later entries win."""
    stack_tags: list[Tag] = []
    """Tags for the stack, beside the three that name its owner."""
    destroy_stack_on_deletion: Annotated[bool, Schema({"default": False})] = False
    """Delete the stack and its resources when this object is deleted."""
    region: Annotated[str, Field(pattern=r"^([a-z]+(-[a-z]+)+-[0-9]+)?$")] = ""
    """The AWS region. By default, the operator's."""
    assume_role_arn: str = ""
    """An IAM role for Sealane to act as, from those that this namespace is allowed."""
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
    """The role that it is reached as."""
    service_role_arn: str = ""
    """The role that CloudFormation acts as."""
    stack_id: str = ""
    """Its ARN, once this object has written to it or found its own tags on it."""
    never_worked: bool = False
    """This object created it, and it has not yet succeeded."""
    deleting: bool = False
    """This object has asked for its deletion."""
    updated: str = ""
    """When it was last updated, as seen after our last success."""


class Operation(Record):
    change_set_name: str = ""
    """The name of the run's change set, recorded before that is created."""
    change_set_id: str = ""
    """Its ARN, recorded before it is executed."""
    creating: bool = False
    """It makes a new stack."""
    unseen: bool = False
    """AWS has once failed to find it."""
    executing: bool = False
    """It has been told to execute, or is about to be."""
    repairing: bool = False
    """The run has asked for a deletion, or for a rollback to go on."""
    plans: int = 0
    """How many change sets the run has discarded."""
    conflicts: int = 0
    """How many of its calls found the stack or the set in another state than it had just seen."""


class CloudFormationStackStatus(DeployableStatus):
    stack_name: str = ""
    """The stack's name."""
    last_applied_change_set: str = ""
    """The ARN of the last change set that worked. It may have been empty."""
    last_attempted_change_set: str = ""
    """The ARN of the last change set that was made."""
    last_handled_reconcile_at: str = ""
    """The value of `reconcile.fluxcd.io/requestedAt` that was last acted on."""
    outputs: dict[str, str] = {}
    """The stack's outputs. One that holds a value from a Secret reads `[secret]`."""
    target: CloudFormationTarget | None = None
    """The stack that was last worked on. A deletion goes there and nowhere else."""
    operation: Operation | None = None
    """How far the run under way has come."""


class CloudFormationStack(Manifest):
    """A CloudFormation stack that is kept in step with a template in a source."""

    spec: CloudFormationStackSpec | None = None
    """Which template to deploy, as which stack."""
    status: CloudFormationStackStatus | None = None
    """What has been deployed, and how it went."""
