"""Decides when `sealane up --once` has finished, and which objects count as failures."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from sealane.api.kinds import ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import Key, key_of
from sealane.fleet.upgrades.versions import read_version
from sealane.operator.main import Operator
from sealane.service.display import summarize, upgrades_blocked
from sealane.service.objects import release_of
from sealane.service.plans import waiting_plan
from sealane.service.rollouts.objects import (
    is_active,
    is_moving,
    is_upgrade,
    ref_of,
    retry_command,
    status_of,
    upgrade_of,
)

_WAITS_FOR_ANOTHER_ROLLOUT = ("EarlierRollout", "EarlierUpgrade", "Skew")


@dataclass(frozen=True)
class Readiness:
    failures: dict[Key, str]
    """Why each object is not Ready."""
    total: int
    waiting_plans: int


async def at_rest(operator: Operator) -> None:
    """Wait until the operator is idle, and no Rollout is soaking or waiting for a window."""
    while True:
        await operator.settled()
        if not any(map(_will_progress, operator.mgr.cache.all(ROLLOUT.kind).values())):
            return
        await asyncio.sleep(0.2)


def readiness_of(objects: list[Json]) -> Readiness:
    """Judge every object but children and Rollouts, for which their FleetRelease reports."""
    top_level = (obj for obj in objects if obj["kind"] != ROLLOUT.kind and not release_of(obj))
    views = {key_of(obj): View(obj) for obj in top_level}
    failures = dict(upgrade_failures(objects)) | {
        key: f"{view.state}: {view.message}".removesuffix(": ")
        for key, view in views.items()
        if not view.ready
    }
    waiting = sum(waiting_plan(obj) is not None for obj in objects)
    return Readiness(dict(sorted(failures.items())), len({*failures, *views}), waiting)


def upgrade_failures(objects: list[Json]) -> Iterator[tuple[Key, str]]:
    """Yield blocked, unfinished and failed upgrades, which no FleetRelease reports.

    A cancelled upgrade was the user's choice, so it is not a failure.
    """
    present = set(map(key_of, objects))
    upgrades = [obj for obj in objects if obj["kind"] == ROLLOUT.kind and is_upgrade(obj)]
    for obj in objects:
        if blocked := upgrades_blocked(obj):
            yield key_of(obj), f"UpgradesBlocked: {blocked}"
    for each in upgrades:
        summary = summarize(each)
        cause = f"{summary.state}: {summary.message}".removesuffix(": ")
        failed = status_of(each).state == "FAILED" and _sequence(each) in present
        if is_active(each):
            yield key_of(each), cause
        elif failed and not any(_supersedes(other, each) for other in upgrades):
            started = each["spec"].get("number")
            fix = (
                f"to try again, run `{retry_command(each)}`" if started else "then delete this one"
            )
            yield key_of(each), f"{cause}; {fix}"


def _will_progress(rollout: Json) -> bool:
    """Ignore a Rollout that waits for another one, since it progresses only if that one does."""
    wait = status_of(rollout).waiting_for
    return is_moving(rollout) and not (wait and wait.reason in _WAITS_FOR_ANOTHER_ROLLOUT)


def _sequence(upgrade: Json) -> Key:
    return Key(ROLLOUT_SEQUENCE.kind, key_of(upgrade).namespace, ref_of(upgrade, "sequenceRef"))


def _supersedes(other: Json, failed: Json) -> bool:
    """Say whether `other` is a later upgrade that replaces the failed one."""
    (component, text), (failed_component, failed_text) = upgrade_of(other), upgrade_of(failed)
    if (_sequence(other), component) != (_sequence(failed), failed_component):
        return False
    if not (number := failed["spec"].get("number")):
        created, failed_at = (each["metadata"]["creationTimestamp"] for each in (other, failed))
        return bool(other["spec"].get("number") and created >= failed_at)
    version, wanted = read_version(text), read_version(failed_text)
    later = other["spec"].get("number", 0) > number and not other["spec"].get("clusters")
    return bool(later and version and wanted and version.reaches(wanted))
