"""One operator: every controller, wired together, started in order and drained at the end."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from sealane.api.kinds import (
    CLUSTER,
    FLEET_RELEASE,
    GIT_SOURCE,
    PROGRAM,
    ROLLOUT,
    ROLLOUT_SEQUENCE,
    Kind,
)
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
from sealane.operator.crds import look_for_objection
from sealane.operator.enabled_kinds import chosen_kinds
from sealane.operator.endpoints import serve
from sealane.operator.integrations import Integrations
from sealane.operator.leases import lease_names
from sealane.operator.settings import Settings
from sealane.operator.wiring import make_engines, make_targets
from sealane.reconciler.controller import DeployableController
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.fingerprint import KEY_SECRET, Fingerprints
from sealane.reconciler.local_runs import LocalRuns
from sealane.registry import ADAPTERS, KINDS
from sealane.runtime.informer import WatchEvent
from sealane.runtime.lease import Election, LeadershipLost
from sealane.runtime.manager import Manager
from sealane.sources.cache import Cache
from sealane.sources.program import reconcile_program
from sealane.sources.resolver import Sources
from sealane.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

_CRD_POLL = 10.0
_HOPELESS_PASSES = 6
# Of the time allowed for shutting down: when runs are interrupted, and when they are abandoned.
_INTERRUPT_AT, _ABORT_AT = 0.7, 0.95


class Operator:
    def __init__(
        self, settings: Settings, client: KubeClient, toolbox: Toolbox, clock: Clock | None = None
    ) -> None:
        self._settings, self._toolbox = settings, toolbox
        qps = settings.kube_api_qps
        # Not for the election, whose renewals must never wait in line.
        limited = client.view(limit=RateLimit(qps, settings.kube_api_burst)) if qps > 0 else client
        clock = clock or Clock()
        self._namespace = settings.namespace or client.connection.namespace
        leases = lease_names(settings, self._namespace)
        election = Election(client, clock, leases, settings.lease_timing)
        self._election = election if settings.leader_elect else None
        check_lead = election.check if settings.leader_elect else None
        self.mgr = Manager(
            limited, clock, settings.namespaces, settings.selector, check_lead, KINDS
        )
        self._local_runs = LocalRuns(self.mgr, settings.graceful_shutdown)
        self.targets = make_targets(self.mgr, settings)
        self._deps: ReconcilerDeps | None = None
        self._lifecycles: list[DeployableController] = []
        self._fleet: FleetControllers | None = None
        self._listeners: list[Callable[[Json], None]] = []
        self._objections: dict[str, str] = {}
        self._started, self._stopping = asyncio.Event(), asyncio.Event()
        self._stops = 0
        self._surroundings = Integrations(self.mgr, settings, self._namespace)
        self._deposed: LeadershipLost | None = None

    async def run(self) -> None:
        """Until `stop` is called or leadership is lost, and the runs under way have ended."""
        settings, mgr = self._settings, self.mgr
        registry = mgr.metrics.registry
        tune_allocator()
        async with (
            serve(settings.metrics_address, settings.health_address, registry, self._ready),
            self._surroundings.open(),
        ):
            owner = asyncio.create_task(mgr.run())
            try:
                mgr.tasks.spawn(release_free_memory())
                starting, draining = mgr.tasks.spawn(self._start()), mgr.tasks.spawn(self._drain())
                await asyncio.wait([owner, draining], return_when=asyncio.FIRST_COMPLETED)
                starting.cancel()
            finally:
                owner.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await owner
                await self.targets.clients.close()
                if self._fleet:
                    await self._fleet.close()
                if self._election and settings.release_leases and not self._deposed:
                    await self._election.release()
        if self._deposed:
            raise self._deposed

    def stop(self) -> None:
        """Starts nothing more. A second call interrupts the runs, and a third abandons them."""
        self._stops += 1
        self._stopping.set()
        if self._deps:
            self._deps.draining = True
        if self._stops > 1:
            self._local_runs.stop_all(abort=self._stops > 2)

    async def started(self) -> None:
        await self._started.wait()

    async def settled(self) -> None:
        """Returns when nothing more can happen without a change, or a retry of what has failed.

        Every status is then current. If one cannot be written, time after time, this raises.
        """
        await self._started.wait()
        mgr = self.mgr
        parts: list[Any] = [*self._lifecycles, self._fleet]
        while mgr.queues.failing or not mgr.queues.idle or any(each.busy for each in parts):
            for key, (failures, error) in mgr.queues.failing.items():
                if failures >= _HOPELESS_PASSES:
                    why = error if isinstance(error, SealaneError) else "see the operator's log"
                    raise SealaneError(f"cannot bring the status of {key} up to date: {why}")
            await asyncio.sleep(0.05)

    def objects(self) -> list[Json]:
        return [obj for kind in KINDS for obj in self.mgr.cache.all(kind.kind).values()]

    def on_change(self, listener: Callable[[Json], None]) -> None:
        self._listeners.append(listener)

    def _ready(self) -> tuple[bool, str]:
        # A standby is ready, or a rolling update would wait for ever for it to lead. One that
        # cannot even ask is not, or that update would replace a sound leader with it.
        if self._election and self._election.obstacle and not self._stopping.is_set():
            return self._election.outranked, f"standing by: {self._election.obstacle}"
        if not self._started.is_set() or self._stopping.is_set():
            return False, "stopping" if self._stopping.is_set() else "starting"
        return True, "\n".join(["ok", *self._objections.values()])

    async def _lead(self, election: Election) -> None:
        """Goes on through a drain, so that no successor starts beside our runs."""
        try:
            await election.hold()
        except LeadershipLost as error:
            log.error("%s; interrupting the runs under way", error)
            self._deposed = error
            self.stop()

    async def _start(self) -> None:
        settings, mgr, namespace = self._settings, self.mgr, self._namespace
        if self._election:
            await self._election.acquire()
            mgr.tasks.spawn(self._lead(self._election))
        self._surroundings.lead()
        mgr.tasks.spawn(self.targets.clients.run())
        fingerprints = await _fingerprints(mgr.client, namespace)
        deps = ReconcilerDeps(mgr, self._local_runs, fingerprints, self.targets)
        deps.namespace_workers = settings.namespace_workers or None
        self._deps, deps.draining = deps, self._stopping.is_set()
        sources = Sources(
            mgr,
            Cache(settings.cache_dir),
            trust_authors=settings.trust_authors,
            env=settings.env,
            http_retries=settings.http_retries,
        )
        engines = make_engines(deps, sources, self._toolbox, settings)
        self._lifecycles = [
            DeployableController(deps, ADAPTERS[kind], engine) for kind, engine in engines.items()
        ]
        pinners = {kind: engine.pinner for kind, engine in engines.items()}
        self._fleet = fleet = FleetControllers(
            mgr, self.targets, pinners, trust_authors=settings.trust_authors
        )
        starters: dict[Kind, Callable[[], None]] = {
            GIT_SOURCE: partial(
                mgr.add_controller, "GitSource", sources.git_sources.reconcile, "gitsource"
            ),
            PROGRAM: partial(
                mgr.add_controller, "Program", partial(reconcile_program, mgr), "program"
            ),
            CLUSTER: partial(self._start_clusters, deps),
            **{lifecycle.kind: lifecycle.start for lifecycle in self._lifecycles},
            **dict.fromkeys((ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT), fleet.take_up),
        }
        starters = {kind: starters[kind] for kind in chosen_kinds(settings.kinds)}
        await self._take_up(starters)
        self._started.set()
        while starters:
            await mgr.clock.sleep(_CRD_POLL)
            with contextlib.suppress(SealaneError):
                await self._take_up(starters)

    def _start_clusters(self, deps: ReconcilerDeps) -> None:
        deps.deletion_order.watch_clusters(self.mgr.cache.informers[CLUSTER.kind])
        ClusterController(self.mgr, self.targets).start()

    async def _take_up(self, starters: dict[Kind, Callable[[], None]]) -> None:
        """Starts the kinds whose CRDs are ours, and takes them out of `starters`."""
        served = await asyncio.gather(*map(self._is_ours, starters))
        kinds = [kind for kind, ours in zip(starters, served, strict=True) if ours]
        # Every cache is full before any pass, or a pass would take "not yet listed" for "missing".
        await asyncio.gather(*map(self._watch, kinds))
        for kind in kinds:
            starters.pop(kind)()
        if kinds and self._fleet:
            self._fleet.take_up()

    async def _is_ours(self, kind: Kind) -> bool:
        why = await look_for_objection(self.mgr.client, kind, self.mgr.namespaces)
        if why and why != self._objections.get(kind.kind):
            log.error("leaving every %s alone: %s", kind.kind, why)
        self._objections.pop(kind.kind, None)
        if why:
            self._objections[kind.kind] = why
        return not why

    async def _watch(self, kind: Kind) -> None:
        informer = self.mgr.watch(Resource.of(kind))
        informer.listeners.append(self._tell)
        await informer.synced()
        self._surroundings.follow(informer)

    def _tell(self, change: WatchEvent) -> None:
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
        patience = 0.0
        # A pass may be between recording a run and starting it, and an ended run has a result to
        # save. Neither is worth waiting long for, as the API server may be what is wrong.
        while runs.active or ((len(runs) or not self.mgr.queues.idle) and patience < 5):
            patience = 0 if runs.active else patience + 0.02
            if self._deposed:
                runs.stop_all()  # Also one that was being recorded as leadership was lost.
                runs.discard_overtaken()
            await asyncio.sleep(0.02)
        await asyncio.gather(self.mgr.events.flush(2), self._surroundings.flush(2))


async def _fingerprints(client: KubeClient, namespace: str) -> Fingerprints:
    """The role of a controller that we stand in for may read Secrets, but create none."""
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
