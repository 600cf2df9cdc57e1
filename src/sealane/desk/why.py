"""Follows what an object waits for down to the root cause, from the objects alone."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sealane.api import references
from sealane.api.fleet_release import RELEASE_LABEL, child_name
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.summary import is_current, is_deleting, summarize, true_condition
from sealane.kube.resources import Key, key_of

Objects = Mapping[Key, Json]
_NAMED = re.compile(r"\b([A-Z][A-Za-z]+)/([a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)")
_CLUSTER = re.compile(r"\bcluster ([a-z0-9](?:[-a-z0-9.]*[a-z0-9])?)")
_COMMAND = re.compile(r"`((?:sealane|kubectl|pulumi) [^`]+)`")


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
        if (cause := next((c for c in causes if not _is_well(objects[c])), None)) is None:
            found.cure = _cure(obj)
            return found
        seen.add(key := cause)


def needs(obj: Json) -> Iterator[Key]:
    """What an object names. A Secret or ConfigMap is given as it is, and may be an output."""
    kind, namespace, _ = key_of(obj)
    spec = obj.get("spec") or {}
    if kind == "FleetRelease":
        yield from needs(obj | spec["template"] | {"metadata": obj["metadata"]})
    for name, other in _FIELDS.items():
        value = spec.get(name) or []
        for ref in value if isinstance(value, list) else [value]:
            if isinstance(ref, dict) and isinstance(ref.get("name"), str):
                where = str(ref.get("namespace") or namespace)
                yield Key(str(other or ref.get("kind") or kind), where, ref["name"])
    yield from (Key(other, namespace, name) for other, name in references.reads(obj))


_FIELDS = {
    "clusterRef": "Cluster",
    "programRef": "Program",
    "sequenceRef": "RolloutSequence",
    "releaseRef": "FleetRelease",
    **dict.fromkeys(("sourceRef", "provisionedBy", "dependsOn", "prerequisites"), ""),
}


def _is_well(obj: Json) -> bool:
    return summarize(obj).ready


def _state(obj: Json) -> str:
    summary = summarize(obj)
    if summary.state == "Suspended":
        return "is suspended"
    if not is_current(obj):
        return "has not been looked at since it was last changed"
    if summary.ready and (drifted := true_condition(obj, DRIFTED)):
        return f"is Ready, but has drifted: {drifted['message']}"
    state = (obj.get("status") or {}).get("state", summary.state)
    return f"is {state.title()}: {summary.message}"


def _causes(objects: Objects, obj: Json) -> Iterator[Key]:
    """The likeliest first. An object whose own run has failed is its own cause."""
    summary, (kind, namespace, name) = summarize(obj), key_of(obj)
    if summary.state in ("Ready", "Suspended") or not is_current(obj):
        return
    status = obj.get("status") or {}
    if kind == "Rollout":
        yield from _of_rollout(obj)
        return
    if kind == "FleetRelease":
        yield Key("Rollout", namespace, summary.message.partition(":")[0])
        for cluster in _CLUSTER.findall(summary.message)[:1]:
            yield from _on_cluster(obj["spec"]["template"]["kind"], namespace, name, cluster)
    declared = list(needs(obj))
    for other, named in _NAMED.findall(summary.message):
        fitting = (need for need in declared if (need.kind, need.name) == (other, named))
        yield next(fitting, Key(other, namespace, named))
    ran = status.get("failures") or "run" in status
    for need in declared:
        if need.kind == "Cluster" or not (ran or status.get("plan")):
            yield _writer(objects, need) or need


def _of_rollout(obj: Json) -> Iterator[Key]:
    namespace, spec, status = key_of(obj).namespace, obj["spec"], obj.get("status") or {}
    wait, release = status.get("waitingFor", {}), spec.get("releaseRef", {}).get("name", "")
    message = wait.get("message") or status.get("message", "")
    if wait.get("reason") == "EarlierRollout":
        yield Key("Rollout", namespace, message.partition(" ")[0])
    elif wait.get("reason") == "Sequence":
        yield Key("RolloutSequence", namespace, spec.get("sequenceRef", {}).get("name", ""))
    elif wait.get("reason") == "Dependency":
        others = re.findall(r"FleetRelease ([-a-z0-9.]*[a-z0-9])", message)
        yield from (Key("FleetRelease", namespace, other) for other in others)
    yield from (Key(kind, namespace, name) for kind, name in _NAMED.findall(message))
    for cluster in _CLUSTER.findall(message)[:1] if wait.get("reason") != "Maintenance" else ():
        kind = spec.get("frozen", {}).get("template", {}).get("kind", "")
        yield from _on_cluster(kind, namespace, release, cluster)


def _on_cluster(kind: str, namespace: str, release: str, cluster: str) -> Iterator[Key]:
    yield Key(kind, namespace, child_name(release, cluster))
    yield Key("Cluster", namespace, cluster)


def _writer(objects: Objects, value: Key) -> Key | None:
    if value.kind not in ("ConfigMap", "Secret"):
        return None
    near = (key for key in objects if key.namespace == value.namespace)
    return next(
        (key for key in near if (value.kind, value.name) in references.writes(objects[key])), None
    )


def _cure(obj: Json) -> str:
    summary, key, status = summarize(obj), key_of(obj), obj.get("status") or {}
    at = f"{key} -n {key.namespace}"
    if summary.state == "Suspended":
        return f"Run `sealane resume {at}`."
    if not is_current(obj):
        return "If this lasts, no operator acts on it. Run `sealane doctor`."
    if summary.ready:
        return f"See what differs with `sealane diff {at}`." if true_condition(obj, DRIFTED) else ""
    if status.get("plan", {}).get("waiting"):
        return f"Run `sealane approve {at}`."
    if key.kind == "Rollout":
        return _rollout_cure(obj)
    if "pulumi cancel" in summary.message or status.get("pendingOperations"):
        return f"If nothing is at work on the stack, run `sealane unlock {at}`."
    if command := _COMMAND.search(summary.message):
        return f"Run `{command[1]}`."
    if "run" in status:
        return f"Follow it with `sealane logs -f {at}`, or stop it with `sealane cancel {at}`."
    if summary.state == "Running":
        return "" if is_deleting(obj) else f"Wait for it with `sealane get {at} --watch`."
    edit = f"`kubectl edit {key.kind.lower()}/{key.name} -n {key.namespace}`"
    if release := (obj["metadata"].get("labels") or {}).get(RELEASE_LABEL):
        return f"Read `sealane logs {at}`. Push a fix, or run `sealane rollout undo {release} -n {key.namespace}`."
    if status.get("failures"):
        return (
            f"Read `sealane logs {at}`. Push a fix, or mend the cause and run `sealane sync {at}`."
        )
    if summary.state in ("Stalled", "Waiting"):
        return f"Do as it says. Its spec is changed in your files, or with {edit}."
    return (
        f"It is tried again by itself. Once the cause is mended, `sealane sync {at}` tries at once."
    )


def _rollout_cure(obj: Json) -> str:
    (_, namespace, name), status = key_of(obj), obj.get("status") or {}
    wait, where = status.get("waitingFor", {}), f"-n {namespace}"
    release = obj["spec"].get("releaseRef", {}).get("name", "")
    if command := _COMMAND.search(status.get("message", "")):
        return f"Run `{command[1]} {where}`."
    if wait.get("reason") == "Soak":
        return f"Wait until {wait['until']}, or cut it short with `sealane rollout complete-stage {name} {where}`."
    if wait.get("reason") == "Maintenance" and release:
        hurry = (
            f"sealane rollout start {release} {where} --supersede --ignore-maintenance --reason ..."
        )
        return f"Wait for the opening. For an urgent fix, run `{hurry}`."
    if status.get("state") in ("FAILED", "CANCELLED") and release:
        return f"Push a fix, or try again with `sealane rollout start {release} {where}`."
    return f"Follow it with `sealane rollout status {name} {where} --wait`."
