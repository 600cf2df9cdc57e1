from prometheus_client import CollectorRegistry, Histogram

from sealane.base.exposition import OBJECT_LABELS, MetricsRegistry, PerObjectHistogram


def test_a_histogram_for_each_object_matches_prometheus_clients_output():
    bounds, ours, theirs = [0.01, 1, 1800.5], MetricsRegistry(), CollectorRegistry()
    own = PerObjectHistogram("took_seconds", "How long.", bounds)
    ours.register(own)
    library = Histogram("took_seconds", "How long.", OBJECT_LABELS, buckets=bounds, registry=theirs)
    for name, value in [("a", 0), ("a", 0.01), ("a", 0.5), ("a", 9999), ("b.c", 2), ("gone", 1)]:
        own.observe(("Stack", "team", name), value)
        library.labels("Stack", "team", name).observe(value)
    own.remove(("Stack", "team", "gone"))
    library.remove("Stack", "team", "gone")
    ([found], [wanted]) = ours.collect(), theirs.collect()
    assert (found.name, found.type) == (wanted.name, wanted.type)
    assert found.samples == [each for each in wanted.samples if "_created" not in each.name]
    assert ours.text() == own.text()
