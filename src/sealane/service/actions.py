"""Sync, suspend, cancel and unlock. Each writes an annotation or a field of one object."""

import asyncio
import functools
import operator
import secrets
import time
from collections.abc import Callable

from sealane.api import requests
from sealane.api.model import Json
from sealane.api.references import Role
from sealane.api.view import View
from sealane.base.key import Key, key_of
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError
from sealane.kube.resources import EVENTS, Resource, group_of
from sealane.registry import DEPLOYABLES, references_of
from sealane.service import signing
from sealane.service.errors import ObjectNotFound, Refused, ServiceError
from sealane.service.objects import POLL_SECONDS, RESOURCES, followed_source, poll
from sealane.service.plans import waiting_plan

SYNCABLE = (*DEPLOYABLES, "GitSource", "Cluster")
SUSPENDABLE = (*DEPLOYABLES, "GitSource", "FleetRelease")
RESPONSE_TIMEOUT = 10.0
"""How long a controller gets to show that it has seen a request."""
_FLUX_GROUP = "source.toolkit.fluxcd.io"
_EVENT_DELAY = 1.0


class Syncer:
    """Requests runs. A source that several of the objects follow is polled only once."""

    def __init__(self, client: KubeClient, poll_timeout: float | None = RESPONSE_TIMEOUT) -> None:
        self._client, self._poll_timeout = client, poll_timeout
        self._polls: dict[Key | None, asyncio.Task[str]] = {}

    async def sync(self, obj: Json, *, urgent: bool = False) -> tuple[Json, str]:
        """Poll the source, and request a run. Return the object, and why the poll failed if so."""
        key, source = key_of(obj), followed_source(obj)
        if key.kind == "FleetRelease" and source and source.kind in SYNCABLE:
            command = f"sealane sync {source} -n {key.namespace}"
            raise Refused(f"{key} follows its source; run `{command}`")
        if key.kind not in SYNCABLE:
            raise Refused(f"a {key.kind} cannot be synced; name one of", SYNCABLE)
        _refuse_suspended(obj)
        if source not in self._polls:
            self._polls[source] = asyncio.create_task(self._poll_source(obj, source))
        poll_error, token = await self._polls[source], secrets.token_hex(8)
        annotations = {requests.SEALANE_REQUEST: token, requests.URGENT: token if urgent else None}
        return await signing.request(self._client, obj, annotations), poll_error

    async def _poll_source(self, obj: Json, key: Key | None) -> str:
        if key is None or key.kind == "Program":
            return ""
        annotation = requests.SEALANE_REQUEST if key.kind in RESOURCES else requests.FLUX_REQUEST
        try:
            async with asyncio.timeout(self._poll_timeout):
                resource = RESOURCES.get(key.kind) or await self._flux_resource(obj)
                source = await self._client.find(resource, *key[1:]) if resource else None
                if resource is None or source is None:
                    return f"there is no {key} in namespace {key.namespace}"
                if View(source).suspended:
                    return f"{key} is suspended"
                request = {"metadata": {"annotations": {annotation: secrets.token_hex(8)}}}
                source = await self._client.patch(resource, *key[1:], request)
                while not _is_handled(source, annotation):
                    await asyncio.sleep(POLL_SECONDS)
                    source = await self._client.get(resource, *key[1:])
        except TimeoutError:
            return f"{key} has not answered yet"
        except ApiError as error:
            return f"{key} could not be asked to poll: {error.message}"
        ready = View(source).condition("Ready") or {}
        return f"{key}: {ready.get('message', '')}" if ready.get("status") == "False" else ""

    async def _flux_resource(self, obj: Json) -> Resource | None:
        source = next(each for each in references_of(obj) if each.role is Role.SOURCE)
        fields = functools.reduce(operator.getitem, source.path[:-1], obj["spec"])
        group = group_of(fields.get("apiVersion", "")) or _FLUX_GROUP
        return await Discovery(self._client).preferred(group, source.key.kind)


def _is_blocked(obj: Json) -> bool:
    """Whether a due run waits for approval."""
    return bool((plan := waiting_plan(obj)) and not plan.postponed)


def _refuse_suspended(obj: Json) -> None:
    if View(obj).suspended:
        key = key_of(obj)
        raise Refused(f"{key} is suspended; run `sealane resume {key} -n {key.namespace}` first")


def _is_handled(obj: Json, annotation: str) -> bool:
    """Whether the request in the annotation was handled. A later request counts in our place."""
    status, token = View(obj).status, obj["metadata"].get("annotations", {}).get(annotation)
    handled = status.get("handledRequests", {}).get(annotation)
    return token is not None and token in (handled, status.get("lastHandledReconcileAt"))


async def wait_for_sync(client: KubeClient, obj: Json, on_progress: Callable[[Json], None]) -> Json:
    """Return the object once the requested run has left it Ready. Raise if it cannot get there."""
    last_progress = time.monotonic()
    async for fresh in poll(client, obj):
        view = View(fresh)
        idle = "run" not in view.status
        handled = idle and _is_handled(fresh, requests.SEALANE_REQUEST)
        if handled and view.ready:
            return fresh
        stuck = _is_blocked(fresh) or view.state in ("Failed", "Stalled", "Suspended")
        if not (idle and stuck):
            last_progress = time.monotonic()
            if not view.ready:
                on_progress(fresh)
        # An error before the run starts leaves the request unhandled, so time limits that case.
        elif handled or time.monotonic() - last_progress > RESPONSE_TIMEOUT:
            raise ServiceError(f"{key_of(obj)}: {view.state}: {view.message}")
    raise ObjectNotFound(f"{key_of(obj)} was deleted")


async def set_suspended(client: KubeClient, obj: Json, suspended: bool) -> Json:
    key = key_of(obj)
    if key.kind == "Rollout":
        verb = "pause" if suspended else "resume"
        raise Refused(f"for a Rollout, run `sealane rollout {verb} {key.name} -n {key.namespace}`")
    if key.kind not in SUSPENDABLE:
        raise Refused(f"a {key.kind} cannot be suspended; name one of", SUSPENDABLE)
    return await signing.act(client, obj, {"spec": {"suspend": suspended or None}})


def current_run_id(obj: Json) -> str:
    """Return the id of the run in progress, or an empty string."""
    key = key_of(obj)
    if key.kind in ("Rollout", "FleetRelease"):
        command = f"sealane rollout cancel {key} -n {key.namespace}"
        raise Refused(f"a {key.kind} has no runs of its own; to end a rollout, run `{command}`")
    if key.kind not in DEPLOYABLES:
        raise Refused(f"a {key.kind} has no runs; name one of", DEPLOYABLES)
    return str(View(obj).status.get("run", {}).get("id", ""))


async def cancel(client: KubeClient, obj: Json) -> str:
    """Cancel the current run, and return its id. The request names it, so no later run is hit."""
    if not (id := current_run_id(obj)):
        raise Refused(f"{key_of(obj)} has no run in progress: it is {View(obj).state}")
    await signing.request(client, obj, {requests.CANCEL: id})
    return id


async def wait_for_run(client: KubeClient, obj: Json, id: str) -> Json:
    """Wait until the run has ended. Return its entry in the history, or an empty mapping."""
    async for fresh in poll(client, obj):
        if current_run_id(fresh) != id:
            return next((run for run in fresh["status"].get("history", ()) if run["id"] == id), {})
    return {}


def obstructions(obj: Json, id: str | None = None) -> dict[str, str]:
    """Describe each lock or pending operation by its id, or only `id`. Raise if there is none."""
    key = key_of(obj)
    if key.kind not in DEPLOYABLES:
        raise Refused(f"a {key.kind} has no locks; name one of", DEPLOYABLES)
    if not (found := _obstructions(obj)):
        raise Refused(f"the last run of {key} found no lock and no pending operation")
    if id is not None and id not in found:
        hint = suggest(id, found) or f"; it has {', '.join(found)}"
        raise Refused(f"{key} has no lock or pending operation {id}{hint}")
    return found if id is None else {id: found[id]}


def _obstructions(obj: Json) -> dict[str, str]:
    return {each["id"]: each["description"] for each in View(obj).status.get("obstructions", ())}


async def unlock(client: KubeClient, obj: Json, id: str) -> None:
    """Request a run that clears the obstruction, and wait until that run has ended."""
    key = key_of(obj)
    _refuse_suspended(obj)
    annotations, failures = {requests.UNLOCK: id}, await _count_failed_unlocks(client, obj)
    if is_retry := obj["status"].get("handledUnlock") == id:
        # The annotation already has this value, so a retry must request its own run.
        annotations[requests.SEALANE_REQUEST] = secrets.token_hex(8)
    await signing.request(client, obj, annotations)
    async for fresh in poll(client, obj):
        view = View(fresh)
        handled = _is_handled(fresh, requests.SEALANE_REQUEST) or not is_retry
        if view.status.get("handledUnlock") == id and handled and "run" not in view.status:
            if not view.ready:
                await asyncio.sleep(_EVENT_DELAY)
            failed = not view.ready and await _count_failed_unlocks(client, obj) > failures
            if failed or id in _obstructions(fresh):
                raise ServiceError(f"{key}: {id} was not cleared: {view.message}")
            return
        if _is_blocked(fresh):
            command = f"sealane approve {key} -n {key.namespace}"
            raise Refused(f"the run that would clear {id} waits for approval; run `{command}`")
    raise ObjectNotFound(f"{key} was deleted")


async def _count_failed_unlocks(client: KubeClient, obj: Json) -> int:
    """Count by events. In status, a cleared lock looks like one that the run never reached."""
    fields = f"involvedObject.uid={obj['metadata']['uid']},reason=NothingUnlocked"
    pages = client.pages(EVENTS, key_of(obj).namespace, params={"fieldSelector": fields})
    try:
        return sum([event.get("count", 1) async for page in pages for event in page["items"]])
    except ApiError:
        return 0
