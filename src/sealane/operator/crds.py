"""Installs our CRDs, and tells whether those in a cluster are ours."""

import asyncio
from collections.abc import Iterable

from sealane.api.crds import crd, missing_fields
from sealane.api.kinds import KINDS, Kind
from sealane.api.model import Json
from sealane.api.summary import true_condition
from sealane.base.errors import TransientError
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.resources import CRDS

_APPLY = "`sealane crds | kubectl apply --server-side --force-conflicts -f -`"


async def install_crds(client: KubeClient, kinds: Iterable[Kind] = KINDS) -> None:
    """Returns once every kind is served."""

    async def install(kind: Kind) -> None:
        await client.apply(CRDS, crd(kind), force=True)
        try:
            async with asyncio.timeout(60):
                while not await Discovery(client).resource(kind.api_version, kind.kind):
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise TransientError(f"the API server does not serve {kind.crd_name}") from None

    await asyncio.gather(*map(install, kinds))


def objection(kind: Kind, installed: Json | None) -> str:
    """Why we must leave a kind alone, if we must: its CRD would drop the records of our runs."""
    if installed is None or not true_condition(installed, "Established"):
        return f"the CRD {kind.crd_name} is not installed; run {_APPLY}"
    served = {each["name"]: each for each in installed["spec"]["versions"] if each["served"]}
    if "status" not in served.get(kind.version, {}).get("subresources", {}):
        missing = [f"the status of {kind.version}"]
    else:
        ours = crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        theirs = served[kind.version]["schema"]["openAPIV3Schema"]
        missing = [path[1:] for path in missing_fields(ours, theirs) if path.startswith(".status")]
    if not missing:
        return ""
    return (
        f"the CRD {kind.crd_name} is another controller's, or an older release's: it lacks "
        f"{', '.join(missing[:3])}; run {_APPLY}"
    )
