"""How a command ends."""

from collections.abc import Iterable
from enum import IntEnum

from sealane.base.errors import SealaneError

NO_CRDS = "the cluster lacks Sealane's CRDs: run `sealane install`, or apply `sealane crds`"


class Exit(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    TIMED_OUT = 3
    INTERRUPTED = 130


class Failure(SealaneError):
    """An error with an exit code of its own, or with a list of causes to print above it."""

    def __init__(self, message: str, code: Exit = Exit.FAILED, details: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.code, self.details = code, list(details)


def explained(error: SealaneError) -> str:
    """Its message, with the cure if it is one of the ways in which any request can fail."""
    # By attribute, since importing the client's errors would slow down `--help`.
    message, code = error.message, getattr(error, "code", 0)
    if error.reason == "Unreachable":
        return f"{message}; check that the cluster is up, or choose another with --context"
    if code == 401:
        return "the cluster refused your login: renew it, or choose another with --context"
    if code == 403:
        return f"{message}; ask for that right, or try another -n or --context"
    if code == 404 and not (getattr(error, "status", {}).get("details") or {}).get("name"):
        return NO_CRDS
    return message
