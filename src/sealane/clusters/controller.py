"""The controller of Cluster: it reports what answers, and outlasts whatever deploys there."""

from sealane.api.cluster import ClusterSpec, ClusterStatus
from sealane.api.kinds import KINDS
from sealane.api.provider import Provider
from sealane.api.requests import is_requested, requests_of
from sealane.base.clock import timestamp
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, Waiting
from sealane.clusters.client_pool import Link
from sealane.clusters.connections import SILENT, Targets
from sealane.clusters.version_poller import Surveys
from sealane.clusters.versions import record_versions
from sealane.kube.resources import Key
from sealane.runtime.conditions import Outcome, Phase, Vocabulary
from sealane.runtime.context import FINALIZER, Subject, explain, parse_spec
from sealane.runtime.manager import Hub

_SHORTEST_INTERVAL = 1.0
_RETRY = 60.0


class ClusterController:
    def __init__(self, hub: Hub, targets: Targets) -> None:
        self._hub, self._targets, self._surveys = hub, targets, Surveys(hub)

    def start(self) -> None:
        self._targets.follow_clusters()
        self._hub.control("Cluster", self._reconcile, "cluster")

    async def _reconcile(self, key: Key) -> float | None:
        obj = self._hub.get(key)
        if obj is None:
            self._hub.tracker.keep_only(key, set())
            return None
        subject = Subject(self._hub, obj, ClusterStatus, Vocabulary())
        try:
            users = self._users(key) if subject.deleting else []
            if subject.deleting and not users:
                await subject.set_finalizer(FINALIZER, present=False)
                subject.reader.finish()
                return None
            if not subject.deleting:
                await subject.set_finalizer(FINALIZER, present=True)
            outcome = await self._outcome(subject)
            if users:
                subject.reader.track(users[0])
                outcome = Outcome.of(_in_use(users))
            subject.status.handled_requests = requests_of(subject.obj)
            subject.conclude(outcome)
            subject.reader.finish()
            await subject.save()
        except Deferred:
            self._hub.keep_doubt(key)
        return subject.reader.next_pass

    async def _outcome(self, subject: Subject[ClusterStatus]) -> Outcome:
        try:
            spec = parse_spec(ClusterSpec, subject.obj)
            link = (await self._targets.route(subject.reader, spec, Provider())).link
        except Exception as error:
            subject.status.reachable = None
            subject.flag(SILENT, "", "")
            subject.reader.again(_RETRY)
            return Outcome.of(explain(error, subject.reader.redactor))
        interval = max(parse_duration(spec.interval), _SHORTEST_INTERVAL)
        asked = subject.status.observed_generation != subject.generation or is_requested(
            subject.obj, subject.status.handled_requests
        )
        afresh = asked or subject.key in self._hub.afresh
        versions = await self._surveys.read(subject.reader, link, interval, afresh=afresh)
        if not link.failure:
            record_versions(subject, versions)
            if None in (versions.control_plane, versions.ready, versions.nodes):
                self._hub.keep_doubt(subject.key)
        _record_contact(subject, link, asked)
        if link.failure:
            return Outcome.of(link.failure.error())
        subject.status.identity = link.identity
        version = subject.status.control_plane_version
        return Outcome(Phase.READY, "Succeeded", f"reached Kubernetes {version}".strip())

    def _users(self, cluster: Key) -> list[Key]:
        return sorted(
            key
            for kind in KINDS
            if kind.deployable
            for key, obj in self._hub.all(kind.kind).items()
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
    )


def _record_contact(subject: Subject[ClusterStatus], link: Link, asked: bool) -> None:
    """The time is not renewed for its own sake, so that a Cluster at rest is never written."""
    status, failure = subject.status, link.failure
    reachable = not failure or failure.answered
    if link.answered_at and (asked or reachable != status.reachable):
        status.last_contact_time = timestamp(link.answered_at)
    status.reachable = reachable
    subject.flag(SILENT, "NoAnswer", "nothing answers at its address" if link.silent_since else "")
