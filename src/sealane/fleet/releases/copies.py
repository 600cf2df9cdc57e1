"""Immutable copies of the ConfigMaps and Secrets that a release's children read."""

import base64
import contextlib
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from sealane.api.fleet_release import COPY_ANNOTATION, RELEASE_LABEL
from sealane.api.model import Json
from sealane.base.key import Key
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import RolloutView
from sealane.fleet.releases.children import digest
from sealane.kube.errors import Conflict
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource
from sealane.reconciler.pinner import DataUse
from sealane.runtime.reader import MissingReference, Reader
from sealane.runtime.secret_cache import Data

RESOURCES = {each.kind: each for each in (CONFIG_MAPS, SECRETS)}


class Copies:
    """Names the copies of what exists now, and stores them on request. Lives for one reconcile."""

    def __init__(
        self, deps: FleetDeps, reader: Reader, live: Sequence[str], rollouts: Sequence[RolloutView]
    ) -> None:
        self._deps, self._reader, self._live, self._rollouts = deps, reader, live, rollouts
        self._names: dict[tuple[str, str], tuple[str, bool]] = {}
        """By kind and name: the copy's name, and whether the original exists."""
        self._unstored: dict[tuple[str, str], tuple[str, Data]] = {}
        """By kind and the copy's name: the original's name and data."""

    def is_live(self, secret: str) -> bool:
        return any(fnmatchcase(secret, pattern) for pattern in self._live)

    async def name_of(self, use: DataUse) -> str:
        """Return the name that a child reads. A missing optional object gets a name but no copy."""
        if use.kind == SECRETS.kind and self.is_live(use.name):
            return use.name
        if (key := (use.kind, use.name)) not in self._names:
            data = await self._reader.find(RESOURCES[use.kind], use.name)
            self._names[key] = await self._name(use, data), data is not None
        name, exists = self._names[key]
        if not (exists or use.optional):
            raise MissingReference(f"there is no {use.kind} {use.name} for its child; create it")
        return name

    async def have_same_keys(self, one: str, other: str) -> bool:
        """Compare two Secrets' copies, which need not be stored yet."""
        keys = []
        for name in (one, other):
            unstored = self._unstored.get((SECRETS.kind, name))
            keys.append(
                set(unstored[1] if unstored else await self._reader.find(SECRETS, name) or ())
            )
        return keys[0] == keys[1]

    async def store(self, config_maps: Collection[str], secrets: Collection[str]) -> None:
        """Create these copies. Call it before storing the Rollout that names them."""
        for resource, names in ((CONFIG_MAPS, config_maps), (SECRETS, secrets)):
            for name in names:
                if unstored := self._unstored.pop((resource.kind, name), None):
                    await self._create(resource, name, *unstored)

    async def _name(self, use: DataUse, data: Data | None) -> str:
        release, stem = self._reader.key, use.name[:240].rstrip(".-")
        if use.kind == CONFIG_MAPS.kind or data is None:
            name = f"{stem}-{digest([release.name, use.name, data], 10)}"
            named = (each.config_maps.get(use.name) == name for each in self._rollouts)
            if data is not None and any(named):
                await self._restore(CONFIG_MAPS, name, use.name, data)
                return name
        else:
            # The hash has a key, or the name would confirm a guess at the secret.
            owner = "/".join((*release, use.name))
            name = f"{stem}-{self._deps.fingerprints.of(owner, data)[-10:]}"
            if kept := await self._kept_secret(use.name, name, data):
                return kept
        if data is not None:
            self._unstored[use.kind, name] = use.name, data
        return name

    async def _kept_secret(self, original: str, name: str, data: Data) -> str:
        """Return a Rollout's copy that has this data. It has another name if the key was lost."""
        kept = dict.fromkeys(r.secrets.get(original, original) for r in reversed(self._rollouts))
        if name in kept:
            await self._restore(SECRETS, name, original, data)
            return name
        for each in kept:
            if each != original and await self._reader.find(SECRETS, each) == data:
                return each
        return ""

    async def _restore(self, resource: Resource, name: str, original: str, data: Data) -> None:
        """Make a Rollout's copy again, if it was deleted or left out of a backup."""
        if await self._reader.find(resource, name) is None:
            await self._create(resource, name, original, data)

    async def _create(self, resource: Resource, name: str, original: str, data: Data) -> None:
        mgr, release = self._deps.mgr, self._reader.key
        metadata = {
            "name": name,
            "namespace": release.namespace,
            "labels": {RELEASE_LABEL: release.name},
            "annotations": {COPY_ANNOTATION: original},
        }
        with contextlib.suppress(Conflict):
            body = {"metadata": metadata, "immutable": True, **_content(resource, data)}
            await mgr.client.create(resource, body)
        mgr.secret_cache.forget(Key(resource.kind, release.namespace, name))


async def delete_copies(deps: FleetDeps, release: Key, in_use: Collection[tuple[str, str]]) -> None:
    """Delete the release's copies, except those whose kind and name are `in_use`."""
    selector = f"{RELEASE_LABEL}={release.name}"
    for kind, resource in RESOURCES.items():
        for copy in await deps.mgr.client.list(resource, release.namespace, selector=selector):
            name, annotations = copy["metadata"]["name"], copy["metadata"].get("annotations") or {}
            if COPY_ANNOTATION in annotations and (kind, name) not in in_use:
                await deps.delete(resource, copy)


def _content(resource: Resource, data: Data) -> Json:
    if resource is SECRETS:
        return {"data": {key: _base64(text) for key, text in data.items()}}
    body: Json = {"data": {}, "binaryData": {}}
    for key, text in data.items():
        try:
            body["data"][key] = text.encode().decode()
        except UnicodeEncodeError:
            body["binaryData"][key] = _base64(text)
    return body


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()
