"""Charts from servers. Look-ups and downloads are shared among all whose login can read them."""

import asyncio
import contextlib
import hashlib
import logging
import math
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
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
    NotAChart,
    Outage,
    Unavailable,
    cached_archive,
    choices,
    identify_archive,
)
from sealane.kinds.helm.charts.http import Offer, Server, beside, shown
from sealane.kinds.helm.charts.location import Location
from sealane.kinds.helm.charts.oci import Registry
from sealane.kinds.helm.charts.repository import Index, fetch_index
from sealane.kinds.helm.charts.versions import Wanted
from sealane.sources.cache import Cache

OUTAGE_SECONDS = 3600
_RETRY_SECONDS = 60
_INDEX_MEMORY = 64 * 1024**2
_REMEMBERED = 16_384
_log = logging.getLogger(__name__)

_Key = tuple[Location, Wanted]


@dataclass(frozen=True, repr=False)
class Found:
    chart: Chart
    offer: Offer
    checked: float
    """When the server last said so, or last failed to answer."""
    failing_since: float | None = None

    def due(self, interval: float) -> float:
        failing = self.failing_since is not None
        return self.checked + (min(interval, _RETRY_SECONDS) if failing else interval)


class RemoteCharts:
    def __init__(self, cache: Cache, clock: Clock, env: Mapping[str, str]) -> None:
        self._cache, self._clock, self._env = cache, clock, env
        self._found: LRUCache[_Key, Found] = LRUCache(_REMEMBERED)
        self._by_digest: LRUCache[tuple[Location, str], Found] = LRUCache(_REMEMBERED)
        self._finding: SingleFlight[_Key, Found] = SingleFlight()
        self._indexes: LRUCache[Location, tuple[Index, float]]
        self._indexes = sized_cache(_INDEX_MEMORY, lambda entry: entry[0].size + 4096)
        self._indexing: SingleFlight[Location, tuple[Index, float]] = SingleFlight()
        self._large_fetches = asyncio.Semaphore(8)
        self._served: LRUCache[tuple[URL, str], tuple[str, str]] = LRUCache(_REMEMBERED)

    async def find(self, location: Location, wanted: Wanted, max_age: float) -> Found:
        """An answer that the server gave at most `max_age` seconds ago, unless it is down."""
        if known := self._by_digest.get((location, wanted.digest)):
            return known
        key = location, wanted
        last = None if wanted.digest else self._found.get(key)
        if last and self._clock.monotonic() < last.due(max_age):
            return last
        return await self._finding.join(key, partial(self._refresh, key, last, max_age))

    def forget(self, location: Location, wanted: Wanted, digest: str) -> None:
        """For a chart that proved unusable, so that one published in its place is found."""
        self._found.pop((location, wanted), None)
        self._by_digest.pop((location, digest), None)
        self._distrust_index(location)

    async def signature(self, location: Location, offer: Offer, at: str) -> bytes:
        """Empty if the chart has none."""
        if offer.signature is None:
            return b""
        server = self._server(location, at)
        answer = await server.ask(offer.signature, MAX_METADATA_BYTES)
        return b"" if answer.status == 404 else server.accept(answer).body

    async def _refresh(self, key: _Key, last: Found | None, max_age: float) -> Found:
        location, wanted = key
        server = self._server(location, wanted.at)
        try:
            offer, checked = await self._look_up(server, wanted, max_age)
            if last and offer.digest == last.chart.digest:
                found = Found(last.chart, offer, checked)
            else:
                found = Found(await self._fetch(key, server, offer), offer, checked)
            wanted.check(found.chart.digest, shown(offer.url))
        except Outage as outage:
            now = self._clock.monotonic()
            since = last.failing_since if last and last.failing_since is not None else now
            if last is None or now - since > OUTAGE_SECONDS:
                raise
            _log.warning("staying with %s %s: %s", last.chart.name, last.chart.version, outage)
            found = replace(last, checked=now, failing_since=since)
        except Unavailable:
            self._found.pop(key, None)
            raise
        self._found[key] = self._by_digest[location, found.chart.digest] = found
        return found

    async def _look_up(self, server: Server, wanted: Wanted, max_age: float) -> tuple[Offer, float]:
        location, now = server.location, self._clock.monotonic()
        if isinstance(server, Registry):
            return await _in_registry(server, wanted), now
        if location.kind == "archive":
            return Offer(location.url, "", beside(location.url, ".prov")), now

        def choose(index: Index, fetched: float) -> tuple[Offer, float]:
            version = index.version_with(server, wanted.digest)
            version = version or wanted.among(index.versions(server), location.name)
            offer = index.offer(server, version)
            wanted.check(offer.digest, f"{location.name} {version}")
            return offer, fetched

        repository = replace(location, name="")
        if (known := self._indexes.get(repository)) and now - known[1] < max_age:
            with contextlib.suppress(Unavailable):  # It may have been published since.
                return choose(*known)
        return choose(*await self._indexing.join(repository, partial(self._index, server)))

    async def _index(self, server: Server) -> tuple[Index, float]:
        repository, now = replace(server.location, name=""), self._clock.monotonic()
        known = self._indexes.get(repository)
        async with self._large_fetches:
            index = await fetch_index(server, known[0] if known else None)
        self._indexes[repository] = index, now
        return index, now

    async def _fetch(self, key: _Key, server: Server, offer: Offer) -> Chart:
        """Naming a digest proves no right to it: only reading a URL that served it does."""
        url, digest, body = offer.url, offer.digest, b""
        async with self._cache.hold(f"chart download {url} {digest}") as turn, turn.lock:
            known = self._served.get((url, digest))
            if not known or (await server.ask(url, MAX_CHART_BYTES, method="HEAD")).status != 200:
                body, digest = await self._download(server, url, digest)
                known = await self._keep(server, url, body, digest)
                self._served[url, digest] = known
        return Chart(*known, digest, False, partial(self._open, key, url, digest))

    async def _keep(self, server: Server, url: URL, body: bytes, digest: str) -> tuple[str, str]:
        write = partial(in_thread, partial(Path.write_bytes, data=body))
        async with cached_archive(self._cache, digest, write) as archive:
            try:
                return await in_thread(identify_archive, archive)
            except NotAChart as why:
                raise Unavailable(
                    f"{server.at}.chart: {shown(url)} is not a chart, since {why}; "
                    "publish what `helm package` makes"
                ) from None

    async def _download(self, server: Server, url: URL, promised: str) -> tuple[bytes, str]:
        try:
            async with self._large_fetches:
                body = await server.read(url, MAX_CHART_BYTES)
            digest = await in_thread(lambda: f"sha256:{hashlib.sha256(body).hexdigest()}")
            if promised not in ("", digest):
                raise Unavailable(
                    f"{server.at}.chart: {shown(url)} has the digest {digest}, not "
                    f"{promised[:80]}; publish the chart again"
                )
        except Unavailable as error:
            if not isinstance(error, Outage):
                self._distrust_index(server.location)
            raise
        return body, digest

    @contextlib.asynccontextmanager
    async def _open(self, key: _Key, url: URL, digest: str) -> AsyncIterator[Path]:
        async def again(path: Path) -> None:
            try:
                body, _ = await self._download(self._server(key[0], key[1].at), url, digest)
            except Unavailable as error:
                if not isinstance(error, Outage):
                    self._found.pop(key, None)
                    self._by_digest.pop((key[0], digest), None)
                    self._served.pop((url, digest), None)
                raise
            await in_thread(path.write_bytes, body)

        async with cached_archive(self._cache, digest, again) as archive:
            yield archive

    def _distrust_index(self, location: Location) -> None:
        """The chart may have moved, or been published anew, since the index was read."""
        repository = replace(location, name="")
        if known := self._indexes.get(repository):
            self._indexes[repository] = known[0], -math.inf

    def _server(self, location: Location, at: str) -> Server:
        return (Registry if location.kind == "registry" else Server)(location, self._env, at)


async def _in_registry(registry: Registry, wanted: Wanted) -> Offer:
    location = registry.location
    reference = location.pin or (wanted.text if wanted.exact else "")
    offer = await registry.offer(reference) if reference else None
    if wanted.digest and not (offer and offer.digest == wanted.digest):
        offer = await registry.stored(wanted.digest) or offer
    if offer:
        return offer
    versions = await registry.versions()
    if not location.pin:
        reference = wanted.among(versions, location.name)
        if offer := await registry.offer(reference):
            return offer
    raise Unavailable(
        f"{wanted.at}.chart: {location.name} has no {reference}; it has {choices(versions[::-1])}"
    )
