"""The Services of an IngressController, and its metrics."""

from pydantic import Field

from sealane.api.model import Json, Model
from sealane.kinds.helm.ingress.model.types import (
    ByPort,
    Namespaces,
    ObjectOrYaml,
    Strings,
    TwoSpellings,
)


class Ports(Model):
    http: int | None = None
    """The port for HTTP."""
    https: int | None = None
    """The port for HTTPS."""


class TargetPorts(Model):
    http: int | str | None = None
    """The number or name of the pods' port for HTTP."""
    https: int | str | None = None
    """The number or name of the pods' port for HTTPS."""


class NodePorts(Model):
    http: int | str | None = None
    """The node port for HTTP."""
    https: int | str | None = None
    """The node port for HTTPS."""
    tcp: ByPort | None = None
    """The node port for each port in `spec.tcp`."""
    udp: ByPort | None = None
    """The node port for each port in `spec.udp`."""


class _LoadBalanced(TwoSpellings):
    annotations: Strings | None = None
    """The Service's annotations."""
    load_balancer_ip: str | None = Field(None, alias="loadBalancerIP")
    """The address to ask the load balancer for."""
    load_balancer_ips: str | None = Field(None, alias="loadBalancerIPs")
    """Another name for `loadBalancerIP`."""
    load_balancer_source_ranges: list[str] | None = None
    """The CIDR ranges that the load balancer lets in."""


class _Service(_LoadBalanced):
    type: str | None = None
    """`ClusterIP`, `NodePort` or `LoadBalancer`."""
    cluster_ip: str | None = Field(None, alias="clusterIP")
    """A fixed address inside the cluster."""
    external_ips: list[str] | None = Field(None, alias="externalIPs")
    """Other addresses on which nodes take its traffic."""


class OnePortService(_Service):
    service_port: int | None = None
    """The Service's port."""


class InternalService(_LoadBalanced):
    enabled: bool | None = None
    """Create the Service. It also needs the `annotations` that make it private in your cloud."""
    labels: Strings | None = None
    """The Service's labels."""
    external_traffic_policy: str | None = None
    """`Local` keeps the client's address; `Cluster` spreads load evenly."""
    load_balancer_class: str | None = None
    """Which implementation provides the load balancer."""


class ControllerService(_Service):
    enabled: bool | None = None
    """Create the Service."""
    labels: Strings | None = None
    """The Service's labels."""
    enable_http: bool | None = None
    """Expose the HTTP port."""
    enable_https: bool | None = None
    """Expose the HTTPS port."""
    ports: Ports | None = None
    """The Service's own ports."""
    target_ports: TargetPorts | None = None
    """The pods' ports that the Service forwards to."""
    node_ports: NodePorts | None = None
    """Fixed node ports, for the types `NodePort` and `LoadBalancer`."""
    external_traffic_policy: str | None = None
    """`Local` keeps the client's address; `Cluster` spreads load evenly."""
    health_check_node_port: int | None = None
    """The node port that the load balancer probes under the `Local` policy."""
    session_affinity: str | None = None
    """`ClientIP` keeps each client on one pod; `None` does not."""
    load_balancer_class: str | None = None
    """Which implementation provides the load balancer."""
    internal: InternalService | None = None
    """A second load balancer, for the private network."""


class MetricsService(OnePortService):
    external_traffic_policy: str | None = None
    """`Local` keeps the client's address; `Cluster` spreads load evenly."""
    node_port: int | str | None = None
    """A fixed node port, for the types `NodePort` and `LoadBalancer`."""


class ServiceMonitor(Model):
    enabled: bool | None = None
    """Create a ServiceMonitor for the Prometheus operator."""
    namespace: str | None = None
    """Its namespace. By default, the release's."""
    additional_labels: Strings | None = None
    """Its labels, by which Prometheus may select it."""
    namespace_selector: Namespaces | None = None
    """Where to look for the Service: `any`, or `matchNames`."""
    scrape_interval: str | None = None
    """The time between scrapes."""
    honor_labels: bool | None = None
    """Let a metric's own labels win over the target's."""
    job_label: str | None = None
    """The Service's label whose value names the job."""
    target_labels: list[str] | None = None
    """The Service's labels to copy onto each metric."""
    metric_relabelings: list[ObjectOrYaml] | None = None
    """Relabelling rules, each an object or its YAML text."""


class PrometheusRule(Model):
    enabled: bool | None = None
    """Create a PrometheusRule for the Prometheus operator."""
    namespace: str | None = None
    """Its namespace. By default, the release's."""
    additional_labels: Strings | None = None
    """Its labels, by which Prometheus may select it."""
    rules: list[Json] | None = None
    """Alerting and recording rules."""


class ControllerMetrics(Model):
    enabled: bool | None = None
    """Serve Prometheus metrics."""
    port: int | None = None
    """The port for metrics and health checks. The listener and the probes follow it."""
    service: MetricsService | None = None
    """The Service in front of that port."""
    service_monitor: ServiceMonitor | None = None
    """A ServiceMonitor that scrapes the metrics."""
    prometheus_rule: PrometheusRule | None = None
    """A PrometheusRule with alerts on the metrics."""
