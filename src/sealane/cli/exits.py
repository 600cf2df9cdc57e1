"""Exit codes, and the text of the errors that end a command."""

from collections.abc import Iterable
from enum import IntEnum

from sealane.base.errors import SealaneError
from sealane.service.errors import NO_CRDS, InvalidInput, ServiceError


class Exit(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    TIMED_OUT = 3
    INTERRUPTED = 130


class Failure(ServiceError):
    """An error that a command raises itself, with an exit code of its choice."""

    def __init__(self, message: str, code: Exit = Exit.FAILED, details: Iterable[str] = ()) -> None:
        super().__init__(message, details)
        self.code = code


def exit_code(error: SealaneError) -> Exit:
    if isinstance(error, Failure):
        return error.code
    return Exit.BAD_INPUT if isinstance(error, InvalidInput) else Exit.FAILED


def explained(error: SealaneError) -> str:
    """Return the message, with a hint if it is an error that any API request can meet."""
    # Check attributes and not classes, because importing the client would slow down `--help`.
    message, code = error.message, getattr(error, "code", 0)
    if error.reason == "Unreachable":
        return f"{message}; check that the cluster is up, or choose another with --context"
    if code == 401:
        return "the cluster refused your credentials: renew them, or choose another with --context"
    if code == 403:
        return f"{message}; ask for that right, or try another -n or --context"
    if code == 404 and not (getattr(error, "status", {}).get("details") or {}).get("name"):
        return NO_CRDS
    return message
