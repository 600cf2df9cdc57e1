"""Logs in to git as a GitHub App: a signed JWT is traded for a short-lived token."""

import base64
import hashlib
import json
import os
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import aiohttp
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from sealane.base.aio import Recent, SingleFlight, in_thread
from sealane.base.clock import Clock
from sealane.base.errors import TerminalError, TransientError
from sealane.base.proxies import proxy_for
from sealane.sources.git.address import parse_address
from sealane.sources.git.failures import AUTHENTICATION_FAILED, Unavailable

USERNAME = "x-access-token"
FIELD = "spec.gitAuth.githubApp"
_RENEW_BEFORE = timedelta(minutes=10)
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
_LARGEST_ANSWER = 1024**2
_CURES = {
    401: "check appID and privateKey, and the operator's clock",
    403: "check that the installation is not suspended, and the rate limit",
    404: "check installationID, and that the app is installed",
}


@dataclass(frozen=True, repr=False)
class Installation:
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
        """It covers the key, since the ids are public and must not earn another's token."""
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
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tokens: Recent[bytes, _Token] = Recent(4096)
        self._flights: SingleFlight[bytes, _Token] = SingleFlight()

    async def token(self, installation: Installation) -> str:
        token = self._tokens.get(installation.identity)
        if not token or token.expires - _RENEW_BEFORE <= self._clock.now():
            token = await self._flights.join(installation.identity, lambda: self._get(installation))
        return token.value

    def forget(self, installation: Installation) -> None:
        """For a token that the server has refused before its time."""
        self._tokens.drop(installation.identity)

    async def _get(self, installation: Installation) -> _Token:
        jwt = await in_thread(_jwt, installation, int(self._clock.now().timestamp()))
        code, body = await _post(installation, jwt)
        if code not in (200, 201):
            cure = _CURES.get(code, "check that the repository's host is GitHub, and is up")
            message = f"{FIELD}: {installation.api} answered {code}; {cure}"
            raise TransientError(message, reason=AUTHENTICATION_FAILED)
        token = _parse(body, installation.api)
        self._tokens.put(installation.identity, token)
        return token


async def _post(installation: Installation, jwt: str) -> tuple[int, bytes]:
    url = f"{installation.api}/app/installations/{installation.id}/access_tokens"
    headers = {"Authorization": f"Bearer {jwt}", "Accept": "application/vnd.github+json"}
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT, headers=headers) as session,
            session.post(url, allow_redirects=False, proxy=proxy_for(url, os.environ)) as response,
        ):
            body = b""
            while chunk := await response.content.read(_LARGEST_ANSWER - len(body)):
                body += chunk
            return response.status, body
    except (aiohttp.ClientError, TimeoutError) as error:
        # Other errors may quote a proxy's password.
        said = error if isinstance(error, aiohttp.ClientOSError) else type(error).__name__
        raise Unavailable(f"{FIELD}: cannot reach {installation.api}: {said}") from None


def _parse(body: bytes, api: str) -> _Token:
    try:
        answer = json.loads(body)
        token = _Token(answer["token"], datetime.fromisoformat(answer["expires_at"]))
        if re.fullmatch(r"[!-~]+", token.value) and token.expires.tzinfo:
            return token
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise Unavailable(f"{FIELD}: {api} gave no token; check that the repository's host is GitHub")


def _jwt(installation: Installation, now: int) -> str:
    try:
        key = serialization.load_pem_private_key(installation.private_key.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise _invalid("privateKey: must be the RSA key that GitHub made for the app, in PEM")
    # GitHub takes ten minutes at most, and our clock may be a minute off either way.
    claims = {"iat": now - 60, "exp": now + 540, "iss": installation.app_id}
    parts = ({"alg": "RS256", "typ": "JWT"}, claims)
    signed = b".".join(_encode(json.dumps(part).encode()) for part in parts)
    signature = key.sign(signed, padding.PKCS1v15(), hashes.SHA256())
    return (signed + b"." + _encode(signature)).decode()


def _encode(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _invalid(why: str) -> TransientError:
    # Retried, since the value may come from a file, which is not watched.
    return TransientError(f"{FIELD}.{why}", reason=AUTHENTICATION_FAILED)
