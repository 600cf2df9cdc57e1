"""Follows what an object waits for down to the root cause, from the objects alone.

A message may quote a program or a commit, so it only chooses among objects and cures. No command
is ever copied from one.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sealane.api import references
from sealane.api.fleet_release import RELEASE_LABEL, child_name
from sealane.api.kinds import DEPLOYABLES, KINDS
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.summary import is_current, is_deleting, summarize, true_condition
from sealane.kube.resources import Key, key_of

Objects = Mapping[Key, Json]
_NAME = r"[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?"
_NAMED = re.compile(rf"\b([A-Z][A-Za-z]+)[/ ](?=({_NAME}))")
_CLUSTER = re.compile(rf"\bcluster ({_NAME})")
_EARLIER = re.compile(rf"({_NAME}) (?:must leave|must pass|is FAILED|is CANCELLED)")
_VALUES = ("ConfigMap", "Secret")
_FIELDS = {
    "clusterRef": "Cluster",
    "programRef": "Program",
    "sequenceRef": "RolloutSequence",
    "releaseRef": "FleetRelease",
    **dict.fromkeys(("sourceRef", "provisionedBy", "dependsOn", "prerequisites"), ""),
}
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
            found.cure = _cure(obj)
            return found
        seen.add(key := cause)


def needs(obj: Json) -> Iterator[Key]:
    """What an object names. A Secret or ConfigMap is given as it is, and may be an output."""
    kind, namespace, _ = key_of(obj)
    spec = obj.get("spec") or {}
    if kind == "FleetRelease":
        yield from needs(_as_child(obj))
    spec = {"sourceRef": _flux_ref(spec)} | spec
    for name, other in _FIELDS.items():
        value = spec.get(name) or []
        for ref in value if isinstance(value, list) else [value]:
            if isinstance(ref, dict) and isinstance(ref.get("name"), str):
                where = str(ref.get("namespace") or namespace)
                yield Key(str(other or ref.get("kind") or kind), where, ref["name"])
    yield from (Key(other, namespace, name) for other, name in references.reads(obj))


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
    return not summarize(obj).ready


def _reason(obj: Json) -> str:
    flag = true_condition(obj, "Stalled") or true_condition(obj, "Reconciling") or {}
    return str(flag.get("reason", ""))


def _state(obj: Json) -> str:
    summary, status = summarize(obj), obj.get("status") or {}
    if summary.state == "Suspended":
        return "is suspended" + (", so it cannot be deleted" if is_deleting(obj) else "")
    if not is_current(obj):
        return "has not been looked at since it was last changed"
    if summary.ready and (drifted := true_condition(obj, DRIFTED)):
        return f"is Ready, but has drifted: {drifted['message']}"
    if summary.ready and (blocked := true_condition(obj, "UpgradesBlocked")):
        return f"is Ready, but its upgrades are blocked: {blocked['message']}"
    state, message = summary.state, summary.message
    if obj["kind"] == "Rollout":
        parts = status.get("message"), status.get("rollback", {}).get("message")
        state, message = status.get("state", state), "; ".join(filter(None, parts)) or message
    return f"is {state.title()}: {message}".removesuffix(": ")


def _causes(objects: Objects, obj: Json) -> Iterator[Key]:
    """The likeliest first. One that is unwell but holds nothing up is not among them."""
    summary, (kind, namespace, name) = summarize(obj), key_of(obj)
    status, reason = obj.get("status") or {}, _reason(obj)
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
        if cluster := _CLUSTER.match(summary.message):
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
    cluster = _cluster_of(status)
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


def _cluster_of(status: Json) -> str:
    """The first cluster that a rollout waits for, or failed on."""
    message = status.get("waitingFor", {}).get("message") or status.get("message", "")
    failures = (
        each["cluster"] for stage in status.get("stages", ()) for each in stage.get("failures", ())
    )
    named = _CLUSTER.search(message)
    return named[1] if named else str(next(failures, ""))


def _writers(objects: Objects, value: Key) -> Iterator[Key]:
    near = (key for key in objects if key.namespace == value.namespace)
    return (key for key in near if (value.kind, value.name) in references.writes(objects[key]))


def _cure(obj: Json) -> str:
    summary, key, status = summarize(obj), key_of(obj), obj.get("status") or {}
    at, reason = f"{key} -n {key.namespace}", _reason(obj)
    edit = f"in your files, or with `kubectl edit {_for_kubectl(obj)}`"
    if summary.state == "Suspended":
        return f"Run `sealane resume {at}`."
    if not is_current(obj):
        return "If this lasts, no operator acts on it. Run `sealane doctor`."
    if key.kind == "Rollout":
        return _rollout_cure(obj)
    if summary.ready:
        if true_condition(obj, "UpgradesBlocked"):
            return f"Mend what it names, {edit}."
        drifted = f"See what differs with `sealane diff {at}`. `sealane sync {at}` puts it back."
        return drifted if true_condition(obj, DRIFTED) else ""
    if status.get("plan", {}).get("waiting"):
        return f"Run `sealane approve {at}`."
    if "run" in status:
        return f"Follow it with `sealane logs -f {at}`, or stop it with `sealane cancel {at}`."
    if status.get("obstructions"):
        return f"If nothing else is at work on it, run `sealane unlock {at}`."
    if reason == "RunCancelled":
        return f"Push a fix, or run it again with `sealane sync {at}`."
    if reason == "DependencyCycle":
        return f"Remove one of these dependencies, {edit}."
    if reason == "DependentsRemain":
        return "Delete what depends on it, or remove the dependency there."
    if reason == "ReferenceNotFound" or (
        summary.state == "Waiting" and "does not exist" in summary.message
    ):
        return f"Create what is missing, or correct its name, {edit}."
    if summary.state in ("Running", "Deleting", "Waiting", "Pending"):
        return f"Wait for it with `sealane get {at} --watch`."
    return _fault_cure(obj, edit)


def _fault_cure(obj: Json, edit: str) -> str:
    key, status = key_of(obj), obj["status"]
    at, where = f"{key} -n {key.namespace}", f"-n {key.namespace}"
    read = f"Read `sealane logs {at}`. " if status.get("failures") else ""
    if release := (obj["metadata"].get("labels") or {}).get(RELEASE_LABEL):
        undo = f"sealane rollout undo {release} {where}"
        return f"{read}Push a fix, try again with `sealane sync {at}`, or go back with `{undo}`."
    if read:
        return f"{read}Push a fix, or mend the cause and run `sealane sync {at}`."
    if key.kind == "FleetRelease" and _reason(obj) in ("RolloutFailed", "RolloutCancelled"):
        return f"Push a fix, or try again with `sealane rollout start {key.name} {where}`."
    if summarize(obj).state == "Stalled":
        return f"It waits for a change. Mend what it names, {edit}."
    if key.kind in ("FleetRelease", "RolloutSequence"):
        return "Mend what it names. It is tried again by itself."
    check = {
        "GitSource": "Check its URL, ref and login. ",
        "Cluster": "Check its kubeconfig, and that its API server is up. ",
    }.get(key.kind, "")
    return f"{check}It is tried again by itself, or at once by `sealane sync {at}`."


def _rollout_cure(obj: Json) -> str:
    (_, namespace, name), spec, status = key_of(obj), obj["spec"], obj["status"]
    wait, cluster = status.get("waitingFor", {}), _cluster_of(status)
    reason, again = wait.get("reason", ""), _start_again(obj)

    def order(verb: str, flags: str = "") -> str:
        return f"`sealane rollout {verb} {name} -n {namespace}{flags}`"

    stage = f" --stage {status['currentStage']}" if status.get("currentStage") else ""
    skip, follow = order("complete-stage", stage), order("status", " --wait")
    if status.get("stateReason") == "Superseded":
        return f"A later rollout carries its change. See `sealane rollout status -n {namespace}`."
    if not reason and status.get("state") in ("COMPLETED", "FAILED", "CANCELLED"):
        retry = f"Mend the cause, and push the fix or try again with `{again}`."
        return "" if status["state"] == "COMPLETED" else retry
    hurry = f"{again} --supersede --ignore-maintenance --reason urgent"
    cures = {
        "Approval": f"Run {order('approve', stage)}.",
        "Paused": f"Run {order('resume')}.",
        "Soak": f"Wait until {wait.get('until', 'it ends')}, or cut it short with {skip}.",
        "Maintenance": f"Wait for the window. For an urgent fix, run `{hurry}`.",
        "EmptyStage": f"Give the stage a cluster, or pass it with {skip}.",
    }
    if reason == "Cluster" and re.match(rf"cluster {_NAME}: check ", wait["message"]):
        return f"Mend what the check measures, or leave the stage without it by {skip}."
    if reason == "Preflight" and wait.get("needsPerson"):
        return f"Move off those API versions, or run {order('approve', f' --waive {cluster}')}."
    if reason == "Cluster" and "versionUpgrade" in spec:
        reads = f"What provisions {cluster} must read ConfigMap {cluster}-versions."
        return f"{reads} If it does, follow it with {follow}."
    if wait.get("needsPerson") and reason not in cures:
        return f"Do as it says, or end it with {order('cancel')}."
    return cures.get(reason, f"Follow it with {follow}.")


def _start_again(rollout: Json) -> str:
    spec, where = rollout["spec"], f"-n {key_of(rollout).namespace}"
    if upgrade := spec.get("versionUpgrade"):
        part = "--nodes" if upgrade["type"] == "TYPE_NODE_POOL" else "--control-plane"
        version = re.sub(r"[^-+.\w]", "", upgrade["desiredVersion"])
        return f"sealane rollout start {spec['sequenceRef']['name']} {where} {part} {version}"
    return f"sealane rollout start {spec['releaseRef']['name']} {where}"


def _for_kubectl(obj: Json) -> str:
    """With its group, since other projects have a Cluster and a Rollout too."""
    key = key_of(obj)
    kind = next(kind for kind in KINDS if kind.kind == key.kind)
    return f"{kind.crd_name}/{key.name} -n {key.namespace}"
