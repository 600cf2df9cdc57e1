"""The fleet's controllers together, and which change concerns which of them."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import Deferred
from sealane.base.key import Key, key_of
from sealane.clusters.connections import Targets
from sealane.fleet.checks.checker import Checker
from sealane.fleet.context import FleetDeps
from sealane.fleet.index import FLEET_KINDS, owner_of, queue_of, upgrades_lane
from sealane.fleet.releases.controller import ReleaseController
from sealane.fleet.sequences.controller import SequenceController
from sealane.fleet.sequences.rollout_status import Reports
from sealane.fleet.upgrades.record import LABEL
from sealane.kube.resources import CONFIG_MAPS
from sealane.reconciler.pinner import Pinner
from sealane.registry import DEPLOYABLES
from sealane.runtime.informer import Informer, WatchEvent
from sealane.runtime.manager import Manager


class FleetControllers:
    def __init__(
        self,
        mgr: Manager,
        targets: Targets,
        pinners: Mapping[str, Pinner[Any]],
        *,
        trust_authors: bool,
    ) -> None:
        self._mgr, self._checker = mgr, Checker(targets, trust_authors=trust_authors)
        self._config_maps = Informer(mgr.client, CONFIG_MAPS, mgr.namespaces, f"{LABEL}=true")
        self._deps = FleetDeps(mgr, pinners, Reports(mgr), self._config_maps)
        self._index = self._deps.index
        self._sequences = SequenceController(self._deps, targets, self._checker)
        self._followed: set[str] = set()
        self._started = False
        self._starting: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        starting = self._starting and not self._starting.done()
        refused = any(watch.error for watch in self._config_maps.watches)
        return bool(starting and not refused) or self._sequences.busy

    def take_up(self) -> None:
        """Call it whenever more caches are full. It starts once it has those of its own kinds."""
        for kind in (*FLEET_KINDS, *DEPLOYABLES):
            if kind not in self._followed and (informer := self._mgr.cache.informers.get(kind)):
                self._follow(informer)
        if not self._started and self._followed.issuperset(FLEET_KINDS):
            self._started = True
            self._starting = self._mgr.tasks.spawn(self._start())

    async def _start(self) -> None:
        """No release may move before it is known which clusters are being upgraded."""
        self._follow(self._config_maps)
        self._mgr.tasks.spawn(self._config_maps.run())
        await self._config_maps.synced()
        ReleaseController(self._deps).start()
        self._sequences.start()
        self._mgr.add_controller("Rollout", self._look_for_owner, "rollout")

    async def close(self) -> None:
        await self._checker.close()

    def _follow(self, informer: Informer) -> None:
        self._followed.add(informer.resource.kind)
        informer.listeners.append(self._changed)
        for key, obj in informer.objects.items():
            self._changed(WatchEvent(key, None, obj))

    def _changed(self, change: WatchEvent) -> None:
        old, new, (kind, namespace, name) = change.old, change.new, change.key
        self._index.replace(old, new)
        if not self._started:
            return
        if kind in ("Rollout", "ConfigMap", *DEPLOYABLES):
            self._wake_upgraders(namespace, everyone=kind == "ConfigMap")
        if kind == "Rollout":
            self._wake(namespace, {queue_of(obj) for obj in (old, new) if obj})
        elif kind in DEPLOYABLES:
            owners = {owner[0] for obj in (old, new) if obj and (owner := owner_of(obj))}
            # One that goes may have been in the way of a child.
            self._wake(namespace, owners if new else None)
        elif kind == "Cluster" or (
            kind != "ConfigMap" and _spec_version(old) != _spec_version(new)
        ):
            self._wake(namespace, None)
            queue = name if kind == "FleetRelease" else upgrades_lane(name)
            for rollout in self._index.rollouts(namespace, queue) if kind != "Cluster" else ():
                self._mgr.queues.enqueue(key_of(rollout.obj))

    def _wake_upgraders(self, namespace: str, *, everyone: bool) -> None:
        for name, sequence in self._index.all("RolloutSequence", namespace).items():
            if everyone or self._index.has_rollouts(namespace, upgrades_lane(name)):
                self._mgr.queues.enqueue(key_of(sequence))

    def _wake(self, namespace: str, names: set[str] | None) -> None:
        """Those releases, or all, and the sequences that they or their dependents go through."""
        if names is not None and not names:
            return
        for name, release in self._index.all("FleetRelease", namespace).items():
            spec = release["spec"]
            if names is None or name in names:
                self._mgr.queues.enqueue(key_of(release))
            elif not any(other["name"] in names for other in spec.get("dependsOn", ())):
                continue
            self._mgr.queues.enqueue(Key("RolloutSequence", namespace, spec["sequenceRef"]["name"]))
        for sequence in (
            self._index.all("RolloutSequence", namespace).values() if names is None else ()
        ):
            self._mgr.queues.enqueue(key_of(sequence))

    async def _look_for_owner(self, key: Key) -> None:
        """Every other Rollout is in the hands of its release and its sequence."""
        if (obj := self._mgr.cache.get(key)) is None:
            return
        upgrade = "versionUpgrade" in obj["spec"]
        kind, field = (
            ("RolloutSequence", "sequenceRef") if upgrade else ("FleetRelease", "releaseRef")
        )
        name = obj["spec"].get(field, {}).get("name", "")
        if name not in self._index.all(kind, key.namespace):
            why = f"spec.{field}: there is no {kind} {name}; create it"
            with contextlib.suppress(Deferred):
                reason = "Sequence" if upgrade else "Release"
                await self._deps.reporter.hold(self._index.rollout(obj), reason, why)


def _spec_version(obj: Json | None) -> object:
    return obj and (obj["metadata"]["uid"], obj["metadata"]["generation"])
