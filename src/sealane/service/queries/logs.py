"""Reads and follows the output that the operator keeps of a deployable's runs."""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from sealane.api.kinds import RUN_LOG
from sealane.api.model import Json
from sealane.api.run_logs import CUT, NOT_INSTALLED, closing, log_name
from sealane.api.view import View
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.service.display import people_of
from sealane.service.errors import ObjectNotFound
from sealane.service.objects import poll

_POLL_SECONDS = 0.5
# The last lines of a log are written separately from the run's result, and may arrive after it.
_LAST_LINES_SECONDS = 2.0


@dataclass(frozen=True)
class StoredLog:
    id: str
    text: str
    result: str
    """Empty while the run is in progress."""
    people: str = ""
    """Who asked for the run, approved it or cancelled it."""


async def read_logs(client: KubeClient, obj: Json) -> list[StoredLog]:
    """Return the logs, newest first. A run that printed nothing has its message as its text."""
    key, status = key_of(obj), View(obj).status
    runs = [*filter(None, [status.get("run")]), *status.get("history", ())]
    texts, hint = await _stored_texts(client, key) if runs else ({}, "")
    return [
        StoredLog(
            r["id"],
            texts.get(r["id"]) or hint + r.get("message", ""),
            r.get("result", ""),
            people_of(r),
        )
        for r in runs
    ]


async def _stored_texts(client: KubeClient, key: Key) -> tuple[dict[str, str], str]:
    """Return each run's output by its id, or else a line that says why it cannot be read."""
    name = log_name(key.kind, key.name)
    try:
        if stored := await client.find(Resource.of(RUN_LOG), key.namespace, name):
            return stored.get("runs", {}), ""
    except ApiError as error:
        if error.code != 403:
            raise
        return {}, f"[you may not read the output in RunLog {name}; ask for the log-reader role]\n"
    is_served = await Discovery(client).resource(RUN_LOG.api_version, RUN_LOG.kind)
    return {}, "" if is_served else f"[no output is kept: {NOT_INSTALLED}]\n"


async def wait_for_logs(client: KubeClient, obj: Json) -> list[StoredLog]:
    """Return the logs once the object has started its first run."""
    async for fresh in poll(client, obj, _POLL_SECONDS):
        if logs := await read_logs(client, fresh):
            return logs
    raise ObjectNotFound(f"{key_of(obj)} is gone")


async def follow_log(client: KubeClient, obj: Json, since: StoredLog) -> AsyncIterator[str]:
    """Yield the text that is added to a run's log, until the run has ended."""
    seen, deadline = since.text, None
    async for fresh in poll(client, obj, _POLL_SECONDS):
        log = next((each for each in await read_logs(client, fresh) if each.id == since.id), None)
        if log is None:
            return
        if log.result and closing(log.result) not in log.text:
            deadline = deadline or time.monotonic() + _LAST_LINES_SECONDS
            if time.monotonic() < deadline:
                continue
        yield added_text(seen, log.text)
        seen = log.text or seen
        if log.result:
            return
    raise ObjectNotFound(f"{key_of(obj)} is gone")


def added_text(seen: str, text: str) -> str:
    """Return what `text` adds to `seen`. The operator may have cut off its start meanwhile."""
    if text.startswith(seen):
        return text[len(seen) :]
    rest, start = text.removeprefix(CUT), 0
    while start < len(seen):
        if rest.startswith(seen[start:]):
            return rest[len(seen) - start :]
        start = seen.find("\n", start) + 1 or len(seen)
    return text
