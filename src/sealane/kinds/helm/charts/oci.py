"""Charts in an OCI registry: its tags, its manifests, and its two ways of logging in."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import orjson
from yarl import URL

from sealane.kinds.helm.charts.chart import MAX_CHART_BYTES, Unavailable
from sealane.kinds.helm.charts.http import Answer, Offer, Server, shown

_MAX_JSON_BYTES = 4 * 1024**2
_MAX_PAGES = 100
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_INDEX = "application/vnd.oci.image.index.v1+json"
_MAX_INDEXED = 16
_CHART = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_SIGNATURE = ("application/vnd.cncf.helm.chart.provenance.v1.prov",)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_NEXT = re.compile(r'<([^>]+)>\s*;\s*rel="?next')


class Registry(Server):
    async def ask(
        self, url: URL, limit: int, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Answer:
        answer = await super().ask(url, limit, headers, method)
        challenge = answer.headers.get("WWW-Authenticate", "")
        if (
            answer.status == 401
            and self._is_home(answer.url)
            and challenge[:7].lower() == "bearer "
        ):
            self._authorization = f"Bearer {await self._token(challenge)}"
            return await super().ask(url, limit, headers, method)
        return answer

    async def versions(self) -> list[str]:
        """A tag cannot hold a `+`, so Helm writes it as `_`."""
        url, tags = self._url("tags/list"), list[str]()
        for _ in range(_MAX_PAGES):
            answer = await self.ask(url, _MAX_JSON_BYTES)
            if answer.status == 404:
                raise Unavailable(f"{self.at}.chart: there is no {self._name}; check its path")
            tags += [tag for tag in self._list(answer, "tags") if isinstance(tag, str)]
            if not (more := _NEXT.search(answer.headers.get("Link", ""))):
                return [tag.replace("_", "+") for tag in tags]
            url = self.link(answer.url, more[1])
        raise Unavailable(
            f"{self.at}.version: {self._name} has too many tags to search; give an exact version"
        )

    async def offer(self, reference: str) -> Offer | None:
        """What a version, a tag or a manifest's digest stands for, if anything."""
        if (answer := await self._manifest(reference)) is None:
            return None
        layers = self._entries(answer, "layers")
        # A tag may stand for an index, in which the chart lies beside images.
        for entry in self._entries(answer, "manifests")[:_MAX_INDEXED]:
            if _layer(layers, _CHART):
                break
            digest = str(entry.get("digest"))
            if _DIGEST.fullmatch(digest) and (member := await self._manifest(digest)):
                layers = self._entries(member, "layers")
        chart, signature = _layer(layers, _CHART), _layer(layers, _SIGNATURE)
        if not chart:
            raise Unavailable(
                f"{self.at}.chart: {self._name} is not a chart; push one with `helm push`"
            )
        signed = self._url(f"blobs/{signature}") if signature else None
        return Offer(self._url(f"blobs/{chart}"), chart, signed)

    async def stored(self, digest: str) -> Offer | None:
        """An archive that is still there, though no tag may lead to it, or to its signature."""
        url = self._url(f"blobs/{digest}")
        answer = await self.ask(url, MAX_CHART_BYTES, method="HEAD")
        return None if answer.status == 404 else Offer(url, digest, None)

    async def _manifest(self, reference: str) -> Answer | None:
        url = self._url(f"manifests/{reference.replace('+', '_')}")
        answer = await self.ask(url, _MAX_JSON_BYTES, {"Accept": f"{_MANIFEST}, {_INDEX}"})
        if answer.status == 404:
            return None
        found = f"sha256:{hashlib.sha256(self.accept(answer).body).hexdigest()}"
        for promised in (reference, answer.headers.get("Docker-Content-Digest", "")):
            if _DIGEST.fullmatch(promised) and promised != found:
                raise Unavailable(
                    f"{self.at}.chart: the manifest of {self._name} has the digest {found}, "
                    f"not {promised}; push the chart again"
                )
        return answer

    async def _token(self, challenge: str) -> str:
        """The token service that the registry itself names is a part of it, so gets the login."""
        given = {key.lower(): value for key, value in re.findall(r'(\w+)="([^"]*)"', challenge)}
        realm = self.link(self.location.url, given.get("realm", ""))
        basic = self.location.login.basic
        if basic and realm.scheme != "https" and not self._is_home(realm):
            raise Unavailable(
                f"{self.at}.repositoryOpts: the registry wants the login sent to {shown(realm)}, "
                "without TLS; correct the registry"
            )
        query = {
            "service": given.get("service", ""),
            "scope": f"repository:{self.location.name}:pull",
        }
        headers = {"Authorization": basic} if basic else {}
        answer = await self._once("GET", realm.update_query(query), _MAX_JSON_BYTES, headers)
        granted = self._json(answer)
        return str(granted.get("token") or granted.get("access_token") or "")

    def _json(self, answer: Answer) -> dict[str, Any]:
        try:
            return dict(orjson.loads(self.accept(answer).body))
        except (ValueError, TypeError):
            raise Unavailable(
                f"{self.at}.chart: {shown(answer.url)} does not answer as a registry; check the URL"
            ) from None

    def _list(self, answer: Answer, key: str) -> list[Any]:
        found = self._json(answer).get(key)
        return found if isinstance(found, list) else []

    def _entries(self, answer: Answer, key: str) -> list[dict[str, Any]]:
        return [each for each in self._list(answer, key) if isinstance(each, dict)]

    def _url(self, path: str) -> URL:
        return self.location.url.with_path(f"/v2/{self.location.name}/{path}")

    @property
    def _name(self) -> str:
        return f"oci://{self.location.url.host_port_subcomponent}/{self.location.name}"


def _layer(layers: list[dict[str, Any]], types: tuple[str, ...]) -> str:
    digests = (str(layer.get("digest")) for layer in layers if layer.get("mediaType") in types)
    return next(filter(_DIGEST.fullmatch, digests), "")
