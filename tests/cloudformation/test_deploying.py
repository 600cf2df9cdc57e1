from tests.support.aws import template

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
