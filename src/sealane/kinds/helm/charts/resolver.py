"""Turns a release's `chart`, `version` and `repositoryOpts` into a chart on disk."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from sealane.base.clock import Clock
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.clusters.options import Options
from sealane.kinds.helm.charts import source
from sealane.kinds.helm.charts.chart import Chart, Outage, Unavailable
from sealane.kinds.helm.charts.location import Locator, is_remote
from sealane.kinds.helm.charts.packaging import Access, ChartTools
from sealane.kinds.helm.charts.remote import RemoteCharts
from sealane.kinds.helm.charts.versions import Wanted, check_version
from sealane.kinds.helm.model import Release
from sealane.runtime.reader import Reader
from sealane.sources.cache import Cache
from sealane.sources.snapshot import Snapshot, clean_path
from sealane.tools.toolbox import Toolbox

__all__ = ["Chart", "Charts"]

_SHORTEST_INTERVAL = 1.0


class Charts:
    """A call that finds nothing new starts no process and makes no request."""

    def __init__(
        self,
        toolbox: Toolbox,
        cache: Cache,
        clock: Clock,
        env: Mapping[str, str],
        *,
        trust_authors: bool,
    ) -> None:
        self._clock, self._trust_authors = clock, trust_authors
        self._tools = ChartTools(toolbox, cache, env)
        self._remote = RemoteCharts(cache, clock, env)
        self._local = source.SourceCharts(cache, self._tools)

    async def resolve(
        self,
        reader: Reader,
        release: Release,
        snapshot: Snapshot | None,
        options: Options,
        at: str,
        *,
        bypass_cache: bool,
    ) -> Chart:
        """`at` is the field that holds `release`. `bypass_cache` resolves a range again now."""
        if not release.chart:
            raise TerminalError(f"{at}.chart: give a chart's name, URL or path")
        locator = Locator(reader, release, options, at, trust_authors=self._trust_authors)
        if snapshot and not is_remote(release):
            chart = await self._in_source(locator, release, snapshot, at)
        else:
            chart = await self._on_server(locator, reader, release, at, bypass_cache=bypass_cache)
        return replace(chart, notices=tuple(_without_effect(release, options, chart, at)))

    async def follow(
        self, reader: Reader, release: Release, options: Options, at: str, *, bypass_cache: bool
    ) -> Chart:
        """A chart on a server. Even an exact version is looked up again each `interval`.

        Those who are given its digest would refuse a chart that is published in its place.
        """
        locator = Locator(reader, release, options, at, trust_authors=self._trust_authors)
        return await self._on_server(
            locator, reader, release, at, bypass_cache=bypass_cache, follows=True
        )

    async def committed(self, release: Release, snapshot: Snapshot, at: str) -> Chart:
        """A chart in the source as it stands: nothing is fetched for it, and nothing checked."""
        return await self._local.find(snapshot, release.chart, None, at)

    async def _in_source(
        self, locator: Locator, release: Release, snapshot: Snapshot, at: str
    ) -> Chart:
        keyring, access = await locator.keyring(), None
        if release.dependency_update:
            trusted = self._trust_authors
            access = Access(
                (await locator.login()).ca,
                release.repository_opts.plain_http,
                await locator.repositories() if trusted else [],
                await locator.registries() if trusted else {},
            )
        path = clean_path(release.chart, f"{at}.chart")
        if keyring and snapshot.under(snapshot.resolve(path)):
            raise TerminalError(
                f"{at}.verify: a directory has no signature; commit an archive and its .prov"
            )
        chart = await self._local.find(snapshot, path, access, at)
        check_version(release, chart, at)
        if release.digest not in ("", chart.digest):
            raise TerminalError(
                f"{at}.digest: {path or '.'} has the digest {chart.digest}; give that, or remove it"
            )
        if keyring:
            signature = partial(source.signature, snapshot, path)
            await self._tools.verify(chart, keyring, signature, (snapshot.id, path), at)
        return chart

    async def _on_server(
        self,
        locator: Locator,
        reader: Reader,
        release: Release,
        at: str,
        *,
        bypass_cache: bool,
        follows: bool = False,
    ) -> Chart:
        wanted = Wanted.of(release, at)
        location, keyring = await locator.locate(), await locator.keyring()
        named = location.kind == "archive" or bool(location.pin)
        if wanted.digest or ((named or wanted.exact) and not follows):
            # What is behind a bare URL or a tag can change, so a request reads it again.
            found = await self._remote.find(
                location, wanted, 0 if named and bypass_cache else math.inf
            )
        else:
            interval = max(parse_duration(release.interval), _SHORTEST_INTERVAL)
            found = await self._remote.find(location, wanted, 0 if bypass_cache else interval)
            reader.requeue_after(
                max(found.due(interval) - self._clock.monotonic(), _SHORTEST_INTERVAL)
            )
        if named or wanted.digest:
            check_version(release, found.chart, at)
        if keyring:
            signature = partial(self._remote.signature, location, found.offer, at)
            try:
                await self._tools.verify(found.chart, keyring, signature, location, at)
            except Unavailable as error:
                if not isinstance(error, Outage):
                    self._remote.forget(location, wanted, found.chart.digest)
                raise
        return found.chart


def _without_effect(release: Release, options: Options, chart: Chart, at: str) -> Iterator[str]:
    opts = release.repository_opts
    if options.helm.repository_cache:
        yield "provider.helmReleaseSettings.repositoryCache has no effect: Sealane keeps its own"
    if not release.verify and (release.keyring or release.keyring_from):
        keyring = "keyringFrom" if release.keyring_from else "keyring"
        yield f"{at}.{keyring} has no effect without {at}.verify"
    if release.dependency_update and not chart.in_source:
        yield f"{at}.dependencyUpdate has no effect: an archive brings its own dependencies"
    if chart.in_source and (opts.username or opts.password or opts.cert_file or opts.secret_ref):
        yield f"a login in {at}.repositoryOpts has no effect: it goes only to the host of `repo`"
