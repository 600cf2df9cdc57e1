"""Actions on existing rollouts, and the pruning of departed children.

Pause, resume, approve, cancel and undo are pure functions that return spec patches.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.api.view import View, is_current, is_deleting
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.fleet.index import FleetIndex, owner_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.registry import ADAPTERS
from sealane.service import signing
from sealane.service.errors import Refused
from sealane.service.objects import RESOURCES
from sealane.service.rollouts.create import check_clusters, refuse_suspended
from sealane.service.rollouts.objects import (
    created_at,
    is_active,
    is_good,
    is_upgrade,
    name_of,
    ref_of,
    retry_command,
    status_of,
    upgrade_of,
)
from sealane.service.rollouts.select import Selection, read_selection

_ATTEMPTS = 10


@dataclass(frozen=True)
class Edit:
    rollout: Json
    outcome: str
    """What the edit does, as in `Rollout/web-2 paused`."""
    spec: Json
    conditional: bool = False
    """The edit depends on what was read, so it must not be written over a later version."""

    @property
    def needed(self) -> bool:
        return any(self.rollout["spec"].get(key, False) != v for key, v in self.spec.items())

    def __str__(self) -> str:
        return f"{key_of(self.rollout)} {'' if self.needed else 'already '}{self.outcome}"


RolloutAction = Callable[[Selection], list[Edit]]


async def perform(
    client: KubeClient, namespace: str, target: str | None, action: RolloutAction
) -> list[tuple[Edit, Json]]:
    """Write the action's edits, and return each with the resulting Rollout.

    A conflict is retried only while the action leads to the same edits, so that an action meant
    for one stage never applies to the next.
    """
    done: dict[str, tuple[Edit, Json]] = {}
    intended: set[tuple[str, str]] | None = None
    for _ in range(_ATTEMPTS):
        edits = action(await read_selection(client, namespace, target))
        outcomes = {(name_of(edit.rollout), edit.outcome) for edit in edits}
        if intended is not None and not outcomes <= intended:
            break
        intended = intended or outcomes
        try:
            for edit in edits:
                if name_of(edit.rollout) not in done:
                    done[name_of(edit.rollout)] = edit, await _write(client, edit)
        except Conflict:
            continue
        return list(done.values())
    so_far = "".join(f" ({edit})" for edit, _ in done.values())
    raise Refused(f"{target} moved on meanwhile{so_far}; check its status, and try again")


async def _write(client: KubeClient, edit: Edit) -> Json:
    if not edit.needed:
        return edit.rollout
    changes = {"spec": edit.spec}
    return await signing.act(client, edit.rollout, changes, conditional=edit.conditional)


def pause(selection: Selection) -> list[Edit]:
    return [Edit(each, "paused", {"paused": True}) for each in _active(selection, "pause")]


def cancel(selection: Selection) -> list[Edit]:
    """Cancel the newest first, so that none starts in place of one that was just cancelled."""
    return [Edit(r, "cancelled", {"cancelled": True}) for r in _active(selection, "cancel")[::-1]]


def resume(selection: Selection) -> list[Edit]:
    active = _active(selection, "resume")
    paused = [each for each in active if each["spec"].get("paused")]
    for release in selection.releases:
        if not paused and any(ref_of(each, "releaseRef") == name_of(release) for each in active):
            refuse_suspended(release)
    return [Edit(each, "resumed", {"paused": False}) for each in paused or active]


def approve(selection: Selection, stage: str | None = None) -> list[Edit]:
    """Approve the stage that a rollout waits at. A named stage can be approved ahead of time."""
    active = _active(selection, "approve")
    waiting = [each for each in active if _waits_for(each, "Approval")]
    if stage is None:
        if not waiting:
            raise Refused(f"{selection} waits for no approval; to approve ahead, name a stage")
        rollout = _only(waiting, "wait for approval")
        name = status_of(rollout).current_stage
    else:
        name = _stage_name(selection, stage)
        if not (ahead := [each for each in active if not _has_begun(each, name)]):
            raise Refused(f"{selection} has already begun stage {name}")
        at_stage = [r for r in ahead if r in waiting and status_of(r).current_stage == name]
        rollout = _only(at_stage or ahead, "have not begun that stage")
    return [_append(rollout, "approvedStages", [name], f"approved for stage {name}")]


def waive(selection: Selection, clusters: Sequence[str]) -> list[Edit]:
    """Waive the preflight of one upgrade only, because the next minor removes other APIs."""
    # The preflight of a completed upgrade still holds back a cluster that is catching up on it.
    named = selection.rollouts if selection.kind == "Rollout" else []
    completed = [each for each in named if status_of(each).state == "COMPLETED"]
    upgrades = [
        each
        for each in completed or _active(selection, "waive")
        if is_upgrade(each) and upgrade_of(each)[0] == "control plane"
    ]
    if not upgrades:
        raise Refused(f"only an upgrade of control planes has a preflight; {selection} has none")
    waiting = [each for each in upgrades if _waits_for(each, "Preflight")]
    rollout = _only(waiting or upgrades, "upgrade control planes")
    check_clusters(selection.sequence_of(rollout), clusters)
    outcome = f"has its preflight waived for {', '.join(clusters)}"
    return [_append(rollout, "waivedClusters", clusters, outcome)]


def waive_dependencies(selection: Selection, names: Sequence[str]) -> list[Edit]:
    """Let one rollout go ahead of these releases' pending changes."""
    active = _active(selection, "waive")
    waiting = [each for each in active if _waits_for(each, "Dependency")]
    rollout = _only(waiting or active, "could go ahead")
    known = rollout["spec"].get("frozen", {}).get("requires", {})
    if (unknown := next((name for name in names if name not in known), None)) is not None:
        hint = f"; it depends on {', '.join(known) or 'no release'}"
        raise Refused(f"{key_of(rollout)} does not depend on {unknown!r}{hint}")
    outcome = f"set to go ahead of {', '.join(names)}"
    return [_append(rollout, "waivedDependencies", names, outcome)]


def complete_stage(selection: Selection, stage: str | None = None) -> list[Edit]:
    in_stage = [
        (each, progress.name)
        for each in _active(selection, "complete a stage of")
        for progress in status_of(each).stages
        if progress.arrival_time and not progress.end_time
    ]
    if not in_stage:
        raise Refused(f"{selection} is in no stage now, so there is none to complete")
    wanted = None if stage is None else _stage_name(selection, stage)
    if not (chosen := [(each, name) for each, name in in_stage if wanted in (None, name)]):
        places = ", ".join(f"{key_of(each)} is in {name}" for each, name in in_stage)
        raise Refused(f"only the stage that a rollout is in can be completed, and {places}")
    rollout, name = _only([each for each, _ in chosen], "are in a stage"), chosen[0][1]
    return [_append(rollout, "completedStages", [name], f"set to complete stage {name}")]


def undo(selection: Selection) -> list[Edit]:
    """Undo the last applied change. Cancel newer rollouts first, or they would apply it again."""
    applied = [r for each in selection.newest() if (r := _last_applied(selection.queue(each)))]
    _refuse_upgrade(selection, applied)
    if not (candidates := [each for each in applied if not is_upgrade(each)]):
        raise Refused(f"{selection} has changed no cluster that can be rolled back")
    rollout = _only(candidates, "could be undone")
    key, queue = key_of(rollout), selection.queue(rollout)
    if selection.kind == "Rollout" and selection.target != rollout:
        raise Refused(f"{selection} is not the newest change on its clusters; {key} is")
    position = queue.index(rollout)
    if not any(map(is_good, queue[:position])):
        hint = "push a fix, or use `sealane rollout start --revision`"
        raise Refused(f"{key} has no earlier good rollout to return to; {hint}")
    newer = [each for each in reversed(queue[position + 1 :]) if is_active(each)]
    edits = [Edit(each, "cancelled", {"cancelled": True}, conditional=True) for each in newer]
    return [*edits, Edit(rollout, "being undone", {"undo": True})]


def _refuse_upgrade(selection: Selection, applied: list[Json]) -> None:
    """Raise if the user may mean an upgrade, so that a release is not undone in its place."""
    if all(map(is_upgrade, selection.rollouts)):
        applied = applied or selection.newest()
    last = max(applied, key=created_at, default=None)
    if upgrade := next((r for r in applied if is_upgrade(r) and (r is last or is_active(r))), None):
        cancel = f"stop it with `sealane rollout cancel {name_of(upgrade)}`"
        hint = f"{cancel if is_active(upgrade) else 'fix the cluster'}, or start a later version"
        releases = [ref_of(each, "releaseRef") for each in applied if not is_upgrade(each)]
        hint += "; to undo a release, name one of" if releases else ""
        why = f"{key_of(upgrade)} is an upgrade, and Kubernetes cannot be downgraded"
        raise Refused(f"{why}; {hint}", releases)


def _last_applied(queue: list[Json]) -> Json | None:
    """Return the newest rollout that has reached a cluster and is not being rolled back."""
    for rollout in reversed(queue):
        status = status_of(rollout)
        if status.rollback is None and any(stage.start_time for stage in status.stages):
            return rollout
    return None


def _active(selection: Selection, verb: str) -> list[Json]:
    """Return the active rollouts. If there is none, raise and say how the newest ended."""
    if active := list(filter(is_active, selection.rollouts)):
        return active
    ends = []
    for rollout in selection.newest():
        state, retry = status_of(rollout).state, f" (to try again, run `{retry_command(rollout)}`)"
        ends.append(f"{key_of(rollout)} is {state}{'' if state == 'COMPLETED' else retry}")
    raise Refused(f"there is nothing to {verb}: {'; '.join(ends) or f'{selection} has no rollout'}")


def _only(rollouts: list[Json], description: str) -> Json:
    if len(rollouts) > 1:
        raise Refused(f"several rollouts {description}; name one of", map(name_of, rollouts))
    return rollouts[0]


def _waits_for(rollout: Json, reason: str) -> bool:
    wait = status_of(rollout).waiting_for
    return wait is not None and wait.reason == reason


def _has_begun(rollout: Json, name: str) -> bool:
    return any(s.name == name and (s.start_time or s.end_time) for s in status_of(rollout).stages)


def _stage_name(selection: Selection, given: str) -> str:
    """Resolve a stage's name or number. If a stage is named like a number, the name wins."""
    stages = selection.sequences[0]["spec"]["stages"] if selection.sequences else []
    numbered = {str(n): stage.get("name") or f"stage-{n}" for n, stage in enumerate(stages, 1)}
    if name := given if given in numbered.values() else numbered.get(given):
        return name
    listed = ", ".join(f"{number} {name}" for number, name in numbered.items()) or "none"
    hint = suggest(given, numbered.values()) or f"; its stages are: {listed}"
    raise Refused(f"{selection} has no stage {given!r}{hint}")


def _append(rollout: Json, field: str, names: Sequence[str], outcome: str) -> Edit:
    merged = list(dict.fromkeys([*rollout["spec"].get(field, []), *names]))
    return Edit(rollout, outcome, {field: merged}, conditional=True)


async def departed_children(client: KubeClient, selection: Selection) -> list[Json]:
    """Return the children that are kept for departed clusters, and still belong to the release."""
    if selection.kind == "Rollout":
        raise Refused(f"children belong to a FleetRelease, not to {selection}")
    children, namespace = [], selection.namespace
    for release in selection.releases:
        departed = {entry["cluster"] for entry in View(release).status.get("departed", ())}
        if not departed or not (resource := RESOURCES.get(release["spec"]["template"]["kind"])):
            continue
        if not all(map(is_current, [release, *selection.sequences])):
            raise Refused(f"the status of {selection} is behind its spec; wait for the operator")
        # Select the clusters again, because the operator may not have seen a corrected label yet.
        index = FleetIndex(await client.list(RESOURCES["Cluster"], namespace))
        assignment = index.assignment(selection.sequence_of(release))
        selected = assignment.narrowed(index.release(release).cluster_selector)
        departed -= {cluster.name for cluster, _ in selected}
        selector = f"{RELEASE_LABEL}={name_of(release)}"
        for child in await client.list(resource, namespace, selector=selector):
            if (owner := owner_of(child)) and owner[1] in departed and not is_deleting(child):
                children.append(child)
    return children


def deletion_effect(child: Json) -> str:
    if child["spec"].get("deletionPolicy") == "PREVENT":
        return "its deletionPolicy will block the deletion"
    destroys = ADAPTERS[child["kind"]].destroys_on_delete(child["spec"])
    return f"what it deployed will {'be DESTROYED' if destroys else 'stay'}"


async def prune_children(
    client: KubeClient, selection: Selection, confirmed: list[Json]
) -> list[Json]:
    """Delete and return those of the confirmed children that are still departed."""
    uids, deleted = {child["metadata"]["uid"] for child in confirmed}, []
    for child in await departed_children(client, await selection.refreshed(client)):
        if (uid := child["metadata"]["uid"]) in uids:
            with contextlib.suppress(Conflict, NotFound):
                resource = RESOURCES[child["kind"]]
                await client.delete(resource, selection.namespace, name_of(child), uid=uid)
                deleted.append(child)
    return deleted
