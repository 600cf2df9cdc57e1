"""What a person can do about the object at the root of a wait. No command comes from a message."""

import re

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.view import View, is_current
from sealane.base.key import key_of
from sealane.registry import KINDS

NAME = r"[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?"
NAMED_CLUSTER = re.compile(rf"\bcluster ({NAME})")


def cluster_of(status: Json) -> str:
    """The first cluster that a rollout waits for, or failed on."""
    message = status.get("waitingFor", {}).get("message") or status.get("message", "")
    failures = (
        each["cluster"] for stage in status.get("stages", ()) for each in stage.get("failures", ())
    )
    named = NAMED_CLUSTER.search(message)
    return named[1] if named else str(next(failures, ""))


def cure_of(obj: Json) -> str:
    summary, key, status = View(obj), key_of(obj), obj.get("status") or {}
    at, reason = f"{key} -n {key.namespace}", View(obj).reason
    edit = f"in your files, or with `kubectl edit {_for_kubectl(obj)}`"
    if summary.state == "Suspended":
        return f"Run `sealane resume {at}`."
    if not is_current(obj):
        return "If this lasts, no operator acts on it. Run `sealane doctor`."
    if key.kind == "Rollout":
        return _rollout_cure(obj)
    if summary.ready:
        if View(obj).is_true("UpgradesBlocked"):
            return f"Mend what it names, {edit}."
        drifted = f"See what differs with `sealane diff {at}`. `sealane sync {at}` puts it back."
        return drifted if View(obj).is_true(DRIFTED) else ""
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
    if key.kind == "FleetRelease" and View(obj).reason in ("RolloutFailed", "RolloutCancelled"):
        return f"Push a fix, or try again with `sealane rollout start {key.name} {where}`."
    if View(obj).state == "Stalled":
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
    wait, cluster = status.get("waitingFor", {}), cluster_of(status)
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
    if reason == "Cluster" and re.match(rf"cluster {NAME}: check ", wait["message"]):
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
