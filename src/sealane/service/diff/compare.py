"""Compares a working copy with what is live, by running the engines' plans in this process."""

import asyncio
import contextlib
import secrets
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.references import outputs_of
from sealane.base.duration import format_duration
from sealane.base.errors import Deferred, SealaneError, Unchanged
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.operator.install.values import DEFAULT_NAMESPACE
from sealane.operator.settings import local_settings
from sealane.operator.wiring import make_connector, make_engines
from sealane.reconciler.changes import Change, to_status
from sealane.reconciler.context import AnyContext, ReconcileContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine, RunControl
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.runs.local import LocalRuns
from sealane.reconciler.state import ObjectState
from sealane.registry import DEPLOYABLES
from sealane.runtime.context import classify_error
from sealane.runtime.reader import MissingReference
from sealane.service.diff import Report
from sealane.service.diff.read_only import LocalSources, ReadOnlyClient, ReadOnlyManager
from sealane.service.diff.select import (
    LocalObjects,
    expand_releases,
    filter_by_source,
    read_local_objects,
    select_objects,
)
from sealane.service.diff.trust import check_variables, is_local_hub, restricted, why_not_planned
from sealane.service.errors import InvalidInput, ServiceError
from sealane.sources.cache import DiskCache
from sealane.sources.working_copy import WorkingCopy, checkout_of, ignored_in
from sealane.tools.toolbox import Toolbox

_MAX_CONCURRENT_PLANS = 4
_GRACE_SECONDS = 15.0
_UNTRUSTED = (
    "if the operator has --trust-authors, --allow-aws-role or --allow-gcp-account, objects that "
    "need one are planned only when you give it here too"
)


@dataclass(frozen=True)
class CompareRequest:
    """The arguments of `sealane diff --path`."""

    path: Path
    named: Sequence[tuple[Kind, str]]
    namespace: str
    timeout: float | None = None
    data_dir: Path | None = None
    """The data directory, if the hub belongs to `sealane up`."""
    filename: Sequence[str] = ()
    source: str | None = None
    source_dir: Path | None = None
    hub_name: str | None = None
    operator_namespace: str | None = None
    trust_authors: bool = False
    allow_aws_role: Sequence[str] = ()
    allow_gcp_account: Sequence[str] = ()


async def compare(
    caller: KubeClient, request: CompareRequest, warn: Callable[[str], None]
) -> list[Report]:
    """Plan each selected object as the caller. This runs the working copy's programs."""
    client, namespace, data_dir = ReadOnlyClient(caller), request.namespace, request.data_dir
    root = (request.source_dir or checkout_of(request.path) or request.path).resolve()
    ignored = await ignored_in(root)
    if data_dir and data_dir.resolve().is_relative_to(root):
        ignored.add(str(data_dir.resolve().relative_to(root)))
    if data_dir and not is_local_hub(caller.connection, data_dir):
        data_dir = None
    trusted = request.trust_authors or bool(data_dir)
    mgr, local = ReadOnlyManager(client), LocalObjects()
    if not request.named:
        skipped = {root / path for path in ignored}
        local = read_local_objects(request.path, request.filename, namespace, skipped)
    await mgr.load({namespace, *(key.namespace for key in local.objects)})
    if not (selected := await select_objects(mgr, local, request.named, namespace)):
        where = f"{request.path}, and none that you can list in namespace {namespace}"
        raise InvalidInput(f"nothing to compare: there are no deployables in {where}; try -n")
    objects, reports = expand_releases(mgr, filter_by_source(selected, request.source))
    if not trusted:
        refused = {key_of(o): why for o in objects if (why := why_not_planned(o, local.objects))}
        reports += [Report(key, error=why) for key, why in refused.items()]
        objects = [obj for obj in objects if key_of(obj) not in refused]
    fingerprints = await _fingerprints(client, request.operator_namespace, namespace)
    with tempfile.TemporaryDirectory(prefix="sealane-") as scratch:
        settings = local_settings(Path(scratch), data_dir)
        settings = replace(settings, hub_name=request.hub_name or settings.hub_name)
        for_clusters = settings
        if not trusted:
            for_clusters = restricted(settings, request.allow_aws_role, request.allow_gcp_account)
            # The engines keep every role, since only the caller's own files can name one here.
            settings = replace(settings, trust_authors=False)
        cache = DiskCache(settings.cache_dir)
        sources = LocalSources(mgr, cache, WorkingCopy(root, cache, ignored), settings)
        connector = make_connector(mgr, for_clusters)
        connector.watch_clusters()
        deps = ReconcilerDeps(mgr, LocalRuns(mgr, _GRACE_SECONDS), fingerprints, connector)
        deps.read_only = True
        engines = make_engines(deps, sources, Toolbox(progress=warn), settings)
        planner = _Planner(mgr, engines, objects, request.timeout, None if trusted else local)
        running = asyncio.create_task(mgr.run())
        try:
            reports += await asyncio.gather(*map(planner.report, objects))
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            await connector.clients.close()
    if not trusted and any(report.error for report in reports):
        warn(_UNTRUSTED)
    return sorted(reports, key=lambda report: report.key)


async def _fingerprints(
    client: KubeClient, operator_namespace: str | None, namespace: str
) -> Fingerprints:
    """Load the operator's key if possible, since some applied objects carry hashes made with it."""
    if operator_namespace:
        try:
            return await Fingerprints.load(client, operator_namespace)
        except SealaneError:
            cause = f"you can read no fingerprint key in {operator_namespace}"
            fix = "correct it, or leave it out"
            raise InvalidInput(f"--operator-namespace: {cause}; {fix}") from None
    for candidate in dict.fromkeys((namespace, client.connection.namespace, DEFAULT_NAMESPACE)):
        with contextlib.suppress(SealaneError):
            return await Fingerprints.load(client, candidate)
    return Fingerprints(secrets.token_bytes(32))


class _Planner:
    def __init__(
        self,
        mgr: ReadOnlyManager,
        engines: dict[str, AnyEngine],
        objects: list[Json],
        timeout: float | None,
        only_trusted: LocalObjects | None,
    ) -> None:
        """With `only_trusted`, whatever else an object reads is the work of a stranger."""
        self._only_trusted = only_trusted
        self._mgr, self._engines, self._timeout = mgr, engines, timeout
        self._workers = asyncio.Semaphore(_MAX_CONCURRENT_PLANS)
        self._producers = {output: key_of(obj) for obj in objects for output in outputs_of(obj)}

    async def report(self, obj: Json) -> Report:
        key, engine = key_of(obj), self._engines[obj["kind"]]
        new, state = self._mgr.cache.get(key) is None, ObjectState(obj["metadata"]["uid"])
        ctx: AnyContext = ReconcileContext(
            self._mgr, obj, DEPLOYABLES[key.kind], engine.reasons, state
        )
        reader = ctx.reader
        try:
            async with self._workers:
                plan = to_status(await self._plan_with_timeout(engine, ctx), reader.redactor)
        except Exception as error:
            unwritten = sorted((reader.tracked - reader.data_read.keys()) & self._producers.keys())
            if new and unwritten and isinstance(error, MissingReference):
                remark = f"it can be planned once {self._producers[unwritten[0]]} has its outputs"
                return Report(key, new=True, remark=remark)
            message = classify_error(error, reader.redactor).message
            return Report(key, new=new, error=reader.redact(message))
        remark = "a run is under way, so this may be out of date" if ctx.status.run else ""
        return Report(key, plan, new=new, remark=remark)

    async def _plan_with_timeout(self, engine: AnyEngine, ctx: AnyContext) -> Sequence[Change]:
        """Run the plan. After a timeout or Ctrl-C, give it time to clean up before cancelling."""
        control = RunControl(f"diff-{secrets.token_hex(6)}")
        task = asyncio.create_task(_plan(engine, ctx, control, self._only_trusted))
        try:
            await asyncio.wait([task], timeout=self._timeout)
            if task.done():
                return task.result()
            limit = format_duration(self._timeout or 0)
            raise ServiceError(f"the plan took over {limit}; give a longer --timeout")
        finally:
            for signal in (control.stop, control.abort):
                signal.set()
                await asyncio.wait([task], timeout=_GRACE_SECONDS)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def _plan(
    engine: AnyEngine, ctx: AnyContext, control: RunControl, only_trusted: LocalObjects | None
) -> Sequence[Change]:
    while True:
        control.check()
        try:
            inputs = await engine.inputs(ctx)
            break
        except Deferred:
            await asyncio.sleep(0.2)
        except Unchanged:
            raise ServiceError("its cluster cannot be reached") from None
    if only_trusted:
        check_variables(ctx.obj, ctx.reader.data_read, only_trusted.values)
    if ctx.status.run_count and ctx.status.condition("StateAtRisk"):
        raise ServiceError(
            "spec.backend is a relative folder, which only the operator can read; use a bucket, "
            f"or run `sealane diff {ctx.key}` once the change is pushed"
        )
    return await engine.plan(ctx, await engine.prepare(ctx, inputs), "Apply", control)
