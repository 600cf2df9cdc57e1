"""The ConfigMap `<cluster>-versions`. Provisioners read its data; its annotation is our memory."""

import contextlib
import json
import math
from collections.abc import Mapping

from sealane.api.model import Json
from sealane.fleet.planner.progress import seconds, stamp
from sealane.fleet.upgrades.model import COMPONENTS, Component, DesiredVersion
from sealane.fleet.upgrades.versions import parse_version, read_version

LABEL = "sealane.dev/versions"
NOTE = "sealane.dev/orders"

Orders = dict[Component, DesiredVersion]


def record_name(cluster: str) -> str:
    return f"{cluster}-versions"


def read_orders(obj: Json) -> Orders:
    """An edit that lowers or spoils a value is not believed. Empty if nothing can be."""
    orders: Orders = {}
    for component in COMPONENTS:
        noted, given = _noted(obj, component), read_version((obj.get("data") or {}).get(component))
        if given and (noted is None or given.passes(noted.value)):
            noted = DesiredVersion(given)
        if noted:
            orders[component] = noted
    return orders if len(orders) == len(COMPONENTS) else {}


def _noted(obj: Json, component: Component) -> DesiredVersion | None:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        note = json.loads(obj["metadata"]["annotations"][NOTE])[component]
        order = DesiredVersion(parse_version(note["value"]))
        if "upgrade" not in note:
            return order
        written, deadline = seconds(note["written"]), seconds(note["deadline"])
        reached = seconds(note["reached"]) if "reached" in note else None
        held = seconds(note["held"]) if "held" in note else None
        return DesiredVersion(order.value, str(note["upgrade"]), written, deadline, reached, held)
    return None


def as_config_map(namespace: str, cluster: str, orders: Mapping[Component, DesiredVersion]) -> Json:
    notes = json.dumps({component: _note(order) for component, order in orders.items()})
    metadata = {
        "name": record_name(cluster),
        "namespace": namespace,
        "labels": {LABEL: "true"},
        "annotations": {NOTE: notes},
    }
    data = {component: order.value.text for component, order in orders.items()}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def is_as_wanted(obj: Json, wanted: Json) -> bool:
    noted = (obj["metadata"].get("annotations") or {}).get(NOTE)
    same_data = wanted["data"].items() <= (obj.get("data") or {}).items()
    return bool(same_data and noted == wanted["metadata"]["annotations"][NOTE])


def _note(order: DesiredVersion) -> dict[str, str]:
    note = {"value": order.value.text}
    if order.upgrade:
        note["upgrade"], note["written"] = order.upgrade, stamp(order.written)
        note["deadline"] = stamp(math.ceil(order.deadline))
        note |= {} if order.reached is None else {"reached": stamp(order.reached)}
        note |= {} if order.held is None else {"held": stamp(order.held)}
    return note
