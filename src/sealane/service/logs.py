"""Reads what the operator has kept of a deployable's runs."""

from dataclasses import dataclass

from sealane.api.model import Json
from sealane.api.run_logs import is_log_of, log_name
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import CONFIG_MAPS

_FORBIDDEN = 403


@dataclass(frozen=True)
class RunLog:
    id: str
    text: str


async def read_logs(client: KubeClient, obj: Json) -> list[RunLog]:
    """Newest first. A run whose tool printed nothing has only its result."""
    key, status = key_of(obj), obj.get("status") or {}
    runs = [*filter(None, [status.get("run")]), *status.get("history", ())]
    name, hint = log_name(key.kind, key.name), ""
    try:
        kept = await client.find(CONFIG_MAPS, key.namespace, name) if runs else None
    except ApiError as error:
        if error.code != _FORBIDDEN:
            raise
        kept = None
        hint = f"[you may not read the output in ConfigMap {name}; ask for the log-reader role]\n"
    texts = (kept.get("data") or {}) if kept and is_log_of(kept, key.kind, key.name) else {}
    return [RunLog(r["id"], texts.get(r["id"]) or hint + r.get("message", "")) for r in runs]
