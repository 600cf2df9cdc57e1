"""What a source gives a deployable."""

import hashlib
import json
from collections.abc import Awaitable
from dataclasses import dataclass

from sealane.base.errors import TerminalError
from sealane.sources.snapshot import Snapshot


class SourceMissing(TerminalError):
    """The source object does not exist. Its creation is watched for."""

    default_reason = "SourceUnavailable"


@dataclass(frozen=True)
class Artifact:
    revision: str
    """As the deployable's status shows it."""
    snapshot: Snapshot
    origin: str
    """Equal for deployables that follow one source, whose revisions therefore move together.

    Empty for a pinned revision.
    """


def digest_of(content: object) -> str:
    """Of JSON. It is not keyed, so give it no secret."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


async def digest_of_reading(snapshot: Snapshot | None, reading: Awaitable[object]) -> str:
    """Of what is read from the files. If they are at fault, of all: any commit may be the cure."""
    try:
        return digest_of(await reading)
    except TerminalError:
        return snapshot.digest() if snapshot else ""
