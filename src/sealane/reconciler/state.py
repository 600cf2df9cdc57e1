"""What the operator remembers of one deployable between reconciles.

A restart loses it: failures are retried early, and a destroy can no longer use deleted Secrets.
"""

import asyncio
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sealane.api.deployable import Lapse, LapseReason, Run
from sealane.api.plan import Changes
from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.clusters.digests import DriftSignal
from sealane.clusters.inventory import ObjectId
from sealane.clusters.workload_health import HealthMemory
from sealane.reconciler.runs.log import RunLog
from sealane.runtime.secret_cache import Data

TaskKind = Literal["plan", "drift", "outputs", "history"]
_NO_CHANGES = Changes()


@dataclass(frozen=True)
class Idle:
    """This process has started nothing for it. Status may hold a run of an earlier process."""


@dataclass(frozen=True)
class Queued:
    """The object waits for a worker. Each reconcile that still needs one queues it again."""

    report_at: float
    """When status starts to say so. A short wait is not worth a write."""


@dataclass
class ReadOnlyTask:
    """A plan, a drift check or a read of outputs is under way."""

    id: str
    kind: TaskKind
    cache_key: Hashable
    """What it was started from. Its result is valid only while this is unchanged."""
    started_at: float
    cancelled: bool = False


@dataclass(frozen=True)
class ActiveRun:
    """This process started a run, and has not yet saved its result."""

    run: Run
    """A copy of `status.run`, in case someone overwrites the status."""


Activity = Idle | Queued | ReadOnlyTask | ActiveRun
IDLE = Idle()


@dataclass(frozen=True, repr=False)
class TaskResult:
    cache_key: Hashable
    expires_at: float
    """When a value is too old to act on, or an error may be retried."""
    value: Any
    error: SealaneError | None = None
    failures: int = 0


@dataclass(frozen=True)
class RunFailure:
    """A failed run. The same inputs are not tried again before `retry_at`."""

    attempt: tuple[str, int]
    """The fingerprint and generation that it tried."""
    error: SealaneError
    retry_at: float = math.inf


@dataclass(slots=True)
class LastRun:
    """What status does not hold of the newest run. Each run starts with a new one."""

    log: RunLog | None = field(default=None, repr=False)
    start_error: SealaneError | None = None
    """What `Engine.start` raised."""
    unlocked: bool = False
    """The run reported that it cleared an obstruction."""
    needs_verifying: bool = False
    """The run succeeded, but health or outputs must be checked before the object is Ready."""
    was_ready: bool = False
    failure: RunFailure | None = None
    completed_jobs: set[ObjectId] = field(default_factory=set)
    """Jobs seen to complete. Kubernetes may delete them, and they must not count as missing."""


@dataclass(slots=True)
class DriftCheck:
    cache_key: Hashable
    signal: DriftSignal | None
    """The value of `Engine.drift_signal` when the check started."""
    time: float
    found: Changes = field(default_factory=lambda: _NO_CHANGES)
    """Kept here, because the reconcile that got the result may fail to save it."""
    repeats: int = 0
    """How many checks in a row have found the same."""
    changed_at: float | None = None
    """When the signal was first seen to differ."""
    later_update: str = ""
    """Says that someone else has updated the target since our run."""
    unwatched: bool = False
    """No watch led to this check, so what it found may be as old as the last one."""
    read_all_time: str = ""
    """When it started, if it read every resource."""
    refresh: int = 0
    """The id of the refresh that it was made for."""


@dataclass(frozen=True)
class UnsavedLapse:
    lapse: Lapse
    ended: bool


@dataclass(slots=True)
class ObjectState:
    uid: str
    activity: Activity = IDLE
    last_run: LastRun = field(default_factory=LastRun)
    in_progress: bool = False
    """The last outcome was a step on the way to Ready."""
    reconcile_failures: int = 0
    """How many reconciles in a row failed before a run could start."""
    server_errors: tuple[int, SealaneError] | None = field(default=None, repr=False)
    """How many tries in a row have met a suspected outage, and the error of the last."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Keeps a background run from saving status during a reconcile."""

    spec: tuple[int, Any] | None = None
    """The parsed spec, with its generation."""
    task_results: dict[TaskKind, TaskResult] = field(default_factory=dict)
    drift_check: DriftCheck | None = None
    in_sync_time: str = ""
    """When the last check started that read every resource, and found no drift."""
    history_checked: bool = False
    """This process has looked for a later run than status records."""
    health: HealthMemory | None = None
    unsaved_lapses: dict[LapseReason, UnsavedLapse] | None = None
    in_sync: dict[ObjectId, str] = field(default_factory=dict)
    """The digest that each object on a cluster had when it was last known to be in sync."""
    changed: dict[ObjectId, str] = field(default_factory=dict)
    """The digest of each object that may have drifted since."""
    aborted_jobs: Sequence[ObjectId] = ()
    """The Jobs with a TTL that were seen to be deleted before they ended."""
    rerun_requests: dict[Key, tuple[int, str]] = field(default_factory=dict)
    """For each dependency that we asked to run: its run count and our approval when we asked."""
    last_read_data: dict[Key, Data] = field(default_factory=dict, repr=False)
    """The Secrets and ConfigMaps last read, for a destroy that starts after they are deleted."""
