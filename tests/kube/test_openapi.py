from sealane.kube.built_in_types import FILE
from sealane.kube.openapi import SchemaReader
from sealane.kube.resources import DEPLOYMENTS, Resource
from tests.support.built_in_types import table_text


async def test_reads_the_schemas_of_built_in_and_custom_kinds(client):
    reader = SchemaReader(client)
    spec = (await reader.schema(DEPLOYMENTS)).child("spec")
    containers = spec.child("template").child("spec").child("containers")
    assert spec.child("replicas").node["type"] == "integer"
    assert containers.node["x-kubernetes-list-map-keys"] == ["name"]
    assert containers.child(0).child("env").child(0).child("value").node["type"] == "string"
    assert spec.child("selector").child("matchLabels").child("any").node["type"] == "string"
    assert spec.child("absent").child(0).node == {}
    sets = await reader.schema(Resource("sealane.dev/v1", "ManifestSet", "manifestsets"))
    assert sets.child("spec").child("prune").node["type"] == "boolean"
    assert (await reader.schema(Resource("absent.example/v1", "No", "nos"))).node == {}


async def test_the_table_of_built_in_types_is_that_of_the_server(client):
    assert FILE.read_text() == await table_text(client), (
        "run python -m tests.support.built_in_types"
    )
