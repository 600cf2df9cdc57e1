"""The live health of what deployables have applied, from watches that they share."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from sealane.api.model import Json
from sealane.base.clock import Timer
from sealane.base.key import Key
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory, ObjectId
from sealane.clusters.readiness_watch import ReadinessWatch, Scope, State
from sealane.kube.readiness import READY, Verdict, pod_trouble, readiness
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.runtime.selectors import Selector

LINGER_SECONDS = 10.0
"""Watches outlast the passes that start a run, which ask for no health."""
STUCK_SECONDS = 10.0
"""Pods are watched only after this long, so an ordinary rollout needs no watch of its own."""

_NAMED = 3
_CLASSES = Scope("storage.k8s.io/v1", "StorageClass")
_Judge = Callable[[Json], Verdict]
_Place = tuple[Hashable, Scope, _Judge]


@dataclass
class _User:
    places: set[_Place] = field(default_factory=set)
    leaving: Timer | None = None
    unready_since: float | None = None


@dataclass
class _Check:
    reader: Reader
    target: Target
    user: _User
    first: bool
    """Nothing is known of this reader from earlier passes."""
    places: set[_Place] = field(default_factory=set)
    completed: set[ObjectId] = field(default_factory=set)


@dataclass(frozen=True)
class _Finding:
    id: ObjectId
    verdict: Verdict
    text: str
    pods: str = ""


class HealthWatches:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._watches: dict[Hashable, dict[_Place, ReadinessWatch]] = {}
        self._readers: dict[_Place, set[Key]] = {}
        self._users: dict[Key, _User] = {}
        mgr.tracker.on_unused.append(self._unused)

    async def check(
        self,
        reader: Reader,
        target: Target,
        inventory: Inventory,
        selector: str,
        completed: set[ObjectId] | None = None,
    ) -> Verdict:
        """Of all of them. The reader is woken when one of their verdicts changes.

        Complete Jobs that will vanish are kept in `completed`, since a watch may end first.
        """
        check = self._begin(reader, target)
        if completed is not None:
            check.completed = completed
        scopes = {id: Scope(item.api_version, id.kind, selector) for id, item in inventory.items()}
        watches = await self._open_allowed(check, scopes, readiness)
        findings = [await self._find(check, id, watch) for id, watch in watches.items()]
        verdict = await self._sum_up(check, [each for each in findings if each])
        self._release(_ticket(reader), check.user.places - check.places)
        return verdict

    async def read(
        self, reader: Reader, target: Target, scopes: Mapping[ObjectId, Scope], judge: _Judge
    ) -> dict[ObjectId, Verdict] | None:
        """What `judge` makes of those that exist, or None while that cannot be known.

        The reader is woken when it changes. A reader uses either this or `check` on one instance.
        """
        check, verdicts, known = self._begin(reader, target), {}, True
        for id, watch in (await self._open_allowed(check, scopes, judge)).items():
            name = (id.namespace, id.name)
            reader.track(watch.key_of(name))
            known = known and not watch.broken
            if state := watch.ask(name):
                verdicts[id] = state.verdict
        self._release(_ticket(reader), check.user.places - check.places)
        return verdicts if known else None

    def note(self, target: Target, obj: Json) -> None:
        """Takes the answer to our own write, which a watch may not have shown yet."""
        metadata = obj["metadata"]
        for (_, scope, judge), watch in self._watches.get(target.key, {}).items():
            if (
                judge is readiness
                and (scope.api_version, scope.kind) == (obj["apiVersion"], obj["kind"])
                and scope.namespace in ("", metadata.get("namespace"))
                and Selector.parse(scope.selector).matches(metadata.get("labels") or {})
            ):
                watch.note(obj)

    def keep(self, reader: Reader) -> None:
        """Keeps the reader's watches through a pass that does not check."""
        if user := self._users.get(_ticket(reader)):
            reader.track(_ticket(reader))
            if user.leaving:
                user.leaving.cancel()
                user.leaving = None

    def _begin(self, reader: Reader, target: Target) -> _Check:
        user = self._users.setdefault(_ticket(reader), _User())
        self.keep(reader)
        return _Check(reader, target, user, first=not user.places)

    async def _find(self, check: _Check, id: ObjectId, watch: ReadinessWatch) -> _Finding | None:
        if watch.broken:
            text = f"the health of its {id.kind} objects is unknown: {watch.broken}"
            return _Finding(id, Verdict(False), text)
        name = (id.namespace, id.name)
        check.reader.track(watch.key_of(name))
        state = watch.ask(name)
        if state is None and id[:2] == ("batch", "Job") and self._was_ready(check):
            state = watch.states[name] = State(READY, expires=True)
        if state is None:
            missing = _Finding(id, Verdict(False, failed=True), f"{id} is missing")
            return None if id in check.completed else missing
        if state.expires and state.verdict.ready:
            check.completed.add(id)
        else:
            check.completed.discard(id)
        if state.verdict.ready or await self._binds_late(check, state.storage_class):
            return None
        return _Finding(id, state.verdict, f"{id}: {state.verdict.why}", state.pods)

    def _was_ready(self, check: _Check) -> bool:
        """After a restart, only the reader's status tells that a vanished Job had completed."""
        status = (self._mgr.cache.get(check.reader.key) or {}).get("status") or {}
        return check.first and any(
            (each["type"], each["status"]) == ("Ready", "True")
            for each in status.get("conditions") or ()
        )

    async def _binds_late(self, check: _Check, storage_class: str) -> bool:
        if not storage_class:
            return False
        classes = self._open(check, _CLASSES, _waits_for_a_pod)
        await classes.answered.wait()
        check.reader.track(classes.key)
        check.reader.track(classes.key_of(("", storage_class)))
        state = classes.ask(("", storage_class))
        # An account that may not read classes gets the benefit of the doubt.
        return classes.forbidden or bool(state and state.verdict.ready)

    async def _sum_up(self, check: _Check, findings: list[_Finding]) -> Verdict:
        user, now = check.user, self._mgr.clock.monotonic()
        if not findings:
            user.unready_since = None
            return READY
        user.unready_since = user.unready_since or now
        early = user.unready_since + STUCK_SECONDS - now
        findings.sort(key=lambda each: (not each.verdict.failed, each.id))
        distinct = list({each.text: each for each in findings}.values())
        texts = []
        for each in distinct[:_NAMED]:
            if each.pods and early > 0:
                check.reader.requeue_after(early)
            texts.append(each.text + (await self._pods(check, each) if early <= 0 else ""))
        if more := len(distinct[_NAMED:]):
            texts.append(f"and {more} more")
        timeout = min(each.verdict.timeout for each in findings)
        return replace(findings[0].verdict, why="; ".join(texts), timeout=timeout)

    async def _pods(self, check: _Check, finding: _Finding) -> str:
        if not finding.pods:
            return ""
        pods = self._open(
            check, Scope("v1", "Pod", finding.pods, finding.id.namespace), pod_trouble
        )
        await pods.answered.wait()
        check.reader.track(pods.any_key)
        stuck = [name for name, state in pods.states.items() if not state.verdict.ready]
        if pods.broken or not stuck:
            return ""
        return f" (pod {min(stuck)[1]}: {pods.states[min(stuck)].verdict.why})"

    async def _open_allowed(
        self, check: _Check, scopes: Mapping[ObjectId, Scope], judge: _Judge
    ) -> dict[ObjectId, ReadinessWatch]:
        """An account that may not watch all namespaces gets a watch for each of its own."""
        watches = await self._open_all(check, scopes, judge)
        narrow = {
            id: scopes[id]._replace(namespace=id.namespace)
            for id, watch in watches.items()
            if watch.too_wide
        }
        return watches | await self._open_all(check, narrow, judge)

    async def _open_all(
        self, check: _Check, scopes: Mapping[ObjectId, Scope], judge: _Judge
    ) -> dict[ObjectId, ReadinessWatch]:
        opened = {scope: self._open(check, scope, judge) for scope in set(scopes.values())}
        for watch in opened.values():
            await watch.answered.wait()
        for watch in opened.values():
            check.reader.track(watch.key)
        return {id: opened[scope] for id, scope in scopes.items()}

    def _open(self, check: _Check, scope: Scope, judge: _Judge) -> ReadinessWatch:
        target = check.target
        place, watches = (target.key, scope, judge), self._watches.setdefault(target.key, {})
        if place not in watches:
            watches[place] = ReadinessWatch(self._mgr, target, scope, judge)
        # If it has to reconnect, the newest client is the one that is still open.
        watches[place].target = target
        self._readers.setdefault(place, set()).add(_ticket(check.reader))
        check.user.places.add(place)
        check.places.add(place)
        return watches[place]

    def _unused(self, key: Key) -> None:
        if (user := self._users.get(key)) and not user.leaving:
            user.leaving = self._mgr.clock.call_later(LINGER_SECONDS, partial(self._leave, key))

    def _leave(self, ticket: Key) -> None:
        self._release(ticket, set(self._users[ticket].places))
        del self._users[ticket]

    def _release(self, ticket: Key, places: set[_Place]) -> None:
        self._users[ticket].places -= places
        for place in places:
            self._readers[place].discard(ticket)
            if not self._readers[place]:
                del self._readers[place]
                self._watches[place[0]].pop(place).stop()
                if not self._watches[place[0]]:
                    del self._watches[place[0]]


def _ticket(reader: Reader) -> Key:
    """A key that only this reader tracks, so that the tracker tells when it has lost interest."""
    return Key("HealthReader", reader.key.namespace, str(reader.key))


def _waits_for_a_pod(storage_class: Json) -> Verdict:
    return Verdict(storage_class.get("volumeBindingMode") == "WaitForFirstConsumer")
