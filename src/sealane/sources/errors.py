"""The errors that every kind of source shares."""

from sealane.base.errors import TransientError

UNAVAILABLE = "SourceUnavailable"


class SourceUnavailable(TransientError):
    default_reason = UNAVAILABLE
