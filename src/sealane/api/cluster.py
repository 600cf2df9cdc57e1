"""Cluster: a Kubernetes cluster, and how to talk to it."""

from typing import Annotated, Literal

from pydantic import Field

from sealane.api.deployable import DeployableKind
from sealane.api.gates import Maintenance
from sealane.api.model import Duration, Json, Manifest, Model, Name, Status, Time, VersionList
from sealane.api.provider import Provider

CONTROL_PLANE_NOT_READY, NODES_NOT_READY = "ControlPlaneNotReady", "NodesNotReady"
NODES_HIDDEN = "NodesHidden"
"""Additional conditions. They hold back upgrades, but not deployables."""


class ProvisionerRef(Model):
    kind: DeployableKind
    """Its kind."""
    name: Name
    """Its name, in this object's namespace."""


class KubeconfigRef(Model):
    name: Name
    """The Secret's name, such as Cluster API's `<cluster>-kubeconfig`."""
    key: str = ""
    """The key in it. By default `value`, or else `value.yaml`."""


class EksAuth(Model):
    cluster_name: Name
    """The cluster's name in EKS."""
    region: Name
    """Its AWS region."""
    role_arn: str = ""
    """The IAM role to log in as. Without it, the operator's own identity."""


class GkeAuth(Model):
    service_account: str = ""
    """The email of a Google service account to log in as. Without it, the operator's own."""


class ClusterAuth(Model):
    eks: EksAuth | None = None
    """Log in with a token from AWS."""
    gke: GkeAuth | None = None
    """Log in with a token from Google Cloud."""


class ClusterValuesFrom(Model):
    kind: Literal["ConfigMap"] = "ConfigMap"
    """Never a Secret, since values are copied into Rollouts and children."""
    name: Name
    """Its name, in this object's namespace."""
    optional: bool = False
    """Go on without it if it is missing."""


class ClusterSpec(Model):
    kubeconfig_ref: KubeconfigRef | None = None
    """A Secret with its kubeconfig. Without one, the cluster that holds this object."""
    auth: ClusterAuth = ClusterAuth()
    """A cloud identity to use in place of the kubeconfig's user. The namespace needs a grant."""
    provider: Provider = Provider()
    """Options for all that is deployed to it. A deployable's own `provider` overrides them."""
    interval: Duration = "1m"
    """How often to check that it is reachable."""
    fleet: Annotated[str, Field(pattern=r"^[^/\s]*$", max_length=119)] = ""
    """The fleet that a stage names as `projects/NAME`. By default, this object's namespace."""
    values: Json = {}
    """Values for `${cluster.values.KEY}`. They override `valuesFrom`, stage and sequence values."""
    values_from: Annotated[list[ClusterValuesFrom], Field(max_length=20)] = []
    """ConfigMaps whose keys become values. Later entries win."""
    maintenance: Maintenance = Maintenance()
    """When rollouts may start a change on it."""
    provisioned_by: ProvisionerRef | None = None
    """The deployable that reads `<cluster>-versions`. An upgrade waits for it, or fails with it."""
    initial_version: Annotated[str, Field(max_length=64)] = ""
    """The Kubernetes version to create it with, if it is new. By default, that of its stage."""
    available_versions: VersionList = []
    """The vendor's versions. The cluster gets the newest that is not above the rollout's."""
    minor_versions_only: bool = False
    """Write versions without the patch, as `1.34`. This is automatic for an EKS cluster."""
    max_node_skew: Annotated[int, Field(ge=1, le=3)] = 1
    """How many minor versions its nodes may be behind after a control plane upgrade."""
    node_selector: Annotated[str, Field(max_length=2048)] = ""
    """The Nodes that upgrades count, as a label selector such as `pool!=edge`. By default, all."""


class ClusterStatus(Status):
    reachable: bool | None = None
    """Whether it answered the last check."""
    last_contact_time: Time | None = None
    """When it last answered, as of the last edit, request, or loss or return of contact."""
    identity: str = ""
    """Its unique identity: usually the UID of its `kube-system` namespace."""
    control_plane_version: str = ""
    """The version that its API server reports."""
    node_versions: dict[str, int] = {}
    """How many Nodes report each kubelet version. Virtual kubelets are left out."""


class Cluster(Manifest):
    """A cluster that deployables write to."""

    spec: ClusterSpec = ClusterSpec()
    """How to reach it."""
    status: ClusterStatus | None = None
    """Its last observed state."""
