"""Watches one kind on a cluster, and keeps each object's readiness and digests, not its body."""

import asyncio
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from sealane.api.model import Json
from sealane.base.backoff import backoff
from sealane.base.clock import Timer
from sealane.base.errors import SealaneError, TransientError
from sealane.base.key import Key
from sealane.clusters.connections import Target
from sealane.clusters.digests import Digests, digests_of
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.pods import PodHealth
from sealane.kube.readiness import Readiness, check_pod, pending_storage_class, readiness
from sealane.kube.resources import Resource
from sealane.kube.workloads import History, Workload, pod_selector
from sealane.runtime.list_watch import ListWatch
from sealane.runtime.manager import Manager

GRACE_SECONDS = 15.0
"""How long results stay valid without a watch, so an API server's restart disturbs nothing."""

Name = tuple[str, str]
_numbers = itertools.count()


class Scope(NamedTuple):
    api_version: str
    kind: str
    selector: str = ""
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class ObjectReadiness:
    verdict: Readiness
    pod_selector: str = ""
    """The selector of a workload's pods, or of an unready Job's."""
    storage_class: str = ""
    expires: bool = False
    """A finished Job that Kubernetes will delete."""
    workload: Workload | None = None
    pod: PodHealth | None = None
    version: int = field(default=0, compare=False)
    since: float = field(default=0, compare=False)
    digests: Digests | None = field(default=None, compare=False)


class ReadinessWatch:
    def __init__(
        self, mgr: Manager, target: Target, scope: Scope, evaluate: Callable[[Json], Readiness]
    ) -> None:
        self._mgr, self.scope, self._evaluate = mgr, scope, evaluate
        self.target = target
        self.key = Key("HealthWatch", str(next(_numbers)), "")
        """Changes when the watch breaks or recovers."""
        self.any_key = self.key._replace(name="*")
        self.synced = asyncio.Event()
        """Set after the first list or failure, and at the latest after the grace period."""
        self.broken = ""
        self.forbidden = False
        self.needs_namespace = False
        """Watching all namespaces is forbidden, so this watch has stopped."""
        self.resource: Resource | None = None
        self._looked_up: set[Name] = set()
        self.aborted: set[Name] = set()
        """The Jobs with a TTL that were deleted before they ended, so not by their TTL."""
        self.states: dict[Name, ObjectReadiness] = {}
        self.histories: dict[Name, History] = {}
        """What each workload has been through, since a reader may not look at every version."""
        self.setbacks: dict[Name, tuple[float, str]] = {}
        """When each other object was last seen to be unready, and why."""
        self._writes: dict[Name, ObjectReadiness] = {}
        self._error, self._tries, self._began = "", 0, 0.0
        self._grace: Timer | None = mgr.clock.call_later(GRACE_SECONDS, self._give_up)
        self._verify_timer: Timer | None = None
        self._recovery_timer: Timer | None = None
        self._task = mgr.tasks.spawn(self._run())

    def stop(self) -> None:
        for each in (self._task, self._grace, self._verify_timer, self._recovery_timer):
            if each:
                each.cancel()
        self.synced.set()

    def key_of(self, name: Name, digest: str = "") -> Key:
        """Return the key that changes with an object's readiness, or with one of its `Digests`."""
        return Key(self.key.kind, self.key.namespace, "/".join((*name, digest)))

    def lookup(self, name: Name) -> ObjectReadiness | None:
        """Return an object's readiness. A Job that was looked up keeps it after its TTL ends."""
        if self.scope.kind == "Job":
            self._looked_up.add(name)
        return self._get(name)

    def _get(self, name: Name) -> ObjectReadiness | None:
        return self._writes.get(name) or self.states.get(name)

    def record_write(self, obj: Json) -> None:
        """Use the response to our own write until the watch has caught up with it."""
        name, state = _name(obj), self._state(obj)
        if not self._task.done() and state.version > getattr(self.lookup(name), "version", 0):
            self._change(name, self.states.get(name), state)
            self._verify_timer = self._verify_timer or self._mgr.clock.call_later(
                GRACE_SECONDS, self._verify
            )

    async def _run(self) -> None:
        while not self.needs_namespace:
            self._began = self._mgr.clock.monotonic()
            try:
                await self._watch()
            except Exception as error:
                # Catch even a closed client, since one cluster's failure must not end the operator.
                self._failed(error)
            self._tries += 1
            await asyncio.sleep(backoff(self._tries, first=0.1, most=30 if self.forbidden else 5))

    async def _watch(self) -> None:
        api_version, kind, selector, namespace = self.scope
        resource = await self.target.discovery.resource(api_version, kind)
        if resource is None:
            raise TransientError(f"the cluster has no kind {kind} in {api_version}")
        self.resource = resource
        params = {"labelSelector": selector}
        # An error ends the watch, since only a new list shows that the view is current again.
        watch = ListWatch(
            self.target.client, resource, namespace, self._listed, self._event, _raise, params
        )
        watch.transform = lambda obj: (_name(obj), self._state(obj))
        watch.keeps_managed_fields = True  # The digests need them, and no object is stored.
        await watch.run()

    def _listed(self, listed: list[tuple[tuple[str, str], ObjectReadiness]]) -> None:
        states = dict(listed)
        for name in {*states, *self.states, *self._writes}:
            written = self._writes.get(name)
            is_recent = written and written.since >= self._began
            self._observe(name, states.get(name), written if is_recent else None)
        if self.forbidden:
            # Being allowed to list does not mean being allowed to watch.
            self._recovery_timer = self._mgr.clock.call_later(1, self._recovered)
        else:
            self._recovered()

    def _recovered(self) -> None:
        if self._grace:
            self._grace.cancel()
        if self.broken:
            self._mgr.tracker.changed(self.key)
        self._grace, self._error, self.broken, self.forbidden = None, "", "", False
        self.synced.set()

    def _event(self, type: str, obj: Json) -> None:
        name, state, self._tries = _name(obj), self._state(obj), 0
        written = self._writes.get(name)
        written = written if written and written.version > state.version else None
        gone = type == "DELETED" and not (state.expires and name in self._looked_up)
        if gone and _expires(obj) and name in self._looked_up:
            self.aborted.add(name)
        self._observe(name, None if gone else state, written)

    def _observe(
        self, name: Name, state: ObjectReadiness | None, written: ObjectReadiness | None
    ) -> None:
        last = self.states.get(name)
        if state is None and last and last.expires and name in self._looked_up:
            state = last
        self._remember(name, state)
        caught_up = written and state and state.version >= written.version
        self._change(name, state, None if caught_up else written)

    def _remember(self, name: Name, state: ObjectReadiness | None) -> None:
        history = self.histories.pop(name, None)
        if state is None or self._evaluate is not readiness:
            self.setbacks.pop(name, None)
            return
        verdict, now = state.verdict, self._mgr.clock.monotonic()
        if state.workload:
            self.histories[name] = History.after(
                history, state.workload, complete=verdict.ready, now=now
            )
        elif not (
            verdict.ready or verdict.unobserved or verdict.unconfirmed or state.storage_class
        ):
            self.setbacks[name] = now, verdict.why

    def _change(
        self, name: Name, state: ObjectReadiness | None, written: ObjectReadiness | None
    ) -> None:
        before = self._get(name)
        for table, value in ((self.states, state), (self._writes, written)):
            if value:
                table[name] = value
            else:
                table.pop(name, None)
        if after := self._get(name):
            self.aborted.discard(name)
        if after != before:
            self._mgr.tracker.changed(self.key_of(name))
            self._mgr.tracker.changed(self.any_key)
        old, new = before and before.digests, after and after.digests
        for digest in Digests._fields:
            if getattr(old, digest, None) != getattr(new, digest, None):
                self._mgr.tracker.changed(self.key_of(name, digest))

    def _state(self, obj: Json) -> ObjectReadiness:
        expires = _expires(obj)
        if expires:
            # The TTL controller deletes it in the foreground, which must not hide how it ended.
            obj = obj | {"metadata": obj["metadata"] | {"deletionTimestamp": None}}
        verdict, text = self._evaluate(obj), obj["metadata"].get("resourceVersion", "")
        workload = Workload.of(obj) if self._evaluate is readiness else None
        return ObjectReadiness(
            verdict,
            "" if verdict.ready and not workload else pod_selector(obj),
            "" if verdict.ready else pending_storage_class(obj),
            expires and (verdict.ready or verdict.failed),
            workload,
            PodHealth.of(obj) if self._evaluate is check_pod else None,
            int(text) if text.isdecimal() else 0,
            self._mgr.clock.monotonic(),
            digests_of(obj) if self._evaluate is readiness else None,
        )

    def _verify(self) -> None:
        """List again if the watch has not shown a write: it was undone, or the watch is dead."""
        self._verify_timer, clock = None, self._mgr.clock
        if any(clock.monotonic() - write.since >= GRACE_SECONDS for write in self._writes.values()):
            self._task.cancel()
            self._grace = self._grace or clock.call_later(GRACE_SECONDS, self._give_up)
            self._task = self._mgr.tasks.spawn(self._run())
        if self._writes:
            self._verify_timer = clock.call_later(GRACE_SECONDS, self._verify)

    def _failed(self, error: Exception) -> None:
        self._error = str(error)
        self.forbidden = isinstance(error, ApiError) and error.code == 403
        if isinstance(error, NotFound):
            self.target.discovery.forget(self.scope.api_version)
        namespaced = bool(self.resource and self.resource.namespaced)
        self.needs_namespace = self.forbidden and namespaced and not self.scope.namespace
        if self._recovery_timer:
            self._recovery_timer.cancel()
        if self.needs_namespace or not self.synced.is_set():
            self._give_up()
        self._grace = self._grace or self._mgr.clock.call_later(GRACE_SECONDS, self._give_up)

    def _give_up(self) -> None:
        if self.needs_namespace or not self.broken:
            self.broken = self._error or "the cluster does not answer"
            self._mgr.tracker.changed(self.key)
        self.synced.set()


def _raise(error: SealaneError) -> NoReturn:
    raise error


def _name(obj: Json) -> Name:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _expires(obj: Json) -> bool:
    is_job = (obj["apiVersion"], obj["kind"]) == ("batch/v1", "Job")
    return is_job and "ttlSecondsAfterFinished" in obj["spec"]
