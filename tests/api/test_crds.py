"""The CRDs say what the models say, and the real API server holds objects to them."""

import copy

import pytest

from sealane.api.crds import crd, missing_fields
from sealane.api.kinds import GIT_SOURCE, PROGRAM
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.registry import KINDS, find_kind

LEAST = {GIT_SOURCE: {"url": "file:///unused"}, STACK: {"stack": "dev"}}


def schema(kind):
    return crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def fields(node, path=""):
    for name, child in node.get("properties", {}).items():
        yield f"{path}.{name}", child
        yield from fields(child, f"{path}.{name}")
    for inner in ("items", "additionalProperties"):
        yield from fields(node[inner], f"{path}[]") if inner in node else ()


def manifest(kind, **body):
    metadata = {"namespace": "default", "name": "tried"}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **body}


async def try_out(client, kind, obj):
    params = {"dryRun": "All", "fieldValidation": "Strict"}
    return await client.create(Resource.of(kind), obj, params=params)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_field_has_a_description(kind):
    undescribed = [path for path, field in fields(schema(kind)) if not field.get("description")]
    assert undescribed == [".metadata"]  # Kubernetes allows none there.
    assert schema(kind)["description"]


@pytest.mark.parametrize(
    ("kind", "spec", "field"),
    [
        (GIT_SOURCE, {"url": None}, "spec.url"),
        (GIT_SOURCE, {"url": ""}, "spec.url"),
        (GIT_SOURCE, {"suspend": "true"}, "spec.suspend"),
        (GIT_SOURCE, {"ref": {"tag": 1.2}}, "spec.ref.tag"),
        (GIT_SOURCE, {"ref": "main"}, "spec.ref"),
        (GIT_SOURCE, {"intreval": "1m"}, "spec.intreval"),
        (GIT_SOURCE, {"secretRef": {"name": "x" * 254}}, "spec.secretRef.name"),
        *[(GIT_SOURCE, {"interval": bad}, "spec.interval") for bad in (60, "60", "-1s", "1m\n")],
        (STACK, {"runTimeout": "an hour"}, "spec.runTimeout"),
        (STACK, {"resyncFrequencySeconds": "60"}, "spec.resyncFrequencySeconds"),
        (STACK, {"workspaceReclaimPolicy": "Keep"}, "spec.workspaceReclaimPolicy"),
        (STACK, {"dependsOn": [{"kind": "Stack"}]}, "spec.dependsOn[0].name"),
        (STACK, {"envRefs": {"A": "text"}}, "spec.envRefs.A"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_the_server_and_the_model_refuse_the_same_field(client, kind, spec, field):
    obj = manifest(kind, spec=LEAST[kind] | spec)
    assert [problem.field for problem in kind.validate(obj)] == [field]
    with pytest.raises(ApiError) as refused:
        await try_out(client, kind, obj)
    assert refused.value.code in (400, 422)
    assert field in refused.value.message


@pytest.mark.parametrize("interval", ["0", "90s", "1h30m", "1.5h", "2d", "5µs"])
async def test_the_server_takes_each_form_of_duration(client, interval):
    obj = manifest(GIT_SOURCE, spec=LEAST[GIT_SOURCE] | {"interval": interval})
    assert (await try_out(client, GIT_SOURCE, obj))["spec"] == obj["spec"]


@pytest.mark.parametrize(("kind", "top"), [(STACK, "spec"), (PROGRAM, "program")])
async def test_free_form_values_are_stored_whole(client, kind, top):
    values = {"a.b": [1, {"c": None}], "on": True, "ratio": 0.5, "text": "0123"}
    bodies = {
        STACK: LEAST[STACK] | {"config": values},
        PROGRAM: {"resources": {"r": {"type": "a:b:C", "properties": values}}, "outputs": values},
    }
    obj = manifest(kind, **{top: bodies[kind]})
    assert kind.validate(obj) == []
    assert (await try_out(client, kind, obj))[top] == bodies[kind]


async def test_a_stack_is_the_same_object_in_both_versions(world):
    obj = manifest(STACK, spec=LEAST[STACK], metadata={"name": "old"})
    await world.apply(obj | {"apiVersion": "pulumi.com/v1alpha1"})
    assert (await world.get("stack/old"))["spec"] == LEAST[STACK]


def test_a_problem_names_the_fix_and_quotes_no_value():
    spec = {"stack": "dev", "repodir": "x", "secrets": {"password": 12345678}}
    assert sorted(map(str, STACK.validate(manifest(STACK, spec=spec)))) == [
        "spec.repodir: unknown field; did you mean repoDir?",
        "spec.secrets.password: must be a string; put it in quotes",
    ]


def test_fields_that_an_older_crd_would_drop_are_found():
    ours = schema(STACK)
    older = copy.deepcopy(ours)
    status = older["properties"]["status"]["properties"]
    del status["run"], status["history"]["items"]["properties"]["result"]
    assert missing_fields(ours, ours) == []
    assert missing_fields(ours, older) == [".status.run", ".status.history[].result"]


def test_a_kind_is_found_by_the_names_that_kubectl_takes():
    names = ("GitSource", "gitsources", "gitsrc", "gitsources.sealane.dev")
    assert {find_kind(name) for name in names} == {GIT_SOURCE}
    assert find_kind("gitsources.pulumi.com") is None
