"""The Prometheus metrics that every kind shares. Each operator has a registry of its own."""

from collections.abc import Callable, Iterable

from prometheus_client import Counter, Gauge, Histogram, ProcessCollector

from sealane.base.exposition import PerObjectHistogram, Registry


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = Registry()
        ProcessCollector(registry=registry)
        # These three have the names that dashboards for Go operators already query.
        self.passes = Counter(
            "controller_runtime_reconcile",
            "Passes over an object, by how they ended.",
            ["controller", "result"],
            registry=registry,
        )
        self.active_workers = Gauge(
            "controller_runtime_active_workers",
            "Runs under way.",
            ["controller"],
            registry=registry,
        )
        self.max_workers = Gauge(
            "controller_runtime_max_concurrent_reconciles",
            "How many runs may be under way at once.",
            ["controller"],
            registry=registry,
        )
        self.pass_seconds = PerObjectHistogram(
            "gotk_reconcile_duration_seconds",
            "How long the passes over an object took.",
            [0.01 * 180_000 ** (step / 9) for step in range(10)],  # Flux's: 10 ms to 30 min
        )
        registry.register(self.pass_seconds)
        self.runs = Histogram(
            "sealane_run_duration_seconds",
            "How long finished runs took.",
            ["kind", "action", "result"],
            buckets=(1, 5, 15, 60, 300, 900, 3600),
            registry=registry,
        )
        self.leader = Gauge(
            "sealane_leader", "1 if this process acts, and 0 on a standby.", registry=registry
        )
        self.webhook_requests = Counter(
            "sealane_webhook_requests",
            "Requests to the webhook receiver, by what became of them.",
            ["result"],
            registry=registry,
        )
        self.webhook_pushes = Counter(
            "sealane_webhook_pushes",
            "Pushed repositories, by whether anything that follows them was told.",
            ["result"],
            registry=registry,
        )
        self.notifications = Counter(
            "sealane_notifications",
            "Notifications that were sent, or given up on.",
            ["receiver", "result"],
            registry=registry,
        )


def tally(counter: Counter, results: Iterable[str], *labels: str) -> Callable[[str], None]:
    """Counts by a last label. Each series starts at 0, or `increase` would miss its first count."""
    series = {result: counter.labels(*labels, result) for result in results}
    return lambda result: series[result].inc()
