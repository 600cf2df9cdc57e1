"""An object's state as the tables show it. A Rollout ends, so it has words of its own."""

from dataclasses import dataclass
from typing import Any

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.rollout import RolloutStatus
from sealane.api.view import View


@dataclass(frozen=True)
class Row:
    state: str
    message: str
    revision: str
    outputs: dict[str, Any]

    @property
    def ready(self) -> bool:
        return self.state in ("Ready", "Warning", "Drifted", "Completed")


def shown(obj: Json) -> Row:
    summary, status = View(obj), obj.get("status") or {}
    if obj["kind"] == ROLLOUT.kind:
        parts = (status.get("message"), status.get("rollback", {}).get("message"))
        message = "; ".join(filter(None, parts)) or summary.message
        return Row(_rollout_state(status), message, revision_of(obj), {})
    warnings = list(status.get("operationalState", {}).get("messages", ()))
    if blocked := upgrades_blocked(obj):
        warnings.append(f"upgrades are blocked: {blocked}")
    if summary.ready and warnings:
        return Row("Warning", "; ".join(warnings), "", {})
    state, message = summary.state, summary.message
    if (drift := drift_of(obj)) and drift["status"] != "False":
        known = drift["status"] == "True"
        news = drift["message"] if known else f"drift is unknown: {drift['message']}"
        if summary.ready:
            word = "Drifted" if known else "Warning"
            return Row(word, news, summary.revision, summary.outputs)
        message = f"drifted; {message}" if known else message
    return Row(state, message, summary.revision, summary.outputs)


def drift_of(obj: Json) -> Json | None:
    conditions = (obj.get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == DRIFTED), None)


def upgrades_blocked(sequence: Json) -> str:
    flag = View(sequence).is_true("UpgradesBlocked")
    return str(flag["message"]) if flag else ""


def is_restored(status: RolloutStatus) -> bool:
    """Whether its rollback has ended with every cluster back, and healthy."""
    return bool(status.rollback and status.rollback.end_time and not status.rollback.incomplete)


def revision_of(rollout: Json) -> str:
    if upgrade := rollout["spec"].get("versionUpgrade"):
        part = "nodes" if upgrade["type"] == "TYPE_NODE_POOL" else "control plane"
        return f"{part} {upgrade['desiredVersion']}"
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
