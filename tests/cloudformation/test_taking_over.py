"""Stacks that someone else made, and stacks of other hubs."""

import re

import pytest

from sealane.base.key import Key
from sealane.kinds.cloudformation.aws.changes import reset_parameters
from sealane.kinds.cloudformation.tags import HUB, TooManyTags, all_tags, tagged_hub
from tests.support.aws import cloudformation_stack, owner_tags, template
from tests.support.aws_faults import WRITES

APP = "cloudformationstack/app"
QUEUE = {"Jobs": {"Type": "AWS::SQS::Queue"}}


def tags(**pairs):
    return [{"key": key, "value": value} for key, value in pairs.items()]


async def test_a_harmless_take_over_runs_and_only_our_own_tags_are_ever_removed(world, aws, cfn):
    before = await aws.create_stack("app", template("by hand"), {"cost": "ops"})
    await cfn.start()
    await cfn.deploy(stackTags=tags(tier="1", team="web"))
    assert (await aws.stack("app"))["StackId"] == before["StackId"]
    assert await aws.outputs("app") == {"Value": "one"}

    await cfn.deploy(stackTags=tags(team="web"))
    found = await aws.tags("app")
    assert re.fullmatch("default-[0-9a-f]{8}", found.pop(HUB))
    assert found.pop("cfn-flux-controller/namespace") == world.namespace
    assert {k: v for k, v in found.items() if "/" not in k} == {"cost": "ops", "team": "web"}


async def test_a_take_over_that_deletes_waits_and_deleting_the_object_spares_it(world, aws, cfn):
    before = await aws.create_stack("app", template(resources=QUEUE))
    await cfn.start()
    await world.apply(cloudformation_stack(destroyStackOnDeletion=True))
    plan = await cfn.waiting()
    assert (plan["guard"], plan["changes"][0]["resource"]) == ("TakeOver", "AWS::SQS::Queue Jobs")
    await world.delete(APP)
    await world.gone(APP)
    assert (await aws.stack("app"), aws.answers.sets) == (before, {})


async def test_a_take_over_that_may_reset_a_hidden_parameter_waits(world, aws, cfn):
    body = template(Parameters={"Token": {"Type": "String", "Default": "none", "NoEcho": True}})
    given = [{"ParameterKey": "Token", "ParameterValue": "by hand"}]
    await aws.create_stack("app", body, Parameters=given)
    await cfn.start({"template.yaml": body})
    await world.apply(cloudformation_stack())
    plan = await cfn.waiting()
    assert "Parameters.Token" in [f["path"] for c in plan["changes"] for f in c.get("fields", ())]
    await cfn.approve(plan)
    await world.ready(APP)
    assert HUB in await aws.tags("app")


def test_only_parameters_that_change_unstated_count_as_reset():
    old = {"Same": "a", "Reset": "a", "Stated": "a", "Hidden": "****", "Given": "****", "Gone": "a"}
    new = {"Same": "a", "Reset": "b", "Stated": "b", "Hidden": "****", "Given": "****", "New": "b"}
    assert reset_parameters(old, new, {"Stated": "b", "Given": "b"}) == ["Gone", "Hidden", "Reset"]


async def test_a_stack_that_appears_as_the_run_starts_is_not_taken_unplanned(world, aws, cfn):
    await cfn.start()

    def is_second_look(call):
        return call.action == "DescribeStacks" and aws.faults.count("DescribeStacks") == 2

    aws.faults.before(is_second_look, lambda: aws.create_stack("app", template(resources=QUEUE)))
    await world.apply(cloudformation_stack())
    assert (await cfn.waiting())["guard"] == "TakeOver"
    assert [run["result"] for run in (await world.get(APP))["status"]["history"]] == ["Stopped"]
    assert aws.faults.count("ExecuteChangeSet") == 0


@pytest.mark.parametrize("noticed", [False, True])
async def test_a_commit_does_not_delete_what_someone_added_by_hand(world, aws, cfn, noticed):
    await cfn.start()
    await cfn.deploy(interval="10m")
    await aws.call("update_stack", StackName="app", TemplateBody=template(resources=QUEUE))
    await aws.settled("app")
    earlier = None
    if noticed:
        await world.skip(601)
        earlier = await cfn.waiting()

    await cfn.push(template("two"))
    plan = await cfn.waiting(earlier)
    assert (plan["guard"], plan["changes"][0]["resource"]) == ("Repair", "AWS::SQS::Queue Jobs")

    # Once git has the queue, it is Sealane's own, and a commit may remove it.
    await world.ready(APP, await cfn.push(template("two", resources=QUEUE)))
    await world.ready(APP, await cfn.push(template("three")))
    assert await aws.outputs("app") == {"Value": "three"}


async def test_a_stack_that_was_made_anew_by_hand_keeps_its_parameters(world, aws, cfn):
    body = template(Parameters={"Size": {"Type": "String", "Default": "small"}})
    given = [{"ParameterKey": "Size", "ParameterValue": "large"}]
    await cfn.start({"template.yaml": body})
    await cfn.deploy()
    await world.settle()
    await aws.call("delete_stack", StackName="app")
    await aws.settled("app")
    theirs = await aws.create_stack("app", body, Parameters=given)
    await world.request(APP)
    assert (await cfn.waiting())["guard"] == "TakeOver"
    assert await aws.stack("app") == theirs


async def test_another_hubs_stack_is_left_alone_until_it_is_handed_over(world, aws, cfn):
    theirs = owner_tags(world.namespace, "app") | {HUB: "default-00000000"}
    await aws.create_stack("app", template("theirs"), theirs)
    await cfn.start()
    await world.apply(cloudformation_stack(destroyStackOnDeletion=True))
    assert "set spec.takeOverFromHub to default-00000000" in await cfn.failure("StackNotOwned")
    assert aws.faults.count(*WRITES) == 0

    await cfn.deploy(destroyStackOnDeletion=True, takeOverFromHub="default-00000000")
    assert (await aws.tags("app"))[HUB] != theirs[HUB]
    await world.edit(APP, takeOverFromHub=None)

    # The other hub takes it back, and this one must then not delete it.
    back = [{"Key": key, "Value": value} for key, value in theirs.items()]
    await aws.call("update_stack", StackName="app", TemplateBody=template("theirs"), Tags=back)
    await aws.settled("app")
    await world.delete(APP)
    await world.gone(APP)
    assert await aws.outputs("app") == {"Value": "theirs"}


async def test_of_two_hubs_that_race_to_tag_a_stack_the_second_stops(world, aws, cfn):
    ours = owner_tags(world.namespace, "app")
    await aws.create_stack("app", template("old"), ours)
    await cfn.start()

    async def other_hub_wins():
        won = [{"Key": key, "Value": value} for key, value in (ours | {HUB: "east"}).items()]
        await aws.call("update_stack", StackName="app", TemplateBody=template("east"), Tags=won)
        await aws.settled("app")

    aws.faults.before("ExecuteChangeSet", other_hub_wins)
    await world.apply(cloudformation_stack())
    assert "of hub east" in await cfn.failure("StackNotOwned")
    assert (await aws.outputs("app"), aws.answers.sets) == ({"Value": "east"}, {})


def test_a_stack_with_no_room_for_the_hub_tag_still_names_its_hub():
    key, chosen = Key("CloudFormationStack", "a", "b"), {f"k{n}": "v" for n in range(47)}
    full = all_tags(key, "west", chosen, owner_tags("a", "b"), ())
    assert (len(full), tagged_hub(full)) == (50, "west")
    assert all_tags(key, "west", chosen, full, chosen) == full
    assert tagged_hub(all_tags(key, "east", {}, full, chosen)) == "east"
    with pytest.raises(TooManyTags, match="51 tags"):
        all_tags(key, "west", chosen, {"theirs": "v"}, chosen)
