"""How an order is turned down."""

from collections.abc import Iterable

from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.key import key_of


class Refused(SealaneError):
    """The order cannot be carried out as given. `choices` are targets to give in its place."""

    def __init__(self, message: str, choices: Iterable[str] = ()) -> None:
        self.choices = list(choices)
        super().__init__(f"{message}: {', '.join(self.choices)}" if self.choices else message)


def refuse_suspended(release: Json) -> None:
    if release["spec"].get("suspend"):
        raise Refused(f"{key_of(release)} is suspended; set its spec.suspend to false first")
