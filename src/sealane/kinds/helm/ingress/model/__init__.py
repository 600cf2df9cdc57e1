"""IngressController: a release of ingress-nginx, with typed values.

Every value defaults to None, which leaves it to the chart.
"""

from typing import Literal, Self

from pydantic import Field, model_validator

from sealane.api.model import Json, Manifest, Model
from sealane.api.targeted import TargetedSpec
from sealane.kinds.helm.ingress.model.pods import (
    AdmissionWebhooks,
    DefaultBackend,
    ServiceAccount,
    Workload,
)
from sealane.kinds.helm.ingress.model.scaling import Keda, ScalingMetric, UpdateStrategy
from sealane.kinds.helm.ingress.model.services import ControllerMetrics, ControllerService, Ports
from sealane.kinds.helm.ingress.model.types import (
    ByPort,
    DnsConfig,
    FlatTexts,
    Hostname,
    Strings,
    Texts,
)
from sealane.kinds.helm.model import ChartReleaseStatus, Release, SecretKeyRef


class IngressClassResource(Model):
    enabled: bool | None = None
    """Create the IngressClass."""
    name: str | None = None
    """Its name, which Ingresses give as `ingressClassName`. By default, `nginx`."""
    default: bool | None = None
    """Make it the class of Ingresses that name none."""
    controller_value: str | None = None
    """The class's `controller` value. By default, made from `name`."""
    parameters: FlatTexts | None = None
    """Its settings object: `apiGroup`, `kind`, `name`, `namespace`, `scope`."""


class HostPort(Model):
    enabled: bool | None = None
    """Open the ports on each pod's node."""
    ports: Ports | None = None
    """The node's ports."""


class CustomTemplate(Model):
    config_map_name: str | None = None
    """The ConfigMap that holds the template."""
    config_map_key: str | None = None
    """The key in the ConfigMap."""


class PublishService(Model):
    enabled: bool | None = None
    """Write a Service's address into each Ingress's status, and not the nodes'."""
    path_override: str | None = None
    """That Service, as `namespace/name`. By default, the controller's."""


class WatchScope(Model):
    enabled: bool | None = None
    """Serve the Ingresses of one namespace only."""
    namespace: str | None = None
    """That namespace. By default, the release's."""


class StreamConfigMap(Model):
    annotations: Strings | None = None
    """Its annotations."""
    config_map_namespace: str | None = None
    """The namespace that it is read from. By default, the release's."""


class Controller(Workload):
    kind: Literal["Deployment", "DaemonSet"] | None = None
    """The kind of workload."""
    annotations: Strings | None = None
    """The workload's annotations."""
    container_name: str | None = None
    """The name of the controller's container."""

    ingress_class_resource: IngressClassResource | None = None
    """The IngressClass that it serves."""
    ingress_class: str | None = None
    """The class in the older annotation. By default, the IngressClass's name."""
    ingress_class_by_name: bool | None = None
    """Also match an IngressClass by its name."""
    watch_ingress_without_class: bool | None = None
    """Also serve Ingresses that have no class."""
    election_id: str | None = Field(None, alias="electionID")
    """The leader election Lease. The leader writes Ingress status."""
    scope: WatchScope | None = None
    """Limits the controller to one namespace."""
    publish_service: PublishService | None = None
    """Which address Ingresses show."""
    report_node_internal_ip: bool | None = None
    """With `hostNetwork`, show the nodes' internal addresses."""

    config: Texts | None = None
    """NGINX settings, taken literally and not as templates."""
    config_annotations: Strings | None = None
    """Annotations for the ConfigMap of those settings."""
    config_map_namespace: str | None = None
    """The namespace that it is read from. By default, the release's."""
    custom_template: CustomTemplate | None = None
    """Your own template for nginx.conf."""
    add_headers: FlatTexts | None = None
    """Headers to add to each response."""
    proxy_set_headers: FlatTexts | None = None
    """Headers to add to each request to a backend."""
    allow_snippet_annotations: bool | None = None
    """Let the authors of Ingresses add raw NGINX configuration."""
    enable_mimalloc: bool | None = None
    """Allocate memory with mimalloc."""
    maxmind_license_key: str | None = None
    """The key for GeoLite2 downloads, in plain text."""
    maxmind_license_key_from: SecretKeyRef | None = None
    """The MaxMind licence key, from a Secret."""
    tcp: StreamConfigMap | None = None
    """The ConfigMap made from `spec.tcp`."""
    udp: StreamConfigMap | None = None
    """The ConfigMap made from `spec.udp`."""

    service: ControllerService | None = None
    """The Service that receives traffic."""
    container_port: Ports | None = None
    """The ports that NGINX listens on."""
    host_port: HostPort | None = None
    """Receives traffic on the nodes' own ports."""
    host_network: bool | None = None
    """Run in the node's network."""
    hostname: Hostname | None = None
    """The pods' host name."""
    dns_policy: str | None = None
    """The pods' DNS policy. `ClusterFirstWithHostNet` suits `hostNetwork`."""
    dns_config: DnsConfig | None = None
    """A Kubernetes PodDNSConfig."""
    sysctls: FlatTexts | None = None
    """Kernel settings for the pods, by name."""
    admission_webhooks: AdmissionWebhooks | None = None
    """The webhook that refuses broken Ingresses."""
    metrics: ControllerMetrics | None = None
    """Metrics for Prometheus."""

    health_check_path: str | None = None
    """The path of the health endpoint. The probes follow it."""
    health_check_host: str | None = None
    """The address that the health endpoint binds to."""
    heath_check_host: str | None = None
    """Another name for `healthCheckHost`."""
    startup_probe: Json | None = None
    """A Kubernetes Probe, for startup."""
    liveness_probe: Json | None = None
    """A Kubernetes Probe, merged over the chart's. A handler replaces the chart's."""
    readiness_probe: Json | None = None
    """A Kubernetes Probe, merged over the chart's. A handler replaces the chart's."""
    lifecycle: Json | None = None
    """A Kubernetes Lifecycle. A `preStop` handler replaces the chart's."""
    termination_grace_period_seconds: int | None = None
    """How long a stopping pod may finish its connections."""
    terminate_grace_period_seconds: int | None = None
    """Another name for `terminationGracePeriodSeconds`."""
    min_ready_seconds: int | None = None
    """How long a new pod must be ready before it counts."""
    update_strategy: UpdateStrategy | None = None
    """How pods are replaced."""
    autoscaling_template: list[ScalingMetric] | None = None
    """More metrics for `autoscaling`."""
    keda: Keda | None = None
    """Scales the pods on external events, with KEDA."""
    topology_spread_constraints: list[Json] | None = None
    """Kubernetes TopologySpreadConstraints."""
    extra_containers: list[Json] | None = None
    """More Kubernetes Containers, beside the controller."""
    extra_init_containers: list[Json] | None = None
    """More Kubernetes Containers, to run before it."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.maxmind_license_key and self.maxmind_license_key_from:
            raise ValueError("give maxmindLicenseKey or maxmindLicenseKeyFrom, not both")
        return self


class ControllerAccount(ServiceAccount):
    annotations: Strings | None = None
    """Its annotations, such as a cloud role."""


class Rbac(Model):
    create: bool | None = None
    """Create the roles and their bindings."""
    scope: bool | None = None
    """Grant access to one namespace only. Needs `controller.scope.enabled`."""


class PodSecurityPolicy(Model):
    enabled: bool | None = None
    """Has no effect: PodSecurityPolicies are gone."""


class IngressValues(Model):
    controller: Controller | None = None
    """The NGINX controller."""
    default_backend: DefaultBackend | None = None
    """A server for the requests that match no Ingress."""
    tcp: ByPort | None = None
    """TCP ports to forward, each to `namespace/service:port`."""
    udp: ByPort | None = None
    """UDP ports to forward, each to `namespace/service:port`."""
    dh_param: str | None = None
    """Diffie-Hellman parameters, as PEM or its base64, in plain text."""
    dh_param_from: SecretKeyRef | None = None
    """The Diffie-Hellman parameters, from a Secret."""
    name_override: str | None = None
    """Replaces the chart's name in names and labels."""
    fullname_override: str | None = None
    """The first part of every object's name."""
    common_labels: Strings | None = None
    """Labels for every object."""
    image_pull_secrets: list[Json] | None = None
    """The Secrets to pull images with, each by `name`."""
    revision_history_limit: int | None = None
    """How many old revisions each workload keeps."""
    service_account: ControllerAccount | None = None
    """The account that the controller runs as."""
    rbac: Rbac | None = None
    """The account's RBAC roles."""
    pod_security_policy: PodSecurityPolicy | None = None
    """Has no effect: PodSecurityPolicies are gone."""

    @model_validator(mode="after")
    def _one_parameter(self) -> Self:
        if self.dh_param and self.dh_param_from:
            raise ValueError("give dhParam or dhParamFrom, not both")
        return self


class IngressControllerSpec(IngressValues, TargetedSpec):
    helm_options: Release = Release()
    """The release, as in a ChartRelease. The typed fields win over its values."""


class IngressControllerStatus(ChartReleaseStatus):
    ingress_class: str = ""
    """The class that an Ingress names to be served by this controller."""
    address: str = ""
    """The load balancer's IP address or host name. Several are joined by commas."""


class IngressController(Manifest):
    """An ingress-nginx controller, installed from its Helm chart."""

    spec: IngressControllerSpec
    """The chart's values and the target cluster."""
    status: IngressControllerStatus | None = None
    """The installed release and its address."""
