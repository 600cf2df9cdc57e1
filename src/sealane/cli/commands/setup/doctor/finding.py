"""What one check found."""

from dataclasses import dataclass
from typing import Literal

Result = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    message: str
    cure: str = ""
