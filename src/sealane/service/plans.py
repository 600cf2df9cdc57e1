"""Finds, asks for and approves plans. It knows no terminal, and only reads and annotates."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable

from sealane.api.fleet_release import RELEASE_LABEL, ROLLOUT_ANNOTATION, UNDOES_ANNOTATION
from sealane.api.kinds import FLEET_RELEASE, ROLLOUT, Kind
from sealane.api.model import Json
from sealane.api.plan import APPROVE, PLAN_REQUEST, Plan
from sealane.api.view import View, is_current, is_deleting
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES
from sealane.service.find import require
from sealane.service.patch import annotate, reread
from sealane.service.rollouts.errors import Refused

_POLL = 0.25
_TRIES = 20


def plan_of(obj: Json) -> Plan | None:
    plan = (obj.get("status") or {}).get("plan")
    return Plan.model_validate(plan) if plan else None


def waiting_plan(obj: Json) -> Plan | None:
    """One that was made for an earlier spec waits for nobody."""
    plan = plan_of(obj)
    return plan if plan and plan.waiting and is_current(obj) else None


def is_child(obj: Json) -> bool:
    return obj["kind"] in DEPLOYABLES and RELEASE_LABEL in (obj["metadata"].get("labels") or {})


async def find(client: KubeClient, kind: Kind, namespace: str, name: str) -> Json:
    if not (kind.deployable or kind in (FLEET_RELEASE, ROLLOUT)):
        kinds = [*DEPLOYABLES, FLEET_RELEASE.kind, ROLLOUT.kind]
        raise Refused(f"a {kind.kind} has no plans; name one of", kinds)
    return await require(client, kind, namespace, name)


async def planners(client: KubeClient, obj: Json) -> list[Json]:
    """The deployables that plan for it: itself, or the children of a FleetRelease or Rollout."""
    key = key_of(obj)
    if key.kind in DEPLOYABLES:
        return [obj]
    release = (
        key.name if key.kind != ROLLOUT.kind else obj["spec"].get("releaseRef", {}).get("name")
    )
    if not release:
        raise Refused(f"{key} is an upgrade, and has no children; name what provisions the cluster")
    children, selector = [], f"{RELEASE_LABEL}={release}"
    for kind in DEPLOYABLES.values():
        with contextlib.suppress(NotFound):
            children += await client.list(Resource.of(kind), key.namespace, selector=selector)
    if key.kind == ROLLOUT.kind:
        number = str(obj["spec"].get("number"))
        children = [
            c
            for c in children
            if number in (_note(c, ROLLOUT_ANNOTATION), _note(c, UNDOES_ANNOTATION))
        ]
    return sorted(children, key=key_of)


async def choose(client: KubeClient, obj: Json, id: str = "") -> list[tuple[Json, Plan]]:
    """The waiting plans that approving `obj` would mean, each with its deployable."""
    found = [(each, plan) for each in await planners(client, obj) if (plan := waiting_plan(each))]
    if not found:
        state = View(obj).state
        why = f"it is {state}" if obj["kind"] in DEPLOYABLES else "none of its children has one"
        raise Refused(f"no plan of {key_of(obj)} waits for approval: {why}")
    if chosen := [(each, plan) for each, plan in found if id in ("", plan.id)]:
        return chosen
    others = [plan.id for _, plan in found]
    raise Refused(f"plan {id} of {key_of(obj)} does not wait for approval; look at", others)


async def approve(client: KubeClient, obj: Json, id: str) -> Json:
    """Writes only over a version of the object on which that very plan waits."""
    for _ in range(_TRIES):
        fresh = await reread(client, obj)
        plan = waiting_plan(fresh) if fresh else None
        if not (fresh and plan and plan.id == id):
            now = f"plan {plan.id} has taken its place; look at that" if plan else "nothing does"
            raise Refused(f"{key_of(obj)} was not approved: plan {id} no longer waits, and {now}")
        with contextlib.suppress(Conflict, NotFound):
            version = fresh["metadata"]["resourceVersion"]
            return await annotate(client, obj, {APPROVE: id}, resourceVersion=version)
    raise Refused(f"{key_of(obj)} was not approved, as it keeps changing; try again")


async def ask(client: KubeClient, obj: Json) -> tuple[Json, Plan]:
    """Has the operator make a plan, and waits for as long as that takes."""
    key, must_ask = key_of(obj), True
    while not (plan := waiting_plan(obj)):
        if is_deleting(obj) and is_current(obj):
            raise Refused(f"{key} is being deleted, and no plan waits")
        # Someone else's later question is as good as ours, and takes its place.
        answered = (obj.get("status") or {}).get("planRequest") == _note(obj, PLAN_REQUEST)
        answer = plan_of(obj)
        if answered and answer and not answer.waiting and not must_ask:
            return obj, answer
        if must_ask or (answered and not answer) or not _note(obj, PLAN_REQUEST):
            must_ask = False
            await annotate(client, obj, {PLAN_REQUEST: secrets.token_hex(8)})
        await asyncio.sleep(_POLL)
        if (fresh := await reread(client, obj)) is None:
            raise Refused(f"{key} was deleted before it made a plan")
        obj = fresh
    return obj, plan


async def follow(client: KubeClient, obj: Json, plan: Plan, tell: Callable[[Json], None]) -> str:
    """How an approved plan ended, if well. `tell` gets each look at the object."""
    key = key_of(obj)
    while fresh := await reread(client, obj):
        waiting, summary = waiting_plan(fresh), View(fresh)
        if waiting and waiting.id != plan.id:
            raise Refused(
                f"{key} waits again, as something has changed: plan {waiting.id} has "
                f"{waiting.summary}; run `sealane approve {key}`"
            )
        if not waiting:
            if summary.ready:
                return f"{key} is Ready: {summary.message}"
            if summary.state in ("Failed", "Stalled", "Suspended"):
                raise Refused(f"{key}: {summary.state}: {summary.message}")
            tell(fresh)
        await asyncio.sleep(_POLL)
    if plan.action != "Destroy":
        raise Refused(f"{key} was deleted")
    return f"{key} is gone"


def _note(obj: Json, name: str) -> str:
    return str((obj["metadata"].get("annotations") or {}).get(name, "")).strip()[:128]
