"""The messages between the operator and a pod: a request in a Secret, and reports in the pod's log.

A Job can outlive an upgrade of the operator, so add fields, but never change their serialized
names.
"""

# ruff: noqa: RUF012  # pydantic copies a default for each instance.

import base64
import contextlib
import json
import os
import zlib
from dataclasses import asdict, is_dataclass
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import Field

from sealane.api.deployable import Run, RunProcess
from sealane.api.model import Json, Record
from sealane.kinds.pulumi.model import Found, PendingOperation, StackTarget
from sealane.kinds.pulumi.run_spec import Allowance, Operation, RunResult
from sealane.reconciler.changes import Change, FieldChange, Missing

FRAME = "sealane-report: "
REQUEST_FILE = "order"
"""The name under which the request is mounted in the pod."""
MAX_FRAME_BYTES = 4 * 1024**2
_MAX_REPORT_BYTES = 32 * 1024**2
_MISSING = "sealane.dev/missing"


class JobRequest(Record):
    operation: Operation
    run: Run
    namespace: str
    key: str
    """The key that encrypts the reports."""
    spec: Json
    target: StackTarget
    runtime: str
    env: dict[str, str]
    repair: bool = False
    must_exist: bool = False
    failure_hint: str = ""
    code: Json | None = None
    """The project, its config and its secrets. The source files are in separate Secrets."""
    unclaimed: bool = False
    allowance: Allowance | None = None
    processes: list[RunProcess] = []
    """Our processes that may have left a lock. Those known to be dead have an end time."""
    pending: list[PendingOperation] = []
    masked_outputs: list[str] = []
    masks: list[str] = []
    """The values to keep out of the log."""


class JobResult(RunResult):
    answer: str = ""
    """What `perform` returned, encoded by `pack`."""
    error: str = ""
    reason: str = ""
    terminal: bool = False


class ReportedEvent(Record):
    reason: str
    message: str
    warning: bool


class Report(Record):
    """Each report is cumulative, so only the newest one matters."""

    processes: list[RunProcess] = []
    pending: list[PendingOperation] = []
    events: list[ReportedEvent] = []
    found: Found = "Unchecked"
    job_result: JobResult | None = Field(default=None, alias="ending")


def encode(message: JobRequest | Report) -> bytes:
    # Use the standard encoder, because a value from a Secret may not be UTF-8.
    return zlib.compress(json.dumps(message.model_dump(by_alias=True)).encode())


def decode(data: bytes) -> Any:
    return json.loads(zlib.decompressobj().decompress(data, _MAX_REPORT_BYTES))


def frame(report: Report, key: str) -> str:
    nonce = os.urandom(12)
    sealed = AESGCM(bytes.fromhex(key)).encrypt(nonce, encode(report), None)
    return FRAME + base64.b64encode(nonce + sealed).decode()


def newest_report(log: bytes, key: str) -> Report | None:
    """Return the last valid report. Skip lines that are truncated or were not sent by this run."""
    for line in reversed(log.splitlines()):
        if line.startswith(FRAME.encode()):
            with contextlib.suppress(ValueError, InvalidTag, zlib.error, RecursionError):
                raw = base64.b64decode(line[len(FRAME) :])
                plain = AESGCM(bytes.fromhex(key)).decrypt(raw[:12], raw[12:], None)
                return Report.model_validate(decode(plain))
    return None


def output_of(log: bytes, size: int) -> str:
    """Return the last whole lines of the pod's output, without the reports."""
    lines = (line + b"\n" for line in log.split(b"\n")[:-1] if not line.startswith(FRAME.encode()))
    text = b"".join(lines)
    return (text[-size:].partition(b"\n")[2] if text[size:] else text).decode(errors="replace")


def pack(answer: Any) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Missing):
            return {_MISSING: value.value}
        assert is_dataclass(value) and not isinstance(value, type)
        return asdict(value)

    return json.dumps(answer, default=plain)


def unpack(operation: Operation, text: str) -> Any:
    answer = json.loads(text, object_hook=lambda o: Missing(o[_MISSING]) if _MISSING in o else o)
    if operation in ("Apply", "Destroy"):
        return str(answer)
    if operation == "Outputs":
        return dict(answer)
    if operation == "History":
        return answer
    return [Change(**c | {"fields": [FieldChange(**f) for f in c["fields"]]}) for c in answer]
