"""Writes an action together with the caller's name, for the audit trail. See `api/audit.py`."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sealane.api import audit
from sealane.api.audit import AUDIT, Signature
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, Conflict
from sealane.registry import AUDITED
from sealane.service.errors import ObjectNotFound, Refused
from sealane.service.objects import patch, reread

_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_ATTEMPTS = 50


async def caller(client: KubeClient) -> str:
    """Return the caller's name. It is empty if the server will not say, which stops no action."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        answer = await client.request("POST", _REVIEWS, body=review)
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return ""
    name = str(answer.get("status", {}).get("userInfo", {}).get("username", ""))
    return name if name.isprintable() else ""


async def signed_new(client: KubeClient, obj: Json) -> Json:
    """Return an object that is about to be created, with the caller's name."""
    changes = [(audit.CREATED, ""), *_changes({"kind": obj["kind"]}, obj)]
    return _with_signatures(obj, [], await caller(client), changes)


async def act(client: KubeClient, obj: Json, changes: Json, *, conditional: bool = False) -> Json:
    """Merge `changes` into the object. If `conditional`, raise Conflict if it has changed."""
    if obj["kind"] not in AUDITED:
        return await patch(client, obj, changes)
    user = await caller(client)
    for _ in range(_ATTEMPTS):
        recorded = View(obj).status.get("auditState", {}).get("signatures", "")
        kept = audit.unrecorded(obj, recorded)
        signed = _with_signatures(changes, kept, user, list(_changes(obj, changes)))
        # The condition keeps two writers from replacing each other's lines.
        version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
        try:
            return await patch(
                client, obj, signed | {"metadata": signed.get("metadata", {}) | version}
            )
        except Conflict:
            if conditional:
                raise
        if (fresh := await reread(client, obj)) is None:
            raise ObjectNotFound(f"{key_of(obj)} was deleted")
        obj = fresh
    raise Refused(f"{key_of(obj)} keeps changing; try again")


async def request(
    client: KubeClient, obj: Json, annotations: Json, *, conditional: bool = False
) -> Json:
    changes = {"metadata": {"annotations": annotations}}
    return await act(client, obj, changes, conditional=conditional)


def _changes(obj: Json, changes: Json) -> Iterator[tuple[str, str]]:
    """Yield each control that a merge patch changes, with the value to sign."""
    written = {*changes.get("spec", ()), *changes.get("metadata", {}).get("annotations", ())}
    for field, control in audit.controls_of(obj["kind"]).items():
        old, new = audit.value_of(obj, field), audit.value_of(changes, field)
        if field not in written or new == old:
            continue
        if control.form != "list":
            yield field, new
        elif added := [item for item in new.split(",") if item not in ("", *old.split(","))]:
            yield field, ",".join(added)


def _with_signatures(
    body: Json, kept: list[str], user: str, changes: list[tuple[str, str]]
) -> Json:
    """An action that cannot be signed still goes ahead, and is recorded as unattributed."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    lines = [str(Signature(now, user, *each)) for each in changes if each[1].isprintable()]
    text = "\n".join([*kept, *lines])
    if not (user and lines) or len(text.encode()) > audit.MAX_SIGNATURE_BYTES:
        return body
    metadata = body.get("metadata", {})
    annotations = metadata.get("annotations", {}) | {AUDIT: text}
    return body | {"metadata": metadata | {"annotations": annotations}}
