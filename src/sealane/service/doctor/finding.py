"""The result of one of `sealane doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal

Result = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    message: str
    fix: str = ""

    def as_json(self) -> dict[str, str]:
        return {
            "check": self.check,
            "result": self.result,
            "message": self.message,
            "cure": self.fix,
        }
