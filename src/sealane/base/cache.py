"""An LRU cache whose limit is on the total size of its values."""

from collections.abc import Callable
from typing import Any, TypeVar

from cachetools import LRUCache

V = TypeVar("V")


def sized_cache(capacity: int, size_of: Callable[[V], int]) -> LRUCache[Any, V]:
    """A value larger than `capacity` evicts all the others, where cachetools would raise."""
    return LRUCache(capacity, lambda value: min(size_of(value), capacity))
