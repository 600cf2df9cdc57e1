from sealane.kube.openapi import SchemaReader
from sealane.kube.resources import DEPLOYMENTS, Resource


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
