"""An object's state as the commands and the web UI show it."""

from dataclasses import dataclass

from sealane.api.audit import AuditEntry
from sealane.api.fleet_release import DIFFERS_FROM_GIT
from sealane.api.model import Json
from sealane.api.plan import AWAITING_APPROVAL, DRIFTED, LEFT_BEHIND
from sealane.api.requests import FROZEN
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.service.rollouts.objects import revision_of


@dataclass(frozen=True)
class Summary:
    state: str
    """`View.state`, refined to `Drifted` or `Warning`. A Rollout has states of its own."""
    message: str
    revision: str
    outputs: Json

    @property
    def ready(self) -> bool:
        return self.state in ("Ready", "Warning", "Drifted", "Completed")


def summarize(obj: Json) -> Summary:
    view = View(obj)
    if obj["kind"] == "Rollout":
        parts = view.status.get("message"), view.status.get("rollback", {}).get("message")
        message = "; ".join(filter(None, parts)) or view.message
        return Summary(_rollout_state(view.status), message, revision_of(obj), {})
    state: str = view.state
    message, drift = view.message, view.condition(DRIFTED) or {}
    if drift.get("status") == "True":
        state = "Drifted" if view.ready else state
        message = drift["message"] if view.ready else f"drifted; {message}"
    elif state == "Ready" and drift.get("status") == "Unknown":
        state, message = "Warning", f"drift is unknown: {drift['message']}"
    elif state == "Ready" and (warnings := warnings_of(obj)):
        state, message = "Warning", "; ".join(warnings)
    elif differs := view.true_condition(DIFFERS_FROM_GIT):
        message = f"{message}; {differs['message']}"
    return Summary(state, message, view.revision, view.outputs)


def headline(obj: Json) -> str:
    """Return the object's name, state and message on one line."""
    summary = summarize(obj)
    return f"{key_of(obj)} {summary.state}: {summary.message}".removesuffix(": ")


def notices_of(obj: Json) -> list[str]:
    """Return what waits for a person while the object can be Ready."""
    found = map(
        View(obj).true_condition, (AWAITING_APPROVAL, LEFT_BEHIND, FROZEN, DIFFERS_FROM_GIT)
    )
    return [condition["message"] for condition in found if condition]


def warnings_of(obj: Json) -> list[str]:
    warnings = [*notices_of(obj), *View(obj).status.get("operationalState", {}).get("messages", ())]
    blocked = upgrades_blocked(obj)
    return [*warnings, f"upgrades are blocked: {blocked}"] if blocked else warnings


def upgrades_blocked(sequence: Json) -> str:
    """Return why the sequence can start no upgrade, or an empty string."""
    return str((View(sequence).true_condition("UpgradesBlocked") or {}).get("message", ""))


def audit_of(record: Json) -> list[AuditEntry]:
    """Return the audit trail of a status or of a run, oldest first."""
    return [AuditEntry.model_validate(each) for each in reversed(record.get("audit", ()))]


def people_of(record: Json) -> str:
    return "; ".join(f"{each.what} by {each.who}" for each in audit_of(record))


def _rollout_state(status: Json) -> str:
    if rollback := status.get("rollback"):
        if not rollback.get("endTime"):
            return "RollingBack"
        return "RollbackIncomplete" if rollback.get("incomplete") else "RolledBack"
    if status.get("state") == "RUNNING" and status.get("waitingFor", {}).get("needsPerson"):
        return "Waiting"
    return str(status.get("state", "Pending")).capitalize()
