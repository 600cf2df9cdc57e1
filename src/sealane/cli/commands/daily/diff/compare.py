"""`sealane diff --path`: has the engines plan a working copy, here, as the user."""

import asyncio
import contextlib
import secrets
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sealane.api import references
from sealane.api.kinds import FLEET_RELEASE, Kind
from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.errors import Deferred, SealaneError, Unchanged
from sealane.base.key import Key, key_of
from sealane.cli.cluster import ClusterChoice
from sealane.cli.commands.daily.diff import choice
from sealane.cli.commands.daily.diff.files import LocalObjects, as_if_applied, read_given
from sealane.cli.commands.daily.diff.onlooker import LocalSources, ReadOnlyClient, ReadOnlyManager
from sealane.cli.commands.daily.diff.report import Report
from sealane.cli.local_settings import local_settings
from sealane.cli.text import note
from sealane.cli.working_copy import WorkingCopy, checkout_of, ignored_in
from sealane.clusters.cloud_login import CloudLogins
from sealane.clusters.connections import Targets
from sealane.operator.engines import make_engines
from sealane.operator.install.values import DEFAULT_NAMESPACE
from sealane.operator.settings import Settings
from sealane.reconciler.changes import Change, publish
from sealane.reconciler.context import ObjectState, ReconcileContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Engine, RunControl
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.local_runs import LocalRuns
from sealane.registry import DEPLOYABLES
from sealane.runtime.context import classify_error
from sealane.runtime.reader import MissingReference
from sealane.service import plans
from sealane.sources.cache import Cache
from sealane.tools.toolbox import Toolbox

_AT_ONCE = 4
_GRACE = 15.0
_Engines = dict[str, Engine[Any, Any, Any]]


@dataclass(frozen=True)
class Request:
    path: Path
    named: Sequence[tuple[Kind, str]]
    namespace: str | None
    limit: float | None
    filename: Sequence[str]
    source: str | None
    source_dir: Path | None
    hub_name: str | None
    operator_namespace: str | None


async def compare(cluster: ClusterChoice, request: Request) -> list[Report]:
    root = (request.source_dir or checkout_of(request.path) or request.path).resolve()
    ignored, data_dir = await ignored_in(root), cluster.local_dir()
    if data_dir and data_dir.resolve().is_relative_to(root):
        ignored.add(str(data_dir.resolve().relative_to(root)))
    async with cluster.connect() as user, ReadOnlyClient(user.connection) as client:
        mgr, namespace = ReadOnlyManager(client), request.namespace or client.connection.namespace
        given = LocalObjects()
        if not request.named:
            skipped = {root / path for path in ignored}
            given = read_given(request.path, request.filename, namespace, skipped)
        await mgr.load({namespace, *(key.namespace for key in given.objects)})
        objects, reports = await _choose(mgr, request, given, namespace)
        with tempfile.TemporaryDirectory(prefix="sealane-") as scratch:
            settings = local_settings(Path(scratch), data_dir)
            settings = replace(settings, hub_name=request.hub_name or settings.hub_name)
            key = await _fingerprints(client, request.operator_namespace, namespace)
            async with _engines(mgr, settings, key, root, ignored) as engines:
                planner = _Planner(mgr, engines, objects, request.limit)
                reports += await asyncio.gather(*map(planner.report, objects))
    return sorted(reports, key=lambda report: report.key)


async def _choose(
    mgr: ReadOnlyManager, request: Request, given: LocalObjects, namespace: str
) -> tuple[list[Json], list[Report]]:
    """The deployables to plan, and what can be said of FleetReleases without a plan."""
    applied = {
        key: as_if_applied(key, body, mgr.cache.get(key)) for key, body in given.objects.items()
    }
    chosen = [obj for key, obj in applied.items() if choice.is_compared(key)]
    for kind, name in request.named:
        obj = await plans.find(mgr.client, kind, namespace, name)
        chosen += [obj] if kind is FLEET_RELEASE else await plans.planners(mgr.client, obj)
    if not (chosen or request.named):
        chosen = choice.live_in(mgr, namespace)
    # Or an object that the user may not see would pass for a new one.
    for key in map(key_of, chosen):
        for needed in DEPLOYABLES if key.kind == FLEET_RELEASE.kind else ():
            _check_read(mgr, needed, key.namespace)
        _check_read(mgr, key.kind, key.namespace)
    if not chosen:
        where = f"{request.path}, nor any to be seen in namespace {namespace}"
        raise SealaneError(f"nothing to compare: there are no deployables in {where}; try -n")
    objects, reports = dict[Key, Json](), list[Report]()
    for obj in choice.of_one_source(chosen, request.source):
        key, parts = key_of(obj), [obj]
        if key.kind == FLEET_RELEASE.kind:
            parts = choice.children_of(mgr, key)
            reports += filter(None, [choice.release_report(obj, mgr.cache.get(key), len(parts))])
        objects |= {key_of(part): choice.following_the_copy(part) for part in parts}
    mgr.suppose(applied, given.values)
    return list(objects.values()), reports


def _check_read(mgr: ReadOnlyManager, kind: str, namespace: str) -> None:
    if error := mgr.unread.get((kind, namespace)):
        raise error


async def _fingerprints(client: ReadOnlyClient, given: str | None, namespace: str) -> Fingerprints:
    """The operator's key if it can be read, since some of what is applied is marked with it."""
    if given:
        try:
            return await Fingerprints.load(client, given)
        except SealaneError:
            why = f"--operator-namespace: you can read no fingerprint key in {given}"
            raise SealaneError(f"{why}; correct it, or leave it out") from None
    for place in dict.fromkeys((namespace, client.connection.namespace, DEFAULT_NAMESPACE)):
        with contextlib.suppress(SealaneError):
            return await Fingerprints.load(client, place)
    return Fingerprints(secrets.token_bytes(32))


@contextlib.asynccontextmanager
async def _engines(
    mgr: ReadOnlyManager, settings: Settings, key: Fingerprints, root: Path, ignored: set[str]
) -> AsyncIterator[_Engines]:
    env, cache = settings.env, Cache(settings.cache_dir)
    logins = CloudLogins(env, settings.cloudformation.roles, settings.gcp_accounts)
    targets = Targets(mgr, logins, hub_name=settings.hub_name, trust_authors=True, env=env)
    targets.follow_clusters()
    shared = ReconcilerDeps(mgr, LocalRuns(mgr, _GRACE), key, targets)
    sources = LocalSources(mgr, cache, WorkingCopy(root, cache, ignored), env)
    engines = make_engines(shared, sources, Toolbox(progress=note), settings)
    owner = asyncio.create_task(mgr.run())
    try:
        yield engines
    finally:
        owner.cancel()
        await asyncio.gather(owner, return_exceptions=True)
        await targets.clients.close()


class _Planner:
    def __init__(
        self, mgr: ReadOnlyManager, engines: _Engines, objects: list[Json], limit: float | None
    ) -> None:
        self._mgr, self._engines, self._limit = mgr, engines, limit
        self._workers = asyncio.Semaphore(_AT_ONCE)
        self._writers = {
            output: key_of(obj) for obj in objects for output in references.outputs_of(obj)
        }

    async def report(self, obj: Json) -> Report:
        key, engine = key_of(obj), self._engines[obj["kind"]]
        new = self._mgr.cache.get(key) is None
        memo = ObjectState(obj["metadata"]["uid"])
        subject = ReconcileContext[Any, Any](
            self._mgr, obj, DEPLOYABLES[key.kind], engine.reasons, memo
        )
        reader = subject.reader
        try:
            async with self._workers:
                plan = publish(await self._in_time(engine, subject), reader.redactor)
        except Exception as error:
            unwritten = sorted((reader.tracked - reader.resolved.keys()) & self._writers.keys())
            if new and unwritten and isinstance(error, MissingReference):
                remark = f"it can be planned once {self._writers[unwritten[0]]} has its outputs"
                return Report(key, new=True, remark=remark)
            return Report(
                key, new=new, error=reader.redact(classify_error(error, reader.redactor).message)
            )
        remark = "a run is under way, so this may be out of date" if subject.status.run else ""
        return Report(key, plan, new=new, remark=remark)

    async def _in_time(
        self, engine: Engine[Any, Any, Any], subject: ReconcileContext[Any, Any]
    ) -> Sequence[Change]:
        """A plan that is cut short, also by Ctrl-C, gets time to clear up after itself."""
        control = RunControl(f"diff-{secrets.token_hex(6)}")
        task = asyncio.create_task(_plan(engine, subject, control))
        try:
            await asyncio.wait([task], timeout=self._limit)
            if task.done():
                return task.result()
            took = format_duration(self._limit or 0)
            raise SealaneError(f"the plan took over {took}; give a longer --timeout")
        finally:
            for signal in (control.stop, control.abort):
                signal.set()
                await asyncio.wait([task], timeout=_GRACE)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def _plan(
    engine: Engine[Any, Any, Any], subject: ReconcileContext[Any, Any], control: RunControl
) -> Sequence[Change]:
    while True:
        control.check()
        try:
            inputs = await engine.inputs(subject)
            break
        except Deferred:
            await asyncio.sleep(0.2)
        except Unchanged:
            raise SealaneError("its cluster cannot be reached") from None
    if subject.status.run_count and subject.status.condition("StateAtRisk"):
        raise SealaneError(
            "spec.backend is a relative folder, which only the operator can read; use a bucket, "
            f"or run `sealane diff {subject.key}` once the change is pushed"
        )
    return await engine.plan(subject, await engine.prepare(subject, inputs), "Apply", control)
