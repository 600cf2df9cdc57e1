"""The page of metrics."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from manual.markdown import blocks, code, codes, prose, table
from sealane.base.clock import Clock
from sealane.fleet.sequences.rollout_status import RolloutReporter
from sealane.kinds.pulumi.status import register_metrics
from sealane.kube.client import KubeClient
from sealane.operator.integrations import Integrations
from sealane.operator.settings import Settings
from sealane.runtime.manager import Manager

_OWN, _PROCESS, _OTHERS = "Sealane's own", "The process", "Under the names of other controllers"


@dataclass(frozen=True, order=True)
class Metric:
    name: str
    type: str
    labels: tuple[str, ...]
    help: str


def metrics() -> list[Metric]:
    """Return the metrics of an operator with no server. A test compares them with a live one's."""
    return sorted(_described(asyncio.run(_hub()).metrics.registry))


async def _hub() -> Manager:
    settings = Settings()
    hub = Manager(cast(KubeClient, None), Clock(), settings.namespaces, settings.selector, None)
    Integrations(hub, settings, "default")
    RolloutReporter(hub)
    register_metrics(hub)
    return hub


def _described(registry: Any) -> Iterator[Metric]:
    """prometheus_client has no public way to the labels of a metric that has no series yet."""
    for collector in registry._collector_to_names:
        for family in collector.collect():
            labels = getattr(collector, "_labelnames", getattr(family, "_labelnames", ()))
            name = family.name + ("_total" if family.type == "counter" else "")
            yield Metric(name, family.type, tuple(labels), family.documentation)


def metrics_page() -> str:
    rows: dict[str, list[tuple[str, ...]]] = {_OWN: [], _OTHERS: [], _PROCESS: []}
    for each in metrics():
        group = {"sealane": _OWN, "process": _PROCESS}.get(each.name.partition("_")[0], _OTHERS)
        rows[group].append((code(each.name), each.type, codes(each.labels), prose(each.help)))
    header = ("Metric", "Type", "Labels", "Meaning")
    return blocks(
        "# Metrics",
        "[Monitoring](../operating/monitoring.md) explains scraping, and the labels' values.",
        *(blocks(f"## {group}", table(header, rows[group])) for group in rows),
    )
