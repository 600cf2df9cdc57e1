"""Authentication to an API server: fixed credentials, token files and exec plugins."""

import contextlib
import itertools
import json
import math
import os
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TextIO

from sealane.api.model import Json
from sealane.base import process
from sealane.base.aio import SingleFlight
from sealane.base.errors import Outage, SealaneError, TransientError
from sealane.base.redaction import MASK, Redactor, shorten

_RETRY_SECONDS = 10
_PLUGIN_SECONDS = 60
_SIGN_IN_SECONDS = 600
"""How long a plugin may take on a terminal, where a person may have to sign in."""
_SECRET_NAME = re.compile("secret|token|passw|key", re.IGNORECASE)
# A JWT, and the tokens of EKS and Google.
_TOKEN = re.compile(r"\b(eyJ|k8s-aws-v1\.|ya29\.)[-\w.]{16,}")


class AuthFailed(TransientError):
    default_reason = "Unauthorized"
    outage = Outage.CERTAIN


def is_token(value: object) -> bool:
    """Whether the value is safe to send in an HTTP header."""
    return isinstance(value, str) and value.isascii() and value.isprintable()


class StaticAuth:
    """A fixed Authorization header. An empty one is not sent."""

    def __init__(self, value: str) -> None:
        self._value = value

    async def header(self) -> str:
        return self._value

    def refused(self) -> bool:
        return False


class RenewingAuth(ABC):
    """A token that is fetched again shortly before it expires, and after a 401."""

    def __init__(self) -> None:
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0
        self._renewal: SingleFlight[None, None] = SingleFlight()

    @abstractmethod
    async def fetch(self) -> tuple[str, float]:
        """Returns a token and its lifetime in seconds."""

    async def header(self) -> str:
        if time.monotonic() >= self._renew_at:
            await self._renewal.join(None, self._renew)
        return f"Bearer {self._token}" if self._token else ""

    def refused(self) -> bool:
        """Handles a 401 response. Returns whether a retry could send different credentials."""
        self._renew_at = self._expires_at = 0.0
        return True

    async def _renew(self) -> None:
        """Fetches a new token. If that fails, the old one is used until it expires."""
        try:
            token, lifetime = await self.fetch()
        except SealaneError:
            if time.monotonic() >= self._expires_at:
                raise
            self._renew_at = min(time.monotonic() + _RETRY_SECONDS, self._expires_at)
            return
        if not is_token(token):
            raise AuthFailed("the token for the API server must be one line of ASCII")
        self._token, now = token, time.monotonic()
        self._renew_at, self._expires_at = now + lifetime * 0.8, now + lifetime


Auth = StaticAuth | RenewingAuth


class TokenFileAuth(RenewingAuth):
    """A token file, which the kubelet rotates."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    async def fetch(self) -> tuple[str, float]:
        try:
            return self._path.read_text("utf-8").strip(), 60
        except UnicodeDecodeError:
            raise AuthFailed(f"the token in {self._path} is not UTF-8 text") from None
        except OSError as error:
            raise AuthFailed(f"cannot read the token in {self._path}: {error.strerror}") from None


class ExecAuth(RenewingAuth):
    """A kubeconfig's credential plugin."""

    def __init__(
        self, plugin: Json, cluster: Json, make_tls: Callable[[bytes, bytes], ssl.SSLContext]
    ) -> None:
        super().__init__()
        self._plugin, self._cluster, self._make_tls = plugin, cluster, make_tls
        self.terminal: TextIO | None = None
        """Where the plugin's stderr is shown as it arrives, since it may be a sign-in prompt."""
        self.certificate = self.key = b""
        """The client certificate that the plugin gave, if any."""
        self.tls: ssl.SSLContext | None = None
        """Replaced with each new certificate, so that connections with the old are not reused."""

    async def fetch(self) -> tuple[str, float]:
        plugin, command = self._plugin, str(self._plugin.get("command"))
        spec: Json = {"interactive": False}
        if plugin.get("provideClusterInfo"):
            spec["cluster"] = self._cluster
        request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
        env = {
            **os.environ,
            **{each["name"]: str(each["value"]) for each in plugin.get("env") or []},
            "KUBERNETES_EXEC_INFO": json.dumps(request),
        }
        argv = [command, *map(str, plugin.get("args") or [])]
        timeout = _SIGN_IN_SECONDS if self.terminal else _PLUGIN_SECONDS
        try:
            done = await process.run(
                argv, env=env, timeout=timeout, max_stdout=1024 * 1024, on_stderr=self._show
            )
        except process.TimedOut as error:
            raise self._failure(f"the login command {error}", error.stderr, argv) from None
        except TransientError as error:
            hint = plugin.get("installHint") if isinstance(error.__cause__, OSError) else ""
            raise AuthFailed(shorten(f"{error}. {hint}" if hint else error.message, 500)) from None
        if done.code:
            raise self._failure(f"the login command {command} failed", done.stderr, argv)
        try:
            status = json.loads(done.stdout)["status"]
            certificate = (status.get("clientCertificateData") or "").encode()
            if certificate and certificate != self.certificate:
                key = status["clientKeyData"].encode()
                self.tls = self._make_tls(certificate, key)
                self.certificate, self.key = certificate, key
            token = (status.get("token") or "").strip() if certificate else status["token"].strip()
            expiry = status.get("expirationTimestamp")
            end = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
            return token, end - time.time()
        except (ValueError, KeyError, TypeError, AttributeError, OSError):
            raise AuthFailed(f"the login command {command} printed no ExecCredential") from None

    def _show(self, output: bytes) -> None:
        if self.terminal:
            with contextlib.suppress(OSError):  # The terminal may have been closed.
                print(output.decode(errors="replace"), end="", file=self.terminal, flush=True)

    def _failure(self, what: str, stderr: str, argv: list[str]) -> AuthFailed:
        """Quotes the end of stderr, without the secrets that the plugin was given or gives."""
        redactor = Redactor()
        redactor.add(self._token, self.key.decode())
        redactor.add(*(str(each["value"]) for each in self._plugin.get("env") or []))
        flags = [(a, b) for a, b in itertools.pairwise(argv) if a.startswith("-") and "=" not in a]
        flags += [argument.partition("=")[::2] for argument in argv]
        named = [*flags, *os.environ.items()]
        redactor.add(*(value for name, value in named if _SECRET_NAME.search(name)))
        said = shorten(_TOKEN.sub(MASK, redactor.redact(stderr)), 500)
        return AuthFailed(f"{what}: {said}" if said else what)
