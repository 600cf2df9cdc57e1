"""Finds, requests and approves plans."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable

from sealane.api.fleet_release import RELEASE_LABEL, ROLLOUT_ANNOTATION, UNDOES_ANNOTATION
from sealane.api.kinds import FLEET_RELEASE, ROLLOUT, Kind
from sealane.api.model import Json
from sealane.api.plan import APPROVE, PLAN_REQUEST, Plan
from sealane.api.requests import DESTROY_LEFT_BEHIND
from sealane.api.view import View, is_current, is_deleting
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.registry import DEPLOYABLES
from sealane.service import signing
from sealane.service.errors import ObjectNotFound, Refused, ServiceError
from sealane.service.objects import POLL_SECONDS, RESOURCES, annotate, poll, require, reread
from sealane.service.rollouts.objects import ref_of

_ATTEMPTS = 20


def plan_of(obj: Json) -> Plan | None:
    plan = View(obj).status.get("plan")
    return Plan.model_validate(plan) if plan else None


def waiting_plan(obj: Json) -> Plan | None:
    """Return the plan that waits for approval, unless it was made for an earlier spec."""
    return plan_of(obj) if View(obj).waiting_plan and is_current(obj) else None


def is_child(obj: Json) -> bool:
    return obj["kind"] in DEPLOYABLES and RELEASE_LABEL in (obj["metadata"].get("labels") or {})


async def find(client: KubeClient, kind: Kind, namespace: str, name: str) -> Json:
    """Return the named object, which must be of a kind that has plans."""
    if not (kind.deployable or kind in (FLEET_RELEASE, ROLLOUT)):
        kinds = [*DEPLOYABLES, FLEET_RELEASE.kind, ROLLOUT.kind]
        raise Refused(f"a {kind.kind} has no plans; name one of", kinds)
    return await require(client, kind, namespace, name)


async def planners(client: KubeClient, obj: Json) -> list[Json]:
    """Return the object if it is a deployable, or the children of a FleetRelease or Rollout."""
    key = key_of(obj)
    if key.kind in DEPLOYABLES:
        return [obj]
    if not (release := ref_of(obj, "releaseRef") if key.kind == ROLLOUT.kind else key.name):
        raise Refused(f"{key} is an upgrade, and has no children; name the cluster's provisioner")
    children, selector = [], f"{RELEASE_LABEL}={release}"
    for kind in DEPLOYABLES:
        with contextlib.suppress(NotFound):
            children += await client.list(RESOURCES[kind], key.namespace, selector=selector)
    if key.kind == ROLLOUT.kind:
        number, names = str(obj["spec"].get("number")), (ROLLOUT_ANNOTATION, UNDOES_ANNOTATION)
        children = [c for c in children if any(_annotation(c, name) == number for name in names)]
    return sorted(children, key=key_of)


async def to_approve(client: KubeClient, obj: Json, id: str = "") -> list[tuple[Json, Plan]]:
    """Return the waiting plans of the object or its children, each with its deployable."""
    found = [(each, plan) for each in await planners(client, obj) if (plan := waiting_plan(each))]
    if not found:
        state = View(obj).state
        why = f"it is {state}" if obj["kind"] in DEPLOYABLES else "none of its children has one"
        raise Refused(f"no plan of {key_of(obj)} waits for approval: {why}")
    if chosen := [(each, plan) for each, plan in found if id in ("", plan.id)]:
        return chosen
    others = [plan.id for _, plan in found]
    raise Refused(f"plan {id} of {key_of(obj)} does not wait for approval; review one of", others)


async def approve(client: KubeClient, obj: Json, id: str) -> Json:
    """Approve the plan. The write is conditional on a version in which that plan still waits."""
    for _ in range(_ATTEMPTS):
        fresh = await reread(client, obj)
        plan = waiting_plan(fresh) if fresh else None
        if not (fresh and plan and plan.id == id):
            now = f"plan {plan.id} has taken its place; review it" if plan else "no other does"
            raise Refused(f"{key_of(obj)} was not approved: plan {id} no longer waits, and {now}")
        with contextlib.suppress(Conflict, NotFound):
            return await signing.request(client, fresh, {APPROVE: id}, conditional=True)
    raise Refused(f"{key_of(obj)} was not approved, because it keeps changing; try again")


async def ask(client: KubeClient, obj: Json) -> tuple[Json, Plan]:
    """Request a plan from the operator, unless one waits, and wait for it with no time limit."""
    key, requested = key_of(obj), False
    while not (plan := waiting_plan(obj)):
        if is_deleting(obj) and is_current(obj):
            raise Refused(f"{key} is being deleted, and no plan waits")
        # A later request by another user replaces ours, and its plan is just as good.
        token, plan = _annotation(obj, PLAN_REQUEST), plan_of(obj)
        handled = View(obj).status.get("planRequest") == token
        if requested and handled and plan and not plan.waiting:
            break
        if not requested or (handled and not plan) or not token:
            requested = True
            await annotate(client, obj, {PLAN_REQUEST: secrets.token_hex(8)})
        await asyncio.sleep(POLL_SECONDS)
        if (fresh := await reread(client, obj)) is None:
            raise ObjectNotFound(f"{key} was deleted before it made a plan")
        obj = fresh
    return obj, plan


async def wait_until_applied(
    client: KubeClient, obj: Json, plan: Plan, on_progress: Callable[[Json], None]
) -> Json | None:
    """Return the object once it is Ready, or None once an approved destroy has removed it."""
    key = key_of(obj)
    async for fresh in poll(client, obj):
        waiting, view = waiting_plan(fresh), View(fresh)
        if waiting and waiting.postponed and not plan.postponed:
            waiting = None  # It follows the approved run, and is not in its place.
        if plan.left_behind and not (waiting and waiting.left_behind == plan.left_behind):
            if _is_destroyed(fresh, plan.left_behind):
                return fresh
            on_progress(fresh)
            continue
        if waiting and waiting.id != plan.id:
            raise Refused(
                f"{key} waits again, because something has changed: plan {waiting.id} has "
                f"{waiting.summary}; run `sealane approve {key}`"
            )
        if not waiting:
            if view.ready:
                return fresh
            if view.state in ("Failed", "Stalled", "Suspended"):
                raise ServiceError(f"{key}: {view.state}: {view.message}")
            on_progress(fresh)
    if plan.action != "Destroy" or plan.left_behind:
        raise ObjectNotFound(f"{key} was deleted")
    return None


def _is_destroyed(obj: Json, id: str) -> bool:
    """Return whether an earlier target is gone. Raise if its destroy has ended without that."""
    view, request = View(obj), _annotation(obj, DESTROY_LEFT_BEHIND)
    entry = next((each for each in view.status.get("leftBehind", ()) if each["id"] == id), None)
    handled = view.status.get("handledLeftBehind", {}).get(DESTROY_LEFT_BEHIND) == request
    if entry and handled and "run" not in view.status:
        raise ServiceError(f"{key_of(obj)}: {entry['description']}: {entry.get('message', '')}")
    return entry is None


def _annotation(obj: Json, name: str) -> str:
    return str((obj["metadata"].get("annotations") or {}).get(name, "")).strip()[:128]
