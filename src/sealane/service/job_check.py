"""Finds the objects that rely on the operator's pod, for `sealane install` and `sealane doctor`."""

from collections.abc import Sequence

from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.registry import ADAPTERS, enabled_kinds

FIX = (
    "give each its own Secrets, backend and service account, as the manual's page on the Job "
    "runner says; or install with --runner=process"
)


async def job_warnings(
    client: KubeClient, namespaces: Sequence[str], kinds: Sequence[str] = ()
) -> list[str]:
    """Return a line for each cause, with every object that has it. The namespace "" means all."""
    found: dict[str, list[str]] = {}
    for kind in (each for each in enabled_kinds(kinds) if each.deployable):
        for namespace in namespaces:
            try:
                objects = await client.list(Resource.of(kind), namespace)
            except ApiError as error:
                if error.code not in (403, 404):
                    raise
                continue
            for obj in objects:
                if cause := ADAPTERS[kind.kind].job_warning(obj):
                    key = key_of(obj)
                    found.setdefault(cause, []).append(f"{key.namespace}/{key}")
    return [f"{', '.join(names)}: {cause}" for cause, names in sorted(found.items())]
