"""How a ManifestSet writes objects."""

import base64
import subprocess

import pytest

from sealane.kube import yaml
from sealane.tools.toolbox import Toolbox
from tests.support.manifests import config_map, crd, deployment, manifest
from tests.support.rendering import AgeKey
from tests.support.waiting import until
from tests.support.world import condition

BOTH_WAYS = pytest.mark.parametrize(
    "server_side", [True, False], ids=["server-side", "client-side"]
)


def secret(name, **values):
    return manifest("Secret", name, stringData=values)


async def test_applies_in_order_and_a_commit_to_one_app_writes_to_that_app_alone(world, sets):
    group, space = f"{world.namespace}.example.com", f"{world.namespace}-own"
    widget = manifest("Widget", "w", f"{group}/v1", namespace=space, size=1)
    base = [widget, crd(group, ("v1", "v2")), manifest("Namespace", space)]
    await sets.push(app=base, other=[config_map("other", a="1")])
    await sets.start(sets.set(), sets.set("other"))
    assert condition(await sets.ready())["message"].endswith("3 created")
    await sets.ready("other")
    uid, other = await sets.uid(widget), await sets.get(config_map("other"))
    assert other["metadata"]["annotations"] == {
        "sealane.dev/owner": f"default/ManifestSet/{world.namespace}/other"
    }

    await sets.push(app=[widget | {"apiVersion": f"{group}/v2", "size": 2}, *base[1:]])
    await sets.ready()
    assert (await sets.ready("other"))["status"]["runCount"] == 1
    assert await sets.get(config_map("other")) == other
    assert ((await sets.get(widget))["size"], await sets.uid(widget)) == (2, uid)

    before = await world.get("manifestset/app")
    await world.restart()
    await world.skip(600)
    assert await world.get("manifestset/app") == before


async def test_a_bad_revision_changes_nothing(world, sets):
    await sets.push(app=[config_map("a", v="1"), config_map("b")])
    await sets.start()
    await sets.ready()
    changed = yaml.dump(config_map("a", v="2"))
    cases = {
        changed + "---\nkind: [": "app/all.yaml",
        changed + "---\n" + changed: "is also at app/all.yaml:1",
        "# nothing\n": "set spec.allowEmpty",
        changed + "---\n" + yaml.dump(secret("s", port=80)): "stringData takes strings",
    }
    for text, cause in cases.items():
        await sets.push(app=text)
        await sets.fails(cause, state="Stalled")
    await sets.push(app=[config_map("a", v="2"), manifest("Gadget", "g", "example.com/v1")])
    await sets.fails("the cluster has no kind Gadget")
    assert (await sets.get(config_map("a")))["data"] == {"v": "1"}
    assert await sets.get(config_map("b"))

    await sets.push(app="")
    await world.edit("manifestset/app", allowEmpty=True)
    assert "inventory" not in (await sets.ready())["status"]
    assert not await sets.get(config_map("a"))


@BOTH_WAYS
async def test_what_leaves_the_manifest_leaves_the_object(world, sets, server_side):
    mark = {"sealane.dev/owner": f"default/ManifestSet/{world.namespace}/app"}
    ours = config_map("by-hand", mark, keep="1", drop="1")
    kubectl = [
        await Toolbox().path("kubectl"),
        f"--kubeconfig={world.kubeconfig}",
        f"--cache-dir={world.dir}",
    ]
    command = [*kubectl, "apply", "-n", world.namespace, "-f", "-"]
    subprocess.run(command, input=yaml.dump(ours), text=True, check=True, capture_output=True)
    await sets.patch(ours, {"data": {"theirs": "1"}})
    env = [{"name": "KEEP", "value": "1"}, {"name": "DROP", "value": "1"}]

    def web(env, **spec):
        return deployment(
            "web", pod={"containers": [{"name": "main", "image": "x", "env": env}]}, **spec
        )

    await sets.push(
        app=[config_map("by-hand", keep="1"), secret("s", keep="1", drop="1"), web(env)]
    )
    provider = {"enableServerSideApply": server_side}
    await sets.start(sets.set(provider=provider))
    await sets.ready()
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "y"}]}}}}
    await sets.patch(web(env), sidecar, type="strategic-merge")

    await sets.push(app=[config_map("by-hand", keep="1"), secret("s", keep="1"), web(env[:1])])
    await sets.ready()
    assert (await sets.get(ours))["data"] == {"keep": "1", "theirs": "1"}
    assert (await sets.get(secret("s")))["data"].keys() == {"keep"}
    containers = (await sets.get(web(env)))["spec"]["template"]["spec"]["containers"]
    assert {c["name"]: c.get("env") for c in containers} == {"main": env[:1], "sidecar": None}
    managers = {
        (m["manager"], m["operation"]) for m in (await sets.get(ours))["metadata"]["managedFields"]
    }
    assert ("sealane", "Apply" if server_side else "Update") in managers


async def test_a_conflicting_manager_is_named_ignored_or_overruled(world, sets):
    await sets.push(app=[deployment("web", replicas=2)])
    await sets.start(sets.set(drift={"repair": False}))  # A repair would race with the commit.
    await sets.ready()
    await sets.patch(
        deployment("web"), {"spec": {"replicas": 7}}, "autoscaler", subresource="scale"
    )
    await sets.push(app=[deployment("web", replicas=2, minReadySeconds=5)])
    message = condition(await sets.fails("autoscaler"))["message"]
    assert ".spec.replicas" in message
    assert "spec.ignore" in message

    await world.edit("manifestset/app", ignore=["Deployment/web:spec.replicas"])
    await sets.ready()
    spec = (await sets.get(deployment("web")))["spec"]
    assert (spec["replicas"], spec["minReadySeconds"]) == (7, 5)

    await world.edit("manifestset/app", ignore=None, provider={"enablePatchForce": True})
    await sets.ready()
    assert (await sets.get(deployment("web")))["spec"]["replicas"] == 2

    await sets.patch(
        deployment("web"), {"spec": {"replicas": 7}}, "autoscaler", subresource="scale"
    )
    await sets.push(
        app=[deployment("web", replicas=2, annotations={"pulumi.com/patchForce": "false"})]
    )
    await sets.fails("autoscaler")


async def test_force_recreates_only_for_a_real_immutable_field(world, sets):
    def claim(mode, annotations=None):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        return manifest("PersistentVolumeClaim", "data", annotations=annotations, spec=spec)

    volume = claim("ReadWriteOnce")
    await sets.push(app=[deployment("web"), volume])
    await sets.start()
    await sets.ready()
    uid, volume_uid = await sets.uid(deployment("web")), await sets.uid(volume)
    await sets.push(app=[deployment("web", label="tier"), volume])
    await sets.fails("set spec.force")

    await sets.push(app=[deployment("web", replicas=-1), volume])
    await world.edit("manifestset/app", force=True)
    await sets.fails("spec.replicas")
    await sets.push(app=[deployment("web", label="tier", replicas=-1), volume])
    await sets.fails("its replacement is refused")
    assert await sets.uid(deployment("web")) == uid

    await sets.push(app=[deployment("web", label="tier"), volume])
    assert condition(await sets.ready())["message"].endswith("1 recreated")
    assert await sets.uid(deployment("web")) not in (uid, None)

    await sets.push(app=[claim("ReadWriteMany")])
    await sets.fails("sealane.dev/force")
    assert await sets.uid(volume) == volume_uid
    await sets.patch(volume, {"metadata": {"finalizers": None}})
    await sets.push(app=[claim("ReadWriteMany", {"sealane.dev/force": "true"})])
    await sets.ready()
    assert await sets.uid(volume) not in (volume_uid, None)


async def test_fixed_config_is_recreated_and_restarts_only_its_users(world, sets):
    uses = {"volumes": [{"name": "v", "configMap": {"name": "settings"}}]}
    workloads = [deployment("user", pod=uses), deployment("bystander")]
    await sets.push(app=[config_map("settings", v="1"), secret("s", v="1"), *workloads])
    await sets.start(sets.set(provider={"enableConfigMapMutable": False}))
    await sets.ready()
    uids = [await sets.uid(each) for each in (config_map("settings"), secret("s"))]
    await sets.push(app=[config_map("settings", v="2"), secret("s", v="2"), *workloads])
    await sets.ready()
    assert await sets.uid(config_map("settings")) != uids[0]
    assert await sets.uid(secret("s")) == uids[1]
    templates = [(await sets.get(each))["metadata"]["generation"] for each in workloads]
    assert templates == [2, 1]


async def test_annotations_order_name_and_warn(world, sets):
    first = config_map("first", {"pulumi.com/waitFor": "jsonpath={.data.go}=yes"}, v="1")
    after = {"config.kubernetes.io/depends-on": f"/namespaces/{world.namespace}/ConfigMap/first"}
    second = config_map(
        "second",
        after | {"pulumi.com/patchFieldManager": "team", "helm.sh/hook": "pre-install"},
        v="1",
    )
    endpoints = manifest("Endpoints", "old-api")
    await sets.push(app=[second, first, endpoints])
    await sets.start()
    await until(lambda: sets.get(first))
    assert not await sets.get(second)
    await sets.patch(first, {"data": {"go": "yes"}})
    warnings = condition(await sets.ready(), "Warnings")["message"]
    assert "Helm hook" in warnings
    assert "v1 Endpoints is deprecated" in warnings
    assert [m["manager"] for m in (await sets.get(second))["metadata"]["managedFields"]] == ["team"]

    quiet = {"suppressHelmHookWarnings": True, "suppressDeprecationWarnings": True}
    await world.edit("manifestset/app", provider=quiet)
    await world.request("manifestset/app")
    await world.settle()
    assert not condition(await sets.ready(), "Warnings")


async def test_generate_name_needs_client_side_apply_and_leaks_nothing(world, sets):
    def generated(value):
        return config_map("", v=value) | {"metadata": {"generateName": "made-"}}

    await sets.push(app=[generated("1")])
    await sets.start()
    await sets.fails("enableServerSideApply", state="Stalled")
    await world.edit("manifestset/app", provider={"enableServerSideApply": False})
    [old] = (await sets.ready())["status"]["inventory"][0]["names"]
    await sets.push(app=[generated("2")])
    [new] = (await sets.ready())["status"]["inventory"][0]["names"]
    assert new.startswith("made-")
    assert (await sets.get(config_map(new)))["data"] == {"v": "2"}
    assert not await sets.get(config_map(old))


async def test_a_refused_secret_is_not_quoted(world, sets):
    await world.secret("variables", NAME="MARKER value")
    encoded = base64.b64encode(b"MARKER too").decode()
    objects = [
        manifest("Secret", "s", data={"bad key": encoded}),
        deployment("web", label="x", pod={"hostname": "${NAME}"}),
    ]
    await sets.push(app=objects[:1])
    await sets.start(sets.set(substituteFrom=[{"kind": "Secret", "name": "variables"}]))
    await sets.fails("bad key")
    await sets.push(app=objects[1:])
    await sets.fails("[secret]")
    shown = str([obj.get("status") for obj in world.seen]) + str(await world.events())
    assert "MARKER" not in shown
    assert encoded not in shown


async def test_render_mode_writes_files_and_no_objects(world, sets):
    out, group = world.dir / "out", f"{world.namespace}.example.com"
    twins = [config_map("c", namespace="a-b"), config_map("b-c", namespace="a")]
    role = manifest("ClusterRole", "system:x", "rbac.authorization.k8s.io/v1")
    await sets.push(app=[deployment("web"), crd(group), *twins, role])
    await sets.start(sets.set(provider={"renderYamlToDirectory": str(out), "namespace": "shop"}))
    await sets.ready()
    web = out / "1-manifest/apps_v1-deployment-shop-web.yaml"
    assert yaml.load(web.read_text())["metadata"]["namespace"] == "shop"
    assert [len(list((out / folder).iterdir())) for folder in ("0-crd", "1-manifest")] == [1, 4]
    assert not await sets.get(crd(group))

    (out / "1-manifest/theirs.yaml").write_text(yaml.dump(config_map("theirs")))
    inode = web.stat().st_ino
    await sets.push(app=[deployment("web")])
    await sets.ready()
    assert (set(out.glob("*/*")), web.stat().st_ino) == (
        {web, out / "1-manifest/theirs.yaml"},
        inode,
    )
    await world.edit("manifestset/app", provider={"alwaysRender": True})
    await world.request("manifestset/app")
    await world.settle()
    assert condition(await sets.ready())["message"].endswith("1 written")
    await world.delete("manifestset/app")
    await world.gone("manifestset/app")
    assert [file.name for file in out.glob("*/*")] == ["theirs.yaml"]


async def test_turning_render_mode_on_deletes_nothing_from_the_cluster(world, sets):
    await sets.push(app=[config_map("a")])
    await sets.start()
    await sets.ready()
    await world.edit("manifestset/app", provider={"renderYamlToDirectory": str(world.dir / "out")})
    assert "the objects on the cluster" in condition(await sets.ready(), "LeftBehind")["message"]
    assert await sets.get(config_map("a"))


async def test_an_encrypted_secret_is_decrypted_and_variables_are_watched(world, sets):
    key = AgeKey(1)
    encrypted = await key.encrypt(yaml.dump(secret("s", word="hunter2")), only="^stringData$")
    await sets.push(app=f"{encrypted}---\n{yaml.dump(config_map('c', size='${SIZE}'))}")
    await world.config_map("variables", SIZE="1")
    await world.secret("age", **{"identity.agekey": key.secret})
    await sets.start(sets.set(substituteFrom=[{"kind": "ConfigMap", "name": "variables"}]))
    await sets.fails("spec.decryption", state="Stalled")
    assert not await sets.get(secret("s"))

    await world.edit("manifestset/app", decryption={"secretRef": {"name": "age"}})
    await sets.ready()
    assert base64.b64decode((await sets.get(secret("s")))["data"]["word"]) == b"hunter2"
    await world.config_map("variables", SIZE="2")
    await world.wait("manifestset/app", lambda s: len(s["status"]["history"]) == 2)
    assert (await sets.get(config_map("c")))["data"] == {"size": "2"}
