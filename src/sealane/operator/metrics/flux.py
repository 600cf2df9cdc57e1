"""The gauges that Flux's dashboards query."""

from collections.abc import Iterator
from functools import partial

from sealane.api.kinds import PROGRAM
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.exposition import PerObject, labels_of
from sealane.registry import KINDS
from sealane.runtime.manager import Manager

_WITH_CONDITIONS = [kind.kind for kind in KINDS if kind is not PROGRAM]
_CONDITION, _SUSPENDED = "gotk_reconcile_condition", "gotk_suspend_status"


def register_flux_gauges(mgr: Manager) -> None:
    registry, help = mgr.metrics.registry, "1 for the status that the Ready condition has."
    conditions = partial(_conditions, mgr)
    registry.register(PerObject(_CONDITION, help, conditions, more_labels=("type", "status")))
    registry.register(PerObject(_SUSPENDED, "1 if suspended.", partial(_suspensions, mgr)))


def _conditions(mgr: Manager) -> Iterator[str]:
    for labels, obj in _objects(mgr):
        ready = (View(obj).condition("Ready") or {}).get("status", "Unknown")
        for status in ("True", "False", "Unknown"):
            yield f'{_CONDITION}{{{labels},status="{status}",type="Ready"}} {status == ready:.1f}\n'


def _suspensions(mgr: Manager) -> Iterator[str]:
    for labels, obj in _objects(mgr):
        yield f"{_SUSPENDED}{{{labels}}} {View(obj).suspended:.1f}\n"


def _objects(mgr: Manager) -> Iterator[tuple[str, Json]]:
    for kind in _WITH_CONDITIONS:
        yield from (
            (labels_of(key), obj)
            for key, obj in mgr.cache.all(kind).items()
            if mgr.shard.selects(obj)
        )
