"""Follows what an object waits for down to the root cause, and suggests a fix.

It follows `status.blockedBy`. If that is empty and there is no `status.phase`, because the kind has
none or an earlier release wrote the status, it follows the references that the spec declares.
"""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from sealane.api.fleet_release import child_name
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.references import Role, outputs_of
from sealane.api.view import View, is_current, is_deleting
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.registry import DEPLOYABLES, references_of
from sealane.service.display import notices_of, summarize, upgrades_blocked
from sealane.service.objects import RESOURCES, followed_source, release_of
from sealane.service.queries.hints import freeze_hint, hint_for, waiver_hint
from sealane.service.rollouts.objects import (
    blocking_cluster,
    is_active,
    ref_of,
    sort_key,
)

Objects = Mapping[Key, Json]
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_OUTPUT_KINDS = ("ConfigMap", "Secret")
# A Rollout that waits for one of these is the root cause itself, whatever its clusters' health.
_ROOT_CAUSE_WAITS = {
    *("Approval", "Soak", "Maintenance", "EmptyStage"),
    *("HeldBack", "Preflight", "Versions"),
}
# The reasons of a Stalled object that point to another object, and not to its own spec.
_STALLED_BY_OTHERS = {"SourceUnavailable", "ArtifactFailed", "RolloutFailed", "RolloutCancelled"}
# These involve another object, but would remain if that object were healthy.
_OWN_CAUSES = ("DependencyCycle", "OwnershipConflict")


@dataclass(frozen=True)
class ChainStep:
    key: Key
    text: str


@dataclass(frozen=True)
class Explanation:
    steps: list[ChainStep]
    """From the object that was asked about to the root cause."""
    hint: str
    """What the user can do. Commands in it are between backticks."""


async def diagnose(client: KubeClient, objects: list[Json]) -> tuple[list[Explanation], list[str]]:
    """Explain each object. Also return the errors for objects on the way that cannot be read."""
    lazy = _LazyObjects(client, objects)
    return [await lazy.explain(key_of(obj)) for obj in objects], sorted(lazy.errors)


def explain(objects: Objects, key: Key) -> Explanation:
    chain = [key]
    while True:
        missing = False
        for cause in _causes(objects, View(objects[chain[-1]])):
            if cause not in objects:
                missing |= cause.kind in RESOURCES or cause.kind in _OUTPUT_KINDS
            elif cause not in chain and _is_unhealthy(objects[cause]):
                chain.append(cause)
                break
        else:
            steps = [ChainStep(each, _describe(objects[each])) for each in chain]
            last = objects[chain[-1]]
            hint = freeze_hint(objects, last) or hint_for(last, reference_missing=missing)
            waivers = (waiver_hint(objects[each]) for each in chain)
            return Explanation(steps, " ".join(filter(None, [hint, *waivers])))


def inputs_of(obj: Json) -> list[Key]:
    """Return every object that the spec refers to, except those that it writes."""
    return [each.key for each in references_of(obj) if each.role is not Role.OUTPUT]


def _is_unhealthy(obj: Json) -> bool:
    view = View(obj)
    return view.status.get("state") != "COMPLETED" if obj["kind"] == "Rollout" else not view.ready


def _describe(obj: Json) -> str:
    view = View(obj)
    if view.state == "Suspended":
        return "is suspended" + (", so it cannot be deleted" if is_deleting(obj) else "")
    if not is_current(obj):
        return "has not been reconciled since it was last changed"
    if view.ready and (notices := notices_of(obj)):
        return f"is Ready, but {'; '.join(notices)}"
    if view.ready and (drifted := view.true_condition(DRIFTED)):
        return f"is Ready, but has drifted: {drifted['message']}"
    if view.ready and (blocked := upgrades_blocked(obj)):
        return f"is Ready, but its upgrades are blocked: {blocked}"
    shown = summarize(obj) if obj["kind"] in ("Rollout", "FleetRelease") else view
    return f"is {shown.state}: {shown.message}".removesuffix(": ")


def _causes(objects: Objects, view: View) -> Iterator[Key]:
    """Yield the objects that could be holding this one up, the likeliest first."""
    obj = view.obj
    if view.state == "Suspended" or not is_current(obj) or view.reason in _OWN_CAUSES:
        return
    if obj["kind"] == "Rollout":
        yield from _rollout_causes(objects, view)
    elif view.ready:
        # If its source is failing, it is Ready at what may be an old revision.
        yield from filter(None, [followed_source(obj)])
    elif view.reason == "DependentsRemain" and view.blocked_by:
        # A dependent's own trouble matters only if it holds up that dependent's deletion.
        dependent = objects.get(view.blocked_by)
        yield from [view.blocked_by] if dependent and is_deleting(dependent) else []
    elif not view.blocking_plan:
        if blocker := view.blocked_by:
            yield from (*_output_writers(objects, [blocker]), blocker)
        elif "phase" not in view.status:
            yield from _declared_causes(objects, view)
        if obj["kind"] == "Cluster":
            yield from (key for key in inputs_of(obj) if key.kind in DEPLOYABLES)
        elif view.state != "Stalled":
            yield from (key for key in inputs_of(obj) if key.kind == "Cluster")


def _declared_causes(objects: Objects, view: View) -> Iterator[Key]:
    """Yield the likely causes for an object whose status does not name one."""
    if view.state == "Stalled" and view.reason not in _STALLED_BY_OTHERS:
        return
    if view.obj["kind"] == "FleetRelease":
        key = key_of(view.obj)
        if latest := view.status.get("latestRollout"):
            yield Key("Rollout", key.namespace, latest)
        yield from _children(objects, key)
    elif view.state in ("Running", "Deleting") or (
        view.phase.failed and view.status.get("failures")
    ):
        return  # Its own run is in progress, or has failed.
    roles = {Role.SOURCE, Role.DEPENDENCY} if view.state == "Waiting" else {Role.SOURCE}
    if view.reason != "DependentsRemain":
        yield from (each.key for each in references_of(view.obj) if each.role in roles)
        yield from _output_writers(objects, inputs_of(view.obj))


def _rollout_causes(objects: Objects, view: View) -> Iterator[Key]:
    rollout, namespace = view.obj, key_of(view.obj).namespace
    reason = view.status.get("waitingFor", {}).get("reason", "")
    ended = not reason and view.status.get("state") in ("COMPLETED", "CANCELLED")
    if ended or reason in _ROOT_CAUSE_WAITS:
        return
    if reason != "RollbackApproval":  # The failure that began a rollback is not what holds it.
        yield from filter(None, [view.blocked_by])
    release = Key("FleetRelease", namespace, ref_of(rollout, "releaseRef"))
    frozen = rollout["spec"].get("frozen", {})
    if reason == "Paused":
        yield from [] if rollout["spec"].get("paused") else [release]
    elif reason == "Sequence":
        yield Key("RolloutSequence", namespace, ref_of(rollout, "sequenceRef"))
    elif reason == "Dependency":
        yield from (release._replace(name=name) for name in frozen.get("requires", ()))
    elif reason in ("EarlierRollout", "EarlierUpgrade", "Skew"):
        yield from [] if view.blocked_by else _earlier_rollouts(objects, rollout)
    elif name := blocking_cluster(rollout):
        cluster = Key("Cluster", namespace, name)
        if frozen:
            yield Key(frozen["template"]["kind"], namespace, child_name(release.name, name))
        yield cluster
        if not release.name and cluster in objects:
            yield from (key for key in inputs_of(objects[cluster]) if key.kind in DEPLOYABLES)
    elif reason == "Cluster" and release.name:
        yield from _children(objects, release)


def _earlier_rollouts(objects: Objects, rollout: Json) -> list[Key]:
    """Return the active Rollouts of the same release, or upgrades of the same sequence."""
    key, number = key_of(rollout), rollout["spec"].get("number", 0)
    earlier = [
        each
        for each in _in_namespace(objects, key.namespace)
        if each["kind"] == key.kind and is_active(each) and each["spec"].get("number", 0) < number
        if all(ref_of(each, ref) == ref_of(rollout, ref) for ref in ("releaseRef", "sequenceRef"))
    ]
    return [key_of(each) for each in sorted(earlier, key=sort_key, reverse=True)]


def _children(objects: Objects, release: Key) -> list[Key]:
    found = (obj for obj in _in_namespace(objects, release.namespace) if obj["kind"] in DEPLOYABLES)
    return sorted(key_of(obj) for obj in found if release_of(obj) == release.name)


def _output_writers(objects: Objects, keys: Iterable[Key]) -> Iterator[Key]:
    """Yield the deployables that write their outputs to any of these objects."""
    for key in (each for each in keys if each.kind in _OUTPUT_KINDS):
        yield from (
            key_of(o) for o in _in_namespace(objects, key.namespace) if key in outputs_of(o)
        )


def _in_namespace(objects: Objects, namespace: str) -> Iterator[Json]:
    return (objects[key] for key in objects if key.namespace == namespace)


class _LazyObjects(Mapping[Key, Json]):
    """Records which objects `explain` looks up, reads those, and repeats until none is lacking.

    So `why` reads only the objects on the path, and the size of the fleet costs nothing.
    """

    def __init__(self, client: KubeClient, objects: list[Json]) -> None:
        self._client, self._known = client, {key_of(obj): obj for obj in objects}
        self._wanted: set[Key] = set()
        """A key with no name stands for every object of its kind."""
        self._requested: set[Key] = set()
        self._namespace = ""
        self.errors: set[str] = set()

    def __getitem__(self, key: Key) -> Json:
        if key not in self._known and key.kind in RESOURCES and _NAME.fullmatch(key.name):
            self._wanted.add(key)
        return self._known[key]

    def __iter__(self) -> Iterator[Key]:
        self._wanted |= {Key(kind, self._namespace, "") for kind in (*DEPLOYABLES, "Rollout")}
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    async def explain(self, key: Key) -> Explanation:
        self._namespace = key.namespace
        while True:
            explanation = explain(self, key)
            if not (unread := self._wanted - self._requested):
                return explanation
            self._requested |= unread
            await asyncio.gather(*map(self._read, unread))

    async def _read(self, key: Key) -> None:
        try:
            if key.name:
                found = [await self._client.get(RESOURCES[key.kind], *key[1:])]
            else:
                found = await self._client.list(RESOURCES[key.kind], key.namespace)
            self._known |= {key_of(obj): obj for obj in found}
        except ApiError as error:
            self.errors |= set() if isinstance(error, NotFound) else {error.message}
