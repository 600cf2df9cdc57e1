"""Keeps a Stack's status, reasons, events and metrics compatible with the Pulumi Kubernetes
Operator."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api import requests
from sealane.api.deployable import Run
from sealane.api.kinds import PROGRAM
from sealane.api.view import Phase, View
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.cli.session import describe_pending
from sealane.kinds.pulumi.model import CurrentUpdate, LastUpdate
from sealane.kinds.pulumi.source import Context
from sealane.reconciler.engine import TAKE_OVER_FOUND, Failed, Result, Succeeded
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.manager import Manager

_STALLED = {
    "SourceUnavailable": "SourceUnavailable",
    "GitAuthenticationFailed": "SourceUnavailable",
    "UpdateConflict": "UpdateConflict",
    "RunCancelled": "RunCancelled",
    "CrossNamespaceRefForbidden": "CrossNamespaceRefForbidden",
}
_EVENT_NAMES = {
    "NewRevision": "StackUpdateDetected",
    "Applied": "StackCreated",
    "Destroyed": "StackDestroyed",
    "DependencyNotReady": "PrerequisiteNotSatisfied",
}
_NOT_READY = {Phase.READY: "", Phase.STALLED: "NotReadyStalled"}
_NOT_FAILURES = {"PendingOperations", "RunLost", "Outdated"}
_FAILURE_EVENTS = {
    "RunCancelled": "RunCancelled",
    "SpecInvalid": "StackConfigInvalid",
    "DependencyCycle": "StackConfigInvalid",
    "CrossNamespaceRefForbidden": "StackConfigInvalid",
    "GitAuthenticationFailed": "StackGitAuthenticationFailure",
    "SourceUnavailable": "StackInitializationFailure",
    "ReferenceNotFound": "StackInitializationFailure",
    "InitializationFailed": "StackInitializationFailure",
    "StackNotFound": "StackNotFound",
    "NoOutputs": "StackOutputRetrievalFailure",
}


def _reason(outcome: Outcome) -> str:
    match outcome.phase:
        case Phase.READY:
            return "ProcessingCompleted"
        case Phase.WAITING | Phase.AWAITING_APPROVAL:
            return _EVENT_NAMES.get(outcome.reason, outcome.reason)
        case Phase.FAILED:
            return "PreviewFailed" if outcome.reason == "PreviewFailed" else "RetryingAfterFailure"
        case Phase.STALLED:
            return _STALLED.get(outcome.reason, "SpecInvalid")
        case _:
            return "StackProcessing"


def _events(reason: str, warning: bool) -> tuple[str, ...]:
    if not warning or reason in _NOT_FAILURES:
        return (_EVENT_NAMES.get(reason, reason),)
    if reason == "UpdateConflict":
        return ("StackUpdateConflictDetected",)
    return (*([_FAILURE_EVENTS[reason]] if reason in _FAILURE_EVENTS else []), "StackUpdateFailure")


REASON_MAPPING = ReasonMapping(
    reason=_reason,
    ready_reason=lambda phase: _NOT_READY.get(phase, "NotReadyInProgress"),
    while_progressing="False",
    event_source="stack-controller",
    event_reasons=_events,
)


def record_start(ctx: Context, run: Run) -> None:
    ctx.status.current_update = CurrentUpdate(
        name=run.id,
        generation=run.generation,
        commit=run.revision,
        reconcile_request=ctx.status.handled_requests.get(requests.PULUMI_REQUEST, ""),
    )


def record_end(ctx: Context, run: Run, result: Result, permalink: str) -> None:
    status = ctx.status
    last, current = status.last_update or LastUpdate(), status.current_update or CurrentUpdate()
    previewed = (ctx.obj.get("spec") or {}).get("preview")
    status.current_update = None
    if isinstance(result, Failed) and result.error.reason == TAKE_OVER_FOUND:
        return  # The run stopped before it began an update.
    status.last_update = LastUpdate(
        state="succeeded" if isinstance(result, Succeeded) else "failed",
        name=run.id,
        type="destroy" if run.action == "Destroy" else "preview" if previewed else "up",
        message=status.history[0].message,
        generation=run.generation,
        reconcile_request=current.reconcile_request,
        last_attempted_commit=run.revision or last.last_attempted_commit,
        last_successful_commit=status.last_applied_revision or last.last_successful_commit,
        last_resync_time=ctx.now,
        permalink=permalink or last.permalink,
        failures=max(status.failures - 1, 0),
    )


def ran_upstream(ctx: Context) -> bool:
    """Whether the last run was the Pulumi operator's. Even a failed one may have made resources."""
    status = ctx.status
    last = status.last_update or LastUpdate()
    has_run = last.last_successful_commit or last.last_attempted_commit or status.current_update
    return bool(has_run and not (status.run_count or status.applied))


def _upstream_generation(ctx: Context, last: LastUpdate) -> int:
    """Return the generation that upstream last applied, or -1 if that is unknown.

    v1 has only `observedGeneration`, which advances even if a lock or a wait prevents the run.
    """
    stored = ctx.obj["status"]
    unready = any(
        (each["type"], each["status"]) == ("Ready", "False")
        for each in stored.get("conditions", ())
    )
    return last.generation or (0 if unready else stored.get("observedGeneration", 0)) or -1


def succeeded_upstream(ctx: Context, revision: str) -> bool:
    """Whether the Pulumi operator left this Stack applied at this revision and generation."""
    status, last = ctx.status, ctx.status.last_update
    if not last or not ran_upstream(ctx) or status.current_update:
        return False
    request = requests.requests_of(ctx.obj).get(requests.PULUMI_REQUEST, "")
    # Only v2 names its runs, and records the request that each one handled.
    served = last.reconcile_request if last.name else status.observed_reconcile_request
    # For a Program, v1 writes `<name>/<generation>` and v2 the bare generation.
    accepted = {revision, revision.rpartition("/")[2]} if ctx.spec.program_ref else {revision}
    return (
        last.state == "succeeded"
        and last.last_successful_commit in accepted
        and _upstream_generation(ctx, last) == ctx.generation
        and (last.type or "up") == ("preview" if ctx.spec.preview else "up")
        and request in ("", served)
    )


def mirror_status(ctx: Context, outcome: Outcome) -> None:
    status = ctx.status
    pending = status.pending_operations
    ctx.set_condition(
        "PendingOperations", "RunInterrupted", describe_pending(pending) if pending else ""
    )
    if status.last_update and ran_upstream(ctx):
        # We are about to advance `observedGeneration`, so save the generation of upstream's result.
        status.last_update.generation = _upstream_generation(ctx, status.last_update)
        return
    status.observed_reconcile_request = status.handled_requests.get(requests.PULUMI_REQUEST, "")
    if outcome.phase is Phase.READY and status.last_update:
        last = status.last_update
        last.state, last.generation = "succeeded", status.observed_generation
        last.last_attempted_commit = last.last_successful_commit = status.last_applied_revision
    elif outcome.failed and outcome.reason != "UpdateConflict":
        status.last_update = status.last_update or LastUpdate(last_resync_time=ctx.now)
        status.last_update.state = "failed"


class _Gauges(Collector):
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr

    def collect(self) -> Iterator[GaugeMetricFamily]:
        stacks = {
            k: v for k, v in self._mgr.cache.all(STACK.kind).items() if self._mgr.shard.selects(v)
        }
        labels = ["namespace", "name"]
        failing = GaugeMetricFamily("stacks_failing", "1 if its last try failed.", labels=labels)
        busy = GaugeMetricFamily("stacks_reconciling", "1 if it is Reconciling.", labels=labels)
        for key, stack in stacks.items():
            state = (stack.get("status") or {}).get("lastUpdate", {}).get("state")
            failing.add_metric(key[1:], state == "failed")
            busy.add_metric(key[1:], bool(View(stack).true_condition("Reconciling")))
        yield GaugeMetricFamily("stacks_active", "How many Stacks there are.", len(stacks))
        programs = sum(map(self._mgr.shard.selects, self._mgr.cache.all(PROGRAM.kind).values()))
        yield GaugeMetricFamily("programs_active", "How many Programs there are.", programs)
        yield from (failing, busy)


def register_metrics(mgr: Manager) -> None:
    mgr.metrics.registry.register(_Gauges(mgr))
