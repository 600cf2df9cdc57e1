"""Finds and downloads remote charts. Releases with access to a chart share that work."""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from cachetools import LRUCache
from yarl import URL

from sealane.base.aio import SingleFlight, in_thread
from sealane.base.cache import sized_cache
from sealane.base.clock import Clock
from sealane.kinds.helm.charts.chart import (
    MAX_CHART_BYTES,
    MAX_METADATA_BYTES,
    Chart,
    ChartError,
    ChartOutage,
    NotAChart,
    cached_archive,
    choices,
    identify_archive,
    sha256,
)
from sealane.kinds.helm.charts.http import ChartRef, ChartServer, append_to_path, display_url
from sealane.kinds.helm.charts.location import Location
from sealane.kinds.helm.charts.oci import Manifests, OciRegistry
from sealane.kinds.helm.charts.repository import RepoIndex, fetch_index
from sealane.kinds.helm.charts.versions import VersionQuery
from sealane.sources.cache import DiskCache

OUTAGE_SECONDS = 3600
_RETRY_SECONDS = 60
_INDEX_MEMORY = 64 * 1024**2
_CACHE_ENTRIES = 16_384
_log = logging.getLogger(__name__)


_Key = tuple[Location, VersionQuery]
_Servers = Callable[[Location], ChartServer]


@dataclass(frozen=True, repr=False)
class CachedChart:
    chart: Chart
    ref: ChartRef
    checked: float
    """When the server last confirmed it, or last failed to answer."""
    failing_since: float | None = None

    def due(self, interval: float) -> float:
        failing = self.failing_since is not None
        return self.checked + (min(interval, _RETRY_SECONDS) if failing else interval)


class RemoteCharts:
    def __init__(
        self, cache: DiskCache, clock: Clock, env: Mapping[str, str], *, guarded: bool
    ) -> None:
        self._cache, self._clock, self._env, self._guarded = cache, clock, env, guarded
        self._by_query: LRUCache[_Key, CachedChart] = LRUCache(_CACHE_ENTRIES)
        self._by_digest: LRUCache[tuple[Location, str], CachedChart] = LRUCache(_CACHE_ENTRIES)
        self._lookups: SingleFlight[_Key, CachedChart] = SingleFlight()
        self._indexes: LRUCache[Location, tuple[RepoIndex, float]]
        self._indexes = sized_cache(_INDEX_MEMORY, lambda entry: entry[0].size + 4096)
        self._index_fetches: SingleFlight[Location, tuple[RepoIndex, float]] = SingleFlight()
        self._manifests: Manifests = LRUCache(_CACHE_ENTRIES)
        self._large_fetches = asyncio.Semaphore(8)
        self._downloaded: LRUCache[tuple[URL, str], tuple[str, str]] = LRUCache(_CACHE_ENTRIES)

    async def find(self, location: Location, query: VersionQuery, max_age: float) -> CachedChart:
        """Return a result that is at most `max_age` seconds old, unless the server is down."""
        if cached := self._by_digest.get((location, query.digest)):
            return cached
        key = location, query
        last = None if query.digest else self._by_query.get(key)
        if last and self._clock.monotonic() < last.due(max_age):
            return last
        return await self._lookups.join(key, partial(self._refresh, key, last, max_age))

    def forget(self, location: Location, query: VersionQuery, digest: str) -> None:
        """Drop a chart that proved unusable, so that a republished one is found."""
        self._by_query.pop((location, query), None)
        self._by_digest.pop((location, digest), None)
        self._expire_index(location)

    async def signature(self, ref: ChartRef, spec_path: str) -> bytes:
        """Download the chart's `.prov` file. Empty if it has none."""
        if ref.signature is None:
            return b""
        server = self._server(ref.location, spec_path)
        response = await server.request(ref.signature, MAX_METADATA_BYTES)
        return b"" if response.status == 404 else server.check_status(response).body

    async def _refresh(self, key: _Key, last: CachedChart | None, max_age: float) -> CachedChart:
        location, query = key
        # One client for each server, so that a registry's token also serves the download.
        servers = lru_cache(partial(self._server, spec_path=query.spec_path))
        try:
            ref, checked = await self._look_up(servers, key, max_age)
            if last and ref.digest == last.chart.digest:
                found = CachedChart(last.chart, ref, checked)
            else:
                found = CachedChart(
                    await self._fetch(key, servers(ref.location), ref), ref, checked
                )
            query.check(found.chart.digest, f"{found.chart.name} {found.chart.version}")
        except ChartOutage as outage:
            now = self._clock.monotonic()
            since = last.failing_since if last and last.failing_since is not None else now
            if last is None or now - since > OUTAGE_SECONDS:
                raise
            _log.warning("still using %s %s: %s", last.chart.name, last.chart.version, outage)
            found = replace(last, checked=now, failing_since=since)
        except ChartError:
            self._by_query.pop(key, None)
            raise
        self._by_query[key] = self._by_digest[location, found.chart.digest] = found
        return found

    async def _look_up(
        self, servers: _Servers, key: _Key, max_age: float
    ) -> tuple[ChartRef, float]:
        location, query = key
        server, now = servers(location), self._clock.monotonic()
        if location.kind == "registry":
            return await self._in_registry(server, query), now
        if location.kind == "archive":
            return ChartRef(location, location.url, "", append_to_path(location.url, ".prov")), now

        async def choose(index: RepoIndex, fetched: float) -> tuple[ChartRef, float]:
            version = index.version_with(server, query.digest)
            version = version or query.choose_in_index(index.versions(server), location.name)
            ref = index.ref(server, version)
            if isinstance(ref, Location):
                ref = await self._in_registry(servers(ref), query)
            return ref, fetched

        repository = replace(location, name="")
        if (cached := self._indexes.get(repository)) and now - cached[1] < max_age:
            with contextlib.suppress(ChartError):  # A newer index may have it.
                ref, fetched = await choose(*cached)
                query.check(ref.digest, location.name)
                return ref, fetched
        fresh = await self._index_fetches.join(repository, partial(self._index, server))
        return await choose(*fresh)

    async def _in_registry(self, registry: ChartServer, query: VersionQuery) -> ChartRef:
        assert isinstance(registry, OciRegistry)
        location = registry.location
        reference = location.pin or query.tag
        ref = await registry.find(reference, self._manifests) if reference else None
        if query.digest and not (ref and ref.digest == query.digest):
            ref = await registry.find_blob(query.digest) or ref
        if ref is None:
            versions = await registry.versions()
            if not location.pin:
                reference = query.choose_tag(versions, location.name)
                ref = await registry.find(reference, self._manifests)
            if ref is None:
                raise ChartError(
                    f"{query.spec_path}.chart: {location.name} has no {reference}; "
                    f"it has {choices(versions[::-1])}"
                )
        query.check(ref.digest, f"{location.name} {reference}")
        return ref

    async def _index(self, server: ChartServer) -> tuple[RepoIndex, float]:
        repository, now = replace(server.location, name=""), self._clock.monotonic()
        cached = self._indexes.get(repository)
        async with self._large_fetches:
            index = await fetch_index(server, cached[0] if cached else None)
        self._indexes[repository] = index, now
        return index, now

    async def _fetch(self, key: _Key, server: ChartServer, ref: ChartRef) -> Chart:
        """Download a chart. Reuse a download only if these credentials can read the same URL."""
        url, digest = ref.url, key[1].digest or ref.digest
        async with self._cache.hold(f"chart download {url} {digest}") as entry, entry.lock:
            cached = self._downloaded.get((url, digest))
            head = cached and await server.request(url, MAX_CHART_BYTES, method="HEAD")
            if not (cached and head and head.status == 200):
                # Like Helm, take the archive that is there when an index's digest is stale.
                expected = ref.digest if ref.location.kind == "registry" else ""
                body, digest = await self._download(key, server, url, expected)
                write = partial(in_thread, partial(Path.write_bytes, data=body))
                async with cached_archive(self._cache, digest, write) as archive:
                    try:
                        cached = await in_thread(identify_archive, archive)
                    except NotAChart as cause:
                        hint = "publish what `helm package` makes"
                        message = f"{display_url(url)} is not a chart, since {cause}; {hint}"
                        raise server.error(message) from None
                self._downloaded[url, digest] = cached
        return Chart(*cached, digest, False, partial(self._open, key, ref, digest))

    async def _download(
        self, key: _Key, server: ChartServer, url: URL, expected: str
    ) -> tuple[bytes, str]:
        try:
            async with self._large_fetches:
                body = await server.read(url, MAX_CHART_BYTES)
            digest = await in_thread(sha256, body)
            if expected not in ("", digest):
                raise server.error(
                    f"{display_url(url)} has the digest {digest}, not "
                    f"{expected[:80]}; publish the chart again"
                )
        except ChartError as error:
            if not isinstance(error, ChartOutage):
                self._expire_index(key[0])
            raise
        return body, digest

    @contextlib.asynccontextmanager
    async def _open(self, key: _Key, ref: ChartRef, digest: str) -> AsyncIterator[Path]:
        async def download_again(path: Path) -> None:
            server = self._server(ref.location, key[1].spec_path)
            try:
                body, _ = await self._download(key, server, ref.url, digest)
            except ChartError as error:
                if not isinstance(error, ChartOutage):
                    self.forget(*key, digest)
                    self._downloaded.pop((ref.url, digest), None)
                raise
            await in_thread(path.write_bytes, body)

        async with cached_archive(self._cache, digest, download_again) as archive:
            yield archive

    def _expire_index(self, location: Location) -> None:
        """Force a new read of the index, because the chart may have moved or been republished."""
        repository = replace(location, name="")
        if cached := self._indexes.get(repository):
            self._indexes[repository] = cached[0], -math.inf

    def _server(self, location: Location, spec_path: str) -> ChartServer:
        server = OciRegistry if location.kind == "registry" else ChartServer
        return server(location, self._env, spec_path, guarded=self._guarded)
