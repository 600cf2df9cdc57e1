"""An operator with a label selector, and the metrics that Flux's dashboards read."""

from sealane.runtime.lease import LEASES
from sealane.runtime.selectors import Selector
from tests.support.aws import cloudformation_stack
from tests.support.endpoints import free_addresses, samples
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import condition, git_source

SHARD = Selector.parse("shard=a")


def in_shard(obj):
    return obj | {"metadata": obj["metadata"] | {"labels": {"shard": "a"}}}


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
