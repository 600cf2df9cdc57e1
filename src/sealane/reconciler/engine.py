"""The protocol between the reconciler and an engine.

An engine knows its tool and its kind's own fields. It raises the errors of `sealane.base.errors`,
and the reconciler turns them into Ready, Reconciling and Stalled, and into retries. An engine may
only add conditions of its own kind, and ask to be reconciled again when it has something to poll.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from sealane.api.deployable import Action, DeployableSpec, DeployableStatus, LeftBehind, Run
from sealane.api.plan import Guard
from sealane.base.errors import SealaneError, TransientError
from sealane.base.key import Key
from sealane.clusters.digests import DriftSignal
from sealane.reconciler.changes import Change, CheckedPlan
from sealane.reconciler.context import ReconcileContext
from sealane.reconciler.pinner import Pinner
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.sources.artifact import Artifact

SpecT = TypeVar("SpecT", bound=DeployableSpec)
StatusT = TypeVar("StatusT", bound=DeployableStatus, contravariant=True)
RunSpecT = TypeVar("RunSpecT")

# The event at a run's end names its revision, so one at its start would only double the writes.
_OUR_REASONS = ReasonMapping(
    event_reasons=lambda reason, _: () if reason == "NewRevision" else (reason,)
)


TAKE_OVER_FOUND = "TakeOverFound"
"""The reason of a run that changed nothing, because it found a take-over that was not planned.
That is no failure. `Engine.takes_over` must then return True, since the next attempt is at once."""


@dataclass(frozen=True)
class Dependency:
    key: Key
    fresh_within: float | None = None
    """The most seconds that may have passed since its last successful run."""


@dataclass(frozen=True, repr=False)
class Inputs(Generic[RunSpecT]):
    """Everything that a run needs, resolved."""

    run_spec: RunSpecT
    """The engine's own description of the run, which it gets back in `start`."""
    fingerprint_inputs: Any = None
    """All that can change the result, as JSON. It holds secrets, so only its hash is stored."""
    artifact: Artifact | None = None
    lock_key: str = ""
    """Identifies what the run changes. Two runs with the same key never overlap."""
    resync: float | None = None
    """Run again this many seconds after a success, even with nothing new."""
    plan_inputs: Any = None
    """The inputs that do not come from git, such as Secret values. A plan's id covers them."""
    repair: bool = False
    """Set by the reconciler: the run, and so its plan, must also repair drift."""
    restore: bool = False
    """Set by the reconciler: these inputs were applied, and the run only puts their result back.
    Without `repair` it only finishes postponed work. `prepare` may unset it, for a full run."""
    changed_only: bool = False
    """Set by the reconciler: a drift check may skip what `drift_signal` shows to be unchanged."""
    fingerprint: str = ""
    """Set by the reconciler before an apply: the hash of `fingerprint_inputs`."""
    guard: Guard | None = None
    """Set by the reconciler: the run is planned first, whatever `approval` says."""
    plan: CheckedPlan | None = None
    """Set by the reconciler for a run that was planned first."""
    left_behind: str = ""
    """Set by the reconciler: the id of the earlier target that this destroy is for."""

    @property
    def revision(self) -> str:
        return self.artifact.revision if self.artifact else ""


@dataclass
class RunControl:
    """The signals between the reconciler and a run under way."""

    id: str = ""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    """Finish the steps under way, start no more, and save the state."""
    abort: asyncio.Event = field(default_factory=asyncio.Event)
    """The grace period is over, so end at once. It is set only after `stop`."""
    cancelled: bool = False
    """A user or a timeout set `stop`, and not the operator's shutdown."""
    message: str = ""
    """What the run is doing or waiting for, for Ready's message at the next reconcile."""
    uses_worker: bool = True
    """A run clears this before it waits for other deployables, which need workers themselves."""
    output: Callable[[str], None] | None = None
    """Takes whole lines of the tool's output for the run's log, which redacts them."""

    def check(self) -> None:
        if self.stop.is_set():
            raise TransientError("the run was stopped", reason="RunInterrupted")


@dataclass(frozen=True, repr=False)
class Output:
    value: Any
    secret: bool = False
    unread: bool = False
    """Status does not hold its value, so `read_outputs` must fetch it."""


@dataclass(frozen=True)
class Running:
    message: str = ""
    """What it is doing, if there is more to say than that it runs."""
    poll: float | None = None
    """Seconds until it is observed again. None if the engine enqueues the object itself."""
    uses_worker: bool = True


@dataclass(frozen=True)
class Succeeded:
    message: str
    detail: Any = None
    """The engine's own result, which it gets back in `record_result`."""
    ready: bool = True
    """If not, the object is Ready only once `Engine.health` says so."""


@dataclass(frozen=True)
class Failed:
    error: SealaneError
    detail: Any = None


@dataclass(frozen=True)
class Lost:
    """The run is certainly over, and nothing says how it ended."""


Result = Succeeded | Failed | Lost


@dataclass(frozen=True)
class Healthy:
    doubt: str = ""
    """Why a failure might have gone unseen. The object stays Ready, but a soak is held."""


@dataclass(frozen=True)
class Unready:
    """What was applied is not working yet. The engine enqueues the object when that changes."""

    message: str
    failed: bool = False
    """It is not expected to work without help."""
    unknown: bool = False
    """Nothing was seen to be wrong, but something could not be seen."""


@dataclass(frozen=True)
class Outdated:
    """What was applied is no longer there, so a run is due although no input changed."""

    message: str
    routine: bool = False
    """The run only finishes postponed work, so no warning is sent."""
    needs_approval: bool = False
    """That work deletes data, so it waits for approval. All else is healthy meanwhile."""


Health = Healthy | Unready | Outdated


@dataclass(frozen=True)
class LaterUpdate:
    """The target was updated after the run that status records."""

    resource: str
    message: str
    ours: bool = False
    """A run of this same object did it, so status is out of date, and it is no hand edit."""


@dataclass(frozen=True, repr=False)
class Newest:
    """A pinned object as it would be at its source's newest revision."""

    ctx: ReconcileContext[Any, Any]
    inputs: Inputs[Any]


class Engine(Protocol[SpecT, StatusT, RunSpecT]):
    workers: int | None
    """How many runs may be under way at once. None means no limit."""
    restores: bool = False
    """It can put back what it last applied, and a run that succeeds leaves nothing drifted."""
    reasons: ReasonMapping = _OUR_REASONS
    pinner: Pinner[SpecT]

    def dependencies(self, spec: SpecT, namespace: str) -> Sequence[Dependency]:
        """Return the dependencies that the kind's own fields add to `dependsOn`."""
        return ()

    async def inputs(self, ctx: ReconcileContext[SpecT, StatusT]) -> Inputs[RunSpecT]:
        """Resolve what an apply needs. This may fetch the source, but deploys nothing."""

    async def destroy_inputs(
        self, ctx: ReconcileContext[SpecT, StatusT]
    ) -> Inputs[RunSpecT] | None:
        """Resolve a destroy of the recorded target, or return None if nothing is destroyed."""

    async def left_behind_inputs(
        self, ctx: ReconcileContext[SpecT, StatusT], entry: LeftBehind
    ) -> Inputs[RunSpecT]:
        """Resolve a destroy of an earlier target. Its plan and run leave the present one alone."""
        raise NotImplementedError

    async def takes_over(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]
    ) -> bool:
        """Return whether an apply would change something that this object did not create.

        It is asked whenever an apply is due, so it must cost nothing once the target is ours.
        """
        return False

    async def changed_by_others(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]
    ) -> bool:
        """Return whether someone else has updated the apply's target since our last success."""
        return False

    def adopt(self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]) -> bool:
        """Return True if another controller's status shows these inputs applied: no run is due."""
        return False

    async def prepare(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]
    ) -> Inputs[RunSpecT]:
        """Do the costly work that only a run or plan needs, such as rendering. Change nothing."""
        return inputs

    async def while_waiting(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]
    ) -> None:
        """Called while a due run waits for a dependency. Status may announce what it will do."""
        return

    async def plan(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[RunSpecT],
        action: Action,
        control: RunControl,
    ) -> Sequence[Change]:
        """Return what a run with these prepared inputs would change.

        Like `drift` and `read_outputs`, this runs in the background, and never during a run. It
        changes no resource, state or status, and ends soon after `control.stop` is set.
        """

    async def drop_plan(self, ctx: ReconcileContext[SpecT, StatusT]) -> None:
        """Delete what the last plan kept for a run that did not start.

        A run starts in the reconcile that gets its plan, or is planned again.
        """
        return

    async def drift(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT], control: RunControl
    ) -> Sequence[Change]:
        """Return the changes that would restore live resources to these applied inputs."""

    async def later_update(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[RunSpecT],
        control: RunControl,
        drift: Sequence[Change] | None,
        newest: Newest | None,
    ) -> LaterUpdate | None:
        """Return who has updated the target since the last run, which `drift` may not show.

        It runs in the background. `drift` is what a check has just found. If it is None, a run
        is due, and the inputs are that run's.
        """
        return None

    async def drift_signal(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]
    ) -> DriftSignal | None:
        """Return what watches show of the resources, or None if there are no watches.

        The engine enqueues the object when that changes.
        """
        return None

    def outputs(self, ctx: ReconcileContext[SpecT, StatusT]) -> Mapping[str, Output]:
        """Return the outputs, as far as status holds them."""

    async def read_outputs(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT], control: RunControl
    ) -> Mapping[str, Output]:
        """Fetch all outputs, secret values included."""
        return self.outputs(ctx)

    def record_target(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT], run: Run
    ) -> None:
        """Put in status where the run will write. That is saved before `start` is called."""

    async def start(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT], run: Run
    ) -> None:
        """Start the run, and return without waiting for it."""

    async def observe(self, ctx: ReconcileContext[SpecT, StatusT], run: Run) -> Running | Result:
        """Return a recorded run's progress or result, even if an earlier process started it."""

    async def cancel(self, ctx: ReconcileContext[SpecT, StatusT], run: Run) -> None:
        """Ask a run to stop gracefully. This is repeated until `observe` shows its end."""

    def record_result(
        self, ctx: ReconcileContext[SpecT, StatusT], run: Run, result: Result
    ) -> None:
        """Put a finished run's result in the kind's own status fields."""

    def retry_delay(
        self, ctx: ReconcileContext[SpecT, StatusT], error: SealaneError
    ) -> float | None:
        """Return the seconds to wait after this failure, if the kind's own fields set that."""
        return None

    async def health(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[RunSpecT]
    ) -> Health:
        """Return whether what was applied works now. Called whenever no run is due."""
        return Healthy()

    def mirror_status(self, ctx: ReconcileContext[SpecT, StatusT], outcome: Outcome) -> None:
        """Copy the shared status into the kind's own fields, after each outcome is set."""
        return

    async def cleanup(self, key: Key, uid: str) -> None:
        """Drop what is kept in memory or on disk for an object that is gone."""
        return


AnyEngine = Engine[Any, Any, Any]
