"""FleetRelease: one deployable on every cluster of a sequence."""

from typing import Annotated

from pydantic import Field

from sealane.api.deployable import DeployableKind
from sealane.api.model import DeletionPolicy, Json, LocalRef, Manifest, Model, Record, Status, rule
from sealane.api.rollout_sequence import ClusterSelector

RELEASE_LABEL = "sealane.dev/release"
"""Marks the children, Rollouts and copies of ConfigMaps and Secrets that belong to a release."""
CLUSTER_ANNOTATION = "sealane.dev/cluster"
ROLLOUT_ANNOTATION = "sealane.dev/rollout"
"""The number of the Rollout that a child was last written from."""
MINOR_ANNOTATION = "sealane.dev/kubernetes-minor"
"""The Kubernetes minor whose values an add-on's child has."""
COPY_ANNOTATION = "sealane.dev/copy-of"
ORIGINALS_ANNOTATION = "sealane.dev/originals"
"""The objects that a child reads copies of, as `KIND/NAME` with commas between."""
WRITTEN_ANNOTATION = "sealane.dev/written"
UNDOES_ANNOTATION = "sealane.dev/undoes"
"""The number of the Rollout that the last write rolled back."""
AUTOMATIC_ROLLBACK_ANNOTATION = "sealane.dev/automatic-rollback"
"""Identifies the last write, if it was a rollback that no person asked for."""
DIFFERS_FROM_GIT = "DiffersFromGit"
"""The condition of a release whose clusters are left on other inputs than its newest."""
SecretPattern = Annotated[str, Field(pattern=r"^[-.a-z0-9*]+$", max_length=253)]


def child_name(release: str, cluster: str) -> str:
    return f"{release}-{cluster}"


class TemplateMetadata(Model):
    labels: dict[str, str] = {}
    """Labels for each child."""
    annotations: dict[str, str] = {}
    """Annotations for each child."""


class Template(Model):
    kind: Annotated[
        DeployableKind, rule("self == oldSelf", "cannot change; create another FleetRelease")
    ]
    """The kind of the children. It cannot change."""
    metadata: TemplateMetadata = TemplateMetadata()
    """Labels and annotations for the children."""
    spec: Json
    """A child's spec, with `${cluster.name}`, `${cluster.labels.KEY}`, `${cluster.values.KEY}`."""


class FleetReleaseSpec(Model):
    sequence_ref: LocalRef
    """The RolloutSequence whose clusters get a child each."""
    template: Template
    """What each child looks like."""
    cluster_selector: ClusterSelector | None = None
    """Only these of the sequence's clusters."""
    depends_on: Annotated[list[LocalRef], Field(max_length=50)] = []
    """FleetReleases whose child on the same cluster must be Ready first."""
    live_secrets: Annotated[list[SecretPattern], Field(max_length=100)] = []
    """Names of Secrets whose changes reach every cluster at once. `*` matches any text."""
    suspend: bool = False
    """Start no Rollout, and pause those under way. An undo still goes ahead."""
    deletion_policy: DeletionPolicy = "DELETE"
    """When this object is deleted: delete its children, refuse to go, or leave them."""
    history_limit: Annotated[int, Field(ge=0, le=100)] = 10
    """How many finished Rollouts to keep, beside those that are still needed."""


class Departed(Record):
    cluster: str
    """The Cluster that is no longer selected."""
    child: str
    """The name of the child that is kept."""


class FleetReleaseStatus(Status):
    rollout_count: int = 0
    """The number of its newest Rollout."""
    latest_rollout: str = ""
    """That Rollout's name."""
    baseline: int = 0
    """The number of the Rollout that the inputs are compared with, to tell if they changed."""
    last_applied_revision: str = ""
    """The revision of the last good Rollout."""
    last_attempted_revision: str = ""
    """The revision of the newest Rollout."""
    clusters: int = 0
    """How many clusters it is for."""
    updated_clusters: int = 0
    """How many of them have been given the newest Rollout."""
    ready_clusters: int = 0
    """How many of them have a child that is Ready."""
    departed: list[Departed] = []
    """Children of clusters that are no longer selected. `sealane rollout prune` deletes them."""


class FleetRelease(Manifest):
    """One deployable on every cluster of a sequence, changed stage by stage."""

    spec: FleetReleaseSpec
    """What to deploy, and in which order."""
    status: FleetReleaseStatus | None = None
    """How far it has come."""
