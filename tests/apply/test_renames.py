"""An owner that is renamed, split or merged loses none of its objects."""

import json

import pytest

from sealane.clusters.ownership import OWNER
from tests.apply.test_handover import CLAIM, TEMPLATES, Owners
from tests.support.charts import chart_files
from tests.support.manifests import config_map, manifest
from tests.support.previews import approve
from tests.support.waiting import until
from tests.support.world import git_source

PLAIN = config_map("plain")
TEARDOWN = config_map(
    "teardown", {"argocd.argoproj.io/hook": "PreDelete", "helm.sh/hook": "pre-delete"}
)


@pytest.fixture
def owners(world):
    return Owners(world)


async def uids(owners, *objects):
    return [await until(lambda obj=obj: owners.uid(obj)) for obj in objects]


async def all_belong_to(owners, name, objects, before):
    for obj, uid in zip(objects, before, strict=True):
        await owners.owner_is(name, obj, uid)


@pytest.mark.long
async def test_a_parent_renames_splits_and_merges_its_sets(world, owners):
    objects = [CLAIM, PLAIN]
    await owners.push(parent=[owners.set("db")], db=[*objects, TEARDOWN], a=[CLAIM], b=[PLAIN])
    await owners.start(owners.set("parent"))
    before = await uids(owners, *objects)
    await owners.ready("parent")

    await owners.push(parent=[owners.set("database", path="db")])
    await world.gone("manifestset/db")
    await all_belong_to(owners, "database", objects, before)

    await owners.push(parent=[owners.set("a"), owners.set("b")])
    await world.gone("manifestset/database")
    for name, obj, uid in zip("ab", objects, before, strict=True):
        await owners.owner_is(name, obj, uid)

    await owners.push(parent=[owners.set("db", dependsOn=[{"name": "parent"}], approval="Always")])
    waiting = await world.wait("manifestset/db", lambda o: o["status"].get("plan", {}).get("id"))
    await approve(world, "manifestset/db", waiting["status"]["plan"])
    await all_belong_to(owners, "db", objects, before)
    assert not await owners.get(TEARDOWN)


@pytest.mark.long
async def test_a_deleted_set_waits_for_a_replacement_that_cannot_run_yet(world, owners):
    await owners.push(db=[PLAIN, TEARDOWN])
    await owners.start(owners.set("db"))
    await owners.ready("db")
    [uid], old = await uids(owners, PLAIN), "db"
    obstacles = {
        "suspended": ({"suspend": True}, {"suspend": False}),
        "unfetched": ({"sourceRef": {"kind": "GitSource", "name": "later"}}, None),
        "unrendered": ({"path": "mistyped"}, {"path": "db"}),
        "unapproved": ({"approval": "Always"}, None),
    }
    for name, (spec, fix) in obstacles.items():
        await world.apply(owners.set(name, **{"path": "db"} | spec))
        await world.delete(f"manifestset/{old}")
        await owners.fails(f"may have moved to ManifestSet/{name}", old, "Waiting")
        if fix:
            await world.edit(f"manifestset/{name}", **fix)
        elif name == "unfetched":
            await world.restart()
            await world.apply(git_source(owners.repo.url, "later"))
        else:
            waiting = await world.wait(f"manifestset/{name}", lambda o: o["status"].get("plan"))
            await approve(world, f"manifestset/{name}", waiting["status"]["plan"])
        await world.gone(f"manifestset/{old}")
        await owners.owner_is(old := name, PLAIN, uid)
    assert not await owners.get(TEARDOWN)


@pytest.mark.long
async def test_a_renamed_chart_keeps_its_release_or_at_least_its_objects(world, owners):
    objects, templates = [CLAIM, PLAIN], TEMPLATES | {"hook.yaml": json.dumps(TEARDOWN)}
    owners.repo.commit(chart_files(templates=templates, values={"objects": objects}, under="app"))

    def chart(name, release, **spec):
        made = owners.chart(name, chart="app", **spec)
        return made | {"spec": made["spec"] | {"name": release}}

    def record(release, number):
        return owners.get(manifest("Secret", f"sh.helm.release.v1.{release}.v{number}"))

    await owners.push(parent=[chart("one", "one")])
    await owners.start(owners.set("parent"))
    before = await uids(owners, *objects)
    await world.ready("chartrelease/one")

    await owners.push(parent=[chart("two", "one")])
    await world.gone("chartrelease/one")
    await all_belong_to(owners, "two", objects, before)
    assert (await record("one", 1))["metadata"]["labels"]["status"] == "superseded"

    await owners.push(parent=[chart("three", "other")])
    await world.gone("chartrelease/two")
    await all_belong_to(owners, "three", objects, before)
    assert not await record("one", 2)
    assert not await owners.get(TEARDOWN)

    # With no parent. The one that gets the release is deleted before it has run.
    await owners.ready("parent")
    await world.edit("manifestset/parent", suspend=True)
    await world.apply(chart("four", "other"))
    await world.in_state("chartrelease/four", "Failed", "belongs to ChartRelease")
    await world.edit("chartrelease/four", suspend=True)
    await world.delete("chartrelease/three")
    await world.gone("chartrelease/three")
    assert await uids(owners, *objects) == before
    assert (await owners.get(PLAIN))["metadata"]["annotations"][OWNER].endswith("/three")
    await world.delete("chartrelease/four")
    await world.edit("chartrelease/four", suspend=False)
    await world.gone("chartrelease/four")
    assert not await owners.get(PLAIN)
    assert await owners.get(TEARDOWN)


@pytest.mark.long
async def test_a_rename_under_a_gate_plans_no_deletion_of_what_is_handed_over(world, owners):
    await owners.push(db=[CLAIM, PLAIN])
    await owners.start(owners.set("db", approval="Destructive"))
    await owners.ready("db")
    before = await uids(owners, CLAIM, PLAIN)
    await world.apply(owners.set("database", path="db"))
    await owners.fails("belongs to ManifestSet", "database")
    await world.edit("manifestset/database", suspend=True)
    await world.delete("manifestset/db")
    await world.gone("manifestset/db")
    await world.edit("manifestset/database", suspend=False)
    await all_belong_to(owners, "database", [CLAIM, PLAIN], before)
