"""How the objects stand. Read from the caches at each scrape, so no series outlives its object."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api.kinds import CLUSTER, GIT_SOURCE, ROLLOUT, Kind
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.view import View
from sealane.base.key import Key
from sealane.operator.notify.detect import failure_of, waiting_plan
from sealane.registry import KINDS
from sealane.runtime.manager import Manager

_NAME = ["namespace", "name"]
_KEY = ["kind", *_NAME]


class StateGauges(Collector):
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self._counts()
        yield from self._troubles()
        yield self._clusters()
        yield from self._sources()

    def _counts(self) -> GaugeMetricFamily:
        labels = ["kind", "namespace", "state"]
        gauge = GaugeMetricFamily("sealane_objects", "Objects in each state.", labels=labels)
        states = ((*key[:2], View(obj).state) for key, obj in self._own(*KINDS))
        for values, count in Counter(states).items():
            gauge.add_metric(values, count)
        return gauge

    def _troubles(self) -> Iterator[GaugeMetricFamily]:
        """Only an object in trouble has a series, so a large healthy hub adds none."""
        failing = GaugeMetricFamily(
            "sealane_object_failing", "1 from a failure until it is Ready.", labels=_KEY
        )
        drifted = GaugeMetricFamily("sealane_object_drifted", "1 while Drifted.", labels=_KEY)
        waiting = GaugeMetricFamily(
            "sealane_plan_waiting_seconds", "How long a plan has awaited approval.", labels=_KEY
        )
        # A failed Rollout is kept as history, and its release shows whether it still matters.
        for key, obj in self._own(*(kind for kind in KINDS if kind is not ROLLOUT)):
            if (obj.get("spec") or {}).get("suspend"):
                continue
            if failure_of(obj):
                failing.add_metric(key, 1)
            if View(obj).is_true(DRIFTED):
                drifted.add_metric(key, 1)
            if plan := waiting_plan(obj):
                waiting.add_metric(key, self._age(plan["time"]))
        yield from (failing, drifted, waiting)

    def _clusters(self) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(
            "sealane_cluster_reachable", "1 if it answered the last check.", labels=_NAME
        )
        for key, obj in self._own(CLUSTER):
            if (reachable := (obj.get("status") or {}).get("reachable")) is not None:
                gauge.add_metric(key[1:], reachable)
        return gauge

    def _sources(self) -> Iterator[GaugeMetricFamily]:
        age = GaugeMetricFamily(
            "sealane_source_revision_age_seconds",
            "How long ago the revision on offer was first seen.",
            labels=_NAME,
        )
        stale = GaugeMetricFamily(
            "sealane_source_stale_seconds", "How long its polls have been failing.", labels=_NAME
        )
        for key, obj in self._own(GIT_SOURCE):
            if artifact := (obj.get("status") or {}).get("artifact"):
                age.add_metric(key[1:], self._age(artifact["lastUpdateTime"]))
            since = None
            if View(obj).state in ("Failed", "Stalled"):
                ready = (each for each in obj["status"]["conditions"] if each["type"] == "Ready")
                since = next((each["lastTransitionTime"] for each in ready), None)
            stale.add_metric(key[1:], self._age(since) if since else 0)
        yield from (age, stale)

    def _own(self, *kinds: Kind) -> Iterator[tuple[Key, Json]]:
        every = (item for kind in kinds for item in self._mgr.cache.all(kind.kind).items())
        return ((key, obj) for key, obj in every if self._mgr.shard.selects(obj))

    def _age(self, time: str) -> float:
        return max((self._mgr.clock.now() - datetime.fromisoformat(time)).total_seconds(), 0)
