"""Resolves a command's target to sequences, releases and rollouts, and waits for those to end."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sealane.api.kinds import FLEET_RELEASE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound, Unreachable
from sealane.registry import find_kind
from sealane.service.display import summarize
from sealane.service.errors import NO_CRDS, ObjectNotFound, Refused
from sealane.service.rollouts.objects import (
    RELEASES,
    ROLLOUTS,
    SEQUENCES,
    created_at,
    is_active,
    is_moving,
    is_upgrade,
    name_of,
    queue_of,
    ref_of,
    sort_key,
    status_of,
)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_MAX_CONNECTION_ERRORS = 30


@dataclass(frozen=True)
class Selection:
    """The objects that a target means. Rollouts are oldest first."""

    namespace: str
    target: Json | None
    """None for the whole namespace."""
    sequences: list[Json]
    releases: list[Json]
    rollouts: list[Json]
    all_rollouts: list[Json]
    """Every Rollout in the namespace."""

    def __str__(self) -> str:
        return str(key_of(self.target)) if self.target else f"namespace {self.namespace}"

    @property
    def kind(self) -> str:
        return self.target["kind"] if self.target else ""

    async def refreshed(self, client: KubeClient) -> "Selection":
        return await read_selection(client, self.namespace, str(self) if self.target else None)

    def queue(self, rollout: Json) -> list[Json]:
        """Return the rollout and those that it keeps its order with."""
        return [each for each in self.all_rollouts if queue_of(each) == queue_of(rollout)]

    def newest(self) -> list[Json]:
        """Return each queue's newest. One that never started has no number, so its age decides."""
        found: dict[tuple[str, ...], Json] = {}
        for each in self.rollouts:
            last = found.setdefault(queue_of(each), each)
            if last["spec"].get("number") or created_at(last) <= created_at(each):
                found[queue_of(each)] = each
        return list(found.values())

    def current(self) -> list[Json]:
        """Return each queue's newest rollout, and the earlier ones that have not ended."""
        newest = set(map(name_of, self.newest()))
        return [
            each
            for each in self.rollouts
            if name_of(each) in newest or is_active(each) or summarize(each).state == "RollingBack"
        ]

    def successor(self, rollout: Json) -> Json:
        """Return the rollout that now carries this one's change: itself, unless superseded."""
        status, queue = status_of(rollout), self.queue(rollout)
        later = queue[queue.index(rollout) + 1 :]
        if status.state_reason != "Superseded" or not later:
            return rollout
        named = [each for each in later if name_of(each) == status.superseded_by]
        # Status from an earlier release names none. Take the first that could have superseded it.
        able = [r for r in later if r["spec"].get("supersede") or not r["spec"].get("clusters")]
        return self.successor((named or able or later)[0])

    def sequence_of(self, obj: Json) -> Json:
        name = ref_of(obj, "sequenceRef")
        if found := next((each for each in self.sequences if name_of(each) == name), None):
            return found
        raise Refused(f"{key_of(obj)}: spec.sequenceRef: there is no RolloutSequence {name}")


async def find_namespace(client: KubeClient, target: str | None, default: str) -> str:
    """Return the namespace of the sequence if the target is an id with a project, or `default`."""
    if not target or "/" not in target or find_kind(target.partition("/")[0]):
        return default
    project = target.split("/")[1 if target.count("/") > 1 else 0]
    # A caller who may not list all namespaces may still read the two likeliest.
    for searched in ([""], [default, project]):
        try:
            found = [obj for each in searched for obj in await client.list(SEQUENCES, each)]
        except ApiError:
            continue
        namespaces = sorted({key_of(each).namespace for each in found if target in _ids(each)})
        if len(namespaces) > 1 and default not in namespaces:
            raise Refused(f"{target} is in several namespaces; choose one", namespaces)
        return namespaces[0] if len(namespaces) == 1 else default
    return default


async def read_selection(client: KubeClient, namespace: str, target: str | None) -> Selection:
    try:
        lists = [await client.list(each, namespace) for each in (SEQUENCES, RELEASES, ROLLOUTS)]
    except NotFound:
        raise ObjectNotFound(NO_CRDS) from None
    return resolve([obj for objects in lists for obj in objects], namespace, target)


def resolve(objects: Sequence[Json], namespace: str, target: str | None) -> Selection:
    sequences, releases, rollouts = (
        [obj for obj in objects if obj["kind"] == each.kind]
        for each in (SEQUENCES, RELEASES, ROLLOUTS)
    )
    all_rollouts = rollouts = sorted(rollouts, key=sort_key)
    found = None if target is None else _find(objects, namespace, target)
    if found and found["kind"] == SEQUENCES.kind:
        sequences, name = [found], name_of(found)
        releases = [each for each in releases if ref_of(each, "sequenceRef") == name]
        names = set(map(name_of, releases))
        rollouts = [r for r in rollouts if queue_of(r)[0] in names or queue_of(r)[1] == name]
    elif found:
        is_rollout = found["kind"] == ROLLOUTS.kind
        release = ref_of(found, "releaseRef") if is_rollout else name_of(found)
        releases = [each for each in releases if name_of(each) == release]
        rollouts = [found] if is_rollout else [r for r in rollouts if queue_of(r)[0] == release]
        sequence = ref_of(releases[0] if releases else found, "sequenceRef")
        sequences = [each for each in sequences if name_of(each) == sequence]
    return Selection(namespace, found, sequences, releases, rollouts, all_rollouts)


def _ids(obj: Json) -> list[str]:
    """Return the object's name and, for a sequence, each form of its GKE id."""
    if obj["kind"] != SEQUENCES.kind:
        return [name_of(obj)]
    project = obj["spec"].get("project") or obj["metadata"]["namespace"]
    short = obj["spec"].get("rolloutSequenceId") or name_of(obj)
    full = f"projects/{project}/locations/global/rolloutSequences/{short}"
    return [name_of(obj), short, f"{project}/{short}", full]


def _find(objects: Sequence[Json], namespace: str, target: str) -> Json:
    prefix, slash, name = target.partition("/")
    kind = find_kind(prefix) if slash else None
    of_kind = [obj for obj in objects if kind and obj["kind"] == kind.kind]
    found = [obj for obj in of_kind if name_of(obj) == name]
    found = found or [obj for obj in objects if target in _ids(obj)]
    if len(found) == 1:
        return found[0]
    if found:
        raise Refused(f"{target} is ambiguous; name one of", (str(key_of(o)) for o in found))
    if kind in (ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT) and kind:
        wanted, hint = f"{kind.kind}/{name}", suggest(name, map(name_of, of_kind))
    else:
        wanted = f"FleetRelease, Rollout or RolloutSequence {target!r}"
        hint = suggest(target, (each for o in objects for each in (*_ids(o), str(key_of(o)))))
    raise ObjectNotFound(f"there is no {wanted} in namespace {namespace}{hint}")


class RolloutWaiter:
    """Follows the rollouts that are newest at the start, so later commits cannot prolong the wait.

    Its attributes hold the last state that it read, also after a timeout has cancelled `run`.
    """

    def __init__(self, selection: Selection, *, follow_successors: bool = True) -> None:
        self.selection, self._follow_successors = selection, follow_successors
        self.rollouts: list[Json] = []
        self._stalled: list[Json] = []
        """Releases whose newest spec cannot become a rollout."""
        self._chosen = False

    @property
    def failures(self) -> list[Json]:
        """The rollouts that did not complete, and the releases that could start none."""
        return [*self._incomplete(), *self._stalled]

    async def run(self, client: KubeClient, on_progress: Callable[[Json], None]) -> None:
        pause, errors = _FIRST_PAUSE, 0
        while not self._update():
            for obj in self.rollouts or self.selection.releases:
                on_progress(obj)
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, _LONGEST_PAUSE)
            try:
                self.selection, errors = await self.selection.refreshed(client), 0
            except Unreachable:
                if (errors := errors + 1) >= _MAX_CONNECTION_ERRORS:
                    raise

    def _update(self) -> bool:
        """Take the rollouts' new versions from the selection. Return whether all have ended."""
        if not self._chosen:
            self._choose()
        by_name = {name_of(each): each for each in self.selection.all_rollouts}
        if gone := [name for name in map(name_of, self.rollouts) if name not in by_name]:
            raise ObjectNotFound(f"Rollout/{gone[0]} was deleted")
        self.rollouts = [by_name[name_of(each)] for each in self.rollouts]
        if self._follow_successors:
            self.rollouts = list(map(self.selection.successor, self.rollouts))
        return self._chosen and all(map(_has_ended, self.rollouts))

    def _choose(self) -> None:
        """Choose the rollouts. This is final once the operator has seen each release's spec."""
        releases = [] if self.selection.kind == "Rollout" else self.selection.releases
        newest = self.selection.newest()
        # Upgrades of two minors are independent, so the newest does not stand for the others.
        self.rollouts = [
            r for r in self.selection.rollouts if r in newest or (is_upgrade(r) and is_active(r))
        ]
        started = {ref_of(each, "releaseRef") for each in self.rollouts}
        incomplete = {ref_of(each, "releaseRef") for each in self._incomplete()}
        stalled = (each for each in releases if View(each).state == "Stalled")
        self._stalled = [each for each in stalled if name_of(each) not in incomplete]
        self._chosen = all(
            is_current(each) and (name_of(each) in started or each in self._stalled)
            for each in releases
        )

    def _incomplete(self) -> list[Json]:
        return [each for each in self.rollouts if View(each).status.get("state") != "COMPLETED"]


def _has_ended(rollout: Json) -> bool:
    undo_is_pending = rollout["spec"].get("undo") and not is_current(rollout)
    return not (is_active(rollout) or is_moving(rollout) or undo_is_pending)
