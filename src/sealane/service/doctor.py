"""The checks of `sealane doctor`. They install nothing and change nothing."""

import asyncio
import shutil
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sealane.api.crds import APPLY_CRDS, crd, missing_fields
from sealane.api.kinds import PROGRAM, Kind
from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.base.text import count, some
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError
from sealane.kube.resources import CRDS, DEPLOYMENTS, PODS, Resource
from sealane.operator.crds import crd_problem
from sealane.operator.settings import Settings
from sealane.registry import CRD_KINDS, GATED, KINDS
from sealane.runtime.lease import LEASES
from sealane.service.job_check import FIX, job_warnings
from sealane.tools.toolbox import TOOL_NAMES, NotInstalled, Toolbox

Result = Literal["ok", "warning", "failed"]
_TIMEOUT_SECONDS = 15
_APPLY = f"run {APPLY_CRDS}"
_PART_OF = "app.kubernetes.io/part-of"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# Each right's name, the verbs that it needs, and the ClusterRole that grants it.
_RIGHTS = (
    ("read", ("list", "watch"), "sealane-viewer"),
    ("change", ("create", "patch"), "sealane-editor"),
    ("approve", ("approve",), "sealane-approver"),
)
_INSTALLED = "app.kubernetes.io/name=sealane,sealane.dev/installed-in"
_OPERATOR_LABELS = "app.kubernetes.io/name=sealane,app.kubernetes.io/component=operator"
_UNOBSERVED_SECONDS = 60
_CLOCK_SKEW_SECONDS = 30
_READ_LOG = "read the operator's log"


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    message: str
    fix: str = ""


async def check_tools() -> list[Finding]:
    """Check which of the programs that Sealane runs are installed on this machine."""
    toolbox, git = Toolbox(install=False), shutil.which("git")
    return [
        Finding("git", "ok", git) if git else Finding("git", "failed", "not on PATH", "install it"),
        *await asyncio.gather(*(_check_tool(toolbox, name) for name in TOOL_NAMES)),
    ]


async def check_cluster(
    client: KubeClient, namespace: str, *, all_namespaces: bool, is_local: bool
) -> list[Finding]:
    """Check the hub. `is_local` says that it belongs to `sealane up`, which has no pod or Lease.

    This raises if the cluster cannot be reached, or rejects the caller's credentials.
    """
    client, now = client.view(timeout=_TIMEOUT_SECONDS), time.time()
    version = (await client.request("GET", "/version")).get("gitVersion", "")
    await client.request("GET", "/api")  # Unlike /version, this needs valid credentials.
    findings = [Finding("cluster", "ok", f"{client.connection.server}, {version}")]
    findings += await _run("crds", check_crds(client))
    findings += await _run("rights", check_rights(client, namespace))
    operator = await _run("operator", check_operator(client, now))
    if is_local and [(each.check, each.result) for each in operator] == [("operator", "warning")]:
        operator = [Finding("operator", "ok", "part of `sealane up`, with no pod or Lease")]
    scope = "" if all_namespaces else namespace
    runner = await _run("runner", check_runner(client, scope))
    objects = await _run("objects", check_objects(client, scope, now))
    return [*findings, *operator, *runner, *objects]


async def _run(name: str, check: Awaitable[list[Finding]]) -> list[Finding]:
    """Report a check's own error as a finding, so that the other checks still run."""
    try:
        return await check
    except SealaneError as error:
        return [Finding(name, "failed", f"could not be checked: {error}", "try again")]


async def _check_tool(toolbox: Toolbox, name: str) -> Finding:
    try:
        return Finding(name, "ok", str(await toolbox.path(name)))
    except NotInstalled:
        other = shutil.which(name)
        state = f"{other} is not a supported version" if other else "not installed"
        fix = f"the first use installs it, or run `sealane tools path {name}`"
        return Finding(name, "warning", state, fix)
    except (SealaneError, OSError) as error:
        return Finding(name, "failed", str(error))


async def check_crds(client: KubeClient) -> list[Finding]:
    """Check each CRD. If others are installed, a missing one may be deliberate, so only warn."""
    states = await asyncio.gather(*(_crd_state(client, kind) for kind in CRD_KINDS))

    def kinds_in(state: str) -> str:
        return some(
            kind.kind for kind, each in zip(CRD_KINDS, states, strict=True) if each == state
        )

    findings = []
    if current := states.count("current"):
        findings.append(Finding("crds", "ok", f"{current} of {len(CRD_KINDS)} are up to date"))
    if names := kinds_in("missing"):
        any_installed = "current" in states or "unreadable" in states
        result: Result = "warning" if any_installed else "failed"
        findings.append(Finding("crds", result, f"not installed: {names}", _APPLY))
    if names := kinds_in("outdated"):
        findings.append(Finding("crds", "failed", f"from an older Sealane: {names}", _APPLY))
    if names := kinds_in("foreign"):
        fix = f"read the manual's page on migrating, then {_APPLY}"
        findings.append(Finding("crds", "failed", f"another controller's: {names}", fix))
    if names := kinds_in("unreadable"):
        message = f"installed, but you may not read whether they are up to date: {names}"
        findings.append(Finding("crds", "warning", message, "have an administrator run this"))
    return findings


async def _crd_state(client: KubeClient, kind: Kind) -> str:
    try:
        installed = await client.find(CRDS, "", kind.crd_name)
    except ApiError as error:
        if error.code != 403:
            raise
        served = await Discovery(client).resource(kind.api_version, kind.kind)
        return "unreadable" if served else "missing"
    if installed is None:
        return "missing"
    schemas = _schema(crd(kind), kind), _schema(installed, kind)
    if not crd_problem(kind, installed) and not missing_fields(*schemas):
        return "current"
    is_ours = installed["metadata"].get("labels", {}).get(_PART_OF) == "sealane"
    return "outdated" if is_ours else "foreign"


def _schema(definition: Json, kind: Kind) -> Json:
    versions = (each for each in definition["spec"]["versions"] if each["name"] == kind.version)
    return next((each["schema"]["openAPIV3Schema"] for each in versions), {})


async def check_rights(client: KubeClient, namespace: str) -> list[Finding]:
    findings, granted = [], []
    for right, verbs, role in _RIGHTS:
        kinds = GATED if right == "approve" else KINDS
        requests = [(kind, verb) for kind in kinds for verb in verbs]
        answers = await asyncio.gather(*(_is_allowed(client, namespace, *r) for r in requests))
        denied = [kind.kind for (kind, _), ok in zip(requests, answers, strict=True) if not ok]
        if denied:
            result: Result = "failed" if right == "read" and not any(answers) else "warning"
            message = f"in {namespace}, you may not {right} {some(dict.fromkeys(denied))}"
            fix = f"have the role {role} bound to you there, or give another -n"
            findings.append(Finding("rights", result, message, fix))
        else:
            granted.append(right)
    allowed = Finding("rights", "ok", f"in {namespace}, you may {', '.join(granted)}")
    return [allowed, *findings] if granted else findings


async def _is_allowed(client: KubeClient, namespace: str, kind: Kind, verb: str) -> bool:
    what = {"namespace": namespace, "group": kind.group, "resource": kind.plural, "verb": verb}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": what},
    }
    return bool((await client.request("POST", _REVIEWS, body=review))["status"]["allowed"])


async def check_operator(client: KubeClient, now: float) -> list[Finding]:
    deployments, pods, leases = await asyncio.gather(
        _list_if_allowed(client, DEPLOYMENTS, selector=_INSTALLED),
        _list_if_allowed(client, PODS, selector=_OPERATOR_LABELS),
        _list_if_allowed(client, LEASES),
    )
    if deployments is None or pods is None or leases is None:
        message = "you may not list Deployments, pods and Leases, so its health is not known"
        return [Finding("operator", "warning", message, "have an administrator run this")]
    default_names = tuple(each.name for each in Settings().lease_names(""))
    leases = [
        each
        for each in leases
        if each["metadata"]["name"].startswith(default_names) or _is_held_by(each, pods)
    ]
    if not (deployments or pods or any(map(_holder, leases))):
        message = "there is no operator pod, and its Lease has no holder"
        return [Finding("operator", "warning", message, "run `sealane install`, if none runs")]
    return [
        *([_check_pods(deployments, pods)] if deployments or pods else []),
        _check_leases(leases, pods, now),
    ]


async def check_runner(client: KubeClient, namespace: str) -> list[Finding]:
    """Name the objects that a Job would not serve, whichever runner is installed now."""
    if not await _list_if_allowed(client, DEPLOYMENTS, selector=_INSTALLED):
        return []
    fix = f"for `--runner=job`, the default, {FIX}"
    return [Finding("runner", "warning", w, fix) for w in await job_warnings(client, [namespace])]


def _check_pods(deployments: list[Json], pods: list[Json]) -> Finding:
    unready = [pod for pod in pods if not View(pod).true_condition("Ready")]
    if pods and not unready:
        return Finding("pods", "ok", f"{count(len(pods), 'pod')} ready")
    key = key_of((unready or deployments)[0])
    fix = f"run `kubectl -n {key.namespace} describe {key.kind.lower()} {key.name}`"
    if not pods:
        return Finding("pods", "failed", f"{key} has none", fix)
    message = f"{len(unready)} of {len(pods)} not ready; {key.name} is {_pod_state(unready[0])}"
    return Finding("pods", "failed" if unready == pods else "warning", message, fix)


def _pod_state(pod: Json) -> str:
    status = pod.get("status", {})
    waits = (each["state"].get("waiting", {}) for each in status.get("containerStatuses", []))
    return str(next((each["reason"] for each in waits if "reason" in each), status.get("phase")))


def _check_leases(leases: list[Json], pods: list[Json], now: float) -> Finding:
    if not (live := [each for each in leases if _is_renewed(each, now)]):
        return Finding(
            "lease", "failed", "no operator is renewing a Lease, so there is no leader", _READ_LOG
        )
    if pods and (others := [each for each in live if not _is_held_by(each, pods)]):
        key = key_of(others[0])
        message = f"{key.namespace}/{key.name} is held by {_holder(others[0])}, not a Sealane pod"
        return Finding("lease", "warning", message, "to take over, stop that controller")
    return Finding("lease", "ok", f"held by {some(dict.fromkeys(map(_holder, live)))}")


def _holder(lease: Json) -> str:
    return str(lease.get("spec", {}).get("holderIdentity") or "").partition("_")[0]


def _is_held_by(lease: Json, pods: list[Json]) -> bool:
    return any(_holder(lease) == pod["metadata"]["name"] for pod in pods)


def _is_renewed(lease: Json, now: float) -> bool:
    if not _holder(lease) or not (renewed := lease["spec"].get("renewTime")):
        return False
    duration: int = lease["spec"].get("leaseDurationSeconds", 0) + _CLOCK_SKEW_SECONDS
    return now < datetime.fromisoformat(renewed).timestamp() + duration


async def check_objects(client: KubeClient, namespace: str, now: float) -> list[Finding]:
    """Find unobserved changes. This needs few rights, and reveals an unwatched namespace."""
    kinds = (Resource.of(kind) for kind in KINDS if kind is not PROGRAM)
    lists = await asyncio.gather(*(_list_if_allowed(client, each, namespace) for each in kinds))
    objects = [obj for each in lists for obj in each or []]
    where = f"in {namespace or 'any namespace'}"
    if all(each is None for each in lists):
        return [Finding("objects", "warning", f"none could be listed {where}", "try another -n")]
    if stale := [key_of(obj) for obj in objects if _is_unobserved(obj, now)]:
        message = f"no operator has observed the last change to {some(stale)}"
        fix = (
            f"start one, check that it watches {stale[0].namespace} and these kinds, or {_READ_LOG}"
        )
        return [Finding("objects", "failed", message, fix)]
    return [Finding("objects", "ok", f"{len(objects)} {where}, and none left unobserved")]


def _is_unobserved(obj: Json, now: float) -> bool:
    view, metadata = View(obj), obj["metadata"]
    # During a run, it is normal for an edit to stay unobserved.
    if is_current(obj) or view.suspended or "run" in view.status:
        return False
    writes = (each for each in metadata.get("managedFields", []) if not each.get("subresource"))
    last = max([metadata["creationTimestamp"], *(each.get("time", "") for each in writes)])
    return now - datetime.fromisoformat(last).timestamp() > _UNOBSERVED_SECONDS


async def _list_if_allowed(
    client: KubeClient, resource: Resource, namespace: str = "", *, selector: str = ""
) -> list[Json] | None:
    try:
        return await client.list(resource, namespace, selector=selector)
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return None
