"""The annotations by which Helm says which release an object belongs to."""

from collections.abc import Mapping
from typing import NamedTuple

from sealane.api.model import Json
from sealane.clusters.ownership import OWNER, owner_of

NAMES = ("meta.helm.sh/release-namespace", "meta.helm.sh/release-name")


class ReleaseId(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"the Helm release {self.namespace}/{self.name}"


def named_in(annotations: Mapping[str, str]) -> ReleaseId | None:
    namespace, name = (annotations.get(each, "") for each in NAMES)
    return ReleaseId(namespace, name) if name else None


def release_of(live: Json) -> ReleaseId | None:
    return named_in(live["metadata"].get("annotations") or {})


def installed_by(deployable: Json) -> ReleaseId | None:
    """Return the release that a deployable has recorded as its target, if it installs one."""
    target = (deployable.get("status") or {}).get("target") or {}
    name = target.get("release")
    return ReleaseId(target.get("namespace", ""), name) if name else None


def other_release(live: Json, own: ReleaseId | None) -> ReleaseId | None:
    """Return the release that holds the object in place of an owner whose release is `own`.

    Helm leaves our owner annotation on an object that it adopts. An owner with no release may in
    turn have left Helm's annotations on an object that it adopted, so there the later write counts.
    """
    release = release_of(live)
    if release in (None, own):
        return None
    if own or not owner_of(live):
        return release
    theirs, ours = _writers(live, NAMES[1]), _writers(live, OWNER)
    declared = not theirs.keys().isdisjoint(ours)
    earlier = max(theirs.values(), default="") < max(ours.values(), default="")
    return None if declared or earlier else release


def _writers(live: Json, annotation: str) -> dict[str, str]:
    """Return the field managers of an annotation, with the time of each one's last write."""
    return {
        entry.get("manager", ""): entry.get("time", "")
        for entry in live["metadata"].get("managedFields") or ()
        if f"f:{annotation}"
        in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", {})
    }
