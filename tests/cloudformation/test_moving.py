"""A change of stack name, region or account."""

import pytest

from sealane.base.grants import Grants
from tests.support.aws import ACCOUNT, REGION, cloudformation_stack, template

APP = "cloudformationstack/app"


def left(obj):
    return [each["description"].split(" ", 1)[1] for each in obj["status"].get("leftBehind", ())]


@pytest.mark.long
async def test_each_stack_that_is_left_is_listed_until_the_object_returns(world, aws, cfn):
    other = "111122223333"
    own_role, other_role = (f"arn:aws:iam::{account}:role/deploy" for account in (ACCOUNT, other))
    await cfn.start(aws_roles=Grants.parse([f"{world.namespace}=*"]))
    await cfn.deploy()
    first, here = await aws.stack("app"), f"app in {REGION} of account {ACCOUNT}"
    assert left(await cfn.deploy(assumeRoleArn=own_role)) == []
    assert left(await cfn.deploy(assumeRoleArn=other_role)) == [here]
    there = f"app in {REGION} of account {other}"
    assert left(await cfn.deploy(region="eu-west-1")) == [here, there]
    assert left(await cfn.deploy()) == [there, f"app in eu-west-1 of account {ACCOUNT}"]
    assert await aws.stack("app") == first


async def test_a_move_is_planned_and_a_stack_that_was_never_made_is_not_listed(world, aws, cfn):
    await cfn.start()
    aws.faults.deny("CreateChangeSet")
    await world.apply(cloudformation_stack(stackName="never"))
    await cfn.failure("CloudFormationApiCallFailed")
    aws.faults.heal()
    assert left(await cfn.deploy()) == []

    old = await aws.stack("app")
    await world.edit(APP, stackName="renamed", approval="Destructive", destroyStackOnDeletion=True)
    plan = await cfn.waiting()
    assert plan["changes"][0]["action"] == "Move"
    await cfn.approve(plan)
    assert left(await world.ready(APP)) == [f"app in {REGION} of account {ACCOUNT}"]
    await world.edit(APP, approval="Never")
    await world.delete(APP)
    await world.gone(APP)
    assert (await aws.stack("app"), await aws.stack("renamed")) == (old, None)


@pytest.mark.long
async def test_an_earlier_stack_is_destroyed_on_request_and_a_namesake_is_not(world, aws, cfn):
    await cfn.start()
    for name in ("first", "second"):
        await cfn.deploy(stackName=name)
    before = (await cfn.deploy())["status"]
    await aws.call("delete_stack", StackName="second")
    await aws.settled("second")
    namesake = await aws.create_stack("second", template(), await aws.tags("first"))

    for count, entry in enumerate(before["leftBehind"], 1):
        annotations = {"sealane.dev/destroy-left-behind": entry["id"]}
        await world.patch(APP, {"metadata": {"annotations": annotations}})
        await world.wait(APP, lambda o, n=count: len(left(o)) < 3 - n)
    after = (await world.ready(APP))["status"]
    assert (await aws.stack("first"), await aws.stack("second")) == (None, namesake)
    assert (after["target"], after["outputs"]) == (before["target"], before["outputs"])
