"""Checks a RolloutSequence's `addons` with no cluster."""

from collections.abc import Callable, Iterable

from sealane.api.kinds import FLEET_RELEASE
from sealane.api.model import Json, Problem
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.text import some
from sealane.fleet.upgrades.addon_status import minors
from sealane.fleet.upgrades.versions import Version
from sealane.kube.manifest_files import find_object, name_of


def check_addons(
    body: Json, nearby: list[Json], available: Iterable[Version], warn: Callable[[str], None]
) -> list[Problem]:
    """Check that each add-on is a release of this sequence, with values for every minor."""
    found, needed = [], {version.minor for version in available}
    for number, addon in enumerate(RolloutSequenceSpec.model_validate(body["spec"]).addons):
        path = ("spec", "addons", number)
        release = find_object(nearby, FLEET_RELEASE, addon.name)
        if release is None:
            warn(f"{name_of(body)}: to check its add-on, give FleetRelease {addon.name} too")
        elif (theirs := release["spec"]["sequenceRef"]["name"]) != body["metadata"]["name"]:
            why = f"FleetRelease {addon.name} goes through {theirs}; correct its spec.sequenceRef"
            found.append(Problem((*path, "name"), why))
        if addon.values and (missing := sorted(needed - minors(addon.values))):
            why = f"there are none for {some(list(map(str, missing)))}, which upgrades may bring"
            found.append(Problem((*path, "values"), f"{why}; add them"))
    return found
