"""The fields of the deployables that write to a cluster."""

from sealane.api.deployable import DeployableSpec, DeployableStatus, DriftSpec
from sealane.api.model import DeletionPolicy, Duration, LocalRef, Record
from sealane.api.provider import Provider


class ClusterDriftSpec(DriftSpec):
    interval: Duration = "10m"
    """How often to check what no watch shows. Other objects are checked as soon as they change."""
    repair: bool = True
    """Restore what was last applied, by a run that obeys `approval` and `suspend`."""


class TargetedSpec(DeployableSpec):
    cluster_ref: LocalRef | None = None
    """The Cluster to write to. Without one, the cluster that holds this object."""
    provider: Provider = Provider()
    """Options for talking to the cluster. They override those of the Cluster."""
    service_account_name: str = ""
    """The service account to impersonate, in this object's namespace."""
    deletion_policy: DeletionPolicy = "DELETE"
    """On deletion of this object: `DELETE` what it deployed, `PREVENT` that, or `ABANDON` it."""
    skip_await: bool = False
    """Be Ready once everything is applied, without looking at its health."""
    drift: ClusterDriftSpec = ClusterDriftSpec()
    """What to do about changes that were made outside Sealane. By default, they are repaired."""

    @property
    def cluster_name(self) -> str:
        return self.cluster_ref.name if self.cluster_ref else ""


class ClusterTarget(Record):
    cluster: str = ""
    """The Cluster's name, or empty for none."""
    identity: str = ""
    """The identity that was detected: usually the UID of the `kube-system` namespace."""
    identifier: str = ""
    """The identity that the user gave in `provider.clusterIdentifier`."""
    directory: str = ""
    """The value of `renderYamlToDirectory`, when files were written and not objects."""


class InventoryEntry(Record):
    api_version: str
    """The objects' API version."""
    kind: str
    """Their kind."""
    namespace: str = ""
    """Their namespace, if they have one."""
    names: list[str]
    """Their names."""
    awaited: bool = False
    """Their health counts towards Ready."""
    unwritten: bool = False
    """They are wanted, and are known never to have been written."""
    stale: bool = False
    """They have left the source, and are yet to be pruned."""


class HookProgress(Record):
    started: str
    """When its object was about to be written."""
    completed: str = ""
    """When it succeeded. Empty while it runs."""


class Attempt(Record):
    id: str
    """The id of the run that began it."""
    fingerprint: str
    """The inputs that it applies."""
    hooks: dict[str, HookProgress] = {}
    """The hooks that it has started, by event and object."""


class TargetedStatus(DeployableStatus):
    target: ClusterTarget | None = None
    """The cluster or directory that holds the inventory. Objects are deleted only there."""
    inventory: list[InventoryEntry] = []
    """Every object that may exist because of this one. Recorded before any is written."""
    rendered_revision: str = ""
    """The revision whose objects the inventory lists as wanted."""
    last_write_time: str = ""
    """When a run last changed an object, by the cluster's clock. Empty if that is not known."""
    completed_jobs: list[str] = []
    """Jobs with a TTL that were seen to complete, as `namespace/name`. They may be gone."""
    rolled_out: dict[str, int] = {}
    """The workloads that were seen rolled out, by a hash of their UID and pod template. The value
    is the cluster's Unix time from which a failure of their pods counts."""
    attempt: Attempt | None = None
    """The progress of a run and of the interrupted runs that it continues."""
    running_hooks: list[InventoryEntry] = []
    """Hook Jobs and Pods that may still be running. A later attempt's hooks wait for them."""
