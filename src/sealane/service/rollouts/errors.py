"""How an order is turned down."""

from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.service.errors import Refused


def refuse_suspended(release: Json) -> None:
    if release["spec"].get("suspend"):
        raise Refused(f"{key_of(release)} is suspended; set its spec.suspend to false first")
