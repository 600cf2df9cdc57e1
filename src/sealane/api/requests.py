"""The annotations by which users and tools ask for a run."""

from collections.abc import Mapping

from sealane.api.model import Json

SEALANE_REQUEST = "sealane.dev/reconcile"
PULUMI_REQUEST = "pulumi.com/reconciliation-request"
FLUX_REQUEST = "reconcile.fluxcd.io/requestedAt"
PUSHED = "sealane.dev/pushed"
"""A new value asks for a poll of the repository. Unlike the others, it forces no run."""
URGENT = "sealane.dev/urgent"
"""While it equals `sealane.dev/reconcile`, the requested run waits for no worker."""
CANCEL = "sealane.dev/cancel"
"""The id of a run to stop gracefully."""
UNLOCK = "sealane.dev/unlock"
"""The id of an entry of `status.obstructions`, for a run to clear before it does anything else."""
DESTROY_LEFT_BEHIND = "sealane.dev/destroy-left-behind"
DISMISS_LEFT_BEHIND = "sealane.dev/dismiss-left-behind"
"""Both take the id of an entry of `status.leftBehind`. `ID@ANYTHING` asks a second time."""
FREEZE = "sealane.dev/freeze"
"""On a RolloutSequence: `REASON`, or `until 2027-01-04T09:00:00Z: REASON`."""
FROZEN = "Frozen"
"""The condition of a RolloutSequence while any freeze is in force."""


def requests_of(obj: Json) -> dict[str, str]:
    annotations = obj["metadata"].get("annotations") or {}
    return {
        name: annotations[name]
        for name in (SEALANE_REQUEST, PULUMI_REQUEST, FLUX_REQUEST)
        if annotations.get(name)
    }


def is_requested(obj: Json, handled: Mapping[str, str]) -> bool:
    """Whether an annotation has a new value, which asks for a run. Removing one does not."""
    return any(handled.get(name) != value for name, value in requests_of(obj).items())
