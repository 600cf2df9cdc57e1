"""Runs Helm to verify a chart, fetch its dependencies and package it, before a run."""

import base64
import contextlib
import hashlib
import json
import re
import tarfile
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.base import process
from sealane.base.aio import SingleFlight, in_thread
from sealane.base.files import write_private
from sealane.base.guard_proxy import guard_proxy
from sealane.base.http import proxy_for
from sealane.kinds.helm.charts.chart import Chart, ChartError
from sealane.kinds.helm.charts.location import ChartAuth
from sealane.kube import yaml
from sealane.sources.cache import DiskCache
from sealane.tools.toolbox import Toolbox

_SECONDS = 300
_INHERITED = re.compile(r"PATH|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)")
_SUBCHART = re.compile(r"([^/]+(?:/charts/[^/]+)+)/Chart\.yaml")
_ARMOR = re.compile(rb"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END", re.DOTALL)


@dataclass(frozen=True, repr=False)
class DependencyAccess:
    """The settings and credentials that Helm may use to fetch a chart's dependencies."""

    ca: bytes
    plain_http: bool
    repositories: Sequence[Json]
    registries: Mapping[str, tuple[str, str]]

    @property
    def identity(self) -> str:
        return hashlib.sha256(repr(vars(self)).encode()).hexdigest()


class ChartTools:
    def __init__(
        self, toolbox: Toolbox, cache: DiskCache, env: Mapping[str, str], *, guarded: bool
    ) -> None:
        self._toolbox, self._cache, self._guarded = toolbox, cache, guarded
        self._env = {name: value for name, value in env.items() if _INHERITED.fullmatch(name)}
        self._verified: LRUCache[tuple[str, bytes], bool] = LRUCache(16_384)
        self._verifying: SingleFlight[object, None] = SingleFlight()

    async def verify(
        self,
        chart: Chart,
        keyring: bytes,
        signature: Callable[[], Awaitable[bytes]],
        origin: object,
        spec_path: str,
    ) -> None:
        """Check a chart's signature once. `origin` identifies where `signature` reads from."""
        key = chart.digest, hashlib.sha256(keyring).digest()
        what = f"{spec_path}.verify: {chart.name} {chart.version}"

        async def check() -> None:
            if not (signed := await signature()):
                raise ChartError(f"{what} has no .prov file; publish it with `helm package --sign`")
            async with self._cache.scratch() as scratch, chart.open() as archive:
                # The signature covers the file name that `helm package` chose.
                named = scratch / f"{chart.name}-{chart.version}.tgz"[-240:]
                named.symlink_to(archive)
                write_private(Path(f"{named}.prov"), signed)
                write_private(scratch / "keyring", _dearmor(keyring))
                cause = await self._helm(scratch, "verify", "--keyring=keyring", named)
            if cause:
                raise ChartError(f"{what} fails its signature check: {cause}; check the keyring")

        if not self._verified.get(key):
            await self._verifying.join((key, origin, spec_path), check)
            self._verified[key] = True

    async def fetch(self, scratch: Path, chart: Path, flags: Sequence[str], spec_path: str) -> None:
        """Fetch a chart's dependencies, with the flags from `write_helm_config`."""
        locked = any((chart / name).exists() for name in ("Chart.lock", "requirements.lock"))
        verb = "build" if locked else "update"
        arguments: process.Argv = ["dependency", verb, *flags, chart]
        if self._guarded:
            async with guard_proxy(lambda url: proxy_for(url, self._env)) as proxy:
                cause = await self._helm(scratch, *arguments, proxy=proxy.url)
            if cause and proxy.denied:
                raise ChartError(
                    f"{spec_path}.dependencyUpdate: a dependency's host {proxy.denied}"
                )
            cause += f" ({proxy.failure})" if cause and proxy.failure else ""
        else:
            cause = await self._helm(scratch, *arguments)
        if cause:
            raise ChartError(
                f"{spec_path}.dependencyUpdate: {cause}; check the chart's dependencies"
            )

    async def package(self, scratch: Path, chart: Path, spec_path: str) -> Path:
        if cause := await self._helm(scratch, "package", "--destination=package", chart):
            raise ChartError(f"{spec_path}.chart: {cause}; correct the chart")
        return await in_thread(_separate_subcharts, next((scratch / "package").iterdir()))

    async def _helm(self, scratch: Path, *arguments: str | Path, proxy: str = "") -> str:
        """Run Helm. Return the cause of its failure, or an empty string."""
        env = self._env | {"HOME": str(scratch)}
        if proxy:
            env |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "", "no_proxy": ""}
        done = await process.run(
            [await self._toolbox.path("helm"), *arguments],
            env=env,
            timeout=_SECONDS,
            cwd=scratch,
        )
        if not done.code:
            return ""
        cause = " ".join(done.stderr.rpartition("Error: ")[2].split())
        cause = cause.replace(f"{scratch}/source/", "").replace(f"{scratch}/", "")
        return cause.rstrip(".") or f"helm ended with code {done.code}"


def _separate_subcharts(archive: Path) -> Path:
    """Repack an archive so that subcharts of the same name get separate directories.

    Helm packs them into one directory, and then loads only one. Each starts with its Chart.yaml,
    and Helm ignores the directory's name.
    """
    repacked, seen = archive.with_suffix(".apart"), Counter[str]()
    with tarfile.open(archive) as packed:
        if len(set(names := packed.getnames())) == len(names):
            return archive
        with tarfile.open(repacked, "w:gz") as tar:
            for member in packed.getmembers():
                if subchart := _SUBCHART.fullmatch(member.name):
                    seen[subchart[1]] += 1
                parts = member.name.split("/")
                counts = (seen["/".join(parts[: end + 1])] for end in range(len(parts)))
                named = (f"{p}~{n}" if n > 1 else p for p, n in zip(parts, counts, strict=True))
                renamed = tarfile.TarInfo("/".join(named))
                renamed.size = member.size
                tar.addfile(renamed, packed.extractfile(member))
    return repacked


def write_helm_config(scratch: Path, urls: Sequence[str], access: DependencyAccess) -> list[str]:
    """Write a Helm config with only the repositories in use, since Helm reads all their indexes."""
    flags = ["--repository-config=repositories.yaml", "--registry-config=registries.json"]
    flags += ["--plain-http"] if access.plain_http else []
    ca = {"caFile": str(scratch / "ca.crt")} if access.ca else {}
    if ca:
        write_private(scratch / "ca.crt", access.ca)
        flags.append("--ca-file=ca.crt")
    entries = {}
    for number, url in enumerate(url.rstrip("/") for url in urls):
        alias = url.removeprefix("@").removeprefix("alias:")
        for entry in access.repositories:
            if alias == entry.get("name") or url == str(entry.get("url")).rstrip("/"):
                entries[entry.get("name")] = {**ca, **{k: v for k, v in entry.items() if v}}
                break
        else:
            if url.startswith(("http://", "https://")):
                entries[url] = {**ca, "name": f"sealane-{number}", "url": url}
    auths = {host: {"auth": ChartAuth(*pair).basic[6:]} for host, pair in access.registries.items()}
    write_private(scratch / "repositories.yaml", yaml.dump({"repositories": [*entries.values()]}))
    write_private(scratch / "registries.json", json.dumps({"auths": auths}))
    return flags


def _dearmor(keyring: bytes) -> bytes:
    """Convert ASCII-armored keys to the binary form that Helm reads."""
    blocks = (re.sub(rb"(?m)^\s*(=|.*:).*$", b"", block) for block in _ARMOR.findall(keyring))
    with contextlib.suppress(ValueError):
        return b"".join(map(base64.b64decode, blocks)) or keyring
    return keyring
