"""Reads tags and manifests from an OCI registry, with basic or bearer token authentication."""

import re
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

import orjson
from yarl import URL

from sealane.kinds.helm.charts.chart import MAX_CHART_BYTES, ChartError, sha256
from sealane.kinds.helm.charts.http import ChartRef, ChartServer, Response, display_url

_MAX_JSON_BYTES = 4 * 1024**2
_MAX_PAGES = 100
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_INDEX = "application/vnd.oci.image.index.v1+json"
_ACCEPT = {"Accept": f"{_MANIFEST}, {_INDEX}"}
_MAX_INDEXED = 16
_CHART = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_SIGNATURE = ("application/vnd.cncf.helm.chart.provenance.v1.prov",)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_PARAMETER = re.compile(r'(\w+)="([^"]*)"')
_NEXT = re.compile(r'<([^>]+)>\s*;\s*rel="?next')


@dataclass(frozen=True)
class Manifest:
    """The digests of a chart's layers, as one manifest gave them."""

    chart: str
    signature: str
    validators: frozenset[str]
    """The manifest's digest and ETag, by which a HEAD shows that it has not changed."""


Manifests = MutableMapping[URL, Manifest]


class OciRegistry(ChartServer):
    async def request(
        self, url: URL, limit: int, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Response:
        response = await super().request(url, limit, headers, method)
        challenge = response.headers.get("WWW-Authenticate", "")
        wants_token = response.status == 401 and challenge[:7].lower() == "bearer "
        if wants_token and self.is_own_host(response.url):
            self._authorization = f"Bearer {await self._token(challenge)}"
            return await super().request(url, limit, headers, method)
        return response

    async def versions(self) -> list[str]:
        """List the tags as versions. A tag cannot contain `+`, so Helm writes it as `_`."""
        url, tags = self._url("tags/list"), list[str]()
        for _ in range(_MAX_PAGES):
            response = await self.request(url, _MAX_JSON_BYTES)
            if response.status == 404:
                raise self.error(f"there is no {self._name}; check its path")
            tags += self._list(response, "tags", str)
            if not (more := _NEXT.search(response.headers.get("Link", ""))):
                return [tag.replace("_", "+") for tag in tags]
            url = self.resolve_link(response.url, more[1])
        raise ChartError(
            f"{self.spec_path}.version: {self._name} has too many tags to search; "
            "give an exact version"
        )

    async def find(self, reference: str, known: Manifests) -> ChartRef | None:
        """Resolve a version, a tag or a manifest's digest. None if the registry lacks it.

        Docker Hub counts a manifest's GET as a pull, so one in `known` is confirmed with HEAD.
        """
        url = self._manifest_url(reference)
        head = await self.request(url, _MAX_JSON_BYTES, _ACCEPT, "HEAD")
        if head.status == 404:
            return None
        manifest = known.get(url)
        validator = head.headers.get("Docker-Content-Digest") or head.headers.get("ETag")
        if not (manifest and head.status == 200 and validator in manifest.validators):
            if (manifest := await self._read(reference)) is None:
                return None
            known[url] = manifest
        signature = self._url(f"blobs/{manifest.signature}") if manifest.signature else None
        archive = self._url(f"blobs/{manifest.chart}")
        return ChartRef(self.location, archive, manifest.chart, signature)

    async def find_blob(self, digest: str) -> ChartRef | None:
        """Find an archive by digest, even if it has no tag any more. Its signature is unknown."""
        url = self._url(f"blobs/{digest}")
        response = await self.request(url, MAX_CHART_BYTES, method="HEAD")
        return None if response.status == 404 else ChartRef(self.location, url, digest, None)

    async def _read(self, reference: str) -> Manifest | None:
        if (response := await self._manifest(reference)) is None:
            return None
        layers = self._list(response, "layers", dict)
        # A tag may point to an index that lists the chart together with images.
        for entry in self._list(response, "manifests", dict)[:_MAX_INDEXED]:
            if _layer(layers, _CHART):
                break
            digest = str(entry.get("digest"))
            if _DIGEST.fullmatch(digest) and (member := await self._manifest(digest)):
                layers = self._list(member, "layers", dict)
        chart, signature = _layer(layers, _CHART), _layer(layers, _SIGNATURE)
        if not chart:
            raise self.error(f"{self._name} is not a chart; push one with `helm push`")
        given = (response.headers.get(name) for name in ("Docker-Content-Digest", "ETag"))
        return Manifest(chart, signature, frozenset([sha256(response.body), *filter(None, given)]))

    async def _manifest(self, reference: str) -> Response | None:
        response = await self.request(self._manifest_url(reference), _MAX_JSON_BYTES, _ACCEPT)
        if response.status == 404:
            return None
        found = sha256(self.check_status(response).body)
        for expected in (reference, response.headers.get("Docker-Content-Digest", "")):
            if _DIGEST.fullmatch(expected) and expected != found:
                raise self.error(
                    f"the manifest of {self._name} has the digest {found}, "
                    f"not {expected}; push the chart again"
                )
        return response

    async def _token(self, challenge: str) -> str:
        """Fetch a token. The token service that the registry names also gets the credentials."""
        parameters = {key.lower(): value for key, value in _PARAMETER.findall(challenge)}
        realm = self.resolve_link(self.location.url, parameters.get("realm", ""))
        basic = self.location.auth.basic
        if basic and realm.scheme != "https" and not self.is_own_host(realm):
            raise ChartError(
                f"{self.spec_path}.repositoryOpts: the registry wants the credentials sent to "
                f"{display_url(realm)}, without TLS; correct the registry"
            )
        scope = f"repository:{self.location.name}:pull"
        query = {"service": parameters.get("service", ""), "scope": scope}
        headers = {"Authorization": basic} if basic else {}
        response = await self._send("GET", realm.update_query(query), _MAX_JSON_BYTES, headers)
        granted = self._json(response)
        return str(granted.get("token") or granted.get("access_token") or "")

    def _json(self, response: Response) -> dict[str, Any]:
        try:
            return dict(orjson.loads(self.check_status(response).body))
        except (ValueError, TypeError):
            where = display_url(response.url)
            raise self.error(f"{where} does not answer as a registry; check the URL") from None

    def _list(self, response: Response, key: str, of: type) -> list[Any]:
        """Return the items of a list in the response, less those of another type."""
        found = self._json(response).get(key)
        return [item for item in found if isinstance(item, of)] if isinstance(found, list) else []

    def _manifest_url(self, reference: str) -> URL:
        return self._url(f"manifests/{reference.replace('+', '_')}")

    def _url(self, path: str) -> URL:
        return self.location.url.with_path(f"/v2/{self.location.name}/{path}")

    @property
    def _name(self) -> str:
        return f"oci://{self.location.url.host_port_subcomponent}/{self.location.name}"


def _layer(layers: list[dict[str, Any]], types: tuple[str, ...]) -> str:
    digests = (str(layer.get("digest")) for layer in layers if layer.get("mediaType") in types)
    return next(filter(_DIGEST.fullmatch, digests), "")
