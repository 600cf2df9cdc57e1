from sealane.base.cache import sized_cache


def test_values_are_evicted_by_size_and_an_oversized_one_is_still_kept():
    cache = sized_cache(10, len)
    cache.update(a="x" * 4, b="x" * 4)
    cache.get("a")
    cache["c"] = "x" * 4
    assert set(cache) == {"a", "c"}
    cache["huge"] = "x" * 11
    assert set(cache) == {"huge"}
