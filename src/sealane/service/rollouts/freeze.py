"""Freezes a sequence, and ends that freeze."""

import re
from datetime import UTC, datetime, timedelta

from sealane.api.audit import value_of
from sealane.api.model import Json
from sealane.api.requests import FREEZE
from sealane.api.rollout_sequence import RolloutSequenceSpec
from sealane.base.duration import parse_duration
from sealane.base.key import key_of
from sealane.fleet.maintenance.freeze import (
    MAX_REASON,
    describe,
    freeze_text,
    freezes_of,
    parse_freeze,
)
from sealane.kube.client import KubeClient
from sealane.runtime.context import parse_spec
from sealane.service import signing
from sealane.service.errors import InvalidInput, Refused
from sealane.service.rollouts.select import Selection


def parse_end(text: str, now: datetime) -> datetime:
    """Read a time with a zone, or a duration from now. Raises ValueError with the fix."""
    try:
        if "-" in text:
            # Status prints times as `2027-01-04 09:00:00 UTC`.
            end = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text.strip().upper()))
        else:
            end = now + timedelta(seconds=parse_duration(text))
        end = end.astimezone(UTC) if end.tzinfo else end
    except (ValueError, OverflowError):
        raise ValueError("give a time like 2027-01-04T09:00:00Z, or a duration like 36h") from None
    if not end.tzinfo:
        fix = f"write {end.isoformat(timespec='seconds')}Z for UTC, or end it with an offset"
        raise ValueError(f"{text} has no time zone; {fix} such as +01:00")
    if end <= now:
        raise ValueError(f"{text} is not in the future")
    return end


async def freeze(
    client: KubeClient, selection: Selection, reason: str, until: datetime | None
) -> tuple[Json, str]:
    """Set the sequence's freeze. Return the sequence, and the longer freeze that this replaced."""
    reason = " ".join(reason.split())
    if not (0 < len(reason) <= MAX_REASON and reason.isprintable()):
        raise InvalidInput(f"--reason: give 1 to {MAX_REASON} printable characters")
    sequence, text = _sequence(selection), freeze_text(reason, until)
    before = value_of(sequence, FREEZE)
    shortens = before and parse_freeze(before).end > parse_freeze(text).end
    frozen = await signing.request(client, sequence, {FREEZE: text})
    return frozen, describe(parse_freeze(before)) if shortens else ""


async def unfreeze(client: KubeClient, selection: Selection) -> tuple[Json, bool]:
    """Return the sequence, and whether it had a freeze to remove."""
    if not value_of(sequence := _sequence(selection), FREEZE):
        return sequence, False
    return await signing.request(client, sequence, {FREEZE: None}), True


def exclusions_in_force(sequence: Json, now: float) -> list[str]:
    freezes = freezes_of(parse_spec(RolloutSequenceSpec, sequence).exclusions, "")
    return [describe(each) for each in freezes if each.start <= now < each.end]


def _sequence(selection: Selection) -> Json:
    if selection.kind != "RolloutSequence":
        names = (str(key_of(each)) for each in selection.sequences)
        raise Refused(f"a freeze needs a RolloutSequence, not {selection}; name one of", names)
    return selection.sequences[0]
