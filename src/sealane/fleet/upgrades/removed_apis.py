"""The API versions that each Kubernetes minor stops serving.

The figures are those of the `APILifecycleRemoved` functions in k8s.io/api at 1.37 beta, for the
kinds that can be stored. Those of later minors are upstream's plan, which may slip.
"""

from sealane.fleet.upgrades.versions import Minor

_VALIDATING = "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
_MUTATING = "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"
_DEVICES = "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"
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
    24: {"storage.k8s.io/v1alpha1": "CSIStorageCapacity VolumeAttachment"},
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
    32: {
        "admissionregistration.k8s.io/v1alpha1": _VALIDATING,
        "flowcontrol.apiserver.k8s.io/v1beta3": "*",
    },
    34: {"admissionregistration.k8s.io/v1beta1": _VALIDATING},
    35: {"storage.k8s.io/v1alpha1": "VolumeAttributesClass"},
    37: {
        "certificates.k8s.io/v1alpha1": "ClusterTrustBundle",
        "networking.k8s.io/v1beta1": "IPAddress ServiceCIDR",
        "storage.k8s.io/v1beta1": "VolumeAttributesClass",
    },
    38: {
        "admissionregistration.k8s.io/v1alpha1": _MUTATING,
        "coordination.k8s.io/v1alpha2": "LeaseCandidate",
        "resource.k8s.io/v1beta1": _DEVICES,
    },
    39: {
        "coordination.k8s.io/v1beta1": "LeaseCandidate",
        "resource.k8s.io/v1alpha3": "DeviceTaintRule",
        "resource.k8s.io/v1beta2": _DEVICES,
    },
    40: {
        "admissionregistration.k8s.io/v1beta1": _MUTATING,
        "certificates.k8s.io/v1beta1": "ClusterTrustBundle PodCertificateRequest",
        "storagemigration.k8s.io/v1beta1": "StorageVersionMigration",
    },
    42: {
        "resource.k8s.io/v1alpha3": "ResourcePoolStatusRequest",
        "resource.k8s.io/v1beta2": "DeviceTaintRule",
    },
    43: {
        "lifecycle.k8s.io/v1alpha1": "Eviction EvictionRequest",
        "scheduling.k8s.io/v1beta1": "PodGroup Workload",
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
