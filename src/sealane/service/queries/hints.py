"""Suggests what a user can do about the root cause that `diagnose` has found.

Hints are built from typed fields. A message may quote a program's output or a commit, so no
command is ever copied from one.
"""

from collections.abc import Mapping

from sealane.api.audit import value_of
from sealane.api.fleet_release import DIFFERS_FROM_GIT
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.requests import FREEZE, FROZEN
from sealane.api.view import View, is_current
from sealane.base.key import Key, key_of
from sealane.kube.resources import group_of
from sealane.service.objects import RESOURCES, release_of
from sealane.service.rollouts.objects import (
    blocking_cluster,
    is_upgrade,
    ref_of,
    retry_command,
)

_THINGS_TO_CHECK = {
    "GitSource": "Check its URL, ref and credentials. ",
    "Cluster": "Check its kubeconfig, and that its API server is up. ",
}


def freeze_hint(objects: Mapping[Key, Json], obj: Json) -> str:
    """For a frozen sequence, or a Rollout that a freeze holds, say how to end or pass it."""
    key, urgent = key_of(obj), ""
    if View(obj).status.get("waitingFor", {}).get("reason") == "Maintenance":
        start = f"{retry_command(obj, key.namespace)} --supersede --ignore-maintenance"
        urgent = f" For an urgent fix, an approver runs `{start} --reason urgent`."
        key = Key("RolloutSequence", key.namespace, ref_of(obj, "sequenceRef"))
    sequence = objects.get(key)
    if not (sequence and View(sequence).ready):
        return ""
    if not (frozen := View(sequence).true_condition(FROZEN)):
        return ""
    if urgent and frozen["reason"] != "AllChanges" and not is_upgrade(obj):
        return ""
    end = f"removes the entry from spec.exclusions of {key}"
    if value_of(sequence, FREEZE):
        end = f"runs `sealane rollout unfreeze {key} -n {key.namespace}`"
    return f"Wait for the freeze to end. To end it now, an approver {end}.{urgent}"


def waiver_hint(obj: Json) -> str:
    """For a Rollout that waits for another release's change, say how to go ahead of it."""
    key, wait = key_of(obj), View(obj).status.get("waitingFor", {})
    other = wait.get("object", {})
    if wait.get("reason") != "Dependency" or other.get("kind") != "FleetRelease":
        return ""
    name, spec = other["name"], obj["spec"]
    pending = spec.get("frozen", {}).get("requires", {}).get(name)
    if not pending or name in spec.get("waivedDependencies", ()):
        return ""
    command = f"sealane rollout approve {key.name} -n {key.namespace} --waive-dependency {name}"
    return f"To let {key.name} go ahead of the change of {name}, an approver runs `{command}`."


def hint_for(obj: Json, *, reference_missing: bool) -> str:
    """`reference_missing` says that an object that this one waits for was not found."""
    view, key = View(obj), key_of(obj)
    target, resource = f"{key} -n {key.namespace}", RESOURCES[key.kind]
    # kubectl needs the group, because other projects have a Cluster and a Rollout too.
    qualified = f"{resource.plural}.{group_of(resource.api_version)}/{key.name}"
    edit = f"in your files or with `kubectl edit {qualified} -n {key.namespace}`"
    if view.state == "Suspended":
        return f"Run `sealane resume {target}`."
    if not is_current(obj):
        return "If this lasts, no operator is reconciling it. Run `sealane doctor`."
    if key.kind == "Rollout":
        return _rollout_hint(view)
    if view.ready and view.true_condition("UpgradesBlocked"):
        return f"Fix the problem in the message, {edit}."
    if view.blocking_plan or (view.ready and view.waiting_plan):
        return f"Run `sealane approve {target}`."
    if view.ready and view.true_condition(DIFFERS_FROM_GIT):
        start = f"`sealane rollout start {key.name} -n {key.namespace}`"
        return f"Make git say what the fleet should run, or give the fleet what git has by {start}."
    if view.ready and view.status.get("leftBehind"):
        destroy, dismiss = (f"`sealane left-behind {v} {target}`" for v in ("destroy", "dismiss"))
        return f"Remove what it left behind with {destroy}, or keep that with {dismiss}."
    if view.ready:
        hint = f"See the drift with `sealane diff {target}`. `sealane sync {target}` repairs it."
        return hint if view.true_condition(DRIFTED) else ""
    if "run" in view.status:
        return f"Follow it with `sealane logs -f {target}`, or run `sealane cancel {target}`."
    if view.status.get("obstructions"):
        return f"If no other process is working on it, run `sealane unlock {target}`."
    by_reason = {
        "TooManyLeftBehind": f"Destroy or dismiss one of `sealane left-behind {target}`.",
        "RunCancelled": f"Push a fix, or run it again with `sealane sync {target}`.",
        "RepairUndone": f"Stop the other writer. `sealane diff {target}` shows what it changes.",
        "DependencyCycle": f"Remove one of these dependencies, {edit}.",
        "DependentsRemain": "Delete the objects that depend on it, or remove their dependency.",
    }
    if view.reason in by_reason:
        return by_reason[view.reason]
    if view.reason == "ReferenceNotFound" or (view.state == "Waiting" and reference_missing):
        return f"Create the object that it needs if that is missing, or correct the name {edit}."
    if view.state not in ("Failed", "Stalled"):
        return f"Wait for it with `sealane get {target} --watch`."
    return _failure_hint(view, edit)


def _failure_hint(view: View, edit: str) -> str:
    key = key_of(view.obj)
    namespace = f"-n {key.namespace}"
    sync = f"`sealane sync {key} {namespace}`"
    read_logs = f"Read `sealane logs {key} {namespace}`. " if view.status.get("failures") else ""
    if release := release_of(view.obj):
        undo = f"`sealane rollout undo {release} {namespace}`"
        return f"{read_logs}Push a fix, retry with {sync}, or roll back with {undo}."
    if read_logs:
        return f"{read_logs}Push a fix, or fix the cause and run {sync}."
    if view.reason in ("RolloutFailed", "RolloutCancelled"):
        return f"Push a fix, or retry with `sealane rollout start {key.name} {namespace}`."
    if view.state == "Stalled":
        return f"It is not retried until it changes. Fix the problem in the message, {edit}."
    if key.kind in ("FleetRelease", "RolloutSequence"):
        return "Fix the problem in the message. Sealane retries automatically."
    return f"{_THINGS_TO_CHECK.get(key.kind, '')}Sealane retries it. To retry now, run {sync}."


def _rollout_hint(view: View) -> str:
    (_, namespace, name), status = key_of(view.obj), view.status
    wait, cluster = status.get("waitingFor", {}), blocking_cluster(view.obj) or "CLUSTER"
    reason, retry = wait.get("reason", ""), retry_command(view.obj, namespace)

    def command(verb: str, flags: str = "") -> str:
        return f"`sealane rollout {verb} {name} -n {namespace}{flags}`"

    stage = f" --stage {status['currentStage']}" if status.get("currentStage") else ""
    skip, follow = command("complete-stage", stage), command("status", " --wait")
    if status.get("stateReason") == "Superseded":
        return f"A later rollout carries its change. See `sealane rollout status -n {namespace}`."
    if not reason and status.get("state") == "COMPLETED":
        return ""
    if not reason and status.get("state") in ("FAILED", "CANCELLED"):
        return f"Push a fix, or fix the cause and retry with `{retry}`."
    if wait.get("check"):
        return f"Fix what the check measures, or leave the stage without it by {skip}."
    if reason == "Preflight" and wait.get("needsPerson"):
        return f"Move off those API versions, or run {command('approve', f' --waive {cluster}')}."
    if reason == "Cluster" and is_upgrade(view.obj):
        requirement = f"The provisioner of {cluster} must read ConfigMap {cluster}-versions."
        return f"{requirement} If it does, follow the upgrade with {follow}."
    urgent = f"{retry} --supersede --ignore-maintenance --reason urgent"
    by_reason = {
        "Approval": f"Run {command('approve', stage)}.",
        "RollbackApproval": f"Run `sealane approve rollout/{name} -n {namespace}`.",
        "Paused": f"Run {command('resume')}.",
        "Soak": f"Wait until {wait.get('until', 'the soak ends')}, or end it now with {skip}.",
        "Maintenance": f"Wait for the maintenance window. For an urgent fix, run `{urgent}`.",
        "EmptyStage": f"Add a cluster to the stage, or skip the stage with {skip}.",
    }
    if wait.get("needsPerson") and reason not in by_reason:
        return f"Do what the message says, or end the rollout with {command('cancel')}."
    return by_reason.get(reason, f"Follow it with {follow}.")
