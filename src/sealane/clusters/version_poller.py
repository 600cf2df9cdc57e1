"""One poll for all the Clusters that have the same server and login.

Only the Cluster with the shortest interval has timed passes. The others get one when what it finds
changes, so a fleet at rest costs as much as its distinct connections.
"""

from dataclasses import dataclass, field

from sealane.base.aio import SingleFlight
from sealane.base.key import Key
from sealane.clusters.client_pool import ClusterClient
from sealane.clusters.versions import Versions, read_versions
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader


@dataclass
class _Survey:
    intervals: dict[Key, float] = field(default_factory=dict)
    poller: Key | None = None
    versions: Versions = field(default_factory=Versions)
    link_state: object = None
    """As it was when the versions were read."""
    taken_at: float = 0
    begun: int = 0
    taken: int = 0
    """The numbers of the last poll that has begun, and of the last that has ended."""

    def elect(self) -> Key:
        self.poller = min(self.intervals, key=self.intervals.__getitem__)
        return self.poller


class VersionPoller:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._surveys: dict[str, _Survey] = {}
        self._taking: SingleFlight[str, None] = SingleFlight()
        mgr.tracker.on_unused.append(self._leave)

    async def read(
        self, reader: Reader, link: ClusterClient, interval: float, *, bypass_cache: bool
    ) -> Versions:
        """Checks the link too, unless what is known of it is younger than `interval`."""
        name, clock = f"Survey/{link.key.name}", self._mgr.clock
        # Only this reader tracks that key, so the tracker tells when it has lost interest.
        reader.track(reader.key._replace(kind=name))
        survey = self._surveys.setdefault(name, _Survey())
        if survey.intervals.get(reader.key) != interval:
            survey.intervals[reader.key], before = interval, survey.poller
            if survey.elect() not in (before, reader.key):
                self._mgr.queues.enqueue(survey.elect())
        due = clock.monotonic() >= survey.taken_at + interval
        if bypass_cache or due or survey.link_state != link.state:
            # A poll that is under way may have read what it finds before the question was put.
            outdated = survey.begun if bypass_cache else survey.taken
            while survey.taken <= outdated:
                await self._taking.join(name, lambda: self._take(survey, link, reader.key))
        if survey.poller == reader.key:
            reader.requeue_after(survey.taken_at + interval - clock.monotonic())
            link.interval = 2 * interval  # It need not check by itself while this does.
        return survey.versions

    async def _take(self, survey: _Survey, link: ClusterClient, taker: Key) -> None:
        survey.begun += 1
        await link.check()
        state = link.state
        versions = Versions() if link.failure else await read_versions(link.prober)
        if survey.link_state and versions != survey.versions:
            for key in survey.intervals.keys() - {taker}:
                self._mgr.queues.enqueue(key)
        survey.versions, survey.link_state = versions, state
        survey.taken, survey.taken_at = survey.begun, self._mgr.clock.monotonic()

    def _leave(self, ticket: Key) -> None:
        if survey := self._surveys.get(ticket.kind):
            key = ticket._replace(kind="Cluster")
            del survey.intervals[key]
            if not survey.intervals:
                del self._surveys[ticket.kind]
            elif survey.poller == key:
                self._mgr.queues.enqueue(survey.elect())
