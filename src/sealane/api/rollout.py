"""Rollout: one change on its way through a sequence."""

from typing import Annotated, Literal

from pydantic import Field

from sealane.api.audit import AuditedStatus
from sealane.api.fleet_release import Template
from sealane.api.model import (
    Json,
    LocalRef,
    Manifest,
    Model,
    Name,
    ObjectRef,
    Record,
    Time,
    rule,
    rules,
)
from sealane.api.rollout_sequence import UpgradeType

RolloutState = Literal["RUNNING", "PAUSED", "COMPLETED", "CANCELLED", "FAILED"]
StageState = Literal[
    "PENDING", "RUNNING", "SOAKING", "PAUSED", "COMPLETED", "SKIPPED", "FAILED", "CANCELLED"
]
_FIXED = rule("self == oldSelf", "cannot change; start another rollout")


class ClusterValues(Record):
    names: list[str]
    """The Clusters that share these values."""
    stage: str = ""
    """Their stage, if it has values that the template reads."""
    values: Json = {}
    """Those of their own values that the template reads."""
    labels: dict[str, str] = {}
    """Those of their labels that it reads."""


class Pin(Record):
    content: str = ""
    """A digest of the files or the chart."""
    fields: Json = {}
    """The fields that are merged over a child's spec to keep it on that content."""
    problem: str = ""
    """A digest of the error, if the files cannot be read."""


class Tables(Record):
    clusters: list[ClusterValues] = []
    """The values and labels that the template reads from each cluster."""
    config_maps: dict[str, str] = {}
    """For each ConfigMap that a child reads, the name of an immutable copy."""
    secrets: dict[str, str] | None = None
    """The same for each Secret of values. A live one has its own name. Unset until looked for."""
    pins: dict[str, Pin] = {}
    """The content that the children read, by a digest of the fields that name it."""


class Frozen(Tables):
    revision: str = ""
    """The revision of the source. Empty for a chart that is not in one."""
    version: str = ""
    """The version of a chart that is not in a source."""
    template: Template
    """The release's template."""
    values: Json = {}
    """Those of the sequence's values that the template reads."""
    stage_values: dict[str, Json] = {}
    """For each stage, those of its values that the template reads."""
    minor_values: dict[str, Json] = {}
    """For an add-on: those of its values for each Kubernetes minor that the template reads."""
    requires: dict[str, int] = {}
    """For each dependency, the number of the Rollout that a cluster must have first."""
    carries: list[int] = []
    """Earlier Rollouts whose change it repeats on some cluster. If one is rejected, it ends."""
    rotates: list[str] = []
    """If set, it repeats an earlier Rollout and not the newest inputs, but for these Secrets."""


class VersionUpgrade(Model):
    type: Literal["TYPE_CONTROL_PLANE", "TYPE_NODE_POOL"]
    """What is upgraded."""
    desired_version: Annotated[str, Field(min_length=1, max_length=64)]
    """The version. A short one, such as `"1.34"`, becomes the newest available match."""
    upgrade_types: list[UpgradeType] = []
    """Upgrade only the clusters for which it is one of these types. By default, all."""


class RolloutSpec(Model):
    release_ref: Annotated[LocalRef, _FIXED] | None = None
    """The FleetRelease that it changes."""
    version_upgrade: VersionUpgrade | None = None
    """In place of a release: the Kubernetes version that it brings to the sequence's clusters."""
    revision: Annotated[str, Field(max_length=512), _FIXED] = ""
    """The revision to roll out. By default, the source's newest."""
    clusters: Annotated[list[str], Field(max_length=2000)] = []
    """Roll out to these clusters only. A cluster that joins later never gets such a rollout."""
    supersede: bool = False
    """Cancel the earlier rollouts that are under way, and wait for none of them."""
    skip_soak: bool = False
    """Soak for no time. Health and checks must still pass once."""
    ignore_maintenance: bool = False
    """Ignore maintenance windows and exclusions."""
    reason: Annotated[str, Field(max_length=1024)] = ""
    """Why the user started it."""

    paused: bool = False
    """Start on no more clusters. No later rollout overtakes it."""
    cancelled: bool = False
    """End it permanently, and leave the clusters as they are."""
    undo: bool = False
    """End it permanently, and return its clusters to the last good revision."""
    approved_stages: Annotated[list[str], Field(max_length=15)] = []
    """The stages, of those that require approval, that it may start on."""
    completed_stages: Annotated[list[str], Field(max_length=15)] = []
    """Stages to leave without waiting for their clusters, checks or soak."""
    waived_clusters: Annotated[list[str], Field(max_length=2000)] = []
    """Clusters that may take this minor although they use an API version that it removes."""
    waived_dependencies: Annotated[list[Name], Field(max_length=100)] = []
    """FleetReleases whose pending changes it does not wait for. They must still be Ready."""

    sequence_ref: LocalRef | None = None
    """The RolloutSequence that it goes through. Sealane fills it in for a release."""
    number: Annotated[int, Field(ge=0)] = 0
    """Its place among the rollouts of its release. Sealane fills it in."""
    trigger: Literal["USER", "AUTO"] = "USER"
    """Whether a user started it, or a change of its inputs did."""
    frozen: Annotated[Frozen, _FIXED] | None = None
    """All that it deploys, except credentials. Sealane fills it in."""


class ClusterFailure(Record):
    cluster: str
    """The Cluster's name."""
    message: str
    """What went wrong there."""
    check: str = ""
    """The stage's check that failed there, if one did."""


class StageProgress(Record):
    name: str
    """The stage's name."""
    state: StageState
    """The state of the stage."""
    message: str = ""
    """Why it was skipped or cut short, or what last broke its soak."""
    arrival_time: Time | None = None
    """When the rollout entered the stage. Until `endTime`, no other rollout enters it."""
    start_time: Time | None = None
    """When its first cluster was given the change."""
    soak_start_time: Time | None = None
    """When the soak began. It is cleared when the soak is broken."""
    end_time: Time | None = None
    """When the rollout left it, after the soak."""
    checked_time: Time | None = None
    """Roughly when the soak was last seen to go well."""
    soak_held_time: Time | None = None
    """Since when the soak is not counted, because its clusters are not seen to run the change."""
    uncounted_seconds: int = 0
    """How long the soak was held or not watched before. It ends that much later."""
    confirmation_start_time: Time | None = None
    """When the confirmation that follows the soak began. The stage's deadline applies to it."""
    forced: bool | None = None
    """Whether the rollout left it because `spec.completedStages` named it. Unset until then."""
    soak_breaks: int = 0
    """How often the soak was broken."""
    clusters: int = 0
    """How many clusters it has for this rollout."""
    done: int = 0
    """How many run the change, and are healthy."""
    running: int = 0
    """How many are applying the change."""
    failed: int = 0
    """How many have failed."""
    failures: list[ClusterFailure] = []
    """The first few of those."""


class Wait(Record):
    reason: str
    """A stable reason, such as `Soak`, `Approval` or `Maintenance`."""
    message: str
    """What it waits for, with the fix if it needs one."""
    until: Time | None = None
    """When the wait ends, if that is known."""
    needs_person: bool = False
    """The wait does not end until a user acts."""
    cluster: str = ""
    """The Cluster that the wait is about. Of several, the first that the message names."""
    object: ObjectRef | None = None
    """The object waited for, such as a child, a dependency, a provisioner or an earlier Rollout."""
    check: str = ""
    """The stage's check that has not passed on `cluster`."""


class NotRestored(Record):
    cluster: str
    """The Cluster's name."""
    runs: str = ""
    """What it was last known to run."""
    message: str = ""
    """Why it is not back, or not healthy."""


class Rollback(Record):
    start_time: Time
    """When it began."""
    end_time: Time | None = None
    """When it finished."""
    message: str = ""
    """How far it has come, or how it ended."""
    incomplete: bool = False
    """It has ended with a cluster that is not back, or not healthy. A recovery clears this."""
    clusters: list[NotRestored] = []
    """The first few clusters that are not back and healthy, with what each runs."""


class RolloutStatus(AuditedStatus):
    state: RolloutState | None = None
    """`RUNNING` and `PAUSED` can still change. An undo turns `COMPLETED` into `CANCELLED`."""
    state_reason: str = ""
    """A stable reason for why it failed or was cancelled."""
    failed_cluster: str = ""
    """The Cluster that failed the rollout. Of several, the first that the message names."""
    superseded_by: str = ""
    """The later Rollout that cancelled this one and carries its change."""
    message: str = ""
    """A readable summary of its state."""
    current_stage: str = ""
    """The stage that it is in, waits for, or stopped in."""
    waiting_for: Wait | None = None
    """What must happen for it to go on."""
    stages: list[StageProgress] = []
    """Its progress in each stage."""
    layout: str = ""
    """A digest of the stages' names, fleets and selectors. A change of those cancels it."""
    complete_time: Time | None = None
    """When it ended."""
    rollback: Rollback | None = None
    """Present once a rollback has begun."""
    moved_revision: str = ""
    """Replaces `spec.frozen.revision` once that is gone from git. It has the same content."""
    joined: Tables | None = None
    """What was frozen later, for clusters that joined, or after a change of `liveSecrets`."""
    held_back: list[ClusterFailure] = []
    """The first few clusters for which no child can be rendered, and why."""


_UPGRADE, _SET = "has(self.versionUpgrade)", "has(oldSelf.number) && oldSelf.number > 0"
_RULES = rules(
    (f"has(self.releaseRef) != {_UPGRADE}", "give either releaseRef or versionUpgrade"),
    (f"!{_UPGRADE} || has(self.sequenceRef)", "versionUpgrade needs sequenceRef"),
    (f"!{_UPGRADE} || !has(self.undo) || !self.undo", "an upgrade cannot be undone; cancel it"),
    (f"!{_UPGRADE} || !(has(self.revision) || has(self.frozen))", "an upgrade has no revision"),
    (f"{_UPGRADE} || !has(self.waivedClusters)", "only an upgrade has waivedClusters"),
    (f"!{_UPGRADE} || !has(self.waivedDependencies)", "an upgrade has no dependencies"),
    (f"{_UPGRADE} == has(oldSelf.versionUpgrade)", "versionUpgrade cannot come or go"),
    (f"!({_SET}) || has(self.number) && self.number == oldSelf.number", "number cannot change"),
    ("!has(oldSelf.frozen) || has(self.frozen)", "frozen cannot be removed"),
    (
        f"!({_SET}) || !{_UPGRADE} || self.versionUpgrade == oldSelf.versionUpgrade",
        "versionUpgrade cannot change; start another rollout",
    ),
)


class Rollout(Manifest):
    """One change on its way through a RolloutSequence."""

    spec: Annotated[RolloutSpec, _RULES]
    """The change, and the controls to pause, approve, cancel or undo it."""
    status: RolloutStatus | None = None
    """How far it has come, and what it waits for."""
