"""Orders to a Rollout, as patches of its spec."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict
from sealane.service.rollouts.create import check_clusters, sequence_of
from sealane.service.rollouts.errors import Refused, refuse_suspended
from sealane.service.rollouts.objects import (
    ROLLOUTS,
    is_active,
    is_good,
    is_upgrade,
    name_of,
    ref_of,
    start_again,
    status_of,
    upgrade_of,
)
from sealane.service.rollouts.select import Scope, read_scope

_TRIES = 10


@dataclass(frozen=True)
class Edit:
    rollout: Json
    outcome: str
    """What it does, as in `Rollout/web-2 paused`."""
    spec: Json
    guarded: bool = False
    """It rests on what was read, so it must not be written over a later version."""

    @property
    def needed(self) -> bool:
        return any(self.rollout["spec"].get(key, False) != v for key, v in self.spec.items())

    def __str__(self) -> str:
        return f"{key_of(self.rollout)} {'' if self.needed else 'already '}{self.outcome}"


Order = Callable[[Scope], list[Edit]]


async def steer(
    client: KubeClient, namespace: str, target: str, order: Order
) -> list[tuple[Edit, Json]]:
    """Each edit, with the Rollout after it.

    A conflict is retried only while the order means the same, so that one meant for a stage
    never lands on the next.
    """
    done: dict[str, tuple[Edit, Json]] = {}
    meant: set[tuple[str, str]] | None = None
    for _ in range(_TRIES):
        edits = order(await read_scope(client, namespace, target))
        means = {(name_of(edit.rollout), edit.outcome) for edit in edits}
        if meant is not None and not means <= meant:
            break
        meant = meant or means
        try:
            for edit in edits:
                if name_of(edit.rollout) not in done:
                    done[name_of(edit.rollout)] = edit, await _write(client, edit)
        except Conflict:
            continue
        return list(done.values())
    so_far = "".join(f" ({edit})" for edit, _ in done.values())
    raise Refused(f"{target} moved on meanwhile{so_far}; look at its status, and try again")


async def _write(client: KubeClient, edit: Edit) -> Json:
    if not edit.needed:
        return edit.rollout
    metadata = edit.rollout["metadata"]
    guard = "resourceVersion" if edit.guarded else "uid"
    patch = {"metadata": {guard: metadata[guard]}, "spec": edit.spec}
    return await client.patch(ROLLOUTS, metadata["namespace"], metadata["name"], patch)


def pause(scope: Scope) -> list[Edit]:
    return [Edit(each, "paused", {"paused": True}) for each in _active(scope, "pause")]


def cancel(scope: Scope) -> list[Edit]:
    """Newest first, so that none starts in the place of one just cancelled."""
    return [Edit(r, "cancelled", {"cancelled": True}) for r in reversed(_active(scope, "cancel"))]


def resume(scope: Scope) -> list[Edit]:
    active = _active(scope, "resume")
    paused = [each for each in active if each["spec"].get("paused")]
    for release in scope.releases:
        held = any(ref_of(each, "releaseRef") == name_of(release) for each in active)
        if held and not paused:
            refuse_suspended(release)
    return [Edit(each, "resumed", {"paused": False}) for each in paused or active]


def approve(scope: Scope, stage: str | None = None) -> list[Edit]:
    """A stage that is named can be approved ahead of time."""
    active = _active(scope, "approve")
    waiting = [(each, at) for each in active if (at := _awaits_approval(each))]
    if stage is None:
        if not waiting:
            raise Refused(f"{scope} waits for no approval; to approve ahead, name a stage")
        rollout, name = _only(waiting, "wait for approval")
    else:
        wanted = _stages_named(scope, active, stage)
        ahead = [(each, name) for each, name in wanted if not _has_begun(each, name)]
        if not ahead:
            raise Refused(f"{scope} has already begun stage {wanted[0][1]}")
        rollout, name = _only([p for p in ahead if p in waiting] or ahead, "have yet to begin it")
    return [_add(rollout, "approvedStages", name, f"approved for stage {name}")]


def waive(scope: Scope, clusters: Sequence[str]) -> list[Edit]:
    """For one upgrade only, since the next minor removes other APIs."""
    # A cluster that comes late is still held by the preflight of the upgrade that it catches up on.
    named = scope.target if scope.kind == ROLLOUTS.kind else None
    caught_up = [named] if named and status_of(named).state == "COMPLETED" else []
    upgrades = [
        each
        for each in caught_up or _active(scope, "waive")
        if is_upgrade(each) and upgrade_of(each)[0] == "control plane"
    ]
    if not upgrades:
        raise Refused(f"only an upgrade of control planes has a preflight; {scope} has none")
    held = [r for r in upgrades if (w := status_of(r).waiting_for) and w.reason == "Preflight"]
    rollout, _ = _only([(each, "") for each in held or upgrades], "upgrade control planes")
    check_clusters(sequence_of(scope, rollout), clusters)
    names = list(dict.fromkeys([*rollout["spec"].get("waivedClusters", []), *clusters]))
    outcome = f"has its preflight waived for {', '.join(clusters)}"
    return [Edit(rollout, outcome, {"waivedClusters": names}, guarded=True)]


def complete_stage(scope: Scope, stage: str | None = None) -> list[Edit]:
    active = _active(scope, "complete a stage of")
    inside = [
        (each, progress.name)
        for each in active
        for progress in status_of(each).stages
        if progress.arrival_time and not progress.end_time
    ]
    if not inside:
        raise Refused(f"{scope} is in no stage now, so there is none to complete")
    wanted = inside if stage is None else _stages_named(scope, active, stage)
    if not (chosen := [pair for pair in inside if pair in wanted]):
        places = ", ".join(f"{key_of(each)} is in {name}" for each, name in inside)
        raise Refused(f"only the stage that a rollout is in can be completed, and {places}")
    rollout, name = _only(chosen, "are in a stage")
    return [_add(rollout, "completedStages", name, f"told to complete stage {name}")]


def undo(scope: Scope) -> list[Edit]:
    """Newer rollouts are cancelled first, or they would bring the change straight back."""
    tops = [top for each in scope.newest() if (top := _last_to_touch(scope.lane(each)))]
    _refuse_upgrade(scope, tops)
    tops = [top for top in tops if not is_upgrade(top)]
    if not tops:
        raise Refused(f"{scope} has changed no cluster that can be taken back")
    rollout, _ = _only([(top, "") for top in tops], "could be undone")
    if scope.kind == ROLLOUTS.kind and scope.target not in (None, rollout):
        raise Refused(f"{scope} is not the newest change on its clusters; {key_of(rollout)} is")
    lane = scope.lane(rollout)
    place = lane.index(rollout)
    if not any(map(is_good, lane[:place])):
        raise Refused(
            f"{key_of(rollout)} has no earlier good rollout to return to; "
            "push a fix, or use `sealane rollout start --revision`"
        )
    newer = [each for each in reversed(lane[place + 1 :]) if is_active(each)]
    edits = [Edit(each, "cancelled", {"cancelled": True}, guarded=True) for each in newer]
    return [*edits, Edit(rollout, "being undone", {"undo": True})]


def _refuse_upgrade(scope: Scope, tops: list[Json]) -> None:
    """One who means a sequence's upgrade must not take back its release instead."""
    if all(map(is_upgrade, scope.rollouts)):
        tops = tops or scope.newest()
    last = max(tops, key=lambda r: r["metadata"]["creationTimestamp"], default=None)
    meant = [r for r in tops if is_upgrade(r) and (r is last or is_active(r))]
    if not meant:
        return
    stop = f"`sealane rollout cancel {name_of(meant[0])}` stops it, and a later version mends it"
    cure = stop if is_active(meant[0]) else "mend the cluster, or start a later version"
    releases = [ref_of(top, "releaseRef") for top in tops if not is_upgrade(top)]
    other = "; to undo a release, name one of" if releases else ""
    why = f"{key_of(meant[0])} is an upgrade, and Kubernetes cannot be downgraded"
    raise Refused(f"{why}; {cure}{other}", releases)


def _last_to_touch(lane: list[Json]) -> Json | None:
    for rollout in reversed(lane):
        status = status_of(rollout)
        if status.rollback is None and any(stage.start_time for stage in status.stages):
            return rollout
    return None


def _active(scope: Scope, verb: str) -> list[Json]:
    if active := list(filter(is_active, scope.rollouts)):
        return active
    ends = []
    for rollout in scope.newest():
        state = status_of(rollout).state
        again = f" (to try again, run `{start_again(rollout)}`)"
        ends.append(f"{key_of(rollout)} is {state}{'' if state == 'COMPLETED' else again}")
    raise Refused(f"there is nothing to {verb}: {'; '.join(ends) or f'{scope} has no rollout'}")


def _only(pairs: list[tuple[Json, str]], trait: str) -> tuple[Json, str]:
    if len(pairs) > 1:
        raise Refused(f"several rollouts {trait}; name one of", (name_of(r) for r, _ in pairs))
    return pairs[0]


def _awaits_approval(rollout: Json) -> str:
    status = status_of(rollout)
    waits = status.waiting_for and status.waiting_for.reason == "Approval"
    return status.current_stage if waits else ""


def _has_begun(rollout: Json, name: str) -> bool:
    return any(s.name == name and (s.start_time or s.end_time) for s in status_of(rollout).stages)


def _stages_named(scope: Scope, rollouts: list[Json], word: str) -> list[tuple[Json, str]]:
    """A stage's own name comes before a number."""
    stages = [each["spec"]["stages"] for each in scope.sequences[:1]]
    names = [s.get("name") or f"stage-{n}" for each in stages for n, s in enumerate(each, 1)]
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    if not (name := word if word in names else numbered.get(word)):
        listed = ", ".join(f"{number} {name}" for number, name in numbered.items()) or "none"
        cure = suggest(word, names) or f"; its stages are: {listed}"
        raise Refused(f"{scope} has no stage {word!r}{cure}")
    return [(each, name) for each in rollouts]


def _add(rollout: Json, key: str, name: str, outcome: str) -> Edit:
    names = list(dict.fromkeys([*rollout["spec"].get(key, []), name]))
    return Edit(rollout, outcome, {key: names}, guarded=True)
