"""The Prometheus metrics that every kind shares. Each operator has a registry of its own."""

from collections.abc import Callable, Iterable
from functools import partial

from prometheus_client import Counter, Gauge, Histogram, ProcessCollector

from sealane.base.exposition import MetricsRegistry, PerObjectHistogram


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = MetricsRegistry()
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        ProcessCollector(registry=registry)
        # These three keep controller-runtime's names, which existing dashboards query.
        self.reconciles = counter(
            "controller_runtime_reconcile", "Reconciles, by result.", ["controller", "result"]
        )
        self.active_workers = gauge(
            "controller_runtime_active_workers", "Runs in progress.", ["controller"]
        )
        self.max_workers = gauge(
            "controller_runtime_max_concurrent_reconciles",
            "The limit on runs in progress.",
            ["controller"],
        )
        self.reconcile_seconds = PerObjectHistogram(
            "gotk_reconcile_duration_seconds",
            "How long an object's reconciles took.",
            [0.01 * 180_000 ** (step / 9) for step in range(10)],  # Flux's: 10 ms to 30 min
        )
        registry.register(self.reconcile_seconds)
        self.runs = Histogram(
            "sealane_run_duration_seconds",
            "How long finished runs took.",
            ["kind", "action", "result"],
            buckets=(1, 5, 15, 60, 300, 900, 3600),
            registry=registry,
        )
        self.leader = gauge("sealane_leader", "1 on the leader, and 0 on a standby.")
        self.webhook_requests = counter(
            "sealane_webhook_requests", "Requests to the webhook receiver, by result.", ["result"]
        )
        self.webhook_pushes = counter(
            "sealane_webhook_pushes", "Pushes, by whether they reached an object.", ["result"]
        )
        self.notifications = counter(
            "sealane_notifications", "Notifications sent or dropped.", ["receiver", "result"]
        )


def result_counter(counter: Counter, results: Iterable[str], *labels: str) -> Callable[[str], None]:
    """Returns a function that increments `counter` for one of `results`, its last label.

    Every series starts at 0, because PromQL's `increase` would otherwise miss its first count.
    """
    series = {result: counter.labels(*labels, result) for result in results}
    return lambda result: series[result].inc()
