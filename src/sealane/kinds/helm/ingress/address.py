"""The address of a controller's load balancer, from a watch and not by polling."""

from sealane.api.model import Json
from sealane.clusters.connections import Target
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import Inventory
from sealane.clusters.readiness_watch import Scope
from sealane.kube.readiness import Verdict
from sealane.runtime.reader import Reader

_CONTROLLERS = "app.kubernetes.io/component=controller"


class AddressWatches(HealthWatches):
    """Its verdicts hold the address, so a new address wakes the reader and nothing else does.

    Readiness would not do: it misses a move from one address to another, and `skipAwait` ends it.
    """

    async def address(self, reader: Reader, target: Target, inventory: Inventory) -> str | None:
        """The public Service's, or else the internal one's. None while it cannot be known."""
        scopes = {
            id: Scope("v1", "Service", _CONTROLLERS, id.namespace)
            for id in sorted(inventory)
            if id[:2] == ("", "Service") and not id.name.endswith(("-metrics", "-admission"))
        }
        found = await self.read(reader, target, scopes, _address)
        return None if found is None else next((v.why for v in found.values() if v.why), "")


def _address(service: Json) -> Verdict:
    points = ((service.get("status") or {}).get("loadBalancer") or {}).get("ingress") or ()
    return Verdict(True, ",".join(each.get("ip") or each.get("hostname", "") for each in points))
