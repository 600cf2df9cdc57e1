"""Authenticates to git as a GitHub App, by exchanging a signed JWT for a short-lived token."""

import hashlib
import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import aiohttp
from cachetools import LRUCache

from sealane.base.addresses import AddressDenied
from sealane.base.aio import SingleFlight, in_thread
from sealane.base.clock import Clock
from sealane.base.errors import TerminalError, TransientError
from sealane.base.http import client_session
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.address import parse_address
from sealane.sources.git.failures import AUTHENTICATION_FAILED

USERNAME = "x-access-token"
FIELD = "spec.gitAuth.githubApp"
_RENEW_BEFORE = timedelta(minutes=10)
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_LARGEST_ANSWER = 1024**2
_HINTS = {
    401: "check appID and privateKey, and the operator's clock",
    403: "check that the installation is not suspended, and the rate limit",
    404: "check installationID, and that the app is installed",
}


@dataclass(frozen=True, repr=False)
class AppInstallation:
    api: str
    app_id: str
    id: str
    private_key: str

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9]{1,20}", self.id):
            raise _invalid("installationID: must be a number, as in the installation's URL")
        if not re.fullmatch(r"[\w.-]{1,100}", self.app_id):
            raise _invalid("appID: must be the app's id, or its client id")

    @property
    def identity(self) -> bytes:
        """The token's cache key. It includes the private key, because the ids are public."""
        parts = (self.api, self.app_id, self.id, self.private_key)
        return hashlib.sha256(ascii(parts).encode()).digest()


@dataclass(frozen=True, repr=False)
class _Token:
    value: str
    expires: datetime


def api_of(repository: str) -> str:
    address = parse_address(repository)
    if address.scheme not in ("https", "http"):
        raise TerminalError(f"{FIELD}: an app logs in over HTTPS; give an https:// projectRepo")
    if address.host.removeprefix("www.") == "github.com":
        return "https://api.github.com"
    return f"{address.scheme}://{address.url.split('/')[2]}/api/v3"


class GitHubApps:
    def __init__(self, clock: Clock, *, guarded: bool = True) -> None:
        self._clock, self._guarded = clock, guarded
        self._tokens: LRUCache[bytes, _Token] = LRUCache(4096)
        self._flights: SingleFlight[bytes, _Token] = SingleFlight()

    async def token(self, installation: AppInstallation) -> str:
        token = self._tokens.get(installation.identity)
        if not token or token.expires - _RENEW_BEFORE <= self._clock.now():
            token = await self._flights.join(
                installation.identity, lambda: self._fetch(installation)
            )
        return token.value

    def forget(self, installation: AppInstallation) -> None:
        """Drops a cached token that the server rejected before it expired."""
        self._tokens.pop(installation.identity, None)

    async def _fetch(self, installation: AppInstallation) -> _Token:
        jwt = await in_thread(_jwt, installation, int(self._clock.now().timestamp()))
        code, body = await _post(installation, jwt, self._guarded)
        if code not in (200, 201):
            hint = _HINTS.get(code, "check that the repository's host is GitHub, and is up")
            message = f"{FIELD}: {installation.api} answered {code}; {hint}"
            raise TransientError(message, reason=AUTHENTICATION_FAILED)
        token = _parse(body, installation.api)
        self._tokens[installation.identity] = token
        return token


async def _post(installation: AppInstallation, jwt: str, guarded: bool) -> tuple[int, bytes]:
    url = f"{installation.api}/app/installations/{installation.id}/access_tokens"
    headers = {"Authorization": f"Bearer {jwt}", "Accept": "application/vnd.github+json"}
    try:
        async with (
            client_session(timeout=_TIMEOUT, headers=headers, guarded=guarded) as session,
            session.post(url, allow_redirects=False) as response,
        ):
            body = b""
            while chunk := await response.content.read(_LARGEST_ANSWER - len(body)):
                body += chunk
            return response.status, body
    except AddressDenied as error:
        raise SourceUnavailable(f"spec.projectRepo: {error}") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        # The full text of other errors may quote a proxy's password.
        summary = getattr(error, "strerror", None) or type(error).__name__
        cause = error if isinstance(error, aiohttp.ClientOSError) else summary
        raise SourceUnavailable(f"{FIELD}: cannot reach {installation.api}: {cause}") from None


def _parse(body: bytes, api: str) -> _Token:
    try:
        answer = json.loads(body)
        token = _Token(answer["token"], datetime.fromisoformat(answer["expires_at"]))
        if re.fullmatch(r"[!-~]+", token.value) and token.expires.tzinfo:
            return token
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise SourceUnavailable(
        f"{FIELD}: {api} gave no token; check that the repository's host is GitHub"
    )


def _jwt(installation: AppInstallation, now: int) -> str:
    import jwt  # It takes 0.1 s to import, and few installations use an app.
    from cryptography.exceptions import UnsupportedAlgorithm

    # GitHub allows ten minutes at most, and our clock may be a minute off either way.
    claims = {"iat": now - 60, "exp": now + 540, "iss": installation.app_id}
    try:
        return jwt.encode(claims, installation.private_key, algorithm="RS256")
    except (jwt.PyJWTError, UnsupportedAlgorithm, ValueError, TypeError, AttributeError):
        # PyJWT raises AttributeError for a public key.
        raise _invalid(
            "privateKey: must be the RSA key that GitHub made for the app, in PEM"
        ) from None


def _invalid(why: str) -> TransientError:
    # The error is transient, because the value may come from a file, which is not watched.
    return TransientError(f"{FIELD}.{why}", reason=AUTHENTICATION_FAILED)
