"""Reads the state of a sequence's add-ons from the cached objects. No I/O."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.rollout_sequence import Addon
from sealane.api.view import Phase, View, is_deleting
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.fleet.index import FleetIndex
from sealane.fleet.sequences.assignment import Assignment
from sealane.fleet.upgrades.addon_minor import written_minor
from sealane.fleet.upgrades.addons import AddonState
from sealane.fleet.upgrades.versions import Minor, read_version


def observe_addons(
    index: FleetIndex, sequence: Json, assignment: Assignment, now: float
) -> dict[str, list[AddonState]]:
    """Return them by cluster. An add-on is left out where its release's selector does not match."""
    found: dict[str, list[AddonState]] = {}
    for addon in assignment.spec.addons:
        for cluster, state in _observe(index, key_of(sequence), assignment, addon, now):
            found.setdefault(cluster, []).append(state)
    return found


def minors(texts: Iterable[str]) -> frozenset[Minor]:
    return frozenset(each.minor for each in map(read_version, texts) if each)


def _observe(
    index: FleetIndex, sequence: Key, assignment: Assignment, addon: Addon, now: float
) -> Iterator[tuple[str, AddonState]]:
    key = Key("FleetRelease", sequence.namespace, addon.name)
    common, release = AddonState(key, minors(addon.values)), index.get(key)
    try:
        if release is None or is_deleting(release):
            raise TerminalError("there is no such FleetRelease; create it, or correct spec.addons")
        spec = index.release(release)
        if spec.sequence_ref.name != sequence.name:
            raise TerminalError("it belongs to another sequence; correct its spec.sequenceRef")
        placed = assignment.narrowed(spec.cluster_selector)
    except TerminalError as error:
        broken = replace(common, problem=f"cannot be used: {error.message}")
        yield from ((view.name, broken) for view, _ in assignment.placed)
        return
    rollouts = index.frozen_rollouts(release)
    frozen = {each.spec.number: minors(each.frozen.minor_values) for each in rollouts}
    waits = (each.status.waiting_for for each in rollouts)
    halted = View(release).phase is Phase.STALLED or any(w and w.needs_person for w in waits)
    held_back = {each.cluster for rollout in rollouts[-1:] for each in rollout.status.held_back}
    problem = "is suspended; unset its spec.suspend" if spec.suspend else ""
    for view, _ in placed:
        state = replace(common, problem=problem, halted=halted or view.name in held_back)
        if obj := index.children(release).get(view.name):
            child = index.child(obj).at(now)
            own = frozen.get(child.number, frozenset())
            state = replace(state, child=child, frozen=own, minor=written_minor(obj))
        yield view.name, state
