"""The operator's pods, and what stands in front of them."""

from typing import Any

from sealane.api.model import Json
from sealane.kinds.cloudformation.adapter import CLOUDFORMATION_STACK
from sealane.kinds.pulumi.adapter import STACK
from sealane.operator.install.common import (
    ACCOUNT,
    LABELS,
    TAKING_OVER,
    UPSTREAM_LEASES,
    WATCHED,
    part,
    serves,
)
from sealane.operator.install.template import (
    ITEM,
    KEY,
    NAME,
    NAMESPACE,
    Each,
    Text,
    When,
    given,
    joined,
    no,
    value,
)
from sealane.operator.leases import (
    CLOUDFORMATION_LEASE,
    OWN_LEASE,
    PULUMI_V1_LEASE,
    PULUMI_V2_LEASE,
)

USER, HOME = 65532, "/home/sealane"
_METRICS, _HEALTH, _WEBHOOK = 8080, 8081, 9292
_RECEIVING = value("webhookSecret")
# A Stack's Job may have the other labels, and must get no push.
_OPERATORS = LABELS | {"app.kubernetes.io/component": "operator"}

# The usual Leases stay, so that pods from before and after a take-over keep each other out.
_LEASES = Text(
    f"--leader-election-leases={OWN_LEASE}",
    When(serves(CLOUDFORMATION_STACK), f",{CLOUDFORMATION_LEASE}"),
    When(
        serves(STACK),
        f",{PULUMI_V2_LEASE}",
        When(no(WATCHED), f",{PULUMI_V1_LEASE}"),
        Each(WATCHED, ",", ITEM, f"/{PULUMI_V1_LEASE}"),
    ),
    *(Each(value(f"takeOver.{k}"), ",", ITEM, f"/{name}") for k, name in UPSTREAM_LEASES.items()),
)
_ARGUMENTS = [
    "operator",
    "--leader-elect",
    f"--metrics-addr=:{_METRICS}",
    f"--health-addr=:{_HEALTH}",
    Text("--runner=", value("runner")),
    When(value("isolateTenants"), "--isolate-tenants"),
    When(WATCHED, Text("--watch-namespace=", joined(WATCHED))),
    When(value("kinds"), Text("--kinds=", joined(value("kinds")))),
    When(TAKING_OVER, _LEASES),
    When(_RECEIVING, f"--webhook-addr=:{_WEBHOOK}", Text("--webhook-secret=", _RECEIVING)),
    When(value("notifySecret"), Text("--notify-secret=", value("notifySecret"))),
]


def _probe(path: str, period: int, failures: int) -> Json:
    timing = {"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}
    return {"httpGet": {"path": path, "port": "health"}, **timing}


def _container(arguments: list[Any]) -> Json:
    return {
        "name": "operator",
        "image": value("image"),
        "args": [*_ARGUMENTS, *arguments, Each(value("args"), ITEM)],
        "env": [
            {"name": "HOME", "value": HOME},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "SEALANE_JOB_IMAGE", "value": value("image")},
            Each(value("env"), ITEM),
        ],
        "envFrom": given("envFrom"),
        "ports": [
            {"name": "metrics", "containerPort": _METRICS},
            {"name": "health", "containerPort": _HEALTH},
            When(_RECEIVING, {"name": "webhook", "containerPort": _WEBHOOK}),
        ],
        "startupProbe": _probe("/healthz", 2, 60),
        # Patient, since a restart interrupts runs.
        "livenessProbe": _probe("/healthz", 20, 6),
        "readinessProbe": _probe("/readyz", 5, 3),
        "resources": value("resources"),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [
            {"name": "home", "mountPath": HOME},
            {"name": "tmp", "mountPath": "/tmp"},
            Each(value("volumeMounts"), ITEM),
        ],
    }


def _pod(labels: Json, arguments: list[Any]) -> Json:
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}
    return {
        "serviceAccountName": ACCOUNT,
        # Beyond the default of --graceful-shutdown-timeout.
        "terminationGracePeriodSeconds": 330,
        # Their variables would start with SEALANE_, as ours do.
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(arguments)],
        "volumes": [
            {"name": "home", "emptyDir": {}},
            {"name": "tmp", "emptyDir": {}},
            Each(value("volumes"), ITEM),
        ],
        "topologySpreadConstraints": [
            {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **apart}
        ],
        "imagePullSecrets": given("imagePullSecrets"),
        "nodeSelector": given("nodeSelector"),
        "tolerations": given("tolerations"),
    }


def _replicas(name: Any, *arguments: Any) -> list[Json]:
    labels = _OPERATORS | {"sealane.dev/deployment": name}
    selector = {"matchLabels": labels}
    deployment = {
        "replicas": value("replicas"),
        "selector": selector,
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {
            "metadata": {"labels": labels, "annotations": given("podAnnotations")},
            "spec": _pod(labels, list(arguments)),
        },
    }
    budget = {
        "maxUnavailable": 1,
        "selector": selector,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return [
        part("apps/v1", "Deployment", name, NAMESPACE, spec=deployment),
        part("policy/v1", "PodDisruptionBudget", name, NAMESPACE, spec=budget),
    ]


def _service(name: str, port: int) -> Json:
    spec = {"selector": _OPERATORS, "ports": [{"name": name, "port": port, "targetPort": name}]}
    return part("v1", "Service", Text(NAME, f"-{name}"), NAMESPACE, spec=spec)


WORKLOAD: list[Any] = [
    When(no(value("shards")), *_replicas(NAME)),
    Each(value("shards"), *_replicas(Text(NAME, "-", KEY), Text("--watch-label-selector=", ITEM))),
    _service("metrics", _METRICS),
    When(_RECEIVING, _service("webhook", 80)),
]
