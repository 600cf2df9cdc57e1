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
ANNOTATION = "sealane.dev/orders"

DesiredVersions = dict[Component, DesiredVersion]


def record_name(cluster: str) -> str:
    return f"{cluster}-versions"


def read_desired(obj: Json) -> DesiredVersions:
    """An edit that lowers or spoils a value is not believed. Empty if nothing can be."""
    desired: DesiredVersions = {}
    for component in COMPONENTS:
        noted, given = _noted(obj, component), read_version((obj.get("data") or {}).get(component))
        if given and (noted is None or given.passes(noted.value)):
            noted = DesiredVersion(given)
        if noted:
            desired[component] = noted
    return desired if len(desired) == len(COMPONENTS) else {}


def _noted(obj: Json, component: Component) -> DesiredVersion | None:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        note = json.loads(obj["metadata"]["annotations"][ANNOTATION])[component]
        wanted = DesiredVersion(parse_version(note["value"]))
        if "upgrade" not in note:
            return wanted
        written, deadline = seconds(note["written"]), seconds(note["deadline"])
        reached = seconds(note["reached"]) if "reached" in note else None
        held = seconds(note["held"]) if "held" in note else None
        return DesiredVersion(wanted.value, str(note["upgrade"]), written, deadline, reached, held)
    return None


def as_config_map(
    namespace: str, cluster: str, desired: Mapping[Component, DesiredVersion]
) -> Json:
    annotations = json.dumps({component: _note(wanted) for component, wanted in desired.items()})
    metadata = {
        "name": record_name(cluster),
        "namespace": namespace,
        "labels": {LABEL: "true"},
        "annotations": {ANNOTATION: annotations},
    }
    data = {component: wanted.value.text for component, wanted in desired.items()}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def is_up_to_date(obj: Json, wanted: Json) -> bool:
    noted = (obj["metadata"].get("annotations") or {}).get(ANNOTATION)
    same_data = wanted["data"].items() <= (obj.get("data") or {}).items()
    return bool(same_data and noted == wanted["metadata"]["annotations"][ANNOTATION])


def _note(wanted: DesiredVersion) -> dict[str, str]:
    note = {"value": wanted.value.text}
    if wanted.upgrade:
        note["upgrade"], note["written"] = wanted.upgrade, stamp(wanted.written)
        note["deadline"] = stamp(math.ceil(wanted.deadline))
        note |= {} if wanted.reached is None else {"reached": stamp(wanted.reached)}
        note |= {} if wanted.held is None else {"held": stamp(wanted.held)}
    return note
