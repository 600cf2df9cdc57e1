"""Plans and drift checks of a ManifestSet, with server defaults and other field managers."""

import json

import pytest

from tests.support.manifests import config_map, crd, deployment, manifest
from tests.support.previews import actions, approve, ask, drifted, fields
from tests.support.waiting import until

APP = "manifestset/app"


def service(**spec):
    return manifest("Service", "front", spec={"ports": [{"port": 80}], **spec})


def secret(password):
    return manifest("Secret", "login", stringData={"password": password})


@pytest.mark.parametrize("server_side", [True, False])
async def test_a_plan_shows_what_the_run_then_does(world, sets, server_side):
    kept = config_map("kept", {"sealane.dev/prune": "disabled"})
    same = config_map("same", {"sealane.dev/approve": "one"})
    await sets.push(
        app=[deployment("web"), service(), secret("old"), config_map("old"), kept, same]
    )
    await sets.start(sets.set(force=True, provider={"enableServerSideApply": server_side}))
    await sets.ready()
    assert actions(await ask(world, APP)) == {}

    await world.edit(APP, approval="Always")
    group, home = f"{world.namespace}.example.com", f"{world.namespace}-new"
    await sets.push(
        app=[
            *(deployment("web", label="other"), service(type="NodePort"), secret("new")),
            *(config_map("same", {"sealane.dev/approve": "two"}), manifest("Namespace", home)),
            *(crd(group), manifest("Widget", "w", f"{group}/v1", namespace=home)),
        ]
    )
    plan = await ask(world, APP)
    assert actions(plan) == {
        "web": "Replace",
        "front": "Update",
        "login": "Update",
        "old": "Delete",
        **dict.fromkeys((home, f"widgets.{group}", "w"), "Create"),
    }
    assert fields(plan, "front")["spec.ports[0].nodePort"]["after"] == "[unknown]"
    assert list(fields(plan, "login").values()) == [
        {"path": "data.password", "before": "[secret]", "after": "[secret]"}
    ]
    assert (await ask(world, APP))["id"] == plan["id"]
    assert await sets.get(config_map("old"))
    await approve(world, APP, plan)
    assert actions(await ask(world, APP)) == {}


async def test_a_plan_shows_the_fields_of_kubectl_that_a_run_removes(world, sets):
    web = deployment("web")
    await sets.create(deployment("web", minReadySeconds=5), manager="kubectl-create")
    await sets.patch(web, {"metadata": {"labels": {"theirs": "stays"}}})
    await sets.push(app=[web])
    await sets.start(sets.set(approval="Always", provider={"upsertExistingObjects": True}))
    plan = await ask(world, APP)
    assert [path for path in fields(plan, "web") if "sealane.dev" not in path] == [
        "spec.minReadySeconds"
    ]
    await approve(world, APP, plan)
    assert "minReadySeconds" not in (await sets.get(web))["spec"]


async def test_the_finalizer_of_an_applied_set_is_no_change(world, sets):
    await sets.push(app=[sets.set("inner")], inner=[config_map("a")])
    await sets.start()
    await sets.ready("inner")
    assert actions(await ask(world, APP)) == {}


async def test_only_what_the_set_says_counts_as_drift(world, sets):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example/app"}]}
    spec = {"ttlSecondsAfterFinished": 10**9, "template": {"spec": pod}}
    job = manifest("Job", "once", "batch/v1", spec=spec)
    web, settings = deployment("web", replicas=1), config_map("settings", a="1")
    await sets.push(app=[job, web, settings])
    await sets.start(sets.set(drift={"repair": False}, ignore=["spec.replicas"]))
    await drifted(world, APP, "False")

    conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    times = dict.fromkeys(("startTime", "completionTime"), "2020-01-01T00:00:00Z")
    await sets.patch(job, {"status": {"conditions": conditions, **times}}, subresource="status")
    await sets.delete(job)
    await sets.patch(web, {"metadata": {"labels": {"theirs": "x"}}, "spec": {"replicas": 3}})
    image = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other"}]
    await sets.patch(web, image, manager="rival", type="json")
    await sets.delete(settings)
    await sets.create(config_map("settings", a="2"))
    report = await drifted(world, APP, count=2)
    assert actions(report) == {"web": "Update", "settings": "Update"}
    assert [(path, each["manager"]) for path, each in fields(report, "web").items()] == [
        ("spec.template.spec.containers[0].image", "rival")
    ]

    await world.edit(APP, drift={"repair": True})
    await drifted(world, APP, "False")
    live = await sets.get(web)
    assert live["spec"]["replicas"] == 3
    assert "example/app" in json.dumps(live["spec"])
    assert (await sets.get(settings))["data"] == {"a": "1"}


async def test_rendered_files_are_planned_and_repaired(world, sets):
    out = world.dir / "out"
    await sets.push(app=[config_map("a", v="1"), config_map("b")])
    provider = {"renderYamlToDirectory": str(out)}
    await sets.start(sets.set(provider=provider, drift={"interval": "1h", "repair": True}))
    await drifted(world, APP, "False")
    file = next(out.rglob("*-a.yaml"))
    file.unlink()
    await world.skip(3601)
    await until(file.exists)

    await world.edit(APP, approval="Destructive")
    await sets.push(app=[config_map("a", v="2")])
    assert actions(await ask(world, APP)) == {"a": "Update", "b": "Delete"}
    await world.delete(APP)
    obj = await world.wait(APP, lambda o: o["status"].get("plan", {}).get("action") == "Destroy")
    assert actions(obj["status"]["plan"]) == {"a": "Delete", "b": "Delete"}
