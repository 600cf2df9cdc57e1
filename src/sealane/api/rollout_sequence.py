"""RolloutSequence: the order of clusters, and the gates between them."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sealane.api.audit import AuditedStatus
from sealane.api.gates import Exclusion, OneCheck
from sealane.api.model import (
    DeletionPolicy,
    Duration,
    Json,
    Manifest,
    Model,
    Name,
    Record,
    Schema,
    Time,
    VersionList,
    rule,
)
from sealane.base.duration import parse_duration

MAX_STAGES = 15
MAX_SOAK_DAYS, MAX_TOTAL_SOAK_DAYS = 30, 90
_DAY = 86400
_AMOUNT = "give a count, or a percentage from 0% to 100%"


def _check_amount(amount: int | str) -> int | str:
    if isinstance(amount, int):
        valid = amount >= 0
    else:
        digits = amount.removesuffix("%")
        valid = digits != amount and digits.isascii() and digits.isdigit() and int(digits) <= 100
    if not valid:
        raise ValueError(_AMOUNT)
    return amount


Amount = Annotated[
    int | str,
    AfterValidator(_check_amount),
    Schema({"minimum": 0, "pattern": "^(100|[0-9]{1,2})%$"}),
]
StageName = Annotated[str, Field(pattern=r"^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$")]
UpgradeType = Literal["CONTROL_PLANE_MINOR", "CONTROL_PLANE_PATCH", "NODE_MINOR", "NODE_PATCH"]


def share_of(amount: int | str, total: int) -> int:
    """A percentage is rounded down."""
    return amount if isinstance(amount, int) else int(amount[:-1]) * total // 100


class ClusterSelector(Model):
    label_selector: Annotated[str, Field(min_length=1, max_length=2048)]
    """CEL over a Cluster's labels, such as `resource.labels.canary == 'true'`."""


class Stage(Model):
    name: StageName = ""
    """Names it in status and in commands. By default `stage-1`, `stage-2` and so on."""
    fleet_projects: Annotated[
        list[Annotated[str, Field(pattern=r"^(projects/)?[^/\s]+$", max_length=128)]],
        Field(min_length=1, max_length=50),
    ]
    """Fleets, each as `projects/NAME`: the Clusters of this namespace whose `fleet` is NAME."""
    cluster_selector: ClusterSelector | None = None
    """Selects some of those Clusters. By default, all that no earlier stage has taken."""
    soak_duration: Duration = "0s"
    """How long its clusters must stay healthy before the change goes on. At most 30 days."""
    values: Json = {}
    """Values for its clusters. They override the sequence's."""
    max_concurrency: Amount = "100%"
    """How many of its clusters take a change at once: a count or a percentage. At least one."""
    max_failures: Amount = 0
    """How many of its clusters may fail without failing the rollout: a count or a percentage."""
    deadline: Duration | None = None
    """How long a cluster may take to become healthy. By default 1h, or 6h for an upgrade."""
    require_approval: bool = False
    """Start on this stage only once a user has approved the rollout for it."""
    allow_empty: bool = False
    """For the first stage: go on even if no cluster in it ran the change."""
    checks: Annotated[list[OneCheck], Field(max_length=20)] = []
    """Must pass on each of its clusters all through the soak."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if parse_duration(self.soak_duration) > MAX_SOAK_DAYS * _DAY:
            raise ValueError(f"soakDuration is over the limit of {MAX_SOAK_DAYS}d; shorten it")
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have the same name; rename one")
        return self


class RolloutCreationScope(Model):
    upgrade_types: list[UpgradeType] | None = None
    """The types of Kubernetes upgrade that start automatically. An empty list is none."""


class AutoUpgradeConfig(Model):
    rollout_creation_scope: RolloutCreationScope | None = None
    """Limits the upgrades that start automatically. By default, all types do."""


class ConfigMapKey(Model):
    name: Name
    """The ConfigMap's name, in this object's namespace."""
    key: Name = "versions"
    """The key in it."""


def _check_minors(values: dict[str, Json]) -> dict[str, Json]:
    for key in values:
        if not re.fullmatch(r"[1-9][0-9]{0,2}\.(0|[1-9][0-9]{0,3})", key):
            raise ValueError(f'{key[:60]!r} is not a minor version; write it like "1.34"')
    return values


class Addon(Model):
    name: Name
    """A FleetRelease of this sequence."""
    values: Annotated[dict[str, Json], AfterValidator(_check_minors)] = {}
    """Its values for each Kubernetes minor, such as `"1.34"`. Only a Cluster's override them."""


class RolloutSequenceSpec(Model):
    stages: Annotated[list[Stage], Field(min_length=1, max_length=MAX_STAGES)]
    """In order. A cluster belongs to the first that matches it."""
    ignored_clusters_selector: ClusterSelector | None = None
    """Clusters that belong to no stage."""
    values: Json = {}
    """Values for all its clusters. Those of a stage or a Cluster override them."""
    on_failure: Literal["Halt", "Rollback"] = "Halt"
    """When a release fails: stop, or also return the clusters touched to the last good one."""
    exclusions: Annotated[list[Exclusion], Field(max_length=20)] = []
    """Freezes: no change starts on any of its clusters during these. Rollbacks still pass."""
    auto_upgrade_config: AutoUpgradeConfig = AutoUpgradeConfig()
    """Which Kubernetes upgrades start automatically."""
    available_versions: VersionList = []
    """The Kubernetes versions that automatic upgrades may use, such as `"1.34.3"`."""
    available_versions_from: ConfigMapKey | None = None
    """More of them, from a ConfigMap: one on each line, with commas between, or as a list."""
    addons: list[Addon] = []
    """Releases that follow each cluster's minor version, after its control plane, before nodes."""
    display_name: Annotated[str, Field(max_length=256)] = ""
    """A name for display."""
    labels: Annotated[dict[str, str], Field(max_length=64)] = {}
    """Labels to keep on this object, beside those that others put there."""
    deletion_policy: DeletionPolicy = "DELETE"
    """When this object is deleted: cancel its rollouts, refuse to go, or leave them waiting."""
    rollout_sequence_id: Annotated[
        str,
        Field(pattern=r"^([a-z]([-a-z0-9]{0,61}[a-z0-9])?)?$", max_length=63),
        rule("self == oldSelf", "cannot change"),
    ] = ""
    """Its id in `status.name`, and in commands. By default, this object's name."""
    project: Annotated[str, Field(pattern=r"^[^/\s]*$", max_length=128)] = ""
    """The project in `status.name`, and in commands. By default, this object's namespace."""

    @property
    def stage_names(self) -> list[str]:
        return [stage.name or f"stage-{n}" for n, stage in enumerate(self.stages, 1)]

    def minor_values(self, release: str) -> dict[str, Json]:
        """Return a release's values by Kubernetes minor. Empty unless it is an add-on."""
        return next((each.values for each in self.addons if each.name == release), {})

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if len({each.name for each in self.addons}) < len(self.addons):
            raise ValueError("two addons have the same name; merge them")
        if len(set(self.stage_names)) < len(self.stages):
            raise ValueError("two stages have the same name; rename one")
        soaks = sum(parse_duration(stage.soak_duration) for stage in self.stages)
        if soaks > MAX_TOTAL_SOAK_DAYS * _DAY:
            raise ValueError(
                f"the stages' soakDuration add up to over {MAX_TOTAL_SOAK_DAYS}d; shorten them"
            )
        return self


class StageMembers(Record):
    name: str
    """The stage's name."""
    clusters: list[str] = []
    """The Clusters that belong to it."""
    provisioning: list[str] = []
    """Those of them that have never been reached."""


class OperationalState(Record):
    state: Literal["INITIALIZING", "ACTIVE", "WARNING", "ERROR"]
    """Under `ERROR`, no rollout advances."""
    reasons: list[str] = []
    """A stable reason for each warning or error."""
    messages: list[str] = []
    """The cause and the fix of each."""
    state_change_time: Time
    """When `state` last changed."""


class RolloutSequenceStatus(AuditedStatus):
    name: str = ""
    """The full name: `projects/PROJECT/locations/global/rolloutSequences/ID`."""
    stages: list[StageMembers] = []
    """The clusters in each stage."""
    ignored_clusters: list[str] = []
    """The Clusters that `ignoredClustersSelector` matches."""
    unmatched_clusters: list[str] = []
    """Clusters of the fleets named that no stage takes. They get no change."""
    operational_state: OperationalState | None = None
    """Whether it can run rollouts, with any warnings."""
    effective_labels: dict[str, str] = {}
    """Every label on this object, whoever put it there."""
    managed_labels: list[str] = []
    """The keys that came from `spec.labels`, and go when they leave it."""
    effective_auto_upgrade_config: AutoUpgradeConfig | None = None
    """`spec.autoUpgradeConfig`, with its defaults filled in."""
    target_control_plane_version: str = ""
    """The newest version that a control plane upgrade has targeted."""
    target_node_version: str = ""
    """The newest version that a node upgrade has targeted."""
    last_qualified_control_plane_version: str = ""
    """The newest version of control planes that has soaked in every stage."""
    last_qualified_node_version: str = ""
    """The newest version of nodes that has soaked in every stage."""
    last_freeze_end_time: Time | None = None
    """The latest end of a freeze that has passed. Removing such a freeze needs no approver."""
    update_time: Time | None = None
    """When its spec was last seen to change."""


class RolloutSequence(Manifest):
    """The order in which clusters take a change, and the gates between them."""

    spec: RolloutSequenceSpec
    """The stages."""
    status: RolloutSequenceStatus | None = None
    """The clusters in each stage, and the state of upgrades."""
