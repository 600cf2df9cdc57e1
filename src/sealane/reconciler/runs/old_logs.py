"""Reads the ConfigMaps in which release 0.1.0 stored logs, and moves them into RunLogs."""

from sealane.api.kinds import RUN_LOG
from sealane.api.model import Json
from sealane.api.run_logs import log_name
from sealane.base.key import Key, key_of
from sealane.clusters.ownership import OWNER
from sealane.kube.client import KubeClient
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.runtime.events import controlled_by

RUN_LOGS = Resource.of(RUN_LOG)
_LOGS_OF = "sealane.dev/logs-of"


def deployable_of(config_map: Json) -> Key | None:
    """Return whose log a ConfigMap is. None if it is a copy of a log, or came from a manifest."""
    metadata = config_map["metadata"]
    annotations = metadata.get("annotations") or {}
    kind, _, name = annotations.get(_LOGS_OF, "").partition("/")
    if name and metadata["name"] == log_name(kind, name) and OWNER not in annotations:
        return Key(kind, metadata["namespace"], name)
    return None


async def find_old_log(client: KubeClient, key: Key) -> Json | None:
    found = await client.find(CONFIG_MAPS, key.namespace, log_name(key.kind, key.name))
    return found if found and deployable_of(found) == key else None


async def move_old_log(client: KubeClient, obj: Json) -> None:
    """Copy the runs that the RunLog lacks, then delete the ConfigMap. It is safe to repeat.

    Raises Conflict if either changes meanwhile, so that no newer output is overwritten or lost.
    """
    if not (old := await find_old_log(client, key_of(obj))):
        return
    _, namespace, name = key_of(old)
    runs = old.get("data") or {}
    if live := await client.find(RUN_LOGS, namespace, name):
        patch = {"metadata": _version_of(live), "runs": runs | live.get("runs", {})}
        await client.patch(RUN_LOGS, namespace, name, patch)
    else:
        metadata = {"name": name, "namespace": namespace, "ownerReferences": controlled_by(obj)}
        head = {"apiVersion": RUN_LOGS.api_version, "kind": RUN_LOGS.kind}
        await client.create(RUN_LOGS, head | {"metadata": metadata, "runs": runs})
    path = CONFIG_MAPS.path(namespace, name)
    await client.request("DELETE", path, body={"preconditions": _version_of(old)})


def _version_of(obj: Json) -> Json:
    return {name: obj["metadata"][name] for name in ("uid", "resourceVersion")}
