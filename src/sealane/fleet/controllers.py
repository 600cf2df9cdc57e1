"""Starts the fleet's controllers, and maps each watch event to the objects to enqueue."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import Deferred
from sealane.base.key import Key, key_of
from sealane.clusters.connections import ClusterConnector
from sealane.fleet.checks.checker import Checker
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import FLEET_KINDS, owner_of, queue_of, upgrades_queue
from sealane.fleet.releases.controller import ReleaseController
from sealane.fleet.releases.kept_sources import SourceKeeper
from sealane.fleet.sequences.controller import SequenceController
from sealane.fleet.sequences.rollout_status import RolloutReporter
from sealane.fleet.upgrades.versions_configmap import LABEL
from sealane.kube.resources import CONFIG_MAPS
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.pinner import Pinner
from sealane.registry import DEPLOYABLES
from sealane.runtime.informer import Informer, WatchEvent
from sealane.runtime.manager import Manager
from sealane.sources.kept import KeptSources


class FleetControllers:
    def __init__(
        self,
        mgr: Manager,
        connector: ClusterConnector,
        pinners: Mapping[str, Pinner[Any]],
        kept: KeptSources,
        fingerprints: Fingerprints,
        *,
        trust_authors: bool,
    ) -> None:
        self._mgr, checker = mgr, Checker(connector, trust_authors=trust_authors)
        self._config_maps = Informer(mgr.client, CONFIG_MAPS, mgr.namespaces, f"{LABEL}=true")
        reporter = RolloutReporter(mgr)
        self._deps = FleetDeps(
            mgr, connector, checker, pinners, reporter, self._config_maps, fingerprints
        )
        self._index, self._keeper = self._deps.index, SourceKeeper(self._deps, kept)
        self._sequences = SequenceController(self._deps)
        self._watched: set[str] = set()
        self._starting: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        starting = self._starting and not self._starting.done()
        refused = any(watch.error for watch in self._config_maps.watches)
        reconcilers = self._sequences.reconcilers.values()
        return bool(starting and not refused) or any(each.busy for each in reconcilers)

    def start_when_synced(self) -> None:
        """Subscribe to newly synced informers, and start once the fleet's own kinds are synced."""
        for kind in (*FLEET_KINDS, *DEPLOYABLES):
            if kind not in self._watched and (informer := self._mgr.cache.informers.get(kind)):
                self._subscribe(informer)
        if not self._starting and self._watched.issuperset(FLEET_KINDS):
            self._starting = self._mgr.tasks.spawn(self._start())

    async def _start(self) -> None:
        """Sync the version ConfigMaps first, so that no release goes to an upgrading cluster."""
        self._subscribe(self._config_maps)
        self._mgr.tasks.spawn(self._config_maps.run())
        await self._config_maps.synced()
        add, sequences = self._mgr.add_controller, self._sequences
        add("FleetRelease", ReleaseController(self._deps, self._keeper).reconcile, "fleetrelease")
        holds = sequences.reconcilers.__contains__
        add("RolloutSequence", sequences.reconcile, "rolloutsequence", holds)
        add("Rollout", self._report_missing_owner, "rollout")

    async def close(self) -> None:
        await self._deps.checker.client.close()

    def _subscribe(self, informer: Informer) -> None:
        self._watched.add(informer.resource.kind)
        informer.listeners.append(self._on_event)
        for key, obj in informer.objects.items():
            self._on_event(WatchEvent(key, None, obj))

    def _on_event(self, event: WatchEvent) -> None:
        old, new, (kind, namespace, name) = event.old, event.new, event.key
        self._index.replace(old, new)
        if not self._starting:
            return
        if kind in ("Rollout", "ConfigMap", *DEPLOYABLES):
            for each, sequence in self._index.all("RolloutSequence", namespace).items():
                if kind == "ConfigMap" or self._index.has_rollouts(namespace, upgrades_queue(each)):
                    self._mgr.queues.enqueue(key_of(sequence))
        if kind == "Rollout":
            self._enqueue(namespace, {queue_of(obj) for obj in (old, new) if obj})
        elif kind in DEPLOYABLES and new:
            self._enqueue(namespace, {own[0] for o in (old, new) if o and (own := owner_of(o))})
        elif kind in DEPLOYABLES or kind == "Cluster":
            # A deleted deployable may have had the name or the target that some child needs.
            self._enqueue_all(namespace)
        elif kind != "ConfigMap" and _spec_version(old) != _spec_version(new):
            self._enqueue_all(namespace)
            queue = name if kind == "FleetRelease" else upgrades_queue(name)
            for rollout in self._index.rollouts(namespace, queue):
                self._mgr.queues.enqueue(key_of(rollout.obj))

    def _enqueue(self, namespace: str, releases: set[str]) -> None:
        """Enqueue these releases, and the sequences that they or their dependents go through."""
        for name, release in self._index.all("FleetRelease", namespace).items() if releases else ():
            spec = release["spec"]
            if name in releases:
                self._mgr.queues.enqueue(key_of(release))
            elif not any(other["name"] in releases for other in spec.get("dependsOn", ())):
                continue
            self._mgr.queues.enqueue(Key("RolloutSequence", namespace, spec["sequenceRef"]["name"]))

    def _enqueue_all(self, namespace: str) -> None:
        for kind in ("FleetRelease", "RolloutSequence"):
            for name in self._index.all(kind, namespace):
                self._mgr.queues.enqueue(Key(kind, namespace, name))

    async def _report_missing_owner(self, key: Key) -> None:
        """Report on a Rollout with no release or sequence. Their controllers handle the rest."""
        if (obj := self._mgr.cache.get(key)) is None:
            return
        reason, kind, field = "Release", "FleetRelease", "releaseRef"
        if "versionUpgrade" in obj["spec"]:
            reason, kind, field = "Sequence", "RolloutSequence", "sequenceRef"
        owner = Key(kind, key.namespace, obj["spec"].get(field, {}).get("name", ""))
        if owner.name not in self._index.all(kind, key.namespace):
            why = f"spec.{field}: there is no {kind} {owner.name}; create it"
            with contextlib.suppress(Deferred):
                await self._deps.reporter.block(self._index.rollout(obj), reason, why, owner)


def _spec_version(obj: Json | None) -> object:
    return obj and (obj["metadata"]["uid"], obj["metadata"]["generation"])
