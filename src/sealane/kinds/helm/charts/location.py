"""Resolves a chart's location and credentials from the spec and the Secrets that it refers to."""

import base64
import contextlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from yarl import URL

from sealane.api.model import Json
from sealane.api.provider import HelmReleaseSettings
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.clusters.options import untrusted
from sealane.kinds.helm.charts.chart import ChartError, choices, read_start
from sealane.kinds.helm.model import Release, RepositoryOpts
from sealane.kube import yaml
from sealane.kube.resources import SECRETS
from sealane.runtime.reader import Reader

_MAX_FILE_BYTES = 16 * 1024**2
_SECRET_KEYS = ("username", "password", "ca.crt", "tls.crt", "tls.key")
_REFERENCE = re.compile(
    r"([a-z0-9][\w.-]*(?:/[a-z0-9][\w.-]*)*)(?::([\w.+-]{1,128}))?(?:@(sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_DOCKER_HUB = ("registry-1.docker.io", "index.docker.io", "docker.io")

Logins = tuple[tuple[str, tuple[str, str]], ...]
"""Each registry's host, with its user and password."""


@dataclass(frozen=True, repr=False)
class ChartAuth:
    username: str = ""
    password: str = ""
    ca: bytes = b""
    cert: bytes = b""
    key: bytes = b""

    @property
    def basic(self) -> str:
        """The value of the `Authorization` header. Empty without a user or a password."""
        pair = f"{self.username}:{self.password}".encode(errors="surrogateescape")
        return f"Basic {base64.b64encode(pair).decode()}" if pair != b":" else ""


@dataclass(frozen=True, repr=False)
class Location:
    """A cache key. It includes the credentials, so an entry serves only those who have them."""

    kind: Literal["repository", "registry", "archive"]
    url: URL
    """The URL of the repository, the registry or the archive."""
    name: str = ""
    """The chart's name in a repository, or its path in a registry."""
    pin: str = ""
    """The tag or digest that an `oci://` URL ends in."""
    auth: ChartAuth = ChartAuth()
    plain_http: bool = False
    """Whether the registries that a repository's index points to are reached without TLS."""
    logins: Logins = ()
    """The stored logins that those registries may get."""
    from_index: bool = False
    """An index named this registry, so the spec's credentials are not meant for it."""


def in_registry(
    url: URL, chart: str, auth: ChartAuth, plain_http: bool, logins: Logins
) -> Location | None:
    """Locate a chart under an `oci://` URL. None if the two make no valid reference."""
    reference = _REFERENCE.fullmatch(f"{url.path.strip('/')}/{chart}".strip("/"))
    if not reference or not url.raw_host:
        return None
    host = url.with_user(None).raw_authority
    hosts = _DOCKER_HUB if host in _DOCKER_HUB else (host,)
    if not auth.basic:
        stored = dict(logins)
        username, password = next((stored[h] for h in hosts if h in stored), ("", ""))
        auth = replace(auth, username=username, password=password)
    name, tag, digest = reference.groups("")
    scheme = "http" if plain_http else "https"
    return Location("registry", URL(f"{scheme}://{hosts[0]}"), name, digest or tag, auth)


def is_remote(release: Release) -> bool:
    return bool(release.repository_opts.repo) or "://" in release.chart


@dataclass(frozen=True, repr=False)
class Locator:
    """Reads where one release's chart is, and the credentials and keys that go with it."""

    reader: Reader
    release: Release
    settings: HelmReleaseSettings
    spec_path: str
    trust_authors: bool

    async def locate(self) -> Location:
        chart, repo = self.release.chart, self.release.repository_opts.repo
        auth, field = await self.auth(), f"{self.spec_path}.repositoryOpts.repo"
        if "://" in chart:
            repo, chart, field = chart, "", f"{self.spec_path}.chart"
        elif "://" not in repo:
            alias, _, chart = (f"{repo}/{chart}" if repo else chart).partition("/")
            repo, auth = await self._alias(alias if chart else "", auth)
        url = self._url(repo, field)
        if url.user or url.password:
            self.reader.redactor.add(url.password or "")
            if not auth.basic:
                auth = replace(auth, username=url.user or "", password=url.password or "")
            url = url.with_user(None)
        if url.scheme == "oci":
            location = await self._in_registry(url, chart, auth)
        elif chart:
            location = await self._in_repository(url, chart, auth)
        else:
            location = Location("archive", url, auth=auth)
        self.reader.redactor.add(location.auth.password, location.auth.basic[6:])
        return location

    async def auth(self) -> ChartAuth:
        """Read the credentials and certificates. The Secret's keys win over the spec's fields."""
        opts, field = self.release.repository_opts, f"{self.spec_path}.repositoryOpts"
        files = {"caFile": opts.ca_file, "certFile": opts.cert_file, "keyFile": opts.key_file}
        hint = f"put it in the Secret of {field}.secretRef"
        ca, cert, key = [await self._disk_file(p, f"{field}.{n}", hint) for n, p in files.items()]
        data = await self._secret(opts, f"{field}.secretRef")
        auth = ChartAuth(
            data.get("username", opts.username).rstrip("\r\n"),
            data.get("password", opts.password).rstrip("\r\n"),
            _bytes(data.get("ca.crt", "")) or ca,
            _bytes(data.get("tls.crt", "")) or cert,
            _bytes(data.get("tls.key", "")) or key,
        )
        if bool(auth.cert) != bool(auth.key):
            raise TerminalError(f"{field}: give a client certificate and its key, or neither")
        return auth

    async def keyring(self) -> bytes:
        """Return the public keys that must have signed the chart. Empty only if `verify` is off."""
        release, spec_path = self.release, self.spec_path
        if not release.verify:
            return b""
        if ref := release.keyring_from:
            keys = _bytes(
                await self.reader.value(SECRETS, ref.name, ref.key, f"{spec_path}.keyringFrom")
            )
        else:
            keys = await self._disk_file(
                release.keyring, f"{spec_path}.keyring", f"use {spec_path}.keyringFrom"
            )
        if not keys:
            raise TerminalError(
                f"{spec_path}.verify: needs public keys; give them in {spec_path}.keyringFrom"
            )
        return keys

    async def repositories(self) -> list[Json]:
        """Return the entries of Helm's repositories file."""
        field = "provider.helmReleaseSettings.repositoryConfigPath"
        data = await _read(self.settings.repository_config_path or "", field)
        try:
            entries = (yaml.load(data) or {}).get("repositories") or []
            self.reader.redactor.add(*(str(entry.get("password") or "") for entry in entries))
        except (yaml.YamlError, AttributeError, TypeError):
            raise ChartError(f"{field}: is not a file that `helm repo add` wrote") from None
        return list(entries)

    async def registries(self) -> dict[str, tuple[str, str]]:
        """Return the user and password of each host in Helm's registry config file."""
        field = "provider.helmReleaseSettings.registryConfigPath"
        data = await _read(self.settings.registry_config_path or "", field)
        try:
            entries = (json.loads(data or b"{}").get("auths") or {}).items()
            credentials = {
                name.split("://")[-1].split("/")[0]: _pair(each) for name, each in entries
            }
        except (ValueError, AttributeError, TypeError):
            raise ChartError(f"{field}: is not a file that `helm registry login` wrote") from None
        self.reader.redactor.add(*(password for _, password in credentials.values()))
        return credentials

    async def _secret(self, opts: RepositoryOpts, field: str) -> dict[str, str]:
        if not opts.secret_ref:
            return {}
        data = await self.reader.read_all(SECRETS, opts.secret_ref.name, field)
        if not data.keys() & set(_SECRET_KEYS):
            raise TerminalError(
                f"{field}: Secret {opts.secret_ref.name} has none of {', '.join(_SECRET_KEYS)}"
            )
        return dict(data)

    async def _disk_file(self, path: str, field: str, hint: str) -> bytes:
        if path and not self.trust_authors:
            raise untrusted(f"{field}: reads the operator's disk", hint)
        return await _read(path, field)

    def _url(self, text: str, field: str) -> URL:
        try:
            url = URL(text)
        except ValueError:
            url = URL()
        if url.scheme == "file" and not self.trust_authors:
            raise untrusted(
                f"{field}: a file:// URL reads the operator's disk", "use spec.sourceRef"
            )
        if url.scheme == "file" and not url.raw_host and "\0" not in url.path:
            return url
        if url.scheme not in ("http", "https", "oci") or not url.raw_host:
            raise TerminalError(f"{field}: give an https://, http://, oci:// or file:/// URL")
        return url

    async def _alias(self, alias: str, given: ChartAuth) -> tuple[str, ChartAuth]:
        spec_path, field = self.spec_path, "provider.helmReleaseSettings.repositoryConfigPath"
        if not alias or not self.settings.repository_config_path:
            raise TerminalError(
                f"{spec_path}.chart: say where {self.release.chart[:80]!r} is, with a URL in "
                f"{spec_path}.repositoryOpts.repo, or with spec.sourceRef"
            )
        if not self.trust_authors:
            raise untrusted(
                f"{spec_path}.chart: an alias reads the operator's disk", "give its URL"
            )
        entries = {str(entry.get("name")): entry for entry in await self.repositories()}
        if (entry := entries.get(alias)) is None:
            raise ChartError(
                f"{spec_path}.chart: {field} has no repository {alias[:80]}; "
                f"it has {choices(sorted(entries))}"
            )
        names = ("url", "username", "password", "caFile", "certFile", "keyFile")
        url, username, password, *paths = (str(entry.get(name) or "") for name in names)
        ca, cert, key = [await _read(path, field) for path in paths]
        auth = given if given.basic else replace(given, username=username, password=password)
        return url, replace(auth, ca=given.ca or ca, cert=given.cert or cert, key=given.key or key)

    async def _in_registry(self, url: URL, chart: str, auth: ChartAuth) -> Location:
        logins = () if auth.basic else await self._logins()
        plain_http = self.release.repository_opts.plain_http
        if location := in_registry(url, chart, auth, plain_http, logins):
            return location
        raise TerminalError(
            f"{self.spec_path}.chart: write it like oci://host/path/chart, in lower case"
        )

    async def _in_repository(self, url: URL, chart: str, auth: ChartAuth) -> Location:
        logins: Logins = ()
        with contextlib.suppress(ChartError):  # Most indexes point to no registry.
            logins = await self._logins()
        plain_http = self.release.repository_opts.plain_http
        return Location("repository", url, chart, auth=auth, plain_http=plain_http, logins=logins)

    async def _logins(self) -> Logins:
        return tuple((await self.registries()).items()) if self.trust_authors else ()


def _pair(entry: Any) -> tuple[str, str]:
    username, _, password = base64.b64decode(entry.get("auth") or "").decode().partition(":")
    return username or str(entry.get("username", "")), password or str(entry.get("password", ""))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


async def _read(path: str, field: str) -> bytes:
    try:
        return await in_thread(read_start, Path(path), _MAX_FILE_BYTES) if path else b""
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ChartError(f"{field}: cannot read {path[:200]}: {cause}; check the path") from None
