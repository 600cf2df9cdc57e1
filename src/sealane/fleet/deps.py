"""What the fleet's controllers share."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.base.key import Key
from sealane.clusters.connections import ClusterConnector
from sealane.fleet.checks.checker import Checker
from sealane.fleet.index import FleetIndex, RolloutView, queue_of
from sealane.fleet.releases.children import ChildTemplate
from sealane.fleet.sequences.rollout_status import RolloutReporter
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import Resource
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.pinner import Pinner
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Manager

ROLLOUTS = Resource.of(ROLLOUT)
DELETION_PREVENTED = (
    "spec.deletionPolicy is PREVENT; set it to DELETE or ABANDON to let this object go"
)
LARGE_FLEET = 20
"""With more clusters than this, reconciles and status writes are throttled."""
_THROTTLE_FACTOR, _MAX_THROTTLE = 9, 0.5


@dataclass
class FleetDeps:
    mgr: Manager
    connector: ClusterConnector
    checker: Checker
    pinners: Mapping[str, Pinner[Any]]
    reporter: RolloutReporter
    version_config_maps: Informer
    """Watches every `<cluster>-versions`."""
    fingerprints: Fingerprints
    index: FleetIndex = field(default_factory=FleetIndex)
    claims: dict[Key, Mapping[str, bool]] = field(default_factory=dict)
    """The clusters that each sequence has decided to change, until the cache shows the change.

    Without this, one sequence could start an upgrade while another is still writing a release.
    """

    def claimed_clusters(self, namespace: str) -> dict[str, bool]:
        """Return each claimed cluster, and whether it is claimed for an upgrade."""
        found: dict[str, bool] = {}
        for sequence, clusters in self.claims.items():
            if sequence.namespace == namespace:
                found |= {name: found.get(name) or upgrade for name, upgrade in clusters.items()}
        return found

    def child_template(self, rollout: RolloutView) -> ChildTemplate:
        return self.index.cached(rollout.obj, self._compile, by="uid")

    async def create_rollout(self, owner: Json, name: str, spec: Json, labels: Json) -> None:
        """Create a Rollout in its release's or sequence's shard, and wait for the cache."""
        labels = self.mgr.shard.labels_of(owner) | labels
        metadata = {"name": name, "namespace": owner["metadata"]["namespace"], "labels": labels}
        head = {"apiVersion": ROLLOUT.api_version, "kind": ROLLOUT.kind, "metadata": metadata}
        await self.mgr.cache.wait_for(await self.mgr.client.create(ROLLOUTS, head | {"spec": spec}))

    async def patch_rollout(self, owner: Json, name: str, spec: Json, labels: Json) -> None:
        patch = {"metadata": {"labels": self.mgr.shard.labels_of(owner) | labels}, "spec": spec}
        patched = await self.mgr.client.patch(ROLLOUTS, owner["metadata"]["namespace"], name, patch)
        await self.mgr.cache.wait_for(patched)

    async def delete(self, resource: Resource, obj: Json) -> None:
        """Delete by UID, which spares a later object of the same name."""
        with contextlib.suppress(NotFound, Conflict):
            where = obj["metadata"]["namespace"], obj["metadata"]["name"]
            await self.mgr.client.delete(resource, *where, uid=obj["metadata"]["uid"])

    def _compile(self, obj: Json) -> ChildTemplate:
        template = self.index.rollout(obj).frozen.template
        return ChildTemplate(queue_of(obj), template, self.pinners[template.kind])


async def throttle(took: float, clusters: int) -> None:
    """Sleep after a reconcile of a large fleet, so that the next one handles many changes.

    Children change constantly during a rollout, so this sleep alone bounds our share of the CPU.
    """
    if clusters > LARGE_FLEET:
        await asyncio.sleep(min(_THROTTLE_FACTOR * took, _MAX_THROTTLE))
