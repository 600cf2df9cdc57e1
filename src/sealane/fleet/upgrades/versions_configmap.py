"""The ConfigMap `<cluster>-versions`. Provisioners read its data; an annotation holds our state."""

import contextlib
import json
import math

from sealane.api.model import Json
from sealane.fleet.index import FleetIndex
from sealane.fleet.planner.progress import seconds, stamp
from sealane.fleet.upgrades.model import COMPONENTS, Component, DesiredVersion, DesiredVersions
from sealane.fleet.upgrades.versions import parse_version, read_version

LABEL = "sealane.dev/versions"
ANNOTATION = "sealane.dev/orders"


def config_map_name(cluster: str) -> str:
    return f"{cluster}-versions"


def desired_of(index: FleetIndex, namespace: str, cluster: str) -> DesiredVersions:
    config_map = index.all("ConfigMap", namespace).get(config_map_name(cluster))
    return index.cached(config_map, read_desired) if config_map else {}


def read_desired(obj: Json) -> DesiredVersions:
    """Ignore an edit that lowers or corrupts a value. Empty unless both components can be read."""
    desired: DesiredVersions = {}
    for component in COMPONENTS:
        saved, given = _decode(obj, component), read_version((obj.get("data") or {}).get(component))
        if given and (saved is None or given.passes(saved.value)):
            saved = DesiredVersion(given)
        if saved:
            desired[component] = saved
    return desired if len(desired) == len(COMPONENTS) else {}


def as_config_map(namespace: str, cluster: str, desired: DesiredVersions) -> Json:
    state = json.dumps({component: _encode(each) for component, each in desired.items()})
    metadata = {
        "name": config_map_name(cluster),
        "namespace": namespace,
        "labels": {LABEL: "true"},
        "annotations": {ANNOTATION: state},
    }
    data = {component: each.value.text for component, each in desired.items()}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def is_up_to_date(obj: Json, desired: DesiredVersions) -> bool:
    wanted, annotations = as_config_map("", "", desired), obj["metadata"].get("annotations") or {}
    same_data = wanted["data"].items() <= (obj.get("data") or {}).items()
    return bool(same_data and wanted["metadata"]["annotations"].items() <= annotations.items())


def _encode(wanted: DesiredVersion) -> dict[str, str]:
    entry = {"value": wanted.value.text}
    if wanted.upgrade:
        entry["upgrade"], entry["written"] = wanted.upgrade, stamp(wanted.written)
        entry["deadline"] = stamp(math.ceil(wanted.deadline))
        entry |= {} if wanted.reached is None else {"reached": stamp(wanted.reached)}
        entry |= {} if wanted.held_since is None else {"held": stamp(wanted.held_since)}
        entry |= {"sequence": wanted.sequence} if wanted.sequence else {}
        entry |= {"awaits": "addons"} if wanted.awaits_addons else {}
    return entry


def _decode(obj: Json, component: Component) -> DesiredVersion | None:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        entry = json.loads(obj["metadata"]["annotations"][ANNOTATION])[component]
        value = parse_version(entry["value"])
        if "upgrade" not in entry:
            return DesiredVersion(value)
        written, deadline = seconds(entry["written"]), seconds(entry["deadline"])
        reached, held = (seconds(entry[k]) if k in entry else None for k in ("reached", "held"))
        upgrade, sequence = str(entry["upgrade"]), str(entry.get("sequence", ""))
        times = written, deadline, reached, held
        return DesiredVersion(value, upgrade, *times, sequence, "awaits" in entry)
    return None
