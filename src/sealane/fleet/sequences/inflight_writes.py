"""The clusters that a sequence has decided to change, until the caches show that it has.

Without it, one sequence could start an upgrade while another's release was still being written.
"""

import contextlib
from collections.abc import Iterator, Mapping

from sealane.base.key import Key


class InflightWrites:
    def __init__(self) -> None:
        self._held: dict[Key, Mapping[str, bool]] = {}

    def in_namespace(self, namespace: str) -> dict[str, bool]:
        """Each cluster, and whether it is claimed for an upgrade."""
        found: dict[str, bool] = {}
        for sequence, clusters in self._held.items():
            if sequence.namespace == namespace:
                found |= {name: found.get(name) or upgrade for name, upgrade in clusters.items()}
        return found

    @contextlib.contextmanager
    def holding(self, sequence: Key, clusters: Mapping[str, bool]) -> Iterator[None]:
        """Enter it with no await since the decision."""
        self._held[sequence] = clusters
        try:
            yield
        finally:
            del self._held[sequence]
