"""The API versions that each Kubernetes minor stops serving."""

from sealane.fleet.upgrades.versions import Minor

_REMOVED = {
    16: {
        "extensions/v1beta1": "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet",
        "apps/v1beta1": "*",
        "apps/v1beta2": "*",
    },
    22: {
        "admissionregistration.k8s.io/v1beta1": (
            "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
        ),
        "apiextensions.k8s.io/v1beta1": "*",
        "apiregistration.k8s.io/v1beta1": "*",
        "certificates.k8s.io/v1beta1": "CertificateSigningRequest",
        "coordination.k8s.io/v1beta1": "Lease",
        "extensions/v1beta1": "Ingress",
        "networking.k8s.io/v1beta1": "Ingress IngressClass",
        "rbac.authorization.k8s.io/v1beta1": "*",
        "scheduling.k8s.io/v1beta1": "PriorityClass",
        "storage.k8s.io/v1beta1": "CSIDriver CSINode StorageClass VolumeAttachment",
    },
    25: {
        "autoscaling/v2beta1": "*",
        "batch/v1beta1": "*",
        "discovery.k8s.io/v1beta1": "*",
        "events.k8s.io/v1beta1": "*",
        "node.k8s.io/v1beta1": "*",
        "policy/v1beta1": "*",
    },
    26: {"autoscaling/v2beta2": "*", "flowcontrol.apiserver.k8s.io/v1beta1": "*"},
    27: {"storage.k8s.io/v1beta1": "CSIStorageCapacity"},
    29: {"flowcontrol.apiserver.k8s.io/v1beta2": "*"},
    32: {"flowcontrol.apiserver.k8s.io/v1beta3": "*"},
    34: {
        "admissionregistration.k8s.io/v1beta1": (
            "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
        ),
    },
}
_BY_KIND = {
    (api_version, kind): Minor(1, minor)
    for minor, versions in _REMOVED.items()
    for api_version, kinds in versions.items()
    for kind in kinds.split()
}


def removed_in(api_version: str, kind: str) -> Minor | None:
    return _BY_KIND.get((api_version, kind)) or _BY_KIND.get((api_version, "*"))
