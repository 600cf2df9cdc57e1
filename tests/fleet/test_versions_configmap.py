"""`<cluster>-versions`, and the available versions."""

import pytest

from sealane.fleet.upgrades.cluster_versions import parse_list
from tests.support.fleet import release, sequence, stage
from tests.support.upgrades import open_rig
from tests.support.world import condition

AS_IT_WAS = ("1.33.4", "1.33.4")


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


async def test_adoption_changes_nothing_and_an_idle_sequence_writes_nothing(rig, fleet, world):
    async def written():
        await world.settle()
        names = ("rolloutsequence/main", "cluster/one", "configmap/one-versions")
        return [(await world.get(name))["metadata"]["resourceVersion"] for name in names]

    await rig.add("one")
    await rig.node("one", "a", "1.33.4")
    await rig.node("one", "b", "1.32.9")
    await rig.add("eks", "rest", "1.33.5-eks-113cf36")
    await rig.start()
    assert await rig.records() == [("1.33.4", "1.32.9"), ("1.33", "1.33")]
    before = await written()
    await world.skip(600)
    await world.restart()
    assert (await written(), await fleet.rollouts()) == (before, [])

    rig.fronts["one"].version = "1.33.7"  # Someone else has upgraded it.
    await rig.look("one")
    await rig.told("one", "1.33.7", "1.32.9")


@pytest.mark.parametrize(("code", "words"), [(403, "grant `list`"), (500, "could not be listed")])
async def test_nodes_that_cannot_be_seen_are_not_guessed_at(rig, code, words):
    front = await rig.add("one")
    await rig.node("one", "a", "1.32.9")
    front.refused["/api/v1/nodes"] = code
    await rig.start(availableVersions=["1.33.4"])
    await rig.blocked(words)
    assert await rig.records() == [None]
    front.refused.clear()
    await rig.look("one")
    await rig.told("one", "1.33.4")


async def test_a_cluster_to_be_made_starts_at_its_own_or_its_stages_version(rig, fleet, world):
    maker = {"kind": "ManifestSet", "name": "maker"}
    await rig.plan("own", initialVersion="v1.32.2")
    await rig.plan("first", "rest", provisionedBy=maker)
    await rig.start(stages=[stage("canary", soakDuration="1h"), stage("rest")])
    assert await rig.blocked("set its spec.initialVersion") == "NoVersions"
    assert await rig.records("own", "first") == [("1.32.2", "1.32.2"), None]

    await rig.add("one")
    await rig.add("two", "rest")
    await rig.told("first", *AS_IT_WAS)
    await rig.offer("1.34.3")
    await rig.upgrade("one", "1.34.3")
    await fleet.soak("main-control-plane-1")
    await rig.told("two", "1.34.3")
    await rig.plan("later")
    await rig.told("later", "1.34.3", "1.34.3")
    assert not condition(await world.ready("rolloutsequence/main"), "UpgradesBlocked")


async def test_the_values_never_go_down_and_outlive_the_sequence(rig, fleet, world):
    await rig.add("one")
    await rig.start(availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    await world.patch("configmap/one-versions", {"data": {"controlPlane": "1.33.4", "nodes": "?"}})
    await rig.told("one", "1.34.3", "1.33.4")
    await world.edit("rollout/main-control-plane-1", cancelled=True)
    await fleet.reaches("main-control-plane-1", "CANCELLED")
    await world.delete("configmap/one-versions")
    await rig.told("one", "1.34.3", "1.33.4")

    await world.delete("rolloutsequence/main", "cluster/one")
    await world.gone("rolloutsequence/main", "cluster/one")
    assert await rig.records() == [("1.34.3", "1.33.4")]
    assert "ownerReferences" not in (await world.get("configmap/one-versions"))["metadata"]


async def test_someone_elses_config_map_is_left_alone_until_it_is_handed_over(rig, world):
    await rig.add("one")
    await world.config_map("one-versions", mine="yes")
    await rig.start(availableVersions=["1.34.3"])
    await rig.blocked("ConfigMap one-versions is not Sealane's")
    assert (await world.get("configmap/one-versions"))["data"] == {"mine": "yes"}
    labels = {"sealane.dev/versions": "true"}
    await world.patch("configmap/one-versions", {"metadata": {"labels": labels}})
    await rig.told("one", "1.34.3", "1.33.4")
    assert (await world.get("configmap/one-versions"))["data"]["mine"] == "yes"


async def test_a_record_that_cannot_be_written_holds_up_no_release(rig, fleet, world):
    await rig.add("one")
    await rig.start()
    await world.patch("configmap/one-versions", {"immutable": True})
    await rig.offer("1.34.3")
    await rig.says("main-control-plane-1", "ConfigMap one-versions cannot be written")
    await world.apply(release())
    await fleet.reaches(1, "COMPLETED")
    await world.delete("configmap/one-versions")
    await rig.told("one", "1.34.3")


@pytest.mark.parametrize(
    "text",
    [
        "1.30\n1.31.2\n",
        "v1.31.2, 1.30",
        '["1.30", "1.31.2"]',
        "---\n- 1.30  # the old one\r\n- '1.31.2'\n",
        "\ufeff1.30 1.31.2 1.30",
    ],
)
def test_a_list_of_versions_may_be_written_in_several_ways(text):
    assert [*map(str, parse_list(text, "here"))] == ["1.30", "1.31.2"]


async def test_bad_available_versions_are_named_and_move_nothing(rig, fleet, world):
    await rig.add("one")
    await rig.start(availableVersionsFrom={"name": "offer"})
    assert await rig.blocked("there is no ConfigMap offer") == "ReferenceNotFound"
    for text, words, reason in (
        ("1.34.3, latest", "spec.availableVersionsFrom: 'latest' is not", "InvalidVersion"),
        ("1.32.9", "1.32.9, is below what every cluster runs", "Downgrade"),
        ("1.35.1", "1.34 is not available", "VersionGap"),
        ("1.34.3\n1.36.0", "but not 1.35", "VersionGap"),
    ):
        await world.config_map("offer", versions=text)
        assert await rig.blocked(words) == reason
    await world.edit("cluster/one", availableVersions=["1.x"])
    await rig.blocked("spec.availableVersions: '1.x' is not")
    await world.config_map("offer", versions="- 1.34.3")
    assert (await rig.records(), await fleet.rollouts()) == ([AS_IT_WAS], [])

    await world.edit("cluster/one", availableVersions=None)
    await rig.told("one", "1.34.3")
    await world.wait("rolloutsequence/main", lambda o: not condition(o, "UpgradesBlocked"))


async def test_a_cluster_that_two_sequences_claim_is_upgraded_by_one(rig, fleet, world):
    await rig.add("one")
    other = sequence(stage("canary"), name="other")
    await rig.start(other)
    await world.edit("rolloutsequence/other", availableVersions=["1.34.2"])
    await rig.upgrade("one", "1.34.2")
    await rig.offer("1.34.3")  # It is older, but the other has the cluster by now.
    assert await rig.blocked("RolloutSequence other") == "ClusterClaimedTwice"
    assert await rig.records() == [("1.34.2", "1.33.4")]
    assert not condition(await world.get("rolloutsequence/other"), "UpgradesBlocked")
    await world.edit("rolloutsequence/other", availableVersions=None)
    await rig.told("one", "1.34.3")
