"""The Cluster controller: reports reachability and versions, and blocks deletion while in use."""

from sealane.api.cluster import ClusterSpec, ClusterStatus
from sealane.api.provider import Provider
from sealane.api.requests import is_requested, requests_of
from sealane.api.view import Phase
from sealane.base.clock import timestamp
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, Waiting
from sealane.base.key import Key
from sealane.clusters.client_pool import ClusterClient
from sealane.clusters.connections import SILENT, ClusterConnector
from sealane.clusters.version_poller import VersionPoller
from sealane.clusters.versions import record_versions
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import FINALIZER, ObjectContext, classify_error, parse_spec
from sealane.runtime.manager import Manager

_SHORTEST_INTERVAL = 1.0
_RETRY = 60.0


class ClusterController:
    def __init__(self, mgr: Manager, targets: ClusterConnector) -> None:
        self._mgr, self._targets, self._poller = mgr, targets, VersionPoller(mgr)

    def start(self) -> None:
        self._targets.follow_clusters()
        self._mgr.add_controller("Cluster", self._reconcile, "cluster")

    async def _reconcile(self, key: Key) -> float | None:
        obj = self._mgr.cache.get(key)
        if obj is None:
            self._mgr.tracker.keep_only(key, set())
            return None
        ctx = ObjectContext(self._mgr, obj, ClusterStatus, ReasonMapping())
        try:
            users = self._users(key) if ctx.deleting else []
            if ctx.deleting and not users:
                await ctx.set_finalizer(FINALIZER, present=False)
                ctx.reader.finish()
                return None
            if not ctx.deleting:
                await ctx.set_finalizer(FINALIZER, present=True)
            outcome = await self._outcome(ctx)
            if users:
                ctx.reader.track(users[0])
                outcome = Outcome.of(_in_use(users))
            ctx.status.handled_requests = requests_of(ctx.obj)
            ctx.set_outcome(outcome)
            ctx.reader.finish()
            await ctx.save()
        except Deferred:
            self._mgr.queues.keep_refresh_pending(key)
        return ctx.reader.next_reconcile

    async def _outcome(self, ctx: ObjectContext[ClusterStatus]) -> Outcome:
        try:
            spec = parse_spec(ClusterSpec, ctx.obj)
            cluster = (await self._targets.resolve(ctx.reader, spec, Provider())).client
        except Exception as error:
            ctx.status.reachable = None
            ctx.set_condition(SILENT, "", "")
            ctx.reader.requeue_after(_RETRY)
            return Outcome.of(classify_error(error, ctx.reader.redactor))
        interval = max(parse_duration(spec.interval), _SHORTEST_INTERVAL)
        requested = ctx.status.observed_generation != ctx.generation or is_requested(
            ctx.obj, ctx.status.handled_requests
        )
        bypass_cache = requested or self._mgr.queues.is_refreshing(ctx.key)
        versions = await self._poller.read(ctx.reader, cluster, interval, bypass_cache=bypass_cache)
        if not cluster.failure:
            record_versions(ctx, versions)
            if None in (versions.control_plane, versions.ready, versions.nodes):
                self._mgr.queues.keep_refresh_pending(ctx.key)
        _record_contact(ctx, cluster, requested)
        if cluster.failure:
            return Outcome.of(cluster.failure.error())
        ctx.status.identity = cluster.identity
        version = ctx.status.control_plane_version
        return Outcome(Phase.READY, "Succeeded", f"reached Kubernetes {version}".strip())

    def _users(self, cluster: Key) -> list[Key]:
        """Return the deployables that write to this Cluster, or still have objects there."""
        return sorted(
            key
            for key, obj in self._mgr.cache.all_deployables()
            if key.namespace == cluster.namespace
            and cluster.name
            in (
                ((obj.get("spec") or {}).get("clusterRef") or {}).get("name"),
                ((obj.get("status") or {}).get("target") or {}).get("cluster"),
            )
        )


def _in_use(users: list[Key]) -> Waiting:
    more = f" and {len(users) - 1} more" if users[1:] else ""
    return Waiting(
        f"not deleted while in use by {users[0]}{more}; delete or move what deploys here",
        reason="DependentsRemain",
        blocked_by=users[0],
    )


def _record_contact(
    ctx: ObjectContext[ClusterStatus], cluster: ClusterClient, requested: bool
) -> None:
    """Update the contact time only on a request or a change, so an idle Cluster is not written."""
    status, failure = ctx.status, cluster.failure
    reachable = not failure or failure.answered
    if cluster.answered_at and (requested or reachable != status.reachable):
        status.last_contact_time = timestamp(cluster.answered_at)
    status.reachable = reachable
    ctx.set_condition(
        SILENT, "NoAnswer", "nothing answers at its address" if cluster.silent_since else ""
    )
