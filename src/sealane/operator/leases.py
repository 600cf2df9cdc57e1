"""Which Leases an operator must hold: those of the controllers that it stands in for."""

from sealane.operator.settings import Settings
from sealane.runtime.lease import LeaseName

_IN_OWN_NAMESPACE = ("operator.pulumi.com",)
# The Pulumi operator's v1 is installed once for each namespace, and keeps its lock there.
_IN_WATCHED_NAMESPACES = ("pulumi-kubernetes-operator-lock",)


def lease_names(settings: Settings, own: str) -> list[LeaseName]:
    if settings.leases:
        given = (each.rpartition("/") for each in settings.leases)
        return [LeaseName(namespace or own, name) for namespace, _, name in given]
    watched = settings.namespaces or (own,)
    return [
        *(LeaseName(own, name) for name in _IN_OWN_NAMESPACE),
        *(LeaseName(namespace, name) for namespace in watched for name in _IN_WATCHED_NAMESPACES),
    ]
