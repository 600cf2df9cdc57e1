"""A leader that is killed or frozen in mid-run, and the replica that takes over."""

import asyncio
import time

import pytest

from sealane.clusters.client_pool import ClusterClient
from sealane.clusters.options import ProviderOptions
from sealane.kube.resources import CONFIG_MAPS
from sealane.runtime.lease import LeadershipLost
from tests.support.manifests import Sets, config_map
from tests.support.operator_process import OperatorProcess, is_alive
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import git_source

DURATION = 4


def elect(world, duration):
    return [
        "--leader-elect",
        f"--leader-election-leases={world.namespace}/lead",
        f"--leader-election-lease-duration={duration}s",
        f"--leader-election-renew-deadline={duration - 0.5}s",
        "--leader-election-retry-period=200ms",
    ]


async def logs(operator, text):
    await until(lambda: operator.check_running() or text in operator.log.read_text())


class Scene:
    """The leader is inside `pulumi up`, which holds its lock, and a standby waits."""

    def __init__(self, world, stacks, leader, standby):
        self.world, self.stacks, self.leader, self.standby = world, stacks, leader, standby
        self.gate, self.sets = Gate(world.dir / "gate"), Sets(world)

    async def begin(self):
        world, stacks = self.world, self.stacks
        stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=self.gate.variables)})
        await self.sets.push(app=[config_map("app")], later=[config_map("later")])
        await world.apply(git_source(self.sets.repo.url), self.sets.set(), stacks.stack())
        self.leader.start(*elect(world, DURATION))
        await logs(self.leader, "leading")
        self.standby.start(*elect(world, 60))
        await self.gate.reached()
        await self.sets.ready()
        await logs(self.standby, "standing by")
        self.pulumi = (await world.get("stack/app"))["status"]["processes"][-1]["pid"]
        self.locks = stacks.locks()
        assert self.locks and stacks.take_calls()[-1] == "up"

    async def other_work_resumes(self):
        began = time.monotonic()
        await self.world.apply(self.sets.set("later"))
        await self.sets.ready("later")
        print(f"work resumed {time.monotonic() - began:.1f}s later, with a Lease of {DURATION}s")

    async def run_is_repeated_once(self):
        status = (await self.world.ready("stack/app"))["status"]
        assert [past["result"] for past in status["history"]] == ["Succeeded", "Lost"]
        assert self.stacks.locks() == []
        for name in ("app", "later"):
            assert (await self.sets.ready(name))["status"]["runCount"] == 1


@pytest.fixture
async def scene(world, stacks):
    async with OperatorProcess(world, "1") as leader, OperatorProcess(world, "2") as standby:
        scene = Scene(world, stacks, leader, standby)
        await scene.begin()
        yield scene


async def test_a_killed_leaders_lock_is_cleared_and_its_run_repeated(scene, world):
    await scene.leader.kill(children=True)
    scene.gate.open()
    await scene.other_work_resumes()
    await scene.run_is_repeated_once()
    assert "cancel" in scene.stacks.take_calls()


@pytest.mark.long
async def test_a_frozen_leaders_run_is_awaited_and_once_thawed_it_changes_nothing(scene, world):
    stacks = scene.stacks
    scene.leader.freeze()
    await scene.other_work_resumes()
    await world.wait("stack/app", lambda o: f"(pid {scene.pulumi})" in str(o["status"]))
    assert is_alive(scene.pulumi)
    assert (stacks.locks(), stacks.take_calls()) == (scene.locks, [])
    scene.gate.open()
    await scene.run_is_repeated_once()
    assert "cancel" not in stacks.take_calls()

    # It resumes with an unsaved result, and with events for objects that it has never run.
    names = ("stack/app", "manifestset/app", "manifestset/later")
    before = [await world.get(name) for name in names]
    scene.leader.thaw()
    assert await scene.leader.exited() == 1
    assert "no longer the leader" in scene.leader.log.read_text().splitlines()[-1]
    assert [await world.get(name) for name in names] == before
    assert stacks.take_calls() == []
    scene.standby.check_running()


async def test_past_its_lease_a_leader_stops_acting_before_any_timer_fires(world):
    sets = Sets(world)
    await sets.push(app=[config_map("app")], later=[config_map("later")])
    await sets.start(leader_elect=True)
    await sets.ready()
    world.clock.skipped += 45  # As after a thaw: the clock has moved, and no timer has fired.
    made = {"metadata": {"name": "child", "namespace": world.namespace}}
    with pytest.raises(LeadershipLost):
        await world.operator.mgr.client.create(CONFIG_MAPS, made)
    member = ClusterClient(world.operator.mgr, world.client, "member")
    with pytest.raises(LeadershipLost):
        await member.client("", ProviderOptions()).create(CONFIG_MAPS, made)
    later = await world.apply(sets.set("later"))
    await world.clock.skip(5)
    running, world._running = world._running, None
    with pytest.raises(LeadershipLost, match="no renewal of its Leases in 45s"):
        await asyncio.wait_for(running, 60)
    assert await world.get("manifestset/later") == later
    assert await world.get("configmap/child") is None
