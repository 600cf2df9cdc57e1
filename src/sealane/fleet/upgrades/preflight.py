"""Checks, before a minor upgrade, whether anything uses an API version that it removes."""

import asyncio
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from sealane.api.model import Json
from sealane.api.provider import Provider
from sealane.base.key import Key, key_of
from sealane.base.text import some
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import FleetIndex
from sealane.fleet.sequences.assignment import ClusterView
from sealane.fleet.upgrades.removed_apis import removed_in
from sealane.fleet.upgrades.versions import Minor, read_version
from sealane.kube.errors import ApiError
from sealane.runtime.context import classify_error
from sealane.runtime.reader import Reader

_METRIC = b"apiserver_requested_deprecated_apis{"
_LABEL = re.compile(r'(\w+)="([^"\\]{0,253})"')
_TTL, _RETRY = 300.0, 30.0
_AT_ONCE = 8


@dataclass(frozen=True)
class _Result:
    why: str
    needs_person: bool
    expires: float


class Preflights:
    """For one sequence's clusters."""

    def __init__(self, deps: FleetDeps, sequence: Key) -> None:
        self._mgr, self._targets, self._index = deps.mgr, deps.targets, deps.index
        self._namespace, self._enqueue = (
            sequence.namespace,
            partial(deps.mgr.queues.enqueue, sequence),
        )
        self._results: dict[tuple[str, Minor], _Result] = {}
        self._in_flight: set[tuple[str, Minor]] = set()
        self._semaphore = asyncio.Semaphore(_AT_ONCE)

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def check(self, cluster: str, minor: Minor) -> tuple[str, bool] | None:
        """Return the cached result, and fetch in the background if it is stale. See `Preflight`."""
        if found := preflight_deployed(self._index, self._namespace, cluster, minor):
            return found
        known = self._results.get((cluster, minor))
        stale = known is None or known.expires <= self._mgr.clock.monotonic()
        if stale and (cluster, minor) not in self._in_flight:
            self._in_flight.add((cluster, minor))
            self._mgr.tasks.spawn(self._fetch(cluster, minor))
        if known and known.why:
            return known.why, known.needs_person
        return ("asking its API server for uses of removed APIs", False) if stale else None

    async def _fetch(self, cluster: str, minor: Minor) -> None:
        key, clock = Key("Preflight", self._namespace, f"{cluster}/{minor}"), self._mgr.clock
        reader, why, needs_person = Reader(self._mgr, key), "", True
        try:
            spec = ClusterView(self._index.all("Cluster", self._namespace)[cluster]).spec
            async with self._semaphore:
                client = (await self._targets.resolve(reader, spec, Provider())).client
                lines = await client.prober.lines("/metrics", _METRIC)
            if used := requested_apis(lines, minor):
                why = (
                    f"{minor} removes {some(used, 3, 200)}, which something has requested since "
                    "its API server started; find that in the audit log, and restart the server"
                )
        except Exception as error:
            needs_person = isinstance(error, ApiError) and error.code in (403, 404)
            hint = "; grant `get` on /metrics" if needs_person else ""
            cause = classify_error(error, reader.redactor).message
            why = f"its metrics cannot be read: {cause}{hint}"
        finally:
            self._in_flight.discard((cluster, minor))
            self._mgr.tracker.keep_only(key, set())
        now = clock.monotonic()
        if not self._in_flight:
            self._results = {k: a for k, a in self._results.items() if a.expires > now - _TTL}
        expires = now + (_RETRY if why else _TTL)
        self._results[cluster, minor] = _Result(reader.redact(why), needs_person, expires)
        if why:
            clock.call_later(_RETRY, self._enqueue)
        self._enqueue()


def preflight_deployed(
    index: FleetIndex, namespace: str, cluster: str, minor: Minor
) -> tuple[str, bool] | None:
    """Check the inventories of our own deployables, which needs no request."""
    if used := list(deployed_uses(index.deployed_on(namespace, cluster), minor)):
        return f"{minor} removes the API of {some(used, 2, 300)}; move to a newer one", True
    return None


def deployed_uses(deployed: Iterable[Json], minor: Minor) -> Iterator[str]:
    for obj in deployed:
        for entry in (obj.get("status") or {}).get("inventory", ()):
            gone = removed_in(entry["apiVersion"], entry["kind"])
            for name in entry["names"] if gone and gone <= minor else ():
                where = "/".join(filter(None, (entry.get("namespace"), name)))
                yield f"{entry['kind']} {where} ({entry['apiVersion']}) in {key_of(obj)}"


def requested_apis(lines: Iterable[str], minor: Minor) -> list[str]:
    found = set()
    for line in lines:
        labels = dict(_LABEL.findall(line))
        gone = read_version(labels.get("removed_release"))
        with contextlib.suppress(ValueError):
            if gone and gone.minor <= minor and float(line.rpartition("}")[2].split()[0]):
                api = "/".join(filter(None, (labels.get("group"), labels.get("version"))))
                found.add(f"{labels.get('resource', '')} ({api})")
    return sorted(found)
