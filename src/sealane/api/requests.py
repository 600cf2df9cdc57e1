"""The annotations by which people and tools ask for a run."""

from collections.abc import Mapping

from sealane.api.model import Json

SEALANE = "sealane.dev/reconcile"
PULUMI = "pulumi.com/reconciliation-request"
FLUX = "reconcile.fluxcd.io/requestedAt"
PUSHED = "sealane.dev/pushed"
"""A new value asks for a look at the repository. Unlike the others, it forces no run."""


def requests_of(obj: Json) -> dict[str, str]:
    annotations = obj["metadata"].get("annotations") or {}
    return {name: annotations[name] for name in (SEALANE, PULUMI, FLUX) if annotations.get(name)}


def is_requested(obj: Json, handled: Mapping[str, str]) -> bool:
    """A new value asks for a run. Taking an annotation away does not."""
    return any(handled.get(name) != value for name, value in requests_of(obj).items())
