"""Gauges that are computed from the caches at each scrape, so no series outlives its object."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api.kinds import CLUSTER, GIT_SOURCE, PROGRAM, ROLLOUT, Kind
from sealane.api.plan import DRIFTED
from sealane.api.view import View
from sealane.base.exposition import PerObject, labels_of
from sealane.base.key import Key
from sealane.operator.notifications import failure_of
from sealane.registry import KINDS
from sealane.runtime.manager import Manager

_NAME = ["namespace", "name"]
_KEY = ["kind", *_NAME]
_WITH_CONDITIONS = [kind for kind in KINDS if kind is not PROGRAM]
# The gauges that Flux's dashboards query.
_CONDITION, _SUSPENDED = "gotk_reconcile_condition", "gotk_suspend_status"


class StateGauges(Collector):
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        registry, help = mgr.metrics.registry, "1 for the status that the Ready condition has."
        registry.register(PerObject(_CONDITION, help, self._ready, more_labels=("type", "status")))
        registry.register(PerObject(_SUSPENDED, "1 if suspended.", self._suspended))
        registry.register(self)

    def _ready(self) -> Iterator[str]:
        for key, view in self._in_shard(*_WITH_CONDITIONS):
            series = f"{_CONDITION}{{{labels_of(key)}"
            ready = (view.condition("Ready") or {}).get("status", "Unknown")
            for status in ("True", "False", "Unknown"):
                yield f'{series},status="{status}",type="Ready"}} {status == ready:.1f}\n'

    def _suspended(self) -> Iterator[str]:
        for key, view in self._in_shard(*_WITH_CONDITIONS):
            yield f"{_SUSPENDED}{{{labels_of(key)}}} {view.suspended:.1f}\n"

    def collect(self) -> Iterator[GaugeMetricFamily]:
        return chain(self._counts(), self._needing_attention(), self._clusters(), self._sources())

    def _counts(self) -> Iterator[GaugeMetricFamily]:
        labels = ["kind", "namespace", "state"]
        gauge = GaugeMetricFamily("sealane_objects", "Objects in each state.", labels=labels)
        states = ((*key[:2], view.state) for key, view in self._in_shard(*KINDS))
        for values, count in Counter(states).items():
            gauge.add_metric(values, count)
        yield gauge

    def _needing_attention(self) -> Iterator[GaugeMetricFamily]:
        """Only an object that needs attention has a series, so a large healthy hub adds none."""
        help = "1 from a failure until it is Ready."
        failing = GaugeMetricFamily("sealane_object_failing", help, labels=_KEY)
        drifted = GaugeMetricFamily("sealane_object_drifted", "1 while Drifted.", labels=_KEY)
        help = "How long a plan has awaited approval."
        waiting = GaugeMetricFamily("sealane_plan_waiting_seconds", help, labels=_KEY)
        # A failed Rollout is kept as history, and its release shows whether it still matters.
        for key, view in self._in_shard(*(kind for kind in KINDS if kind is not ROLLOUT)):
            if view.suspended:
                continue
            if failure_of(view.obj):
                failing.add_metric(key, 1)
            if view.true_condition(DRIFTED):
                drifted.add_metric(key, 1)
            if plan := view.waiting_plan:
                waiting.add_metric(key, self._age(plan["time"]))
        yield from (failing, drifted, waiting)

    def _clusters(self) -> Iterator[GaugeMetricFamily]:
        help = "1 if the cluster answered the last check."
        gauge = GaugeMetricFamily("sealane_cluster_reachable", help, labels=_NAME)
        for key, view in self._in_shard(CLUSTER):
            if (reachable := view.status.get("reachable")) is not None:
                gauge.add_metric(key[1:], reachable)
        yield gauge

    def _sources(self) -> Iterator[GaugeMetricFamily]:
        help = "How long ago the published revision was first seen."
        age = GaugeMetricFamily("sealane_source_revision_age_seconds", help, labels=_NAME)
        help = "How long the source's polls have been failing."
        stale = GaugeMetricFamily("sealane_source_stale_seconds", help, labels=_NAME)
        for key, view in self._in_shard(GIT_SOURCE):
            if artifact := view.status.get("artifact"):
                age.add_metric(key[1:], self._age(artifact["lastUpdateTime"]))
            ready = view.condition("Ready") if view.state in ("Failed", "Stalled") else None
            stale.add_metric(key[1:], self._age(ready["lastTransitionTime"]) if ready else 0)
        yield from (age, stale)

    def _in_shard(self, *kinds: Kind) -> Iterator[tuple[Key, View]]:
        every = (item for kind in kinds for item in self._mgr.cache.all(kind.kind).items())
        return ((key, View(obj)) for key, obj in every if self._mgr.shard.selects(obj))

    def _age(self, time: str) -> float:
        return max((self._mgr.clock.now() - datetime.fromisoformat(time)).total_seconds(), 0)
