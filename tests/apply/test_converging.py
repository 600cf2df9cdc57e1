"""A write reaches the manifest in one step, and nothing that follows it counts as drift."""

import base64
import itertools
import json

import pytest
from aiohttp import web as http

from sealane.clusters.inventory import id_of
from tests.support.applier import Applier, pod_of, refusal, service, web
from tests.support.chart_servers import tls_under_an_intermediate
from tests.support.manifests import config_map, crd, manifest
from tests.support.waiting import until

ADMISSION = "admissionregistration.k8s.io/v1"


@pytest.fixture
async def applier(world):
    return await Applier.start(world)


def replaced(path, value):
    return [{"op": "replace", "path": path, "value": value}]


def webhooks(kind, name, **hook):
    hook |= {"admissionReviewVersions": ["v1"], "sideEffects": "None"}
    hook.setdefault("clientConfig", {"url": "https://127.0.0.1:1"})
    hooks = [hook | {"name": f"{each}.example.com"} for each in "ab"]
    return manifest(f"{kind}WebhookConfiguration", name, ADMISSION, webhooks=hooks)


async def test_a_map_or_a_list_can_be_emptied(applier):
    await applier.write(web(pod={"affinity": {"nodeAffinity": {}}}, env=[{"name": "A"}]))
    assert pod_of(await applier.settle(web(pod={"affinity": {}}, env=[])))["affinity"] == {}

    definition = crd(group := f"{applier.namespace}.example.com")
    fields = {
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
        "set": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
    }
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    definition["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    await applier.write(definition)
    widget = manifest("Widget", "w", f"{group}/v1", spec={"map": {"a": "1"}, "set": ["a"]})
    await until(lambda: applier.target.discovery.resource(widget["apiVersion"], "Widget"))
    await applier.write(widget)
    empty = {"map": {}, "set": []}
    assert (await applier.settle(widget | {"spec": empty}))["spec"] == empty


async def test_adoption_keeps_the_defaults_in_an_empty_map(applier):
    applier.act_as_chart()
    strategy = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {}}}
    before = await applier.first_written_by(
        "helm3", obj := web(spec=strategy) | {"kind": "StatefulSet"}
    )
    assert (await applier.settle(obj))["spec"] == before["spec"]


async def test_a_port_is_found_again_after_its_key_changes(applier):
    port = {"name": "http", "protocol": ""}
    for obj, path in [
        (service(port=port), "/spec/ports/0/port"),
        (service("unnamed"), "/spec/ports/0/port"),
        (
            web(ports=[port | {"containerPort": 80}]),
            "/spec/template/spec/containers/0/ports/0/containerPort",
        ),
    ]:
        before = await applier.settle(obj)
        await applier.patch(obj, replaced(path, 81), "a-console", type="json")
        assert await applier.drift(obj)
        after = await applier.settle(obj, repair=True, force=True)
        assert (after["metadata"]["uid"], after["spec"]) == (
            before["metadata"]["uid"],
            before["spec"],
        )


@pytest.mark.parametrize("stated", [False, True])
async def test_adoption_keeps_a_pull_policy_that_helm_3_left(applier, stated):
    applier.act_as_chart()
    last = web(**({"imagePullPolicy": "Always"} if stated else {}))
    await applier.first_written_by("helm3", web(image="app:latest"))
    image = replaced("/spec/template/spec/containers/0/image", "app:1")
    live = await applier.patch(last, image, "helm", type="json")
    after = await applier.settle(web(), previous={id_of(live): last})
    policy = pod_of(after)["containers"][0]["imagePullPolicy"]
    assert policy == ("IfNotPresent" if stated else "Always")


async def test_an_update_that_the_server_would_undo_needs_recreation(applier):
    def job(**pod):
        template = {"spec": pod_of(web(pod={"restartPolicy": "Never"} | pod))}
        return manifest("Job", "job", "batch/v1", spec={"suspend": True, "template": template})

    await applier.write(service(clusterIP="None"), job(serviceAccountName="admin"))
    for obj in (service(), job()):
        assert "set spec.force" in (await refusal(applier.write(obj))).message
        assert [change.action for change in await applier.plan(obj, force=True)] == ["Replace"]
        assert await applier.write(obj, force=True) == {"recreated": 1}
    assert (await applier.get(service()))["spec"]["clusterIP"] != "None"
    assert "serviceAccountName" not in pod_of(await applier.get(job()))


async def test_force_spares_a_stateful_set_whose_claims_would_go_with_it(applier):
    def database(order):
        retention = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
        return web(spec=retention | {"podManagementPolicy": order}) | {"kind": "StatefulSet"}

    await applier.write(database("Parallel"))
    refused = await refusal(applier.write(database("OrderedReady"), force=True))
    assert "loses data" in refused.message


async def test_a_secret_with_no_keys_keeps_what_kubectl_put_in_it(applier):
    await applier.write(secret := manifest("Secret", "s"))
    await applier.patch(secret, {"data": {"generated": "MQ=="}}, "kubectl-patch")
    assert (await applier.settle(secret))["data"] == {"generated": "MQ=="}


async def test_what_a_controller_is_meant_to_rewrite_is_not_drift(applier):
    selector = {"matchLabels": {"a": "1"}}
    obj = webhooks(
        "Validating", applier.namespace, failurePolicy="Ignore", namespaceSelector=selector
    )
    await applier.write(obj)
    policy = replaced("/webhooks/0/failurePolicy", "Fail")
    await applier.patch(obj, policy, "pilot-discovery", type="json")
    narrower = selector | {"matchExpressions": [{"key": "b", "operator": "DoesNotExist"}]}
    patch = replaced("/webhooks/0/namespaceSelector", narrower)
    await applier.patch(obj, patch, "admissionsenforcer", type="json")
    assert await applier.drift(obj) == []
    await applier.patch(obj, [{"op": "remove", "path": "/webhooks/1"}], type="json")
    assert await applier.drift(obj) == ["webhooks"]

    await applier.write(service(selector={"a": "1"}))
    promoted = {"rollouts-pod-template-hash": "abc"}
    mark = {"annotations": {"argo-rollouts.argoproj.io/managed-by-rollouts": "web"}}
    patch = {"metadata": mark, "spec": {"selector": promoted}}
    await applier.patch(service(), patch, "rollouts-controller")
    written = await applier.settle(service(selector={"b": "2"}))
    assert written["spec"]["selector"] == {"b": "2"} | promoted


@pytest.mark.long
async def test_what_a_webhook_changes_on_every_update_is_not_drift(applier, tmp_path):
    counter = itertools.count()

    async def stamp(request):
        review = await request.json()
        patch = [{"op": "add", "path": "/data/stamp", "value": str(next(counter))}]
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        return http.json_response(review | {"response": response})

    async def is_stamped():
        await applier.write(obj)
        return "stamp" in (await applier.get(obj))["data"]

    tls, authority = tls_under_an_intermediate(tmp_path)
    (app := http.Application()).router.add_post("/", stamp)
    await (runner := http.AppRunner(app)).setup()
    await http.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    configuration = webhooks(
        *("Mutating", applier.namespace),
        clientConfig={
            "url": f"https://127.0.0.1:{runner.addresses[0][1]}/",
            "caBundle": base64.b64encode(authority.read_bytes()).decode(),
        },
        rules=[rule | {"operations": ["UPDATE"]}],
        objectSelector={"matchLabels": {"stamped": applier.namespace}},
    )
    obj = config_map("c", a="1")
    obj["metadata"]["labels"] = {"stamped": applier.namespace}
    try:
        await applier.create(configuration)
        await until(is_stamped)
        assert await applier.drift(obj) == []
        await applier.patch(obj, {"data": {"a": "2"}})
        assert await applier.drift(obj) == ["data.a"]
    finally:
        await applier.delete(configuration)
        await runner.cleanup()
