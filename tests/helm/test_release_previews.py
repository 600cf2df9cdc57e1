"""Plans and drift checks of a release, with hooks, random values and keep policies."""

import json

import pytest

from sealane.kube.resources import SECRETS
from tests.support.manifests import config_map, crd, manifest
from tests.support.previews import actions, approve, ask, drifted, fields
from tests.support.releases import SETTINGS, WEB, optional

APP = "chartrelease/app"
RANDOM = """
apiVersion: v1
kind: Secret
metadata:
  name: login
  annotations: {made: "{{ now | unixEpoch }}-{{ randAlpha 8 }}"}
stringData: {password: {{ randAlphaNum 12 | quote }}}
"""
HOOK = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook-{{ randAlpha 8 | lower }}
  annotations: {helm.sh/hook: pre-upgrade}
"""


async def test_a_plan_of_a_chart_with_hooks_and_random_values_is_what_is_applied(world, releases):
    kept = config_map("kept", {"helm.sh/resource-policy": "keep"})
    templates = {"kept.yaml": optional(kept), "old.yaml": optional(config_map("old"))}
    templates |= {"login.yaml": RANDOM, "hook.yaml": HOOK}
    await releases.push(templates=templates)
    await releases.start(releases.release(values={"extras": True, "replicas": 1}))
    await releases.ready()

    await releases.edit(values={"extras": None}, approval="Destructive", recreatePods=True)
    plan = await ask(world, APP)
    [hook] = (name for name in actions(plan) if name.startswith("hook-"))
    updated = dict.fromkeys(("settings", "login", "web", hook), "Update")
    assert actions(plan) == {"old": "Delete", **updated}
    login = fields(plan, "login")
    assert login["data.password"]["before"] == login["data.password"]["after"] == "[secret]"
    assert await releases.history() == ["deployed"]

    # Neither a restart nor a commit that holds only the approval renders it anew.
    await world.restart()
    await releases.push(templates=templates, files={"chart/approved.txt": plan["id"]})
    assert (await ask(world, APP))["id"] == plan["id"]
    await approve(world, APP, plan)
    made = (await releases.get(manifest("Secret", "login")))["metadata"]["annotations"]["made"]
    assert json.dumps(made) == login["metadata.annotations.made"]["after"]
    assert await releases.get(config_map(hook))
    secrets = await world.client.list(SECRETS, world.namespace)
    assert "sealane.dev/planned-release" not in [each["type"] for each in secrets]
    assert not await releases.get(config_map("old"))
    assert await releases.get(kept)

    await world.delete(APP)
    plan = (await world.wait(APP, lambda o: o["status"].get("plan")))["status"]["plan"]
    assert actions(plan) == dict.fromkeys(("settings", "login", "web"), "Delete")


async def test_a_plan_is_empty_only_if_the_release_would_stay_as_it_is(world, releases):
    await releases.start()
    await releases.ready()
    assert actions(await ask(world, APP)) == {}

    await releases.edit(approval="Always")
    await releases.push(templates={"_unused.tpl": "{{/* nothing */}}"})
    assert list(fields(await ask(world, APP), "app")) == ["chart.files"]

    labels = {"metadata": {"labels": {"status": "pending-upgrade"}}}
    await releases.patch(manifest("Secret", "sh.helm.release.v1.app.v1"), labels)
    await world.skip(3600)
    await releases.edit(values={"colour": "red"})
    assert actions(await ask(world, APP))["settings"] == "Update"


@pytest.mark.parametrize("server_side", [True, False])
@pytest.mark.long
async def test_a_repair_restores_every_kind_of_object(world, releases, server_side):
    group = f"{world.namespace}.example.com"
    widget = manifest("Widget", "w", f"{group}/v1", spec={"size": 1})
    files = {"chart/crds/widgets.yaml": json.dumps(crd(group))}
    await releases.push(templates={"widget.yaml": json.dumps(widget)}, files=files)
    spec = {"provider": {"enableServerSideApply": server_side}, "drift": {"repair": False}}
    await releases.start(releases.release(values={"replicas": 1}, approval="Always", **spec))
    plan = await ask(world, APP)
    assert actions(plan) == dict.fromkeys((f"widgets.{group}", "w", "settings", "web"), "Create")
    await approve(world, APP, plan)
    await drifted(world, APP, "False")

    await releases.patch(WEB, {"metadata": {"labels": {"theirs": "x"}}, "spec": {"replicas": 3}})
    await releases.patch(widget, {"spec": {"size": 2}})
    await releases.delete(SETTINGS)
    report = await drifted(world, APP, count=3)
    assert list(fields(report, "web").values()) == [
        {"path": "spec.replicas", "before": "3", "after": "1", "manager": "someone"}
    ]

    await releases.edit(drift={"repair": True})
    plan = await ask(world, APP)
    assert actions(plan) == {"web": "Update", "w": "Update", "settings": "Create"}
    await approve(world, APP, plan)
    await drifted(world, APP, "False")
    assert (await releases.get(WEB))["spec"]["replicas"] == 1
    assert (await releases.get(widget))["spec"] == {"size": 1}
    assert await releases.get(SETTINGS)


async def test_random_values_in_rendered_files_are_not_drift(world, releases):
    out = world.dir / "out"
    await releases.push(templates={"login.yaml": RANDOM})
    provider = {"renderYamlToDirectory": str(out)}
    await releases.start(
        releases.release(provider=provider, drift={"interval": "1h", "repair": False})
    )
    await drifted(world, APP, "False")
    next(out.rglob("*-settings.yaml")).unlink()
    await world.skip(3601)
    assert actions(await drifted(world, APP)) == {"settings": "Create"}


async def test_the_plan_of_an_uninstall_keeps_what_helm_keeps(world, releases):
    kept = config_map("kept", {"helm.sh/resource-policy": "Keep"})
    await releases.push(templates={"kept.yaml": json.dumps(kept)})
    await releases.start()
    await releases.ready()
    await releases.edit(approval="Destructive")
    await world.delete(APP)
    waiting = await world.wait(APP, lambda obj: obj["status"].get("plan", {}).get("waiting"))
    plan = waiting["status"]["plan"]
    assert actions(plan) == {"settings": "Delete"}
    await world.patch(APP, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})
    await world.gone(APP)
    assert await releases.get(kept)
