"""Orders to one object. Each is a write of an ordinary field, to that very object."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable

from sealane.api import requests
from sealane.api.kinds import GIT_SOURCE
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError
from sealane.kube.resources import EVENTS, Resource, group_of
from sealane.registry import DEPLOYABLES
from sealane.service.diagnose import source_of
from sealane.service.patch import annotate, patch, reread
from sealane.service.plans import waiting_plan
from sealane.service.rollouts.errors import Refused

SYNCABLE = (*DEPLOYABLES, "GitSource", "Cluster")
SUSPENDABLE = (*DEPLOYABLES, "GitSource", "FleetRelease")
PATIENCE = 10.0
"""How long the operator gets to show that it has seen an order."""
_FLUX_GROUP = "source.toolkit.fluxcd.io"
_POLL = 0.2
_EVENT_DELAY = 1.0
Tell = Callable[[Json], None]


def check_syncable(obj: Json) -> None:
    key = key_of(obj)
    if key.kind == "FleetRelease" and (source := source_of(obj)) and source.kind in SYNCABLE:
        raise Refused(f"{key} follows its source; run `sealane sync {source} -n {key.namespace}`")
    if key.kind not in SYNCABLE:
        raise Refused(f"a {key.kind} follows its inputs by itself; sync one of", SYNCABLE)
    if (obj.get("spec") or {}).get("suspend"):
        raise Refused(f"{key} is suspended; run `sealane resume {key} -n {key.namespace}` first")


async def sync(client: KubeClient, obj: Json) -> Json:
    """Has its source poll, and then asks for a run, whatever became of the poll."""
    check_syncable(obj)
    await poll_source(client, obj, PATIENCE)
    return await request(client, obj)


async def request(client: KubeClient, obj: Json, *, urgent: bool = False) -> Json:
    mark = secrets.token_hex(8)
    return await annotate(
        client, obj, {requests.SEALANE: mark, requests.URGENT: mark if urgent else None}
    )


async def poll_source(client: KubeClient, obj: Json, patience: float | None) -> str:
    """Why the source's revision may not be the newest, or nothing."""
    key = source_of(obj)
    if key is None or key.kind == "Program":
        return ""
    mark = secrets.token_hex(8)
    note = requests.SEALANE if key.kind == GIT_SOURCE.kind else requests.FLUX
    try:
        async with asyncio.timeout(patience):
            resource = await _source_resource(client, obj, key.kind)
            source = await client.find(resource, *key[1:]) if resource else None
            if resource is None or source is None:
                return f"there is no {key} in namespace {key.namespace}"
            if (source.get("spec") or {}).get("suspend"):
                return f"{key} is suspended"
            asking = {"metadata": {"annotations": {note: mark}}}
            source = await client.patch(resource, *key[1:], asking)
            while not _has_answered(source, note):
                await asyncio.sleep(_POLL)
                source = await client.get(resource, *key[1:])
    except TimeoutError:
        return f"{key} has not answered yet"
    except ApiError as error:
        return f"{key} could not be asked to poll: {error.message}"
    conditions = source["status"].get("conditions", ())
    failed = (c for c in conditions if (c["type"], c["status"]) == ("Ready", "False"))
    return next((f"{key}: {each.get('message', '')}" for each in failed), "")


async def _source_resource(client: KubeClient, obj: Json, kind: str) -> Resource | None:
    if kind == GIT_SOURCE.kind:
        return Resource.of(GIT_SOURCE)
    ref = obj["spec"].get("sourceRef") or obj["spec"]["fluxSource"]["sourceRef"]
    group = group_of(ref.get("apiVersion", "")) or _FLUX_GROUP
    return await Discovery(client).preferred(group, kind)


def _has_answered(obj: Json, note: str) -> bool:
    """Someone else's later request is as good as ours."""
    status, asked = obj.get("status") or {}, obj["metadata"].get("annotations", {}).get(note)
    answers = status.get("handledRequests", {}).get(note), status.get("lastHandledReconcileAt")
    return asked is not None and asked in answers


async def follow_request(client: KubeClient, obj: Json, tell: Tell) -> Json:
    """Returns the object once the run that was asked for has left it Ready."""
    key, hopeful = key_of(obj), time.monotonic()
    async for fresh in _looks(client, obj):
        summary, plan = View(fresh), waiting_plan(fresh)
        idle = "run" not in (fresh.get("status") or {})
        answered = idle and _has_answered(fresh, requests.SEALANE)
        if answered and summary.ready:
            return fresh
        if not (idle and (plan or summary.state in ("Failed", "Stalled", "Suspended"))):
            hopeful = time.monotonic()
            if not summary.ready:
                tell(fresh)
        # A fault that comes before any run leaves the request standing, and so unanswered.
        elif answered or time.monotonic() - hopeful > PATIENCE:
            raise Refused(f"{key}: {summary.state}: {summary.message}")
    raise Refused(f"{key} was deleted")


async def set_suspended(client: KubeClient, obj: Json, suspended: bool) -> Json:
    key = key_of(obj)
    if key.kind == "Rollout":
        verb = "pause" if suspended else "resume"
        raise Refused(f"for a Rollout, run `sealane rollout {verb} {key.name} -n {key.namespace}`")
    if key.kind not in SUSPENDABLE:
        raise Refused(f"a {key.kind} cannot be suspended; name one of", SUSPENDABLE)
    return await patch(client, obj, {"spec": {"suspend": suspended or None}})


def run_of(obj: Json) -> str:
    """The id of the run under way, or nothing."""
    key = key_of(obj)
    if key.kind in ("Rollout", "FleetRelease"):
        cure = f"sealane rollout cancel {key} -n {key.namespace}"
        raise Refused(f"a {key.kind} has no runs of its own; to end a rollout, run `{cure}`")
    if key.kind not in DEPLOYABLES:
        raise Refused(f"a {key.kind} has no runs; name one of", DEPLOYABLES)
    return str((obj.get("status") or {}).get("run", {}).get("id", ""))


async def cancel(client: KubeClient, obj: Json) -> str:
    """Names the run that was seen, so a later one is spared. Returns its id."""
    if not (id := run_of(obj)):
        raise Refused(f"{key_of(obj)} has no run under way: it is {View(obj).state}")
    await annotate(client, obj, {requests.CANCEL: id})
    return id


async def follow_run(client: KubeClient, obj: Json, id: str) -> Json:
    """The run's entry in the history, once it has ended. Empty if there is none."""
    async for fresh in _looks(client, obj):
        if run_of(fresh) != id:
            return next((run for run in fresh["status"].get("history", ()) if run["id"] == id), {})
    return {}


def obstructions(obj: Json, id: str | None = None) -> dict[str, str]:
    """The description of each by its id, or of that one only. Refuses if there is none."""
    key = key_of(obj)
    if key.kind not in DEPLOYABLES:
        raise Refused(f"a {key.kind} has no locks; name one of", DEPLOYABLES)
    if not (found := _obstructions(obj)):
        raise Refused(f"the last run of {key} met no lock and nothing pending")
    if id is not None and id not in found:
        hint = suggest(id, found) or f"; it has {', '.join(found)}"
        raise Refused(f"{key} has no lock or pending operation {id}{hint}")
    return found if id is None else {id: found[id]}


def _obstructions(obj: Json) -> dict[str, str]:
    listed = (obj.get("status") or {}).get("obstructions", ())
    return {each["id"]: each["description"] for each in listed}


async def unlock(client: KubeClient, obj: Json, id: str) -> None:
    """Returns once it is cleared."""
    key = key_of(obj)
    if obj["spec"].get("suspend"):
        raise Refused(f"{key} is suspended; run `sealane resume {key} -n {key.namespace}` first")
    notes, before = {requests.UNLOCK: id}, await _failed_unlocks(client, obj, id)
    if again := obj["status"].get("handledUnlock") == id:
        # The annotation cannot be set anew, so another try needs a run of its own.
        notes[requests.SEALANE] = secrets.token_hex(8)
    await annotate(client, obj, notes)
    async for fresh in _looks(client, obj):
        status, summary = fresh["status"], View(fresh)
        answered = _has_answered(fresh, requests.SEALANE) or not again
        if status.get("handledUnlock") == id and answered and "run" not in status:
            if not summary.ready:
                await asyncio.sleep(_EVENT_DELAY)
            missed = not summary.ready and await _failed_unlocks(client, obj, id) > before
            if missed or id in _obstructions(fresh):
                raise Refused(f"{key}: {id} was not cleared: {summary.message}")
            return
        if waiting_plan(fresh):
            cure = f"run `sealane approve {key} -n {key.namespace}`"
            raise Refused(f"the run that would clear {id} waits for approval; {cure}")
    raise Refused(f"{key} was deleted")


async def _failed_unlocks(client: KubeClient, obj: Json, id: str) -> int:
    """Status alone cannot tell a lock that was cleared from one that the run never reached."""
    fields = f"involvedObject.uid={obj['metadata']['uid']},reason=NothingUnlocked"
    pages = client.pages(EVENTS, key_of(obj).namespace, params={"fieldSelector": fields})
    try:
        events = [event async for page in pages for event in page["items"]]
    except ApiError:
        return 0
    return sum(event.get("count", 1) for event in events if id in event.get("message", ""))


async def _looks(client: KubeClient, obj: Json) -> AsyncIterator[Json]:
    """The object again and again, until it is gone."""
    while fresh := await reread(client, obj):
        yield fresh
        await asyncio.sleep(_POLL)
