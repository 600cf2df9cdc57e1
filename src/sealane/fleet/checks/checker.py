"""Makes one of a stage's checks, once, for one cluster."""

import asyncio
import math
import re
from dataclasses import dataclass
from typing import Any

import orjson

from sealane.api.gates import Check, HttpCheck, ObjectCheck, PrometheusCheck
from sealane.api.model import LocalRef
from sealane.api.targeted import TargetedSpec
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TerminalError
from sealane.clusters.connections import Targets
from sealane.fleet.checks.client import MAX_BODY_BYTES, CheckClient, parse_url, read_body, shown
from sealane.kube.cel import compile_test
from sealane.kube.resources import SECRETS
from sealane.runtime.reader import Reader

MAX_OBJECT_READS = 256
_ONE_SEGMENT = re.compile(r"(?!\.\.?$)[^/%?#]*")
_CAP = f"{MAX_BODY_BYTES >> 20} MiB"
_QUERY_FAULTS = {
    400: "the query is not valid PromQL",
    401: "give a login in prometheus.secretRef",
    403: "the login may not query",
    404: "give the server's address, without /api/v1/query",
    422: "the query cannot be evaluated",
}


@dataclass(frozen=True)
class Sample:
    passed: bool | None
    """None is no data, which is no pass, and no failure either."""
    message: str


class Checker:
    def __init__(self, targets: Targets, *, trust_authors: bool) -> None:
        self._targets, self._client = targets, CheckClient(trust_authors=trust_authors)
        self._reads = asyncio.Semaphore(MAX_OBJECT_READS)

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, reader: Reader, check: Check, cluster: str) -> Sample:
        """`check` has the cluster's values in it. Its timeout covers the wait for a turn too."""
        try:
            async with asyncio.timeout(parse_duration(check.timeout)):
                sample = await self._ask(reader, check, cluster)
        except TimeoutError:
            sample = Sample(None, f"no answer within {check.timeout}")
        except SealaneError as error:
            sample = Sample(None, error.message)
        return Sample(sample.passed, reader.redact(sample.message))

    async def _ask(self, reader: Reader, check: Check, cluster: str) -> Sample:
        if check.http:
            return await self._http(reader, check.http)
        if check.prometheus:
            return await self._prometheus(reader, check.prometheus)
        assert check.object, "the model asks for one of the three"
        async with self._reads:
            return await self._object(reader, check.object, cluster)

    async def _http(self, reader: Reader, check: HttpCheck) -> Sample:
        url = parse_url(check.url, "http.url")
        async with self._client.request(reader, url, check.secret_ref, "http") as response:
            said = f"{shown(url)} answered {response.status}"
            if response.status not in (check.expected_status or range(200, 300)):
                expected = " or ".join(map(str, check.expected_status)) or "200 to 299"
                return Sample(False, f"{said}, not {expected}")
            body = await read_body(response) if check.body_contains else b""
        if check.body_contains.encode(errors="replace") in body:
            return Sample(True, said)
        if len(body) > MAX_BODY_BYTES:
            return Sample(None, f"{said}, with more than the {_CAP} that are searched")
        return Sample(False, f"{said}, without the text of http.bodyContains")

    async def _prometheus(self, reader: Reader, check: PrometheusCheck) -> Sample:
        base = parse_url(check.url, "prometheus.url")
        path = f"{base.raw_path.rstrip('/')}/api/v1/query"
        url, form = base.with_path(path, encoded=True, keep_query=True), {"query": check.query}
        async with self._client.request(
            reader, url, check.secret_ref, "prometheus", form
        ) as response:
            if response.status != 200:
                why = _QUERY_FAULTS.get(response.status, "see its log")
                return Sample(None, f"{shown(base)} answered {response.status}; {why}")
            body = await read_body(response)
        if len(body) > MAX_BODY_BYTES:
            return Sample(None, f"the query gives more than {_CAP}; aggregate it, as with max()")
        try:
            return _judge(_numbers(orjson.loads(body)["data"]), check)
        except (ValueError, LookupError, TypeError):
            return Sample(None, f"{shown(base)} gave no numbers; check the URL and the query")

    async def _object(self, reader: Reader, check: ObjectCheck, cluster: str) -> Sample:
        _refuse_unsafe(check)
        test = compile_test(check.expression, "object.expression")
        spec = TargetedSpec.model_construct(
            cluster_ref=LocalRef(name=cluster), service_account_name=check.service_account_name
        )
        if self._targets.options(reader, spec).render_directory:
            return Sample(None, f"Cluster {cluster} only renders files, so it has no objects")
        target = await self._targets.connect(reader, spec)
        resource = await target.discovery.resource(check.api_version, check.kind)
        if resource is None:
            return Sample(None, f"the cluster has no kind {check.kind} in {check.api_version}")
        namespace = (check.namespace or target.namespace) if resource.namespaced else ""
        what = (
            f"{check.kind} {namespace}/{check.name}" if namespace else f"{check.kind} {check.name}"
        )
        obj = await target.client.find(resource, namespace, check.name)
        if obj is None:
            return Sample(None, f"there is no {what}")
        holds = test.holds(obj)
        verdict = {True: "is true of", False: "is false of", None: "has no value for"}[holds]
        return Sample(holds, f"`{check.expression[:200]}` {verdict} {what}")


def _refuse_unsafe(check: ObjectCheck) -> None:
    if (check.api_version, check.kind) == (SECRETS.api_version, SECRETS.kind):
        raise TerminalError(
            "object.kind: a Secret cannot be tested, since the answers would give its values "
            "away; test another object"
        )
    for field, name in (("name", check.name), ("namespace", check.namespace)):
        if not _ONE_SEGMENT.fullmatch(name):
            raise TerminalError(f"object.{field}: {name[:80]!r} is not a name; give the name alone")


def _numbers(data: Any) -> list[float]:
    match data["resultType"]:
        case "scalar":
            pairs = [data["result"]]
        case "vector":
            pairs = [series["value"] for series in data["result"]]
        case "matrix":
            pairs = [pair for series in data["result"] for pair in series["values"]]
        case _:
            raise ValueError("not numbers")
    return [float(value) for _, value in pairs]


def _judge(values: list[float], check: PrometheusCheck) -> Sample:
    """A value out of bounds is a bad answer, whatever is missing beside it."""
    numbers = [value for value in values if not math.isnan(value)]
    low, high = min(numbers, default=math.nan), max(numbers, default=math.nan)
    if check.max is not None and high > check.max:
        return Sample(False, f"the query gives {high:.10g}, above the max of {check.max:.10g}")
    if check.min is not None and low < check.min:
        return Sample(False, f"the query gives {low:.10g}, below the min of {check.min:.10g}")
    if not values or len(numbers) < len(values):
        return Sample(None, f"the query gives {'NaN' if values else 'no data'}")
    return Sample(True, f"the query gives {low:.10g}" + (f" to {high:.10g}" if high > low else ""))
