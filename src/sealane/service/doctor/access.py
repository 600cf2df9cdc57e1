"""Checks that the cluster has Sealane's CRDs, and which rights the caller has there."""

import asyncio

from sealane.api.crds import crd, missing_fields
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.text import some
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError
from sealane.kube.resources import CRDS
from sealane.operator.crds import APPLY_CRDS, crd_problem
from sealane.registry import GATED, KINDS
from sealane.service.doctor.finding import Finding, Result

_APPLY = f"run {APPLY_CRDS}"
_PART_OF = "app.kubernetes.io/part-of"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# Each right's name, the verbs that it needs, and the ClusterRole that grants it.
_RIGHTS = (
    ("read", ("list", "watch"), "sealane-viewer"),
    ("change", ("create", "patch"), "sealane-editor"),
    ("approve", ("approve",), "sealane-approver"),
)


async def check_crds(client: KubeClient) -> list[Finding]:
    """Check each CRD. If others are installed, a missing one may be deliberate, so only warn."""
    states = await asyncio.gather(*(_crd_state(client, kind) for kind in KINDS))

    def kinds_in(state: str) -> str:
        return some(kind.kind for kind, each in zip(KINDS, states, strict=True) if each == state)

    findings = []
    if current := states.count("current"):
        findings.append(Finding("crds", "ok", f"{current} of {len(KINDS)} are up to date"))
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
        answers = await asyncio.gather(
            *(_is_allowed(client, namespace, *each) for each in requests)
        )
        denied = {
            kind.kind: None for (kind, _), ok in zip(requests, answers, strict=True) if not ok
        }
        if not denied:
            granted.append(right)
            continue
        findings.append(
            Finding(
                "rights",
                "failed" if right == "read" and not any(answers) else "warning",
                f"in {namespace}, you may not {right} {some(denied)}",
                f"have the role {role} bound to you there, or give another -n",
            )
        )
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
