"""Tells from a stack's history who has updated it since the object's last run.

Each of our updates names its object and its inputs in the history, as the agent that ran it.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sealane import __version__
from sealane.api.deployable import Applied, Run
from sealane.api.model import Json
from sealane.base.clock import timestamp
from sealane.reconciler.engine import LaterUpdate

_AGENT = "sealane"
_NO_CHANGE = {"same", "read"}


def agent(run: Run | None = None) -> str:
    mark = f"/{_object_of(run.id)}/{_short(run.fingerprint)}" if run else ""
    return f"{_AGENT}/{__version__}{mark}"


def summary(entry: Json) -> Json:
    """Keep what is needed of an entry, as the CLI prints it or as a `file://` backend stores it."""
    started, changes = entry.get("startTime") or "", entry.get("resourceChanges") or {}
    if isinstance(started, int):
        started = timestamp(datetime.fromtimestamp(started, UTC))
    changed = any(count and step not in _NO_CHANGE for step, count in changes.items())
    return {
        "kind": entry.get("kind", ""),
        "time": f"{started[:19]}Z",
        "agent": (entry.get("environment") or {}).get("exec.agent", ""),
        "changed": entry.get("kind") != "refresh"
        and (changed or entry.get("result") == "in-progress"),
    }


def later_update(
    history: Iterable[Json], stack: str, run_id: str, applied: Applied, moved: bool = False
) -> LaterUpdate | None:
    """`history` has summaries, newest first. `run_id` is that of any run of the object.

    If the object has `moved` to this stack, its own updates here are from before `applied`.
    """
    foreign: list[Json] = []
    for entry in history:
        match entry["agent"].split("/"):
            case [agent, _, name, inputs] if agent == _AGENT:
                if name != _object_of(run_id):
                    continue  # Several Stacks may share one stack, each with its own targets.
                if inputs != _short(applied.fingerprint) and not moved:
                    message = f"it updated the stack {stack} at {entry['time']}"
                    return LaterUpdate(f"stack {stack}", message, ours=True)
                return _by_others(foreign, stack)
            case [agent, _] if agent == _AGENT:
                return _by_others(foreign, stack)
        if entry["changed"]:
            foreign.append(entry)
    # No run of ours is listed, as when the Stack was adopted.
    return _by_others([each for each in foreign if each["time"] > applied.time], stack)


def _by_others(foreign: Sequence[Json], stack: str) -> LaterUpdate | None:
    if not foreign:
        return None
    message = f"someone else has changed the stack {stack} ({foreign[0]['kind']} at "
    return LaterUpdate(f"stack {stack}", f"{message}{foreign[0]['time']})")


def _object_of(run_id: str) -> str:
    return run_id.rsplit("-", 2)[0]


def _short(fingerprint: str) -> str:
    return fingerprint[-12:]
