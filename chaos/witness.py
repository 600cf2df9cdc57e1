"""Watches the hub, the members and the backends all through a run, for what leaves no trace."""

import asyncio
import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import partial

from chaos import survey
from chaos.apps import MEMBERS
from chaos.author import Author
from chaos.fleet_judges import Ending
from chaos.journal import Journal
from chaos.judges import Identities, Passage, Secrets
from chaos.plan import FLEET
from chaos.scene import Scene
from sealane.api.fleet_release import CLUSTER_ANNOTATION, RELEASE_LABEL
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.errors import SealaneError
from sealane.kube.client import KubeClient
from sealane.kube.resources import CONFIG_MAPS, EVENTS, Resource
from sealane.registry import CRD_KINDS, DEPLOYABLES

_Objects = dict[str, Json]


class Witness:
    def __init__(self, scene: Scene, author: Author, journal: Journal) -> None:
        self._scene, self._author, self._journal = scene, author, journal
        self._identities, self._secrets = Identities(), Secrets(scene.secrets())
        self.passage = Passage()
        self.runs: dict[str, tuple[str, str]] = {}
        """The kind and the result of each."""
        self.rollouts: dict[str, str] = {}
        """The state of each rollout of the app `FLEET`."""
        self._ended: dict[str, Json] = {}
        self.departures: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        """By release and revision, the resource version at which each cluster's child left it."""
        self._pinned: dict[str, str] = {}

    def watches(self) -> list[Coroutine[None, None, None]]:
        scene, hub = self._scene, self._scene.world
        on_hub = [*map(Resource.of, CRD_KINDS), EVENTS, CONFIG_MAPS]
        found = [_follow(hub.client, each, hub.namespace, self._on_hub) for each in on_hub]
        for cluster, member in MEMBERS.items():
            client, see = scene.clients[member], partial(self._on_member, cluster)
            found.append(_follow(client, CONFIG_MAPS, scene.namespace(cluster), see))
        return [*found, self._poll_backends()]

    def search(self, where: str, text: str) -> None:
        self._journal.fail("secrets", *self._secrets.shown(where, text))

    def endings(self) -> list[Ending]:
        found = []
        for name, rollout in self._ended.items():
            spec, status = rollout["spec"], rollout["status"]
            release = spec.get("releaseRef", {}).get("name")
            is_bad = bool(release) and self._author.is_bad(release, spec["frozen"]["revision"])
            found.append(Ending(name, status["state"], is_bad, status.get("message", "")))
        return found

    async def _poll_backends(self) -> None:
        while True:
            self._compare("pulumi", survey.in_pulumi(self._scene.backend))
            self._compare("aws", await survey.in_aws(self._scene.aws))
            await asyncio.sleep(2)

    def _on_member(self, cluster: str, _: list[Json], objects: _Objects) -> None:
        self._compare(cluster, dict(map(survey.config_map_thing, objects.values())))

    def _compare(self, place: str, things: survey.Things) -> None:
        ids = {name: thing.id for name, thing in things.items() if thing.id}
        self._journal.fail("deletions", *self._identities.see(place, ids, self._author.wanted()))

    def _on_hub(self, changed: list[Json], _: _Objects) -> None:
        for obj in changed:
            kind, name = obj["kind"], obj["metadata"]["name"]
            self.search(f"{kind}/{name}", json.dumps(obj))
            status = obj.get("status", {})
            if kind == "Rollout":
                if obj["spec"].get("releaseRef", {}).get("name") == FLEET:
                    self.rollouts[name] = status.get("state", "RUNNING")
                if status.get("state") in ("COMPLETED", "FAILED"):
                    self._ended.setdefault(name, obj)
            elif kind in DEPLOYABLES:
                self.runs |= {run["id"]: (kind, run["result"]) for run in status.get("history", ())}
                self._on_deployable(obj)

    def _on_deployable(self, obj: Json) -> None:
        metadata, summary = obj["metadata"], View(obj)
        app = metadata.get("labels", {}).get(RELEASE_LABEL, metadata["name"])
        # The next commit would lift the stall, and so hide it.
        if summary.state == "Stalled" and not self._author.has_broken(app, summary.revision):
            self._journal.fail("stalls", f"{metadata['name']} gave up: {summary.message}")
        if RELEASE_LABEL not in metadata.get("labels", {}):
            return
        cluster, revision = (
            metadata["annotations"][CLUSTER_ANNOTATION],
            obj["spec"]["pinnedRevision"],
        )
        if (before := self._pinned.get(metadata["name"], revision)) != revision:
            self.departures[app, before].setdefault(cluster, int(metadata["resourceVersion"]))
        self._pinned[metadata["name"]] = revision
        if app == FLEET:
            key = cluster, revision
            self.passage.given.setdefault(key, time.time())
            if summary.ready and summary.revision == revision:
                self.passage.ready.setdefault(key, _status_written(obj))


def _status_written(obj: Json) -> float:
    """By the API server's clock, which is not stepped, and does not suffer a late watch."""
    entries = [e for e in obj["metadata"]["managedFields"] if e.get("subresource") == "status"]
    return max(datetime.fromisoformat(entry["time"]).timestamp() for entry in entries)


async def _follow(
    client: KubeClient,
    resource: Resource,
    namespace: str,
    see: Callable[[list[Json], _Objects], None],
) -> None:
    """Gives `see` what changed, and all there is. It never backs off, so that it misses little."""
    while True:
        with contextlib.suppress(SealaneError):
            pages = [page async for page in client.pages(resource, namespace)]
            objects = {obj["metadata"]["name"]: obj for page in pages for obj in page["items"]}
            see([*objects.values()], objects)
            version = pages[-1]["metadata"]["resourceVersion"]
            async for type, obj in client.watch(resource, namespace, version):
                if type == "BOOKMARK":
                    continue
                objects[obj["metadata"]["name"]] = obj
                if type == "DELETED":
                    del objects[obj["metadata"]["name"]]
                see([obj], objects)
        await asyncio.sleep(0.5)
