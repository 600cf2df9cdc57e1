"""The address of a controller's load balancer, from a watch and not by polling."""

from sealane.api.model import Json
from sealane.kube.readiness import Verdict
from sealane.runtime.reader import Reader
from sealane.targets.connections import Target
from sealane.targets.health import HealthWatches, _Check, _ticket, _User
from sealane.targets.inventory import Inventory
from sealane.targets.verdicts import Scope

_CONTROLLERS = "app.kubernetes.io/component=controller"


class AddressWatches(HealthWatches):
    """Its verdicts hold the address, so a new address wakes the reader and nothing else does.

    Readiness would not do: it misses a move from one address to another, and `skipAwait` ends it.
    """

    async def address(self, reader: Reader, target: Target, inventory: Inventory) -> str | None:
        """The public Service's, or else the internal one's. None while it cannot be known."""
        user = self._users.setdefault(_ticket(reader), _User())
        self.keep(reader)
        check, found, known = _Check(reader, target, user, first=False), [], True
        for id in sorted(inventory):
            if id[:2] != ("", "Service") or id.name.endswith(("-metrics", "-admission")):
                continue
            watch = self._open(check, Scope("v1", "Service", _CONTROLLERS, id.namespace), _address)
            await watch.answered.wait()
            reader.track(watch.key)
            reader.track(watch.key_of((id.namespace, id.name)))
            known = known and not watch.broken
            if state := watch.ask((id.namespace, id.name)):
                found.append(state.verdict.why)
        self._release(_ticket(reader), user.places - check.places)
        return next(filter(None, found), "") if known else None


def _address(service: Json) -> Verdict:
    points = ((service.get("status") or {}).get("loadBalancer") or {}).get("ingress") or ()
    return Verdict(True, ",".join(each.get("ip") or each.get("hostname", "") for each in points))
