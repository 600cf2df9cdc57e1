"""Why clusters have failed or are waited for, and how status words that."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from sealane.api.model import ObjectRef
from sealane.api.rollout import Wait
from sealane.base.key import Key
from sealane.base.redaction import shorten
from sealane.base.text import first_problem
from sealane.fleet.planner.progress import stamp


class Cause(NamedTuple):
    """Why a cluster has failed or is waited for, with the object or check responsible."""

    message: str
    object: Key | None = None
    check: str = ""


Causes = Mapping[str, Cause]
"""By cluster."""


def wait_for(reason: str, causes: Causes, prefix: str = "", until: float | None = None) -> Wait:
    first = min(causes)
    return Wait(
        reason=reason,
        message=prefix + describe(causes),
        until=None if until is None else stamp(math.ceil(until)),
        cluster=first,
        object=ObjectRef.of(causes[first].object),
        check=causes[first].check,
    )


def describe(causes: Causes) -> str:
    """Keep the text short, since status repeats it in several places."""
    messages = {cluster: cause.message for cluster, cause in causes.items()}
    return shorten(first_problem(messages).removesuffix(": "), 700)
