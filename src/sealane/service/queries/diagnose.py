"""Follows what an object waits for down to the root cause, and suggests a fix.

It follows `status.blockedBy`. If that is empty and there is no `status.phase`, because the kind has
none or an earlier release wrote the status, it follows the references that the spec declares.

Hints are built from typed fields. A message may quote a program's output or a commit, so no
command is ever copied from one.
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
from sealane.kube.resources import group_of
from sealane.registry import DEPLOYABLES, references_of
from sealane.service.display import notices_of, summarize, upgrades_blocked
from sealane.service.objects import RESOURCES, followed_source, release_of
from sealane.service.rollouts.objects import (
    blocking_cluster,
    is_active,
    is_upgrade,
    ref_of,
    retry_command,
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
_THINGS_TO_CHECK = {
    "GitSource": "Check its URL, ref and credentials. ",
    "Cluster": "Check its kubeconfig, and that its API server is up. ",
}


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
            return Explanation(steps, _hint(objects[chain[-1]], reference_missing=missing))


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
    shown = summarize(obj) if obj["kind"] == "Rollout" else view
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


def _hint(obj: Json, *, reference_missing: bool) -> str:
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
