"""Settles which sequence may change a cluster that several have. No I/O.

Sequences in different shards share no memory. So they record their claims in `<cluster>-versions`,
each over the version that it read, and the API server lets only one of two writes through.
"""

import contextlib
import json
from collections.abc import Iterator
from typing import NamedTuple

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import FleetIndex
from sealane.fleet.planner.progress import seconds, stamp
from sealane.fleet.sequences.assignment import Assignment
from sealane.fleet.upgrades.versions_configmap import config_map_name

RELEASING = "sealane.dev/releasing"
CLAIM_TIME = 30.0
"""How long a claim lasts. By then every shard's cache shows the child that was written."""


class Claim(NamedTuple):
    """A sequence is about to write a release to the cluster, so no upgrade may start."""

    sequence: str
    until: float

    def annotations(self) -> Json:
        return {RELEASING: json.dumps({"sequence": self.sequence, "until": stamp(self.until)})}


def release_claim(index: FleetIndex, namespace: str, cluster: str, now: float) -> Claim | None:
    config_map = index.all("ConfigMap", namespace).get(config_map_name(cluster))
    claim = index.cached(config_map, _read_claim) if config_map else None
    # One that lies far ahead was made before the clock was set back.
    return claim if claim and now < claim.until < now + 10 * CLAIM_TIME else None


def other_sequences(index: FleetIndex, sequence: Json) -> Iterator[tuple[Json, Assignment]]:
    """Yield the other valid sequences of the namespace."""
    _, namespace, name = key_of(sequence)
    for other, obj in index.all("RolloutSequence", namespace).items():
        if other != name:
            with contextlib.suppress(TerminalError):
                yield obj, index.assignment(obj)


def _read_claim(config_map: Json) -> Claim | None:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        found = json.loads(config_map["metadata"]["annotations"][RELEASING])
        return Claim(str(found["sequence"]), seconds(found["until"]))
    return None
