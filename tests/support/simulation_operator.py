"""The controller's part in a simulation. It decides only on a change or when it asked to wake."""

import contextlib
import math
from copy import deepcopy

from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import Connectivity, PlannedRollout, RolloutQueue, SequenceSnapshot
from sealane.fleet.sequences.continuity import Continuity
from tests.support.simulation_judge import Judge, require
from tests.support.simulation_prober import Prober

CONTACT_TAKES = 3
RETRY = 2
_MOST_ROUNDS, _MOST_STEPS = 60, 5000


class HubError(Exception):
    pass


class Operator:
    def __init__(self, world, *, check_purity=False):
        self.world, self.judge, self._check_purity = world, Judge(world), check_purity
        self.crash = None
        """The share of its next saves and writes that it makes, and how long it then stays away."""
        self.loses = None
        """What is lost of its next save: the "request" or the "reply"."""
        self._contacted_at, self._progress = 0, {}
        self._forget(0)

    def _forget(self, started):
        self._continuity, self._prober = Continuity(started), Prober(self.world)
        self._seen = self._requeue_at = self._retry_at = None

    def restart(self, away=0):
        world = self.world
        world.stop_operator(away)
        self._forget(world.operator_back)
        self._contacted_at = world.operator_back + CONTACT_TAKES
        world.after(self._contacted_at - world.now)

    def back_up(self):
        """Return a function that restores the hub to this moment."""
        undo = self.world.back_up(), self.judge.back_up()

        def restore():
            for each in undo:
                each()

        return restore

    def run(self, seconds=math.inf):
        """For so long, or until nothing is left to happen."""
        world, end = self.world, self.world.now + seconds
        time = world.now
        for _ in range(_MOST_STEPS):
            self.judge.pass_time(time - world.now)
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
            if not world.operator_up:
                return
            self._prober.answer()
            self.judge.observe()
            # While the hub is away, every retry would fail as the first one did.
            if self._retry_at and (world.now < self._retry_at or not world.hub_up):
                return
            results = self._prober.check_results()
            fleet = self._view(results)
            if fleet == self._seen and (self._requeue_at is None or world.now < self._requeue_at):
                if world.now >= self._contacted_at and world.hub_up:
                    self.judge.at_rest()
                return
            self._seen = self._requeue_at = None
            self._retry_at = world.now + RETRY
            with contextlib.suppress(HubError):
                self._carry_out(fleet, self._decide(fleet, results), results)
            if self._retry_at:
                world.after(RETRY)
        require(False, "its decisions never settle")

    def _view(self, results):
        world = self.world
        runs = [
            PlannedRollout(
                r.name, r.spec, r.status, f"r{n}", world.blockers(r), results.get(r.name, {})
            )
            for n, r in world.rollouts.items()
        ]
        if world.hub_up:
            self._progress = world.seen_progress()
        members = world.seen_members(contacted=world.now >= self._contacted_at)
        queue = RolloutQueue(
            "web", runs, members, self._progress, world.needs_cluster, world.suspended
        )
        return SequenceSnapshot(world.stages, [queue], str(world.layout), world.on_failure)

    def _decide(self, fleet, results):
        now = self.world.now
        before = self._check_purity and deepcopy([run.status for run in fleet.queues[0].rollouts])
        watched = self._continuity.apply(fleet, now, 0)
        decision = decide(watched, now)
        if before:
            same = before == [run.status for run in fleet.queues[0].rollouts]
            require(same and fleet == self._view(results), "decide changed its input")
            require(decide(watched, now) == decision, "decide gave two answers to one question")
        require(
            decision.requeue_at is None or decision.requeue_at > now, "it asked to wake in the past"
        )
        return decision

    def _carry_out(self, fleet, decision, results):
        """Take the steps of `RolloutReconciler._execute`, in its order."""
        world, away = self.world, None
        saves = [(each, decision.statuses[each.name]) for each in world.rollouts.values()]
        saves = [(rollout, new) for rollout, new in saves if new != rollout.status]
        steps = len(saves) + len(decision.writes)
        if self.crash and steps:
            (share, away), self.crash = self.crash, None
            steps = int(share * steps)
        try:
            with self._continuity.needing_hub():
                for rollout, status in saves[:steps]:
                    self._save(rollout, status)
            if steps >= len(saves):
                self._continuity.all_saved(decision)
                self._prober.mark_saved(results)
                self._prober.keep_only(decision.probes)
                self.judge.all_saved()
            members = fleet.queues[0].members
            contacted = all(m.connectivity is not Connectivity.UNKNOWN for m in members)
            for write in decision.writes[: max(steps - len(saves), 0)]:
                if not world.hub_up:
                    raise HubError
                self.judge.allow(write, contacted)
                world.write(write)
            self._seen, self._requeue_at, self._retry_at = fleet, decision.requeue_at, None
        finally:
            if away is not None:
                self.restart(away)

    def _save(self, rollout, status):
        lost, self.loses = self.loses, None
        self.world.save_lost = self.world.now if lost else self.world.save_lost
        if not self.world.hub_up or lost == "request":
            raise HubError
        self.judge.allow_save(rollout, status)
        rollout.status = status
        if lost == "reply":
            raise HubError
        self._continuity.saved(rollout.name, status)
