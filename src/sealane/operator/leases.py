"""Which Leases an operator must hold: those of the controllers that it stands in for."""

import hashlib

from sealane.operator.settings import Settings
from sealane.runtime.lease import LeaseName

_CLOUDFORMATION = "cfn-flux-controller-leader-election"
_IN_OWN_NAMESPACE = ("operator.pulumi.com", _CLOUDFORMATION)
# The Pulumi operator's v1 is installed once for each namespace, and keeps its lock there.
_IN_WATCHED_NAMESPACES = ("pulumi-kubernetes-operator-lock",)


def lease_names(settings: Settings, own: str) -> list[LeaseName]:
    if settings.leases:
        given = (each.rpartition("/") for each in settings.leases)
        return [LeaseName(namespace or own, name) for namespace, _, name in given]
    if selector := settings.selector.text:
        # A shard holds nothing else, or only one shard could lead.
        digest = hashlib.sha256(selector.encode()).hexdigest()
        return [LeaseName(own, f"{_CLOUDFORMATION}-{digest[:8]}")]
    watched = settings.namespaces or (own,)
    return [
        *(LeaseName(own, name) for name in _IN_OWN_NAMESPACE),
        *(LeaseName(namespace, name) for namespace in watched for name in _IN_WATCHED_NAMESPACES),
    ]
