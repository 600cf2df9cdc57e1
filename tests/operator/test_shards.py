"""An operator with a label selector, and the metrics that Flux's dashboards read."""

import asyncio
from collections import Counter

import pytest

from sealane.api.view import View
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube.resources import Resource
from sealane.runtime.lease import LEASES
from sealane.runtime.selectors import Selector
from tests.support.aws import cloudformation_stack
from tests.support.endpoints import free_addresses, samples
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import Sets, config_map
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import World, condition, git_source

SHARD = Selector.parse("shard=a")


def in_shard(obj, shard="a"):
    return obj | {"metadata": obj["metadata"] | {"labels": {"shard": shard}}}


@pytest.fixture
async def shards(world):
    """Two operators that lead side by side. The first is the world's own."""
    other = World(world.client, world.kubeconfig, world.dir / "b")
    other.namespace, other.clock = world.namespace, world.clock
    await world.start(selector=SHARD, leader_elect=True)
    await other.start(selector=Selector.parse("shard=b"), leader_elect=True)
    yield {"a": world, "b": other}
    await other.close()


def runs_by(shard):
    (family,) = shard.operator.mgr.metrics.runs.collect()
    return sum(each.value for each in family.samples if each.name.endswith("_count"))


async def move(world, name, shard):
    await world.patch(name, {"metadata": {"labels": {"shard": shard}}})


async def test_a_shard_reads_all_acts_on_its_own_and_lets_go_after_its_run(world, stacks):
    gate = Gate(world.dir / "gate")
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(git_source(stacks.repo.url))
    await world.start()
    source = await world.ready("gitsource/source")
    await world.stop()
    stacks.repo.commit({"later": "for the source's own operator to find"})
    other = await world.apply(cloudformation_stack("other"))
    spec = {"sourceRef": {"kind": "GitSource", "name": "source"}}
    await world.apply(in_shard(stacks.stack(projectRepo=None, branch=None, **spec)))
    await world.start(selector=SHARD, leader_elect=True)
    await gate.reached()
    await move(world, "stack/app", "b")
    await world.edit("stack/app", config={"unused": "edit"})
    gate.open()

    async def ended():
        return "run" not in (await world.get("stack/app"))["status"]

    await until(ended)
    await world.delete("stack/app")
    await world.settle()
    stack = await world.get("stack/app")
    assert (stack["status"]["runCount"], condition(stack)["status"]) == (1, "True")
    assert commit in stack["status"]["lastAppliedRevision"]
    assert await world.get("gitsource/source") == source
    assert await world.get("cloudformationstack/other") == other
    await move(world, "stack/app", "a")
    await world.gone("stack/app")
    leases = await world.client.list(LEASES, world.namespace)
    assert [lease["metadata"]["name"] for lease in leases] == [
        "cfn-flux-controller-leader-election-3d8dfb26"
    ]


async def test_fluxs_metrics_follow_the_objects_of_the_shard(world):
    address, kind = free_addresses(1)[0], "CloudFormationStack"
    await world.apply(
        in_shard(git_source("file:///absent")),
        in_shard(cloudformation_stack("bad", stackName="not a name")),
        in_shard(cloudformation_stack("idle", suspend=True)),
        cloudformation_stack("foreign"),
    )
    await world.start(selector=SHARD, metrics_address=address)
    await world.settle()
    values = await samples(address)
    for *who, ready in [
        (kind, "bad", "False"),
        (kind, "idle", "Unknown"),
        ("GitSource", "source", "False"),
    ]:
        who.append(world.namespace)
        for status in ("True", "False", "Unknown"):
            assert values["gotk_reconcile_condition", *who, status, "Ready"] == (status == ready)
        assert values["gotk_suspend_status", *who] == ("idle" in who)
    assert values["gotk_reconcile_duration_seconds_count", kind, "bad", world.namespace] >= 1
    await world.delete("cloudformationstack/bad")
    await world.gone("cloudformationstack/bad")
    await move(world, "gitsource/source", "b")
    await world.settle()
    assert {key[2] for key in await samples(address) if key[0].startswith("gotk_")} == {"idle"}


@pytest.mark.long
async def test_two_shards_split_200_objects_and_each_is_run_once(world, shards):
    sets, homes = Sets(world), {f"set-{n}": "ab"[n % 2] for n in range(200)}
    await sets.push(app=[config_map("${NAME}")])
    await world.apply(in_shard(git_source(sets.repo.url)))
    made = [in_shard(sets.set(n, path="app", substitute={"NAME": n}), s) for n, s in homes.items()]
    await asyncio.gather(*map(world.apply, made))
    await until(lambda: sum(map(runs_by, shards.values())) >= 200)
    for shard in shards.values():
        await shard.settle()
    found = await world.client.list(Resource.of(MANIFEST_SET), world.namespace)
    assert Counter((View(o).ready, o["status"]["runCount"]) for o in found) == {(True, 1): 200}
    assert [runs_by(shard) for shard in shards.values()] == [100, 100]


async def test_dependencies_and_outputs_order_runs_and_deletions_across_shards(
    world, stacks, shards
):
    sets = Sets(world)
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"HOST": "db.internal"})})
    await sets.push(app=[config_map("app", host="${HOST}")], top=[config_map("top")])
    app = sets.set(substituteFrom=[{"kind": "ConfigMap", "name": "outputs"}])
    top = sets.set("top", dependsOn=[{"name": "app"}])
    side = sets.set("side", path="top", suspend=True, dependsOn=[{"name": "app"}])
    await world.apply(*map(in_shard, (git_source(sets.repo.url), top, side)), in_shard(app, "b"))
    await sets.fails("waiting for ManifestSet/app", "top", "Waiting")
    await world.apply(in_shard(stacks.stack(writeOutputs={"configMap": "outputs"})))
    await sets.ready("top")
    assert (await world.get("configmap/app"))["data"] == {"host": "db.internal"}
    await world.delete("manifestset/app")
    await sets.fails("ManifestSet/side, ManifestSet/top depend on it", state="Waiting")
    await world.delete("manifestset/top", "manifestset/side")
    await world.gone("manifestset/app", "configmap/app")


async def test_a_release_goes_through_a_sequence_and_clusters_of_another_shard(
    world, fleet, shards
):
    for name, shard in (("one", "a"), ("two", "b")):
        await fleet.join(name, name)
        await fleet.relabel(name, shard=shard)
    await fleet.push("A")
    stages = sequence(stage("one"), stage("two", requireApproval=True))
    await world.apply(
        *map(in_shard, (git_source(fleet.repo.url), stages)), in_shard(release(), "b")
    )
    await fleet.waits(1, "Approval")
    assert [await fleet.version(name) for name in ("one", "two")] == ["A", None]
    await world.edit("rollout/web-1", approvedStages=["two"])
    await fleet.reaches(1, "COMPLETED")
    await world.ready("fleetrelease/web")
    assert await fleet.version("two") == "A"
    assert [runs_by(shard) for shard in shards.values()] == [0, 2]
    await world.delete("fleetrelease/web")
    await world.gone("fleetrelease/web")
    assert [await fleet.version(name) for name in ("one", "two")] == [None, None]


async def test_one_commit_reaches_a_release_after_the_one_it_depends_on_in_another_shard(
    world, fleet, shards
):
    await fleet.join("one", "one")
    await fleet.relabel("one", shard="a")
    await fleet.push("A", "base")
    await fleet.push("A")
    ours = git_source(fleet.repo.url), sequence(stage("one")), release(dependsOn=[{"name": "base"}])
    await world.apply(in_shard(release("base"), "b"), *map(in_shard, ours))
    await fleet.reaches(1, "COMPLETED")
    await shards["b"].stop()
    await fleet.push("B", "base")
    await fleet.push("B")
    await world.request("gitsource/source")
    await world.in_state("fleetrelease/web", "Waiting", "FleetRelease/base, whose shard")
    assert await fleet.rollouts() == ["base-1", "web-1"]
    await shards["b"].start(selector=Selector.parse("shard=b"))
    await fleet.reaches(2, "COMPLETED")
    assert (await world.get("rollout/web-2"))["spec"]["frozen"]["requires"] == {"base": 2}
