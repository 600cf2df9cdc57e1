"""Finds values that the ingress-nginx chart accepts silently, and then ignores or misapplies."""

from collections.abc import Iterator

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kinds.helm.ingress.values import CHART, HANDLERS, LISTENERS, SECURITY, WEBHOOK, get
from sealane.kinds.helm.model import Release

_LONGEST_NAME = 63
_NO_POLICIES = "the chart dropped PodSecurityPolicies in 4.12"
_FIXED_HANDLER = "the chart reads only this probe's delay, period, timeout and thresholds"
_UNSUPPORTED = {
    "podSecurityPolicy.enabled": _NO_POLICIES,
    **{f"{part}.existingPsp": _NO_POLICIES for part in ("controller", WEBHOOK, "defaultBackend")},
    **{
        f"defaultBackend.{probe}.{name}": _FIXED_HANDLER
        for probe in ("livenessProbe", "readinessProbe")
        for name in (*HANDLERS, "terminationGracePeriodSeconds")
    },
}
_NO_BEHAVIOR = "the chart gives that autoscaler no behavior"


def validate(values: Json, release: Release, release_name: str) -> None:
    """Refuse values that would install a controller that does not work."""
    if problem := next(_problems(values, release, release_name), None):
        raise TerminalError(problem)


def notices(spec_json: Json, values: Json) -> list[str]:
    """Describe the values that have no effect, each named as the user wrote it."""
    found = [(path, cause) for path, cause in _ignored(values) if get(values, path) is not None]
    for name in ("behavior", "controllerAutoscalingBehavior"):
        if get(spec_json, path := f"defaultBackend.autoscaling.{name}") is not None:
            found.append((path, _NO_BEHAVIOR))
    prefix = {path: "the value " if get(spec_json, path) is None else "spec." for path, _ in found}
    return [f"{prefix[path]}{path} has no effect: {cause}" for path, cause in found]


def _problems(values: Json, release: Release, release_name: str) -> Iterator[str]:
    if get(values, "controller.kind", "Deployment") not in ("Deployment", "DaemonSet"):
        yield "spec.controller.kind: must be exactly Deployment or DaemonSet"
    if get(values, "controller.autoscaling.enabled") and get(values, "controller.keda.enabled"):
        yield "spec.controller.keda.enabled: excludes controller.autoscaling.enabled; turn one off"
    if get(values, "rbac.scope") and not get(values, "controller.scope.enabled"):
        yield "spec.rbac.scope: covers one namespace only; also set controller.scope.enabled"
    has_webhook = get(values, f"{WEBHOOK}.enabled", True)
    if (
        release.disable_webhooks
        and has_webhook
        and get(values, f"{WEBHOOK}.patch.enabled", True)
        and not get(values, f"{WEBHOOK}.certManager.enabled")
    ):
        yield (
            "spec.helmOptions.disableWebhooks: skips the Jobs that make the admission webhook's "
            f"certificate, so no pod could start; remove it, or under {WEBHOOK} set enabled to "
            "false, use certManager, or set patch.enabled to false and provide the Secret"
        )
    services = {
        "admission": has_webhook,
        "internal": get(values, "controller.service.internal.enabled"),
        "metrics": get(values, "controller.metrics.enabled"),
    }
    for suffix, wanted in services.items():
        if wanted and len(name := f"{_prefix(values, release_name)}-{suffix}") > _LONGEST_NAME:
            yield (
                f"spec.fullnameOverride: the Service {name} would have more than {_LONGEST_NAME} "
                "characters; set this field to something shorter"
            )


def _prefix(values: Json, release_name: str) -> str:
    """Return the prefix of the names of the controller's Services."""
    chart = str(values.get("nameOverride") or CHART)
    default = release_name if chart in release_name else f"{release_name}-{chart}"
    full = values.get("fullnameOverride") or default
    return f"{full}-{get(values, 'controller.name', 'controller')}"


def _ignored(values: Json) -> Iterator[tuple[str, str]]:
    """Yield each path that has no effect with these values, set or not, and the reason."""
    yield from _UNSUPPORTED.items()
    yield from _ignored_by_services(values)
    for path, flag in LISTENERS.items():
        if str(get(values, f"controller.extraArgs.{flag}")) != str(get(values, path)):
            yield path, f"controller.extraArgs.{flag} sets another port"
    for part in ("controller", "defaultBackend", f"{WEBHOOK}.patch"):
        if get(values, f"{part}.image.repository"):
            for name in ("registry", "image"):
                yield f"{part}.image.{name}", "image.repository replaces it"
        if get(values, f"{part}.containerSecurityContext"):
            for name in SECURITY:
                yield f"{part}.image.{name}", "containerSecurityContext replaces it"
    path = "controller.reportNodeInternalIp"
    if get(values, path) and not get(values, "controller.hostNetwork"):
        yield path, "it needs controller.hostNetwork"
    if get(values, "controller.kind") == "DaemonSet":
        for name in ("replicaCount", "minAvailable", "autoscaling.enabled", "keda.enabled"):
            if get(values, f"controller.{name}"):
                yield f"controller.{name}", "a DaemonSet runs one pod on each node"


def _ignored_by_services(values: Json) -> Iterator[tuple[str, str]]:
    service, metrics = "controller.service", "controller.metrics.service"
    path = f"{service}.internal.enabled"
    if get(values, path) and not get(values, f"{service}.internal.annotations"):
        yield path, "it needs the internal.annotations that make a load balancer private"
    for owner, name, default in (
        (service, "nodePorts", "LoadBalancer"),
        (metrics, "nodePort", "ClusterIP"),
    ):
        on_nodes = get(values, f"{owner}.type", default) in ("NodePort", "LoadBalancer")
        if not on_nodes and get(values, f"{owner}.{name}"):
            yield f"{owner}.{name}", "it needs the type NodePort or LoadBalancer"
    for protocol in ("tcp", "udp"):
        ports = get(values, f"{service}.nodePorts.{protocol}")
        for port in ports if isinstance(ports, dict) else ():
            if not get(values, f"{protocol}.{port}"):
                yield f"{service}.nodePorts.{protocol}.{port}", f"spec.{protocol} lacks that port"
