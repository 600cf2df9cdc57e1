"""What `up --once` holds against upgrades, which have no FleetRelease to answer for them."""

from collections.abc import Iterator

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.fleet.upgrades.versions import read_version
from sealane.service.display import summarize, upgrades_blocked
from sealane.service.rollouts.objects import (
    is_active,
    is_upgrade,
    ref_of,
    retry_command,
    status_of,
    upgrade_of,
)


def upgrade_causes(objects: list[Json]) -> Iterator[tuple[Key, str]]:
    """A cancelled upgrade is a person's choice, and no fault."""
    present = set(map(key_of, objects))
    upgrades = [obj for obj in objects if obj["kind"] == ROLLOUT.kind and is_upgrade(obj)]
    for obj in objects:
        if blocked := upgrades_blocked(obj):
            yield key_of(obj), f"UpgradesBlocked: {blocked}"
    for each in upgrades:
        state, failed = summarize(each), status_of(each).state == "FAILED"
        cause = f"{state.state}: {state.message}".removesuffix(": ")
        if is_active(each):
            yield key_of(each), cause
        elif failed and _sequence(each) in present and not any(_mends(u, each) for u in upgrades):
            started = each["spec"].get("number")
            cure = (
                f"to try again, run `{retry_command(each)}`" if started else "then delete this one"
            )
            yield key_of(each), f"{cause}; {cure}"


def _sequence(upgrade: Json) -> Key:
    return Key("RolloutSequence", key_of(upgrade).namespace, ref_of(upgrade, "sequenceRef"))


def _mends(other: Json, failed: Json) -> bool:
    """Whether a later upgrade has taken its place."""
    (part, text), (failed_part, failed_text) = upgrade_of(other), upgrade_of(failed)
    if (_sequence(other), part) != (_sequence(failed), failed_part):
        return False
    if not (number := failed["spec"].get("number")):
        made, failed_at = (each["metadata"]["creationTimestamp"] for each in (other, failed))
        return bool(other["spec"].get("number") and made >= failed_at)
    version, wanted = read_version(text), read_version(failed_text)
    later = other["spec"].get("number", 0) > number and not other["spec"].get("clusters")
    return bool(later and version and wanted and version.reaches(wanted))
