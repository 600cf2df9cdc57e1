"""Decides the readiness of a custom resource that has no Ready condition, from its kind.

The object alone does not show whether its controller is slow, or will never write a status.
"""

import asyncio
import re
import time
from collections import defaultdict
from dataclasses import dataclass, replace

from sealane.api.model import Json
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.openapi import Schema, SchemaReader, schema_in_crd
from sealane.kube.readiness import READY, Readiness
from sealane.kube.resources import CRDS, Resource, group_of
from sealane.kube.status_report import Report

STATUS_SECONDS = 20.0
"""How long after its creation an object waits for a status that its kind may never get."""

_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json"
_READY_PATH = re.compile(r"""\.status\.conditions\[\?\(@\.type *== *["']Ready["']\)\]""")


@dataclass(frozen=True)
class Expected:
    """The most that a kind's controller may report, and the least that it is sure to."""

    possible: Report
    promised: Report = Report.NOTHING


class ExpectedStatuses:
    """What the kinds of one cluster declare about their status."""

    def __init__(self) -> None:
        self._cache: dict[Resource, tuple[float, Expected]] = {}
        self._locks: defaultdict[Resource, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def settle(
        self, client: KubeClient, resource: Resource, namespace: str, verdict: Readiness, now: float
    ) -> Readiness:
        """Returns the final verdict for one that is `unconfirmed`. `now` is by our own clock."""
        assert verdict.unconfirmed
        created, clock = verdict.unconfirmed.created, client.connection.clock
        async with self._locks[resource]:
            # A newer object may have come with a newer CRD.
            if resource not in self._cache or self._cache[resource][0] < created:
                expected = await _read(client, resource, namespace)
                self._cache[resource] = max(time.time() + clock.ahead, created), expected
        return decide(verdict, self._cache[resource][1], now + clock.ahead - created)


def decide(verdict: Readiness, expected: Expected, age: float) -> Readiness:
    assert verdict.unconfirmed
    report = verdict.unconfirmed.report
    if report < expected.promised:
        return verdict
    if report >= expected.possible or age >= STATUS_SECONDS:
        return READY
    return replace(
        verdict,
        why=f"{verdict.why} (it counts as ready {STATUS_SECONDS:g}s after its creation)",
        timeout=max(verdict.timeout, 2 * STATUS_SECONDS),
        ready_in=STATUS_SECONDS - age,
    )


def expected_of(resource: Resource, schema: Schema, columns: list[Json]) -> Expected:
    """`columns` are a CRD's printer columns, or a Table's, which have no `jsonPath`."""
    status = schema.child("status")
    types = status.child("conditions").child(0).child("type").node.get("enum") or ()
    # A Table's column has its JSONPath in its description, unless the CRD describes it.
    paths = [each.get("jsonPath") or each.get("description", "") for each in columns]
    if "Ready" in types or any(map(_READY_PATH.search, paths)):
        return Expected(Report.READY, Report.READY)
    if group_of(resource.api_version) == "sealane.dev":
        return Expected(Report.STATUS, Report.STATUS)
    if not (resource.has_status or status.node):
        return Expected(Report.NOTHING)
    fields = status.node.get("properties") or {}
    possible = Report.STATUS if fields and "conditions" not in fields else Report.CONDITIONS
    shows_ready = any(
        (each["name"].lower(), each["type"]) == ("ready", "string") and ".status" not in path
        for each, path in zip(columns, paths, strict=True)
    )
    if shows_ready and "conditions" in fields:
        # A Ready column of unknown path may show another field, so any condition satisfies it.
        return Expected(Report.CONDITIONS, Report.CONDITIONS)
    return Expected(possible)


async def _read(client: KubeClient, resource: Resource, namespace: str) -> Expected:
    group, _, name = resource.api_version.rpartition("/")
    try:
        crd = await client.get(CRDS, "", f"{resource.plural}.{group}")
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        # Every account may read OpenAPI, and one that may list a kind may see its columns.
        path = resource.path(namespace)
        table = await client.request("GET", path, params={"limit": "1"}, accept=_TABLE)
        schema = await SchemaReader(client).schema(resource)
        return expected_of(resource, schema, table.get("columnDefinitions") or [])
    version: Json = next((each for each in crd["spec"]["versions"] if each["name"] == name), {})
    return expected_of(
        replace(resource, has_status="status" in (version.get("subresources") or {})),
        schema_in_crd(crd, resource.api_version, resource.kind) or Schema(),
        version.get("additionalPrinterColumns") or [],
    )
