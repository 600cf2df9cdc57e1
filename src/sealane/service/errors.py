"""The errors that the service layer raises. The API server's own (`kube.errors`) pass through."""

from collections.abc import Iterable

from sealane.base.errors import SealaneError

NO_CRDS = "the cluster lacks Sealane's CRDs: run `sealane install`, or apply `sealane crds`"


class ServiceError(SealaneError):
    """A request failed. `details` lists the separate problems that the message sums up."""

    def __init__(self, message: str, details: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.details = list(details)


class InvalidInput(ServiceError):
    """The caller's arguments or files are wrong, whatever the state of the cluster."""


class ObjectNotFound(ServiceError):
    """The object that the caller named does not exist."""


class Refused(ServiceError):
    """The request does not fit the object's kind or state. `choices` are valid alternatives."""

    def __init__(self, message: str, choices: Iterable[str] = ()) -> None:
        self.choices = list(choices)
        super().__init__(f"{message}: {', '.join(self.choices)}" if self.choices else message)
