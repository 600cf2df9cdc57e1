"""The gauges that Flux's dashboards query. Read from the caches, so none outlives its object."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sealane.api.kinds import KINDS, PROGRAM
from sealane.api.model import Json
from sealane.runtime.hub import Hub

_WITH_CONDITIONS = [kind.kind for kind in KINDS if kind is not PROGRAM]


class FluxGauges(Collector):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["kind", "namespace", "name"]
        conditions = GaugeMetricFamily(
            "gotk_reconcile_condition",
            "1 for the status that the Ready condition has.",
            labels=[*labels, "type", "status"],
        )
        suspended = GaugeMetricFamily("gotk_suspend_status", "1 if suspended.", labels=labels)
        for kind in _WITH_CONDITIONS:
            for key, obj in self._hub.all(kind).items():
                if self._hub.selects(obj):
                    suspended.add_metric(key, bool((obj.get("spec") or {}).get("suspend")))
                    ready = _ready(obj)
                    for status in ("True", "False", "Unknown"):
                        conditions.add_metric([*key, "Ready", status], status == ready)
        yield from (conditions, suspended)


def _ready(obj: Json) -> str:
    conditions = (obj.get("status") or {}).get("conditions") or ()
    return next((each["status"] for each in conditions if each["type"] == "Ready"), "Unknown")
