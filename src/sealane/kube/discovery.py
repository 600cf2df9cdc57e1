"""API discovery, fetched and cached one API version at a time."""

import asyncio
import re
from collections import defaultdict

from sealane.base.aio import gather_or_cancel
from sealane.base.errors import TerminalError
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound, Unreachable, api_error
from sealane.kube.expected_status import ExpectedStatuses
from sealane.kube.resources import Resource, group_of

_NAME = r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
# These APIs compute their answers and store nothing. They are also the ones most often down.
_METRICS_GROUPS = ("metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io")


class Discovery:
    """Lookups return None only if the server has no such kind. A failed request is raised."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._cache: dict[str, dict[str, Resource]] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.expected_statuses = ExpectedStatuses()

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
        failure: ApiError | None = None
        for version in answer.get("versions") or []:
            self.forget(version["groupVersion"])  # A CRD may have dropped it since we last asked.
            try:
                if resource := await self.resource(version["groupVersion"], kind):
                    return resource
            except ApiError as error:
                failure = error  # Each version has its own APIService, so another may answer.
        if failure:
            raise failure
        return None

    async def namespaced(self) -> list[Resource]:
        """Returns every kind that a Namespace can hold, in the best version that serves it.

        An API that is down raises, since it may hold objects.
        """
        versions = [v for v in await self._versions() if group_of(v) not in _METRICS_GROUPS]
        best: dict[tuple[str, str], Resource] = {}
        # A group's CRDs need not share a version.
        for kinds in await gather_or_cancel(*map(self._fetch, versions)):
            for each in kinds.values():
                best.setdefault((group_of(each.api_version), each.kind), each)
        return [each for each in best.values() if each.namespaced and each.stored]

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
        except Unreachable as error:
            raise Unreachable(f"{error} (asked for the API {api_version})") from error.__cause__
        except ApiError as error:
            message = f"cannot list the kinds of the API {api_version}: {error}"
            if error.code == 503:
                group, _, version = api_version.rpartition("/")
                message += f"; repair or delete APIService {version}.{group}"
            raise api_error(error.code, error.status | {"message": message}) from None
        entries = {each["name"]: each for each in answer.get("resources") or []}
        return {
            each["kind"]: Resource(
                api_version,
                each["kind"],
                plural,
                each["namespaced"],
                has_status=f"{plural}/status" in entries,
                stored="verbs" not in each or {"list", "delete"} <= set(each["verbs"] or ()),
            )
            for plural, each in entries.items()
            if "/" not in plural
        }
