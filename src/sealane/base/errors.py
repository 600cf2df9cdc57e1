"""The errors that Sealane expects. Each kind of error maps to one shape of status."""

from sealane.base.key import Key


class SealaneError(Exception):
    """A failure that can be explained to a user.

    The message names the cause and the fix. The reason is a stable CamelCase word for conditions.
    `blocked_by` is the object at fault or waited for, and goes to `status.blockedBy`.
    """

    default_reason = "Failed"

    def __init__(
        self, message: str, *, reason: str | None = None, blocked_by: Key | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.blocked_by = blocked_by
        self.reason = reason or self.default_reason


class TerminalError(SealaneError):
    """Trying again cannot help: the object is Stalled until one of its inputs changes."""

    default_reason = "SpecInvalid"


class TransientError(SealaneError):
    """May pass by itself: the object is Reconciling, and is tried again with back-off."""


class Waiting(SealaneError):
    """Something else must happen first. The message names it, and no failure is counted."""

    default_reason = "Waiting"


class Deferred(Exception):
    """This pass came too early, and another is sure to follow. Status is left as it is."""


class Unchanged(Exception):
    """The spec asks that this pass be skipped. The conditions keep saying what they said."""
