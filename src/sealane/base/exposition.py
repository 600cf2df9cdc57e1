"""Metrics with a series for every object, and the registry that serves them.

They write the exposition format directly. With prometheus_client's encoder, each scrape of 5,000
objects would block the operator for over a second.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

ObjectKey = tuple[str, str, str]
OBJECT_LABELS = ("kind", "namespace", "name")


def labels_of(key: ObjectKey) -> str:
    """Formats an object's labels. Kubernetes names never need escaping."""
    return f'kind="{key[0]}",name="{key[2]}",namespace="{key[1]}"'


class PerObject(Collector):
    def __init__(
        self,
        name: str,
        help: str,
        lines: Callable[[], Iterable[str]],
        *,
        type: str = "gauge",
        more_labels: Sequence[str] = (),
    ) -> None:
        self._header, self._lines = f"# HELP {name} {help}\n# TYPE {name} {type}\n", lines
        self._labelnames = (*OBJECT_LABELS, *more_labels)

    def text(self) -> bytes:
        return "".join([self._header, *self._lines()]).encode()

    def collect(self) -> Iterable[Metric]:
        return text_string_to_metric_families(self.text().decode())


class PerObjectHistogram(PerObject):
    def __init__(self, name: str, help: str, bounds: Sequence[float]) -> None:
        super().__init__(name, help, self._render, type="histogram")
        self._bounds = bounds
        self._series: dict[ObjectKey, list[float]] = {}
        """The count of each bucket, and then the sum."""
        les = [*map(floatToGoString, bounds), "+Inf"]
        lines = [f'{name}_bucket{{{{{{0}},le="{le}"}}}} {{{n}}}' for n, le in enumerate(les, 2)]
        lines += [f"{name}_count{{{{{{0}}}}}} {{{len(les) + 1}}}", f"{name}_sum{{{{{{0}}}}}} {{1}}"]
        self._template = "".join(f"{line}\n" for line in lines)

    def observe(self, key: ObjectKey, value: float) -> None:
        if not (series := self._series.get(key)):
            series = self._series[key] = [0] * (len(self._bounds) + 2)
        series[bisect_left(self._bounds, value)] += 1
        series[-1] += value

    def remove(self, key: ObjectKey) -> None:
        self._series.pop(key, None)

    def _render(self) -> Iterator[str]:
        for key, (*counts, total) in self._series.items():
            yield self._template.format(labels_of(key), total, *accumulate(counts))


class MetricsRegistry(CollectorRegistry):
    def __init__(self) -> None:
        super().__init__()
        self._registered: list[Collector] = []

    def register(self, collector: Collector) -> None:
        super().register(collector)
        self._registered.append(collector)

    def text(self) -> bytes:
        return b"".join(
            each.text() if isinstance(each, PerObject) else generate_latest(each)
            for each in self._registered
        )
