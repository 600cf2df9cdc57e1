"""Reports the health of applied objects, from watches that all deployables share."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.clock import Timer
from sealane.base.errors import TransientError
from sealane.base.key import Key
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory, ObjectId
from sealane.clusters.readiness_watch import ObjectReadiness, ReadinessWatch, Scope
from sealane.clusters.workload_health import HealthMemory, Review
from sealane.kube.readiness import READY, Readiness, check_pod, readiness
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.runtime.selectors import Selector

LINGER_SECONDS = 10.0
"""How long an unused watch stays open, so that it outlasts a reconcile that checks no health."""
STUCK_SECONDS = 10.0
"""Pods are watched only after this long, so an ordinary rollout needs no watch of its own."""

_MAX_FINDINGS_SHOWN = 3
_HEALTH, _DRIFT, _JOBS = "HealthReader", "DriftReader", "JobReader"
_RETRY_SECONDS = 5.0
_CLASSES = Scope("storage.k8s.io/v1", "StorageClass")
_Evaluate = Callable[[Json], Readiness]
_WatchKey = tuple[Hashable, Scope, _Evaluate]


@dataclass
class _Subscriber:
    watch_keys: set[_WatchKey] = field(default_factory=set)
    expiry: Timer | None = None
    unready_since: float | None = None
    watched_objects: int = 0


@dataclass
class _Check:
    reader: Reader
    target: Target
    subscription: Key
    subscriber: _Subscriber
    first: bool
    """This is the reader's first check in this process."""
    watch_keys: set[_WatchKey] = field(default_factory=set)
    completed: set[ObjectId] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class Report(Readiness):
    """The readiness of a whole inventory."""

    unknown: bool = False
    """It is not ready only because some objects cannot be seen."""
    lapse: str = ""
    """What has failed since the last check, after it had worked. It may have recovered."""
    doubt: str = ""
    """Why a failure might go unseen."""


@dataclass(frozen=True)
class _Finding:
    id: ObjectId
    verdict: Readiness
    text: str
    pod_selector: str = ""
    unknown: bool = False


class HealthWatches:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._watches: dict[Hashable, dict[_WatchKey, ReadinessWatch]] = {}
        self._readers: dict[_WatchKey, set[Key]] = {}
        self._subscribers: dict[Key, _Subscriber] = {}
        self.watched_objects = 0
        """How many objects all readers watch for drift."""
        mgr.tracker.on_unused.append(self._unused)

    async def check(
        self,
        reader: Reader,
        target: Target,
        inventory: Inventory,
        selector: str,
        completed: set[ObjectId] | None = None,
        memory: HealthMemory | None = None,
    ) -> Report:
        """Return the readiness of the whole inventory, and enqueue the reader when it changes.

        Completed Jobs with a TTL are kept in `completed`, since a watch may end first.
        """
        check = self._begin(reader, target)
        if completed is not None:
            check.completed = completed
        scopes = {id: Scope(item.api_version, id.kind, selector) for id, item in inventory.items()}
        watches = await self._open_with_namespace_fallback(check, scopes, readiness)
        watch_pods = partial(self._watch_pods, check)
        review = Review(self._mgr, reader, target, memory or HealthMemory(), watch_pods)
        try:
            found = [await self._find(check, review, id, watch) for id, watch in watches.items()]
        except TransientError as error:
            reader.requeue_after(_RETRY_SECONDS)
            why = f"the health of its custom resources is unknown: {error}"
            return Report(False, why, unknown=True, lapse=review.lapse)
        findings = [each for each in found if each]
        unseen = {each.id for each in findings if each.unknown}
        review.finish(unseen, all_ready=len(unseen) == len(findings))
        verdict = await self._summarize(check, findings)
        self._release(check.subscription, check.subscriber.watch_keys - check.watch_keys)
        return Report(
            verdict.ready,
            verdict.why,
            verdict.failed,
            verdict.timeout,
            unknown=bool(unseen) and len(unseen) == len(findings),
            lapse=review.lapse,
            doubt=review.doubt,
        )

    async def watch(
        self, reader: Reader, target: Target, inventory: Inventory, selector: str
    ) -> dict[ObjectId, ReadinessWatch]:
        """Return each object's watch, for its digests. `check` uses the same watches."""
        check = self._begin(reader, target, _DRIFT)
        self.watched_objects += len(inventory) - check.subscriber.watched_objects
        check.subscriber.watched_objects = len(inventory)
        scopes = {id: Scope(item.api_version, id.kind, selector) for id, item in inventory.items()}
        watches = await self._open_with_namespace_fallback(check, scopes, readiness)
        self._release(check.subscription, check.subscriber.watch_keys - check.watch_keys)
        return watches

    async def watch_jobs(
        self, reader: Reader, target: Target, jobs: Iterable[ObjectId], selector: str
    ) -> dict[ObjectId, ReadinessWatch]:
        """Return each Job's watch, for a run. The health check after the run takes them over."""
        scopes = dict.fromkeys(jobs, Scope("batch/v1", "Job", selector))
        check = self._begin(reader, target, _JOBS)
        return await self._open_with_namespace_fallback(check, scopes, readiness)

    async def read(
        self, reader: Reader, target: Target, scopes: Mapping[ObjectId, Scope], evaluate: _Evaluate
    ) -> dict[ObjectId, Readiness] | None:
        """Evaluate each object that exists, or return None while a watch is broken.

        A change enqueues the reader. Never mix with `check`: each closes the other's watches.
        """
        check, verdicts, known = self._begin(reader, target), {}, True
        watches = await self._open_with_namespace_fallback(check, scopes, evaluate)
        for id, watch in watches.items():
            name = (id.namespace, id.name)
            reader.track(watch.key_of(name))
            known = known and not watch.broken
            if state := watch.lookup(name):
                verdicts[id] = state.verdict
        self._release(check.subscription, check.subscriber.watch_keys - check.watch_keys)
        return verdicts if known else None

    def record_write(self, target: Target, obj: Json) -> None:
        """Record the response to our own write, which the watch may not have delivered yet."""
        metadata = obj["metadata"]
        for (_, scope, evaluate), watch in self._watches.get(target.key, {}).items():
            if (
                evaluate is readiness
                and (scope.api_version, scope.kind) == (obj["apiVersion"], obj["kind"])
                and scope.namespace in ("", metadata.get("namespace"))
                and Selector.parse(scope.selector).matches(metadata.get("labels") or {})
            ):
                watch.record_write(obj)

    def keep_watches_open(self, reader: Reader) -> None:
        """Keep the reader's watches open through a reconcile that checks no health."""
        for purpose in (_HEALTH, _DRIFT, _JOBS):
            self._keep_open(reader, _subscription(reader, purpose))

    def _keep_open(self, reader: Reader, subscription: Key) -> None:
        if subscriber := self._subscribers.get(subscription):
            reader.track(subscription)
            if subscriber.expiry:
                subscriber.expiry.cancel()
                subscriber.expiry = None

    def _begin(self, reader: Reader, target: Target, purpose: str = _HEALTH) -> _Check:
        subscription = _subscription(reader, purpose)
        subscriber = self._subscribers.setdefault(subscription, _Subscriber())
        self._keep_open(reader, subscription)
        return _Check(reader, target, subscription, subscriber, first=not subscriber.watch_keys)

    async def _find(
        self, check: _Check, review: Review, id: ObjectId, watch: ReadinessWatch
    ) -> _Finding | None:
        if watch.broken:
            text = f"the health of its {id.kind} objects is unknown: {watch.broken}"
            return _Finding(id, Readiness(False), text, unknown=True)
        name = (id.namespace, id.name)
        check.reader.track(watch.key_of(name))
        state = watch.lookup(name)
        if state is None and id[:2] == ("batch", "Job") and self._was_ready(check):
            state = watch.states[name] = ObjectReadiness(READY, expires=True)
        if state is None:
            # A repair leaves a Job that its TTL may have deleted while nothing was watching.
            hint = " (`sealane sync` runs it again)" if id[:2] == ("batch", "Job") else ""
            missing = _Finding(id, Readiness(False, failed=True), f"{id} is missing{hint}")
            return None if id in check.completed else missing
        if state.expires and state.verdict.ready:
            check.completed.add(id)
        else:
            check.completed.discard(id)
        if await review.excuses(id, watch, state):
            return None
        verdict = await self._settle(check, watch, id, state.verdict)
        if verdict.ready or await self._waits_for_first_consumer(check, state.storage_class):
            return None
        return _Finding(id, verdict, f"{id}: {verdict.why}", state.pod_selector)

    async def _watch_pods(self, check: _Check, id: ObjectId, selector: str) -> ReadinessWatch:
        watch = self._open(check, Scope("v1", "Pod", selector, id.namespace), check_pod)
        await watch.synced.wait()
        check.reader.track(watch.key)
        check.reader.track(watch.any_key)
        return watch

    async def _settle(
        self, check: _Check, watch: ReadinessWatch, id: ObjectId, verdict: Readiness
    ) -> Readiness:
        """Decide for a custom resource that has no Ready condition."""
        if not (verdict.unconfirmed and watch.resource):
            return verdict
        client, statuses = check.target.client, check.target.discovery.expected_statuses
        now = self._mgr.clock.now().timestamp()
        verdict = await statuses.settle(client, watch.resource, id.namespace, verdict, now)
        if verdict.ready_in:
            check.reader.requeue_after(verdict.ready_in)
        return verdict

    def _was_ready(self, check: _Check) -> bool:
        """After a restart, only the reader's Ready condition shows that a deleted Job completed."""
        obj = self._mgr.cache.get(check.reader.key)
        return bool(check.first and obj and View(obj).true_condition("Ready"))

    async def _waits_for_first_consumer(self, check: _Check, storage_class: str) -> bool:
        if not storage_class:
            return False
        classes = self._open(check, _CLASSES, _waits_for_a_pod)
        await classes.synced.wait()
        check.reader.track(classes.key)
        check.reader.track(classes.key_of(("", storage_class)))
        state = classes.lookup(("", storage_class))
        # If the account may not read StorageClasses, assume that the claim waits for a pod.
        return classes.forbidden or bool(state and state.verdict.ready)

    async def _summarize(self, check: _Check, findings: list[_Finding]) -> Readiness:
        subscriber, now = check.subscriber, self._mgr.clock.monotonic()
        if not findings:
            subscriber.unready_since = None
            return READY
        subscriber.unready_since = subscriber.unready_since or now
        until_pod_watch = subscriber.unready_since + STUCK_SECONDS - now
        findings.sort(key=lambda each: (not each.verdict.failed, each.id))
        distinct = list({each.text: each for each in findings}.values())
        texts = []
        for each in distinct[:_MAX_FINDINGS_SHOWN]:
            if each.pod_selector and until_pod_watch > 0:
                check.reader.requeue_after(until_pod_watch)
            pods = await self._pods(check, each) if until_pod_watch <= 0 else ""
            texts.append(each.text + pods)
        if more := len(distinct[_MAX_FINDINGS_SHOWN:]):
            texts.append(f"and {more} more")
        timeout = min(each.verdict.timeout for each in findings)
        return replace(findings[0].verdict, why="; ".join(texts), timeout=timeout)

    async def _pods(self, check: _Check, finding: _Finding) -> str:
        if not finding.pod_selector:
            return ""
        pods = await self._watch_pods(check, finding.id, finding.pod_selector)
        stuck = [name for name, state in pods.states.items() if not state.verdict.ready]
        if pods.broken or not stuck:
            return ""
        return f" (pod {min(stuck)[1]}: {pods.states[min(stuck)].verdict.why})"

    async def _open_with_namespace_fallback(
        self, check: _Check, scopes: Mapping[ObjectId, Scope], evaluate: _Evaluate
    ) -> dict[ObjectId, ReadinessWatch]:
        """An account that may not watch all namespaces gets a watch for each of its own."""
        watches = await self._open_all(check, scopes, evaluate)
        narrow = {
            id: scopes[id]._replace(namespace=id.namespace)
            for id, watch in watches.items()
            if watch.needs_namespace
        }
        return watches | await self._open_all(check, narrow, evaluate)

    async def _open_all(
        self, check: _Check, scopes: Mapping[ObjectId, Scope], evaluate: _Evaluate
    ) -> dict[ObjectId, ReadinessWatch]:
        opened = {scope: self._open(check, scope, evaluate) for scope in set(scopes.values())}
        for watch in opened.values():
            await watch.synced.wait()
        for watch in opened.values():
            check.reader.track(watch.key)
        return {id: opened[scope] for id, scope in scopes.items()}

    def _open(self, check: _Check, scope: Scope, evaluate: _Evaluate) -> ReadinessWatch:
        target = check.target
        watch_key, watches = (target.key, scope, evaluate), self._watches.setdefault(target.key, {})
        if watch_key not in watches:
            watches[watch_key] = ReadinessWatch(self._mgr, target, scope, evaluate)
        # If it has to reconnect, the newest client is the one that is still open.
        watches[watch_key].target = target
        self._readers.setdefault(watch_key, set()).add(check.subscription)
        check.subscriber.watch_keys.add(watch_key)
        check.watch_keys.add(watch_key)
        return watches[watch_key]

    def _unused(self, key: Key) -> None:
        if (subscriber := self._subscribers.get(key)) and not subscriber.expiry:
            subscriber.expiry = self._mgr.clock.call_later(
                LINGER_SECONDS, partial(self._unsubscribe, key)
            )

    def _unsubscribe(self, subscription: Key) -> None:
        self._release(subscription, set(self._subscribers[subscription].watch_keys))
        self.watched_objects -= self._subscribers.pop(subscription).watched_objects

    def _release(self, subscription: Key, watch_keys: set[_WatchKey]) -> None:
        self._subscribers[subscription].watch_keys -= watch_keys
        for watch_key in watch_keys:
            self._readers[watch_key].discard(subscription)
            if not self._readers[watch_key]:
                del self._readers[watch_key]
                self._watches[watch_key[0]].pop(watch_key).stop()
                if not self._watches[watch_key[0]]:
                    del self._watches[watch_key[0]]


def _subscription(reader: Reader, purpose: str) -> Key:
    """Return a key that only this reader tracks, so the tracker reports when it stops."""
    return Key(purpose, reader.key.namespace, str(reader.key))


def _waits_for_a_pod(storage_class: Json) -> Readiness:
    return Readiness(storage_class.get("volumeBindingMode") == "WaitForFirstConsumer")
