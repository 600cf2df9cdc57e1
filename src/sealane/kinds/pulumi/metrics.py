"""The gauges that the Pulumi Kubernetes Operator's dashboards query, read from the watch caches."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api.kinds import PROGRAM
from sealane.api.view import View
from sealane.kinds.pulumi.adapter import STACK
from sealane.runtime.manager import Manager


class _Gauges(Collector):
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr

    def collect(self) -> Iterator[GaugeMetricFamily]:
        stacks = {
            k: v for k, v in self._mgr.cache.all(STACK.kind).items() if self._mgr.shard.selects(v)
        }
        labels = ["namespace", "name"]
        failing = GaugeMetricFamily("stacks_failing", "1 if its last try failed.", labels=labels)
        busy = GaugeMetricFamily("stacks_reconciling", "1 if it is Reconciling.", labels=labels)
        for key, stack in stacks.items():
            state = (stack.get("status") or {}).get("lastUpdate", {}).get("state")
            failing.add_metric(key[1:], state == "failed")
            busy.add_metric(key[1:], bool(View(stack).is_true("Reconciling")))
        yield GaugeMetricFamily("stacks_active", "How many Stacks there are.", len(stacks))
        programs = sum(map(self._mgr.shard.selects, self._mgr.cache.all(PROGRAM.kind).values()))
        yield GaugeMetricFamily("programs_active", "How many Programs there are.", programs)
        yield from (failing, busy)


def register_metrics(mgr: Manager) -> None:
    mgr.metrics.registry.register(_Gauges(mgr))
