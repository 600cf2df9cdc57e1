"""Compares a release's stored manifest with the live objects, without starting Helm."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import object_diff
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, id_of
from sealane.clusters.ownership import with_metadata
from sealane.kinds.helm.release.stored_release import release_objects
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.engine import RunControl

MANAGER = "helm"


@dataclass(frozen=True)
class LiveRelease:
    target: Target
    control: RunControl

    async def find(self, id: ObjectId, api_version: str) -> tuple[Resource, Json] | None:
        self.control.check()
        resource, live = await object_diff.find(self.target, id, api_version)
        return (resource, live) if resource and live and not is_deleting(live) else None

    async def drift(self, release: Json) -> list[Change]:
        changes = []
        for id, obj in (await release_objects(release, self.target)).items():
            if found := await self.find(id, obj["apiVersion"]):
                if fields := await self.drifted(release, obj, *found):
                    changes.append(Change("Update", str(id), fields))
            elif not object_diff.expires(obj):
                changes.append(Change("Create", str(id)))
        return changes

    async def drifted(
        self, release: Json, obj: Json, resource: Resource, live: Json
    ) -> list[FieldChange]:
        """Return what applying the stored object again would change."""
        wanted = _as_sent(obj | {"apiVersion": resource.api_version}, release)
        attempt = partial(self._attempt, resource, wanted, is_server_side(release))
        fields = await object_diff.drift(self.target.client, resource, live, wanted, attempt)
        return object_diff.with_managers(fields, live, MANAGER)

    async def restore_custom_resources(self, release: Json) -> None:
        """Patch drifted custom resources. Client-side Helm sends only what the chart changed."""
        for id, obj in (await release_objects(release, self.target)).items():
            is_custom = "." in id.group
            found = await self.find(id, obj["apiVersion"]) if is_custom else None
            if found and await self.drifted(release, obj, *found):
                await self._patch(found[0], _as_sent(obj, release), {})

    async def _attempt(self, resource: Resource, obj: Json, server_side: bool, _: Json) -> Json:
        if not server_side:
            return await self._patch(resource, obj, object_diff.DRY_RUN)
        # Not strict, since the release may have been made with disableOpenapiValidation.
        id, params = id_of(obj), {"fieldManager": MANAGER, "force": "true"}
        return await self.target.client.request(
            "PATCH",
            resource.path(id.namespace, id.name),
            body=obj,
            params=params | object_diff.DRY_RUN,
            content_type="application/apply-patch+yaml",
        )

    async def _patch(self, resource: Resource, obj: Json, params: Mapping[str, str]) -> Json:
        id, params = id_of(obj), {"fieldManager": MANAGER, **params}
        patch = partial(self.target.client.patch, resource, id.namespace, id.name, _no_nulls(obj))
        try:
            return await patch(type="strategic-merge", params=params)
        except ApiError as error:
            if error.code != 415:
                raise
        return await patch(params=params)


def is_server_side(release: Json) -> bool:
    """Helm 3 always applied client-side, and its records lack this field."""
    return release.get("apply_method") == "ssa"


def _as_sent(obj: Json, release: Json) -> Json:
    """Add the label and annotations that Helm adds when it applies an object."""
    annotations = {
        "meta.helm.sh/release-name": release["name"],
        "meta.helm.sh/release-namespace": release["namespace"],
    }
    return with_metadata(obj, {"app.kubernetes.io/managed-by": "Helm"}, annotations)


def _no_nulls(obj: Json) -> Json:
    """Drop nulls. A template uses them for blank fields, but in a patch they delete fields."""
    return {k: _no_nulls(v) if isinstance(v, dict) else v for k, v in obj.items() if v is not None}
