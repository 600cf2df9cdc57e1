"""Leader election, against a real API server."""

import asyncio

import pytest

from sealane.kube.resources import NAMESPACES
from sealane.runtime.lease import LEASES, Election, LeadershipLost, LeaseName, Timing
from tests.support.api_proxy import running
from tests.support.waiting import until

TIMING = Timing(duration=60, renew_deadline=45, retry_period=0.05)


def candidate(world, *names, client=None):
    leases = [LeaseName(world.namespace, name) for name in names]
    return Election(client or world.client, world.clock, leases, TIMING)


async def spec(world, name):
    return (await world.client.find(LEASES, world.namespace, name) or {}).get("spec", {})


async def held_by_another(world, name, seconds=15):
    head = {"apiVersion": LEASES.api_version, "kind": "Lease", "metadata": {"name": name}}
    held = {"holderIdentity": "other", "renewTime": "2001-01-01T00:00:00.000000Z"}
    await world.apply(head | {"spec": held | {"leaseDurationSeconds": seconds}})


async def test_of_several_candidates_one_leads_and_a_release_hands_over_at_once(world):
    candidates = [candidate(world, *order) for order in ("ab", "ba", "ab")]
    waiting = {asyncio.create_task(each.acquire()): each for each in candidates}
    while waiting:
        await asyncio.wait(waiting, timeout=20, return_when=asyncio.FIRST_COMPLETED)
        (won,) = [task for task in waiting if task.done()]
        leader = waiting.pop(won)
        await until(lambda me=leader: all(me.identity in e.obstacle for e in waiting.values()))
        assert {(await spec(world, name))["holderIdentity"] for name in "ab"} == {leader.identity}
        await leader.release()
    assert (await spec(world, "b"))["holderIdentity"] == ""


async def test_a_standby_takes_no_lease_until_the_last_has_run_out_by_its_own_clock(world):
    await held_by_another(world, "b", seconds=600)
    election = candidate(world, "a", "b")
    async with running(election.acquire()) as acquiring:
        await until(lambda: election.obstacle == f"Lease {world.namespace}/b is held by other")
        await world.clock.skip(500)
        await asyncio.wait([acquiring], timeout=0.3)
        assert await spec(world, "a") == {}
        await world.clock.skip(100)
        await asyncio.wait_for(acquiring, 20)
    assert (await spec(world, "b"))["leaseTransitions"] == 1


async def test_renewals_keep_a_standby_waiting_beyond_the_duration(world):
    leader, standby = candidate(world, "a"), candidate(world, "a")
    await leader.acquire()
    async with running(leader.hold()), running(standby.acquire()) as acquiring:
        for _ in range(8):
            await world.clock.skip(10)
            now = world.clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")

            async def renewed(now=now):
                return (await spec(world, "a"))["renewTime"] > now

            await until(renewed)
        assert not acquiring.done()


async def test_a_leader_outlasts_a_short_outage_and_gives_up_in_a_long_one(world, proxy):
    election = candidate(world, "a", client=proxy.client)
    await election.acquire()
    holding = asyncio.create_task(election.hold())
    proxy.down = True
    await world.clock.skip(20)
    await until(lambda seen=len(proxy.requests): len(proxy.requests) > seen + 4)  # noqa: B008
    assert not holding.done()
    await world.clock.skip(25)
    with pytest.raises(LeadershipLost, match="no renewal of its Leases in 45s"):
        await asyncio.wait_for(holding, 10)


async def test_a_lease_that_was_taken_ends_the_lead_and_is_not_released(world):
    election = candidate(world, "a", "b")
    await election.acquire()
    await held_by_another(world, "b")
    with pytest.raises(LeadershipLost, match="b is held by other"):
        await asyncio.wait_for(election.hold(), 10)
    await election.release()
    assert [(await spec(world, name))["holderIdentity"] for name in "ab"] == ["", "other"]


async def test_a_namespace_that_is_missing_or_terminating_keeps_nobody_from_leading(world):
    going = f"{world.namespace}-going"
    metadata = {"name": going, "finalizers": ["sealane.dev/test"]}
    await world.client.create(NAMESPACES, {"metadata": metadata})
    await world.client.delete(NAMESPACES, "", going)
    names = [LeaseName(namespace, "a") for namespace in (world.namespace, going, "missing")]
    election = Election(world.client, world.clock, names, TIMING)
    await asyncio.wait_for(election.acquire(), 20)
    assert (await spec(world, "a"))["holderIdentity"] == election.identity


async def test_a_standby_looks_each_second_and_as_the_lease_ends_whatever_its_retry_period(world):
    await held_by_another(world, "a", seconds=60)
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)
        world.clock.skipped += seconds

    world.clock.sleep = sleep
    await Election(world.client, world.clock, [LeaseName(world.namespace, "a")], Timing()).acquire()
    assert max(pauses) <= 1 and sum(pauses) <= 60


async def test_a_lead_that_has_run_out_by_the_clock_is_never_renewed(world):
    election = candidate(world, "a")
    await election.acquire()
    held = await spec(world, "a")
    election.check()
    world.clock.skipped += 45
    with pytest.raises(LeadershipLost):
        election.check()
    with pytest.raises(LeadershipLost):
        await election.hold()
    assert await spec(world, "a") == held
