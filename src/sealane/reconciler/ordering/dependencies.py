"""Makes an object apply after its dependencies, and be destroyed before them."""

import asyncio
import contextlib
from collections.abc import Sequence

from sealane.api import requests
from sealane.api.deployable import DeployableSpec
from sealane.api.model import Json
from sealane.api.plan import APPROVE
from sealane.api.view import View, is_current, is_deleting
from sealane.base.duration import format_duration
from sealane.base.errors import Deferred, TerminalError, Waiting
from sealane.base.key import Key
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import Dependency
from sealane.reconciler.ordering.deletion_order import DeletionOrder
from sealane.reconciler.ordering.graph import DependencyGraph
from sealane.sources.artifact import Artifact

_RECHECK_SECONDS = 1.0
# Each run of a dependency may change the plan, so a user must have time to approve the new one.
_RERUN = "after-"
_TIME_TO_APPROVE = 3600.0


def declared(spec: DeployableSpec, key: Key) -> list[Dependency]:
    return [
        Dependency(
            Key(ref.kind or key.kind, getattr(ref, "namespace", "") or key.namespace, ref.name)
        )
        for ref in spec.depends_on
    ]


def check_graph(ctx: AnyContext, needs: Sequence[Dependency], graph: DependencyGraph) -> None:
    for need in needs:
        if need.key.kind not in ctx.mgr.cache.deployables:
            kinds = ", ".join(ctx.mgr.cache.deployables)
            raise TerminalError(f"spec.dependsOn: {need.key.kind} is not a deployable ({kinds})")
    if cycle := graph.shortest_path(ctx.key, ctx.key):
        for key in cycle[1:-1]:
            ctx.reader.track(key)
        raise TerminalError(
            f"the dependencies form a cycle: {' -> '.join(map(str, cycle))}; remove one of them",
            reason="DependencyCycle",
        )


async def require_ready(
    ctx: AnyContext, needs: Sequence[Dependency], artifact: Artifact | None
) -> None:
    """Raise Waiting, naming the first dependency that is not Ready for this revision."""
    for need in needs:
        # The change that enqueued us may affect the dependency too, before its status shows that.
        await _wait_idle(ctx, need.key)
    for need in needs:
        other = ctx.reader.get(need.key)
        if other is None and need.key.kind not in ctx.mgr.cache.informers:
            why = "whose kind the operator does not watch; check its CRD, and the flag --kinds"
            raise _not_ready(need, why)
        if other is None:
            raise _not_ready(need, f"which does not exist in namespace {need.key.namespace}")
        if why := _why_not(other, artifact):
            raise _not_ready(need, why)


async def _wait_idle(ctx: AnyContext, other: Key) -> None:
    """Wait for the other object's reconcile, but give up if our spec changes.

    After an edit the dependency may point the other way, and the two would wait for each other.
    """
    while True:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_RECHECK_SECONDS):
                return await ctx.mgr.queues.wait_idle(other)
        newest = ctx.mgr.cache.get(ctx.key)
        if newest is None or newest.get("spec") != ctx.obj.get("spec"):
            raise Deferred


async def require_fresh(ctx: AnyContext, needs: Sequence[Dependency]) -> None:
    """Request one run of each dependency whose last success is too old, and wait for it."""
    stale = [need for need in needs if _is_stale(ctx, need)]
    for need in stale:
        informer = ctx.mgr.cache.informers[need.key.kind]
        runs = informer.objects[need.key]["status"].get("runCount", 0)
        ctx.state.rerun_requests[need.key] = (runs, ctx.annotation(APPROVE))
        patch = {"metadata": {"annotations": {requests.PULUMI_REQUEST: f"{_RERUN}{runs}"}}}
        informer.update(await ctx.mgr.client.patch(informer.resource, *need.key[1:], patch))
    if stale:
        limit = format_duration(stale[0].fresh_within or 0)
        raise _not_ready(stale[0], f"whose last success is older than {limit}; it was asked to run")


def only_a_dependent_asks(ctx: AnyContext) -> bool:
    """Return whether each request that is not yet handled is one that `require_fresh` made."""
    return all(
        name == requests.PULUMI_REQUEST and value.startswith(_RERUN)
        for name, value in requests.requests_of(ctx.obj).items()
        if ctx.status.handled_requests.get(name) != value
    )


def _is_stale(ctx: AnyContext, need: Dependency) -> bool:
    other = ctx.mgr.cache.get(need.key)
    if need.fresh_within is None or other is None:
        return False
    status, limit = other["status"], need.fresh_within
    asked = ctx.state.rerun_requests.get(need.key)
    if asked and status.get("runCount", 0) > asked[0]:
        # Accept the run that we asked for even if it is already too old, or we would ask for ever.
        if asked[1] == ctx.annotation(APPROVE):
            return False
        limit = max(limit, _TIME_TO_APPROVE)
    applied = status.get("applied", {}).get("time")
    return not applied or ctx.seconds_since(applied) > limit


def require_no_dependents(
    ctx: AnyContext, deletion_order: DeletionOrder, *, only_deleting: bool = False
) -> None:
    """Raise Waiting while anything that depends on this object exists, except in a cycle."""
    remaining = deletion_order.dependents(ctx.key)
    if only_deleting:
        remaining = [key for key in remaining if _is_deleting(ctx.mgr.cache.get(key))]
    for key in remaining:
        ctx.reader.track(key)
    if remaining:
        names = ", ".join(map(str, remaining[:5])) + (" and more" if remaining[5:] else "")
        rest = (
            "depend on it: delete those, or remove the dependencies"
            if remaining[1:]
            else "depends on it: delete that, or remove the dependency"
        )
        raise Waiting(
            f"not destroyed while {names} {rest}",
            reason="DependentsRemain",
            blocked_by=remaining[0],
        )


def raise_if_awaiting_outputs(ctx: AnyContext, deletion_order: DeletionOrder) -> None:
    """Raise Waiting if a missing Secret or ConfigMap is another deployable's unwritten output."""
    for value in sorted(ctx.reader.tracked - ctx.reader.data_read.keys()):
        if (writer := deletion_order.writer_of(value)) and writer != ctx.key:
            ctx.reader.track(writer)
            raise _not_ready(Dependency(writer), f"which has yet to write its outputs to {value}")


def _is_deleting(obj: Json | None) -> bool:
    return obj is not None and is_deleting(obj)


def _why_not(other: Json, artifact: Artifact | None) -> str:
    status = other.get("status") or {}
    if _is_deleting(other):
        return "which is being deleted"
    if not (is_current(other) and View(other).true_condition("Ready")):
        return "which is suspended" if View(other).state == "Suspended" else "which is not Ready"
    shares_source = (
        artifact
        and artifact.origin
        and (artifact.origin == status.get("applied", {}).get("origin"))
    )
    if artifact and shares_source and status.get("lastAppliedRevision") != artifact.revision:
        return f"which has not yet applied {artifact.revision}"
    return ""


def _not_ready(need: Dependency, why: str) -> Waiting:
    return Waiting(
        f"waiting for {need.key}, {why}", reason="DependencyNotReady", blocked_by=need.key
    )
