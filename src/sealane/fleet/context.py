"""What the fleet's controllers share."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sealane.api.model import Json
from sealane.base.key import Key
from sealane.fleet.index import FleetIndex, RolloutView, queue_of
from sealane.fleet.releases.children import ChildTemplate
from sealane.fleet.sequences.inflight_writes import InflightWrites
from sealane.fleet.sequences.rollout_status import Reports
from sealane.reconciler.pinner import Pinner
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Manager

LARGE = 20
"""With more clusters than this, passes and writes of status are rationed."""
_REST_FOR_WORK, _LONGEST_REST = 9, 0.5
_PATIENCE = 30.0


@dataclass
class FleetDeps:
    mgr: Manager
    pinners: Mapping[str, Pinner[Any]]
    reporter: Reports
    records: Informer
    """Of every `<cluster>-versions`."""
    index: FleetIndex = field(default_factory=FleetIndex)
    claims: InflightWrites = field(default_factory=InflightWrites)

    def child_template(self, rollout: RolloutView) -> ChildTemplate:
        return self.index.memo(rollout.obj, self._child_template, by="uid")

    def _child_template(self, obj: Json) -> ChildTemplate:
        frozen = self.index.rollout(obj).spec.frozen
        assert frozen
        return ChildTemplate(queue_of(obj), frozen.template, self.pinners[frozen.template.kind])


async def wait_for_reconcile(mgr: Manager, key: Key) -> None:
    """Waits for another object's passes, but not for ever: they may be waiting for this one."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            await mgr.queues.wait_idle(key)


async def throttle(took: float, clusters: int) -> None:
    """A pass looks at every cluster, so in a large fleet it lets changes gather before the next.

    Children change all the time in a rollout, so the rest alone sets our share of the processor.
    """
    if clusters > LARGE:
        await asyncio.sleep(min(_REST_FOR_WORK * took, _LONGEST_REST))
