"""Volumes for claims. Kubernetes' own controller binds them. No I/O."""

from collections.abc import Iterable

from sealane.api.model import Json
from sealane.kube.resources import Resource
from sealane.local.simulated.nodes import LABEL, is_simulated

CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
_DRIVER = "simulated.sealane.dev"


def needs_volume(claim: Json) -> bool:
    """A claim that names or selects its volume is never provisioned, in any cluster."""
    spec = claim["spec"]
    deleted = "deletionTimestamp" in claim["metadata"]
    return not (spec.get("volumeName") or spec.get("selector") or deleted)


def has_static_volume(claim: Json, volumes: Iterable[Json]) -> bool:
    """Whether the user has made a volume that is free, or reserved, for a claim of this class."""
    name = claim["metadata"]["namespace"], claim["metadata"]["name"]
    for volume in volumes:
        if is_simulated(volume) or volume["status"].get("phase") in ("Released", "Failed"):
            continue
        if reserved := volume["spec"].get("claimRef"):
            if (reserved.get("namespace"), reserved.get("name")) == name:
                return True
        elif volume["spec"].get("storageClassName", "") == class_of(claim):
            return True
    return False


def class_of(claim: Json) -> str:
    return str(claim["spec"].get("storageClassName", ""))


def volume_for(claim: Json, storage_class: Json | None) -> Json:
    """The class need not exist, since manifests name the classes of their real clusters."""
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    return {
        "metadata": {
            "name": name,
            "labels": {LABEL: "true"},
            "annotations": {"pv.kubernetes.io/provisioned-by": _DRIVER},
        },
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": _DRIVER, "volumeHandle": name},
            "persistentVolumeReclaimPolicy": (storage_class or {}).get("reclaimPolicy", "Delete"),
            "storageClassName": class_of(claim),
            "volumeAttributesClassName": spec.get("volumeAttributesClassName") or None,
            "volumeMode": spec["volumeMode"],
        },
    }


def is_to_be_deleted(volume: Json) -> bool:
    return (
        is_simulated(volume)
        and volume["status"].get("phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        and "deletionTimestamp" not in volume["metadata"]
    )
