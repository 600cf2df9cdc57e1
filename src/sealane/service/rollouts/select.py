"""From a name on a command line to the objects that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass

from sealane.api.kinds import FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.registry import find_kind
from sealane.service.rollouts.errors import Refused
from sealane.service.rollouts.objects import (
    RELEASES,
    ROLLOUTS,
    SEQUENCES,
    is_active,
    is_upgrade,
    name_of,
    ref_of,
    status_of,
    upgrade_of,
)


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
        found: dict[tuple[str, ...], Json] = {}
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


def _lane(rollout: Json) -> tuple[str, str, str]:
    if is_upgrade(rollout):
        return "", ref_of(rollout, "sequenceRef"), upgrade_of(rollout)[0]
    return ref_of(rollout, "releaseRef"), "", ""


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
        near = suggest(name, map(name_of, of_kind))
        raise Refused(f"there is no {kind.kind}/{name} in namespace {namespace}{near}")
    near = suggest(target, (each for obj in objects for each in (*_ids(obj), str(key_of(obj)))))
    raise Refused(
        f"there is no FleetRelease, Rollout or RolloutSequence {target!r} "
        f"in namespace {namespace}{near}"
    )
