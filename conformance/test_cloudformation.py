"""The CRD and examples of Flux's CloudFormation controller."""

import asyncio
import logging

import pytest

from conformance.schemas import content, full_objects, install_afresh, read, store
from conformance.test_pulumi import schemas, serves
from sealane.api.crds import crd, missing_fields
from sealane.kinds.cloudformation.adapter import CLOUDFORMATION_STACK as KIND
from sealane.kinds.cloudformation.model import CloudFormationStackStatus
from sealane.kube.resources import Resource
from sealane.operator.crds import check_crd, install_crds
from tests.support.aws import REGION, cloudformation_stack, fake_aws, running_ministack
from tests.support.flux import flux_sources
from tests.support.waiting import until
from tests.support.world import condition


@pytest.fixture(scope="module")
def ministack():
    with running_ministack() as url:
        yield url


@pytest.fixture
def theirs(outside):
    return read(outside / "cloudformation/crd.yaml")[0]


async def test_every_field_of_upstreams_crd_is_kept(world, theirs):
    ours = crd(KIND)
    assert theirs["spec"]["names"].items() <= ours["spec"]["names"].items()
    for name, schema in schemas(theirs).items():
        assert missing_fields(schema, schemas(ours)[name]) == []
    for resource, obj in full_objects(theirs, world.namespace):
        assert content(await store(world.client, resource, obj)) == content(obj)
        assert CloudFormationStackStatus.model_validate(obj["status"]).dump() == obj["status"]


async def test_our_crd_applies_over_upstreams_and_its_objects_stay_whole(world, theirs):
    client, stored = world.client, []
    resource = await install_afresh(client, theirs)
    try:
        for _, obj in full_objects(theirs, world.namespace):
            stored.append(await store(client, resource, obj))
        source = {"kind": "GitRepository", "name": "source"}
        stored.append(await world.apply(cloudformation_stack("least", sourceRef=source)))

        async def objected(viewer):
            return "is another controller's" in await check_crd(viewer, KIND)

        assert await objected(client)
        await until(lambda: objected(client.view(user="may-not-read-crds")))
    finally:
        await install_crds(client)
    probe = cloudformation_stack("probe", region=REGION)
    probe["metadata"]["namespace"] = world.namespace
    await until(lambda: serves(client, Resource.of(KIND), probe))
    for before in stored:
        where = (resource, world.namespace, before["metadata"]["name"])
        assert await client.get(*where) == before
        labelled = await client.patch(*where, {"metadata": {"labels": {"still": "writable"}}})
        rewritten = await client.replace(resource, labelled, subresource="status")
        assert content(rewritten) == content(before)
        assert rewritten["metadata"]["generation"] == before["metadata"]["generation"]


@pytest.mark.parametrize("release", ["v1.2.5", "v1.9.1"])
async def test_the_examples_deploy_and_delete(world, outside, ministack, release, caplog):
    crds = [read(file)[0] for file in sorted((outside / "flux" / release).glob("*.yaml"))]
    await asyncio.gather(*(install_afresh(world.client, each) for each in crds))
    folder = outside / "cloudformation"
    examples = [read(file)[0] for file in sorted((folder / "my-flux-configuration").iterdir())]
    files = {f.name: f.read_bytes() for f in (folder / "my-cloudformation-templates").iterdir()}
    stacks = {
        f"cloudformationstack/{obj['metadata']['name']}": obj["spec"]["stackName"]
        for obj in examples
        if obj["kind"] == KIND.kind
    }
    assert len(stacks) == 3
    world.namespace = "flux-system"
    await world.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "flux-system"}}
    )
    async with fake_aws(ministack) as aws, flux_sources(world) as flux:
        aws.faults.allow_only()
        world.env.update(aws.env)
        await world.apply(*examples)
        revision = await flux.publish("my-cfn-templates-repo", files)
        await world.start(aws_region=REGION, template_bucket=await aws.create_bucket())
        for name, stack in stacks.items():
            ready = condition(await world.ready(name, revision))
            assert (ready["reason"], ready["message"]) == (
                "Succeeded",
                "Stack reconciliation succeeded",
            )
            assert (await aws.stack(stack))["StackStatus"] == "CREATE_COMPLETE"
        names = [
            each["Name"] for each in (await aws.call("describe_parameters", "ssm"))["Parameters"]
        ]
        made = await aws.call("get_parameters", "ssm", Names=names)
        values = sorted(each["Value"] for each in made["Parameters"])
        assert values == ["ABC 123", "Hello World", "How are you"]
        await world.delete(*stacks)
        await world.gone(*stacks)
        assert [await aws.stack(stack) for stack in stacks.values()] == [None] * 3
        assert (await aws.call("describe_parameters", "ssm"))["Parameters"] == []
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
