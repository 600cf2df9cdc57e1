from tests.support.aws import GATE, cloudformation_stack, template
from tests.support.aws_faults import WRITES

APP = "cloudformationstack/app"
GATED = {"template.yaml": template(resources={"Gate": GATE})}


def results(obj):
    return [run["result"] for run in reversed(obj["status"]["history"])]


async def test_a_restart_resumes_the_same_change_set(world, aws, cfn):
    aws.faults.set_status("CREATE_IN_PROGRESS")
    await cfn.start(GATED)
    await world.apply(cloudformation_stack())
    await world.in_state(APP, "Running", "planning")
    await world.stop(interrupt=True)
    aws.faults.set_status(None)

    await cfn.restart()
    await world.in_state(APP, "Running", "CREATE_IN_PROGRESS")
    await world.stop(interrupt=True)
    await aws.signal("app")

    await cfn.restart()
    assert results(await world.ready(APP)) == ["Succeeded"]
    assert aws.faults.count("CreateChangeSet") == aws.faults.count("ExecuteChangeSet") == 1


async def test_lost_replies_and_throttling_converge_and_execute_once(world, aws, cfn):
    aws.faults.throttle(one_in=3)
    for action in ("CreateChangeSet", "ExecuteChangeSet", "DeleteStack"):
        aws.faults.drop_reply(action)
    await cfn.start()
    assert results(await cfn.deploy(destroyStackOnDeletion=True)) == ["Succeeded"]
    await world.delete(APP)
    await world.gone(APP)
    for action in ("CreateChangeSet", "ExecuteChangeSet", "DeleteStack"):
        assert [call.status for call in aws.faults.made(action)].count(200) == 1
    assert "error" not in await world.reasons(APP)


async def test_a_long_throttle_is_no_failure_and_leaves_no_empty_set(world, aws, cfn):
    await cfn.start()
    await cfn.deploy()
    aws.faults.fail("DeleteChangeSet", "Throttling", "Rate exceeded", times=4)
    await world.request(APP)
    done = await world.wait(APP, lambda o: len(results(o)) == 2)
    assert results(done) == ["Succeeded"] * 2
    assert all(each.executed for each in aws.answers.sets.values())
    assert "error" not in await world.reasons(APP)


async def test_a_failed_first_create_names_the_resource_and_is_recreated(world, aws, cfn):
    taken = {"Name": "/app/value", "Type": "String", "Value": "taken"}
    await aws.call("put_parameter", "ssm", **taken)
    await cfn.start()
    await world.apply(cloudformation_stack(retryInterval="1m"))
    message = await cfn.failure("ChangeSetFailed")
    assert "ROLLBACK_COMPLETE: Value (AWS::SSM::Parameter): " in message
    assert "already exists" in message
    await world.settle()
    assert aws.faults.count("DeleteStack") == 0

    await aws.call("delete_parameter", "ssm", Name="/app/value")
    await world.clock.skip(61)
    assert results(await world.ready(APP)) == ["Failed", "Succeeded"]
    assert aws.faults.count("DeleteStack") == 1


async def test_upstreams_iam_policy_is_enough(world, aws, cfn):
    aws.faults.allow_only()
    await cfn.start(GATED)
    await world.apply(cloudformation_stack(destroyStackOnDeletion=True))
    await aws.signal("app", "FAILURE")
    assert "ROLLBACK_COMPLETE" in await cfn.failure("ChangeSetFailed")
    await world.ready(APP, await cfn.push(template()))
    await world.delete(APP)
    await world.gone(APP)
    assert await aws.stack("app") is None
    assert {call.action for call in aws.faults.calls if call.status == 403} == {
        "DescribeStackEvents"
    }


async def test_a_failed_rollback_is_continued_with_no_retry_interval(world, aws, cfn):
    await cfn.start()
    await cfn.deploy()
    aws.faults.stack_status("app", "UPDATE_ROLLBACK_FAILED", "Value failed to update")
    await world.ready(APP, await cfn.push(template("two")))
    assert (aws.faults.count("ContinueUpdateRollback"), aws.faults.count("DeleteStack")) == (1, 0)
    assert await aws.outputs("app") == {"Value": "two"}


async def test_a_set_made_obsolete_is_planned_again_with_no_failure(world, aws, cfn):
    async def update_by_hand():
        await aws.call("update_stack", StackName="app", TemplateBody=template("by hand"))
        await aws.settled("app")

    await cfn.start()
    await cfn.deploy()
    aws.faults.before("ExecuteChangeSet", update_by_hand)
    assert results(await world.ready(APP, await cfn.push(template("two")))) == ["Succeeded"] * 2
    assert await aws.outputs("app") == {"Value": "two"}


async def test_an_aws_that_stays_down_fails_the_run_and_is_tried_again(world, aws, cfn):
    aws.faults.fail("CreateChangeSet", "ServiceUnavailable", "try later", status=503)
    await cfn.start()
    await world.apply(cloudformation_stack())
    assert "try later" in await cfn.failure("CloudFormationApiCallFailed")
    aws.faults.heal()
    await world.clock.skip(6)
    await world.ready(APP)


async def test_a_run_whose_record_is_removed_fails_and_is_not_repeated_at_once(world, aws, cfn):
    aws.faults.set_status("CREATE_IN_PROGRESS")
    await cfn.start()
    await world.apply(cloudformation_stack())
    await world.in_state(APP, "Running", "planning")
    await world.patch(APP, {"status": {"operation": None}}, "status")
    assert "status.operation" in await cfn.failure("RunInterrupted")

    aws.faults.set_status(None)
    await world.clock.skip(6)
    assert results(await world.ready(APP)) == ["Failed", "Succeeded"]


async def test_an_outdated_stack_that_cannot_be_fixed_is_reported_with_no_run(world, aws, cfn):
    await cfn.start()
    await cfn.deploy(interval="10m")
    await world.settle()
    aws.faults.stack_status("app", "IMPORT_ROLLBACK_FAILED")
    aws.faults.calls.clear()
    await world.clock.skip(601)
    await cfn.failure("UnexpectedStatus")
    await world.skip(300)
    assert results(await world.get(APP)) == ["Succeeded"]
    assert (aws.faults.count(*WRITES), aws.faults.count("DescribeStacks") < 12) == (0, True)


async def test_after_a_restart_the_checks_of_many_stacks_are_spread(world, aws, cfn, monkeypatch):
    await cfn.start()
    await cfn.deploy()
    await world.settle()
    monkeypatch.setattr("sealane.kinds.cloudformation.health.FIRST_CHECKS", 0)
    monkeypatch.setattr("sealane.kinds.cloudformation.health.random.uniform", lambda _, b: b / 2)
    aws.faults.calls.clear()
    await cfn.restart()
    await world.settle()
    assert aws.faults.count("DescribeStacks") == 0
    await world.skip(1801)
    assert aws.faults.count("DescribeStacks") == 1
