"""Turns a release's `chart`, `version` and `repositoryOpts` into a chart on disk."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from sealane.base.clock import Clock
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.semver import VersionRange, parse_loose_version
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.charts import source
from sealane.kinds.helm.charts.chart import Chart, ChartError, ChartOutage
from sealane.kinds.helm.charts.location import Locator, is_remote
from sealane.kinds.helm.charts.packaging import ChartTools, DependencyAccess
from sealane.kinds.helm.charts.remote import RemoteCharts
from sealane.kinds.helm.charts.versions import VersionQuery
from sealane.kinds.helm.model import Release
from sealane.runtime.reader import Reader
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot, clean_path
from sealane.tools.toolbox import Toolbox

_SHORTEST_INTERVAL = 1.0


class Charts:
    """Resolves charts. A call that finds nothing new starts no process and makes no request."""

    def __init__(
        self,
        toolbox: Toolbox,
        cache: DiskCache,
        clock: Clock,
        env: Mapping[str, str],
        *,
        trust_authors: bool,
    ) -> None:
        self._clock, self._trust_authors = clock, trust_authors
        self._tools = ChartTools(toolbox, cache, env, guarded=not trust_authors)
        self._remote = RemoteCharts(cache, clock, env, guarded=not trust_authors)
        self.local = source.SourceCharts(cache, self._tools)

    async def resolve(
        self,
        reader: Reader,
        release: Release,
        snapshot: Snapshot | None,
        options: ProviderOptions,
        spec_path: str,
        *,
        bypass_cache: bool,
    ) -> Chart:
        """Find a release's chart. `spec_path` is the release's path in the spec, for messages."""
        if not release.chart:
            raise TerminalError(f"{spec_path}.chart: give a chart's name, URL or path")
        locator = self.locator(reader, release, options, spec_path)
        if snapshot and not is_remote(release):
            chart = await self._in_source(locator, snapshot)
        else:
            chart = await self.remote(locator, bypass_cache=bypass_cache)
        return replace(chart, notices=tuple(_without_effect(locator, chart)))

    def locator(
        self, reader: Reader, release: Release, options: ProviderOptions, spec_path: str
    ) -> Locator:
        return Locator(reader, release, options.helm, spec_path, self._trust_authors)

    async def _in_source(self, locator: Locator, snapshot: Snapshot) -> Chart:
        release, spec_path = locator.release, locator.spec_path
        keyring, access = await locator.keyring(), None
        if release.dependency_update:
            trusted = self._trust_authors
            access = DependencyAccess(
                (await locator.auth()).ca,
                release.repository_opts.plain_http,
                await locator.repositories() if trusted else [],
                await locator.registries() if trusted else {},
            )
        path = clean_path(release.chart, f"{spec_path}.chart")
        if keyring and snapshot.under(snapshot.resolve(path)):
            raise TerminalError(
                f"{spec_path}.verify: a directory has no signature; commit an archive and its .prov"
            )
        chart = await self.local.find(snapshot, path, access, spec_path)
        if not access:
            await self.local.check_subcharts(snapshot, path, spec_path)
        _check_version(release, chart, spec_path)
        if release.digest not in ("", chart.digest):
            raise TerminalError(
                f"{spec_path}.digest: {path or '.'} has the digest {chart.digest}; "
                "give that, or remove it"
            )
        if keyring:
            signature = partial(source.signature, snapshot, path)
            await self._tools.verify(chart, keyring, signature, (snapshot.id, path), spec_path)
        return chart

    async def remote(self, locator: Locator, *, bypass_cache: bool, follow: bool = False) -> Chart:
        """Resolve a remote chart. `follow` looks up even an exact version at every `interval`.

        A FleetRelease needs that, because children with the old digest refuse a republished chart.
        """
        release, spec_path = locator.release, locator.spec_path
        query = VersionQuery.of(release, spec_path)
        location, keyring = await locator.locate(), await locator.keyring()
        named = location.kind == "archive" or bool(location.pin)
        if query.digest or ((named or query.exact) and not follow):
            # The content of a URL or a tag can change, so a manual sync reads it again.
            max_age = 0 if named and bypass_cache else math.inf
            found = await self._remote.find(location, query, max_age)
        else:
            interval = max(parse_duration(release.interval), _SHORTEST_INTERVAL)
            found = await self._remote.find(location, query, 0 if bypass_cache else interval)
            delay = found.due(interval) - self._clock.monotonic()
            locator.reader.requeue_after(max(delay, _SHORTEST_INTERVAL))
        if named or query.digest:
            _check_version(release, found.chart, spec_path)
        if keyring:
            signature = partial(self._remote.signature, found.ref, spec_path)
            try:
                await self._tools.verify(found.chart, keyring, signature, location, spec_path)
            except ChartError as error:
                if not isinstance(error, ChartOutage):
                    self._remote.forget(location, query, found.chart.digest)
                raise
        return found.chart


def _check_version(release: Release, chart: Chart, spec_path: str) -> None:
    """Check `version` against a chart that a path, a URL or a digest has already chosen."""
    given, field = release.version.strip(), f"{spec_path}.version"
    version = parse_loose_version(chart.version)
    if given not in ("", chart.version) and version not in VersionRange(given, field):
        raise TerminalError(
            f"{field}: {spec_path}.chart is {chart.name} {chart.version}, not {given}; "
            "correct the version, or remove it"
        )


def _without_effect(locator: Locator, chart: Chart) -> Iterator[str]:
    release, opts, spec_path = locator.release, locator.release.repository_opts, locator.spec_path
    if locator.settings.repository_cache:
        yield "provider.helmReleaseSettings.repositoryCache has no effect: Sealane keeps its own"
    if not release.verify and (release.keyring or release.keyring_from):
        keyring = "keyringFrom" if release.keyring_from else "keyring"
        yield f"{spec_path}.{keyring} has no effect without {spec_path}.verify"
    if release.dependency_update and not chart.in_source:
        yield f"{spec_path}.dependencyUpdate has no effect: an archive brings its own dependencies"
    if chart.in_source and (opts.username or opts.password or opts.cert_file or opts.secret_ref):
        yield f"credentials in {spec_path}.repositoryOpts have no effect: they go only to `repo`"
