"""RunLog: the redacted output of one deployable's runs."""

import hashlib

from sealane.api.crds import APPLY_CRDS
from sealane.api.kinds import RUN_LOG
from sealane.api.model import Manifest

KEPT_BYTES = 64 * 1024
"""How much of each run's output is kept."""
CUT = "[earlier lines are left out]\n"
NOT_INSTALLED = f"the CRD {RUN_LOG.crd_name} is not installed; run {APPLY_CRDS}"


class RunLog(Manifest):
    """The output of a deployable's runs, with secrets masked. Only the operator writes it."""

    runs: dict[str, str] = {}
    """The end of each run's output, by the run's id."""


def log_name(kind: str, name: str) -> str:
    """Name it after the owner's name and not its UID, which a restore from a backup changes."""
    suffix = hashlib.sha256(f"{kind}/{name}".encode()).hexdigest()[:8]
    return f"{name[:200].rstrip('.-')}-log-{suffix}"


def closing(result: str) -> str:
    """Return the prefix of the last entry of a run's log."""
    return f"[{result}] "
