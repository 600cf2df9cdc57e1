"""What a source gives a deployable."""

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
