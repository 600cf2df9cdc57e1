"""The errors that every kind of source shares."""

from sealane.base.errors import Outage, TransientError

UNAVAILABLE = "SourceUnavailable"


class SourceUnavailable(TransientError):
    default_reason = UNAVAILABLE
    outage = Outage.CERTAIN


class CommitNotFound(SourceUnavailable):
    """The repository answered, and does not have the commit."""
