"""The fields that every deployable has, beside its own."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, GetCoreSchemaHandler, model_validator

from sealane.api.audit import AuditedStatus, AuditEntry
from sealane.api.model import Duration, Json, Model, Name, Record, Schema, Time, rule
from sealane.api.plan import Approval, DriftReport, Plan

Action = Literal["Apply", "Destroy"]


class _RegisteredKinds(Schema):
    """Limits a field to the deployable kinds in the registry, so a new kind needs no edit here."""

    @property
    def keywords(self) -> Json:
        # The one import that points up. It runs when a model is first used, not on import.
        from sealane.registry import DEPLOYABLES

        return {"enum": list(DEPLOYABLES)}

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> Any:
        return handler.generate_schema(Literal[tuple(self.keywords["enum"])])


DeployableKind = Annotated[str, _RegisteredKinds({})]


class SourceRef(Model):
    kind: Name
    """`GitSource`, or the kind of a Flux source, such as `GitRepository`."""
    name: Name
    """The source's name."""
    api_version: str = ""
    """Needed only for a source outside Flux's API group. The version is found by discovery."""


class DependencyRef(Model):
    name: Name
    """The deployable's name."""
    kind: str = ""
    """Its kind, if that differs from this object's."""


class DriftSpec(Model):
    interval: Duration = "10m"
    """How often to check."""
    repair: bool = False
    """Repair drift, by a run that obeys `approval` and `suspend`."""


_ObjectName = Annotated[str, Field(max_length=253, pattern=r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$")]
_ONE_AT_LEAST = "give configMap, secret or both"


class WriteOutputs(Model):
    config_map: _ObjectName = ""
    """The name of a ConfigMap, for the outputs that are not secret."""
    secret: _ObjectName = ""
    """The name of a Secret, for all of them."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if not (self.config_map or self.secret):
            raise ValueError(_ONE_AT_LEAST)
        return self


class DeployableSpec(Model):
    source_ref: SourceRef | None = None
    """The source that holds the files."""
    pinned_revision: str = ""
    """A commit to use in place of the source's newest: a hash, or `main@sha1:<hash>`."""
    watch_paths: list[str] = []
    """Globs, from the source's root, for the files whose change makes a run due."""
    suspend: bool = False
    """Start nothing. A run that is under way still finishes."""
    depends_on: list[DependencyRef] = []
    """Deployables that must be Ready first, and that are destroyed only after this one."""
    run_timeout: Duration | None = None
    """Stop a run gracefully once it has taken this long."""
    approval: Approval = "Never"
    """Which runs wait until their plan is approved. `Destructive`: those that delete or replace."""
    drift: DriftSpec | None = None
    """Detect changes that were made outside Sealane."""
    write_outputs: (
        Annotated[WriteOutputs, rule("has(self.configMap) || has(self.secret)", _ONE_AT_LEAST)]
        | None
    ) = None
    """Keep the outputs where other objects can read them."""


class Run(Record):
    id: str
    """Names this run, and no other."""
    action: Action
    """What the run does."""
    start_time: Time
    """When it started."""
    generation: int = 0
    """The generation of the spec that it applies."""
    revision: str = ""
    """The revision of the source that it applies."""
    origin: str = ""
    """Names the source that the revision is from. Empty for a pinned revision."""
    fingerprint: str = ""
    """A keyed hash of its inputs."""
    exclusive: str = ""
    """The run's lock: a keyed hash of its target. Runs with the same lock never overlap."""
    unlock: str = ""
    """The id of the obstruction that it is to clear."""
    repair: bool = False
    """It repairs drift."""
    restore: bool = False
    """It works from what was last applied: it renders nothing new, and runs no hook."""
    left_behind: str = ""
    """The id of the entry of `status.leftBehind` that it destroys, in place of the target."""
    audit: list[AuditEntry] = []
    """Who asked for it, approved it or cancelled it, if anyone did."""


class RunProcess(Record):
    run: str
    """The id of the run that started it."""
    host: str
    """The name of its host."""
    pid: int
    """Its process id."""
    start_ticks: int
    """When it started, in clock ticks since boot, which tells it from a later use of its id."""
    start_time: Time
    """When it started, by the wall clock."""
    boot_id: str
    """The boot of the kernel that ran it."""
    pid_namespace: str
    """The namespace in which its id means something."""
    machine: str = ""
    """A hash that names the machine across boots."""
    pod: str = ""
    """The operator's pod, as `namespace/name`."""
    pod_uid: str = ""
    """That pod's UID."""
    container: str = ""
    """The name of the container that it ran in."""
    end_time: Time | None = None
    """When it was seen to have ended."""


class PastRun(Record):
    id: str
    """The run's id."""
    action: Action
    """What the run did."""
    result: Literal["Succeeded", "Failed", "Lost", "Stopped"]
    """How it ended. `Lost`: its end was not seen. `Stopped`: it found that it needs a plan."""
    start_time: Time
    """When it started."""
    end_time: Time
    """When its end was recorded."""
    generation: int = 0
    """The generation of the spec that it applied."""
    revision: str = ""
    """The revision of the source that it applied."""
    message: str = ""
    """What it changed, or why it failed."""
    outage: bool = False
    """An outage or a restart of the operator ended it, so it says nothing about its inputs."""
    repair: bool = False
    """It was to repair drift."""
    restore: bool = False
    """It worked from what was last applied."""
    left_behind: str = ""
    """The id of the entry of `status.leftBehind` that it was to destroy."""
    audit: list[AuditEntry] = []
    """Who asked for it, approved it or cancelled it, if anyone did."""


class Applied(Record):
    fingerprint: str
    """A keyed hash of the inputs, after the name of its scheme."""
    time: Time
    """When the run ended."""
    origin: str = ""
    """Names the source that `lastAppliedRevision` is from. Empty for a pinned revision."""
    message: str = ""
    """What the run changed."""
    live_digest: str = ""
    """A keyed hash of the live objects, from when they were last known to be in sync."""
    standing_drift: list[str] | None = None
    """Hashes of the differences that the first check after the run found. They hold no soak."""


class Superseded(Record):
    message: str
    """What shows that a later run is live."""
    newest_commits: list[str] = []
    """The commits that the source has had since. A pin to one of them is applied."""


class WrittenOutputs(Record):
    config_map: str = ""
    """The ConfigMap's name."""
    secret: str = ""
    """The Secret's name."""
    digest: str = ""
    """A keyed hash of what they hold."""


class Obstruction(Record):
    id: str
    """Identifies this lock or operation, and no later one. `sealane.dev/unlock` takes it."""
    description: str
    """What it is, who left it and when."""


class LeftBehind(Record):
    id: str
    """Identifies the earlier target."""
    description: str
    """What it is, and where."""
    time: Time
    """When the object moved away from it."""
    record: dict[str, Any] = {}
    """What the kind needs to destroy it. It holds no secret."""
    message: str = ""
    """What the destroy that was asked for waits for, or why it failed."""


LapseReason = Literal["Unhealthy", "Drifted", "Unknown"]


class Lapse(Record):
    reason: LapseReason
    """`Unhealthy`: it did not work. `Drifted`: something else was live. `Unknown`: not seen."""
    message: str = ""
    """What was found."""
    start_time: Time
    """When it was found."""
    last_good_time: Time | None = None
    """When all was last known to be well, if the lapse may have begun before it was found."""
    end_time: Time | None = None
    """When its end was recorded, rounded up."""


class DeployableStatus(AuditedStatus):
    phase: str = ""
    """Where it stands: `Waiting`, `Queued`, `Planning`, `AwaitingApproval`, `Running`, `Verifying`,
    `Ready`, `Degraded`, `Failed`, `Stalled` or `Suspended`."""
    last_applied_revision: str = ""
    """The newest revision of the source that is known to be applied."""
    last_attempted_revision: str = ""
    """The newest revision of the source that was tried."""
    applied: Applied | None = None
    """The inputs that were last applied. A run of other inputs removes it until it succeeds."""
    run: Run | None = None
    """The run under way. It is recorded before it does anything."""
    run_count: int = 0
    """How many runs have started."""
    failures: int = 0
    """How many runs in a row have failed."""
    history: list[PastRun] = []
    """The last few runs, newest first."""
    plan: Plan | None = None
    """The plan that waits for approval, or that was last asked for. A run clears it."""
    plan_request: str = ""
    """The value of `sealane.dev/plan` that was last handled."""
    drift: DriftReport | None = None
    """What has drifted, as the changes that would repair it."""
    superseded: Superseded | None = None
    """A later run is live than status records, as after a restore. Nothing older is written."""
    lapses: list[Lapse] = []
    """The last few periods in which what had been Ready was not seen to be live and healthy."""
    outage_start_time: Time | None = None
    """Since when an outage has kept it from going on. Retries leave this as it is."""
    written_outputs: WrittenOutputs | None = None
    """Where the outputs have been written."""
    cancelled: Run | None = None
    """The last run, if it was cancelled. It is not repeated without a change or a request."""
    obstructions: list[Obstruction] = []
    """The locks, pending operations and pending releases that the last run met."""
    left_behind: list[LeftBehind] = []
    """Earlier targets that still hold what was deployed, until each is destroyed or dismissed."""
    handled_unlock: str = ""
    """The value of `sealane.dev/unlock` that was last handled."""
    handled_left_behind: dict[str, str] = {}
    """The values of the requests to destroy and to dismiss that were last handled."""
    handled_rollback: str = ""
    """The value of `sealane.dev/automatic-rollback` whose spec has been applied."""
    unfinished_repair: str = ""
    """The fingerprint of the inputs that Sealane applies again unasked, until that succeeds."""
    held_repair: bool = False
    """Such a run has waited for approval. The next run has its guard, even with new inputs."""
    minimum_approval: Approval | None = None
    """The least `approval` that the operator enforces in this namespace."""

    @property
    def own_runs(self) -> list[PastRun]:
        """The history, without the destroys of earlier targets."""
        return [run for run in self.history if not run.left_behind]

    @property
    def last_run(self) -> PastRun | None:
        return next(iter(self.own_runs), None)
