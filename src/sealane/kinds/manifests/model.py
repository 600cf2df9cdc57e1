"""ManifestSet: plain or kustomize manifests on a cluster."""

from typing import Literal

from sealane.api.deployable import SourceRef
from sealane.api.model import LocalRef, Manifest, Model, Name, Record
from sealane.api.targeted import ClusterTarget, InventoryEntry, TargetedSpec, TargetedStatus


class SubstituteFrom(Model):
    kind: Literal["ConfigMap", "Secret"]
    """The kind of object whose keys become variables."""
    name: Name
    """The object's name, in this object's namespace."""
    optional: bool = False
    """Ignore this entry if the object is missing."""


class Decryption(Model):
    provider: Literal["sops"] = "sops"
    """The tool that encrypted the files."""
    secret_ref: LocalRef
    """A Secret with age keys, under names that end in `.agekey`."""


class ManifestSetSpec(TargetedSpec):
    source_ref: SourceRef
    """The source that holds the manifests."""
    path: str = ""
    """A file, a directory of manifests, or a kustomization's directory. By default, the root."""
    substitute: dict[str, str] | None = None
    """Values for `${NAME}` in the manifests' strings. They override `substituteFrom`."""
    substitute_from: list[SubstituteFrom] = []
    """ConfigMaps and Secrets whose keys become variables. Later entries win."""
    decryption: Decryption | None = None
    """How to decrypt the files that sops encrypted."""
    prune: bool = True
    """Delete objects that were removed from the source."""
    allow_empty: bool = False
    """Accept a revision with no objects, and so prune them all."""
    force: bool = False
    """Recreate an object when an immutable field has changed."""
    ignore: list[str] = []
    """Fields to leave to others once the object exists, such as `Deployment/web:spec.replicas`."""


class Retired(Record):
    target: ClusterTarget
    """A cluster that the set has moved away from."""
    inventory: list[InventoryEntry] = []
    """The objects that are still to be deleted there."""


class RenderedFrom(Record):
    revision: str
    """The revision of the source."""
    digest: str = ""
    """A keyed hash of the inputs, with every file that was read."""


class ManifestSetStatus(TargetedStatus):
    retired: list[Retired] = []
    """Earlier targets that still have objects to delete."""
    rendered_from: RenderedFrom | None = None
    """With `watchPaths`: what the last run rendered. A repair restores that."""
    hook_objects: list[InventoryEntry] = []
    """Hooks with fixed names, and skipped objects, that may exist. They go with the set."""
    generated_hooks: list[InventoryEntry] = []
    """The newest attempt's hooks with generated names. The next attempt deletes them."""
    delete_hooks: dict[str, str] = {}
    """The PreDelete and PostDelete hooks of the last applied revision, encrypted."""
    has_waves: bool = False
    """An object in the inventory may have a sync wave, which orders its deletion."""


class ManifestSet(Manifest):
    """Kubernetes manifests that are kept applied to a cluster."""

    spec: ManifestSetSpec
    """The manifests and the target cluster."""
    status: ManifestSetStatus | None = None
    """The applied objects and their health."""
