"""One watch of one kind on a target, which keeps a verdict for each object and no bodies."""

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
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.readiness import Verdict, deciding_class
from sealane.kube.resources import group_of
from sealane.runtime.list_watch import ListWatch
from sealane.runtime.manager import Manager

GRACE_SECONDS = 15.0
"""How long verdicts stand without a watch, so that an API server's restart disturbs nothing."""

Name = tuple[str, str]
_numbers = itertools.count()


class Scope(NamedTuple):
    api_version: str
    kind: str
    selector: str = ""
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class State:
    verdict: Verdict
    pods: str = ""
    """The selector of an unready workload's pods."""
    storage_class: str = ""
    expires: bool = False
    """A finished Job that Kubernetes will delete."""
    version: int = field(default=0, compare=False)
    since: float = field(default=0, compare=False)


class ReadinessWatch:
    def __init__(
        self, mgr: Manager, target: Target, scope: Scope, judge: Callable[[Json], Verdict]
    ) -> None:
        self._mgr, self.scope, self._judge = mgr, scope, judge
        self.target = target
        self.key = Key("HealthWatch", str(next(_numbers)), "")
        """Changes when the watch breaks or recovers."""
        self.any_key = self.key._replace(name="*")
        self.answered = asyncio.Event()
        """Set within the grace period, whatever the cluster does."""
        self.broken = ""
        self.forbidden = False
        self.too_wide = False
        """It may not watch all namespaces, and has stopped trying."""
        self._namespaced = False
        self._asked: set[Name] = set()
        self.states: dict[Name, State] = {}
        self._notes: dict[Name, State] = {}
        self._error, self._tries, self._began = "", 0, 0.0
        self._grace: Timer | None = mgr.clock.call_later(GRACE_SECONDS, self._give_up)
        self._doubt: Timer | None = None
        self._probation: Timer | None = None
        self._task = mgr.tasks.spawn(self._run())

    def stop(self) -> None:
        for each in (self._task, self._grace, self._doubt, self._probation):
            if each:
                each.cancel()
        self.answered.set()

    def key_of(self, name: Name) -> Key:
        return self.key._replace(name="/".join(name))

    def ask(self, name: Name) -> State | None:
        """A Job that was asked about keeps its verdict once Kubernetes has cleared it away."""
        if self.scope.kind == "Job":
            self._asked.add(name)
        return self._get(name)

    def _get(self, name: Name) -> State | None:
        return self._notes.get(name) or self.states.get(name)

    def note(self, obj: Json) -> None:
        """It stands in for the watch's view until that has caught up."""
        name, state = _name(obj), self._state(obj)
        if not self._task.done() and state.version > getattr(self.ask(name), "version", 0):
            self._change(name, self.states.get(name), state)
            self._doubt = self._doubt or self._mgr.clock.call_later(GRACE_SECONDS, self._verify)

    async def _run(self) -> None:
        while not self.too_wide:
            self._began = self._mgr.clock.monotonic()
            try:
                await self._watch()
            except Exception as error:
                # Even a client closed under us: one target's trouble must not end the operator.
                self._failed(error)
            self._tries += 1
            await asyncio.sleep(backoff(self._tries, first=0.1, most=30 if self.forbidden else 5))

    async def _watch(self) -> None:
        api_version, kind, selector, namespace = self.scope
        resource = await self.target.discovery.resource(api_version, kind)
        if resource is None:
            raise TransientError(f"the cluster has no kind {kind} in {api_version}")
        self._namespaced = resource.namespaced
        params = {"labelSelector": selector}
        # An error ends the Watch, since only a new list shows that the view is current again.
        watch = ListWatch(
            self.target.client, resource, namespace, self._listed, self._event, _raise, params
        )
        watch.distil = lambda obj: (_name(obj), self._state(obj))
        await watch.run()

    def _listed(self, listed: list[tuple[tuple[str, str], State]]) -> None:
        states = dict(listed)
        for name in {*states, *self.states, *self._notes}:
            note = self._notes.get(name)
            self._saw(name, states.get(name), note if note and note.since >= self._began else None)
        if self.forbidden:
            # Being allowed to list does not mean being allowed to watch.
            self._probation = self._mgr.clock.call_later(1, self._recovered)
        else:
            self._recovered()

    def _recovered(self) -> None:
        if self._grace:
            self._grace.cancel()
        if self.broken:
            self._mgr.tracker.changed(self.key)
        self._grace, self._error, self.broken, self.forbidden = None, "", "", False
        self.answered.set()

    def _event(self, type: str, obj: Json) -> None:
        name, state, self._tries = _name(obj), self._state(obj), 0
        note = self._notes.get(name)
        note = note if note and note.version > state.version else None
        gone = type == "DELETED" and not (state.expires and name in self._asked)
        self._saw(name, None if gone else state, note)

    def _saw(self, name: Name, state: State | None, note: State | None) -> None:
        if (
            state is None
            and (last := self.states.get(name))
            and last.expires
            and name in self._asked
        ):
            state = last
        self._change(
            name, state, None if note and state and state.version >= note.version else note
        )

    def _change(self, name: Name, state: State | None, note: State | None) -> None:
        before = self._get(name)
        for table, value in ((self.states, state), (self._notes, note)):
            if value:
                table[name] = value
            else:
                table.pop(name, None)
        if self._get(name) != before:
            self._mgr.tracker.changed(self.key_of(name))
            self._mgr.tracker.changed(self.any_key)

    def _state(self, obj: Json) -> State:
        expires = _expires(obj)
        if expires:
            # It is deleted in the foreground, which must not hide how it ended.
            obj = obj | {"metadata": obj["metadata"] | {"deletionTimestamp": None}}
        verdict, text = self._judge(obj), obj["metadata"].get("resourceVersion", "")
        return State(
            verdict,
            "" if verdict.ready else _pod_selector(obj),
            "" if verdict.ready else deciding_class(obj),
            expires and (verdict.ready or verdict.failed),
            int(text) if text.isdecimal() else 0,
            self._mgr.clock.monotonic(),
        )

    def _verify(self) -> None:
        """A write that the watch never shows was undone at once, or the watch is dead."""
        self._doubt, clock = None, self._mgr.clock
        if any(clock.monotonic() - note.since >= GRACE_SECONDS for note in self._notes.values()):
            self._task.cancel()
            self._grace = self._grace or clock.call_later(GRACE_SECONDS, self._give_up)
            self._task = self._mgr.tasks.spawn(self._run())
        if self._notes:
            self._doubt = clock.call_later(GRACE_SECONDS, self._verify)

    def _failed(self, error: Exception) -> None:
        self._error = str(error)
        self.forbidden = isinstance(error, ApiError) and error.code == 403
        if isinstance(error, NotFound):
            self.target.discovery.forget(self.scope.api_version)
        self.too_wide = self.forbidden and self._namespaced and not self.scope.namespace
        if self._probation:
            self._probation.cancel()
        if self.too_wide or not self.answered.is_set():
            self._give_up()
        self._grace = self._grace or self._mgr.clock.call_later(GRACE_SECONDS, self._give_up)

    def _give_up(self) -> None:
        if self.too_wide or not self.broken:
            self.broken = self._error or "the cluster does not answer"
            self._mgr.tracker.changed(self.key)
        self.answered.set()


def _raise(error: SealaneError) -> NoReturn:
    raise error


def _name(obj: Json) -> Name:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _expires(obj: Json) -> bool:
    is_job = (obj["apiVersion"], obj["kind"]) == ("batch/v1", "Job")
    return is_job and "ttlSecondsAfterFinished" in obj["spec"]


def _pod_selector(obj: Json) -> str:
    if group_of(obj["apiVersion"]) not in ("apps", "batch"):
        return ""
    selector = (obj.get("spec") or {}).get("selector") or {}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for each in selector.get("matchExpressions") or ():
        key, test, values = each["key"], each["operator"], ",".join(each.get("values") or ())
        unary = {"Exists": key, "DoesNotExist": f"!{key}"}
        terms.append(unary.get(test) or f"{key} {test.lower()} ({values})")
    return ",".join(terms)
