"""What the fleet's controllers share."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sealane.api.model import Json
from sealane.fleet.index import RolloutView, Views, lane_of
from sealane.fleet.releases.children import Mould
from sealane.fleet.sequences.inflight_writes import Claims
from sealane.fleet.sequences.rollout_status import Reports
from sealane.kube.resources import Key
from sealane.reconciler.pinner import Freezer
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Hub

LARGE = 20
"""With more clusters than this, passes and writes of status are rationed."""
_REST_FOR_WORK, _LONGEST_REST = 9, 0.5
_PATIENCE = 30.0


@dataclass
class Context:
    hub: Hub
    freezers: Mapping[str, Freezer[Any]]
    reports: Reports
    records: Informer
    """Of every `<cluster>-versions`."""
    views: Views = field(default_factory=Views)
    claims: Claims = field(default_factory=Claims)

    def mould(self, rollout: RolloutView) -> Mould:
        return self.views.memo(rollout.obj, self._mould, by="uid")

    def _mould(self, obj: Json) -> Mould:
        frozen = self.views.rollout(obj).spec.frozen
        assert frozen
        return Mould(lane_of(obj), frozen.template, self.freezers[frozen.template.kind])


async def let_finish(hub: Hub, key: Key) -> None:
    """Waits for another object's passes, but not for ever: they may be waiting for this one."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            await hub.quiet(key)


async def rest_after(took: float, clusters: int) -> None:
    """A pass looks at every cluster, so in a large fleet it lets changes gather before the next.

    Children change all the time in a rollout, so the rest alone sets our share of the processor.
    """
    if clusters > LARGE:
        await asyncio.sleep(min(_REST_FOR_WORK * took, _LONGEST_REST))
