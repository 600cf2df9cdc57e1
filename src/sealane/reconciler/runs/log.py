"""Keeps the end of a run's output in a RunLog. Writing never delays or fails the run."""

import asyncio
import contextlib
import logging

from sealane.api.model import Json
from sealane.api.run_logs import CUT, KEPT_BYTES, NOT_INSTALLED, closing, log_name
from sealane.base.errors import SealaneError, TransientError
from sealane.base.key import Key, key_of
from sealane.base.redaction import Redactor, shorten
from sealane.kube.errors import Conflict, NotFound
from sealane.reconciler.runs.old_logs import RUN_LOGS, find_old_log
from sealane.runtime.events import controlled_by
from sealane.runtime.lease import LeadershipLost
from sealane.runtime.manager import Manager

log = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0
_WRITE_SECONDS = 5.0
# Buffer more than is stored, so that a multi-line secret at the cut is still recognised.
_BUFFER_BYTES = 2 * KEPT_BYTES


class RunLog:
    """Buffers raw text and redacts it as a whole, so a secret split across chunks is found."""

    def __init__(
        self, mgr: Manager, obj: Json, id: str, redactor: Redactor, *, resumed: bool = False
    ) -> None:
        self.id, self._mgr, self._redactor = id, mgr, redactor
        self._key, self._uid = key_of(obj), obj["metadata"]["uid"]
        self._earlier: str | None = None if resumed else ""
        """What an earlier operator process stored of this run. None until it has been read."""
        self._text = self._mirrored = self._ending = self._last_step = ""
        self._wanted, self._dirty, self._warned = resumed, False, False
        self._writer: asyncio.Task[None] | None = None
        self._closed = asyncio.Event()

    @property
    def stored(self) -> bool:
        return self._wanted

    def write(self, lines: str) -> None:
        """Append whole lines of a tool's output."""
        self._wanted = True
        self._append(lines)

    def step(self, message: str) -> None:
        """Append a progress line. A log of only such lines is stored only if the run is slow."""
        if message and message != self._last_step and not self._mirrored:
            self._last_step = message
            self._append(message)

    def mirror(self, output: str) -> None:
        """Replace the copy of a pod's output with all that it has printed so far."""
        output = _tail(output, _BUFFER_BYTES)
        if output and output != self._mirrored and not self._closed.is_set():
            self._mirrored, self._wanted = output, True
            self._changed()

    def close(self, result: str, message: str, *, force: bool = False) -> None:
        """End the log. `force` stores even a log with no output, to keep a long message whole."""
        if not self._closed.is_set():
            self._ending, self._dirty = closing(result) + message + "\n", False
            self._closed.set()
            if self._wanted or force:
                self._changed()

    async def drop(self) -> None:
        """Stop writing, because the object is gone or has moved to another shard."""
        self._dirty = False
        self._closed.set()
        if self._writer:
            await asyncio.wait([self._writer])

    def _append(self, lines: str) -> None:
        if not self._closed.is_set():
            self._text = _tail(self._text + lines.removesuffix("\n") + "\n", _BUFFER_BYTES)
            self._changed()

    def _changed(self) -> None:
        self._dirty = True
        self._writer = self._writer or self._mgr.tasks.spawn(self._keep_flushing())
        if self._closed.is_set():
            self._mgr.tasks.shutdown_writes.add(self._writer)
            self._writer.add_done_callback(self._mgr.tasks.shutdown_writes.discard)

    async def _keep_flushing(self) -> None:
        try:
            while self._dirty:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._closed.wait(), FLUSH_SECONDS)
                if self._dirty:
                    await self._flush()
        finally:
            self._writer = None
            if self._closed.is_set():
                self._text = self._mirrored = self._earlier = ""

    async def _flush(self) -> None:
        self._dirty, self._wanted = False, True
        for attempt in range(2):
            try:
                async with asyncio.timeout(_WRITE_SECONDS):
                    await self._store()
                return
            except (SealaneError, TimeoutError, LeadershipLost) as error:
                if isinstance(error, Conflict) and attempt == 0:
                    continue  # The move of this object's older logs has just created the RunLog.
                if not self._warned:
                    log.warning("%s: the log of run %s is not saved: %r", self._key, self.id, error)
                self._warned = True
                if not self._closed.is_set():
                    return

    async def _store(self) -> None:
        key, client = self._key, self._mgr.client
        name = log_name(key.kind, key.name)
        # A run that began before an upgrade may have its start in a ConfigMap. That is read first,
        # because it is deleted only after it is copied.
        old = await find_old_log(client, key) if self._earlier is None else None
        live = await client.find(RUN_LOGS, key.namespace, name)
        obj = self._mgr.cache.get(key)
        if not obj or obj["metadata"]["uid"] != self._uid:
            return
        stored = (live or {}).get("runs", {})
        if self._earlier is None:
            self._earlier = ((old or {}).get("data", {}) | stored).get(self.id, "")
        metadata: Json = {"ownerReferences": controlled_by(obj)}
        runs: Json = {self.id: self._shown()}
        if live:
            metadata["uid"] = live["metadata"]["uid"]  # Refused if it has since been replaced.
            runs = dict.fromkeys(stored.keys() - _run_ids(obj)) | runs
            await client.patch(RUN_LOGS, key.namespace, name, {"metadata": metadata, "runs": runs})
            return
        metadata |= {"name": name, "namespace": key.namespace}
        head = {"apiVersion": RUN_LOGS.api_version, "kind": RUN_LOGS.kind}
        try:
            await client.create(RUN_LOGS, head | {"metadata": metadata, "runs": runs})
        except NotFound:
            raise TransientError(NOT_INSTALLED) from None

    def _shown(self) -> str:
        earlier = "" if self._mirrored else self._earlier or ""
        text = earlier + self._text + self._mirrored + self._ending
        # Redact twice, because removing an escape code may join the halves of a secret.
        text = shorten(self._redactor.redact(text), limit=8 * _BUFFER_BYTES)
        # Trim every line, not only the last, so that `logs -f` finds what it printed unchanged.
        lines = self._redactor.redact(text).split("\n")
        return _tail("".join(f"{line.rstrip()}\n" for line in lines), KEPT_BYTES)


async def delete_logs(mgr: Manager, key: Key, uid: str) -> None:
    """Delete an object's logs. The embedded control plane may run no garbage collector."""
    name = log_name(key.kind, key.name)
    with contextlib.suppress(SealaneError, LeadershipLost):
        live = await mgr.client.find(RUN_LOGS, key.namespace, name)
        if live and any(o["uid"] == uid for o in live["metadata"].get("ownerReferences") or ()):
            await mgr.client.delete(RUN_LOGS, key.namespace, name, uid=live["metadata"]["uid"])


def _run_ids(obj: Json) -> set[str]:
    status = obj.get("status") or {}
    return {run["id"] for run in (status.get("run"), *status.get("history", ())) if run}


def _tail(text: str, size: int) -> str:
    """Return the last whole lines that fit. A cut line could begin with half a secret."""
    raw = text.encode(errors="replace")
    if len(raw) <= size:
        return text
    return CUT + raw[len(CUT) - size :].partition(b"\n")[2].decode()
