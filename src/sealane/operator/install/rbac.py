"""The operator's own rights, and the roles for people."""

from collections.abc import Iterable
from typing import Any

from sealane.api.kinds import CLUSTER, ROLLOUT, Kind
from sealane.api.model import Json
from sealane.kinds.helm.adapter import CHART_RELEASE
from sealane.kinds.helm.ingress.adapter import INGRESS_CONTROLLER
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kinds.pulumi.adapter import STACK
from sealane.operator.install.common import (
    ACCOUNT,
    DEPLOYABLES,
    FULL_NAME,
    GATED,
    UPSTREAM_LEASES,
    WATCHED,
    part,
    serves,
)
from sealane.operator.install.policy import APPROVE_VERB, OPERATE_VERB
from sealane.operator.install.template import (
    ITEM,
    NAME,
    NAMESPACE,
    Each,
    Text,
    When,
    given,
    no,
    value,
)
from sealane.operator.leases import PULUMI_V1_LEASE
from sealane.registry import KINDS
from sealane.sources.flux.kinds import FLUX_GROUP

_GROUP = "rbac.authorization.k8s.io"
_READ = "get list watch"


def _rule(group: str, resources: str, verbs: str, names: Any = None) -> Json:
    rule = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    return rule | ({"resourceNames": names} if names else {})


def _on(kinds: Iterable[Kind], verbs: str, subresource: str = "") -> list[When]:
    return [When(serves(k), _rule(k.group, k.plural + subresource, verbs)) for k in kinds]


def _lease(name: str) -> list[Json]:
    """RBAC cannot narrow `create` to a name."""
    group = "coordination.k8s.io"
    return [_rule(group, "leases", "create"), _rule(group, "leases", "get update", [name])]


_FLUX_SOURCES = _rule(
    FLUX_GROUP, "gitrepositories ocirepositories buckets helmcharts externalartifacts", _READ
)
_WHERE_IT_WATCHES = [
    *_on(KINDS, f"{_READ} patch"),
    *_on(KINDS, "update", "/status"),
    *_on(GATED, OPERATE_VERB),
    When(serves(ROLLOUT), *_on(GATED, "create delete")),
    When(
        serves(MANIFEST_SET, CHART_RELEASE, INGRESS_CONTROLLER),
        _rule("", "serviceaccounts", "impersonate"),
    ),
    When(
        serves(STACK),
        _rule("batch", "jobs", f"{_READ} create delete"),
        _rule("", "pods", _READ),
        _rule("", "pods/log", "get"),
        _rule("", "events", "list"),
    ),
    When(serves(*DEPLOYABLES), _FLUX_SOURCES, _rule("", "secrets", "create update delete")),
    _rule("", "secrets", _READ),
    _rule("", "configmaps", f"{_READ} create update patch delete"),
    _rule("", "events", "create patch"),
]
_V1_LOCK = When(serves(STACK), *_lease(PULUMI_V1_LEASE))
_AT_HOME = [
    _rule("coordination.k8s.io", "leases", "get create update"),
    _rule("", "secrets", f"{_READ} create"),
    _rule("", "pods", "get"),
]
_ON_THE_CLUSTER = [
    _rule(
        "apiextensions.k8s.io",
        "customresourcedefinitions",
        "get",
        [When(serves(kind), kind.crd_name) for kind in KINDS],
    ),
    When(
        serves(CLUSTER),
        _rule("", "namespaces", "get", ["kube-system"]),
        _rule("", "nodes", "list"),
    ),
    When(serves(ROLLOUT), {"nonResourceURLs": ["/metrics", "/readyz"], "verbs": ["get"]}),
]

_VIEW = [*_on(KINDS, _READ), _FLUX_SOURCES, _rule("", "events", _READ)]
_PEOPLE: dict[str, list[Any]] = {
    "viewer": _VIEW,
    "editor": [*_VIEW, *_on(KINDS, "create update patch delete")],
    # The admission policy narrows this `patch`.
    "approver": [*_VIEW, *_on(GATED, f"patch {APPROVE_VERB}")],
    # RBAC cannot tell a log from another ConfigMap, so this is a grant of its own.
    "log-reader": [_rule("", "configmaps", "get")],
}


def _role(name: Any, rules: list[Any], namespace: Any = None) -> Json:
    kind = "Role" if namespace else "ClusterRole"
    return part(f"{_GROUP}/v1", kind, name, namespace, rules=rules)


def _granted(name: Any, rules: list[Any], namespace: Any = None) -> list[Json]:
    role = _role(name, rules, namespace)
    reference = {"apiGroup": _GROUP, "kind": role["kind"], "name": name}
    subjects = [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": NAMESPACE}]
    kind = f"{role['kind']}Binding"
    return [role, part(f"{_GROUP}/v1", kind, name, namespace, roleRef=reference, subjects=subjects)]


def _for_people(namespace: Any = None) -> list[Json]:
    return [_role(Text(NAME, f"-{who}"), rules, namespace) for who, rules in _PEOPLE.items()]


OPERATOR: list[Any] = [
    When(
        no(value("serviceAccount")),
        part(
            "v1",
            "ServiceAccount",
            NAME,
            NAMESPACE,
            metadata={"annotations": given("serviceAccountAnnotations")},
        ),
    ),
    *_granted(NAME, _AT_HOME, NAMESPACE),
    *_granted(FULL_NAME, [*_ON_THE_CLUSTER, When(no(WATCHED), *_WHERE_IT_WATCHES)]),
    Each(WATCHED, *_granted(FULL_NAME, [*_WHERE_IT_WATCHES, _V1_LOCK], ITEM)),
    *(
        Each(
            value(f"takeOver.{upstream}"),
            *_granted(Text(FULL_NAME, f".{upstream.lower()}"), _lease(lease), ITEM),
        )
        for upstream, lease in UPSTREAM_LEASES.items()
    ),
]
PEOPLE: list[Any] = [When(no(WATCHED), *_for_people()), Each(WATCHED, *_for_people(ITEM))]
