"""How much a controller has reported on a custom resource, computed from that object alone."""

from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from sealane.api.model import Json
from sealane.kube.wait_for import is_stale, status_of


class Report(IntEnum):
    NOTHING = 0
    STATUS = 1
    CONDITIONS = 2
    READY = 3
    """A condition of the type Ready."""


class Unconfirmed(NamedTuple):
    """What is known of an object that has no Ready condition."""

    report: Report
    created: float
    """Seconds since the epoch, by the API server's clock."""

    @classmethod
    def of(cls, obj: Json) -> "Unconfirmed":
        # Unknown conditions and empty lists can be a schema's defaults, as in the Gateway API.
        if any(each.get("status") != "Unknown" for each in _conditions(obj)):
            report = Report.CONDITIONS
        elif any(value for name, value in status_of(obj).items() if name != "conditions"):
            report = Report.STATUS
        else:
            report = Report.NOTHING
        stamp = obj["metadata"].get("creationTimestamp")
        return cls(report, datetime.fromisoformat(stamp).timestamp() if stamp else 0)

    @property
    def why(self) -> str:
        return {
            Report.NOTHING: "its controller has reported no status yet",
            Report.STATUS: "its status has no conditions yet",
            Report.CONDITIONS: "it has no Ready condition yet",
        }[self.report]


def is_outdated(obj: Json) -> bool:
    """Whether each observedGeneration is behind. Some kinds have one only beside Ready."""
    dated = [each for each in (status_of(obj), *_conditions(obj)) if each.get("observedGeneration")]
    return bool(dated) and all(is_stale(obj, each) for each in dated)


def _conditions(obj: Json) -> list[Json]:
    listed = status_of(obj).get("conditions")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
