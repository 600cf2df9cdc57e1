"""Where the redacted output of a deployable's runs is kept: one ConfigMap, keyed by run."""

import hashlib

from sealane.api.model import Json

OWNER_ANNOTATION = "sealane.dev/logs-of"
KEPT_BYTES = 64 * 1024
"""How much of each run's output is kept."""
CUT = "[earlier lines are left out]\n"


def log_name(kind: str, name: str) -> str:
    suffix = hashlib.sha256(f"{kind}/{name}".encode()).hexdigest()[:8]
    return f"{name[:200].rstrip('.-')}-log-{suffix}"


def is_log_of(config_map: Json, kind: str, name: str) -> bool:
    """Match the owner by name, because a restore from a backup changes UIDs."""
    annotations = config_map["metadata"].get("annotations") or {}
    return annotations.get(OWNER_ANNOTATION) == f"{kind}/{name}"


def closing(result: str) -> str:
    """Return the prefix of the last entry of a run's log."""
    return f"[{result}] "
