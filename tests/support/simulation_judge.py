"""The promises, judged from the world's own record.

Of a status it believes only that the rollout has ended. It times soaks itself.
"""

import math
from collections import defaultdict

from sealane.api.rollout_sequence import share_of
from sealane.fleet.planner.model import ChildPhase, Connectivity, Verdict
from tests.support.simulation_world import Flaw


class Violation(AssertionError):
    pass


def require(holds, promise):
    if not holds:
        raise Violation(promise)


class Judge:
    def __init__(self, world):
        self._world, self._layout = world, world.layout
        self._cleared = defaultdict(int)
        """For each rollout, how many stages it has earned the right to leave."""
        self._starts = defaultdict(set)
        """For each rollout, the times from which its present stage has soaked unbroken."""

    def credit_soaks(self):
        world = self._world
        if self._layout != world.layout:
            self._layout = world.layout
            self._starts.clear()
            for number, cleared in self._cleared.items():
                self._cleared[number] = cleared if cleared == math.inf else 0
        for number, rollout in world.rollouts.items():
            while rollout.active and self._cleared[number] < len(world.stages):
                if not self._may_leave(rollout, self._cleared[number]):
                    break
                self._starts[number].clear()
                last = self._cleared[number] + 1 == len(world.stages)
                self._cleared[number] += math.inf if last else 1

    def _may_leave(self, rollout, stage):
        world, spec, rules = self._world, rollout.spec, self._world.stages[stage]
        if rules.name in spec.completed_stages:
            return True
        members, budget = self._stage(rollout, stage)
        well = [c for c in members if self._is_well(c, spec.number)]
        rest = [c for c in members if c not in well]
        alive = [c for c in well if not c.dead_unseen]
        may_be_empty = stage or rules.allow_empty or spec.clusters
        if may_be_empty and self._is_empty(members, budget, spec.number):
            return True
        starts = self._starts[spec.number]
        if len(rest) <= budget and any(c.deploys for c in well):
            starts.add(world.now)
        soak = 0 if spec.skip_soak else rules.soak
        return any(
            world.now - start >= soak and self._holds(members, alive, budget, spec.number, start)
            for start in starts
        )

    def _is_empty(self, members, budget, number):
        """No cluster is left to test it: each only renders, or is lost within the budget."""
        tested = [c for c in members if c.deploys or not self._is_well(c, number)]
        lost = all(self._is_lost(c, number) for c in tested)
        return lost and len(tested) <= budget

    def at_rest(self):
        """The operator has seen all that there is to see, so what is unwell now breaks a soak."""
        for number, rollout in self._world.rollouts.items():
            if not rollout.active:
                continue
            wait = rollout.status.waiting_for
            require(wait and wait.message, f"{rollout.name} does not say what it waits for")
            if starts := self._starts[number]:
                members, budget = self._stage(rollout, self._cleared[number])
                well = [c for c in members if self._is_well(c, number)]
                starts -= {t for t in starts if not self._holds(members, well, budget, number, t)}

    def _holds(self, members, well, budget, number, start):
        """Status keeps whole seconds, so a cluster that came just after the start may count."""
        soaking = [c for c in members if c.number == number and c.child.written < start + 2]
        unwell = sum(c not in well for c in soaking if c.child.written <= start)
        return unwell <= budget and any(c.deploys and c in well for c in soaking)

    def _stage(self, rollout, stage):
        world, chosen = self._world, rollout.spec.clusters
        members = [
            c
            for c in world.members(stage)
            if (not chosen or c.name in chosen)
            and (c.connectivity is not Connectivity.PROVISIONING or not world.needs_cluster)
        ]
        budget = share_of(world.stages[stage].max_failures, len(members))
        counted = [
            c
            for c in members
            if c.number <= rollout.spec.number
            and (
                c.connectivity is not Connectivity.PROVISIONING
                or self._is_well(c, rollout.spec.number)
            )
        ]
        return counted, budget

    def _is_well(self, cluster, number):
        return (
            cluster.number == number
            and cluster.child.phase in (ChildPhase.READY, ChildPhase.RERUNNING)
            and cluster.connectivity is not Connectivity.DOWN
            and not cluster.suspended
            and not self._fails_check(cluster)
        )

    def _fails_check(self, cluster):
        return cluster.child and self._world.verdict(cluster) is not Verdict.PASS

    def _is_lost(self, cluster, number):
        ailing = cluster.number == number and (cluster.dead_unseen or self._fails_check(cluster))
        return (
            ailing or cluster.connectivity is Connectivity.DOWN or self._has_failed(cluster, number)
        )

    def _has_failed(self, cluster, number):
        if cluster.number != number or cluster.suspended:
            return False
        condition = cluster.child.phase
        overdue = condition is ChildPhase.PROGRESSING and not self._is_changing(cluster)
        down = cluster.connectivity is Connectivity.DOWN and not self._is_changing(cluster)
        return down or condition is ChildPhase.FAILED or overdue

    def _is_changing(self, cluster):
        child, deadline = cluster.child, self._world.stages[cluster.stage].deadline or 3600
        if child is None or cluster.suspended or self._world.is_cut_off(cluster):
            return False
        in_time = child.phase is ChildPhase.PROGRESSING and self._world.now < child.since + deadline
        guarded = cluster.holds_data and child.undoes
        return in_time or (child.phase is ChildPhase.HELD and not guarded)

    def allow(self, write, contacted):
        """Called before each write. Until clusters are `contacted`, outages are not known."""
        rollout, cluster = self._world.rollouts[write.number], self._world.clusters[write.cluster]
        what = f"{cluster.name} got {rollout.name}"
        require(cluster.present, f"{what} after it left")
        require(not rollout.spec.undo, f"{what}, which was undone")
        require(rollout.active or rollout.status.state == "COMPLETED", f"{what}, which had ended")
        renders = rollout.flaw_on(cluster) is not Flaw.UNRENDERABLE
        require(renders, f"{what}, which cannot be rendered for it")
        needed = cluster.stage + bool(write.undoes)
        require(self._cleared[write.number] >= needed, f"{what} before it had soaked")
        for number, earlier in self._world.rollouts.items():
            if number < write.number and earlier.active:
                require(self._cleared[number] > cluster.stage, f"{what}, overtaking {earlier.name}")
        if write.undoes:
            self._allow_rollback(write, cluster, what)
        else:
            self._allow_forward(rollout, cluster, what, contacted)
        if not (write.undoes and self._world.is_cut_off(cluster)):
            self._allow_one_more(write, cluster, what)

    def _allow_forward(self, rollout, cluster, what, contacted):
        world, spec, rules = self._world, rollout.spec, self._world.stages[cluster.stage]
        require(cluster.number < spec.number, f"{what} over something newer")
        require(not spec.clusters or cluster.name in spec.clusters, f"{what}, though not chosen")
        require(not (cluster.child and cluster.suspended), f"{what} while suspended")
        require(not world.suspended and not (spec.paused and rollout.active), f"{what} in a pause")
        is_open = cluster.calendar.closure(world.now) is None
        urgent = spec.ignore_maintenance and rollout.active
        require(is_open or urgent, f"{what} outside its window")
        if self._cleared[spec.number] == cluster.stage:
            approved = not rules.require_approval or rules.name in spec.approved_stages
            require(approved, f"{what} without approval")
            members, budget = self._stage(rollout, cluster.stage)
            known = [c for c in members if contacted or c.connectivity is not Connectivity.DOWN]
            failed = sum(self._has_failed(c, spec.number) for c in known)
            require(failed <= budget, f"{what} with the failure budget spent")

    def _allow_rollback(self, write, cluster, what):
        world, bad = self._world, self._world.rollouts[write.undoes]
        failed = bad.status.state == "FAILED" and world.on_failure == "Rollback"
        require(bad.spec.undo or failed, f"{what} in a rollback that nothing called for")
        require(cluster.number == write.undoes, f"{what} to undo what it does not have")
        rollouts = world.rollouts.values()
        sure_to_have_a_way_back = all(r.flaw is not Flaw.UNRENDERABLE for r in rollouts) and any(
            r.status.state == "COMPLETED" and not r.spec.clusters for r in rollouts
        )
        for other in world.clusters.values():
            if other.present and other.child and other.stage > cluster.stage:
                waits = other.number == write.undoes and sure_to_have_a_way_back
                going = other.child.undoes == write.undoes and self._is_changing(other)
                require(not (waits or going), f"{what} back before {other.name}, of a later stage")

    def _allow_one_more(self, write, cluster, what):
        members = self._world.members(cluster.stage)
        limit = max(share_of(self._world.stages[cluster.stage].max_concurrency, len(members)), 1)
        changing = [c for c in members if self._is_changing(c)]
        taking = sum(c.number == write.number for c in changing)
        room = cluster in changing or len(changing) < limit
        require(room and taking < limit, f"{what} beyond the stage's concurrency")
