"""Gauges for the state of objects, clusters and sources."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api.kinds import CLUSTER, GIT_SOURCE, ROLLOUT, Kind
from sealane.api.plan import DRIFTED
from sealane.api.view import View
from sealane.base.key import Key
from sealane.operator.notify.detect import failure_of
from sealane.registry import KINDS
from sealane.runtime.manager import Manager

_NAME = ["namespace", "name"]
_KEY = ["kind", *_NAME]


class StateGauges(Collector):
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self._counts()
        yield from self._needing_attention()
        yield self._clusters()
        yield from self._sources()

    def _counts(self) -> GaugeMetricFamily:
        labels = ["kind", "namespace", "state"]
        gauge = GaugeMetricFamily("sealane_objects", "Objects in each state.", labels=labels)
        states = ((*key[:2], view.state) for key, view in self._in_shard(*KINDS))
        for values, count in Counter(states).items():
            gauge.add_metric(values, count)
        return gauge

    def _needing_attention(self) -> Iterator[GaugeMetricFamily]:
        """Only an object that needs attention has a series, so a large healthy hub adds none."""
        failing = GaugeMetricFamily(
            "sealane_object_failing", "1 from a failure until it is Ready.", labels=_KEY
        )
        drifted = GaugeMetricFamily("sealane_object_drifted", "1 while Drifted.", labels=_KEY)
        waiting = GaugeMetricFamily(
            "sealane_plan_waiting_seconds", "How long a plan has awaited approval.", labels=_KEY
        )
        # A failed Rollout is kept as history, and its release shows whether it still matters.
        for key, view in self._in_shard(*(kind for kind in KINDS if kind is not ROLLOUT)):
            if view.suspended:
                continue
            if failure_of(view.obj):
                failing.add_metric(key, 1)
            if view.is_true(DRIFTED):
                drifted.add_metric(key, 1)
            if plan := view.waiting_plan:
                waiting.add_metric(key, self._age(plan["time"]))
        yield from (failing, drifted, waiting)

    def _clusters(self) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(
            "sealane_cluster_reachable", "1 if the cluster answered the last check.", labels=_NAME
        )
        for key, view in self._in_shard(CLUSTER):
            if (reachable := view.status.get("reachable")) is not None:
                gauge.add_metric(key[1:], reachable)
        return gauge

    def _sources(self) -> Iterator[GaugeMetricFamily]:
        age = GaugeMetricFamily(
            "sealane_source_revision_age_seconds",
            "How long ago the published revision was first seen.",
            labels=_NAME,
        )
        stale = GaugeMetricFamily(
            "sealane_source_stale_seconds",
            "How long the source's polls have been failing.",
            labels=_NAME,
        )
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
