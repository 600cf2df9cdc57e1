"""An IngressController through the operator, with a small chart of our own."""

import json

import pytest

from tests.support.git import Repo
from tests.support.manifests import Live, manifest
from tests.support.world import condition, git_source

EDGE = "ingresscontroller/edge"
SERVICE = manifest("Service", "edge-controller")
TEMPLATE = """
{{- if .Values.broken }}{{ fail .Values.controller.maxmindLicenseKey }}{{ end }}
apiVersion: v1
kind: Service
metadata:
  name: edge-controller
  labels: {app.kubernetes.io/component: controller}
  annotations: {values: {{ toJson .Values | quote }}}
spec: {type: LoadBalancer, ports: [{port: 80}]}
"""


@pytest.fixture
async def start(world):
    async def start(options=None, **spec):
        repo = Repo(world.dir / "charts")
        repo.commit(
            {
                "chart/Chart.yaml": "{apiVersion: v2, name: small, version: 1.0.0}",
                "chart/templates/service.yaml": TEMPLATE,
                "values.yaml": "controller: {config: {a: file, b: file, c: file}}",
            }
        )
        spec["sourceRef"] = {"kind": "GitSource", "name": "source"}
        spec["helmOptions"] = {"chart": "chart", "skipAwait": True} | (options or {})
        edge = manifest("IngressController", "edge", "sealane.dev/v1", spec=spec)
        await world.apply(git_source(repo.url), edge)
        await world.start()

    return start


async def test_status_follows_the_load_balancer_and_names_what_has_no_effect(world, start):
    await start(
        controller={"ingressClassResource": {"name": "edge"}, "existingPsp": "old"},
        writeOutputs={"configMap": "out"},
    )
    obj, live = await world.ready(EDGE), Live(world.client, world.namespace)
    assert (obj["status"]["ingressClass"], obj["status"].get("address")) == ("edge", None)
    assert "spec.controller.existingPsp" in condition(obj, "Unsupported")["message"]

    for point in ({"ip": "192.0.2.1"}, {"hostname": "edge.test"}):
        patch = {"status": {"loadBalancer": {"ingress": [point]}}}
        await live.patch(SERVICE, patch, subresource="status")
        obj = await world.wait(EDGE, lambda o, p=point: o["status"].get("address") in p.values())
    assert (await world.get("configmap/out"))["data"] == {
        "name": "edge",
        "namespace": world.namespace,
        "chart": "small",
        "version": "1.0.0",
        "appVersion": "",
        "ingressClass": "edge",
        "address": "edge.test",
    }
    await live.patch(SERVICE, {"metadata": {"labels": {"other": "change"}}})
    await world.skip(60)
    assert await world.get(EDGE) == obj
    assert obj["status"]["revision"] == 1


async def test_every_layer_of_values_arrives_and_keys_stay_out_of_status(world, start):
    await world.secret("keys", licence="licence-1234\n", dh="c2FtcGxl")
    values = {"controller": {"config": {"b": "values", "c": "values"}}}
    licence = {"name": "keys", "key": "licence"}
    await start(
        {"valueYamlFiles": ["values.yaml"], "values": values},
        controller={"config": {"c": "typed"}, "maxmindLicenseKeyFrom": licence},
        dhParamFrom={"name": "keys", "key": "dh"},
    )
    await world.ready(EDGE)
    service = await Live(world.client, world.namespace).get(SERVICE)
    config = {"a": "file", "b": "values", "c": "typed"}
    assert json.loads(service["metadata"]["annotations"]["values"]) == {
        "controller": {"config": config, "maxmindLicenseKey": "licence-1234"},
        "dhParam": "c2FtcGxl",
    }

    await world.edit(EDGE, helmOptions={"values": {"broken": True}})
    obj = await world.wait(EDGE, lambda o: "[secret]" in condition(o)["message"])
    assert "licence-1234" not in json.dumps([obj, await world.events()])
