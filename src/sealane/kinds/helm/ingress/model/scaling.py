"""How an IngressController's pods are scaled and replaced."""

from pydantic import Field

from sealane.api.model import Model
from sealane.kinds.helm.ingress.model.types import FlatTexts, Strings, TwoSpellings


class ScalingPolicy(Model):
    type: str | None = None
    """What `value` counts: `Pods` or `Percent`."""
    value: int | None = None
    """The largest change within one period."""
    period_seconds: int | None = None
    """The period's length."""


class ScalingRules(Model):
    policies: list[ScalingPolicy] | None = None
    """Limits on how fast the count may change."""
    select_policy: str | None = None
    """Which policy applies: `Max`, `Min` or `Disabled`."""
    stabilization_window_seconds: int | None = None
    """How far back earlier recommendations still count."""


class ScalingBehavior(Model):
    scale_down: ScalingRules | None = None
    """The rules for removing pods."""
    scale_up: ScalingRules | None = None
    """The rules for adding pods."""


class Autoscaling(TwoSpellings):
    enabled: bool | None = None
    """Create a HorizontalPodAutoscaler."""
    annotations: Strings | None = None
    """The autoscaler's annotations."""
    min_replicas: int | None = None
    """The minimum number of pods."""
    max_replicas: int | None = None
    """The maximum number of pods."""
    target_cpu_utilization_percentage: int | None = Field(
        None, alias="targetCPUUtilizationPercentage"
    )
    """The share of requested CPU to aim for."""
    target_memory_utilization_percentage: int | None = None
    """The share of requested memory to aim for."""
    behavior: ScalingBehavior | None = None
    """How fast to scale. It has no effect on the default backend."""
    controller_autoscaling_behavior: ScalingBehavior | None = None
    """Another name for `behavior`."""


class MetricName(Model):
    name: str | None = None
    """The metric's name."""


class MetricTarget(Model):
    type: str | None = None
    """How it is compared: `AverageValue`."""
    average_value: str | None = None
    """The quantity to aim for, per pod."""


class PodsMetric(Model):
    metric: MetricName | None = None
    """What is measured."""
    target: MetricTarget | None = None
    """The metric's target value."""


class ScalingMetric(Model):
    type: str | None = None
    """The metric's source: `Pods`."""
    pods: PodsMetric | None = None
    """A metric that each pod reports."""


class KedaTrigger(Model):
    type: str | None = None
    """The scaler, such as `prometheus`."""
    metadata: FlatTexts | None = None
    """The scaler's settings."""


class ScaledObject(Model):
    annotations: Strings | None = None
    """Its annotations."""


class Keda(Model):
    enabled: bool | None = None
    """Scale with KEDA. It excludes `autoscaling`."""
    api_version: str | None = None
    """The API version of the ScaledObject."""
    min_replicas: int | None = None
    """The minimum number of pods."""
    max_replicas: int | None = None
    """The maximum number of pods."""
    polling_interval: int | None = None
    """Seconds between checks of each trigger."""
    cooldown_period: int | None = None
    """Seconds without an active trigger before scaling to zero."""
    restore_to_original_replica_count: bool | None = None
    """Restore the original replica count when the ScaledObject is deleted."""
    scaled_object: ScaledObject | None = None
    """The ScaledObject's metadata."""
    triggers: list[KedaTrigger] | None = None
    """What to scale on."""
    behavior: ScalingBehavior | None = None
    """How fast to scale."""


class RollingUpdate(Model):
    max_unavailable: int | str | None = None
    """How many pods, or what percentage, may be down at once."""
    max_surge: int | str | None = None
    """How many extra pods, or what percentage, may run meanwhile."""


class UpdateStrategy(Model):
    type: str | None = None
    """`RollingUpdate`, or else `Recreate` for a Deployment and `OnDelete` for a DaemonSet."""
    rolling_update: RollingUpdate | None = None
    """The limits of a rolling update."""
