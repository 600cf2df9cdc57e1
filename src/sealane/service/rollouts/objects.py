"""Small facts about Rollouts, read from the objects alone."""

import re
from typing import TYPE_CHECKING, cast

from sealane.api.kinds import FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.kube.resources import Resource

if TYPE_CHECKING:
    from sealane.api.rollout import RolloutStatus

SEQUENCES, RELEASES, ROLLOUTS = map(Resource.of, (ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT))


def name_of(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def created_at(obj: Json) -> str:
    return str(obj["metadata"]["creationTimestamp"])


def ref_of(obj: Json, field: str) -> str:
    return str(obj["spec"].get(field, {}).get("name", ""))


def status_of(rollout: Json) -> "RolloutStatus":
    """Parse the status. The model is imported on first use, to keep `get` and `why` quick."""
    return cast("RolloutStatus", ROLLOUT.status_model.model_validate(View(rollout).status))


def is_upgrade(rollout: Json) -> bool:
    return "versionUpgrade" in rollout["spec"]


def upgrade_of(rollout: Json) -> tuple[str, str]:
    """Return the component that an upgrade changes, and the version."""
    upgrade = rollout["spec"]["versionUpgrade"]
    component = "nodes" if upgrade["type"] == "TYPE_NODE_POOL" else "control plane"
    return component, upgrade["desiredVersion"]


def revision_of(rollout: Json) -> str:
    if is_upgrade(rollout):
        return " ".join(upgrade_of(rollout))
    spec, frozen = rollout["spec"], rollout["spec"].get("frozen") or {}
    return str(frozen.get("revision") or frozen.get("version") or spec.get("revision", ""))


def queue_of(rollout: Json) -> tuple[str, str, str]:
    """Identify the rollouts that keep their order: a release's, or one component's upgrades."""
    if is_upgrade(rollout):
        return "", ref_of(rollout, "sequenceRef"), upgrade_of(rollout)[0]
    return ref_of(rollout, "releaseRef"), "", ""


def sort_key(rollout: Json) -> tuple[object, ...]:
    """Sort by queue and number. A rollout that still waits for its number goes last."""
    number = rollout["spec"].get("number", 0)
    is_next = not number and is_active(rollout)
    return key_of(rollout).namespace, queue_of(rollout), is_next, number, created_at(rollout)


def blocking_cluster(rollout: Json) -> str:
    """Return the name of the cluster that the rollout waits for or failed on, if it is known."""
    status = View(rollout).status
    failed = (each["cluster"] for s in status.get("stages", ()) for each in s.get("failures", ()))
    named = status.get("waitingFor", {}).get("cluster") or status.get("failedCluster")
    return str(named or next(failed, ""))


def retry_command(rollout: Json, namespace: str = "") -> str:
    """Return the command that starts the same change again."""
    flag = f" -n {namespace}" if namespace else ""
    if not is_upgrade(rollout):
        return f"sealane rollout start {ref_of(rollout, 'releaseRef')}{flag}"
    component, version = upgrade_of(rollout)
    # The version is free text, and the user may paste this command into a shell.
    flag += f" --{component.replace(' ', '-')} {re.sub(r'[^-+.0-9A-Za-z_]', '', version)}"
    return f"sealane rollout start {ref_of(rollout, 'sequenceRef')}{flag}"


def is_active(rollout: Json) -> bool:
    return View(rollout).status.get("state") in (None, "RUNNING", "PAUSED")


def is_moving(rollout: Json) -> bool:
    """Whether the rollout or its rollback will continue without a user's help."""
    status = status_of(rollout)
    rolling_back = status.rollback is not None and not status.rollback.end_time
    needs_user = status.waiting_for is not None and status.waiting_for.needs_person
    return (status.state == "RUNNING" or rolling_back) and not needs_user


def is_good(rollout: Json) -> bool:
    """Whether clusters may return to it: it is for all of them, and nothing has stopped it."""
    spec, status = rollout["spec"], status_of(rollout)
    valid = status.state == "COMPLETED" or (is_active(rollout) and not spec.get("cancelled"))
    return valid and not (status.rollback or spec.get("undo") or spec.get("clusters"))


def is_restored(rollout: Json) -> bool:
    """Whether its rollback has ended with every cluster back and healthy."""
    rollback = status_of(rollout).rollback
    return bool(rollback and rollback.end_time and not rollback.incomplete)
