"""What a release's clusters need of git is kept in the hub, so it outlasts git's history."""

import base64
import json
import shutil
import zlib

import pytest

from sealane.kube.resources import SECRETS
from sealane.service.display import _rollout_state
from sealane.sources.kept import KEPT_FOR_LABEL
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import config_map
from tests.support.world import condition

CHILD = "manifestset/web-one"
CANARY = [stage("canary", deadline="10m")]


def rewrite(repo):
    """The same files in a new first commit. The old ones are collected."""
    commit = repo.git("commit-tree", "HEAD^{tree}", "-m", "squashed")
    repo.git("reset", "--hard", commit)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    return commit


async def restart(world):
    await world.settle()
    await world.stop()
    shutil.rmtree(world.dir / "cache", ignore_errors=True)
    await world.start()


def take_away(repo):
    """Returns a way to bring it back."""
    moved = repo.path.rename(repo.path.with_name("away"))
    return lambda: moved.rename(repo.path)


async def kept(world):
    await world.settle()
    return await world.client.list(SECRETS, world.namespace, selector=KEPT_FOR_LABEL)


async def kept_text(world):
    datas = [base64.b64decode(each["data"]["data"]) for each in await kept(world)]
    return b"".join(d if d.startswith(b"{") else zlib.decompress(d) for d in datas).decode()


async def roll_out(fleet, *versions):
    await fleet.begin(CANARY)
    await fleet.reaches(1, "COMPLETED")
    commits = [fleet.repo.git("rev-parse", "HEAD")]
    for number, version in enumerate(versions, 2):
        commits.append(await fleet.push(version))
        await fleet.reaches(number, "COMPLETED")
    return commits


async def undo(fleet, number, state="RolledBack"):
    await fleet.world.edit(f"rollout/web-{number}", undo=True)
    return await fleet.rollout(number, lambda s: _rollout_state(s) == state)


async def test_children_follow_rewritten_history_and_still_roll_back(fleet, world):
    await roll_out(fleet, "B")
    await world.settle()
    commit = rewrite(fleet.repo)
    await restart(world)
    child = await world.ready(CHILD, commit)
    assert child["spec"]["pinnedRevision"] == f"main@sha1:{commit}"
    assert child["status"]["runCount"] == 2
    assert await fleet.rollouts() == ["web-1", "web-2"]
    await undo(fleet, 2)
    assert await fleet.version("one") == "A"
    await fleet.join("two", "canary")
    await fleet.runs("two", "A")
    assert await fleet.rollouts() == ["web-1", "web-2"]


async def test_a_soak_and_a_rollback_need_no_git(fleet, world):
    await roll_out(fleet)
    await world.edit("rolloutsequence/main", stages=[CANARY[0] | {"soakDuration": "1h"}])
    await fleet.push("B")
    await fleet.waits(2, "Soak")
    await world.settle()
    take_away(fleet.repo)
    await restart(world)
    await world.skip(700)
    assert "soakBreaks" not in (await fleet.waits(2, "Soak"))["stages"][0]
    assert "lapses" not in (await world.ready(CHILD))["status"]
    await undo(fleet, 2)
    assert await fleet.version("one") == "A"


async def test_only_what_is_read_and_needed_is_kept(fleet, world):
    fleet.repo.commit({"other/passwords": "not read"})
    await roll_out(fleet, "second", "third")
    text = await kept_text(world)
    assert [word in text for word in ("not read", '"A"', "second", "third")] == [0, 0, 1, 1]
    for secret in await kept(world):
        assert secret["immutable"]
        assert secret["metadata"]["ownerReferences"][0]["name"] == "web"


async def test_past_the_limit_a_rollback_waits_for_git_and_says_so(fleet, world, monkeypatch):
    monkeypatch.setattr("sealane.sources.kept.MAX_KEPT_BYTES", 10)
    _, bad = await roll_out(fleet, "B")
    assert await kept(world) == []
    assert condition(await world.get("fleetrelease/web"), "SourceNotKept")["reason"] == "TooLarge"
    bring_back = take_away(fleet.repo)
    await restart(world)
    await undo(fleet, 2, "RollingBack")
    status = await fleet.rollout(2, lambda s: s["rollback"].get("clusters"))
    assert status["rollback"]["clusters"][0]["runs"] == f"main@sha1:{bad}"
    await world.skip(601)
    status = await fleet.rollout(2, lambda s: _rollout_state(s) == "RollbackIncomplete")
    assert status["rollback"]["message"].startswith("not rolled back on one")
    assert await fleet.version("one") == "B"
    bring_back()
    await world.skip(61)
    status = await fleet.rollout(2, lambda s: _rollout_state(s) == "RolledBack")
    assert "not rolled back" not in condition({"status": status})["message"]
    assert await fleet.version("one") == "A"


async def test_a_copy_that_was_replaced_is_not_used(fleet, world):
    await roll_out(fleet, "B")
    secrets = await kept(world)
    await world.stop()
    for secret in secrets:
        data = base64.b64decode(secret["data"]["data"])
        if not data.startswith(b"{") and b'"A"' in (text := zlib.decompress(data)):
            await world.client.delete(SECRETS, world.namespace, secret["metadata"]["name"])
            edited = base64.b64encode(zlib.compress(text.replace(b'"A"', b'"X"'))).decode()
            del secret["metadata"]["resourceVersion"]
            await world.client.create(SECRETS, secret | {"data": {"data": edited}})
    await world.start()
    assert '"X"' in await kept_text(world)
    await undo(fleet, 2)
    assert await fleet.version("one") == "A"


_WEB = json.dumps(config_map("web", version="A"))
_NEEDS = "dependencies: [{name: base, version: 1.0.0, repository: 'file://../base'}]"
_LAYOUTS = {
    "ManifestSet": (
        {},
        {
            "web/kustomization.yaml": "resources: [../base]",
            "base/kustomization.yaml": "resources: [all.yaml]",
            "base/all.yaml": _WEB,
        },
    ),
    "ChartRelease": (
        {
            "sourceRef": {"kind": "GitSource", "name": "source"},
            "chart": "web",
            "dependencyUpdate": True,
            "valueYamlFiles": ["values.yaml"],
        },
        {
            "web/Chart.yaml": f"apiVersion: v2\nname: web\nversion: 1.0.0\n{_NEEDS}",
            "base/Chart.yaml": "apiVersion: v2\nname: base\nversion: 1.0.0",
            "base/templates/all.yaml": _WEB.replace('"A"', '"{{ .Values.version }}"'),
            "values.yaml": "base: {version: A}",
        },
    ),
}


@pytest.mark.parametrize("kind", _LAYOUTS)
@pytest.mark.long
async def test_a_cluster_joins_while_git_is_away(fleet, world, monkeypatch, kind):
    monkeypatch.setattr("sealane.sources.kept._PART_BYTES", 150)
    template, files = _LAYOUTS[kind]
    await fleet.join("one", "canary")
    await fleet.commit(files)
    await fleet.start(sequence(*CANARY), release(kind=kind, template=template))
    await fleet.reaches(1, "COMPLETED")
    await world.settle()
    take_away(fleet.repo)
    await restart(world)
    await fleet.join("two", "canary")
    await fleet.runs("two", "A")
    assert (await world.ready(f"{kind.lower()}/web-one"))["status"]["runCount"] == 1


@pytest.mark.long
async def test_a_stack_follows_rewritten_history_without_a_run(fleet, world, stacks):
    spec = stacks.stack(stack="${cluster.name}")["spec"] | {"projectRepo": fleet.repo.url}
    await fleet.join("one", "canary")
    await fleet.commit({"Pulumi.yaml": "{name: app, runtime: yaml}"})
    await fleet.start(sequence(*CANARY), release(kind="Stack", template=spec))
    await fleet.reaches(1, "COMPLETED")
    assert await kept(world)
    commit = rewrite(fleet.repo)
    await restart(world)
    assert (await world.ready("stack/web-one", commit))["status"]["runCount"] == 1
    assert await fleet.rollouts() == ["web-1"]
