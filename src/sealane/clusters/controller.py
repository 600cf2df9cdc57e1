"""The Cluster controller: reports reachability and versions, and blocks deletion while in use."""

from dataclasses import dataclass, field

from sealane.api.cluster import ClusterSpec, ClusterStatus
from sealane.api.model import FINALIZER
from sealane.api.provider import Provider
from sealane.api.requests import is_requested, requests_of
from sealane.api.view import Phase
from sealane.base.aio import SingleFlight
from sealane.base.clock import timestamp
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, Waiting
from sealane.base.key import Key
from sealane.base.text import some
from sealane.clusters.client_pool import ClusterClient
from sealane.clusters.connections import SILENT, ClusterConnector
from sealane.clusters.versions import Versions, read_versions, record_versions
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import ObjectContext, classify_error, parse_spec
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader

_SHORTEST_INTERVAL = 1.0
_RETRY = 60.0


class ClusterController:
    def __init__(self, mgr: Manager, connector: ClusterConnector) -> None:
        self._mgr, self._connector, self._poller = mgr, connector, VersionPoller(mgr)

    def start(self) -> None:
        self._connector.watch_clusters()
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
        return ctx.reader.requeue_delay

    async def _outcome(self, ctx: ObjectContext[ClusterStatus]) -> Outcome:
        try:
            spec = parse_spec(ClusterSpec, ctx.obj)
            cluster = (await self._connector.resolve(ctx.reader, spec, Provider())).client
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
        versions = await self._poller.read(
            ctx.reader, cluster, interval, spec.node_selector, bypass_cache=bypass_cache
        )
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


@dataclass
class _Poll:
    node_selector: str
    intervals: dict[Key, float] = field(default_factory=dict)
    poller: Key | None = None
    versions: Versions = field(default_factory=Versions)
    client_state: object = None
    """The state of the ClusterClient when the versions were read."""
    ended_at: float = 0
    begun: int = 0
    ended: int = 0
    """The numbers of the last poll that has begun, and of the last that has ended."""

    def elect(self) -> Key:
        self.poller = min(self.intervals, key=self.intervals.__getitem__)
        return self.poller


class VersionPoller:
    """Polls versions once for all the Clusters that have the same server and credentials.

    Only the Cluster with the shortest interval is requeued on a timer. The others are enqueued when
    the result changes, so an idle fleet costs as much as its distinct connections.
    """

    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._polls: dict[str, _Poll] = {}
        self._polling: SingleFlight[str, None] = SingleFlight()
        mgr.tracker.on_unused.append(self._unsubscribe)

    async def read(
        self,
        reader: Reader,
        cluster: ClusterClient,
        interval: float,
        nodes: str,
        *,
        bypass_cache: bool,
    ) -> Versions:
        """Return the versions. Poll and check the cluster if they are older than `interval`."""
        name, clock = f"Poll/{cluster.key.name}/{nodes}", self._mgr.clock
        # Only this reader tracks that key, so the tracker reports when it stops polling.
        reader.track(reader.key._replace(kind=name))
        poll = self._polls.setdefault(name, _Poll(nodes))
        if poll.intervals.get(reader.key) != interval:
            poll.intervals[reader.key], before = interval, poll.poller
            if poll.elect() not in (before, reader.key):
                self._mgr.queues.enqueue(poll.elect())
        due = clock.monotonic() >= poll.ended_at + interval
        if bypass_cache or due or poll.client_state != cluster.state:
            # A poll already under way may be older than this request, so wait for the next.
            outdated = poll.begun if bypass_cache else poll.ended
            while poll.ended <= outdated:
                await self._polling.join(name, lambda: self._poll(poll, cluster, reader.key))
        if poll.poller == reader.key:
            reader.requeue_after(poll.ended_at + interval - clock.monotonic())
            cluster.interval = 2 * interval  # Its own checks are redundant meanwhile.
        return poll.versions

    async def _poll(self, poll: _Poll, cluster: ClusterClient, caller: Key) -> None:
        poll.begun += 1
        await cluster.check()
        state = cluster.state
        versions = (
            Versions()
            if cluster.failure
            else await read_versions(cluster.prober, poll.node_selector)
        )
        if poll.client_state and versions != poll.versions:
            for key in poll.intervals.keys() - {caller}:
                self._mgr.queues.enqueue(key)
        poll.versions, poll.client_state = versions, state
        poll.ended, poll.ended_at = poll.begun, self._mgr.clock.monotonic()

    def _unsubscribe(self, tracked: Key) -> None:
        if poll := self._polls.get(tracked.kind):
            key = tracked._replace(kind="Cluster")
            del poll.intervals[key]
            if not poll.intervals:
                del self._polls[tracked.kind]
            elif poll.poller == key:
                self._mgr.queues.enqueue(poll.elect())


def _in_use(users: list[Key]) -> Waiting:
    named = some(users, most=1, longest=400)
    return Waiting(
        f"not deleted while in use by {named}; delete or move what deploys here",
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
