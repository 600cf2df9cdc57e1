"""Who is in which stage, with which values, and what is said of bad input."""

import pytest

from sealane.kube.errors import ApiError
from sealane.kube.resources import EVENTS, Resource
from sealane.registry import KINDS
from tests.support.fleet import release, sequence, stage
from tests.support.members import Relay
from tests.support.world import condition

TWO = [stage("canary"), stage("rest")]
REGIONAL = {"substitute": {"REGION": "${cluster.values.region}"}}


def selector(text):
    return {"labelSelector": text}


async def test_bad_input_is_reported_and_nothing_moves(fleet, world):
    await fleet.begin([stage("canary", soakDuration="1h"), stage("rest")])
    await fleet.waits(1, "Soak")
    bad = stage("rest", clusterSelector=selector("resource.labels.stage == == 'rest'"))
    await world.apply(sequence(stage("canary"), bad))
    status = (await world.in_state("rolloutsequence/main", "Stalled"))["status"]
    assert status["operationalState"]["state"] == "ERROR"
    (message,) = status["operationalState"]["messages"]
    assert message.startswith("spec.stages[1].clusterSelector.labelSelector")
    assert "1:26" in message
    assert message in (await fleet.waits(1, "Sequence"))["message"]
    await world.in_state("fleetrelease/web", "Stalled", message)

    with pytest.raises(ApiError, match="15"):
        await world.apply(sequence(*(stage(f"s{n}") for n in range(16))))
    await world.apply(sequence(stage("canary", soakDuration="31d"), stage("rest")))
    await world.in_state("rolloutsequence/main", "Stalled", "limit of 30d")
    await world.apply(sequence(*(stage(name, soakDuration="30d") for name in "abcd")))
    await world.in_state("rolloutsequence/main", "Stalled", "over 90d")
    assert await fleet.versions() == ["A", None]

    await world.apply(sequence(*TWO))
    await fleet.reaches(1, "COMPLETED")


async def test_status_lists_the_clusters_and_labels_follow_the_spec(fleet, world):
    ignored = selector("resource.labels.stage == 'lab'")
    for name, where in {"one": "canary", "two": "typo", "three": "lab"}.items():
        await fleet.join(name, where)
    main = sequence(stage("canary"), ignoredClustersSelector=ignored, labels={"team": "a"})
    main["metadata"]["labels"] = {"theirs": "x"}
    await world.apply(main)
    await world.start()
    status = (await world.ready("rolloutsequence/main"))["status"]
    assert status["name"] == f"projects/{world.namespace}/locations/global/rolloutSequences/main"
    assert (status["ignoredClusters"], status["unmatchedClusters"]) == (["three"], ["two"])
    assert status["operationalState"]["reasons"] == ["NO_CATCH_ALL_STAGE_WARNING"]
    assert status["effectiveLabels"] == {"theirs": "x", "team": "a"}

    stages = [stage("canary"), {"fleetProjects": ["prod"]}]
    await world.edit("rolloutsequence/main", stages=stages, labels={"team": None, "tier": "1"})
    found = await world.ready("rolloutsequence/main")
    assert found["metadata"]["labels"] == {"theirs": "x", "tier": "1"}
    assert [each["clusters"] for each in found["status"]["stages"]] == [["one"], ["two"]]
    assert found["status"]["operationalState"]["state"] == "ACTIVE"

    await world.edit("rolloutsequence/main", labels={"not a key": "x"})
    status = (await world.ready("rolloutsequence/main"))["status"]
    assert status["operationalState"]["reasons"] == ["INVALID_LABELS_WARNING"]


async def test_an_empty_first_stage_holds_and_one_never_reached_costs_nothing(fleet, world, plane):
    async with Relay(plane) as relay:
        relay.cut()
        await fleet.join("new", "canary", via=relay)
        later = stage("nobody"), stage("rest")
        await fleet.begin([stage("canary"), *later], clusters={"two": "rest"})
        assert "allowEmpty" in (await fleet.waits(1, "EmptyStage"))["message"]
        status = (await world.ready("rolloutsequence/main"))["status"]
        assert status["stages"][0]["provisioning"] == ["new"]
        assert await fleet.versions("new", "two") == [None, None]

        await world.apply(sequence(stage("canary", allowEmpty=True), *later))
        stages = (await fleet.reaches(1, "COMPLETED"))["stages"]
        assert [each["state"] for each in stages] == ["SKIPPED", "SKIPPED", "COMPLETED"]
        assert stages[1]["message"] == "it has no cluster to change"
        await world.ready("fleetrelease/web")

        relay.mend()
        await world.request("cluster/new")
        await fleet.runs("new", "A")


async def test_a_missing_key_holds_the_rollout_until_any_layer_gives_it(fleet, world):
    await fleet.join("one", "canary", values={"region": "eu"})
    clusters = {"two": "rest", "three": "rest"}
    await fleet.begin(TWO, release(template=REGIONAL), clusters=clusters)
    message = (await fleet.waits(1, "HeldBack", "rest"))["message"]
    assert "spec.template.spec.substitute.REGION" in message
    assert "add region to the values" in message

    await world.edit("cluster/two", values={"region": "us"})
    await fleet.runs("two", "A")
    assert await fleet.rollouts() == ["web-1"]
    await world.edit("rolloutsequence/main", values={"region": "anywhere"})
    await fleet.reaches(2, "COMPLETED")
    assert await fleet.version("three") == "A"
    assert condition(await world.ready("fleetrelease/web"), "HeldBack") is None


async def test_values_are_layered_and_typed_and_a_selector_narrows(fleet, world):
    text = "a: b\n- ${cluster.name}"
    await world.config_map("own", c="map", d="map")
    await fleet.join("one", "canary", values={"d": text}, valuesFrom=[{"name": "own"}])
    substitute = {key.upper(): f"${{cluster.values.{key}}}" for key in "abcd"}
    substitute["WHO"] = "${cluster.name} in ${cluster.labels.stage}"
    web = release(
        template={"substitute": substitute, "prune": "${cluster.values.prune}"},
        clusterSelector=selector("resource.labels.stage == 'canary'"),
    )
    stages = [stage("canary", values=dict.fromkeys("bcd", "stage")), stage("rest")]
    values = dict.fromkeys("abcd", "sequence") | {"prune": False}
    await fleet.begin(stages, web, clusters={"two": "rest"}, values=values)
    assert (await world.ready("fleetrelease/web"))["status"]["clusters"] == 1
    spec = (await world.get("manifestset/web-one"))["spec"]
    assert spec["prune"] is False
    layers = {"A": "sequence", "B": "stage", "C": "map", "D": text}
    assert spec["substitute"] == layers | {"WHO": "one in canary"}
    assert await fleet.versions() == ["A", None]


async def test_an_idle_fleet_writes_nothing_even_after_a_restart(fleet, world):
    async def written():
        await world.settle()
        await world.events()
        kinds = [Resource.of(k) for k in KINDS if k.kind not in ("Cluster", "GitSource")]
        lists = [await world.client.list(kind, world.namespace) for kind in (*kinds, EVENTS)]
        return {(o["metadata"]["name"], o["metadata"]["resourceVersion"]) for x in lists for o in x}

    await fleet.begin(TWO)
    await world.ready("fleetrelease/web")
    before = await written()
    await world.restart()
    await world.skip(120)
    assert await written() == before
