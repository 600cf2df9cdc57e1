"""The CRDs and examples of the Pulumi Kubernetes Operator."""

import asyncio
import copy
import json

import pytest

from conformance.schemas import content, full_objects, install_afresh, read, store
from sealane.api.crds import crd, missing_fields
from sealane.api.kinds import PROGRAM
from sealane.api.program import ProgramStatus
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.model import StackStatus
from sealane.kube import yaml
from sealane.kube.errors import ApiError
from sealane.kube.resources import CRDS, Resource
from sealane.operator.crds import install_crds
from sealane.registry import find_kind
from tests.support.endpoints import free_addresses, get
from tests.support.pulumi import literal
from tests.support.waiting import until
from tests.support.world import condition

STATUS = {STACK: StackStatus, PROGRAM: ProgramStatus}
both_versions = pytest.mark.parametrize("version", ["pulumi-v1", "pulumi-v2"])


def upstream_crd(folder, kind):
    return read(folder / f"pulumi.com_{kind.plural}.yaml")[0]


def schemas(definition):
    return {v["name"]: v["schema"]["openAPIV3Schema"] for v in definition["spec"]["versions"]}


@both_versions
@pytest.mark.parametrize("kind", STATUS, ids=lambda kind: kind.kind)
async def test_every_field_of_upstreams_crd_is_kept(world, outside, version, kind):
    theirs, ours = upstream_crd(outside / version, kind), schemas(crd(kind))
    for name, schema in schemas(theirs).items():
        assert missing_fields(schema, ours[name]) == []
    for resource, obj in full_objects(theirs, world.namespace):
        assert content(await store(world.client, resource, obj)) == content(obj)
        assert kind.validate(obj) == []
        status = obj.get("status", {})
        assert STATUS[kind].model_validate(status).dump() == status


@both_versions
async def test_every_example_is_kept_as_it_is(world, outside, version):
    files = sorted((outside / version / "examples").rglob("*.yaml"))
    # Parsed one by one, because some Secrets beside them hold placeholders that are not YAML.
    texts = (text for file in files for text in file.read_text().split("\n---"))
    ours = [yaml.load(text) for text in texts if "apiVersion: pulumi.com/" in text]
    assert len(ours) >= 8
    for number, example in enumerate(ours):
        obj = example | {"metadata": {"name": f"example-{number}"}}
        assert content(await world.apply(obj)) == content(example)
        assert find_kind(obj["kind"]).validate(obj) == []


async def test_the_empty_stack_deploys(world, stacks, outside):
    folder = outside / "pulumi-v1/empty-stack"
    stacks.repo.commit({file.name: file.read_bytes() for file in folder.iterdir()})
    await world.apply(stacks.stack(stack="dev"))
    await world.start()
    assert (await world.ready("stack/app"))["status"]["outputs"] == {
        "region": "us-west-2",
        "notSoSecret": "safe",
        "secretVal": "[secret]",
        "nestedSecret": "[secret]",
    }


async def test_the_structured_config_example_deploys(world, stacks, outside):
    documents = copy.deepcopy(read(outside / "pulumi-v2/examples/structured-config.yaml"))
    objects = {obj["kind"]: obj for obj in documents}
    spec, data = objects["Stack"]["spec"], objects["ConfigMap"]["data"]
    spec["envRefs"]["PULUMI_BACKEND_URL"] = literal(stacks.backend)
    await world.apply(*documents)
    world.namespace = objects["Namespace"]["metadata"]["name"]
    await world.start()
    stack = await world.ready("stack/structured-config")
    referenced = {"appSettings": json.loads(data["settings.json"])}
    referenced["appVersion"] = data["version.txt"]
    assert stack["status"]["outputs"] == spec["config"] | referenced
    assert "podTemplate" in condition(stack, "Unsupported")["message"]


@pytest.fixture
async def under_upstream(world, outside, version):
    """Upstream's CRDs, holding objects that have every field, in a namespace nobody watches."""
    crds = [upstream_crd(outside / version, kind) for kind in STATUS]
    await asyncio.gather(*(install_afresh(world.client, each) for each in crds))
    stored = []
    for resource, obj in (pair for each in crds for pair in full_objects(each, "default", 2)):
        stored.append((resource, await store(world.client, resource, obj)))
        assert content(stored[-1][1]) == content(obj)
    yield stored
    await install_crds(world.client)


async def serves(client, resource, obj):
    """Whether the API server has begun to use a schema that has all of these fields."""
    try:
        await client.create(resource, obj, params={"dryRun": "All", "fieldValidation": "Strict"})
    except ApiError:
        return False
    return True


@both_versions
async def test_upstreams_objects_are_left_alone_then_kept_whole_and_taken_up(
    world, stacks, under_upstream, caplog
):
    client, address = world.client, free_addresses(1)[0]
    head = {"apiVersion": "pulumi.com/v1", "kind": "Program", "metadata": {"name": "code"}}
    program = await world.apply(head | {"program": {"outputs": {"hello": "world"}}})
    stack = await world.apply(stacks.stack(programRef={"name": "code"}))
    await world.start(health_address=address)
    await world.skip(10)
    assert (await world.get("stack/app"), await world.get("program/code")) == (stack, program)
    assert await world.events() == []
    for told in (caplog.text, (await get(address, "/readyz"))[1]):
        for kind in STATUS:
            assert told.count(f"the CRD {kind.crd_name} is another controller's") == 1
        assert "sealane crds | kubectl apply" in told

    await install_crds(client)
    probe = stacks.stack("probe", suspend=True)
    probe["metadata"]["namespace"] = world.namespace
    await until(lambda: serves(client, Resource.of(STACK), probe))
    for resource, before in under_upstream:
        where = (resource, "default", before["metadata"]["name"])
        assert await client.get(*where) == before
        labelled = await client.patch(*where, {"metadata": {"labels": {"still": "writable"}}})
        rewritten = await client.replace(resource, labelled, subresource="status")
        assert content(rewritten) == content(before)
        assert rewritten["metadata"]["generation"] == before["metadata"]["generation"]
        edit = {"spec": {"suspend": True}} if "spec" in before else {"program": {"outputs": None}}
        assert content(await client.patch(*where, edit)) != content(before)

    await world.clock.skip(10)
    assert (await world.ready("stack/app"))["status"]["outputs"] == {"hello": "world"}
    assert await get(address, "/readyz") == (200, "ok\n")


@both_versions
async def test_going_back_keeps_upstreams_fields_and_drops_ours(world, stacks, outside, version):
    client, stack_resource = world.client, Resource.of(STACK)
    commit = stacks.repo.commit({"Pulumi.yaml": "{name: app, runtime: yaml, outputs: {a: b}}"})
    await world.apply(stacks.stack())
    await world.start()
    await world.ready("stack/app")
    await world.stop()
    before = await world.edit("stack/app", suspend=True)

    async def pruned():
        obj = await world.get("stack/app")
        return "suspend" not in obj["spec"] and obj

    try:
        theirs = upstream_crd(outside / version, STACK)
        await client.apply(CRDS, theirs, manager="upstream", force=True)
        after = await until(pruned)
    finally:
        await install_crds(client)
    assert after["spec"] | {"suspend": True} == before["spec"]
    assert after["metadata"]["finalizers"] == ["finalizer.stack.pulumi.com"]
    last = after["status"]["lastUpdate"]
    assert (last["state"], last["lastSuccessfulCommit"]) == ("succeeded", commit)
    assert after["status"]["outputs"] == {"a": "b"}
    assert not after["status"].keys() & {"target", "applied", "history"}
    probe = stacks.stack("probe", suspend=True)
    probe["metadata"]["namespace"] = world.namespace
    await until(lambda: serves(client, stack_resource, probe))
