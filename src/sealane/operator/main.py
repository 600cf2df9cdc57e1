"""The operator process: wires the controllers together, starts them, and drains them on exit."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.clock import Clock
from sealane.base.errors import SealaneError
from sealane.base.memory import release_free_memory, tune_allocator
from sealane.base.ratelimit import RateLimit
from sealane.clusters.controller import ClusterController
from sealane.fleet.controllers import FleetControllers
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import SECRETS, Resource
from sealane.operator.crds import check_crd
from sealane.operator.endpoints import serve
from sealane.operator.integrations import Integrations
from sealane.operator.log_migration import LogMigration
from sealane.operator.settings import Settings
from sealane.operator.wiring import make_connector, make_engines
from sealane.reconciler.controller import DeployableController
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.fingerprint import KEY_SECRET, Fingerprints
from sealane.reconciler.runs.local import LocalRuns
from sealane.registry import ADAPTERS, KINDS, enabled_kinds
from sealane.runtime.informer import WatchEvent
from sealane.runtime.lease import Election, LeadershipLost
from sealane.runtime.manager import Manager
from sealane.sources.cache import DiskCache
from sealane.sources.program import reconcile_program
from sealane.sources.resolver import SourceResolver
from sealane.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

_CRD_POLL = 10.0
_MAX_STATUS_FAILURES = 6
# The fractions of the shutdown timeout at which runs are interrupted, and then aborted.
_INTERRUPT_AT, _ABORT_AT = 0.7, 0.95


class Operator:
    def __init__(
        self, settings: Settings, client: KubeClient, toolbox: Toolbox, clock: Clock | None = None
    ) -> None:
        self._settings, self._toolbox = settings, toolbox
        qps = settings.kube_api_qps
        # The election keeps the unlimited client, so that a Lease renewal is never delayed.
        limited = client.view(limit=RateLimit(qps, settings.kube_api_burst)) if qps > 0 else client
        clock = clock or Clock()
        self._namespace = settings.namespace or client.connection.namespace
        leases = settings.lease_names(self._namespace)
        election = Election(client, clock, leases, settings.lease_timing)
        self._election = election if settings.leader_elect else None
        check_leader = election.check if settings.leader_elect else None
        self.mgr = Manager(
            limited, clock, settings.namespaces, settings.selector, check_leader, KINDS
        )
        self._local_runs = LocalRuns(self.mgr, settings.graceful_shutdown)
        self.connector = make_connector(self.mgr, settings)
        self._deps: ReconcilerDeps | None = None
        self._controllers: list[DeployableController] = []
        self._fleet: FleetControllers | None = None
        self._listeners: list[Callable[[Json], None]] = []
        self._crd_problems: dict[str, str] = {}
        self._started, self._stopping = asyncio.Event(), asyncio.Event()
        self._stops = 0
        self._integrations = Integrations(self.mgr, settings, self._namespace)
        self._log_migration = LogMigration(self.mgr)
        self._leadership_lost: LeadershipLost | None = None

    async def run(self) -> None:
        """Run until `stop` is called or leadership is lost, then wait for the active runs."""
        settings, mgr = self._settings, self.mgr
        registry = mgr.metrics.registry
        tune_allocator()
        async with (
            serve(settings.metrics_address, settings.health_address, registry, self._ready),
            self._integrations.open(),
        ):
            manager = asyncio.create_task(mgr.run())
            try:
                mgr.tasks.spawn(release_free_memory())
                starting, draining = mgr.tasks.spawn(self._start()), mgr.tasks.spawn(self._drain())
                await asyncio.wait([manager, draining], return_when=asyncio.FIRST_COMPLETED)
                if draining.cancelled():
                    # A task crashed, and the manager is stopping the rest. It raises the error.
                    await manager
                starting.cancel()
            finally:
                manager.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await manager
                await self.connector.clients.close()
                if self._fleet:
                    await self._fleet.close()
                if self._election and settings.release_leases and not self._leadership_lost:
                    await self._election.release()
        if self._leadership_lost:
            raise self._leadership_lost

    def stop(self) -> None:
        """Start no new runs. A second call interrupts the active runs, and a third aborts them."""
        self._stops += 1
        self._stopping.set()
        if self._deps:
            self._deps.draining = True
        if self._stops > 1:
            self._local_runs.stop_all(abort=self._stops > 2)

    async def started(self) -> None:
        await self._started.wait()

    async def settled(self) -> None:
        """Wait until nothing more can happen without a change, or the retry of a failure.

        Every status is then current. Raises if the write of one keeps failing.
        """
        await self._started.wait()
        mgr = self.mgr
        parts: list[Any] = [*self._controllers, self._fleet, self._log_migration]
        while mgr.queues.failing or not mgr.queues.idle or any(each.busy for each in parts):
            for key, (failures, error) in mgr.queues.failing.items():
                if failures >= _MAX_STATUS_FAILURES:
                    why = error if isinstance(error, SealaneError) else "see the operator's log"
                    raise SealaneError(f"cannot bring the status of {key} up to date: {why}")
            await asyncio.sleep(0.05)

    def objects(self) -> list[Json]:
        return [obj for kind in KINDS for obj in self.mgr.cache.all(kind.kind).values()]

    def on_change(self, listener: Callable[[Json], None]) -> None:
        self._listeners.append(listener)

    def _ready(self) -> tuple[bool, str]:
        # A standby is ready, or a rolling update would wait forever for it to lead. A replica that
        # cannot access the Leases is not, or the update would replace a working leader with it.
        if self._election and self._election.obstacle and not self._stopping.is_set():
            return self._election.outranked, f"standing by: {self._election.obstacle}"
        if not self._started.is_set() or self._stopping.is_set():
            return False, "stopping" if self._stopping.is_set() else "starting"
        return True, "\n".join(["ok", *self._crd_problems.values()])

    async def _hold_leases(self, election: Election) -> None:
        """Keep renewing the Leases during the drain, so that no successor overlaps our runs."""
        try:
            await election.hold()
        except LeadershipLost as error:
            log.error("%s; interrupting the runs under way", error)
            self._leadership_lost = error
            self.stop()

    async def _start(self) -> None:
        settings, mgr, namespace = self._settings, self.mgr, self._namespace
        if self._election:
            await self._election.acquire()
            mgr.tasks.spawn(self._hold_leases(self._election))
        self._integrations.start_as_leader()
        mgr.tasks.spawn(self.connector.clients.run())
        fingerprints = await _fingerprints(mgr.client, namespace)
        deps = ReconcilerDeps(mgr, self._local_runs, fingerprints, self.connector)
        deps.namespace_workers = settings.namespace_workers or None
        deps.minimum_approval = settings.minimum_approval
        self._deps, deps.draining = deps, self._stopping.is_set()
        sources = SourceResolver(
            mgr,
            DiskCache(settings.cache_dir),
            trust_authors=settings.trust_authors,
            env=settings.env,
            http_retries=settings.http_retries,
            sign=fingerprints.of,
        )
        engines = make_engines(deps, sources, self._toolbox, settings)
        self._controllers = [
            DeployableController(deps, ADAPTERS[kind], engine) for kind, engine in engines.items()
        ]
        pinners = {kind: engine.pinner for kind, engine in engines.items()}
        assert sources.kept
        self._fleet = FleetControllers(
            mgr,
            self.connector,
            pinners,
            sources.kept,
            deps.fingerprints,
            trust_authors=settings.trust_authors,
        )
        add, poll_git = mgr.add_controller, sources.git_sources.reconcile
        by_name: dict[str, Callable[[], None]] = {
            "GitSource": partial(add, "GitSource", poll_git, "gitsource"),
            "Program": partial(add, "Program", partial(reconcile_program, mgr), "program"),
            "Cluster": partial(self._start_clusters, deps),
            **{each.kind.kind: each.start for each in self._controllers},
        }
        # The fleet's kinds have no starter of their own, since they start together.
        starters = {kind: by_name.get(kind.kind) for kind in enabled_kinds(settings.kinds)}
        await self._start_kinds(starters)
        self._log_migration.start()
        self._started.set()
        while starters:
            await mgr.clock.sleep(_CRD_POLL)
            with contextlib.suppress(SealaneError):
                await self._start_kinds(starters)

    def _start_clusters(self, deps: ReconcilerDeps) -> None:
        deps.deletion_order.watch_clusters(self.mgr.cache.informers["Cluster"])
        ClusterController(self.mgr, self.connector).start()

    async def _start_kinds(self, starters: dict[Kind, Callable[[], None] | None]) -> None:
        """Start the kinds whose CRDs are usable, and remove them from `starters`."""
        results = await asyncio.gather(*map(self._is_usable, starters))
        kinds = [kind for kind, usable in zip(starters, results, strict=True) if usable]
        # Sync every cache first, or a reconcile would treat an object not yet listed as missing.
        await asyncio.gather(*map(self._watch, kinds))
        for kind in kinds:
            if start := starters.pop(kind):
                start()
        if kinds and self._fleet:
            self._fleet.start_when_synced()

    async def _is_usable(self, kind: Kind) -> bool:
        problem = await check_crd(self.mgr.client, kind, self.mgr.namespaces)
        if problem and problem != self._crd_problems.get(kind.kind):
            log.error("leaving every %s alone: %s", kind.kind, problem)
        self._crd_problems.pop(kind.kind, None)
        if problem:
            self._crd_problems[kind.kind] = problem
        return not problem

    async def _watch(self, kind: Kind) -> None:
        informer = self.mgr.watch(Resource.of(kind))
        informer.listeners.append(self._notify_listeners)
        await informer.synced()
        self._integrations.on_synced(informer)

    def _notify_listeners(self, change: WatchEvent) -> None:
        if change.new:
            for listener in self._listeners:
                listener(change.new)

    async def _drain(self) -> None:
        await self._stopping.wait()
        runs, limit, clock = self._local_runs, self._settings.graceful_shutdown, self.mgr.clock
        if len(runs):
            log.info("waiting for the runs under way to end: %d", len(runs))
        clock.call_later(limit * _INTERRUPT_AT, runs.stop_all)
        clock.call_later(limit * _ABORT_AT, partial(runs.stop_all, abort=True))
        waited = 0.0
        # A reconcile may be between recording a run and starting it, and a finished run has a
        # result to save. Wait only briefly for those, since the API server may be down.
        while runs.active or ((len(runs) or not self.mgr.queues.idle) and waited < 5):
            waited = 0 if runs.active else waited + 0.02
            if self._leadership_lost:
                runs.stop_all()  # Includes a run that was being recorded when the Lease was lost.
                runs.discard_overtaken()
            await asyncio.sleep(0.02)
        await asyncio.gather(self.mgr.events.flush(2), self._integrations.flush(2))


async def _fingerprints(client: KubeClient, namespace: str) -> Fingerprints:
    """Load the key, or use a temporary one: a replaced controller's role may not create Secrets."""
    try:
        return await Fingerprints.load(client, namespace)
    except ApiError as error:
        if error.code != 403 or await client.find(SECRETS, namespace, KEY_SECRET):
            raise
    log.error(
        "the operator may not create its fingerprint key, so every deployable runs once after each "
        "start; run `kubectl -n %s create secret generic %s "
        "--from-file=key=<(openssl rand -hex 32)`",
        namespace,
        KEY_SECRET,
    )
    return Fingerprints(secrets.token_bytes(32))
