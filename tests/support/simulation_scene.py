"""The simulation's world, for a scripted story. Its judge watches these too."""

from sealane.fleet.planner.model import StageRules
from tests.support.simulation_operator import Operator
from tests.support.simulation_world import Cluster, World

SOAK = 1000


class Scene:
    """Stages s0, s1... with clusters a0, a1..., b0... Rollout 1 is on all of them already.

    Each stage is a dict of rules, with `size` for its number of clusters. A change takes 10 s.
    """

    def __init__(self, *stages, on_failure="Halt"):
        stages = [{"soak": SOAK, "size": 1, **each} for each in stages]
        clusters = [
            Cluster(f"{'abcd'[index]}{n}", index)
            for index, each in enumerate(stages)
            for n in range(each.pop("size"))
        ]
        rules = [StageRules(f"s{index}", **each) for index, each in enumerate(stages)]
        self.world = World(rules, clusters, on_failure)
        self.operator = Operator(self.world)
        self.commit, self.run, self.restart = (
            self.world.commit,
            self.operator.run,
            self.operator.restart,
        )
        self.first = self.commit(approved_stages=[each.name for each in rules], skip_soak=True)
        self.run()
        self.world.log.clear()
        self.began = self.world.now

    def __getitem__(self, cluster):
        return self.world.clusters[cluster]

    def join(self, name, stage, **fields):
        self.world.clusters[name] = Cluster(name, stage, **fields)

    def numbers(self):
        """The rollout that each cluster has, in the order of their names."""
        return [self[name].number for name in sorted(self.world.clusters)]

    def given(self, cluster):
        return [number for _, name, number in self.world.log if name == cluster]

    def when(self, cluster, number):
        """In seconds since the story began."""
        return next(at for at, *write in self.world.log if write == [cluster, number]) - self.began

    def writes(self):
        return [f"{name}={number}" for _, name, number in self.world.log]
