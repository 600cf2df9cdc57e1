"""Release 0.1.0 stored Rollouts with no copies of Secrets, and children that read the originals."""

import json

import pytest

from sealane.fleet.deps import ROLLOUTS
from tests.support.aws import REGION, cloudformation_stack, fake_aws
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.pulumi import secret_ref, yaml_project

SOURCE = {"sourceRef": {"kind": "GitSource", "name": "source"}}
SECRET = {"kind": "Secret", "name": "db"}
CLUSTERS = ("one", "two")


async def store_as_released(world):
    """The children of a release whose Secrets are all live are as 0.1.0 wrote them."""
    await world.stop()
    await world.edit("fleetrelease/web", liveSecrets=[])
    old = await world.get("rollout/web-1")
    await world.delete("rollout/web-1")
    del old["spec"]["frozen"]["secrets"]
    metadata = {key: old["metadata"][key] for key in ("name", "namespace", "labels")}
    new = await world.client.create(ROLLOUTS, old | {"metadata": metadata})
    await world.client.replace(ROLLOUTS, new | {"status": old["status"]}, subresource="status")


async def check_upgrade(fleet, kind, template, **settings):
    world, children = fleet.world, [f"{kind}/web-{name}" for name in CLUSTERS]

    async def applied():
        await world.settle()
        found = [(await world.ready(child))["status"] for child in children]
        return [(each["applied"]["fingerprint"], each["runCount"]) for each in found]

    await world.secret("db", VERSION="first-password")
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    web = release(kind=kind, template=template, liveSecrets=["db"])
    await fleet.start(sequence(stage("canary"), stage("rest")), web, **settings)
    await fleet.reaches(1, "COMPLETED")
    before = await applied()

    await store_as_released(world)
    await world.apply(sequence(stage("canary"), stage("rest", requireApproval=True)))
    await world.start(**settings)
    assert (await applied(), await fleet.rollouts()) == (before, ["web-1"])

    await world.secret("db", VERSION="second-password")
    await fleet.waits(2, "Approval")
    one, two = await applied()
    assert one[0] != before[0][0] and two == before[1]

    await world.edit("rollout/web-2", undo=True)
    await fleet.rollout(2, lambda s: "endTime" in s.get("rollback", {}))
    one, two = await applied()
    assert one[0] == before[0][0] and two == before[1]
    assert "-password" not in json.dumps(world.seen)


async def test_a_set_gets_its_secret_by_stages_after_an_upgrade_that_runs_nothing(fleet):
    await fleet.push("${VERSION}")
    await check_upgrade(fleet, "ManifestSet", {"substituteFrom": [SECRET]})
    assert await fleet.versions() == ["first-password"] * 2


@pytest.mark.long
async def test_so_does_a_chart(fleet):
    await fleet.commit(chart_files(under="chart"))
    values = [SECRET | {"valuesKey": "VERSION", "targetPath": "data.version"}]
    await check_upgrade(fleet, "ChartRelease", SOURCE | {"chart": "chart", "valuesFrom": values})


@pytest.mark.long
async def test_so_does_a_stack(fleet, stacks):
    await fleet.commit({"Pulumi.yaml": yaml_project()})
    secrets = {"version": secret_ref("db", "VERSION")}
    stack = stacks.stack(**SOURCE, stack="${cluster.name}", secretsRef=secrets)
    await check_upgrade(fleet, "Stack", stack["spec"])


@pytest.mark.long
async def test_so_does_a_cloudformation_stack(fleet, world, ministack):
    properties = {"Type": "String", "Value": {"Ref": "VERSION"}}
    template = {
        "Parameters": {"VERSION": {"Type": "String", "NoEcho": True}},
        "Resources": {"Version": {"Type": "AWS::SSM::Parameter", "Properties": properties}},
    }
    await fleet.commit({"template.yaml": json.dumps(template)})
    spec = cloudformation_stack(parametersFrom=[SECRET], pollInterval="100ms")["spec"]
    spec |= SOURCE | {"stackName": "web-${cluster.name}"}
    async with fake_aws(ministack) as aws:
        world.env |= {"AWS_ENDPOINT_URL": aws.url, "AWS_REGION": REGION}
        await check_upgrade(fleet, "CloudFormationStack", spec, aws_region=REGION)
