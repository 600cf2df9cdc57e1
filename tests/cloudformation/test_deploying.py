import json
import logging
import re

from sealane import __version__
from sealane.base.grants import Grants
from tests.support.aws import GATE, cloudformation_stack, owner_tags, template
from tests.support.world import condition

APP = "cloudformationstack/app"


async def test_a_stack_is_created_updated_and_deleted(world, aws, cfn):
    await cfn.start()
    created = await cfn.deploy(destroyStackOnDeletion=True)
    assert created["status"]["outputs"] == await aws.outputs("app") == {"Value": "one"}

    updated = await world.ready(APP, await cfn.push(template("two")))
    assert updated["status"]["outputs"] == await aws.outputs("app") == {"Value": "two"}

    await world.delete(APP)
    await world.gone(APP)
    assert await aws.stack("app") is None
    assert aws.faults.count("ExecuteChangeSet") == 2


async def test_reasons_events_tags_and_names_match_upstream(world, aws, cfn):
    await cfn.start(stack_tags=[{"team": "web"}], hub_name="west")
    status = (await cfn.deploy(stackTags=[{"key": "tier", "value": "1"}]))["status"]

    ready = condition({"status": status})
    assert (ready["reason"], ready["message"]) == ("Succeeded", "Stack reconciliation succeeded")
    revision = status["lastAppliedRevision"]
    name = re.sub("[^a-zA-Z0-9]+", "-", f"flux-1-{revision}")
    assert f":changeSet/{name}/" in status["lastAppliedChangeSet"]
    assert status["lastAttemptedChangeSet"] == status["lastAppliedChangeSet"]
    assert status["stackName"] == "app"
    ours = owner_tags(world.namespace, "app", f"sealane-v{__version__}")
    assert await aws.tags("app") == ours | {"team": "web", "tier": "1", "sealane.dev/hub": "west"}
    [made] = aws.faults.made("CreateChangeSet")
    assert (made.params["Description"], len(made.members("Capabilities"))) == ("Managed by Flux", 3)
    progress = {(c["status"], c["reason"]) for o in world.seen if (c := condition(o))}
    assert ("Unknown", "Progressing") in progress

    await world.request(APP, "reconcile.fluxcd.io/requestedAt")
    await world.wait(APP, lambda o: "lastHandledReconcileAt" in o["status"])
    await world.edit(APP, templatePath="missing.yaml")
    assert "missing.yaml" in await cfn.failure("ArtifactFailed")
    events = await world.events(APP)
    assert {(e["type"], e["reason"]) for e in events} == {("Normal", "info"), ("Warning", "error")}
    assert {e["source"]["component"] for e in events} == {"cfn-flux-controller"}
    annotations = events[0]["metadata"]["annotations"]
    assert annotations["cloudformation.contrib.fluxcd.io/revision"] == revision


async def test_both_wordings_of_no_changes_are_ready_and_leave_no_set(world, aws, cfn):
    transformed = template(Transform="AWS::LanguageExtensions")
    await cfn.start({"template.yaml": template(), "macro.yaml": transformed})
    for name, path in (("app", "template.yaml"), ("macro", "macro.yaml")):
        await cfn.deploy(name, templatePath=path)
        await world.request(f"cloudformationstack/{name}")
        again = await world.wait(f"cloudformationstack/{name}", has_run(2))
        assert condition(again)["status"] == "True"
    assert aws.faults.count("ExecuteChangeSet") == aws.faults.count("DeleteChangeSet") == 2
    assert all(each.executed for each in aws.answers.sets.values())


async def test_adding_only_an_output_executes_the_set(world, aws, cfn):
    await cfn.start()
    await cfn.deploy()
    outputs = {"Value": {"Value": "one"}, "Added": {"Value": "new"}}
    updated = await world.ready(APP, await cfn.push(template(Outputs=outputs)))
    assert updated["status"]["outputs"] == {"Value": "one", "Added": "new"}


async def test_a_commit_that_touches_no_template_makes_no_call(world, aws, cfn):
    await cfn.start()
    await cfn.deploy()
    await world.settle()
    aws.faults.calls.clear()
    await world.ready(APP, await cfn.push({"README.md": "words"}))
    await world.settle()
    assert aws.faults.calls == []


async def test_a_dependent_waits_when_one_commit_breaks_its_dependency(world, aws, cfn):
    await cfn.start({"a.yaml": template(), "b.yaml": template()})
    await cfn.deploy("a", templatePath="a.yaml")
    await cfn.deploy("b", templatePath="b.yaml", dependsOn=[{"name": "a"}])

    await cfn.push({"a.yaml": template(resources={"Gate": GATE}), "b.yaml": template("two")})
    await aws.signal("a", "FAILURE")
    message = await cfn.failure("ChangeSetFailed", "cloudformationstack/a")
    assert "UPDATE_ROLLBACK_COMPLETE: Gate" in message
    await cfn.failure("DependencyNotReady", "cloudformationstack/b")
    assert await aws.outputs("b") == {"Value": "one"}

    await world.ready("cloudformationstack/b", await cfn.push({"a.yaml": template()}))
    assert await aws.outputs("b") == {"Value": "two"}


async def test_each_commit_on_a_branch_of_120_characters_is_deployed(world, aws, cfn):
    cfn.repo.git("checkout", "--quiet", "-b", "b" * 120)
    await cfn.start()
    assert "b" * 120 in (await cfn.deploy())["status"]["lastAppliedRevision"]
    await world.ready(APP, await cfn.push(template("two")))
    assert await aws.outputs("app") == {"Value": "two"}
    assert len({call.params["ChangeSetName"] for call in aws.faults.made("CreateChangeSet")}) == 2


async def test_parameters_are_watched_and_a_secret_is_never_shown(world, aws, cfn, caplog):
    caplog.set_level(logging.DEBUG, "sealane")
    declared = {name: {"Type": "String"} for name in ("Size", "Password")}
    outputs = {name: {"Value": {"Fn::Sub": f"is ${{{name}}}"}} for name in declared}
    body = template({"Fn::Sub": "${Size}${Password}"}, Parameters=declared, Outputs=outputs)
    await world.config_map("settings", Size="small", Unrelated="x")
    await world.secret("login", word="first-hunter2")
    await cfn.start({"template.yaml": body})
    sources = [
        {"kind": "ConfigMap", "name": "settings"},
        {"kind": "Secret", "name": "login", "key": "word", "parameter": "Password"},
    ]
    created = await cfn.deploy(parametersFrom=sources)
    assert created["status"]["outputs"] == {"Size": "is small", "Password": "[secret]"}

    await world.config_map("settings", Size="large")
    await world.wait(APP, has_run(2))
    assert await aws.outputs("app") == {"Size": "is large", "Password": "is first-hunter2"}

    aws.faults.set_status("FAILED", reason="Value second-hunter2 is not allowed")
    await world.secret("login", word="second-hunter2")
    assert "is not allowed" in await cfn.failure("ChangeSetFailed")
    assert "hunter2" not in json.dumps([world.seen, await world.events(), caplog.text])


async def test_region_and_roles_are_used_and_a_role_needs_a_grant(world, aws, cfn):
    account = "111122223333"
    role, service_role = (f"arn:aws:iam::{account}:role/{name}" for name in ("deploy", "service"))
    spec = {"region": "eu-west-1", "assumeRoleArn": role, "serviceRoleArn": service_role}
    await cfn.start()
    await world.apply(cloudformation_stack(**spec, destroyStackOnDeletion=True))
    await world.in_state(APP, "Stalled", "--allow-aws-role")
    assert aws.faults.calls == []

    await cfn.restart(aws_roles=Grants.parse([f"{world.namespace}={role}"]))
    await world.ready(APP)
    stack = await aws.stack("app", region="eu-west-1", account=account)
    assert stack["RoleARN"] == service_role
    await world.delete(APP)
    await world.gone(APP)
    assumed, *others = aws.faults.calls
    assert assumed.params["RoleArn"] == role
    assert {(call.region, call.key == assumed.key) for call in others} == {("eu-west-1", False)}
    assert aws.faults.made("DeleteStack")[0].params["RoleARN"] == service_role


async def test_capabilities_limit_what_a_template_may_do(world, aws, cfn):
    await cfn.start({"template.yaml": template(resources={"User": {"Type": "AWS::IAM::User"}})})
    await world.apply(cloudformation_stack(capabilities=[]))
    assert "CAPABILITY_IAM" in await cfn.failure("CloudFormationApiCallFailed")
    await cfn.deploy(capabilities=["CAPABILITY_IAM"])


async def test_nested_templates_are_uploaded_and_an_edit_to_one_is_deployed(world, aws, cfn):
    child = {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": "child.yaml"}}
    outputs = {"Child": {"Value": {"Fn::GetAtt": ["Child", "Outputs.Value"]}}}
    parent = template(resources={"Child": child}, Outputs=outputs)
    bucket = await aws.create_bucket()
    aws.faults.allow_only()
    await cfn.start({"template.yaml": parent, "child.yaml": template()}, template_bucket=bucket)
    assert (await cfn.deploy())["status"]["outputs"] == {"Child": "one"}
    for upload in aws.faults.made("PutObject"):
        assert re.fullmatch(r"/templates/flux-app-\w+\.template", upload.path)
        assert upload.headers["x-amz-acl"] == "bucket-owner-full-control"

    await world.ready(APP, await cfn.push({"child.yaml": template("two")}))
    assert await aws.outputs("app") == {"Child": "two"}

    aws.answers.bucket_owner = "999999999999"
    await cfn.push({"child.yaml": template("three")})
    assert "AccessDenied" in await cfn.failure("TemplateUploadFailed")


async def test_an_update_is_rolled_back_after_the_run_timeout(world, aws, cfn):
    await cfn.start()
    await cfn.deploy(runTimeout="2m")
    later = {"Type": "AWS::SQS::Queue", "DependsOn": "Gate"}
    await cfn.push(template(resources={"Gate": GATE, "Later": later}))
    await world.in_state(APP, "Running", "UPDATE_IN_PROGRESS")
    await world.clock.skip(121)
    await world.in_state(APP, "Running", "stopping")
    await aws.signal("app")  # ministack heeds a cancellation only between resources.
    assert "UPDATE_ROLLBACK_COMPLETE" in await cfn.failure("RunTimedOut")
    assert aws.faults.count("CancelUpdateStack") == 1


async def test_nothing_is_executed_after_the_run_timeout(world, aws, cfn):
    aws.faults.set_status("CREATE_IN_PROGRESS")
    await cfn.start()
    await world.apply(cloudformation_stack(runTimeout="2m", destroyStackOnDeletion=True))
    await world.in_state(APP, "Running", "planning")
    await world.clock.skip(121)
    await cfn.failure("RunTimedOut")
    assert (aws.faults.count("ExecuteChangeSet"), aws.answers.sets) == (0, {})

    await world.delete(APP)
    await world.gone(APP)
    assert await aws.stack("app") is None


def has_run(times):
    return lambda obj: obj["status"]["runCount"] >= times and "run" not in obj["status"]
