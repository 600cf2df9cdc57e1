"""Decides which of the objects in a chart's `crds/` a run writes."""

from sealane.api.model import Json
from sealane.apply import annotations, object_diff
from sealane.apply.context import Desired
from sealane.clusters.inventory import CRD, id_of
from sealane.clusters.ownership import owner_of
from sealane.kinds.helm.inputs import RELEASE_NAME, RunSpec
from sealane.kinds.helm.release.manifest import Objects


async def crds_to_write(crds: Objects, run_spec: RunSpec) -> Desired:
    """Return those that are missing, and those that the run may upgrade."""
    policy, wanted = run_spec.release.crd_policy, Objects()
    upgrades = policy == "Upgrade" and not run_spec.restore
    for id, obj in crds.items() if policy != "Skip" else ():
        assert run_spec.target
        _, live = await object_diff.find(run_spec.target, id, obj["apiVersion"])
        if live is None or (
            upgrades and not (_is_anothers(live, run_spec) or _is_newer(live, obj))
        ):
            wanted[id] = obj
    return Desired(wanted, known_owned=wanted.keys(), repair=True, strict=False, has_options=False)


def _is_anothers(live: Json, run_spec: RunSpec) -> bool:
    if owner_of(live) not in (None, run_spec.owner):
        return True
    return bool(annotations.annotation(live, RELEASE_NAME)) and not run_spec.marks.are_on(live)


def _is_newer(live: Json, obj: Json) -> bool:
    """Return whether the live CRD has all the chart's versions, and stores objects in another.

    The server refuses to go back from such a CRD, so no revert of the chart could succeed.
    """
    if id_of(obj)[:2] != CRD:
        return False
    ours = {each.get("name") for each in obj["spec"].get("versions") or ()}
    versions = live["spec"]["versions"]
    storage = next(each["name"] for each in versions if each["storage"])
    return storage not in ours and ours <= {each["name"] for each in versions}
