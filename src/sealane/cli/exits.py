"""How a command ends."""

from collections.abc import Iterable
from enum import IntEnum

from sealane.base.errors import SealaneError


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
