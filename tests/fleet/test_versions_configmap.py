"""`<cluster>-versions`, and the versions on offer."""

import pytest

from sealane.fleet.upgrades.cluster_versions import parse_list
from tests.support.fleet import release, sequence, stage
from tests.support.upgrades import open_yard
from tests.support.world import condition

AS_IT_WAS = ("1.33.4", "1.33.4")


@pytest.fixture
async def yard(fleet):
    async with open_yard(fleet) as yard:
        yield yard


async def test_adoption_changes_nothing_and_an_idle_sequence_writes_nothing(yard, fleet, world):
    async def written():
        await world.settle()
        names = ("rolloutsequence/main", "cluster/one", "configmap/one-versions")
        return [(await world.get(name))["metadata"]["resourceVersion"] for name in names]

    await yard.add("one")
    await yard.node("one", "a", "1.33.4")
    await yard.node("one", "b", "1.32.9")
    await yard.add("eks", "rest", "1.33.5-eks-113cf36")
    await yard.start()
    assert await yard.records() == [("1.33.4", "1.32.9"), ("1.33", "1.33")]
    before = await written()
    await world.skip(600)
    await world.restart()
    assert (await written(), await fleet.rollouts()) == (before, [])

    yard.fronts["one"].version = "1.33.7"  # Someone else has upgraded it.
    await yard.look("one")
    await yard.told("one", "1.33.7", "1.32.9")


@pytest.mark.parametrize(("code", "words"), [(403, "grant `list`"), (500, "could not be listed")])
async def test_nodes_that_cannot_be_seen_are_not_guessed_at(yard, code, words):
    front = await yard.add("one")
    await yard.node("one", "a", "1.32.9")
    front.refused["/api/v1/nodes"] = code
    await yard.start(availableVersions=["1.33.4"])
    await yard.blocked(words)
    assert await yard.records() == [None]
    front.refused.clear()
    await yard.look("one")
    await yard.told("one", "1.33.4")


async def test_a_cluster_to_be_made_starts_at_its_own_or_its_stages_version(yard, fleet, world):
    maker = {"kind": "ManifestSet", "name": "maker"}
    await yard.plan("own", initialVersion="v1.32.2")
    await yard.plan("first", "rest", provisionedBy=maker)
    await yard.start(stages=[stage("canary", soakDuration="1h"), stage("rest")])
    assert await yard.blocked("set its spec.initialVersion") == "NoVersions"
    assert await yard.records("own", "first") == [("1.32.2", "1.32.2"), None]

    await yard.add("one")
    await yard.add("two", "rest")
    await yard.told("first", *AS_IT_WAS)
    await yard.offer("1.34.3")
    await yard.upgrade("one", "1.34.3")
    await fleet.soak("main-control-plane-1")
    await yard.told("two", "1.34.3")
    await yard.plan("later")
    await yard.told("later", "1.34.3", "1.34.3")
    assert not condition(await world.ready("rolloutsequence/main"), "UpgradesBlocked")


async def test_the_values_never_go_down_and_outlive_the_sequence(yard, fleet, world):
    await yard.add("one")
    await yard.start(availableVersions=["1.34.3"])
    await yard.told("one", "1.34.3")
    await world.patch("configmap/one-versions", {"data": {"controlPlane": "1.33.4", "nodes": "?"}})
    await yard.told("one", "1.34.3", "1.33.4")
    await world.edit("rollout/main-control-plane-1", cancelled=True)
    await fleet.reaches("main-control-plane-1", "CANCELLED")
    await world.delete("configmap/one-versions")
    await yard.told("one", "1.34.3", "1.33.4")

    await world.delete("rolloutsequence/main", "cluster/one")
    await world.gone("rolloutsequence/main", "cluster/one")
    assert await yard.records() == [("1.34.3", "1.33.4")]
    assert "ownerReferences" not in (await world.get("configmap/one-versions"))["metadata"]


async def test_someone_elses_config_map_is_left_alone_until_it_is_handed_over(yard, world):
    await yard.add("one")
    await world.config_map("one-versions", mine="yes")
    await yard.start(availableVersions=["1.34.3"])
    await yard.blocked("ConfigMap one-versions is not Sealane's")
    assert (await world.get("configmap/one-versions"))["data"] == {"mine": "yes"}
    labels = {"sealane.dev/versions": "true"}
    await world.patch("configmap/one-versions", {"metadata": {"labels": labels}})
    await yard.told("one", "1.34.3", "1.33.4")
    assert (await world.get("configmap/one-versions"))["data"]["mine"] == "yes"


async def test_a_record_that_cannot_be_written_holds_up_no_release(yard, fleet, world):
    await yard.add("one")
    await yard.start()
    await world.patch("configmap/one-versions", {"immutable": True})
    await yard.offer("1.34.3")
    await yard.says("main-control-plane-1", "ConfigMap one-versions cannot be written")
    await world.apply(release())
    await fleet.reaches(1, "COMPLETED")
    await world.delete("configmap/one-versions")
    await yard.told("one", "1.34.3")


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


async def test_a_bad_offer_is_named_and_moves_nothing(yard, fleet, world):
    await yard.add("one")
    await yard.start(availableVersionsFrom={"name": "offer"})
    assert await yard.blocked("there is no ConfigMap offer") == "ReferenceNotFound"
    for text, words, reason in (
        ("1.34.3, latest", "spec.availableVersionsFrom: 'latest' is not", "InvalidVersion"),
        ("1.32.9", "1.32.9, is below what every cluster runs", "Downgrade"),
        ("1.35.1", "1.34 is not available", "VersionGap"),
        ("1.34.3\n1.36.0", "but not 1.35", "VersionGap"),
    ):
        await world.config_map("offer", versions=text)
        assert await yard.blocked(words) == reason
    await world.edit("cluster/one", availableVersions=["1.x"])
    await yard.blocked("spec.availableVersions: '1.x' is not")
    await world.config_map("offer", versions="- 1.34.3")
    assert (await yard.records(), await fleet.rollouts()) == ([AS_IT_WAS], [])

    await world.edit("cluster/one", availableVersions=None)
    await yard.told("one", "1.34.3")
    await world.wait("rolloutsequence/main", lambda o: not condition(o, "UpgradesBlocked"))


async def test_a_cluster_that_two_sequences_claim_is_upgraded_by_neither(yard, fleet, world):
    await yard.add("one")
    other = sequence(stage("canary"), name="other", availableVersions=["1.34.3"])
    await yard.start(other, availableVersions=["1.34.2"])
    assert await yard.blocked("RolloutSequence other") == "ClusterClaimedTwice"
    assert await yard.blocked("RolloutSequence main", "other") == "ClusterClaimedTwice"
    assert (await yard.records(), await fleet.rollouts()) == ([AS_IT_WAS], [])
    await world.edit("rolloutsequence/other", availableVersions=None)
    await yard.told("one", "1.34.2")
