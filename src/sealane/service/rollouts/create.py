"""Builds and creates the Rollouts that a user starts."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.service import signing
from sealane.service.errors import InvalidInput, Refused
from sealane.service.rollouts.objects import (
    ROLLOUTS,
    is_active,
    is_moving,
    is_upgrade,
    name_of,
    status_of,
)
from sealane.service.rollouts.select import Selection


@dataclass(frozen=True)
class StartOptions:
    revision: str = ""
    clusters: list[str] = field(default_factory=list)
    supersede: bool = False
    skip_soak: bool = False
    ignore_maintenance: bool = False
    reason: str = ""
    control_plane: str = ""
    nodes: str = ""


async def start_rollout(
    client: KubeClient, selection: Selection, options: StartOptions, timeout: float | None
) -> Json:
    """Create the Rollout. Return it once the operator has started or rejected it, or on timeout."""
    signed = await signing.signed_new(client, new_rollout(selection, options))
    rollout = await client.create(ROLLOUTS, signed)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not has_started(rollout) and not is_rejected(rollout):
                await asyncio.sleep(0.1)
                rollout = await client.get(ROLLOUTS, *key_of(rollout)[1:])
    return rollout


def has_started(rollout: Json) -> bool:
    return bool(rollout["spec"].get("number" if is_upgrade(rollout) else "frozen"))


def is_rejected(rollout: Json) -> bool:
    """Whether a rollout that has not started has ended, or needs a user before it can start."""
    wait = status_of(rollout).waiting_for
    stuck = View(rollout).state in ("Stalled", "Failed") or bool(wait and wait.needs_person)
    return stuck or not is_active(rollout)


def rollouts_to_forecast(selection: Selection, options: StartOptions) -> list[Json]:
    """Return what `start` would create, if options are given or no rollout is in progress."""
    if options != StartOptions():
        return [new_rollout(selection, options)]
    if any(is_active(each) or is_moving(each) for each in selection.rollouts):
        return []
    if selection.kind == "RolloutSequence":
        return [new_rollout(selection, options, release) for release in selection.releases]
    return [new_rollout(selection, options)]


def new_rollout(selection: Selection, options: StartOptions, release: Json | None = None) -> Json:
    """Return the object to create. The operator numbers it, and freezes or checks its content."""
    if sum(map(bool, (options.revision, options.control_plane, options.nodes))) > 1:
        raise InvalidInput("give only one of --revision, --control-plane and --nodes")
    if options.control_plane or options.nodes:
        sequence = _only_sequence(selection)
        name, component = name_of(sequence), "nodes" if options.nodes else "control-plane"
        metadata: Json = {"generateName": f"{name[:40]}-{component}-"}
        upgrade = {
            "type": "TYPE_NODE_POOL" if options.nodes else "TYPE_CONTROL_PLANE",
            "desiredVersion": options.control_plane or options.nodes,
        }
        spec: Json = {"sequenceRef": {"name": name}, "versionUpgrade": upgrade}
    else:
        release = release or _only_release(selection)
        refuse_suspended(release)
        name, sequence = name_of(release), selection.sequence_of(release)
        metadata = {"generateName": f"{name}-", "labels": {RELEASE_LABEL: name}}
        spec = {"releaseRef": {"name": name}, "revision": options.revision}
    check_clusters(sequence, options.clusters)
    spec |= {
        "clusters": list(dict.fromkeys(options.clusters)),
        "supersede": options.supersede,
        "skipSoak": options.skip_soak,
        "ignoreMaintenance": options.ignore_maintenance,
        "reason": options.reason,
    }
    rollout = {
        "apiVersion": ROLLOUTS.api_version,
        "kind": ROLLOUTS.kind,
        "metadata": metadata | {"namespace": selection.namespace},
        "spec": {key: value for key, value in spec.items() if value},
    }
    if problems := ROLLOUT.validate(rollout):
        raise InvalidInput("; ".join(map(str, problems)))
    return rollout


def _only_release(selection: Selection) -> Json:
    names = [str(key_of(each)) for each in selection.releases]
    if not names:
        hint = "to upgrade Kubernetes, give its sequence and --control-plane or --nodes"
        raise Refused(f"{selection} has no FleetRelease; {hint}")
    if len(names) > 1 or selection.kind == ROLLOUTS.kind:
        raise Refused(f"a new rollout needs one FleetRelease, not {selection}; name one of", names)
    return selection.releases[0]


def _only_sequence(selection: Selection) -> Json:
    if selection.kind != "RolloutSequence":
        names = (str(key_of(each)) for each in selection.sequences)
        raise Refused(f"an upgrade needs a RolloutSequence, not {selection}; name one of", names)
    return selection.sequences[0]


def refuse_suspended(release: Json) -> None:
    if View(release).suspended:
        raise Refused(f"{key_of(release)} is suspended; set its spec.suspend to false first")


def check_clusters(sequence: Json, clusters: Sequence[str]) -> None:
    """Raise unless each of the clusters is in a stage of the sequence."""
    status = View(sequence).status
    members = {name for stage in status.get("stages", []) for name in stage.get("clusters", [])}
    for name in clusters:
        if name in status.get("ignoredClusters", []):
            raise Refused(f"{key_of(sequence)} ignores cluster {name}")
        if name not in members:
            hint = suggest(name, members) if status else "; it has no status yet"
            raise Refused(f"no stage of {key_of(sequence)} has a cluster {name!r}{hint}")
