"""API discovery, fetched and cached one API version at a time."""

import asyncio
import re
from collections import defaultdict

from sealane.base.aio import gather_or_cancel
from sealane.base.errors import TerminalError
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource, group_of

_NAME = r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?"


class Discovery:
    """Lookups return None only if the server has no such kind. A failed request is raised."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._cache: dict[str, dict[str, Resource]] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def resource(self, api_version: str, kind: str) -> Resource | None:
        """Looks up a kind. A cache miss asks the server again, because the CRD may be new."""
        if not re.fullmatch(f"({_NAME}/)?{_NAME}", api_version):
            raise TerminalError(f"{api_version[:80]!r} is not an apiVersion, such as apps/v1")
        async with self._locks[api_version]:
            if kind not in self._cache.get(api_version, {}):
                self._cache[api_version] = await self._fetch(api_version)
            return self._cache[api_version].get(kind)

    async def preferred(self, group: str, kind: str) -> Resource | None:
        """Looks up a kind in the most preferred version of its group that serves it."""
        if not group:
            return await self.resource("v1", kind)
        if not re.fullmatch(_NAME, group):
            raise TerminalError(f"{group[:80]!r} is not the name of an API group")
        try:
            answer = await self._client.request("GET", f"/apis/{group}")
        except NotFound:
            return None
        for version in answer.get("versions") or []:
            self.forget(version["groupVersion"])  # A CRD may have dropped it since we last asked.
            if resource := await self.resource(version["groupVersion"], kind):
                return resource
        return None

    async def namespaced(self) -> list[Resource]:
        """Returns every namespaced kind, in the most preferred version that serves it."""
        best: dict[tuple[str, str], Resource] = {}
        # A group's CRDs need not share a version.
        for kinds in await gather_or_cancel(*map(self._fetch, await self._versions())):
            for each in kinds.values():
                best.setdefault((group_of(each.api_version), each.kind), each)
        return [each for each in best.values() if each.namespaced]

    async def served(self) -> set[str]:
        """Returns each `apiVersion` and `apiVersion/Kind`. An API that is down gives no kinds."""

        async def names(version: str) -> list[str]:
            try:
                return [version, *(f"{version}/{kind}" for kind in await self._fetch(version))]
            except ApiError as error:
                if error.code != 503:
                    raise
                return [version]

        return set().union(*await gather_or_cancel(*map(names, await self._versions())))

    def forget(self, api_version: str) -> None:
        self._cache.pop(api_version, None)

    async def _versions(self) -> list[str]:
        """Returns every API version, with each group's in order of preference."""
        groups = (await self._client.request("GET", "/apis")).get("groups") or []
        return ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]

    async def _fetch(self, api_version: str) -> dict[str, Resource]:
        root = "apis" if "/" in api_version else "api"
        try:
            answer = await self._client.request("GET", f"/{root}/{api_version}")
        except NotFound:
            return {}
        return {
            each["kind"]: Resource(api_version, each["kind"], each["name"], each["namespaced"])
            for each in answer.get("resources") or []
            if "/" not in each["name"]
        }
