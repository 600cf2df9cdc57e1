"""TRANSITIONAL."""

from sealane.operator.settings import Settings

OWN_LEASE = "sealane-leader"
PULUMI_V1_LEASE, PULUMI_V2_LEASE = "pulumi-kubernetes-operator-lock", "operator.pulumi.com"
CLOUDFORMATION_LEASE = "cfn-flux-controller-leader-election"


lease_names = Settings.lease_names
