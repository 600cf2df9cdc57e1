"""Answers the planner's probes from the world, and keeps the results as the real prober does."""

from dataclasses import dataclass, field

from sealane.fleet.checks.evidence import Evidence
from sealane.fleet.planner.model import CheckResult, Verdict

CONFIRMATION_TAKES = 1


@dataclass
class _Probe:
    confirm_after: float | None = None
    evidence: Evidence = field(default_factory=Evidence)
    confirmed: float = -1
    confirming: float | None = None
    """When the confirmation under way began."""
    unreachable: bool = False


class Prober:
    """It lives in memory, so a restart makes a new one."""

    def __init__(self, world):
        self._world, self._probes = world, {}

    def check_results(self):
        found = {}
        for (rollout, cluster), probe in self._probes.items():
            if result := probe.evidence.result:
                found.setdefault(rollout, {})[cluster] = result
        return found

    def mark_saved(self, results):
        for (rollout, cluster), probe in self._probes.items():
            probe.evidence.mark_saved(results.get(rollout, {}).get(cluster))

    def keep_only(self, probes):
        old = self._probes
        self._probes = {key: each for key, each in old.items() if each.evidence.unsaved}
        for each in probes:
            key = each.rollout, each.cluster
            self._probes[key] = old.get(key) or _Probe()
            self._probes[key].confirm_after = each.confirm_after

    def answer(self):
        world = self._world
        for (rollout, name), probe in self._probes.items():
            cluster, last = world.clusters[name], probe.evidence.latest
            self._confirm(probe, cluster)
            verdict, check = world.verdict(cluster), "up"
            if probe.unreachable and verdict in (Verdict.PASS, Verdict.UNKNOWN):
                verdict, check = Verdict.UNKNOWN, ""
            same = last and last.verdict is verdict
            if not same and verdict in (Verdict.NO_PASS, Verdict.FAIL):
                world.witness(cluster, rollout, fatal=verdict is Verdict.FAIL)
            since, check = last.since if same else world.now, check * (verdict is not Verdict.PASS)
            message = f"its checks say {verdict.value}"
            probe.evidence.record(CheckResult(verdict, message, since, probe.confirmed, check))

    def _confirm(self, probe, cluster):
        """Go on with the confirmation, if one is needed. One that fails is retried."""
        world, after = self._world, probe.confirm_after
        if after is None or (probe.confirmed >= after and not probe.unreachable):
            probe.confirming = None
        elif probe.confirming is None:
            probe.confirming = world.now
            world.after(CONFIRMATION_TAKES)
        elif world.now >= probe.confirming + CONFIRMATION_TAKES:
            probe.unreachable = cluster.dead_unseen
            if world.hub_up and not (cluster.dead_unseen or cluster.never_confirms):
                world.compare(cluster)
                # The last of the retries is the one that succeeded.
                probe.confirmed, probe.confirming = world.now - CONFIRMATION_TAKES, None
                self._confirm(probe, cluster)
