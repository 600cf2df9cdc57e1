"""Where the redacted output of a deployable's runs is kept: one ConfigMap, keyed by run."""

import hashlib


def log_name(kind: str, name: str) -> str:
    suffix = hashlib.sha256(f"{kind}/{name}".encode()).hexdigest()[:8]
    return f"{name[:200].rstrip('.-')}-log-{suffix}"
