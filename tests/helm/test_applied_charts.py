"""What a chart gains from the applier: repairs, CRDs, tests and masked Secrets."""

import base64
import json

import pytest

from sealane.kube.resources import NAMESPACES
from tests.support.manifests import config_map, crd, manifest
from tests.support.previews import actions, approve, ask, drifted
from tests.support.releases import SETTINGS, job, optional
from tests.support.waiting import until

APP = "chartrelease/app"
LOGIN = manifest("Secret", "login")
RANDOM = """
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ randAlphaNum 20 | quote }}
  {{- if .Values.old }}
  old: revoked
  {{- end }}
"""


async def test_a_repair_renders_nothing_and_runs_no_hook(world, releases):
    hook = config_map("hook", {"helm.sh/hook": "pre-install,pre-upgrade,pre-rollback"})
    claim = manifest("PersistentVolumeClaim", "data", spec={"accessModes": ["ReadWriteOnce"]})
    claim["spec"]["resources"] = {"requests": {"storage": "1Mi"}}
    templates = {"claim.yaml": optional(claim), "extra.yaml": optional(config_map("extra"))}
    await releases.push(templates=templates | {"login.yaml": RANDOM, "hook.yaml": json.dumps(hook)})
    await releases.start()
    await releases.ready()
    password = (await releases.get(LOGIN))["data"]
    await releases.delete(hook)

    async def repaired():
        data = [(await releases.get(each) or {}).get("data") for each in (SETTINGS, LOGIN)]
        return data == [{"colour": "grey"}, password]

    await world.restart()
    await releases.patch(SETTINGS, {"data": {"colour": "by hand"}}, "kubectl-edit")
    await releases.delete(LOGIN)
    await until(repaired)
    await drifted(world, APP, "False")
    assert await releases.history() == ["deployed"]

    await releases.edit(suspend=True)
    await releases.helm("upgrade", "app", "chart", "--no-hooks", "--set=colour=red,extras=true")
    await releases.edit(suspend=None)
    await world.wait(APP, lambda obj: obj["status"]["revision"] == 3)
    assert await repaired()
    assert await releases.history() == ["superseded", "superseded", "deployed"]
    assert not await releases.get(hook)
    assert not await releases.get(config_map("extra"))
    assert "deletionTimestamp" not in (await releases.get(claim))["metadata"]


async def test_an_adopted_secret_loses_a_key_and_a_refused_one_is_never_quoted(world, releases):
    await releases.push(templates={"login.yaml": RANDOM})
    await releases.helm("install", "app", "chart", "--set=old=true")
    await releases.start(releases.release(values={"old": False}))
    await releases.ready()
    assert list((await releases.get(LOGIN))["data"]) == ["password"]

    encoded = base64.b64encode(b"MARKER-key").decode()
    for data in ({"cert": "MARKER not base64", "key": encoded}, {"not a key": encoded}):
        await releases.push(templates={"login.yaml": json.dumps(LOGIN | {"data": data})})
        await releases.fails(releases.commit)
    for value, saying in (("*MARKER", "unknown anchor"), ("!!int MARKER", "cannot decode")):
        await releases.push(templates={"login.yaml": f"{RANDOM}  unquoted: {value}\n"})
        await releases.fails(saying)
    shown = str([each.get("status") for each in world.seen]) + str(await world.events())
    assert "MARKER" not in shown and encoded not in shown


async def test_crds_are_planned_created_upgraded_and_never_deleted(world, releases):
    group = f"{world.namespace}.example.com"
    widget = manifest("Widget", "w", f"{group}/v1", spec={"found": "FOUND"})
    lookup = '{{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data.text }}'
    template = f'{{{{ if .Capabilities.APIVersions.Has "{group}/v1/Widget" }}}}\n'
    template += json.dumps(widget, indent=1).replace("FOUND", lookup) + "\n{{ end }}"

    async def push(*versions):
        files = {"chart/crds/widgets.yaml": json.dumps(crd(group, versions))}
        await releases.push(templates={"widget.yaml": template}, files=files)

    async def versions():
        return [each["name"] for each in (await releases.get(crd(group)))["spec"]["versions"]]

    await push("v1")
    await world.config_map("given", text="planned")
    await releases.start(releases.release(approval="Always"))
    plan = await ask(world, APP)
    assert actions(plan) == dict.fromkeys((f"widgets.{group}", "w", "settings"), "Create")
    await world.config_map("given", text="later")
    await approve(world, APP, plan)
    assert (await releases.get(widget))["spec"] == {"found": "planned"}

    await releases.edit(approval=None, crds="Create")
    await push("v1", "v2")
    await releases.ready()
    assert await versions() == ["v1"]
    await releases.edit(crds=None)
    await releases.ready()
    assert await versions() == ["v1", "v2"]
    await world.delete(APP)
    await world.gone(APP)
    assert await versions() == ["v1", "v2"]
    assert not await releases.get(widget)


async def test_a_crd_that_moves_from_templates_to_crds_stays(world, releases):
    definition = crd(f"{world.namespace}.example.com")
    await releases.push(templates={"crd.yaml": json.dumps(definition)})
    await releases.start(releases.release(crds="Skip"))
    await releases.ready()
    files = {"chart/crds/widgets.yaml": json.dumps(definition)}
    await releases.push(templates={"crd.yaml": ""}, files=files)
    await releases.ready()
    await world.delete(APP)
    await world.gone(APP)
    assert "deletionTimestamp" not in (await releases.get(definition))["metadata"]


async def test_a_failed_test_fails_the_upgrade_and_records_go_to_the_storage_namespace(
    world, releases
):
    space = f"{world.namespace}-app"
    await world.client.create(NAMESPACES, {"metadata": {"name": space}})
    await releases.push(templates={"test.yaml": json.dumps(job("check", {"helm.sh/hook": "test"}))})
    spec = {"namespace": space, "storageNamespace": world.namespace, "atomic": True}
    await releases.start(releases.release(**spec))
    await releases.ready()
    assert await releases.history() == ["deployed"]

    await releases.edit(test=True, values={"colour": "red"})
    releases.namespace = space
    await releases.finish_job("check", "Failed")
    await releases.fails("it was rolled back to revision 1")
    await releases.edit(suspend=True)
    assert await releases.values() == {"colour": "grey"}
    assert not await releases.get(manifest("Secret", "sh.helm.release.v1.app.v1"))


@pytest.mark.long
async def test_an_unknown_field_passes_only_in_a_release_that_was_client_side(world, releases):
    misplaced = config_map("{{ .Release.Name }}") | {"unknown": 1}
    await releases.push(templates={"settings.yaml": json.dumps(misplaced)})
    await releases.helm("install", "app", "chart", "--server-side=false")
    await releases.start(releases.release(), releases.release("new"))
    await releases.ready()
    await releases.fails("unknown", "new")
    await releases.edit(values={"colour": "red"})
    await releases.ready()
    await drifted(world, APP, "False")
