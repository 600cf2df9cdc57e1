"""The errors of requests to an API server."""

from sealane.api.model import Json
from sealane.base.errors import Outage, TransientError


class Unreachable(TransientError):
    """No answer came, so a write may or may not have happened."""

    default_reason = "Unreachable"
    outage = Outage.CERTAIN


class ApiError(TransientError):
    """The server answered with a failure. `status` is the Status object that it sent."""

    def __init__(self, code: int, status: Json) -> None:
        reason = str(status.get("reason") or "")
        message = str(status.get("message") or f"the API server answered {code}")
        super().__init__(message, reason=reason if reason.isalpha() else "ApiError")
        self.code = code
        self.status = status
        if not self.is_from_webhook:
            if code in (401, 408, 429) or code > 500:
                self.outage = Outage.CERTAIN
            elif code == 500:
                self.outage = Outage.SUSPECTED

    @property
    def causes(self) -> list[Json]:
        return (self.status.get("details") or {}).get("causes") or []

    @property
    def is_from_webhook(self) -> bool:
        """A webhook may send any code and causes. Only the text that the server adds shows it."""
        return str(self.status.get("message")).startswith("admission webhook ")


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


class Gone(ApiError):
    """The server no longer has the history that a watch or a page needs."""


def api_error(code: int, status: Json) -> ApiError:
    return {404: NotFound, 409: Conflict, 410: Gone}.get(code, ApiError)(code, status)
