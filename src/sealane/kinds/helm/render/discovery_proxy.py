"""Shows Helm a cluster as it will be once a chart's CRDs are applied.

Templates test `.Capabilities` for the kinds in their own `crds/`, and a plan may not create those
first. Helm takes added APIs only when it has no cluster, and so no `lookup`. This read-only proxy
on loopback gives it both.
"""

import contextlib
import json
import secrets
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from sealane.api.model import Json
from sealane.base.errors import Outage, SealaneError
from sealane.base.files import write_private
from sealane.clusters.connections import Target
from sealane.kube.errors import ApiError, NotFound

_Apis = dict[str, list[Json]]
"""The entries of discovery's `resources`, by API version."""


@contextlib.asynccontextmanager
async def discovery_with(
    target: Target, crds: list[Json], home: Path
) -> AsyncIterator[Path | None]:
    """Yield a kubeconfig for the proxy, or None if the cluster already serves all these kinds."""
    if not (added := await _unserved(target, crds)):
        yield None
        return
    # Other local users can reach the port, so the path is a secret that only the kubeconfig holds.
    prefix = f"/{secrets.token_hex(16)}"
    outages: list[SealaneError] = []

    async def handle(request: web.Request) -> web.Response:
        path = request.rel_url.raw_path.removeprefix(prefix)
        try:
            return web.json_response(await _answer(target, added, path, dict(request.query)))
        except SealaneError as error:
            # One aggregated API that is down answers 503, and Helm goes on without it.
            one_api = isinstance(error, ApiError) and error.code == 503 and "/apis/" in path
            if error.outage is Outage.CERTAIN and not one_api:
                outages.append(error)
            if isinstance(error, ApiError):
                return web.json_response(error.status, status=error.code)
            return web.Response(text=error.message, status=502)

    app = web.Application()
    app.router.add_get(prefix + "/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server = f"http://127.0.0.1:{runner.addresses[0][1]}{prefix}"
        config = {
            "current-context": "target",
            "clusters": [{"name": "target", "cluster": {"server": server}}],
            "contexts": [{"name": "target", "context": {"cluster": "target"}}],
        }
        write_private(path := home / "proxy-kubeconfig", json.dumps(config))
        yield path
    except SealaneError:
        if outages:  # Helm's own error would blame the chart.
            raise outages[0] from None
        raise
    finally:
        await runner.cleanup()


async def _unserved(target: Target, crds: list[Json]) -> _Apis:
    added: _Apis = {}
    for spec in (crd["spec"] for crd in crds):
        kind, namespaced = spec["names"]["kind"], spec.get("scope") != "Cluster"
        for version in spec.get("versions") or ():
            api = f"{spec['group']}/{version.get('name')}"
            if version.get("served") and not await target.discovery.resource(api, kind):
                entry = {
                    "name": spec["names"].get("plural"),
                    "kind": kind,
                    "namespaced": namespaced,
                }
                added.setdefault(api, []).append(entry | {"verbs": ["get", "list"]})
    return added


async def _answer(target: Target, added: _Apis, path: str, params: dict[str, str]) -> Json:
    api = path.removeprefix("/apis/")
    try:
        answer = await target.client.request("GET", path, params=params)
    except NotFound:
        if api not in added:
            raise
        answer = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api}
    if api in added:
        answer["resources"] = [*(answer.get("resources") or ()), *added[api]]
    if path == "/apis":
        groups = {group["name"]: group for group in answer["groups"]}
        for each in added:
            name, _, version = each.partition("/")
            entry = {"groupVersion": each, "version": version}
            group = groups.setdefault(
                name, {"name": name, "versions": [], "preferredVersion": entry}
            )
            group["versions"] += [] if entry in group["versions"] else [entry]
        answer["groups"] = list(groups.values())
    return answer
