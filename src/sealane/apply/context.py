"""What to apply, where and for whom, and the steps that writing, planning and pruning share."""

import asyncio
import contextlib
import time
import weakref
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.api.plan import DESTRUCTIVE
from sealane.apply import annotations, helm_marks
from sealane.apply.autoscalers import Autoscalers
from sealane.apply.ignored import IgnoreRule
from sealane.apply.ownership import OtherOwners
from sealane.base.backoff import backoff
from sealane.base.errors import SealaneError, TransientError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId
from sealane.clusters.ownership import Owner
from sealane.kube.client import FIELD_MANAGER
from sealane.kube.errors import Unreachable
from sealane.kube.openapi import SchemaReader
from sealane.kube.resources import Resource
from sealane.reconciler.changes import Change, CheckedPlan
from sealane.reconciler.engine import RunControl
from sealane.runtime.manager import Manager

_CACHED_WRITES = 16_384
_AT_ONCE = 16
_KEPT_REASONS = ("Unreachable", "OwnershipConflict", "FieldConflict", "PlanOutdated")
_CAUSES_SHOWN = 3
_DISCOVERY_SECONDS = 15


@dataclass(frozen=True, repr=False)
class Desired:
    objects: Mapping[ObjectId, Json] = field(default_factory=dict)
    """Rendered and normalized, with the owner annotation set."""
    ignore: Sequence[IgnoreRule] = ()
    force: bool = False
    """Recreate an object when an immutable field has changed."""
    new: Set[ObjectId] = frozenset()
    """The objects that no earlier run can have written."""
    repair: bool = False
    """Take conflicting fields from other field managers."""
    known_owned: Set[ObjectId] = frozenset()
    """The objects that are known to be ours, even if their owner annotation was removed."""
    origins: Mapping[ObjectId, str] = field(default_factory=dict)
    """For messages: the file that each object comes from, and the commit or the chart."""
    strict: bool = True
    """Have the server refuse unknown fields."""
    replace: bool = False
    """Replace each existing object whole, so that fields that others added are removed too."""
    previous: Mapping[ObjectId, Json] = field(default_factory=dict)
    """For client-side apply: the manifests that were last applied, if the kind stores them."""
    leaving: Set[ObjectId] = frozenset()
    """The objects that the run will prune. An autoscaler among them holds no replicas."""
    has_options: bool = True
    """The kind has `spec.force` and `spec.ignore`, so a message may suggest them."""
    only: Set[ObjectId] | None = None
    """The objects to write or check, if not all. The others are context."""

    def selected(self, ids: Iterable[ObjectId]) -> list[ObjectId]:
        return [id for id in ids if self.only is None or id in self.only]


@dataclass(frozen=True)
class Marks:
    """What a kind's objects carry beside the owner annotation, so that another tool knows them."""

    manager: str = FIELD_MANAGER
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    """An object that has these and no owner annotation is ours: that tool has written it since."""

    def are_on(self, obj: Json) -> bool:
        found = obj["metadata"].get("annotations") or {}
        return bool(self.annotations) and self.annotations.items() <= found.items()


class ApplyCache:
    """The locks and caches that all runs share."""

    def __init__(self, mgr: Manager) -> None:
        self.mgr = mgr
        self.locks = weakref.WeakValueDictionary[tuple[str, ObjectId], asyncio.Lock]()
        # The UID and resourceVersion that each object had after our last write.
        self.written_versions = LRUCache[Hashable, tuple[str, str]](_CACHED_WRITES)


class ApplyContext:
    """One run or plan of one deployable on one cluster."""

    def __init__(
        self,
        cache: ApplyCache,
        target: Target,
        owner: Owner,
        control: RunControl,
        marks: Marks,
        plan: CheckedPlan | None = None,
    ) -> None:
        self.marks, self.plan = marks, plan
        self.cache, self.target, self.owner, self.control = cache, target, owner, control
        self.others = OtherOwners(cache.mgr, owner, target.record.identity)
        self.schemas, self.autoscalers = SchemaReader(target.client), Autoscalers(target)

    def planned_losses(self, id: ObjectId) -> list[Change]:
        """Return the plan's deletions and replacements of this name, one for each cluster."""
        return self._destructive.get(str(id), [])

    @cached_property
    def _destructive(self) -> dict[str, list[Change]]:
        found = defaultdict[str, list[Change]](list)
        for change in self.plan.changes if self.plan else ():
            if change.action in DESTRUCTIVE:
                found[change.resource].append(change)
        return found

    def require_planned(self, id: ObjectId, verb: str) -> None:
        """Raise if the run was planned, and the plan did not say that the object would go."""
        if self.plan and not self.planned_losses(id):
            raise TransientError(
                f"it would be {verb}, which the plan did not say, so the run is planned again",
                reason="PlanOutdated",
            )

    def lock(self, id: ObjectId) -> asyncio.Lock:
        """Return the lock to hold between reading an object's owner and acting on it."""
        return self.cache.locks.setdefault((self.target.record.identity, id), asyncio.Lock())

    def manager(self, obj: Json) -> str:
        """Return the field manager to write `obj` with."""
        return annotations.annotation(obj, annotations.MANAGER) or self.marks.manager

    def is_ours(self, live: Json) -> bool:
        return self.others.is_ours(live, helm_marks.named_in(self.marks.annotations))

    async def check_owner(self, id: ObjectId, live: Json, desired: Desired) -> bool:
        """Return whether writing `live` adopts it. Raise OwnershipConflict if it may not."""
        return await self.others.check_adoption(
            live,
            helm_marks.named_in(self.marks.annotations),
            upsert=self.target.options.upsert_existing_objects,
            known_owned=id in desired.known_owned,
        )

    async def resource(self, obj: Json) -> Resource:
        """Look up the object's resource. Poll, because discovery lags behind a new CRD."""
        found: Resource | None = None

        async def unserved() -> str:
            nonlocal found
            found = await self.target.discovery.resource(obj["apiVersion"], obj["kind"])
            return "" if found else f"the cluster does not serve {obj['apiVersion']}"

        await self.poll(unserved, _DISCOVERY_SECONDS)
        assert found
        return found

    async def for_each(
        self,
        ids: Sequence[ObjectId],
        act: Callable[[ObjectId], Awaitable[None]],
        origins: Mapping[ObjectId, str] | None = None,
    ) -> None:
        """Try `act` on each object while the cluster is reachable, then raise for all failures."""
        remaining, failures = iter(ids), list[tuple[ObjectId, SealaneError]]()

        async def worker() -> None:
            for id in remaining:
                unreachable = failures and isinstance(failures[-1][1], Unreachable)
                if unreachable or self.control.stop.is_set():
                    return
                try:
                    await act(id)
                except SealaneError as error:
                    failures.append((id, error))

        async with asyncio.TaskGroup() as workers:
            for _ in range(min(_AT_ONCE, len(ids))):
                workers.create_task(worker())
        self.control.check()
        if failures:
            failures.sort(key=lambda failure: failure[0])
            causes = [
                f"{id}: {error}" + (f" (from {origins[id]})" if origins and id in origins else "")
                for id, error in failures[:_CAUSES_SHOWN]
            ]
            if more := len(failures) - len(causes):
                causes.append(f"and {more} more")
            first = failures[0][1]
            reason = first.reason if first.reason in _KEPT_REASONS else "ApplyFailed"
            outage = min(error.outage for _, error in failures)
            raise TransientError(
                "; ".join(causes), reason=reason, blocked_by=first.blocked_by, outage=outage
            )

    async def poll(self, pending: Callable[[], Awaitable[str]], seconds: float) -> None:
        """Wait until `pending` returns an empty string. On timeout, raise its last result."""
        deadline, tries = time.monotonic() + seconds, 0
        while cause := await pending():
            self.control.check()
            if time.monotonic() > deadline:
                raise TransientError(f"{cause} after {seconds:g}s")
            tries += 1
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.control.stop.wait(), backoff(tries, first=0.05, most=2))
