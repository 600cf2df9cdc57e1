"""Judges a workload that has been seen rolled out: by its availability and its pods.

Its counts fall short whenever it is scaled or a node is drained, so they no longer decide.
Once it is found unhealthy, it has to be complete again, as after a change of its template.
"""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from sealane.base.errors import SealaneError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId
from sealane.clusters.readiness_watch import ObjectReadiness, ReadinessWatch
from sealane.kube.errors import ApiError
from sealane.kube.pods import PodHealth
from sealane.kube.resources import PODS
from sealane.kube.workloads import History
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader

UNEXPLAINED_SECONDS = 60.0
"""How long a shortfall may last, if the pods cannot be read, before health counts as unknown."""
_RETRY_SECONDS = 5.0
_CLOCK_SLACK = 2.0
"""How far a node's clock, in whole seconds, may be from our estimate of the cluster's."""


@dataclass(slots=True)
class HealthMemory:
    """What one deployable's health checks hand on to the next."""

    rolled_out: dict[str, int] = field(default_factory=dict)
    """For each `Workload.revision` that was seen complete: since when, by the cluster's clock,
    a failure of its pods is news."""
    checked_at: float = -math.inf
    was_ready: bool = False
    """The last check found all ready, and no run has ended since."""
    unread: frozenset[ObjectId] = frozenset()
    """The workloads whose pods the last check failed to read."""


@dataclass(frozen=True)
class Moment:
    monotonic: float
    cluster: float
    """The same moment by the cluster's clock."""


@dataclass(frozen=True)
class Judgement:
    fault: str = ""
    """Why it is unhealthy, or has been since the last check."""
    fault_time: float = 0
    """When that was by the cluster's clock, if a pod says so."""
    doubt: str = ""
    recheck_in: float = math.inf


class Review:
    """One health check's look at what has happened to each object since the last check."""

    def __init__(
        self,
        mgr: Manager,
        reader: Reader,
        target: Target,
        memory: HealthMemory,
        watch_pods: Callable[[ObjectId, str], Awaitable[ReadinessWatch]],
    ) -> None:
        self._mgr, self._reader, self._client = mgr, reader, target.client
        self._memory, self._watch_pods = memory, watch_pods
        self._began = mgr.clock.monotonic()
        self._revisions: set[str] = set()
        self._unread: set[ObjectId] = set()
        self.lapse = self.doubt = ""

    async def excuses(self, id: ObjectId, watch: ReadinessWatch, state: ObjectReadiness) -> bool:
        """Note any lapse, and return whether the object is healthy whatever its counts say."""
        name, memory = (id.namespace, id.name), self._memory
        if not state.workload:
            when, why = watch.setbacks.get(name, (-math.inf, ""))
            if memory.was_ready and when > memory.checked_at:
                self.lapse = self.lapse or f"{id}: {why}"
            return False
        revision, verdict = state.workload.revision, state.verdict
        history, judged = watch.histories.get(name), Judgement()
        self._revisions.add(revision)
        if revision in memory.rolled_out and history and history.last.revision == revision:
            judged = await self._judge(id, state, history)
            if not (judged.fault or verdict.failed):
                self.doubt = self.doubt or (judged.doubt and f"{id}: {judged.doubt}")
                if judged.recheck_in < math.inf:
                    self._reader.requeue_after(judged.recheck_in)
                return True
            self.lapse = self.lapse or f"{id}: {judged.fault or verdict.why}"
            del memory.rolled_out[revision]
        if verdict.ready:
            # Our estimate of the cluster's time is up to a second behind.
            since = max(self._now().cluster + 1, judged.fault_time)
            memory.rolled_out.setdefault(revision, int(since))
        return False

    def finish(self, unseen: set[ObjectId], *, all_ready: bool) -> None:
        memory = self._memory
        memory.checked_at, memory.was_ready = self._began, all_ready
        memory.unread = frozenset(self._unread | unseen)
        if not unseen:
            for revision in memory.rolled_out.keys() - self._revisions:
                del memory.rolled_out[revision]

    async def _judge(self, id: ObjectId, state: ObjectReadiness, history: History) -> Judgement:
        memory = self._memory
        # A pod's status keeps its last crash, so one look after the event is enough. A refresh
        # always looks, for a crash that changed no count or that no watch was there to see.
        eventful = history.incomplete_at > memory.checked_at or id in memory.unread
        refreshing = self._mgr.queues.is_refreshing(self._reader.key)
        if state.verdict.ready and not (eventful or refreshing):
            return Judgement()
        return judge(
            history,
            await self._pods(id, state),
            since=memory.rolled_out[history.last.revision],
            checked_at=memory.checked_at,
            timeout=state.verdict.timeout,
            now=self._now(),
        )

    async def _pods(self, id: ObjectId, state: ObjectReadiness) -> dict[str, PodHealth] | None:
        """Watch the pods while the workload is incomplete, and list them otherwise."""
        selector, error = state.pod_selector, ""
        pods: dict[str, PodHealth | None] = {}
        if state.verdict.ready:
            try:
                listed = await self._client.list(PODS, id.namespace, selector=selector)
                pods = {pod["metadata"]["name"]: PodHealth.of(pod) for pod in listed}
            except SealaneError as refusal:
                if isinstance(refusal, ApiError) and refusal.code == 403:
                    return None
                error = str(refusal)
                self._reader.requeue_after(_RETRY_SECONDS)
        else:
            watch = await self._watch_pods(id, selector)
            if watch.forbidden:
                return None
            error = watch.broken
            pods = {name: each.pod for (_, name), each in watch.states.items()}
        if error:
            self._unread.add(id)
            self.doubt = self.doubt or f"the pods of {id} cannot be read: {error}"
        # The pods of a Job, or of another workload, may have the same labels.
        return {name: pod for name, pod in pods.items() if pod and pod.owner == (id.kind, id.name)}

    def _now(self) -> Moment:
        ahead = self._client.connection.clock.ahead
        return Moment(self._mgr.clock.monotonic(), time.time() + ahead)


def judge(
    history: History,
    pods: Mapping[str, PodHealth] | None,
    *,
    since: float,
    checked_at: float,
    timeout: float,
    now: Moment,
) -> Judgement:
    """`pods` is None if the account may not read them. `since` is from `rolled_out`."""
    was_complete = now.cluster - (now.monotonic - history.was_complete_at)
    faults = [
        (found[0], f"pod {name}: {found[1]}")
        for name, pod in (pods or {}).items()
        if (found := _fault(pod, since, was_complete, now.cluster - timeout))
    ]
    if faults:
        when, why = max(faults)
        return Judgement(why, when)
    if history.down_at > checked_at:
        return Judgement("no replica was available")
    if pods is None and history.unready_at > checked_at:
        return Judgement("a pod stopped being ready")
    if history.complete:
        return Judgement()
    stuck = min(
        (f"pod {name}: {p.stuck}" for name, p in (pods or {}).items() if p.stuck), default=""
    )
    if stuck and not history.last.available:
        return Judgement(stuck)
    waited = now.monotonic - history.progress_at
    if waited >= timeout:
        return Judgement(f"no progress in {timeout:g}s")
    if pods is not None:
        new = [p for p in pods.values() if _is_new_and_starting(p, max(since, was_complete))]
        ages = (now.cluster - pod.created for pod in new)
        return Judgement(doubt=stuck, recheck_in=timeout - max(waited, *ages, 0))
    if waited < UNEXPLAINED_SECONDS:
        return Judgement(recheck_in=min(timeout, UNEXPLAINED_SECONDS) - waited)
    doubt = "it lacks replicas, and the account may not list and watch pods to learn why"
    return Judgement(doubt=doubt, recheck_in=timeout - waited)


def _fault(
    pod: PodHealth, since: float, was_complete: float, overdue: float
) -> tuple[float, str] | None:
    if pod.fault or pod.crashed > since:
        return pod.crashed, pod.fault or pod.crash
    if _is_new_and_starting(pod, max(since, was_complete)) and pod.created <= overdue:
        return 0, "it did not become ready in time"
    # A pod that ran when the workload was complete was ready then. So it has been unready since.
    for complete in (since, max(since, was_complete)):
        ran = pod.created + _CLOCK_SLACK <= complete and 0 < pod.running_since <= complete
        if ran and pod.ready_since > complete + _CLOCK_SLACK:
            return pod.ready_since, "it failed its readiness probe"
    return None


def _is_new_and_starting(pod: PodHealth, complete: float) -> bool:
    """An older pod starts again when its node reboots, and its age says nothing then."""
    return pod.starting and pod.created >= complete - _CLOCK_SLACK
