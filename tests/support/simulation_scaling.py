"""A Deployment that is scaled or drained, judged by the operator's own rule for a workload."""

from sealane.clusters import workload_health
from sealane.fleet.planner.model import ChildPhase
from sealane.kube.pods import PodHealth
from sealane.kube.workloads import History, Workload
from tests.support.simulation_judge import require

_OWNER, _TIMEOUT = ("Deployment", "web"), 600


class Scaling:
    """One new pod starts in `takes` seconds. If it `crashes`, it first does so for as long."""

    def __init__(self, world, cluster, *, replicas, drain, takes, crashes):
        self._world, self._cluster, self._history = world, cluster, None
        self._began = self._checked = now = world.now
        self._crashing = False
        old = PodHealth(_OWNER, now - 900, running_since=now - 890, ready_since=now - 880)
        self._old = {f"old-{n}": old for n in range(replicas - drain)}
        self._observe(replicas, replicas)
        wanted = len(self._old) + 1
        self._observe(wanted, wanted - 1, updated=wanted - 1)

        def step(available, **pod):
            self._observe(wanted, available)
            self._check(PodHealth(_OWNER, now, **pod))

        step(wanted - 1, starting=True)
        if crashes:
            world.after(takes, lambda: step(wanted - 1, starting=True, fault="crashed"))
        world.after(takes * (1 + crashes), lambda: step(wanted, ready_since=world.now))

    def _observe(self, wanted, available, updated=None):
        counts = Workload("r", True, wanted, available, available, updated or wanted, 0)
        complete, now = available == wanted, self._world.now
        self._history = History.after(self._history, counts, complete=complete, now=now)

    def _check(self, new):
        now = self._world.now
        found = workload_health.judge(
            self._history,
            self._old | {"new": new},
            since=self._began - 800,
            checked_at=self._checked,
            timeout=_TIMEOUT,
            now=workload_health.Moment(now, now),
        )
        require(new.fault or not (found.fault or found.doubt), f"scaling was taken for {found}")
        require(found.fault or not new.fault, "a crash went unnoticed in scaling")
        if found.fault or self._crashing:
            self._cluster.workload = ChildPhase.PROGRESSING if found.fault else ChildPhase.READY
        self._checked, self._crashing = now, bool(found.fault)
