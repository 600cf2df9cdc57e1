"""Follows what an object waits for down to the root cause, from the objects alone.

A message may quote a program or a commit, so it only chooses among objects and cures. No command
is ever copied from one.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sealane.api import references
from sealane.api.fleet_release import child_name
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.references import Role
from sealane.api.view import View, is_current, is_deleting
from sealane.base.key import Key, key_of
from sealane.registry import DEPLOYABLES, references_of
from sealane.service.hints import NAME, NAMED_CLUSTER, cluster_of, cure_of

Objects = Mapping[Key, Json]
_NAMED = re.compile(rf"\b([A-Z][A-Za-z]+)[/ ](?=({NAME}))")
_EARLIER = re.compile(rf"({NAME}) (?:must leave|must pass|is FAILED|is CANCELLED)")
_VALUES = ("ConfigMap", "Secret")
# A rollout that waits for one of these is its own cause, however its clusters are.
_GATES = {"Approval", "Soak", "Maintenance", "EmptyStage", "HeldBack", "Preflight", "Versions"}


@dataclass(frozen=True)
class Step:
    key: Key
    text: str


@dataclass
class Explanation:
    steps: list[Step] = field(default_factory=list)
    """From the object that was asked about to the one at the root."""
    cure: str = ""
    """Commands in it stand between backticks."""


def explain(objects: Objects, key: Key) -> Explanation:
    found, seen = Explanation(), {key}
    while True:
        obj = objects[key]
        found.steps.append(Step(key, _state(obj)))
        causes = (c for c in _causes(objects, obj) if c not in seen and c in objects)
        if (cause := next((c for c in causes if _is_unwell(objects[c])), None)) is None:
            found.cure = cure_of(obj)
            return found
        seen.add(key := cause)


def needs(obj: Json) -> Iterator[Key]:
    """What an object names. A Secret or ConfigMap is given as it is, and may be an output."""
    return (each.key for each in references_of(obj) if each.role is not Role.OUTPUT)


def source_of(obj: Json) -> Key | None:
    """The source whose newest revision it follows, if it does."""
    spec = (_as_child(obj) if obj["kind"] == "FleetRelease" else obj).get("spec") or {}
    ref = spec.get("sourceRef") or _flux_ref(spec)
    if spec.get("pinnedRevision") or not isinstance(ref, dict) or "name" not in ref:
        return None
    where = ref.get("namespace") or key_of(obj).namespace
    return Key(str(ref.get("kind")), str(where), str(ref["name"]))


def _flux_ref(spec: Json) -> object:
    source = spec.get("fluxSource")
    return source.get("sourceRef") if isinstance(source, dict) else None


def _as_child(release: Json) -> Json:
    template: Json = release["spec"]["template"]
    return template | {"metadata": release["metadata"]}


def _is_unwell(obj: Json) -> bool:
    if obj["kind"] == "Rollout":
        return (obj.get("status") or {}).get("state") != "COMPLETED"
    return not View(obj).ready


def _state(obj: Json) -> str:
    summary, status = View(obj), obj.get("status") or {}
    if summary.state == "Suspended":
        return "is suspended" + (", so it cannot be deleted" if is_deleting(obj) else "")
    if not is_current(obj):
        return "has not been looked at since it was last changed"
    if summary.ready and (drifted := View(obj).is_true(DRIFTED)):
        return f"is Ready, but has drifted: {drifted['message']}"
    if summary.ready and (blocked := View(obj).is_true("UpgradesBlocked")):
        return f"is Ready, but its upgrades are blocked: {blocked['message']}"
    state, message = summary.state, summary.message
    if obj["kind"] == "Rollout":
        parts = status.get("message"), status.get("rollback", {}).get("message")
        state, message = status.get("state", state), "; ".join(filter(None, parts)) or message
    return f"is {state.title()}: {message}".removesuffix(": ")


def _causes(objects: Objects, obj: Json) -> Iterator[Key]:
    """The likeliest first. One that is unwell but holds nothing up is not among them."""
    summary, (kind, namespace, name) = View(obj), key_of(obj)
    status, reason = obj.get("status") or {}, View(obj).reason
    if summary.state == "Suspended" or not is_current(obj) or reason == "DependencyCycle":
        return
    if kind == "Rollout":
        yield from _of_rollout(objects, obj)
        return
    if summary.ready:
        # It is Ready at the last revision that its source could offer.
        yield from filter(None, [source_of(obj)])
        return
    if status.get("plan", {}).get("waiting"):
        return
    if kind == "FleetRelease":
        yield Key("Rollout", namespace, summary.message.partition(":")[0])
        if cluster := NAMED_CLUSTER.match(summary.message):
            yield Key(obj["spec"]["template"]["kind"], namespace, child_name(name, cluster[1]))
            yield Key("Cluster", namespace, cluster[1])
    declared = {(need.kind, need.name): need for need in needs(obj)}
    for named in _NAMED.findall(summary.message):
        need = declared.get(named)
        if need and need.kind in _VALUES:
            yield from _writers(objects, need)
        elif need or (summary.state == "Waiting" and named[0] in DEPLOYABLES):
            yield need or Key(named[0], namespace, named[1])
    if kind == "Cluster":
        yield from (need for need in declared.values() if need.kind in DEPLOYABLES)
    elif summary.state != "Stalled":
        yield from (need for need in declared.values() if need.kind == "Cluster")


def _of_rollout(objects: Objects, obj: Json) -> Iterator[Key]:
    namespace, spec, status = key_of(obj).namespace, obj["spec"], obj.get("status") or {}
    wait, release = status.get("waitingFor", {}), spec.get("releaseRef", {}).get("name", "")
    reason, message = wait.get("reason", ""), wait.get("message") or status.get("message", "")
    cluster = cluster_of(status)
    if reason in _GATES or (not reason and status.get("state") in ("COMPLETED", "CANCELLED")):
        return
    if reason == "Paused":
        yield from [] if spec.get("paused") else [Key("FleetRelease", namespace, release)]
    elif reason in ("EarlierRollout", "EarlierUpgrade", "Skew"):
        yield from (Key("Rollout", namespace, each) for each in _EARLIER.findall(message))
    elif reason == "Sequence":
        yield Key("RolloutSequence", namespace, spec.get("sequenceRef", {}).get("name", ""))
    elif reason == "Dependency":
        for kind, other in _NAMED.findall(message):
            if kind == "FleetRelease" or kind in DEPLOYABLES:
                yield Key(kind, namespace, other)
    elif release:
        kind = spec.get("frozen", {}).get("template", {}).get("kind", "")
        yield Key(kind, namespace, child_name(release, cluster))
        yield Key("Cluster", namespace, cluster)
    else:
        named = (each for each in _NAMED.findall(message) if each[0] in DEPLOYABLES)
        yield from (Key(kind, namespace, name) for kind, name in named)
        yield (member := Key("Cluster", namespace, cluster))
        if member in objects:
            yield from (need for need in needs(objects[member]) if need.kind in DEPLOYABLES)


def _writers(objects: Objects, value: Key) -> Iterator[Key]:
    near = (key for key in objects if key.namespace == value.namespace)
    return (key for key in near if value in references.outputs_of(objects[key]))
