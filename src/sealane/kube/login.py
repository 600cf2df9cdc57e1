"""Sources of the Authorization header, each renewing it in its own way."""

import json
import math
import os
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Protocol

from sealane.api.model import Json
from sealane.base import process
from sealane.base.aio import SingleFlight
from sealane.base.errors import SealaneError, TransientError
from sealane.base.redaction import shorten

_RETRY_SECONDS = 10


class LoginFailed(TransientError):
    default_reason = "Unauthorized"


def is_token(value: object) -> bool:
    """Whether it can stand in a header."""
    return isinstance(value, str) and value.isascii() and value.isprintable()


class Login(Protocol):
    async def header(self) -> str:
        """The value to send, or an empty one to send none."""

    def refused(self) -> bool:
        """The server answered 401. Says whether another try may carry a different value."""


class StaticLogin:
    def __init__(self, value: str) -> None:
        self._value = value

    async def header(self) -> str:
        return self._value

    def refused(self) -> bool:
        return False


class RenewingLogin(ABC):
    """A token that is fetched again shortly before it expires, and after a refusal."""

    def __init__(self) -> None:
        self._token, self._renew_at, self._good_until = "", 0.0, 0.0
        self._renewal: SingleFlight[None, None] = SingleFlight()

    @abstractmethod
    async def fetch(self) -> tuple[str, float]:
        """A token, and the seconds that it is good for."""

    async def header(self) -> str:
        if time.monotonic() >= self._renew_at:
            await self._renewal.join(None, self._renew)
        return f"Bearer {self._token}" if self._token else ""

    def refused(self) -> bool:
        self._renew_at = self._good_until = 0.0
        return True

    async def _renew(self) -> None:
        """While its source is down, the old token serves for as long as it is good."""
        try:
            token, lifetime = await self.fetch()
        except SealaneError:
            if time.monotonic() >= self._good_until:
                raise
            self._renew_at = min(time.monotonic() + _RETRY_SECONDS, self._good_until)
            return
        if not is_token(token):
            raise LoginFailed("the token for the API server must be one line of ASCII")
        self._token, now = token, time.monotonic()
        self._renew_at, self._good_until = now + lifetime * 0.8, now + lifetime


class FileLogin(RenewingLogin):
    """A token file, which the kubelet rotates."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    async def fetch(self) -> tuple[str, float]:
        try:
            return self._path.read_text(errors="replace").strip(), 60
        except OSError as error:
            raise LoginFailed(f"cannot read the token in {self._path}: {error.strerror}") from None


class ExecLogin(RenewingLogin):
    """A kubeconfig's credential plugin."""

    def __init__(
        self, plugin: Json, cluster: Json, present: Callable[[bytes, bytes], ssl.SSLContext]
    ) -> None:
        super().__init__()
        self._plugin, self._cluster, self._present = plugin, cluster, present
        self._certificate = ""
        self.tls: ssl.SSLContext | None = None
        """A new one for each certificate, so that no connection with an older one is used again."""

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
        try:
            done = await process.run(argv, env=env, timeout=60, max_stdout=1024 * 1024)
        except TransientError as error:
            hint = plugin.get("installHint") if isinstance(error.__cause__, OSError) else ""
            raise LoginFailed(shorten(f"{error}. {hint}" if hint else error.message, 500)) from None
        if done.code:
            raise LoginFailed(f"the login command {command} failed: {shorten(done.stderr, 500)}")
        try:
            status = json.loads(done.stdout)["status"]
            certificate = status.get("clientCertificateData")
            if certificate and certificate != self._certificate:
                self.tls = self._present(certificate.encode(), status["clientKeyData"].encode())
                self._certificate = certificate
            token = (status.get("token") or "").strip() if certificate else status["token"].strip()
            expiry = status.get("expirationTimestamp")
            end = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
            return token, end - time.time()
        except (ValueError, KeyError, TypeError, AttributeError, OSError):
            raise LoginFailed(f"the login command {command} printed no ExecCredential") from None
