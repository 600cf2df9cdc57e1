"""The fields that every deployable has, beside its own."""

from typing import Literal

from sealane.api.model import Duration, Model, Name, Record, Status, Time

Action = Literal["Apply", "Destroy"]
DeployableKind = Literal[
    "Stack", "CloudFormationStack", "ManifestSet", "ChartRelease", "IngressController"
]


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


class Run(Record):
    id: str
    """Names this run, and no other."""
    action: Action
    """What the run does."""
    start_time: Time
    """When it started."""
    generation: int = 0
    """The generation of the spec that it carries out."""
    revision: str = ""
    """The revision of the source that it carries out."""
    origin: str = ""
    """Names the source that the revision is from. Empty for a pinned revision."""
    fingerprint: str = ""
    """A keyed hash of its inputs."""
    exclusive: str = ""
    """A keyed hash of what it changes. Runs that share it never overlap."""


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
    result: Literal["Succeeded", "Failed", "Lost"]
    """How it ended. A run is lost when its end was not seen."""
    start_time: Time
    """When it started."""
    end_time: Time
    """When its end was noted."""
    generation: int = 0
    """The generation of the spec that it carried out."""
    revision: str = ""
    """The revision of the source that it carried out."""
    message: str = ""
    """What it changed, or why it failed."""


class Applied(Record):
    fingerprint: str
    """A keyed hash of the inputs, after the name of its scheme."""
    time: Time
    """When the run ended."""
    origin: str = ""
    """Names the source that `lastAppliedRevision` is from. Empty for a pinned revision."""
    message: str = ""
    """What the run changed."""


class DeployableStatus(Status):
    last_applied_revision: str = ""
    """The newest revision of the source that is known to be applied."""
    last_attempted_revision: str = ""
    """The newest revision of the source that was tried."""
    applied: Applied | None = None
    """The inputs that are in force. Absent from the start of a run until one succeeds."""
    run: Run | None = None
    """The run under way. It is recorded before it does anything."""
    run_count: int = 0
    """How many runs have started."""
    failures: int = 0
    """How many runs in a row have failed."""
    history: list[PastRun] = []
    """The last few runs, newest first."""
