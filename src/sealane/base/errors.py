"""The errors that Sealane expects. Each class maps to one shape of status."""

from enum import IntEnum

from sealane.base.key import Key


class Outage(IntEnum):
    """Whether an error comes from something being away, and so says nothing about the inputs."""

    NONE = 0
    SUSPECTED = 1
    """An API server answers 500 both when its storage is away and when it cannot take an object."""
    CERTAIN = 2


class SealaneError(Exception):
    """A failure that can be explained to a user.

    The message names the cause and the fix. The reason is a stable CamelCase word for conditions.
    `blocked_by` is the object at fault or waited for, and goes to `status.blockedBy`.
    Code that wraps an error in another passes `outage` on.
    """

    default_reason = "Failed"
    outage = Outage.NONE

    def __init__(
        self,
        message: str,
        *,
        reason: str | None = None,
        blocked_by: Key | None = None,
        outage: Outage | None = None,
    ) -> None:
        super().__init__(message)
        if outage is not None:
            self.outage = outage
        self.message = message
        self.blocked_by = blocked_by
        self.reason = reason or self.default_reason


class TerminalError(SealaneError):
    """A retry cannot help: the object is Stalled until one of its inputs changes."""

    default_reason = "SpecInvalid"


class FieldError(TerminalError):
    """One field of a spec is invalid."""

    def __init__(self, field: str, cause: str, *, reason: str | None = None) -> None:
        super().__init__(f"{field}: {cause}", reason=reason)
        self.field, self.cause = field, cause


class TransientError(SealaneError):
    """A retry may succeed: the object is Reconciling, and is retried with back-off."""


class Waiting(SealaneError):
    """Something else must happen first. The message names it, and no failure is counted."""

    default_reason = "Waiting"


class Deferred(Exception):
    """Ends a reconcile that came too early, leaving status as it is. Another is sure to follow."""


class Unchanged(Exception):
    """Ends a reconcile that the spec asks to skip. The conditions stay as they are."""
