"""Turns the manifest and the hooks in a release's record into the objects that are applied."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sealane.api.model import Json
from sealane.apply.hooks import Hook
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.clusters import normalize
from sealane.clusters.inventory import CRD, ObjectId, id_of
from sealane.kube.discovery import Discovery
from sealane.kube.documents import Document, read_documents, scan_documents
from sealane.kube.resources import group_of

Objects = dict[ObjectId, Json]

_SOURCE = re.compile(r"^---\n# Source: (.*)\n", re.M)


def documents_of(manifest: str, *, skip_invalid: bool = False) -> list[Document]:
    """Return a manifest's objects, each with the template that it comes from. This call blocks."""
    parts = ["the manifest", *_SOURCE.split(manifest)]
    return [
        document
        for file, text in zip(parts[::2], map(str.encode, parts[1::2]), strict=True)
        for document in (
            scan_documents(text, file)[0] if skip_invalid else read_documents(text, file)
        )
    ]


@dataclass
class Parser:
    """Gives each object the namespace that Helm would."""

    discovery: Discovery
    namespace: str
    assume_namespaced: bool = True
    """For a kind that is not served. If False, it is namespaced only if the object says so."""
    _scopes: dict[tuple[str, str], bool] = field(default_factory=dict)
    """Whether each kind is namespaced, for the CRDs that were parsed so far."""
    unserved: list[Document] = field(default_factory=list)
    """An object of each kind that neither the cluster nor those CRDs define."""
    origins: dict[ObjectId, str] = field(default_factory=dict)

    async def objects(self, documents: Iterable[Document]) -> Objects:
        """Normalize the documents. Of two for the same object, the later wins, as in Helm."""
        objects = Objects()
        for document in sorted(documents, key=lambda each: each.body["kind"] != CRD[1]):
            found = await normalize.assign_namespaces(
                [document], self.namespace, self._is_namespaced, None
            )
            objects |= found
            self.origins |= dict.fromkeys(found, document.file)
            self.define(found)
        return objects

    def define(self, objects: Objects) -> None:
        """Note the kinds that the CRDs among these objects define."""
        for spec in (obj["spec"] for id, obj in objects.items() if id[:2] == CRD):
            self._scopes[spec["group"], spec["names"]["kind"]] = spec.get("scope") != "Cluster"

    async def recorded(self, release: Json) -> Objects:
        """Return an earlier revision's objects unchecked, since they may be invalid."""
        objects, manifest = Objects(), release.get("manifest") or ""
        for document in await in_thread(lambda: documents_of(manifest, skip_invalid=True)):
            obj, metadata = document.body, document.body["metadata"]
            namespace = metadata.pop("namespace", "") or self.namespace
            if await self._is_namespaced(document):
                metadata["namespace"] = namespace
            objects[id_of(obj)] = obj
        return objects

    async def hooks(self, release: Json, events: Iterable[str], origin: str) -> list[Hook]:
        hooks, wanted = [], set(events)
        for record in release.get("hooks") or ():
            if wanted.isdisjoint(record.get("events") or ()):
                continue
            text, file = record["manifest"].encode(), record.get("path", "a hook")
            hooks += [
                Hook(
                    obj=await self._hook_object(document),
                    events=frozenset(record["events"]),
                    weight=record.get("weight", 0),
                    delete_policies=frozenset(record.get("delete_policies") or ()),
                    origin=f"{file} {origin}",
                    name=record.get("name", ""),
                )
                for document in read_documents(text, file, generated_names=True)
            ]
        return hooks

    def require_served(self) -> None:
        for document in self.unserved:
            kind, version = document.body["kind"], document.body["apiVersion"]
            if (group_of(version), kind) not in self._scopes:
                raise TerminalError(
                    f"{document.file}: the cluster has no kind {kind} in {version}; install its "
                    "CRD, or use a version of the chart that fits the cluster"
                )

    async def _hook_object(self, document: Document) -> Json:
        """Normalize a hook. It may have a generateName in place of a name."""
        metadata = document.body["metadata"]
        body = document.body | {"metadata": metadata | {"name": metadata.get("name") or "hook"}}
        [obj] = (await self.objects([replace(document, body=body)])).values()
        if not metadata.get("name"):
            del obj["metadata"]["name"]
        return obj

    async def _is_namespaced(self, document: Document) -> bool:
        version, kind = document.body["apiVersion"], document.body["kind"]
        if (type := (group_of(version), kind)) in self._scopes:
            return self._scopes[type]
        if not (resource := await self.discovery.resource(version, kind)):
            self.unserved.append(document)
            resource = await self.discovery.preferred(*type)
        if resource:
            return resource.namespaced
        return self.assume_namespaced or bool(document.body["metadata"].get("namespace"))
