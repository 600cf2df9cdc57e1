"""Polls one Job until it ends. It needs only the Job's name, so a new operator can take over."""

from dataclasses import dataclass
from datetime import datetime

from sealane.api.model import Json
from sealane.api.run_logs import KEPT_BYTES
from sealane.base.aio import in_thread
from sealane.base.clock import Clock
from sealane.base.errors import SealaneError
from sealane.kinds.pulumi.jobs import objects, pod_status
from sealane.kinds.pulumi.jobs.messages import Report, newest_report, output_of
from sealane.kube.client import KubeClient

START_SECONDS = 600
_QUIET_SECONDS = 10
_LOG_SECONDS = 120
_OUTPUT_BYTES = 2 * KEPT_BYTES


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
    def poll(self) -> float:
        """Seconds until the next poll. A stopped pod waits longer than this before it exits."""
        return min(0.25 + (self._clock.monotonic() - self._since) / 20, 2.5)

    async def stop(self, why: str) -> None:
        await objects.delete(self._client, self.namespace, self.name)
        self.stop_reason = self.stop_reason or why

    async def observe(self, *, outdated: bool = False) -> JobState:
        """With `outdated`, give up on a pod that cannot start, since the newer spec may fix it."""
        if self.report and self.report.job_result:
            return JobState("", finished=True)
        job = await self._client.find(objects.JOBS, self.namespace, self.name)
        pod = await objects.find_pod(self._client, self.namespace, self.name)
        self.pod = pod or self.pod
        if pod and (pod_status.has_started(pod) or pod_status.has_ended(pod)):
            if pod_status.has_run(pod):
                self.never_started = False
            elif not (pod_status.has_started(pod) or pod_status.disruption(pod)):
                self.never_started = True
            return await self._read(pod)
        if job and (pod or not (self.pod or _has_had_a_pod(job))):
            return await self._await_start(job, pod, outdated)
        if pod:
            return JobState(f"waiting for pod {pod['metadata']['name']} to go")
        if self.pod:
            gone = (
                pod_status.disruption(self.pod) or f"pod {self.pod['metadata']['name']} was deleted"
            )
            now = self._clock.monotonic()
            if self._grace_ends_at is None:
                self._grace_ends_at = now + (
                    0 if self.stop_reason else pod_status.seconds_to_terminate(self.pod)
                )
            if now < self._grace_ends_at:
                return JobState(f"{gone}, and was not seen to end; waiting out its grace period")
            return JobState(self.stop_reason or gone, finished=True)
        return JobState(
            self.stop_reason or (f"the pod of Job {self.name} was deleted" if job else ""), True
        )

    async def _read(self, pod: Json) -> JobState:
        name, ended = pod["metadata"]["name"], pod_status.has_ended(pod)
        try:
            log = await objects.read_log(self._client, pod) if pod_status.has_started(pod) else b""
        except SealaneError as error:
            message = f"the log of pod {name} cannot be read: {error.message}"
            if not ended:
                return JobState(message)
            cause = self.stop_reason or pod_status.out_of_memory(pod) or pod_status.disruption(pod)
            if cause:
                return JobState(cause, finished=True)
            now = self._clock.monotonic()
            self._unreadable_since = self._unreadable_since or now
            return JobState(message, finished=now - self._unreadable_since > _LOG_SECONDS)
        self.report = await in_thread(newest_report, log, self._key) or self.report
        self.output = await in_thread(output_of, log, _OUTPUT_BYTES) or self.output
        if ended or (self.report and self.report.job_result):
            return JobState(self.stop_reason or pod_status.cause_of_end(pod), finished=True)
        leaving = pod_status.disruption(pod)
        return JobState(f"{leaving}; waiting for it to stop" if leaving else f"in pod {name}")

    async def _await_start(self, job: Json, pod: Json | None, outdated: bool) -> JobState:
        self.secrets_exist = self.secrets_exist or await objects.has_request(
            self._client, self.namespace, self.name
        )
        if not self.secrets_exist:
            await self.stop(f"the Secrets of Job {self.name} are missing")
            return JobState(self.stop_reason)
        waited = self._clock.monotonic() - self._since
        why = pod_status.start_blocker(pod) if pod else ""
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


def _has_had_a_pod(job: Json) -> bool:
    status = job.get("status") or {}
    return bool(status.get("failed") or status.get("succeeded"))
