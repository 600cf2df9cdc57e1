"""Runs one of a stage's checks, once, for one cluster."""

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
from sealane.base.errors import Deferred, SealaneError, TerminalError
from sealane.clusters.connections import ClusterConnector
from sealane.fleet.checks import client
from sealane.kube.cel import compile_test
from sealane.kube.resources import SECRETS
from sealane.runtime.reader import Reader

MAX_OBJECT_READS = 256
_ONE_SEGMENT = re.compile(r"(?!\.\.?$)[^/%?#]*")
_CAP = f"{client.MAX_BODY_BYTES >> 20} MiB"
_QUERY_HINTS = {
    400: "the query is not valid PromQL",
    401: "give credentials in prometheus.secretRef",
    403: "the credentials may not query",
    404: "give the server's address, without /api/v1/query",
    422: "the query cannot be evaluated",
}


@dataclass(frozen=True)
class Measurement:
    passed: bool | None
    """None means no data, which neither passes nor fails."""
    message: str


class Checker:
    def __init__(self, connector: ClusterConnector, *, trust_authors: bool) -> None:
        self._connector, self.client = connector, client.CheckClient(trust_authors=trust_authors)
        self._reads = asyncio.Semaphore(MAX_OBJECT_READS)

    async def run(self, reader: Reader, check: Check, cluster: str) -> Measurement:
        """Run a check whose references are filled in. Its timeout includes time spent queued."""
        try:
            async with asyncio.timeout(parse_duration(check.timeout)):
                result = await self._dispatch(reader, check, cluster)
        except TimeoutError:
            result = Measurement(None, f"no answer within {check.timeout}")
        except Deferred:
            result = Measurement(None, f"Cluster {cluster} has not answered yet")
        except SealaneError as error:
            result = Measurement(None, error.message)
        return Measurement(result.passed, reader.redact(result.message))

    async def _dispatch(self, reader: Reader, check: Check, cluster: str) -> Measurement:
        if check.http:
            return await self._http(reader, check.http)
        if check.prometheus:
            return await self._prometheus(reader, check.prometheus)
        assert check.object, "the model asks for one of the three"
        async with self._reads:
            return await self._object(reader, check.object, cluster)

    async def _http(self, reader: Reader, check: HttpCheck) -> Measurement:
        url = client.parse_url(check.url, "http.url")
        async with self.client.request(reader, url, check.secret_ref, "http") as response:
            summary = f"{client.redact_url(url)} answered {response.status}"
            if response.status not in (check.expected_status or range(200, 300)):
                expected = " or ".join(map(str, check.expected_status)) or "200 to 299"
                return Measurement(False, f"{summary}, not {expected}")
            body = await client.read_body(response) if check.body_contains else b""
        if check.body_contains.encode(errors="replace") in body:
            return Measurement(True, summary)
        if len(body) > client.MAX_BODY_BYTES:
            return Measurement(None, f"{summary}, with more than the {_CAP} that are searched")
        return Measurement(False, f"{summary}, without the text of http.bodyContains")

    async def _prometheus(self, reader: Reader, check: PrometheusCheck) -> Measurement:
        base = client.parse_url(check.url, "prometheus.url")
        path = f"{base.raw_path.rstrip('/')}/api/v1/query"
        url, form = base.with_path(path, encoded=True, keep_query=True), {"query": check.query}
        server, secret = client.redact_url(base), check.secret_ref
        async with self.client.request(reader, url, secret, "prometheus", form) as response:
            if response.status != 200:
                why = _QUERY_HINTS.get(response.status, "see its log")
                return Measurement(None, f"{server} answered {response.status}; {why}")
            body = await client.read_body(response)
        if len(body) > client.MAX_BODY_BYTES:
            why = f"the query gives more than {_CAP}; aggregate it, as with max()"
            return Measurement(None, why)
        try:
            answer = orjson.loads(body)
            result = _compare(_samples(answer["data"]), check)
        except (ValueError, LookupError, TypeError):
            return Measurement(None, f"{server} gave no numbers; check the URL and the query")
        # With series missing, a sum or a ratio can be wrong in either direction. Prometheus 2 also
        # sends mere advice on the query as a warning, which later versions put under `infos`.
        if not all(str(each).startswith("PromQL info:") for each in answer.get("warnings") or ()):
            return Measurement(None, f"{server} warns that its answer may be partial; see its log")
        return result

    async def _object(self, reader: Reader, check: ObjectCheck, cluster: str) -> Measurement:
        _validate_object_check(check)
        test = compile_test(check.expression, "object.expression")
        spec = TargetedSpec.model_construct(
            cluster_ref=LocalRef(name=cluster), service_account_name=check.service_account_name
        )
        if self._connector.options(reader, spec).render_directory:
            return Measurement(None, f"Cluster {cluster} only renders files, so it has no objects")
        target = await self._connector.connect(reader, spec)
        resource = await target.discovery.resource(check.api_version, check.kind)
        if resource is None:
            return Measurement(None, f"the cluster has no kind {check.kind} in {check.api_version}")
        namespace = (check.namespace or target.namespace) if resource.namespaced else ""
        name = f"{namespace}/{check.name}" if namespace else check.name
        obj = await target.client.find(resource, namespace, check.name)
        if obj is None:
            return Measurement(None, f"there is no {check.kind} {name}")
        holds = test.holds(obj)
        verdict = {True: "is true of", False: "is false of", None: "has no value for"}[holds]
        return Measurement(holds, f"`{check.expression[:200]}` {verdict} {check.kind} {name}")


def _validate_object_check(check: ObjectCheck) -> None:
    if (check.api_version, check.kind) == (SECRETS.api_version, SECRETS.kind):
        raise TerminalError(
            "object.kind: a Secret cannot be tested, since the answers would give its values "
            "away; test another object"
        )
    for field, name in (("name", check.name), ("namespace", check.namespace)):
        if not _ONE_SEGMENT.fullmatch(name):
            raise TerminalError(f"object.{field}: {name[:80]!r} is not a name; give the name alone")


def _samples(data: Any) -> list[float]:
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


def _compare(values: list[float], check: PrometheusCheck) -> Measurement:
    """A value out of bounds fails the check, even if other series have no data."""
    numbers = [value for value in values if not math.isnan(value)]
    low, high = min(numbers, default=math.nan), max(numbers, default=math.nan)
    if check.max is not None and high > check.max:
        return Measurement(False, f"the query gives {high:.10g}, above the max of {check.max:.10g}")
    if check.min is not None and low < check.min:
        return Measurement(False, f"the query gives {low:.10g}, below the min of {check.min:.10g}")
    if not values or len(numbers) < len(values):
        return Measurement(None, f"the query gives {'NaN' if values else 'no data'}")
    span = f"{low:.10g} to {high:.10g}" if high > low else f"{low:.10g}"
    return Measurement(True, f"the query gives {span}")
