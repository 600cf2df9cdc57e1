"""The pod settings of an IngressController, its default backend and its admission webhooks."""

from sealane.api.model import Json, Model
from sealane.kinds.helm.ingress.model.scaling import Autoscaling
from sealane.kinds.helm.ingress.model.services import OnePortService
from sealane.kinds.helm.ingress.model.types import (
    FlatTexts,
    Number,
    OneOrMany,
    Strings,
    TwoSpellings,
)


class Image(Model):
    registry: str | None = None
    """The registry's host."""
    image: str | None = None
    """The image's path in the registry."""
    repository: str | None = None
    """Host and path in one, in place of `registry` and `image`."""
    tag: str | None = None
    """The image's tag."""
    digest: str | None = None
    """Its digest. The chart's own is dropped when another image or tag is named."""
    pull_policy: str | None = None
    """`Always`, `IfNotPresent` or `Never`."""
    run_as_user: Number | None = None
    """The numeric user that the container runs as."""
    run_as_non_root: bool | None = None
    """Refuse to start as root."""
    allow_privilege_escalation: bool | None = None
    """Let a process gain more privileges than its parent."""
    read_only_root_filesystem: bool | None = None
    """Mount the image read-only."""


class ServiceAccount(Model):
    create: bool | None = None
    """Create the account."""
    name: str | None = None
    """Its name. By default, one made from the release's."""
    automount_service_account_token: bool | None = None
    """Mount its token in the pods."""


class Scheduled(TwoSpellings):
    image: Image | None = None
    """The container's image and its security settings."""
    node_selector: Strings | None = None
    """Labels that a node must have."""
    tolerations: OneOrMany | None = None
    """A list of Kubernetes Tolerations, or a single one."""
    priority_class_name: str | None = None
    """The pods' PriorityClass."""
    pod_annotations: Strings | None = None
    """The pods' annotations."""


class Workload(Scheduled):
    name: str | None = None
    """The last part of the names of its objects."""
    labels: Strings | None = None
    """Labels for its objects."""
    replica_count: int | None = None
    """How many pods run, unless an autoscaler decides."""
    min_available: int | str | None = None
    """How many pods, or what percentage, a drain must leave. Needs two replicas."""
    autoscaling: Autoscaling | None = None
    """Scales the pods with their load."""
    affinity: Json | None = None
    """A Kubernetes Affinity."""
    pod_labels: Strings | None = None
    """The pods' labels."""
    pod_security_context: Json | None = None
    """A Kubernetes PodSecurityContext."""
    container_security_context: Json | None = None
    """A Kubernetes SecurityContext, which replaces the security settings in `image`."""
    resources: Json | None = None
    """The container's requests and limits."""
    extra_args: FlatTexts | None = None
    """More flags, by name without dashes. An empty value gives a bare flag."""
    extra_envs: list[Json] | None = None
    """More Kubernetes EnvVars."""
    extra_volumes: list[Json] | None = None
    """More Kubernetes Volumes."""
    extra_volume_mounts: list[Json] | None = None
    """More Kubernetes VolumeMounts."""
    existing_psp: str | None = None
    """Has no effect: PodSecurityPolicies are gone."""


class DefaultBackend(Workload):
    enabled: bool | None = None
    """Run the default backend."""
    port: int | None = None
    """The port that its container listens on."""
    liveness_probe: Json | None = None
    """The delay, period, timeout and thresholds of its liveness probe."""
    readiness_probe: Json | None = None
    """The delay, period, timeout and thresholds of its readiness probe."""
    service: OnePortService | None = None
    """The Service in front of it."""
    service_account: ServiceAccount | None = None
    """The account that it runs as."""


class CertificateJob(Model):
    resources: Json | None = None
    """The container's requests and limits."""
    security_context: Json | None = None
    """The container's Kubernetes SecurityContext."""


class CertificateJobs(Scheduled):
    enabled: bool | None = None
    """Run the Jobs. Without them or `certManager`, you provide the certificate's Secret."""
    run_as_user: Number | None = None
    """The numeric user that both Jobs run as."""


class AdmissionWebhooks(Model):
    enabled: bool | None = None
    """Check each Ingress before the API server stores it."""
    annotations: Strings | None = None
    """Annotations for the webhook's configuration."""
    failure_policy: str | None = None
    """When the webhook does not answer: `Fail` or `Ignore`."""
    timeout_seconds: int | None = None
    """How long the API server waits for it."""
    namespace_selector: Json | None = None
    """A Kubernetes LabelSelector for the namespaces to check."""
    object_selector: Json | None = None
    """A Kubernetes LabelSelector for the Ingresses to check."""
    port: int | None = None
    """The port that it listens on."""
    certificate: str | None = None
    """The path of its certificate inside the container."""
    key: str | None = None
    """The path of its private key inside the container."""
    service: OnePortService | None = None
    """The Service in front of it."""
    patch: CertificateJobs | None = None
    """Settings shared by the two Jobs that set up the webhook's certificate."""
    create_secret_job: CertificateJob | None = None
    """The Job that makes the certificate."""
    patch_webhook_job: CertificateJob | None = None
    """The Job that adds the certificate's CA to the webhook's configuration."""
    cert_manager: Json | None = None
    """Settings for getting the certificate from cert-manager, such as `enabled`."""
    existing_psp: str | None = None
    """Has no effect: PodSecurityPolicies are gone."""
