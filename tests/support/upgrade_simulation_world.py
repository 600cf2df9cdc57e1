"""A model fleet of several vendors. It keeps versions as numbers of its own, to judge Sealane's."""

import re
from dataclasses import dataclass, field

from sealane.api.rollout import RolloutSpec, VersionUpgrade
from sealane.fleet.planner.model import ChildPhase
from sealane.fleet.upgrades.model import ALL_TYPES
from tests.support.simulation_world import Rollout, Shut
from tests.support.timeline import EPOCH, Timeline

PLANE, NODES = "controlPlane", "nodes"
TYPES = {PLANE: "TYPE_CONTROL_PLANE", NODES: "TYPE_NODE_POOL"}
SCOPES = {
    "NO_UPGRADES": ("RELEASE", *ALL_TYPES),
    "NO_MINOR_UPGRADES": ("CONTROL_PLANE_MINOR", "NODE_MINOR"),
    "NO_MINOR_OR_NODE_UPGRADES": ("CONTROL_PLANE_MINOR", "NODE_MINOR", "NODE_PATCH"),
}
RELEASE_TAKES = 20


def numbers(text):
    """The minor, then the patch and the build if they are there."""
    return tuple(map(int, re.findall(r"\d+", text)[1:]))


def covers(has, wanted):
    return has[: len(wanted)] >= wanted


@dataclass
class Hours:
    """Open for `length` seconds in every 200, but for one exclusion."""

    length: int = 200
    excluded: tuple = ()
    until: float = 0

    def closure(self, now, change):
        if change in self.excluded and now < self.until:
            return Shut("an exclusion is in force", self.until)
        into = now % 200
        return None if into < self.length else Shut("its window is shut", now - into + 200)


@dataclass(eq=False)
class Cluster:
    name: str
    stage: int
    vendor: str = "plain"
    rollouts: dict = field(default_factory=dict)
    """By component. Empty until it is made, and with no entry for nodes if it has none."""
    builds: tuple = ()
    max_skew: int = 1
    latency: float = 10
    hours: Hours = field(default_factory=Hours)
    provisioned: bool = True
    """Whether Sealane is told of its provisioner."""
    initial: str = ""
    broken: bool = False
    """Its provisioner fails."""
    outages: list = field(default_factory=list)
    """The periods in which its API server is away, as (start, end)."""
    away: bool = False
    down_since: float = 0
    troubled: bool = False
    """Its provisioner or its add-on has failed at some time."""
    removed_api: bool = False
    known_since: float = 0
    record: dict | None = None
    jobs: dict = field(default_factory=dict)
    """By component: what its provisioner is working towards, and since when."""
    failed: bool = False
    history: list = field(default_factory=list)
    """Each version that it has run, as (time, component, numbers)."""
    release: int = 0
    released: float = 0
    addon_minor: int | None = None
    """The minor whose values its child has, if the release is an add-on."""
    addon_broken: bool = False

    def spelled(self, component):
        minor, patch, *build = self.rollouts[component]
        suffix = f"-gke.{build[0]}" if build else "-eks-abc" if self.vendor == "eks" else ""
        return f"v1.{minor}.{patch}{suffix}"

    def best(self, version):
        """The most that it can be told of a version on offer. None if there is nothing."""
        if self.vendor == "eks":
            return version[:1]
        if self.vendor == "plain":
            return version[:2]
        fitting = [b for b in self.builds if b[0] == version[0] and b[: len(version)] <= version]
        return max(fitting, default=None)

    def step_to(self, component, version):
        size = "MINOR" if self.rollouts[component][0] < version[0] else "PATCH"
        return f"{'NODE' if component == NODES else 'CONTROL_PLANE'}_{size}"

    @property
    def is_down(self):
        return self.away or (PLANE in self.jobs and self.vendor == "plain")

    @property
    def provisioner(self):
        working = ChildPhase.PROGRESSING if self.jobs else ChildPhase.READY
        return ChildPhase.FAILED if self.failed else working


class World(Timeline):
    def __init__(self, stages, available, spelling="1.{}.{}"):
        super().__init__()
        self.stages, self.available, self.spelling = stages, set(available), spelling
        self.types = list(ALL_TYPES)
        self.clusters, self.upgrades, self.releases = {}, [], []
        self.born = {}
        """When each Rollout was made."""
        self.listed, self.tables = set(), {}
        """If the release is an add-on: the minors with values, now and by rollout number."""
        self.unwatched = []
        """The periods in which the operator or the hub was away, as (start, end)."""
        self.log = []

    def say(self, text):
        self.log.append(f"{self.now - EPOCH:7.0f} {text}")

    def offered(self):
        return sorted({self.spelling.format(*each) for each in self.available})

    def members(self, stage):
        return [c for c in self.clusters.values() if c.stage == stage and c.rollouts]

    def join(self, cluster):
        self.say(f"joins: {cluster}")
        self.clusters[cluster.name], cluster.known_since = cluster, self.now
        cluster.history += [(self.now, *each) for each in cluster.rollouts.items()]

    def new_upgrade(self, component, version, types=(), **spec):
        upgrade = VersionUpgrade.model_validate(
            {"type": TYPES[component], "desiredVersion": version, "upgradeTypes": list(types)}
        )
        fields = {"number": len(self.upgrades) + 1, "version_upgrade": upgrade, **spec}
        name = f"{component}-{version}-{fields['number']}"
        return Rollout(name, RolloutSpec().model_copy(update=fields))

    def add(self, rollout):
        self.say(f"{rollout.name} is started by {rollout.spec.trigger}")
        self.upgrades.append(rollout)
        self.born[rollout.name] = self.now

    def commit(self):
        number = len(self.releases) + 1
        spec = RolloutSpec().model_copy(update={"number": number, "trigger": "AUTO"})
        self.releases.append(Rollout(f"web-{number}", spec))
        self.tables[number] = frozenset(self.listed)

    def child_phase(self, cluster):
        settled = ChildPhase.FAILED if cluster.addon_broken else ChildPhase.READY
        return ChildPhase.PROGRESSING if self.is_releasing(cluster) else settled

    def take_away(self, cluster, seconds):
        def update():
            cluster.away = any(self.now < end for _, end in cluster.outages)

        cluster.down_since = cluster.down_since if cluster.is_down else self.now
        cluster.outages.append((self.now, self.now + seconds))
        update()
        self.after(seconds, update)

    def is_releasing(self, cluster):
        return bool(cluster.release) and self.now < cluster.released + RELEASE_TAKES

    def provision(self, cluster):
        """Starts on whatever the ConfigMap asks for, and the cluster lacks."""
        for component, text in cluster.record["data"].items():
            wanted, has = numbers(text), cluster.rollouts.get(component)
            due = not covers(has, wanted) if has else not cluster.rollouts
            if due and cluster.jobs.get(component, (None,))[0] != wanted:
                cluster.down_since = cluster.down_since if cluster.is_down else self.now
                cluster.jobs[component], cluster.failed = (wanted, self.now), False
                self.after(cluster.latency, lambda: self.finish(cluster))

    def finish(self, cluster):
        if cluster.broken:
            cluster.failed = bool(cluster.jobs)
            cluster.troubled |= cluster.failed
            return
        cluster.failed = False
        if not cluster.rollouts:
            cluster.known_since = self.now
        for component, (wanted, _) in sorted(cluster.jobs.items()):
            plane = cluster.rollouts.get(PLANE, (0,))
            whole = (*wanted, 0, 0)[: 3 if cluster.vendor == "gke" else 2]
            follows = component == NODES and len(wanted) == 1 and plane[0] == wanted[0]
            self.become(cluster, component, plane if follows else whole)
        cluster.jobs.clear()

    def become(self, cluster, component, version):
        self.say(f"{cluster.name} runs {component} {version}")
        cluster.rollouts[component] = version
        cluster.history.append((self.now, component, version))
