"""Polls versions once for all the Clusters that have the same server and credentials.

Only the Cluster with the shortest interval is requeued on a timer. The others are enqueued when the
result changes, so an idle fleet costs as much as its distinct connections.
"""

from dataclasses import dataclass, field

from sealane.base.aio import SingleFlight
from sealane.base.key import Key
from sealane.clusters.client_pool import ClusterClient
from sealane.clusters.versions import Versions, read_versions
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader


@dataclass
class _Poll:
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
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._polls: dict[str, _Poll] = {}
        self._polling: SingleFlight[str, None] = SingleFlight()
        mgr.tracker.on_unused.append(self._unsubscribe)

    async def read(
        self, reader: Reader, cluster: ClusterClient, interval: float, *, bypass_cache: bool
    ) -> Versions:
        """Return the versions. Poll and check the cluster if they are older than `interval`."""
        name, clock = f"Poll/{cluster.key.name}", self._mgr.clock
        # Only this reader tracks that key, so the tracker reports when it stops polling.
        reader.track(reader.key._replace(kind=name))
        poll = self._polls.setdefault(name, _Poll())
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
        versions = Versions() if cluster.failure else await read_versions(cluster.prober)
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
