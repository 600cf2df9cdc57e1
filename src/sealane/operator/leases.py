"""Which Leases an operator must hold: its own, and those of the controllers it stands in for."""

import hashlib

from sealane.kinds.cloudformation.adapter import CLOUDFORMATION_STACK
from sealane.kinds.pulumi.adapter import STACK
from sealane.operator.enabled_kinds import chosen_kinds
from sealane.operator.settings import Settings
from sealane.runtime.lease import LeaseName

# Held whatever the kinds, so that pods from before and after a change of them keep each other out.
OWN_LEASE = "sealane-leader"
PULUMI_V1_LEASE, PULUMI_V2_LEASE = "pulumi-kubernetes-operator-lock", "operator.pulumi.com"
CLOUDFORMATION_LEASE = "cfn-flux-controller-leader-election"


def lease_names(settings: Settings, own: str) -> list[LeaseName]:
    """A controller whose kind is left out keeps its Lease, and goes on working beside us."""
    if settings.leases:
        given = (each.rpartition("/") for each in settings.leases)
        return [LeaseName(namespace or own, name) for namespace, _, name in given]
    if selector := settings.selector.text:
        # A shard holds nothing else, or only one shard could lead.
        digest = hashlib.sha256(selector.encode()).hexdigest()
        return [LeaseName(own, f"{CLOUDFORMATION_LEASE}-{digest[:8]}")]
    kinds, names = chosen_kinds(settings.kinds), [LeaseName(own, OWN_LEASE)]
    if CLOUDFORMATION_STACK in kinds:
        names.append(LeaseName(own, CLOUDFORMATION_LEASE))
    if STACK in kinds:
        names.append(LeaseName(own, PULUMI_V2_LEASE))
        # Its v1 is installed once for each namespace, and keeps its lock there.
        names += [LeaseName(each, PULUMI_V1_LEASE) for each in settings.namespaces or (own,)]
    return names
