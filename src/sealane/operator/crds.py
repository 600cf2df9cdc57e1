"""Installs our CRDs, and checks that the CRDs in a cluster are usable."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

from sealane.api.crds import APPLY_CRDS, crd, missing_fields
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.errors import TransientError
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import CRDS, Resource
from sealane.registry import CRD_KINDS


async def install_crds(client: KubeClient, kinds: Iterable[Kind] = CRD_KINDS) -> None:
    """Apply the CRDs, and wait until the API server serves every kind."""

    async def install(kind: Kind) -> None:
        await client.apply(CRDS, crd(kind), force=True)
        try:
            async with asyncio.timeout(60):
                while not await Discovery(client).resource(kind.api_version, kind.kind):
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise TransientError(f"the API server does not serve {kind.crd_name}") from None

    await asyncio.gather(*map(install, kinds))


async def check_crd(client: KubeClient, kind: Kind, namespaces: Sequence[str] = ()) -> str:
    """Return why the kind is unusable, if it is: a wrong CRD, or no right to list the kind."""
    try:
        if problem := crd_problem(kind, await _installed(client, kind)):
            return problem
        for namespace in namespaces or [""]:
            await client.request("GET", Resource.of(kind).path(namespace), params={"limit": "1"})
    except NotFound:
        return crd_problem(kind, None)
    except ApiError as error:
        if error.code != 403:
            raise
        return f"{error}; give the operator's account that right"
    return ""


async def _installed(client: KubeClient, kind: Kind) -> Json | None:
    """Read the CRD, or else rebuild what we check from OpenAPI, which any account may read."""
    try:
        return await client.find(CRDS, "", kind.crd_name)
    except ApiError as error:
        if error.code != 403:
            raise
    if not await Discovery(client).resource(kind.api_version, kind.kind):
        return None
    published = await client.request("GET", f"/openapi/v3/apis/{kind.api_version}")
    name = ".".join([*reversed(kind.group.split(".")), kind.version, kind.kind])
    if not (schema := published.get("components", {}).get("schemas", {}).get(name)):
        return None
    status = f"/{kind.plural}/{{name}}/status"
    has_status = any(path.endswith(status) for path in published["paths"])
    version = {
        "name": kind.version,
        "served": True,
        "subresources": {"status": {}} if has_status else {},
        "schema": {"openAPIV3Schema": schema},
    }
    established = {"type": "Established", "status": "True"}
    return {"spec": {"versions": [version]}, "status": {"conditions": [established]}}


def crd_problem(kind: Kind, installed: Json | None) -> str:
    """Return why the CRD is unusable, if it is missing or would drop or reject our status."""
    if installed is None or not View(installed).true_condition("Established"):
        return f"the CRD {kind.crd_name} is not installed; run {APPLY_CRDS}"
    served = {each["name"]: each for each in installed["spec"]["versions"] if each["served"]}
    wanted = crd(kind)["spec"]["versions"][0]
    if "subresources" not in wanted:
        faults = [] if kind.version in served else [f"lacks {kind.version}"]
    elif "status" not in served.get(kind.version, {}).get("subresources", {}):
        faults = [f"lacks the status of {kind.version}"]
    else:
        ours = wanted["schema"]["openAPIV3Schema"]
        theirs = served[kind.version]["schema"]["openAPIV3Schema"]
        found = {"lacks": missing_fields(ours, theirs), "requires": _extra_required(ours, theirs)}
        faults = [f"{how} {p[1:]}" for how in found for p in found[how] if p.startswith(".status")]
    if not faults:
        return ""
    return (
        f"the CRD {kind.crd_name} is another controller's, or an older release's: it "
        f"{', '.join(faults[:3])}; run {APPLY_CRDS}"
    )


def _extra_required(ours: Json, theirs: Json, path: str = "") -> Iterator[str]:
    """Yield the fields that their schema requires and ours does not."""
    required = ours.get("required", ())
    yield from (f"{path}.{name}" for name in theirs.get("required", ()) if name not in required)
    for name, schema in ours.get("properties", {}).items():
        other = theirs.get("properties", {}).get(name, {})
        yield from _extra_required(schema, other, f"{path}.{name}")
