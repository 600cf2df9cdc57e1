"""A first run on what someone else made waits for approval if it would undo their work."""

import json

import pytest

from sealane.api.view import Phase, View
from tests.support.manifests import Sets, config_map, crd, manifest
from tests.support.previews import actions, approve, fields
from tests.support.releases import WEB
from tests.support.world import git_source

APP = "chartrelease/app"


async def waiting_plan(world, key):
    plan = (await world.wait(key, lambda o: View(o).phase is Phase.AWAITING_APPROVAL))["status"][
        "plan"
    ]
    assert plan["guard"] == "TakeOver"
    return plan


@pytest.mark.long
async def test_an_adoption_waits_if_it_deletes_an_object_or_resets_a_value(world, releases):
    await releases.helm("install", "app", "chart", "--set=replicas=1,token=MARKER,colour=grey")
    await releases.start(releases.release(values={"replicas": 0, "token": "MARKER"}))
    assert actions(await waiting_plan(world, APP))["web"] == "Delete"

    await releases.edit(values={"replicas": 1, "token": None})
    plan = await waiting_plan(world, APP)
    assert not plan.get("destructive")
    assert [path for path in fields(plan, "app") if "values" in path] == ["values.token"]
    assert "MARKER" not in str(fields(plan, "app"))
    assert await releases.history() == ["deployed"]
    await approve(world, APP, plan)
    assert "token" not in await releases.values()

    # A rebuilt hub knows the release, so what the spec removes goes unasked.
    await releases.edit(deletionPolicy="ABANDON")
    await world.delete(APP)
    await world.gone(APP)
    await releases.create_all()
    assert (await releases.ready())["runCount"] == 1
    assert not await releases.get(WEB)


@pytest.mark.long
async def test_an_adoption_of_objects_waits_if_it_recreates_one(world, releases):
    sets, upsert = Sets(world), {"upsertExistingObjects": True}
    theirs = [config_map(name, v="theirs") | {"immutable": True} for name in ("one", "settings")]
    for obj in (*theirs, manifest("Secret", "clean")):
        await sets.create(obj)
    await sets.push(app=[config_map("one", v="ours")], clean=[manifest("Secret", "clean")])
    chart = releases.release(provider=upsert, sourceRef={"kind": "GitSource", "name": "charts"})
    await world.apply(git_source(releases.repo.url, "charts"), chart)
    await sets.start(sets.set(provider=upsert), sets.set("clean", provider=upsert))
    await sets.ready("clean")
    for key, obj in zip(("manifestset/app", APP), theirs, strict=True):
        plan = await waiting_plan(world, key)
        assert actions(plan)[obj["metadata"]["name"]] == "Replace"
        assert (await sets.get(obj))["data"] == {"v": "theirs"}
        await approve(world, key, plan)
        assert (await sets.get(obj))["data"] != {"v": "theirs"}


async def test_an_older_chart_does_not_take_a_field_out_of_a_shared_crd(world, releases):
    def with_fields(*names):
        made = crd(f"{world.namespace}.example.com")
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
        return made

    async def live_fields():
        [version] = (await releases.get(with_fields()))["spec"]["versions"]
        return "".join(version["schema"]["openAPIV3Schema"]["properties"])

    await releases.create(with_fields("a", "b"))
    await releases.push(files={"chart/crds/w.yaml": json.dumps(with_fields("a"))})
    await releases.start()
    await releases.ready()
    assert await live_fields() == "ab"
    await releases.push(files={"chart/crds/w.yaml": json.dumps(with_fields("a", "b", "c"))})
    await releases.ready()
    assert await live_fields() == "abc"
