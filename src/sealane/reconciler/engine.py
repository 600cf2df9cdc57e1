"""The protocol between the one lifecycle and an engine.

An engine knows its tool and its kind's own fields. It knows nothing of queues, conditions or
retries: it raises the errors of `sealane.base.errors`, and the lifecycle does the rest.
"""

import asyncio
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from sealane.api.deployable import Action, Run
from sealane.base.errors import SealaneError, TransientError
from sealane.base.key import Key
from sealane.reconciler.changes import Change
from sealane.reconciler.context import ReconcileContext, SpecT, StatusT
from sealane.reconciler.pinner import Pinner
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.sources.artifact import Artifact

WorkT = TypeVar("WorkT")

# The event at a run's end names its revision, so one at its start would only double the writes.
_OUR_REASONS = ReasonMapping(
    event_reasons=lambda reason, _: () if reason == "NewRevision" else (reason,)
)


@dataclass(frozen=True)
class Dependency:
    key: Key
    fresh_within: float | None = None
    """Its last success may be this many seconds old at most."""


@dataclass(frozen=True, repr=False)
class Inputs(Generic[WorkT]):
    """Everything that a run needs, resolved."""

    work: WorkT
    """The engine's own description of the run, which it gets back in `record` and `start`."""
    fingerprint_inputs: Any = None
    """All that can change the result, as JSON. It holds secrets, so it is only ever hashed."""
    artifact: Artifact | None = None
    lock_key: str = ""
    """Names what the run changes. Two runs with the same name never overlap."""
    resync: float | None = None
    """Run again this many seconds after a success, even with nothing new."""
    plan_inputs: Any = None
    """The part of `content` that no commit can change. A plan's id covers it."""
    repair: bool = False
    """Set by the lifecycle: the run, and so its plan, must also put back what has drifted."""

    @property
    def revision(self) -> str:
        return self.artifact.revision if self.artifact else ""


@dataclass
class RunControl:
    """How the lifecycle speaks to a run, and the run to the lifecycle."""

    id: str = ""
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    """Finish the steps under way, start no more, and save the state."""
    abort: asyncio.Event = field(default_factory=asyncio.Event)
    """The time for that is up. Set only after `stop`."""
    note: str = ""
    """What the run is doing or waiting for, as Ready's message shows it on the next pass."""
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
    """When to look again. None if the engine wakes the object itself."""


@dataclass(frozen=True)
class Succeeded:
    message: str
    detail: Any = None
    """The engine's own findings, which it gets back in `report`."""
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
    pass


@dataclass(frozen=True)
class Unready:
    """What was applied is not working yet. The engine wakes the object when that changes."""

    message: str
    failed: bool = False
    """It is not expected to work without help."""


@dataclass(frozen=True)
class Outdated:
    """What was applied is no longer there, so a run is due although no input changed."""

    message: str
    routine: bool = False
    """It is work that was put off, and nothing to warn of."""


Health = Healthy | Unready | Outdated


class Engine(Protocol[SpecT, StatusT, WorkT]):
    workers: int | None
    """How many runs may be under way at once. None means no limit."""
    reasons: ReasonMapping = _OUR_REASONS
    pinner: Pinner[SpecT]

    def dependencies(self, spec: SpecT, namespace: str) -> Sequence[Dependency]:
        """Those that the kind's own fields name, beside `dependsOn`."""
        return ()

    async def inputs(self, ctx: ReconcileContext[SpecT, StatusT]) -> Inputs[WorkT]:
        """Resolves what an apply needs. It starts no process of its tool, and changes nothing."""

    async def destroy_inputs(self, ctx: ReconcileContext[SpecT, StatusT]) -> Inputs[WorkT] | None:
        """Resolves a destroy of the recorded target. None: nothing is to be destroyed."""

    def adopt(self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT]) -> bool:
        """Takes over, with no run, if another controller's status shows these inputs applied."""
        return False

    async def prepare(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT]
    ) -> Inputs[WorkT]:
        """Costly work that only a due run needs, such as rendering. It changes nothing."""
        return inputs

    async def while_waiting(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT]
    ) -> None:
        """A run is due and waits for a dependency. Status may tell others what it will do."""
        return

    async def plan(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        control: RunControl,
    ) -> Sequence[Change]:
        """What a run with these prepared inputs would change.

        Like `drift` and `read_outputs`, it runs beside the passes and never beside a run. It
        changes no resource, no state and no status, and ends soon once `control` says stop.
        """

    async def drift(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], control: RunControl
    ) -> Sequence[Change]:
        """What would put live resources back as these inputs, which are in force, left them."""

    async def drift_signal(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT]
    ) -> Hashable:
        """Changes when resources may have drifted, and wakes the object. None: it cannot tell."""
        return None

    def outputs(self, ctx: ReconcileContext[SpecT, StatusT]) -> Mapping[str, Output]:
        """As far as status tells them."""

    async def read_outputs(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], control: RunControl
    ) -> Mapping[str, Output]:
        """All of them, in the clear."""
        return self.outputs(ctx)

    def record_target(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], run: Run
    ) -> None:
        """Notes in status where the run will write. That is saved before `start`."""

    async def start(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], run: Run
    ) -> None:
        """Sets the run going, and returns without waiting for it."""

    async def observe(self, ctx: ReconcileContext[SpecT, StatusT], run: Run) -> Running | Result:
        """How a recorded run stands, also when an earlier operator process started it."""

    async def cancel(self, ctx: ReconcileContext[SpecT, StatusT], run: Run) -> None:
        """Asks a run to stop gracefully. Called again until `observe` shows its end."""

    def record_result(
        self, ctx: ReconcileContext[SpecT, StatusT], run: Run, result: Result
    ) -> None:
        """Puts a finished run's findings in the kind's own status fields."""

    def retry_delay(
        self, ctx: ReconcileContext[SpecT, StatusT], error: SealaneError
    ) -> float | None:
        """The wait after this failure, where the kind's own fields set one."""
        return None

    async def health(self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT]) -> Health:
        """Whether what was applied works now. Asked on every pass in which no run is due."""
        return Healthy()

    def mirror_status(self, ctx: ReconcileContext[SpecT, StatusT], outcome: Outcome) -> None:
        """Mirrors the shared status into the kind's own fields, before each save."""
        return

    async def cleanup(self, key: Key, uid: str) -> None:
        """The object is gone: drop whatever is kept for it in memory or in the cache."""
        return
