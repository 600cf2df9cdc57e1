"""Lists and watches objects by kind, name and label."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from sealane.api.kinds import ROLLOUT, Kind
from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import Gone, NotFound
from sealane.kube.resources import Resource
from sealane.service.errors import NO_CRDS, ObjectNotFound
from sealane.service.objects import describe_missing
from sealane.service.rollouts.objects import sort_key

OnChange = Callable[[Json, bool], None]
"""Takes an object, and whether it was deleted."""


@dataclass(frozen=True)
class Target:
    kind: Kind
    name: str | None = None
    """None stands for every object of the kind."""


@dataclass(frozen=True)
class ObjectQuery:
    targets: Sequence[Target]
    namespace: str
    """Empty for all namespaces."""
    selector: str = ""

    @property
    def location(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else "any namespace"


@dataclass(frozen=True)
class QueryResult:
    by_target: dict[Target, list[Json]]
    """It lacks a target whose object or CRD does not exist."""
    error: ObjectNotFound | None
    """Set if a named object is missing, or if none of the kinds has its CRD."""

    @property
    def objects(self) -> list[Json]:
        return list({key_of(o): o for found in self.by_target.values() for o in found}.values())


async def fetch(client: KubeClient, query: ObjectQuery) -> QueryResult:
    """Read all targets. A missing one is reported in the result, so the rest can be shown."""
    answers = await asyncio.gather(*(_read(client, query, each) for each in query.targets))
    pairs = zip(query.targets, answers, strict=True)
    found = {target: objects for target, objects in pairs if objects is not None}
    problems = [
        await describe_missing(client, target.kind, query.namespace, target.name)
        for target in query.targets
        if target.name and target not in found
    ] or ([] if found else [NO_CRDS])
    return QueryResult(found, ObjectNotFound(problems[-1], problems[:-1]) if problems else None)


async def require_all(
    client: KubeClient, query: ObjectQuery, kinds: Collection[str] = ()
) -> list[Json]:
    """Return at least one object. `kinds` narrows a category, such as `all`, to those that fit."""
    targets = [each for each in query.targets if each.name or each.kind.kind in kinds]
    result = await fetch(client, replace(query, targets=targets or query.targets))
    if result.error or not result.objects:
        raise result.error or ObjectNotFound(f"nothing matches in {query.location}")
    return result.objects


async def _read(client: KubeClient, query: ObjectQuery, target: Target) -> list[Json] | None:
    resource = Resource.of(target.kind)
    try:
        if target.name:
            return [await client.get(resource, query.namespace, target.name)]
        objects = await client.list(resource, query.namespace, selector=query.selector)
    except NotFound:
        return None
    return sorted(objects, key=sort_key) if target.kind is ROLLOUT else objects


async def watch(
    client: KubeClient, query: ObjectQuery, since: QueryResult, on_change: OnChange
) -> None:
    """Report each change until cancelled. An unchanged object may be reported again."""

    async def watch_target(target: Target, listed: list[Json]) -> None:
        resource, namespace = Resource.of(target.kind), query.namespace
        fields = f"metadata.name={target.name}" if target.name else ""
        params = {"labelSelector": query.selector, "fieldSelector": fields}
        known = {key_of(obj): obj for obj in listed}
        while True:
            # List again whenever the server ends the stream, so that no deletion is missed.
            with contextlib.suppress(Gone):
                pages = [page async for page in client.pages(resource, namespace, params=params)]
                before, known = known, {key_of(o): o for page in pages for o in page["items"]}
                for key, obj in (before | known).items():
                    on_change(obj, key not in known)
                version = pages[0]["metadata"]["resourceVersion"]
                async for event, obj in client.watch(resource, namespace, version, params=params):
                    if event != "BOOKMARK":
                        known[key_of(obj)] = obj
                        on_change(obj, event == "DELETED")
                    if event == "DELETED":
                        del known[key_of(obj)]
            await asyncio.sleep(1)

    async with asyncio.TaskGroup() as group:
        for target, listed in since.by_target.items():
            group.create_task(watch_target(target, listed))
