"""The controller's part in a simulation. It decides only on a change or when it asked to wake."""

import math
from copy import deepcopy

from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import (
    CheckResult,
    Connectivity,
    PlannedRollout,
    RolloutQueue,
    SequenceSnapshot,
    Verdict,
)
from sealane.fleet.sequences.continuity import Continuity
from tests.support.simulation_judge import Judge, require

CONFIRMATION_TAKES = 1
CONTACT_TAKES = 3
_MOST_ROUNDS, _MOST_STEPS = 60, 5000


class Prober:
    """Answers probes. It lives in memory, so a restart makes a new one."""

    def __init__(self, world):
        self._world = world
        self.check_results = {}
        """By the rollout's name, and then the cluster's."""
        self._confirmed, self._confirming = {}, {}

    def answer(self, probes):
        world, old, self.check_results = self._world, self.check_results, {}
        wanted = {(probe.rollout, probe.cluster) for probe in probes}
        self._confirmed = {key: at for key, at in self._confirmed.items() if key in wanted}
        self._confirming = {key: at for key, at in self._confirming.items() if key in wanted}
        for probe in probes:
            cluster = world.clusters[probe.cluster]
            began, alive = self._confirm(probe, cluster)
            verdict = world.verdict(cluster) if alive else Verdict.UNKNOWN
            before = old.get(probe.rollout, {}).get(probe.cluster)
            since = before.since if before and before.verdict is verdict else world.now
            check = "up" if alive and verdict is not Verdict.PASS else ""
            found = CheckResult(verdict, f"its checks say {verdict.value}", since, began, check)
            self.check_results.setdefault(probe.rollout, {})[probe.cluster] = found

    def _confirm(self, probe, cluster):
        """When the last good look began, and whether the cluster answers. A bad one is retried."""
        key, now, after = (probe.rollout, probe.cluster), self._world.now, probe.confirm_after
        confirmed, began = self._confirmed.get(key, -1), self._confirming.get(key)
        if after is None or confirmed >= after:
            self._confirming.pop(key, None)
        elif began is None:
            self._confirming[key] = now
            self._world.after(CONFIRMATION_TAKES)
        elif now >= began + CONFIRMATION_TAKES:
            if cluster.dead_unseen:
                return confirmed, False
            self._confirmed[key] = self._confirming.pop(key)
            return self._confirm(probe, cluster)
        return confirmed, True


class Operator:
    def __init__(self, world, *, check_purity=False):
        self.world, self.judge, self._check_purity = world, Judge(world), check_purity
        self.crash = None
        """The share of its next saves and writes that it makes, and how long it then stays away."""
        self._back_at = self._contacted_at = 0
        self._forget()

    def _forget(self):
        self._continuity = Continuity(0)
        self._prober, self._probes, self._seen, self._requeue_at = (
            Prober(self.world),
            [],
            None,
            None,
        )

    def restart(self, away=0):
        self._forget()
        self._back_at = self.world.now + away
        self._contacted_at = self._back_at + CONTACT_TAKES
        self.world.after(away)
        self.world.after(away + CONTACT_TAKES)

    def run(self, seconds=math.inf):
        """For so long, or until nothing is left to happen."""
        world, end = self.world, self.world.now + seconds
        time = world.now
        for _ in range(_MOST_STEPS):
            world.move_to(time)
            self._settle()
            coming = (world.next_timer(), self._requeue_at, end)
            time = min(each for each in coming if each is not None)
            if world.now >= end or time == math.inf:
                return
        require(False, "it never comes to rest")

    def _settle(self):
        world = self.world
        for _ in range(_MOST_ROUNDS):
            if world.now < self._back_at:
                return
            self._prober.answer(self._probes)
            fleet = self._view()
            if fleet == self._seen and (self._requeue_at is None or world.now < self._requeue_at):
                if world.now >= self._contacted_at:
                    self.judge.at_rest()
                return
            self.judge.credit_soaks()
            self._carry_out(fleet, self._decide(fleet))
        require(False, "its decisions never settle")

    def _view(self):
        world, results = self.world, self._prober.check_results
        runs = [
            PlannedRollout(
                r.name, r.spec, r.status, f"r{n}", world.blockers(r), results.get(r.name, {})
            )
            for n, r in world.rollouts.items()
        ]
        members = world.seen_members(contacted=world.now >= self._contacted_at)
        queue = RolloutQueue(
            "web", runs, members, world.seen_progress(), world.needs_cluster, world.suspended
        )
        return SequenceSnapshot(world.stages, [queue], str(world.layout), world.on_failure)

    def _decide(self, fleet):
        now = self.world.now
        before = self._check_purity and deepcopy([run.status for run in fleet.queues[0].rollouts])
        watched = self._continuity.apply(fleet, now, 0)
        decision = decide(watched, now)
        if before:
            same = (
                before == [run.status for run in fleet.queues[0].rollouts] and fleet == self._view()
            )
            require(same, "decide changed its input")
            require(decide(watched, now) == decision, "decide gave two answers to one question")
        require(
            decision.requeue_at is None or decision.requeue_at > now, "it asked to wake in the past"
        )
        return decision

    def _carry_out(self, fleet, decision):
        self._seen, self._requeue_at, self._probes = fleet, decision.requeue_at, decision.probes
        by_name = {rollout.name: rollout for rollout in self.world.rollouts.values()}
        saves = [(by_name[n], new) for n, new in decision.statuses.items()]
        saves = [(rollout, new) for rollout, new in saves if new != rollout.status]
        steps = len(saves) + len(decision.writes)
        self._continuity.all_saved(decision)
        if self.crash and steps:
            (share, away), self.crash = self.crash, None
            steps = int(share * steps)
            self.restart(away)
        for rollout, status in saves[:steps]:
            rollout.status = status
        contacted = all(m.connectivity is not Connectivity.UNKNOWN for m in fleet.queues[0].members)
        for write in decision.writes[: max(steps - len(saves), 0)]:
            self.judge.allow(write, contacted)
            self.world.write(write)
