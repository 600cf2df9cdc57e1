"""What only CloudFormation's plans and checks for drift have to get right."""

import json

from sealane.kinds.cloudformation.plan import unplanned_destructive_changes
from tests.support.aws import cloudformation_stack, template
from tests.support.world import condition

APP = "cloudformationstack/app"
STACK, VALUE = "AWS::CloudFormation::Stack app", "AWS::SSM::Parameter Value"


async def waiting(world, unlike=None):
    def has_plan(obj):
        plan = obj.get("status", {}).get("plan", {})
        return plan.get("waiting") and plan["id"] != (unlike or {}).get("id")

    return (await world.wait(APP, has_plan))["status"]["plan"]


async def approve(world, plan):
    await world.patch(APP, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})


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
    first = await waiting(world)
    assert actions(first) == [("Create", STACK), ("Create", VALUE)]
    assert (await aws.call("describe_stacks"))["Stacks"] == []
    await approve(world, first)
    await world.ready(APP)

    await cfn.push(template(Outputs={"Value": {"Value": "two"}}, **declared))
    second = await waiting(world, first)
    assert actions(second) == [("Update", STACK)]
    assert fields(second, STACK) == {"Outputs.Value.Value": ('"one"', '"two"')}
    await world.secret("login", Token="MARKER-two")
    assert fields(await waiting(world, second), STACK)["Parameters.Token"] == ("[secret]",) * 2
    assert "MARKER" not in json.dumps([obj.get("status") for obj in world.seen])
    assert all(each.executed for each in aws.answers.sets.values())


async def test_deleting_a_stack_that_never_worked_waits_for_approval(world, aws, cfn):
    await aws.call("put_parameter", "ssm", Name="/app/value", Type="String", Value="taken")
    await cfn.start()
    await world.apply(cloudformation_stack(approval="Destructive", retryInterval="1s"))
    assert {("Delete", STACK), ("Create", STACK)} <= set(actions(await waiting(world)))
    assert (await aws.stack("app"))["StackStatus"] == "ROLLBACK_COMPLETE"


async def test_a_run_does_not_delete_what_its_plan_did_not(world, aws, cfn):
    await cfn.start()
    await cfn.deploy(approval="Destructive")
    queue = {"Jobs": {"Type": "AWS::SQS::Queue"}}

    async def add_a_queue():
        await aws.call("update_stack", StackName="app", TemplateBody=template(resources=queue))
        await aws.settled("app")

    aws.faults.before(lambda call: "flux-" in call.params.get("ChangeSetName", ""), add_a_queue)
    await cfn.push(template("two"))
    plan = await waiting(world)
    assert ("Delete", "AWS::SQS::Queue Jobs") in actions(plan)
    assert fields(plan, VALUE) == {"Properties.Value": ('"one"', '"two"')}
    assert "did not have" in (await world.get(APP))["status"]["history"][0]["message"]
    assert aws.faults.count("ExecuteChangeSet") == 1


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
    plan, drift = await waiting(world), (await world.get(APP))["status"]["drift"]
    assert fields(plan, VALUE) == fields(drift, VALUE) == {"Properties.Value": ('"hand"', '"one"')}
    await approve(world, plan)
    await world.wait(APP, lambda obj: condition(obj, "Drifted")["status"] == "False")
    assert (await aws.call("get_parameter", "ssm", **name))["Parameter"]["Value"] == "one"


async def test_nested_sets_are_followed_and_an_unknown_change_counts_as_replacement():
    def change(id, action, type="AWS::RDS::DBInstance", **more):
        listed = {"LogicalResourceId": id, "Action": action, "ResourceType": type}
        return {"ResourceChange": listed | more}

    nested = {"type": "AWS::CloudFormation::Stack", "Replacement": "False"}
    sets = {
        "root": [
            change("Seen", "Modify", ChangeSetId="child", **nested),
            change("Blind", "Modify", **nested),
        ],
        "child": [change("Db", "Modify", Replacement="Conditional"), change("Old", "Remove")],
    }

    class Aws:
        async def items(self, *_, **arguments):
            for each in sets[arguments["ChangeSetName"]]:
                yield each

    planned = frozenset({("Delete", "AWS::RDS::DBInstance Seen/Old")})
    assert await unplanned_destructive_changes(Aws(), "root", planned) == [
        "MayReplace AWS::CloudFormation::Stack Blind",
        "MayReplace AWS::RDS::DBInstance Seen/Db",
    ]
