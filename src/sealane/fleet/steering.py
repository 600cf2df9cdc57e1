"""What a person's order means: which Rollout, which patch, or which refusal.

Every order ends as a write of ordinary fields, so RBAC is its access control.
"""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import CLUSTER, FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE, find_kind
from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.api.summary import is_current, is_deleting
from sealane.base.errors import SealaneError
from sealane.fleet.views import Views, owner_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, Conflict, NotFound
from sealane.kube.resources import Resource, key_of

SEQUENCES, RELEASES, ROLLOUTS = map(Resource.of, (ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT))
_TRIES = 10


class Refused(SealaneError):
    """The order cannot be carried out as given. `choices` are targets to give in its place."""

    def __init__(self, message: str, choices: Iterable[str] = ()) -> None:
        self.choices = list(choices)
        super().__init__(f"{message}: {', '.join(self.choices)}" if self.choices else message)


def name_of(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def ref_of(obj: Json, field: str) -> str:
    return str(obj["spec"].get(field, {}).get("name", ""))


def status_of(rollout: Json) -> RolloutStatus:
    return RolloutStatus.model_validate(rollout.get("status") or {})


def is_active(rollout: Json) -> bool:
    return (rollout.get("status") or {}).get("state") in (None, "RUNNING", "PAUSED")


def is_moving(rollout: Json) -> bool:
    """Whether it will go on, forwards or back, with no help from a person."""
    status = status_of(rollout)
    returning = status.rollback is not None and not status.rollback.end_time
    stuck = status.waiting_for is not None and status.waiting_for.needs_person
    return (status.state == "RUNNING" or returning) and not stuck


# Targets


@dataclass(frozen=True)
class Scope:
    """The objects that a target stands for. Rollouts are oldest first."""

    namespace: str
    target: Json | None
    """None for the whole namespace."""
    sequences: list[Json]
    releases: list[Json]
    rollouts: list[Json]
    everything: list[Json]
    """Every Rollout of the namespace."""

    def __str__(self) -> str:
        return str(key_of(self.target)) if self.target else f"namespace {self.namespace}"

    @property
    def kind(self) -> str:
        return self.target["kind"] if self.target else ""

    def lane(self, rollout: Json) -> list[Json]:
        """It, and the rollouts that it must keep its order with."""
        return [each for each in self.everything if _lane(each) == _lane(rollout)]

    def newest(self) -> list[Json]:
        """Of each lane. One that never started has no number, so its age must place it."""
        found: dict[tuple[str, str], Json] = {}
        for each in self.rollouts:
            last = found.setdefault(_lane(each), each)
            if last["spec"].get("number") or _created(last) <= _created(each):
                found[_lane(each)] = each
        return list(found.values())

    def successor(self, rollout: Json) -> Json:
        """The rollout that carries its change now: itself, unless it was superseded."""
        status, lane = status_of(rollout), self.lane(rollout)
        later = lane[lane.index(rollout) + 1 :]
        if status.state_reason != "Superseded" or not later:
            return rollout
        named = (each for each in later if name_of(each) in status.message.split())
        return self.successor(next(named, later[0]))


def _lane(rollout: Json) -> tuple[str, str]:
    release = ref_of(rollout, "releaseRef")
    return release, "" if release else ref_of(rollout, "sequenceRef")


def place_of(rollout: Json) -> tuple[object, ...]:
    """Sorts `web-9` before `web-10`. One that waits for its number will get the next."""
    number = rollout["spec"].get("number", 0)
    is_next = not number and is_active(rollout)
    return key_of(rollout).namespace, _lane(rollout), is_next, number, _created(rollout)


def _created(obj: Json) -> str:
    return str(obj["metadata"]["creationTimestamp"])


async def find_namespace(client: KubeClient, target: str | None, default: str) -> str:
    """A sequence's id that names a project says where it is, as a rule."""
    if not target or "/" not in target or find_kind(target.partition("/")[0]):
        return default
    project = target.split("/")[1 if target.count("/") > 1 else 0]
    for places in ([""], [default, project]):
        try:
            found = [each for place in places for each in await client.list(SEQUENCES, place)]
        except ApiError:
            continue
        homes = sorted({key_of(each).namespace for each in found if target in _ids(each)})
        if len(homes) > 1 and default not in homes:
            raise Refused(f"{target} is in several namespaces; choose one", homes)
        return homes[0] if len(homes) == 1 else default
    return default


async def read_scope(client: KubeClient, namespace: str, target: str | None) -> Scope:
    try:
        lists = [await client.list(each, namespace) for each in (SEQUENCES, RELEASES, ROLLOUTS)]
    except NotFound:
        raise Refused(
            "the cluster lacks Sealane's CRDs: apply what `sealane crds` prints"
        ) from None
    return resolve([obj for objects in lists for obj in objects], namespace, target)


def resolve(objects: Sequence[Json], namespace: str, target: str | None) -> Scope:
    sequences, releases, rollouts = (
        [obj for obj in objects if obj["kind"] == each.kind]
        for each in (SEQUENCES, RELEASES, ROLLOUTS)
    )
    everything = rollouts = sorted(rollouts, key=place_of)
    found = None if target is None else _find(objects, namespace, target)
    if found and found["kind"] == SEQUENCES.kind:
        sequences = [found]
        releases = [each for each in releases if ref_of(each, "sequenceRef") == name_of(found)]
        names = set(map(name_of, releases))
        rollouts = [r for r in rollouts if _lane(r)[0] in names or _lane(r)[1] == name_of(found)]
    elif found:
        named = found["kind"] == ROLLOUTS.kind
        release = ref_of(found, "releaseRef") if named else name_of(found)
        releases = [each for each in releases if name_of(each) == release]
        rollouts = [found] if named else [r for r in rollouts if _lane(r)[0] == release]
        used = ref_of(releases[0] if releases else found, "sequenceRef")
        sequences = [each for each in sequences if name_of(each) == used]
    return Scope(namespace, found, sequences, releases, rollouts, everything)


def _ids(obj: Json) -> list[str]:
    if obj["kind"] != SEQUENCES.kind:
        return [name_of(obj)]
    project = obj["spec"].get("project") or obj["metadata"]["namespace"]
    short = obj["spec"].get("rolloutSequenceId") or name_of(obj)
    full = f"projects/{project}/locations/global/rolloutSequences/{short}"
    return [name_of(obj), short, f"{project}/{short}", full]


def _find(objects: Sequence[Json], namespace: str, target: str) -> Json:
    word, slash, name = target.partition("/")
    kind = find_kind(word) if slash else None
    of_kind = [obj for obj in objects if kind and obj["kind"] == kind.kind]
    found = [obj for obj in of_kind if name_of(obj) == name]
    found = found or [obj for obj in objects if target in _ids(obj)]
    if len(found) == 1:
        return found[0]
    if found:
        raise Refused(f"{target} is ambiguous; name one of", (str(key_of(o)) for o in found))
    if kind in (ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT) and kind:
        near = _nearest(name, map(name_of, of_kind))
        raise Refused(f"there is no {kind.kind}/{name} in namespace {namespace}{near}")
    near = _nearest(target, (each for obj in objects for each in (*_ids(obj), str(key_of(obj)))))
    raise Refused(
        f"there is no FleetRelease, Rollout or RolloutSequence {target!r} "
        f"in namespace {namespace}{near}"
    )


def _nearest(word: str, names: Iterable[str]) -> str:
    near = difflib.get_close_matches(word[:300], list(names), n=1)
    return f"; did you mean {near[0]}?" if near else ""


# Orders to a Rollout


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
            _refuse_suspended(release)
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


def _last_to_touch(lane: list[Json]) -> Json | None:
    for rollout in reversed(lane):
        status = status_of(rollout)
        if status.rollback is None and any(stage.start_time for stage in status.stages):
            return rollout
    return None


def is_good(rollout: Json) -> bool:
    spec, status = rollout["spec"], status_of(rollout)
    standing = status.state == "COMPLETED" or (is_active(rollout) and not spec.get("cancelled"))
    return standing and not (status.rollback or spec.get("undo") or spec.get("clusters"))


def _active(scope: Scope, verb: str) -> list[Json]:
    if active := list(filter(is_active, scope.rollouts)):
        return active
    ends = []
    for rollout in scope.newest():
        state, release = status_of(rollout).state, ref_of(rollout, "releaseRef")
        again = f" (to try again, run `sealane rollout start {release}`)"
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
        cure = _nearest(word, names) or f"; its stages are: {listed}"
        raise Refused(f"{scope} has no stage {word!r}{cure}")
    return [(each, name) for each in rollouts]


def _add(rollout: Json, key: str, name: str, outcome: str) -> Edit:
    names = list(dict.fromkeys([*rollout["spec"].get(key, []), name]))
    return Edit(rollout, outcome, {key: names}, guarded=True)


# Orders to a FleetRelease


@dataclass(frozen=True)
class Start:
    revision: str = ""
    clusters: list[str] = field(default_factory=list)
    supersede: bool = False
    skip_soak: bool = False
    ignore_maintenance: bool = False
    reason: str = ""


def only_release(scope: Scope) -> Json:
    names = [str(key_of(each)) for each in scope.releases]
    if not names:
        raise Refused(f"{scope} has no FleetRelease")
    if len(names) > 1 or scope.kind == ROLLOUTS.kind:
        raise Refused(f"a new rollout is of one FleetRelease, not of {scope}; name one of", names)
    return scope.releases[0]


def new_rollout(scope: Scope, release: Json, start: Start) -> Json:
    """What to create. The operator numbers it, and freezes what it deploys."""
    name = name_of(release)
    _refuse_suspended(release)
    _check_clusters(_sequence_of(scope, release), start.clusters)
    spec = {
        "releaseRef": {"name": name},
        "revision": start.revision,
        "clusters": list(dict.fromkeys(start.clusters)),
        "supersede": start.supersede,
        "skipSoak": start.skip_soak,
        "ignoreMaintenance": start.ignore_maintenance,
        "reason": start.reason,
    }
    metadata = {"generateName": f"{name}-", "namespace": scope.namespace}
    return {
        "apiVersion": ROLLOUTS.api_version,
        "kind": ROLLOUTS.kind,
        "metadata": metadata | {"labels": {RELEASE_LABEL: name}},
        "spec": {key: value for key, value in spec.items() if value},
    }


def _sequence_of(scope: Scope, release: Json) -> Json:
    wanted = ref_of(release, "sequenceRef")
    sequence = next((each for each in scope.sequences if name_of(each) == wanted), None)
    if sequence is None:
        raise Refused(f"{key_of(release)}: spec.sequenceRef: there is no RolloutSequence {wanted}")
    return sequence


def _refuse_suspended(release: Json) -> None:
    if release["spec"].get("suspend"):
        raise Refused(f"{key_of(release)} is suspended; set its spec.suspend to false first")


def _check_clusters(sequence: Json, clusters: list[str]) -> None:
    status = sequence.get("status") or {}
    members = {name for stage in status.get("stages", []) for name in stage.get("clusters", [])}
    for name in clusters:
        if name in status.get("ignoredClusters", []):
            raise Refused(f"{key_of(sequence)} ignores cluster {name}")
        if name not in members:
            cure = _nearest(name, members) if status else "; it has no status yet"
            raise Refused(f"no stage of {key_of(sequence)} has a cluster {name!r}{cure}")


async def departed(client: KubeClient, scope: Scope) -> list[Json]:
    """The children that are kept for clusters that have left, and that are still the release's."""
    if scope.kind == ROLLOUTS.kind:
        raise Refused(f"children belong to a FleetRelease, not to {scope}")
    children = []
    for release in scope.releases:
        entries = (release.get("status") or {}).get("departed", [])
        kind = find_kind(release["spec"]["template"]["kind"])
        if not entries or not kind:
            continue
        if not all(map(is_current, [release, *scope.sequences])):
            raise Refused(f"the status of {scope} is behind its spec; wait for the operator")
        selector = f"{RELEASE_LABEL}={name_of(release)}"
        left = {entry["cluster"] for entry in entries} - await _selected(client, scope, release)
        for child in await client.list(Resource.of(kind), scope.namespace, selector=selector):
            if (owner := owner_of(child)) and owner[1] in left and not is_deleting(child):
                children.append(child)
    return children


async def _selected(client: KubeClient, scope: Scope, release: Json) -> set[str]:
    """Worked out afresh, since the operator may not have seen a label being corrected."""
    views = Views(await client.list(Resource.of(CLUSTER), scope.namespace))
    placed = views.assignment(_sequence_of(scope, release))
    return {each.name for each, _ in placed.narrowed(views.release(release).cluster_selector)}


async def prune(client: KubeClient, scope: Scope, confirmed: list[Json]) -> list[Json]:
    """Deletes, and returns, those of the confirmed children that a fresh look finds departed."""
    fresh = await read_scope(client, scope.namespace, str(scope) if scope.target else None)
    uids = {child["metadata"]["uid"] for child in confirmed}
    deleted = []
    for child in await departed(client, fresh):
        kind, uid = find_kind(child["kind"]), child["metadata"]["uid"]
        if kind and uid in uids:
            try:
                await client.delete(Resource.of(kind), scope.namespace, name_of(child), uid=uid)
            except (Conflict, NotFound):
                continue
            deleted.append(child)
    return deleted
