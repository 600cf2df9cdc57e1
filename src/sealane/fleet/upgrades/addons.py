"""What a cluster's add-ons mean for its upgrade: control plane, then add-ons, then nodes."""

from collections.abc import Iterable
from dataclasses import dataclass

from sealane.base.key import Key
from sealane.fleet.planner.model import HEALTHY, Blocker, ChildPhase, ClusterProgress
from sealane.fleet.upgrades.versions import Minor


@dataclass(frozen=True)
class AddonState:
    """One of a sequence's `addons`, on one cluster."""

    release: Key
    listed: frozenset[Minor]
    """The minors that the sequence has values for. If none, the child need only be Ready."""
    child: ClusterProgress | None = None
    frozen: frozenset[Minor] = frozenset()
    """The minors that the child's rollout has values for."""
    minor: Minor | None = None
    """The minor whose values the child has."""
    problem: str = ""
    """Why it cannot change until a user acts."""
    halted: bool = False
    """Its release brings nothing more until a user acts."""


def why_unprepared(addons: Iterable[AddonState], minor: Minor) -> Blocker | None:
    """Return what would keep an add-on from following a control plane to this minor."""
    found = filter(None, (_unprepared(each, minor) for each in addons))
    return max(found, key=lambda each: each.needs_user, default=None)


def unready(addons: Iterable[AddonState], minor: Minor) -> ClusterProgress | None:
    """Return the state of an add-on that is not Ready at this minor.

    A failed add-on counts as in progress, so that a fix has until the deadline to arrive. One that
    needs a user comes first, since the others may be waiting for it.
    """
    found = filter(None, (_unready(each, minor) for each in addons))
    return max(found, key=lambda e: (e.needs_user, e.phase is ChildPhase.PROGRESSING), default=None)


def _unprepared(addon: AddonState, minor: Minor) -> Blocker | None:
    name, child, needs_user = addon.release.name, addon.child, True
    if addon.problem:
        why = addon.problem
    elif addon.listed and minor not in addon.listed:
        why = f"has no values for {minor}; add them to the sequence's spec.addons"
    elif child and child.suspended:
        why = f"has a suspended child, {child.object}; resume it"
    elif child is None or (addon.listed and minor not in addon.frozen):
        what = f"its values for {minor}" if child else "a child"
        why, needs_user = f"has yet to bring {what} here; see {addon.release}", addon.halted
    else:
        return None
    return Blocker("Addons", f"add-on {name} {why}", needs_user, object=addon.release)


def _unready(addon: AddonState, minor: Minor) -> ClusterProgress | None:
    child, moved = addon.child, not addon.listed or addon.minor == minor
    if child and moved and child.phase in HEALTHY:
        return None
    if not (child and moved and not child.suspended) and (held := _unprepared(addon, minor)):
        return ClusterProgress(
            0, ChildPhase.HELD, message=held.message, needs_user=held.needs_user, object=held.object
        )
    assert child
    state = f"is not Ready: {child.message}" if moved else f"has yet to take its values for {minor}"
    waits = moved and child.phase is ChildPhase.HELD
    return ClusterProgress(
        0,
        ChildPhase.HELD if waits else ChildPhase.PROGRESSING,
        message=f"add-on {addon.release.name} {state}",
        needs_user=moved and (child.needs_user or child.phase is ChildPhase.FAILED),
        object=child.object,
    )
