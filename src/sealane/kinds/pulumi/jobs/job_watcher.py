"""Polls one Job until it ends. It needs only the Job's name, so a new operator can take over."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sealane.api.model import Json
from sealane.api.run_logs import KEPT_BYTES
from sealane.base.aio import in_thread
from sealane.base.clock import Clock
from sealane.base.errors import Outage, SealaneError, TerminalError, TransientError
from sealane.kinds.pulumi.jobs import objects
from sealane.kinds.pulumi.jobs.messages import JobResult, Report, newest_report, output_of, unpack
from sealane.kinds.pulumi.jobs.template import CONTAINER
from sealane.kinds.pulumi.run_spec import Operation
from sealane.kube.client import KubeClient

START_SECONDS = 600
_QUIET_SECONDS = 10
_LOG_SECONDS = 120
_OUTPUT_BYTES = 2 * KEPT_BYTES
_STARTING = ("", "ContainerCreating", "PodInitializing")
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


@dataclass
class JobState:
    message: str
    """What the Job is doing, or why it ended without a result."""
    finished: bool = False


class JobWatcher:
    def __init__(
        self, client: KubeClient, clock: Clock, namespace: str, name: str, key: str
    ) -> None:
        self._client, self._clock, self._key = client, clock, key
        self.namespace, self.name = namespace, name
        self.pod: Json | None = None
        """The pod as it was last read."""
        self.report: Report | None = None
        self.output = ""
        """The last lines of the pod's output, which the pod has redacted."""
        self.secrets_exist = False
        self.stop_reason = ""
        """Why we deleted the Job."""
        self.never_started = False
        self.create_error: SealaneError | None = None
        self.events_emitted = 0
        self._since = clock.monotonic()
        self._unreadable_since: float | None = None
        self._grace_ends_at: float | None = None

    @property
    def result(self) -> JobResult | None:
        return self.report.job_result if self.report else None

    @property
    def poll(self) -> float:
        """Seconds until the next poll. A stopped pod waits longer than this before it exits."""
        return min(0.25 + (self._clock.monotonic() - self._since) / 20, 2.5)

    def failure(self, state: JobState) -> SealaneError | None:
        """Return why the finished Job failed, or None if it succeeded."""
        if not (result := self.result):
            message = state.message or f"Job {self.name} was deleted"
            outage = self._outage()
            return self.create_error or TransientError(message, reason="PodFailed", outage=outage)
        if not (message := result.error):
            return None
        pod = None if self.stop_reason else self.pod
        if pod and (cause := _out_of_memory(pod) or _disruption(pod)):
            message = f"{cause}: {message}"
        reason = result.reason[:64] if result.reason.isascii() and result.reason.isalpha() else None
        kind = TerminalError if result.terminal else TransientError
        return kind(message, reason=reason, outage=self._outage())

    def _outage(self) -> Outage:
        """A drain or a preemption is no fault of the program."""
        pod = None if self.stop_reason else self.pod
        evicted = pod and _disruption(pod) and not _out_of_memory(pod)
        return Outage.CERTAIN if evicted else Outage.NONE

    def answer(self, operation: Operation) -> Any:
        assert self.result
        return unpack(operation, self.result.answer)

    async def stop(self, why: str) -> None:
        await objects.delete(self._client, self.namespace, self.name)
        self.stop_reason = self.stop_reason or why

    async def observe(self, *, outdated: bool = False) -> JobState:
        """With `outdated`, give up on a pod that cannot start, since the newer spec may fix it."""
        if self.result:
            return JobState("", finished=True)
        job = await self._client.find(objects.JOBS, self.namespace, self.name)
        pod = await objects.find_pod(self._client, self.namespace, self.name)
        self.pod = pod or self.pod
        if pod and (_has_started(pod) or _has_ended(pod)):
            if _has_run(pod):
                self.never_started = False
            elif not (_has_started(pod) or _disruption(pod)):
                self.never_started = True
            return await self._read(pod)
        had_pod = job and any((job.get("status") or {}).get(n) for n in ("failed", "succeeded"))
        if job and (pod or not (self.pod or had_pod)):
            return await self._await_start(job, pod, outdated)
        if pod:
            return JobState(f"waiting for pod {pod['metadata']['name']} to go")
        if self.pod:
            name = self.pod["metadata"]["name"]
            gone = _disruption(self.pod) or f"pod {name} was deleted"
            now = self._clock.monotonic()
            if self._grace_ends_at is None:
                grace = 0 if self.stop_reason else _seconds_to_terminate(self.pod)
                self._grace_ends_at = now + grace
            if now < self._grace_ends_at:
                return JobState(f"{gone}, and was not seen to end; waiting out its grace period")
            return JobState(self.stop_reason or gone, finished=True)
        gone = f"the pod of Job {self.name} was deleted" if job else ""
        return JobState(self.stop_reason or gone, finished=True)

    async def _read(self, pod: Json) -> JobState:
        name, ended = pod["metadata"]["name"], _has_ended(pod)
        try:
            log = await objects.read_log(self._client, pod) if _has_started(pod) else b""
        except SealaneError as error:
            message = f"the log of pod {name} cannot be read: {error.message}"
            if not ended:
                return JobState(message)
            cause = self.stop_reason or _out_of_memory(pod) or _disruption(pod)
            if cause:
                return JobState(cause, finished=True)
            now = self._clock.monotonic()
            self._unreadable_since = self._unreadable_since or now
            return JobState(message, finished=now - self._unreadable_since > _LOG_SECONDS)
        self.report = await in_thread(newest_report, log, self._key) or self.report
        self.output = await in_thread(output_of, log, _OUTPUT_BYTES) or self.output
        if ended or self.result:
            return JobState(self.stop_reason or _cause_of_end(pod), finished=True)
        leaving = _disruption(pod)
        return JobState(f"{leaving}; waiting for it to stop" if leaving else f"in pod {name}")

    async def _await_start(self, job: Json, pod: Json | None, outdated: bool) -> JobState:
        self.secrets_exist = self.secrets_exist or await objects.has_request(
            self._client, self.namespace, self.name
        )
        if not self.secrets_exist:
            await self.stop(f"the Secrets of Job {self.name} are missing")
            return JobState(self.stop_reason)
        waited = self._clock.monotonic() - self._since
        why = start_blocker(pod) if pod else ""
        made = datetime.fromisoformat(job["metadata"]["creationTimestamp"])
        if not why and (Clock().now() - made).total_seconds() > _QUIET_SECONDS:
            why = await self._explain_delay(job, pod)
        if why and (outdated or waited > START_SECONDS):
            await self.stop(why)
            self.never_started = True
        return JobState(why or f"starting Job {self.name}")

    async def _explain_delay(self, job: Json, pod: Json | None) -> str:
        warning = await objects.last_warning(self._client, pod or job)
        if pod:
            name = pod["metadata"]["name"]
            return f"pod {name} has not started: {warning or 'see `kubectl describe pod`'}"
        account = job["spec"]["template"]["spec"].get("serviceAccountName")
        guess = f"check that ServiceAccount {account} exists, and see `kubectl describe job`"
        return f"Job {self.name} cannot make its pod: {warning or guess}"


def _main_state(pod: Json) -> Json:
    statuses = pod.get("status", {}).get("containerStatuses") or []
    return next((each.get("state") or {} for each in statuses if each["name"] == CONTAINER), {})


def _has_started(pod: Json) -> bool:
    return bool(_main_state(pod).keys() & {"running", "terminated"})


def _has_run(pod: Json) -> bool:
    """Whether the container ran. A kubelet also calls one terminated that it lost or never made."""
    end = _main_state(pod).get("terminated") or {}
    return _has_started(pod) and end.get("reason") != "ContainerStatusUnknown"


def _has_ended(pod: Json) -> bool:
    """Also check the main container, because a sidecar may keep the pod running."""
    finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return finished or "terminated" in _main_state(pod)


def start_blocker(pod: Json) -> str:
    """Return why the pod has not started, if its status says."""
    name = pod["metadata"]["name"]
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return f"no node can take pod {name}: {scheduled.get('message') or scheduled.get('reason')}"
    for container in _containers(pod):
        waiting = (container.get("state") or {}).get("waiting") or {}
        reason = waiting.get("reason", "")
        why = waiting.get("message") or reason
        if reason in _NO_IMAGE:
            return f"pod {name} cannot pull the image {container.get('image')}: {why}"
        if reason not in _STARTING:
            return f"pod {name} cannot start its container {container['name']}: {why}"
    return ""


def _disruption(pod: Json) -> str:
    """Describe the pod's eviction or deletion, if there was one."""
    name, status = pod["metadata"]["name"], pod.get("status", {})
    if status.get("reason") == "Evicted":
        return f"pod {name} was evicted: {status.get('message', '')}"
    if (target := _condition(pod, "DisruptionTarget")).get("status") == "True":
        return f"pod {name} was evicted: {target.get('message') or target.get('reason')}"
    return f"pod {name} was deleted" if pod["metadata"].get("deletionTimestamp") else ""


def _seconds_to_terminate(pod: Json) -> int:
    """Return how long the pod's processes may keep running after its object has disappeared.

    A normal deletion removes the object after the processes have ended, and a forced one before.
    """
    if (
        _has_ended(pod)
        or not _has_started(pod)
        or pod["metadata"].get("deletionGracePeriodSeconds")
    ):
        return 0
    return int(pod["spec"].get("terminationGracePeriodSeconds", 0))


def _out_of_memory(pod: Json) -> str:
    if not any(end.get("reason") == "OOMKilled" for _, end in _ends(pod)):
        return ""
    return (
        f"pod {pod['metadata']['name']} ran out of memory and was killed; raise "
        "spec.workspaceTemplate.spec.resources.limits.memory"
    )


def _cause_of_end(pod: Json) -> str:
    """Explain why a pod ended without reporting a result."""
    name, status = pod["metadata"]["name"], pod.get("status", {})
    if cause := _out_of_memory(pod) or _disruption(pod):
        return cause
    for container, end in _ends(pod):
        if code := end.get("exitCode"):
            why = f" ({end['message']})" if end.get("message") else ""
            return f"container {container} of pod {name} ended with status {code}{why}"
    return f"pod {name} ended with no result. {status.get('message', '')}".strip()


def _containers(pod: Json) -> list[Json]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _ends(pod: Json) -> list[tuple[str, Json]]:
    return [(c["name"], (c.get("state") or {}).get("terminated") or {}) for c in _containers(pod)]


def _condition(pod: Json, type: str) -> Json:
    conditions = pod.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == type), {})
