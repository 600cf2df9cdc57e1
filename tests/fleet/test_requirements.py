"""A rollout waits only for those changes of a dependency that its revision contains."""

import pytest

from tests.support.fleet import release, stage
from tests.support.git import Repo
from tests.support.people import run, trail
from tests.support.world import git_source

API = release("api", dependsOn=[{"name": "db"}])


async def begin(world, fleet, db):
    """Both releases are in production at A. Return that commit."""
    await fleet.push("A", "db")
    await fleet.push("A", "api")
    await fleet.begin([stage("canary"), stage("prod")], db, API)
    await fleet.reaches(1, "COMPLETED", "api")
    stages = [stage("canary", soakDuration="24h"), stage("prod")]
    await world.edit("rolloutsequence/main", stages=stages)
    return (await world.get("rollout/api-1"))["spec"]["frozen"]["revision"].rpartition(":")[2]


async def hotfix(world, fleet, name, base, **versions):
    """Start a rollout from a new branch. Return the rollout of `db` that it needs."""
    repo = fleet.repo
    repo.git("checkout", "-q", "-b", name, base)
    for folder, version in versions.items():
        text = repo.git("show", f"{base}:{folder}/all.yaml")
        commit = repo.commit({f"{folder}/all.yaml": text.replace('"A"', f'"{version}"')})
    repo.git("checkout", "-q", "main")
    await fleet.ask(name, "api", revision=commit, skipSoak=True, supersede=True)
    rollout = await world.wait(f"rollout/{name}", lambda o: o["spec"].get("frozen"))
    return rollout["spec"]["frozen"]["requires"]["db"]


@pytest.mark.long
async def test_a_fix_from_production_does_not_wait_but_a_cherry_pick_does(world, fleet):
    base = await begin(world, fleet, release("db"))
    await fleet.push("B", "db")
    await fleet.waits(2, "Soak", release="db")
    assert await hotfix(world, fleet, "fix", base, api="fixed") == 1
    await fleet.runs("two", "fixed", "api")

    assert await hotfix(world, fleet, "picked", base, db="B", api="picked") == 2
    await fleet.waits("picked", "Dependency", "prod")
    waive = "rollout approve picked --waive-dependency"
    assert "--waive-dependency db`." in (await run(world, "why rollout/picked")).out
    assert "does not depend on" in (await run(world, f"{waive} cache")).err
    assert (await run(world, f"{waive} db")).code == 0
    status = await fleet.reaches("picked", "COMPLETED")
    assert trail(status)[-1][::2] == ("WaivedDependency", "db")
    assert await fleet.versions(folder="db") == ["B", "A"]


async def test_where_no_rollout_has_the_revisions_files(world, fleet):
    base = await begin(world, fleet, release("db"))
    await fleet.push("B", "db2")
    await world.edit("fleetrelease/db", template={"spec": {"path": "db2"}})
    await fleet.waits(2, "Soak", release="db")
    assert await hotfix(world, fleet, "moved", base, api="moved") == 1
    await world.edit("fleetrelease/db", template={"spec": {"path": "db"}})
    await world.wait("rollout/db-3", lambda o: True)
    assert await hotfix(world, fleet, "template", base, api="template") == 3

    await fleet.push("C", "db")
    await world.wait("rollout/db-4", lambda o: True)
    assert await hotfix(world, fleet, "own", base, db="unreleased", api="own") == 4


async def test_a_change_from_another_repository_is_waited_for(world, fleet):
    other = Repo(world.dir / "other")
    text = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "%s"}}'
    other.commit({"db/all.yaml": text % "a"})
    await world.apply(git_source(other.url, "other"))
    db = release("db", template={"sourceRef": {"kind": "GitSource", "name": "other"}})
    base = await begin(world, fleet, db)
    other.commit({"db/all.yaml": text % "b"})
    await world.request("gitsource/other")
    await fleet.waits(2, "Soak", release="db")
    assert await hotfix(world, fleet, "fix", base, api="fixed") == 2
