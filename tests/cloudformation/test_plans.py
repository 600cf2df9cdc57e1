"""What only CloudFormation's plans and checks for drift have to get right."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from sealane.kinds.cloudformation.aws.changes import TemplatePair, resource_change
from sealane.kinds.cloudformation.aws.contents import changes_of, deleted_in_nested
from tests.support.aws import cloudformation_stack, template
from tests.support.waiting import until
from tests.support.world import condition

APP = "cloudformationstack/app"
STACK, VALUE = "AWS::CloudFormation::Stack app", "AWS::SSM::Parameter Value"


def unexecuted(aws):
    return [arn for arn, each in aws.answers.sets.items() if not each.executed]


def actions(plan):
    return sorted((change["action"], change["resource"]) for change in plan["changes"])


def fields(plan, resource):
    [change] = [each for each in plan["changes"] if each["resource"] == resource]
    return {f["path"]: (f.get("before"), f.get("after")) for f in change["fields"]}


async def test_a_plan_leaves_nothing_and_shows_what_no_resource_does(world, aws, cfn):
    declared = {"Parameters": {"Token": {"Type": "String"}}}
    await cfn.start({"template.yaml": template(**declared)})
    await world.secret("login", Token="MARKER-one")
    source = [{"kind": "Secret", "name": "login"}]
    await world.apply(cloudformation_stack(approval="Always", parametersFrom=source))
    first = await cfn.waiting()
    assert actions(first) == [("Create", STACK), ("Create", VALUE)]
    assert (await aws.call("describe_stacks"))["Stacks"] == []
    await cfn.approve(first)
    await world.ready(APP)

    await cfn.push(template(Outputs={"Value": {"Value": "two"}}, **declared))
    second = await cfn.waiting(first)
    assert actions(second) == [("Update", STACK)]
    assert fields(second, STACK) == {"Outputs.Value.Value": ('"one"', '"two"')}
    await world.secret("login", Token="MARKER-two")
    assert fields(await cfn.waiting(second), STACK)["Parameters.Token"] == ("[secret]",) * 2
    assert "MARKER" not in json.dumps([obj.get("status") for obj in world.seen])
    await until(lambda: not unexecuted(aws))


async def test_deleting_a_stack_that_never_worked_waits_for_approval(world, aws, cfn):
    await aws.call("put_parameter", "ssm", Name="/app/value", Type="String", Value="taken")
    await cfn.start()
    await world.apply(cloudformation_stack(approval="Destructive", retryInterval="1s"))
    assert {("Delete", STACK), ("Create", STACK)} <= set(actions(await cfn.waiting()))
    assert (await aws.stack("app"))["StackStatus"] == "ROLLBACK_COMPLETE"


async def test_a_run_does_not_delete_what_its_plan_did_not(world, aws, cfn):
    await cfn.start()
    await cfn.deploy(approval="Destructive")
    queue = {"Jobs": {"Type": "AWS::SQS::Queue"}}

    async def add_a_queue():
        await aws.call("update_stack", StackName="app", TemplateBody=template(resources=queue))
        await aws.settled("app")

    aws.faults.before("ExecuteChangeSet", add_a_queue)
    await cfn.push(template("two"))
    plan = await cfn.waiting()
    assert ("Delete", "AWS::SQS::Queue Jobs") in actions(plan)
    assert fields(plan, VALUE) == {"Properties.Value": ('"one"', '"two"')}
    assert "has changed since" in (await world.get(APP))["status"]["history"][0]["message"]
    assert [call.status for call in aws.faults.made("ExecuteChangeSet")] == [200, 400]
    await until(lambda: not unexecuted(aws))


@pytest.mark.long
async def test_the_run_executes_its_plans_change_set_even_after_a_restart(world, aws, cfn):
    await cfn.start({"template.yaml": template(resources={"Jobs": {"Type": "AWS::SQS::Queue"}})})
    await cfn.deploy(approval="Destructive")
    revision = await cfn.push(template("two"))
    plan = await cfn.waiting()
    await until(lambda: not unexecuted(aws))

    aws.faults.calls.clear()
    aws.faults.fail("ExecuteChangeSet", "Throttling", "Rate exceeded")
    await cfn.approve(plan)
    await until(lambda: aws.faults.count("ExecuteChangeSet"))
    await world.stop(interrupt=True)
    [planned] = unexecuted(aws)
    aws.faults.heal()
    await cfn.restart()
    assert (await world.ready(APP, revision))["status"]["lastAppliedChangeSet"] == planned
    assert (aws.faults.count("CreateChangeSet"), unexecuted(aws)) == (1, [])


async def test_a_destroy_does_not_delete_what_its_plan_did_not(world, aws, cfn):
    await cfn.start()
    await cfn.deploy(approval="Destructive", destroyStackOnDeletion=True)
    aws.faults.calls.clear()
    await world.delete(APP)
    plan = await cfn.waiting()
    queue = {"Jobs": {"Type": "AWS::SQS::Queue"}}

    async def add_a_queue():
        await aws.call("update_stack", StackName="app", TemplateBody=template(resources=queue))
        await aws.settled("app")

    # The first listing is for the plan that is made again after the approval.
    aws.faults.before("ListStackResources", lambda: asyncio.sleep(0))
    aws.faults.before("ListStackResources", add_a_queue)
    await cfn.approve(plan)
    await cfn.failure("PlanOutdated")
    await world.clock.skip(10)
    assert ("Delete", "AWS::SQS::Queue Jobs") in actions(await cfn.waiting(plan))
    assert aws.faults.count("DeleteStack") == 0


async def test_a_denied_check_names_the_fix_and_a_repair_is_planned(world, aws, cfn):
    await cfn.start()
    aws.faults.deny("DetectStackDrift")
    await cfn.deploy(drift={"interval": "1h"})
    denied = await world.wait(APP, lambda obj: condition(obj, "Drifted"))
    assert condition(denied, "Drifted")["status"] == "Unknown"
    assert "allow cloudformation:DetectStackDrift" in condition(denied, "Drifted")["message"]

    aws.faults.heal()
    name = {"Name": "/app/value"}
    await aws.call("put_parameter", "ssm", Type="String", Value="hand", Overwrite=True, **name)
    await world.edit(APP, approval="Always", drift={"interval": "1h", "repair": True})
    plan, drift = await cfn.waiting(), (await world.get(APP))["status"]["drift"]
    assert fields(plan, VALUE) == fields(drift, VALUE) == {"Properties.Value": ('"hand"', '"one"')}
    await cfn.approve(plan)
    await world.wait(APP, lambda obj: condition(obj, "Drifted")["status"] == "False")
    assert (await aws.call("get_parameter", "ssm", **name))["Parameter"]["Value"] == "one"


async def test_a_plan_lists_every_loss_in_nested_stacks_and_none_for_what_is_retained():
    def change(id, action, type="Db", **more):
        listed = {"LogicalResourceId": id, "Action": action, "ResourceType": type}
        return {"ResourceChange": listed | more}

    stack = "AWS::CloudFormation::Stack"
    follower = change("Follower", "Modify", Replacement="Conditional")
    sets = {
        "root": [
            change("Seen", "Modify", stack, Replacement="False", ChangeSetId="child"),
            change("Blind", "Modify", stack, Replacement="False"),
            change("Gone", "Remove", stack, PhysicalResourceId="gone"),
            change("Spared", "Remove", stack, PhysicalResourceId="gone", PolicyAction="Retain"),
        ],
        "child": [
            follower,
            change("Old", "Remove", PolicyAction="Delete"),
            change("Kept", "Remove", PolicyAction="Retain"),
        ],
    }

    class Aws:
        async def items(self, operation, *_, ChangeSetName="", IncludePropertyValues=False, **__):  # noqa: N803
            if operation == "list_stack_resources":
                yield change("Inner", "", ResourceStatus="CREATE_COMPLETE")["ResourceChange"]
            for each in sets.get(ChangeSetName, ()):
                if not (IncludePropertyValues and each is follower):
                    yield each

    found, no_secrets = [], SimpleNamespace(mask=lambda field: field)
    for parents, each in await changes_of(Aws(), "root"):
        found.append(resource_change(each, parents, TemplatePair({}, {}), no_secrets))
        found += await deleted_in_nested(Aws(), parents, each)
    assert {each.resource.split()[1]: (each.action, each.holds_data) for each in found} == {
        "Seen": ("Update", True),
        "Blind": ("MayReplace", True),
        "Gone": ("Delete", True),
        "Gone/Inner": ("Delete", True),
        "Spared": ("Delete", False),
        "Seen/Follower": ("MayReplace", True),
        "Seen/Old": ("Delete", True),
        "Seen/Kept": ("Delete", False),
    }
