"""What a write removes, leaves to others, overrules and recreates."""

import base64
from dataclasses import replace

import pytest

from sealane.apply.ignored import parse_rules
from sealane.base.errors import TransientError
from sealane.clusters.inventory import ObjectId
from tests.support.applier import TOOLS, Applier, pod_of, refusal, service, web
from tests.support.manifests import config_map, deployment, manifest
from tests.support.waiting import until

RBAC, ADMISSION = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
FLUX = "kustomize.toolkit.fluxcd.io/"
BOTH_WAYS = pytest.mark.parametrize(
    "server_side", [True, pytest.param(False, marks=pytest.mark.long)], ids=["server", "client"]
)
EVERY_TOOL = pytest.mark.parametrize(
    "tool",
    [
        *("sealane", "helm3"),
        *(pytest.param(t, marks=pytest.mark.long) for t in ("client", "helm4", "kubectl", "flux")),
    ],
)


@pytest.fixture
async def applier(world):
    return await Applier.start(world)


def prepare_for(applier, tool):
    applier.configure(server_side_apply=tool != "client")
    if tool.startswith("helm"):
        applier.act_as_chart()


@EVERY_TOOL
async def test_what_the_server_filled_in_goes_with_its_cause(applier, tool):
    prepare_for(applier, tool)
    old = web(
        pod={"serviceAccountName": "admin", "volumes": [{"name": "v"}]},
        image="app:latest",
        livenessProbe={"httpGet": {"port": 80}},
    )
    new = web(
        pod={"volumes": [{"name": "v", "configMap": {"name": "c"}}]},
        spec={"strategy": {"type": "Recreate"}},
        livenessProbe={"tcpSocket": {"port": 80}},
    )
    on_delete = {"updateStrategy": {"type": "OnDelete"}}
    exposed = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    headless = {"clusterIP": "None", "selector": {"a": "1"}}
    cases = [
        (old, new),
        (web("account", {"serviceAccountName": "admin"}), web("account")),
        (web("mirror", {"serviceAccount": "a"}), web("mirror", {"serviceAccount": "b"})),
        *(
            (web() | {"kind": kind}, web(spec=on_delete) | {"kind": kind})
            for kind in ("StatefulSet", "DaemonSet")
        ),
        (service(**exposed, sessionAffinity="ClientIP"), service(port={"port": 81})),
        (service("pick", selector={"a": "1", "b": "2"}), service("pick", selector={"a": "1"})),
        (service("headless", clusterIP="None"), service("headless", **headless)),
        (service("name"), service("name", type="ExternalName", externalName="example.com")),
    ]
    for index, (before, after) in enumerate(cases):
        await applier.first_written_by(tool, before)
        if tool in TOOLS and index == 0:
            live = await applier.get(before)
            assert (await applier.settle(before))["spec"] == live["spec"]
        spec = (await applier.settle(after))["spec"]
        fresh = after | {"metadata": {"name": "fresh", "namespace": applier.namespace}}
        resource = (await applier.locate(after))[0]
        expected = await applier.client.create(resource, fresh, params={"dryRun": "All"})
        addresses = dict.fromkeys(("clusterIP", "clusterIPs", "internalTrafficPolicy"))
        assert spec | addresses == expected["spec"] | addresses


async def test_what_was_allocated_or_set_at_creation_stays(applier):
    before = await applier.settle(service(type="NodePort", port={"name": "a", "nodePort": 0}))
    after = await applier.settle(service(type="NodePort", port={"name": "b"}, clusterIP=""))
    assert after["spec"]["clusterIP"] == before["spec"]["clusterIP"]
    assert after["spec"]["ports"][0]["nodePort"] == before["spec"]["ports"][0]["nodePort"]

    job = manifest("Job", "job", "batch/v1", spec={"suspend": True, "selector": None})
    job["spec"]["template"] = {"spec": pod_of(web(pod={"restartPolicy": "Never"}))}
    before = await applier.settle(job)
    after = await applier.settle(job | {"spec": job["spec"] | {"parallelism": 2}})
    assert after["spec"]["selector"] == before["spec"]["selector"]


@EVERY_TOOL
async def test_a_key_that_leaves_string_data_leaves_the_secret(applier, tool):
    prepare_for(applier, tool)
    kept = manifest("Secret", "s", stringData={"keep": "1"})
    await applier.first_written_by(tool, kept | {"stringData": {"keep": "1", "revoked": "1"}})
    await applier.patch(kept, {"data": {"theirs": "MQ=="}})
    if tool == "helm4":
        await applier.first_written_by(tool, kept)
        assert await applier.drift(kept) == ["data.revoked"]
    assert (await applier.settle(kept))["data"].keys() == {"keep", "theirs"}


@BOTH_WAYS
async def test_a_chart_may_render_nulls_and_repeated_keys(applier, server_side):
    applier.act_as_chart()
    applier.configure(server_side_apply=server_side)
    blank = web("blank", {"volumes": None}, {"replicas": None}, env=None, args=["a", None])
    blank["metadata"]["labels"] = {"a": None}
    blank["spec"]["template"]["metadata"]["annotations"] = {"b": None}
    env = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    repeats = web("repeats", env=env, ports=[{"containerPort": 80}] * 2)
    secret = manifest("Secret", "s", data={"k": None})
    for obj in (blank, repeats, secret, web("pull", {"imagePullSecrets": [None]})):
        before = await applier.first_written_by("helm3", obj)
        assert (await applier.plan(obj), await applier.drift(obj)) == ([], [])
        after = await applier.settle(obj)
        assert (after.get("spec"), after.get("data")) == (before.get("spec"), before.get("data"))
        assert "helm" in {entry["manager"] for entry in after["metadata"]["managedFields"]}
    await applier.write(web("repeats", {"nodeSelector": {"a": "1", "b": "2"}}, env=env))
    narrower = web("repeats", {"nodeSelector": {"a": "1"}}, env=env)
    assert pod_of(await applier.settle(narrower))["nodeSelector"] == {"a": "1"}
    for each in ([*env, {"name": "B", "value": "3"}], env[:1]):
        main = pod_of(await applier.settle(web("repeats", env=each)))["containers"][0]
        assert (main["env"], main.get("ports")) == (each, None)
    assert await applier.write(web("new", env=env)) == {"created": 1}

    unknown = config_map("unknown", a="1") | {"colour": "red"}
    assert "(from all.yaml:1 at abc)" in (await refusal(applier.plan(unknown))).message
    assert "colour" in (await refusal(applier.write(unknown))).message
    await applier.settle(unknown, strict=False)
    assert (await applier.settle(unknown | {"data": {}}, strict=False)).get("data") is None


async def test_replace_removes_what_others_added(applier):
    applier.act_as_chart()
    await applier.settle(obj := config_map("c", a="1"), replace=True)
    await applier.patch(obj, {"data": {"b": "2"}})
    assert await applier.drift(obj, replace=True) == []
    assert [change.action for change in await applier.plan(obj, replace=True)] == ["Replace"]
    assert (await applier.settle(obj, replace=True))["data"] == {"a": "1"}


@BOTH_WAYS
async def test_a_placeholder_claims_nothing_and_an_empty_value_clears_ours(applier, server_side):
    applier.configure(server_side_apply=server_side)
    name = applier.namespace
    selectors = {"clusterRoleSelectors": [{"matchLabels": {"part-of": name}}]}
    role = manifest("ClusterRole", name, RBAC, aggregationRule=selectors, rules=[])
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    part = manifest("ClusterRole", f"{name}-part", RBAC, rules=rules)
    part["metadata"]["labels"] = {"part-of": name}
    await applier.write(role, part)
    await applier.patch(role, {"rules": rules}, "clusterrole-aggregation-controller")
    role["metadata"]["labels"] = {"later": "commit"}
    assert (await applier.settle(role, repair=True))["rules"] == rules

    def webhooks(bundle):
        hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
        hook["clientConfig"] = {"url": "https://127.0.0.1:1", "caBundle": bundle}
        return manifest("ValidatingWebhookConfiguration", name, ADMISSION, webhooks=[hook])

    def bundle_of(obj):
        return obj["webhooks"][0]["clientConfig"].get("caBundle")

    await applier.write(webhooks("b3Vycw=="))
    assert bundle_of(await applier.settle(webhooks(""))) is None
    await applier.patch(webhooks(""), {"webhooks": webhooks("Y2E=")["webhooks"]}, "cainjector")
    assert bundle_of(await applier.settle(webhooks("Cg=="), repair=True)) == "Y2E="

    await applier.write(config_map("c", ours="1", injected="", edited=""))
    empty = config_map("c", ours="", injected="", edited="")
    await applier.patch(empty, {"data": {"injected": "x"}}, "injector")
    await applier.patch(empty, {"data": {"edited": "x"}}, "kubectl-edit")
    assert (await applier.settle(empty))["data"] == {"ours": "", "injected": "x", "edited": ""}

    await applier.patch(part, {"rules": [rules[0] | {"verbs": ["*"]}]})
    assert not (await applier.settle(part | {"rules": []})).get("rules")


@BOTH_WAYS
async def test_git_wins_over_edits_and_keeps_a_restart(applier, server_side):
    applier.configure(server_side_apply=server_side)
    await applier.write(obj := web(spec={"replicas": 2}, livenessProbe={"httpGet": {"port": 80}}))
    restart = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "then"}}}
    await applier.patch(obj, {"spec": {"template": restart}}, "k9s")
    expected = (await applier.get(obj))["spec"]

    def main(**fields):
        return {"spec": {"template": {"spec": {"containers": [{"name": "main"} | fields]}}}}

    switched = {"httpGet": None, "exec": {"command": ["true"]}}
    for manager, patch, subresource in [
        ("kubectl", {"spec": {"replicas": 5}}, "scale"),
        ("k9s", {"spec": {"replicas": 6}}, "scale"),
        ("kubectl-edit", main(env=[{"name": "DEBUG"}], image="app:2"), ""),
        ("a-script", main(image="app:3", livenessProbe=switched), ""),
    ]:
        await applier.patch(obj, patch, manager, type="strategic-merge", subresource=subresource)
        assert await applier.drift(obj)
        assert (await applier.settle(obj))["spec"] == expected


async def test_a_program_that_applies_a_field_conflicts_until_it_is_overruled(applier):
    await applier.write(obj := config_map("c", a="1"))
    theirs = config_map("c", namespace=applier.namespace, a="2")
    await applier.client.apply((await applier.locate(obj))[0], theirs, manager="rival", force=True)
    error = await refusal(applier.write(obj))
    assert (error.reason, "rival" in error.message) == ("FieldConflict", True)
    assert (await applier.settle(obj, repair=True))["data"] == {"a": "1"}


@BOTH_WAYS
async def test_replicas_are_left_to_an_autoscaler(applier, server_side):
    applier.configure(server_side_apply=server_side)
    three = web(spec={"replicas": 3})
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "maxReplicas": 9}
    hpa = manifest("HorizontalPodAutoscaler", "web", "autoscaling/v2", spec=spec)

    async def scale(count, manager="kube-controller-manager"):
        await applier.patch(three, {"spec": {"replicas": count}}, manager, subresource="scale")

    async def replicas_after(obj, **settings):
        return (await applier.settle(obj, **settings))["spec"]["replicas"]

    await applier.write(three)
    await applier.write(web(), hpa)
    assert await replicas_after(web()) == 3
    await scale(7)
    assert await applier.drift(three) == []
    assert await replicas_after(web(spec={"replicas": 3}, image="app:2")) == 7
    assert await replicas_after(three, repair=True) == 7
    await scale(0, "kubectl")
    assert await replicas_after(three) == 3
    await scale(8)
    leaving = {ObjectId("autoscaling", hpa["kind"], applier.namespace, "web")}
    assert await replicas_after(three, leaving=leaving) == 3

    rules = [{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["*"]}]
    binding = {
        "roleRef": {"kind": "Role", "name": "r"},
        "subjects": [{"kind": "User", "name": "u"}],
    }
    await applier.create(manifest("Role", "r", RBAC, rules=rules))
    await applier.create(manifest("RoleBinding", "r", RBAC, **binding))
    applier.target = replace(applier.target, client=applier.client.view(user="u"))

    async def is_allowed():
        review = {"user": "u", "resourceAttributes": {"namespace": applier.namespace}}
        review["resourceAttributes"] |= {"group": "apps", "resource": "deployments", "verb": "get"}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        answer = await applier.client.request("POST", path, body={"spec": review})
        return answer["status"]["allowed"]

    await until(is_allowed)
    await scale(6)
    assert await replicas_after(three, repair=True) == 6
    await scale(5, "kubectl")
    assert await replicas_after(three) == 3


async def test_keda_may_scale_to_zero(applier):
    from_keda = manifest(
        "CustomResourceDefinition", "scaledobjects.keda.sh", "apiextensions.k8s.io/v1"
    )
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    from_keda["spec"] = {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    await applier.write(from_keda, obj := web(spec={"replicas": 2}))
    await until(lambda: applier.target.discovery.resource("keda.sh/v1alpha1", "ScaledObject"))
    await applier.patch(obj, {"spec": {"replicas": 0}}, "keda", subresource="scale")
    assert await applier.drift(obj) == ["spec.replicas"]
    spec = {"scaleTargetRef": {"name": "web"}}
    await applier.create(manifest("ScaledObject", "any", "keda.sh/v1alpha1", spec=spec))
    assert (await applier.settle(obj, repair=True))["spec"]["replicas"] == 0


async def test_an_ignored_field_follows_its_list_item(applier):
    def with_containers(*names):
        return deployment("web", pod={"containers": [{"name": n, "image": n} for n in names]})

    async def images(obj, rule):
        written = await applier.settle(obj, ignore=parse_rules([f"spec.template.spec.{rule}"]))
        return {each["name"]: each["image"] for each in pod_of(written)["containers"]}

    await applier.write(obj := with_containers("app"))
    containers = [{"name": "injected", "image": "injected"}, {"name": "app", "image": "newer"}]
    await applier.patch(obj, {"spec": {"template": {"spec": {"containers": containers}}}})
    expected = {"injected": "injected", "app": "newer"}
    assert await images(obj, "containers[0].image") == expected
    by_key = await images(with_containers("a", "app"), "containers[name=app].image")
    assert by_key == expected | {"a": "a"}
    by_index = await images(with_containers("b", "app"), "containers[0].image")
    assert by_index == {"injected": "injected", "b": "b", "app": "app"}


async def test_force_recreates_for_any_immutable_field(applier):
    name = applier.namespace
    priority = manifest("PriorityClass", name, "scheduling.k8s.io/v1", value=1)
    storage = manifest("StorageClass", name, "storage.k8s.io/v1", provisioner="a.b/c")
    exposed = await applier.settle(service(type="NodePort"))
    port, address = exposed["spec"]["ports"][0], exposed["spec"]["clusterIP"]
    await applier.write(priority, storage)
    balanced = {"type": "LoadBalancer", "port": port, "clusterIP": address}
    await applier.write(service(**balanced, loadBalancerClass="a.b/c"))
    for changed in (
        priority | {"value": 2},
        storage | {"parameters": {"a": "b"}},
        service(**balanced, loadBalancerClass="a.b/d"),
    ):
        assert "set spec.force" in (await refusal(applier.write(changed))).message
        assert [change.action for change in await applier.plan(changed, force=True)] == ["Replace"]
        assert await applier.write(changed, force=True) == {"recreated": 1}
    priority["metadata"]["annotations"] = {FLUX + "force": "enabled"}
    assert await applier.write(priority) == {"recreated": 1}


async def test_a_policy_neither_causes_a_deletion_nor_shows_a_secret(applier):
    name, values = applier.namespace, {"pin": "x7", "text": 'a "b"\n\x01c'}
    secret = manifest("Secret", "s", stringData=values)
    await applier.write(secret | {"stringData": {"pin": "z9"}})
    uid = await applier.uid(secret)
    quoted = "'is immutable: ' + oldObject.data.pin + ' x7 z9 ' + object.data.pin + ' end'"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}
    spec = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        },
        "validations": [{"expression": "false", "messageExpression": quoted}],
    }
    await applier.create(manifest("ValidatingAdmissionPolicy", name, ADMISSION, spec=spec))
    for suffix, action in (("a", "Deny"), ("b", "Warn")):
        bound = {"policyName": name, "validationActions": [action]}
        await applier.create(
            manifest("ValidatingAdmissionPolicyBinding", name + suffix, ADMISSION, spec=bound)
        )

    async def is_enforced():
        try:
            await applier.plan(secret)
        except TransientError:
            return True

    await until(is_enforced)
    message = (await refusal(applier.write(secret, force=True))).message
    assert "is immutable: [secret] [secret] [secret] [secret] end" in message
    for value in ("x7", "z9"):
        assert base64.b64encode(value.encode()).decode() not in message + str(applier.warnings)
    assert await applier.uid(secret) == uid


async def test_fluxs_write_policies(applier):
    ignored = config_map("ignored", {FLUX + "ssa": "Ignore"}, a="1")
    assert await applier.settle(ignored) is None

    for name, in_git, edit, expected in [
        ("once", {FLUX + "ssa": "IfNotPresent"}, {}, {"a": "2", "b": "2"}),
        ("merged", {FLUX + "ssa": "Merge"}, {}, {"a": "1", "b": "2"}),
        ("held", {}, {FLUX + "reconcile": "disabled"}, {"a": "2", "b": "2"}),
    ]:
        await applier.write(obj := config_map(name, in_git, a="1"))
        patch = {"metadata": {"annotations": edit}, "data": {"a": "2", "b": "2"}}
        await applier.patch(obj, patch, "kubectl-edit")
        assert (await applier.settle(obj))["data"] == expected
