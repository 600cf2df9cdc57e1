"""Finds the schemas that give substituted values their types."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from sealane.api.crds import crd
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.kube.built_in_types import built_in_schema
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.openapi import Schema, SchemaReader, schema_in_crd
from sealane.kube.resources import CRDS

_own_crd = cache(crd)


@dataclass(frozen=True, repr=False)
class SchemaSources:
    """Where to look for a custom kind whose CRD is not in the set."""

    own_kinds: Collection[Kind] = ()
    cluster: tuple[KubeClient, Discovery] | None = None
    objects: Sequence[Json] = ()
    """With no cluster, the objects that stand in for it. Only their CRDs are read."""


class Schemas:
    """The schemas for one render. A CRD in the set comes first, since it replaces the live one."""

    def __init__(self, rendered: Iterable[Json], sources: SchemaSources) -> None:
        self._sources = sources
        self._crds = [each for each in (*rendered, *sources.objects) if each["kind"] == CRDS.kind]
        self._found: dict[tuple[str, str], Schema] = {}

    async def fetch(self, types: Iterable[tuple[str, str]]) -> None:
        """Ask the cluster for each apiVersion and kind that is neither built in nor in the set."""
        if not self._sources.cluster:
            return
        client, discovery = self._sources.cluster
        reader = SchemaReader(client)
        for type in types:
            resource = None if self._defined(*type) else await discovery.resource(*type)
            if resource and (schema := await reader.schema(resource)).node:
                self._found[type] = schema

    def of(self, api_version: str, kind: str) -> Schema:
        """Return a kind's schema. Sealane's own kinds are also found with no `api_version`."""
        if (type := (api_version, kind)) not in self._found:
            self._found[type] = self._defined(*type) or self._own(*type) or Schema()
        return self._found[type]

    def _defined(self, api_version: str, kind: str) -> Schema | None:
        found = (schema_in_crd(each, api_version, kind) for each in self._crds)
        return built_in_schema(api_version, kind) or next(filter(None, found), None)

    def _own(self, api_version: str, kind: str) -> Schema | None:
        for each in self._sources.own_kinds:
            if each.kind == kind:
                return schema_in_crd(_own_crd(each), api_version or each.api_version, kind)
        return None
