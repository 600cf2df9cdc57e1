"""What steering reads from the fleet's objects."""

from sealane.api.kinds import FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.kube.resources import Resource

SEQUENCES, RELEASES, ROLLOUTS = map(Resource.of, (ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT))


def name_of(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def ref_of(obj: Json, field: str) -> str:
    return str(obj["spec"].get(field, {}).get("name", ""))


def status_of(rollout: Json) -> RolloutStatus:
    return RolloutStatus.model_validate(rollout.get("status") or {})


def is_upgrade(rollout: Json) -> bool:
    return "versionUpgrade" in rollout["spec"]


def upgrade_of(rollout: Json) -> tuple[str, str]:
    """What it upgrades, and to which version."""
    asked = rollout["spec"]["versionUpgrade"]
    part = "nodes" if asked["type"] == "TYPE_NODE_POOL" else "control plane"
    return part, asked["desiredVersion"]


def start_again(rollout: Json) -> str:
    """The command that gives its change another try."""
    if not is_upgrade(rollout):
        return f"sealane rollout start {ref_of(rollout, 'releaseRef')}"
    sequence, (part, version) = ref_of(rollout, "sequenceRef"), upgrade_of(rollout)
    return f"sealane rollout start {sequence} --{part.replace(' ', '-')} {version}"


def is_active(rollout: Json) -> bool:
    return (rollout.get("status") or {}).get("state") in (None, "RUNNING", "PAUSED")


def is_moving(rollout: Json) -> bool:
    """Whether it will go on, forwards or back, with no help from a person."""
    status = status_of(rollout)
    returning = status.rollback is not None and not status.rollback.end_time
    stuck = status.waiting_for is not None and status.waiting_for.needs_person
    return (status.state == "RUNNING" or returning) and not stuck


def is_good(rollout: Json) -> bool:
    spec, status = rollout["spec"], status_of(rollout)
    standing = status.state == "COMPLETED" or (is_active(rollout) and not spec.get("cancelled"))
    return standing and not (status.rollback or spec.get("undo") or spec.get("clusters"))
