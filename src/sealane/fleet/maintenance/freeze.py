"""A sequence's freezes: its `spec.exclusions`, and the one that `sealane rollout freeze` sets.

The command's freeze is an annotation, because a list in the spec belongs to whoever applies it.
"""

import contextlib
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from sealane.api.gates import Exclusion
from sealane.base.clock import timestamp
from sealane.fleet.maintenance.calendar import Period, as_end, exclusion_period, parse_moment

# The admission policy reads the same form.
_UNTIL = re.compile(r"until ([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z): (.*)", re.S)
MAX_REASON = 200


def freeze_text(reason: str, until: datetime | None) -> str:
    """A reason that would be read as an end is quoted."""
    if until:
        return f"until {timestamp(until.astimezone(UTC))}: {reason}"
    return f'"{reason}"' if _UNTIL.fullmatch(reason) else reason


def parse_freeze(text: str) -> Period:
    """Text that does not begin with a valid time is a freeze with no end."""
    end = math.inf
    if found := _UNTIL.fullmatch(text):
        with contextlib.suppress(ValueError):
            end, text = as_end(parse_moment(found[1])), found[2]
    return Period(f"the sequence is frozen ({text[:MAX_REASON]})", -math.inf, end)


def freezes_of(exclusions: Sequence[Exclusion], annotation: str) -> tuple[Period, ...]:
    """Raises FieldError for an invalid exclusion."""
    declared = (
        exclusion_period(
            f"spec.exclusions[{index}]",
            f"the sequence is frozen (exclusion {each.name or f'{each.start} to {each.end}'})",
            each.start,
            each.end,
            each.scope,
        )
        for index, each in enumerate(exclusions)
    )
    return (*declared, *([parse_freeze(annotation)] if annotation else []))


def describe(freeze: Period) -> str:
    end = "`sealane rollout unfreeze`" if freeze.start == -math.inf else "that is removed"
    if freeze.end < math.inf:
        end = timestamp(datetime.fromtimestamp(freeze.end, UTC))
    return f"{freeze.why} until {end}" + (
        "" if "RELEASE" in freeze.blocks else ", for some upgrades only"
    )
