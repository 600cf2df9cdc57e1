"""Lists, destroys and dismisses the earlier targets of a deployable."""

import secrets

from sealane.api.deployable import LeftBehind
from sealane.api.model import Json
from sealane.api.requests import DESTROY_LEFT_BEHIND, DISMISS_LEFT_BEHIND
from sealane.api.view import View, is_deleting
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.registry import DEPLOYABLES
from sealane.service import signing
from sealane.service.errors import ObjectNotFound, Refused, ServiceError
from sealane.service.objects import poll
from sealane.service.plans import waiting_plan


def entries(obj: Json) -> list[LeftBehind]:
    if obj["kind"] not in DEPLOYABLES:
        raise Refused(f"a {obj['kind']} has no targets; name one of", DEPLOYABLES)
    return [LeftBehind.model_validate(each) for each in View(obj).status.get("leftBehind", ())]


def choose(obj: Json, id: str = "") -> LeftBehind:
    """Return the entry with this id, or the only one."""
    key, found = key_of(obj), entries(obj)
    if not found:
        raise Refused(f"{key} has left nothing behind")
    chosen = [each for each in found if id in ("", each.id)]
    if len(chosen) != 1:
        problem = f"has no earlier target {id}" if id else "has several earlier targets"
        raise Refused(f"{key} {problem}; name one of", [each.id for each in found])
    return chosen[0]


async def dismiss(client: KubeClient, obj: Json, id: str) -> None:
    """Stop listing the entry, and wait until the operator has done so."""
    await _request(client, obj, DISMISS_LEFT_BEHIND, id)
    async for fresh in poll(client, obj):
        if not _find(fresh, id):
            return


async def destroy(client: KubeClient, obj: Json, id: str) -> str:
    """Request the destroy, and wait for it. Return the id of its plan if that needs approval."""
    key = key_of(obj)
    if View(obj).suspended:
        raise Refused(f"{key} is suspended; run `sealane resume {key} -n {key.namespace}` first")
    if is_deleting(obj):
        raise Refused(f"{key} is being deleted; remove what it left behind by hand")
    if (plan := waiting_plan(obj)) and plan.left_behind == id:
        return plan.id
    request = await _request(client, obj, DESTROY_LEFT_BEHIND, id)
    async for fresh in poll(client, obj):
        status = View(fresh).status
        if not (entry := _find(fresh, id)):
            if not any(run.get("leftBehind") == id for run in status.get("history", ())):
                raise ServiceError(f"{key} no longer lists {id}, and did not destroy it")
            return ""
        handled = status.get("handledLeftBehind", {}).get(DESTROY_LEFT_BEHIND) == request
        if handled and status.get("run", {}).get("leftBehind") != id:
            raise ServiceError(f"{key}: {entry.description}: {entry.message}")
        if (plan := waiting_plan(fresh)) and plan.left_behind == id:
            return plan.id
    raise ObjectNotFound(f"{key} was deleted")


def _find(obj: Json, id: str) -> LeftBehind | None:
    return next((each for each in entries(obj) if each.id == id), None)


async def _request(client: KubeClient, obj: Json, annotation: str, id: str) -> str:
    value = f"{id}@{secrets.token_hex(4)}"
    await signing.request(client, obj, {annotation: value})
    return value
