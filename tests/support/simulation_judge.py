"""The promises, judged from the world's own record.

It believes no status. It times soaks and outages itself, and tests against those times each claim
that a stage was passed or that a rollout failed.
"""

import math
from collections import defaultdict
from copy import deepcopy

from sealane.api.rollout_sequence import share_of
from sealane.fleet.planner.model import HEALTHY, ChildPhase, Connectivity, Verdict
from tests.support.simulation_soaks import SoakRecord, is_well
from tests.support.simulation_world import Flaw

_UNNOTICED = 60
"""For so long, the hub may be away while the operator watches on and has nothing to save."""
_GRACE = 65
"""After the operator has the hub again, children have a minute to report."""
_SLACK = 3
"""Status rounds the start of an outage down, and a confirmation takes a moment after its end."""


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
        self._soaks = {}
        """For each rollout, the record of its present stage."""
        self._troubled = {}
        """For each cluster, since when the operator could not have found it well."""

    def back_up(self):
        """Return a function that forgets what a hub restored to this moment cannot know."""
        state = deepcopy((self._layout, self._cleared, self._soaks))
        troubled = dict(self._troubled)

        def restore():
            self._layout, self._cleared, self._soaks = state
            self._troubled |= troubled
            for record in self._soaks.values():
                record.written_off |= {n for n, c in self._world.clusters.items() if not c.revert}

        return restore

    def _in_stages(self):
        """Yield each rollout under way, with its record and its stage's clusters and budget."""
        world = self._world
        if self._layout != world.layout:
            self._layout = world.layout
            self._soaks.clear()
            for number, cleared in self._cleared.items():
                self._cleared[number] = cleared if cleared == math.inf else 0
        for number, rollout in world.rollouts.items():
            if rollout.active:
                record = self._soaks.get(number) or SoakRecord(number)
                self._soaks[number] = record
                yield rollout, record, *self._stage(rollout, self._cleared[number])

    def pass_time(self, seconds):
        """Called before the time passes. Nothing changes in it."""
        world = self._world
        if not seconds:
            return
        self._note_trouble()
        if not world.hub_up:
            seconds = min(seconds, world.hub_left + _UNNOTICED - world.now)
        if world.operator_up and seconds > 0:
            for _, record, members, budget in self._in_stages():
                record.watch(world, members, budget, seconds)

    def observe(self):
        """Called before each decision."""
        for rollout, record, members, budget in self._in_stages():
            record.observe(self._world, members, budget, self._soak_of(rollout))

    def _soak_of(self, rollout):
        spec = rollout.spec
        return 0 if spec.skip_soak else self._world.stages[self._cleared[spec.number]].soak

    def _note_trouble(self):
        for cluster in self._world.clusters.values():
            if self._is_troubled(cluster):
                self._troubled.setdefault(cluster.name, self._world.now)

    def _is_troubled(self, cluster):
        return (
            cluster.connectivity is Connectivity.DOWN
            or cluster.dead_unseen
            or cluster.never_confirms
            or cluster.blind_since
            or (cluster.child and cluster.child.phase is not ChildPhase.READY)
            or self._fails_check(cluster)
        )

    def _incidents(self, rollout, fatal=False):
        mine = [each for each in self._world.incidents if each.rollout == rollout.name]
        return {each.cluster: each.time for each in mine if each.fatal or not fatal}

    def _has_failed_checks(self, rollout, members, budget):
        fatal = self._incidents(rollout, fatal=True)
        return sum(c.name in fatal and c.number == rollout.spec.number for c in members) > budget

    def all_saved(self):
        """A whole decision is saved, so what the operator saw before it must have had effect."""
        if self._world.incidents and self._world.hub_up:
            for rollout, record, members, budget in self._in_stages():
                failed = self._has_failed_checks(rollout, members, budget)
                require(not failed, f"{rollout.name} goes on, though its checks failed")
                record.break_by(self._incidents(rollout), members, budget)
            self._world.incidents.clear()

    def at_rest(self):
        """The operator has seen all that there is to see, so what is unhealthy breaks a soak."""
        clusters = self._world.clusters
        self._troubled = {n: t for n, t in self._troubled.items() if self._is_troubled(clusters[n])}
        for rollout, record, members, budget in self._in_stages():
            wait = rollout.status.waiting_for
            require(wait and wait.message, f"{rollout.name} does not say what it waits for")
            if unhealthy := {c.name: math.inf for c in members if self._is_unhealthy(c)}:
                record.break_by(unhealthy, members, budget)

    def _is_unhealthy(self, cluster):
        if not cluster.child or cluster.connectivity is Connectivity.DOWN:
            return False
        bad = self._world.verdict(cluster) in (Verdict.NO_PASS, Verdict.FAIL)
        return bad or cluster.suspended or cluster.child.phase not in HEALTHY

    def allow_save(self, rollout, status):
        """Called before each save of a rollout's status."""
        world, number = self._world, rollout.spec.number
        if not rollout.active or status.layout != str(world.layout):
            return
        while (stage := self._cleared[number]) < len(world.stages):
            if status.stages[stage].state not in ("COMPLETED", "SKIPPED"):
                break
            left = f"{rollout.name} left stage {stage}"
            require(self._may_leave(rollout, stage), f"{left} before it had soaked")
            self._soaks[number] = SoakRecord(number)
            self._cleared[number] += math.inf if stage + 1 == len(world.stages) else 1
        if status.state == "FAILED" and not rollout.flaw:
            excused = any(self._may_fail(rollout, each) for each in world.clusters.values())
            require(excused, f"{rollout.name} is good, and {status.message}")

    def _may_fail(self, rollout, cluster):
        """Whether the cluster has failed outright, or been in trouble for the whole deadline."""
        world, number = self._world, rollout.spec.number
        if not cluster.present or cluster.stage > self._cleared[number]:
            return False
        if cluster.number == number and (
            cluster.child.phase is ChildPhase.FAILED
            or world.verdict(cluster) is Verdict.FAIL
            or cluster.name in self._incidents(rollout, fatal=True)
        ):
            return True
        lasted = world.now - self._troubled.get(cluster.name, world.now)
        return lasted + _SLACK >= (world.stages[cluster.stage].deadline or 3600)

    def _may_leave(self, rollout, stage):
        world, spec, rules = self._world, rollout.spec, self._world.stages[stage]
        if rules.name in spec.completed_stages:
            return True
        members, budget = self._stage(rollout, stage)
        if self._has_failed_checks(rollout, members, budget):
            return False
        may_be_empty = stage or rules.allow_empty or spec.clusters
        if may_be_empty and self._is_empty(members, budget, spec.number):
            return True
        return self._soaks[spec.number].is_complete(
            world, self._incidents(rollout), members, budget
        )

    def _is_empty(self, members, budget, number):
        """No cluster can test it: each only renders, or was lost before it, within the budget."""
        tested = [c for c in members if c.deploys or not self._is_well(c, number)]
        lost = all(
            self._is_lost(c, number) and not (c.deploys and c.number == number) for c in tested
        )
        return lost and len(tested) <= budget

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
        return is_well(self._world, cluster, number)

    def _fails_check(self, cluster):
        return cluster.child and self._world.verdict(cluster) is not Verdict.PASS

    def _is_lost(self, cluster, number):
        ailing = cluster.number == number and (
            cluster.dead_unseen or cluster.blind_since or self._fails_check(cluster)
        )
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
            if world.now < max(world.operator_back, world.hub_back, world.save_lost) + _GRACE:
                known = [c for c in known if c.child and c.child.phase is ChildPhase.FAILED]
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
