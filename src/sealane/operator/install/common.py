"""The names, labels and tests that the parts of an installation share."""

from typing import Any

from sealane.api.kinds import ROLLOUT, Kind
from sealane.api.model import Json
from sealane.operator.enabled_kinds import chosen_kinds
from sealane.operator.install.template import (
    NAME,
    NAMESPACE,
    Blank,
    Text,
    either,
    holds,
    no,
    value,
)
from sealane.operator.leases import CLOUDFORMATION_LEASE, PULUMI_V1_LEASE, PULUMI_V2_LEASE
from sealane.registry import KINDS

# Only what an uninstall may delete has these.
LABELS: Json = {
    "app.kubernetes.io/name": "sealane",
    "app.kubernetes.io/instance": NAME,
    "sealane.dev/installed-in": NAMESPACE,
}
# For objects outside its own namespace, which another installation of that name must not take.
FULL_NAME = Text(NAME, ".", NAMESPACE)
ACCOUNT = either(value("serviceAccount"), NAME)
WATCHED = value("watchNamespaces")
DEPLOYABLES = tuple(kind for kind in KINDS if kind.deployable)
GATED = (*DEPLOYABLES, ROLLOUT)
"""The kinds that can wait for an approval."""

UPSTREAM_LEASES = {
    "pulumiV1": PULUMI_V1_LEASE,
    "pulumiV2": PULUMI_V2_LEASE,
    "cloudformation": CLOUDFORMATION_LEASE,
}
TAKING_OVER = either(*(value(f"takeOver.{each}") for each in UPSTREAM_LEASES))


def serves(*kinds: Kind) -> Blank:
    """Whether any of these is chosen, or is needed by one that is."""
    chosen = value("kinds")
    bringers = [each.kind for each in KINDS if any(k in chosen_kinds([each.kind]) for k in kinds)]
    return either(no(chosen), *(holds(chosen, name) for name in bringers))


def part(api_version: str, kind: str, name: Any, namespace: Any = None, **body: Any) -> Json:
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, "labels": LABELS} | body.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
