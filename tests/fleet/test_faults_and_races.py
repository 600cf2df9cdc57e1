"""Rollouts through a lost request, a clock that is set, and two sequences that decide at once."""

import asyncio
from datetime import timedelta

import pytest

from sealane.fleet.sequences.child_writer import ChildWriter
from tests.support.api_proxy import refusal
from tests.support.fleet import release, sequence, stage
from tests.support.upgrades import open_rig

HOUR = 3600


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


def set_clock(world, seconds):
    """The wall clock alone."""
    before = world.clock.now
    world.clock.now = lambda: before() + timedelta(seconds=seconds)


async def canary_after_a_pass(fleet, world):
    await world.request("rolloutsequence/main")
    await world.settle()
    return (await fleet.rollout(1, bool))["stages"][0]


@pytest.mark.parametrize("interval", ["24h", "1m"], ids=["in the last look", "in a poll"])
async def test_one_lost_request_fails_nothing(rig, fleet, world, interval):
    front = await rig.add("one", interval=interval)
    await rig.start(release(), stages=[stage("canary", soakDuration="10m")])
    await fleet.waits(1, "Soak")
    await world.settle()
    front.answers.append(refusal(500))
    await world.skip(61)
    await world.skip(540)
    status = await fleet.rollout(1, lambda s: s["state"] != "RUNNING")
    assert (status["state"], front.answers) == ("COMPLETED", [])
    assert "soakBreaks" not in status["stages"][0]


async def test_a_clock_that_is_set_neither_cuts_a_soak_short_nor_stalls_it(fleet, world):
    await fleet.begin([stage("canary", soakDuration="1h")])
    await fleet.waits(1, "Soak")
    await world.skip(HOUR / 2)
    set_clock(world, 24 * HOUR)
    canary = await canary_after_a_pass(fleet, world)
    assert (canary["state"], canary.get("soakBreaks")) == ("SOAKING", None)

    set_clock(world, -48 * HOUR)
    canary = await canary_after_a_pass(fleet, world)
    assert (canary["soakBreaks"], canary["message"]) == (
        1,
        "the soak was broken: the clock was set back",
    )
    await world.skip(HOUR - 120)
    assert (await canary_after_a_pass(fleet, world))["state"] == "SOAKING"
    await world.skip(122)
    assert (await fleet.reaches(1, "COMPLETED"))["stages"][0]["soakBreaks"] == 1


async def test_an_upgrade_waits_for_a_child_that_another_sequence_is_writing(
    rig, fleet, world, monkeypatch
):
    await rig.add("one")
    await rig.start()
    writing, may_write, write = asyncio.Event(), asyncio.Event(), ChildWriter.write

    async def slowly(self, writes, rollouts):
        if writes:
            writing.set()
            await may_write.wait()
        await write(self, writes, rollouts)

    monkeypatch.setattr(ChildWriter, "write", slowly)
    await world.apply(release())
    await writing.wait()
    await world.apply(sequence(stage("canary"), name="other", availableVersions=["1.33.5"]))
    try:
        await fleet.waits("other-control-plane-1", "Cluster")
        await asyncio.sleep(0.2)
        assert await rig.record("one") == ("1.33.4", "1.33.4")
    finally:
        may_write.set()
    await rig.told("one", "1.33.5")
    assert await fleet.version("one") == "A"
