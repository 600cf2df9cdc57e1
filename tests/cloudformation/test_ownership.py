from tests.support.aws import REGION, cloudformation_stack, owner_tags, template
from tests.support.aws_faults import WRITES
from tests.support.fleet import release, sequence, stage
from tests.support.waiting import until
from tests.support.world import git_source

APP = "cloudformationstack/app"


async def test_upstreams_stack_and_status_are_adopted_with_no_write(world, aws, cfn):
    stack = await aws.create_stack("app", template(), owner_tags(world.namespace, "app"))
    revision = f"main@sha1:{cfn.repo.commit({'template.yaml': template()})}"
    await world.apply(git_source(cfn.repo.url), cloudformation_stack())
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "Succeeded",
        "message": "Stack reconciliation succeeded",
        "lastTransitionTime": "2024-01-01T00:00:00Z",
        "observedGeneration": 1,
    }
    status = {
        "conditions": [ready],
        "observedGeneration": 1,
        "stackName": "app",
        "lastAppliedRevision": revision,
        "lastAttemptedRevision": revision,
    }
    await world.patch(APP, {"status": status}, "status")
    await cfn.restart()
    adopted = await world.wait(APP, lambda o: o["status"].get("outputs"))
    assert adopted["status"]["target"]["stackId"] == stack["StackId"]
    assert aws.faults.count(*WRITES) == 0


async def test_upstreams_stack_is_not_updated_when_its_status_is_lost(world, aws, cfn):
    tags = owner_tags(world.namespace, "app")
    await aws.create_stack("app", template(), tags)
    await cfn.start(hub_name="west")
    assert (await cfn.deploy())["status"]["outputs"] == {"Value": "one"}
    assert aws.faults.count("ExecuteChangeSet") == 0

    await world.ready(APP, await cfn.push(template("two")))
    assert await aws.tags("app") == tags | {"sealane.dev/hub": "west"}
    assert all(each.executed for each in aws.answers.sets.values())


async def test_another_objects_stack_is_never_changed_or_deleted(world, aws, cfn):
    await cfn.start()
    for index, status in enumerate(("CREATE_COMPLETE", "ROLLBACK_COMPLETE", "DELETE_FAILED")):
        name = f"app{index}"
        await aws.create_stack(name, template("theirs"), owner_tags("elsewhere", name))
        aws.faults.stack_status(name, status)
        await world.apply(cloudformation_stack(name, destroyStackOnDeletion=True))
        assert f"elsewhere/{name}" in await cfn.failure("StackNotOwned", f"{APP}{index}")
        await world.delete(f"{APP}{index}")
        await world.gone(f"{APP}{index}")
    assert aws.faults.count(*WRITES) == 0


async def test_a_broken_stack_is_not_deleted_if_it_is_nobodys_or_ever_worked(world, aws, cfn):
    await cfn.start()
    ours = owner_tags(world.namespace, "app2")
    cases = (("ROLLBACK_COMPLETE", {}), ("DELETE_FAILED", {}), ("DELETE_FAILED", ours))
    for index, (status, tags) in enumerate(cases):
        name = f"app{index}"
        await aws.create_stack(name, template(), tags)
        aws.faults.stack_status(name, status)
        await world.apply(cloudformation_stack(name, destroyStackOnDeletion=not tags))
        assert status in await cfn.failure("UnrecoverableStackFailure", f"{APP}{index}")
        await world.delete(f"{APP}{index}")
        await world.gone(f"{APP}{index}")
    assert aws.faults.count(*WRITES) == 0


async def test_a_stack_deleted_or_updated_by_hand_is_put_back_at_the_interval(world, aws, cfn):
    await cfn.start()
    await cfn.deploy(interval="10m")
    await aws.call("delete_stack", StackName="app")
    await until(lambda: is_absent(aws, "app"))
    await world.skip(500)
    assert await aws.stack("app") is None
    await world.clock.skip(101)
    await world.wait(APP, lambda o: len(o["status"]["history"]) == 2)
    assert await aws.outputs("app") == {"Value": "one"}

    await aws.call("update_stack", StackName="app", TemplateBody=template("by hand"))
    await aws.settled("app")
    await world.settle()
    await world.clock.skip(601)
    await world.wait(APP, lambda o: len(o["status"]["history"]) == 3)
    assert await aws.outputs("app") == {"Value": "one"}


async def test_a_stack_is_checked_as_a_soak_ends_whatever_its_interval(world, aws, cfn, fleet):
    await cfn.start()
    await fleet.join("one", "canary")
    spec = cloudformation_stack(interval="24h")["spec"]
    stages = sequence(stage("canary", soakDuration="1h"))
    await world.apply(stages, release(kind="CloudFormationStack", template=spec))
    await fleet.waits(1, "Soak")
    await world.settle()
    await aws.call("delete_stack", StackName="app")
    await until(lambda: is_absent(aws, "app"))
    await world.skip(3601)
    assert await aws.outputs("app") == {"Value": "one"}


async def test_deleting_a_suspended_object_or_one_that_does_not_ask_keeps_the_stack(
    world, aws, cfn
):
    await cfn.start()
    await cfn.deploy("kept")
    await cfn.deploy(destroyStackOnDeletion=True)
    await world.edit(APP, suspend=True)
    aws.faults.calls.clear()
    await world.delete(APP, "cloudformationstack/kept")
    await world.gone(APP, "cloudformationstack/kept")
    assert aws.faults.calls == []


async def test_a_destroy_needs_only_the_status_and_names_its_blocker(world, aws, cfn):
    outputs = {"Value": {"Value": {"Ref": "Size"}, "Export": {"Name": "shared"}}}
    await world.config_map("settings", Size="small")
    body = template(Parameters={"Size": {"Type": "String"}}, Outputs=outputs)
    await cfn.start({"template.yaml": body})
    sources = [{"kind": "ConfigMap", "name": "settings"}]
    await cfn.deploy(destroyStackOnDeletion=True, parametersFrom=sources)
    await aws.create_stack("importer", template({"Fn::ImportValue": "shared"}))

    await world.stop()
    await world.delete(APP, "gitsource/source", "configmap/settings")
    await cfn.restart(aws_region="eu-north-1")
    assert "in use by importer" in await cfn.failure("StackDeletionFailed")
    assert [call.region for call in aws.faults.made("DeleteStack")] == [REGION]

    await aws.call("delete_stack", StackName="importer")
    await until(lambda: is_absent(aws, "importer"))
    await world.clock.skip(10)
    await world.gone(APP)
    assert await aws.stack("app") is None


async def is_absent(aws, name):
    return await aws.stack(name) is None
