"""An object's state as the tables show it. A Rollout ends, so it has words of its own."""

from dataclasses import dataclass
from typing import Any

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.summary import summarize


@dataclass(frozen=True)
class Shown:
    state: str
    message: str
    revision: str
    outputs: dict[str, Any]

    @property
    def ready(self) -> bool:
        return self.state in ("Ready", "Warning", "Completed")


def shown(obj: Json) -> Shown:
    summary, status = summarize(obj), obj.get("status") or {}
    if obj["kind"] == ROLLOUT.kind:
        parts = (status.get("message"), status.get("rollback", {}).get("message"))
        message = "; ".join(filter(None, parts)) or summary.message
        return Shown(_rollout_state(status), message, revision_of(obj), {})
    if summary.ready and (warnings := status.get("operationalState", {}).get("messages")):
        return Shown("Warning", "; ".join(warnings), "", {})
    return Shown(summary.state, summary.message, summary.revision, summary.outputs)


def revision_of(rollout: Json) -> str:
    frozen = rollout["spec"].get("frozen") or {}
    return str(
        frozen.get("revision") or frozen.get("version") or rollout["spec"].get("revision", "")
    )


def is_judged(obj: Json) -> bool:
    """A FleetRelease answers for its children and its Rollouts, some of which are only history."""
    return obj["kind"] != ROLLOUT.kind and RELEASE_LABEL not in obj["metadata"].get("labels", {})


def _rollout_state(status: Json) -> str:
    if rollback := status.get("rollback"):
        return "RolledBack" if rollback.get("endTime") else "RollingBack"
    if status.get("state") == "RUNNING" and status.get("waitingFor", {}).get("needsPerson"):
        return "Waiting"
    return str(status.get("state", "Pending")).capitalize()
