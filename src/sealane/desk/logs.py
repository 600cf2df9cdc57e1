"""Reads what the operator has kept of a deployable's runs."""

from dataclasses import dataclass

from sealane.api.model import Json
from sealane.api.run_logs import log_name
from sealane.kube.client import KubeClient
from sealane.kube.resources import CONFIG_MAPS, key_of


@dataclass(frozen=True)
class RunLog:
    id: str
    text: str


async def read_logs(client: KubeClient, obj: Json) -> list[RunLog]:
    """Newest first. A run whose tool printed nothing has only its result."""
    key, status = key_of(obj), obj.get("status") or {}
    kept = await client.find(CONFIG_MAPS, key.namespace, log_name(key.kind, key.name))
    texts = (kept or {}).get("data") or {}
    runs = [*filter(None, [status.get("run")]), *status.get("history", ())]
    return [RunLog(run["id"], texts.get(run["id"]) or run.get("message", "")) for run in runs]
