"""Reads a chart repository's index as a stream, and keeps only each version's URL and digest."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import orjson
import yaml
from yarl import URL

from sealane.base.aio import in_thread
from sealane.kinds.helm.charts.chart import ChartError, choices
from sealane.kinds.helm.charts.http import ChartRef, ChartServer, append_to_path, display_url
from sealane.kinds.helm.charts.location import ChartAuth, Location, in_registry
from sealane.kube.yaml import MAX_DEPTH

MAX_INDEX_BYTES = 128 * 1024**2

ChartVersions = Mapping[str, tuple[str, str]]
"""Each version's URL and digest."""


@dataclass(frozen=True, repr=False)
class RepoIndex:
    charts: Mapping[str, ChartVersions]
    checksum: bytes
    etag: str

    @property
    def size(self) -> int:
        """The approximate size in memory."""
        entries = (entry for versions in self.charts.values() for entry in versions.items())
        return sum(
            300 + len(version) + len(url) + len(digest) for version, (url, digest) in entries
        )

    def versions(self, server: ChartServer) -> ChartVersions:
        name = server.location.name
        if name not in self.charts:
            near = sorted(self.charts, key=lambda other: (other[:3] != name[:3], other))
            raise server.error(
                f"{display_url(server.location.url)} has no chart {name[:80]}; "
                f"it has {choices(near)}"
            )
        return self.charts[name]

    def ref(self, server: ChartServer, version: str) -> ChartRef | Location:
        """Return where a version's archive is, or its place in a registry."""
        reference, digest = self.versions(server)[version]
        if reference.startswith("oci://"):
            return _in_registry(server, reference, version)
        base = _index_url(server.location.url)
        url = server.resolve_link(base, reference)
        if base.raw_query_string and "//" not in reference and not url.raw_query_string:
            url = url.with_query(base.query)
        return ChartRef(server.location, url, _digest(digest), append_to_path(url, ".prov"))

    def version_with(self, server: ChartServer, digest: str) -> str:
        """Return the version that is listed with this digest, or an empty string."""
        listed = self.versions(server).items() if digest else ()
        return next((version for version, (_, each) in listed if _digest(each) == digest), "")


def _in_registry(server: ChartServer, reference: str, version: str) -> Location:
    """Locate an `oci://` entry. It gets the repository's credentials only on the same server."""
    own, found = server.location, None
    with contextlib.suppress(ValueError):
        anonymous = ChartAuth(ca=own.auth.ca)
        found = in_registry(URL(reference), "", anonymous, own.plain_http, own.logins)
    if found is None:
        raise server.error(
            f"{display_url(own.url)} lists {own.name[:80]} {version[:80]} at an invalid "
            "oci:// URL; correct that server"
        )
    found = replace(found, pin=found.pin or version)
    if not server.is_own_host(found.url):
        return replace(found, from_index=True)
    login = own.auth if own.auth.basic else found.auth
    return replace(found, auth=replace(own.auth, username=login.username, password=login.password))


def _digest(listed: str) -> str:
    return listed and f"sha256:{listed.removeprefix('sha256:').lower()}"


async def fetch_index(server: ChartServer, last: RepoIndex | None) -> RepoIndex:
    url = _index_url(server.location.url)
    headers = {"If-None-Match": last.etag} if last and last.etag else {}
    response = await server.request(url, MAX_INDEX_BYTES, headers)
    if last and response.status == 304:
        return last
    where = f"{server.spec_path}.repositoryOpts.repo: {display_url(url)}"
    if response.status == 404:
        raise ChartError(f"{where} does not exist; give the URL of a chart repository")
    body = server.check_status(response).body
    checksum = await in_thread(lambda: hashlib.sha256(body).digest())
    try:
        same = last and last.checksum == checksum
        charts = last.charts if last and same else await in_thread(parse_index, body)
    except (yaml.YAMLError, ValueError):
        raise ChartError(f"{where} is not an index; give the URL of a chart repository") from None
    return RepoIndex(charts, checksum, response.headers.get("ETag", ""))


def parse_index(body: bytes) -> dict[str, dict[str, tuple[str, str]]]:
    """Like Helm, skip incomplete entries, and keep the first of two with the same version."""
    charts: dict[str, dict[str, tuple[str, str]]] = {}
    for name, entry in _json_entries(body) if body[:1] == b"{" else _yaml_entries(body):
        version, urls, digest = entry.get("version"), entry.get("urls"), entry.get("digest")
        url = urls[0] if isinstance(urls, list) and urls else None
        if isinstance(version, str) and isinstance(url, str) and isinstance(digest or "", str):
            charts.setdefault(name, {}).setdefault(version, (url, digest or ""))
    return charts


def _index_url(repository: URL) -> URL:
    slash = "" if repository.raw_path.endswith("/") else "/"
    return append_to_path(repository, f"{slash}index.yaml")


def _json_entries(body: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    entries = orjson.loads(body).get("entries")
    if not isinstance(entries, dict):
        raise ValueError("no entries")
    for name, versions in entries.items():
        if isinstance(versions, list):
            yield from ((name, entry) for entry in versions if isinstance(entry, dict))


def _yaml_entries(body: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    """Build one entry at a time, because the whole index would take many times its size."""
    stream = _Stream(body)
    while type(event := stream.next()) in (yaml.StreamStartEvent, yaml.DocumentStartEvent):
        pass
    found = False
    for key, entries in stream.pairs(event):
        if key != "entries":
            stream.build(entries)
            continue
        found = True
        for name, versions in stream.pairs(entries):
            for item in stream.items(versions):
                if isinstance(entry := stream.build(item), dict):
                    yield name, entry
    if not found:
        raise ValueError("no entries")


class _Stream:
    """Parses YAML events, with scalars as text. Each method reads a node from its first event."""

    def __init__(self, body: bytes) -> None:
        self.next: Any = yaml.CBaseLoader(body).get_event
        self._anchors: dict[str, Any] = {}

    def pairs(self, start: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
        if type(start) is not yaml.MappingStartEvent:
            self.build(start)
            return
        while type(event := self.next()) is not yaml.MappingEndEvent:
            key = self.build(event, depth)
            yield key if isinstance(key, str) else "", self.next()

    def items(self, start: Any) -> Iterator[Any]:
        if type(start) is not yaml.SequenceStartEvent:
            self.build(start)
            return
        while type(event := self.next()) is not yaml.SequenceEndEvent:
            yield event

    def build(self, event: Any, depth: int = 0) -> Any:
        kind, value = type(event), None
        if kind is yaml.ScalarEvent:
            value = None if event.value == "null" and not event.style else event.value
        elif kind is yaml.AliasEvent:
            return self._anchors.get(event.anchor)
        elif depth > MAX_DEPTH:
            raise ValueError("too deep")
        elif kind is yaml.MappingStartEvent:
            value = {key: self.build(e, depth + 1) for key, e in self.pairs(event, depth + 1)}
        elif kind is yaml.SequenceStartEvent:
            value = [self.build(item, depth + 1) for item in self.items(event)]
        else:
            raise ValueError("no document")
        if event.anchor:
            self._anchors[event.anchor] = value
        return value
