"""A change that was undone, cancelled or failed stays away, and the release says so."""

import json

from sealane.service.display import summarize
from sealane.service.queries.diagnose import diagnose
from tests.support.fleet import BROKEN, release, sequence, stage
from tests.support.manifests import config_map
from tests.support.world import condition

AT_ONCE = [stage("canary"), stage("rest")]
GATED = [stage("canary"), stage("rest", requireApproval=True)]
TEMPLATE = {"path": "sites/${cluster.name}", "substitute": {"SIZE": "${cluster.values.size}"}}


def overlay(cluster, **fields):
    body = {"resources": ["../../web/base"]} | fields
    return {f"sites/{cluster}/kustomization.yaml": json.dumps(body)}


def base(version):
    text = (
        BROKEN if version == BROKEN else json.dumps(config_map("web", version=version + "${SIZE}"))
    )
    return {"web/base/kustomization.yaml": "resources: [all.yaml]", "web/base/all.yaml": text}


def stages(each=AT_ONCE, **spec):
    return sequence(*each, values={"size": "1"}, **spec)


async def begin(fleet, **spec):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    commit = await fleet.commit(base("A") | overlay("one") | overlay("two"))
    await fleet.start(stages(**spec), release(template=TEMPLATE))
    await fleet.reaches(1, "COMPLETED")
    return commit


async def undo(fleet, number):
    await fleet.world.edit(f"rollout/web-{number}", undo=True)
    await fleet.rollout(number, lambda s: "endTime" in s.get("rollback", {}))


async def differs(world):
    await world.settle()
    return condition(await world.get("fleetrelease/web"), "DiffersFromGit")


async def test_a_joiner_with_a_newer_overlay_brings_no_undone_change_back(fleet, world):
    good = await begin(fleet)
    await fleet.commit(base("B"))
    await fleet.reaches(2, "COMPLETED")
    assert await differs(world) is None
    await undo(fleet, 2)

    newest = await fleet.commit(overlay("three"))
    await fleet.join("three", "rest")
    waiting = await world.in_state("fleetrelease/web", "Waiting", "cluster three")
    assert all(text in summarize(waiting).message for text in (newest, "web-2 was undone"))
    assert await fleet.versions("one", "two", "three") == ["A1", "A1", None]
    assert await fleet.rollouts() == ["web-1", "web-2"]
    found = await differs(world)
    assert found["reason"] == "Undone"
    assert all(text in found["message"] for text in (good, newest, "sealane rollout start web"))

    await fleet.commit(base("C"))
    await fleet.reaches(3, "COMPLETED")
    assert await fleet.versions("one", "two", "three") == ["C1"] * 3
    assert await differs(world) is None


async def test_a_joiner_gets_a_newer_overlay_through_the_stages(fleet, world):
    await begin(fleet)
    await fleet.commit(overlay("three"))
    await fleet.join("three", "rest")
    await fleet.reaches(2, "COMPLETED")

    await fleet.join("four", "rest")
    await world.settle()
    assert "sites/four" in (await world.get("rollout/web-2"))["status"]["heldBack"][0]["message"]
    await fleet.commit(overlay("four"))
    await fleet.reaches(3, "COMPLETED")
    assert await fleet.versions("three", "four") == ["A1", "A1"]
    children = [obj for obj in world.seen if obj["kind"] == "ManifestSet"]
    assert not any(summarize(obj).state in ("Failed", "Stalled") for obj in children)


async def test_one_clusters_input_or_new_stages_leave_the_others_where_they_are(fleet, world):
    await begin(fleet)
    await fleet.commit(base("B"))
    await fleet.reaches(2, "COMPLETED")
    await undo(fleet, 2)
    shown = summarize(ready := await world.ready("fleetrelease/web"))
    assert shown.state == "Warning" and "the fleet differs from git" in shown.message
    [why], _ = await diagnose(world.client, [ready])
    assert "differs from git" in why.steps[0].text and "rollout start web" in why.hint

    await world.apply(stages([stage("canary", values={"size": "1"}), stage("rest"), stage("new")]))
    await world.settle()
    assert await fleet.rollouts() == ["web-1", "web-2"]
    await world.apply(stages(GATED))
    await world.edit("cluster/two", values={"size": "2"})
    await fleet.waits(3, "Approval")
    await world.apply(stages([*AT_ONCE, stage("new")]))
    await fleet.reaches(4, "COMPLETED")
    assert await fleet.versions() == ["A1", "B2"]

    await fleet.ask("order")
    await fleet.reaches("order", "COMPLETED")
    assert await fleet.versions() == ["B1", "B2"]
    assert await differs(world) is None


async def test_what_failed_on_the_canary_gets_to_no_later_stage_by_its_own_input(fleet, world):
    await begin(fleet, onFailure="Rollback")
    await fleet.commit(base(BROKEN))
    await fleet.rollout(2, lambda s: "endTime" in s.get("rollback", {}))
    assert (await differs(world))["reason"] == "RolledBack"

    await fleet.commit(overlay("two", commonAnnotations={"a": "b"}))
    await world.edit("cluster/two", values={"size": "2"})
    assert await fleet.versions() == ["A1", "A1"]
    assert await fleet.rollouts() == ["web-1", "web-2"]
    stalled = await world.get("fleetrelease/web")
    assert "cluster two" in condition(stalled, "HeldBack")["message"]
    assert "differs from git" in summarize(stalled).message

    await fleet.commit(base("C"))
    await fleet.runs("two", "C2")


async def test_a_rollout_that_repeats_a_change_is_withdrawn_when_that_is_undone(fleet, world):
    await begin(fleet)
    await world.apply(stages(GATED))
    await fleet.commit(base("B"))
    await fleet.waits(2, "Approval")
    await world.edit("cluster/one", values={"size": "2"})
    await fleet.waits(3, "EarlierRollout", "rest")

    await undo(fleet, 2)
    assert (await fleet.reaches(3, "CANCELLED"))["stateReason"] == "Withdrawn"
    await fleet.reaches(4, "COMPLETED")
    assert await fleet.versions() == ["B2", "A1"]


async def test_a_cancel_and_a_hotfix_differ_from_git_until_it_agrees(fleet, world):
    await begin(fleet)
    await world.apply(stages(GATED))
    await fleet.commit(base("B"))
    await fleet.waits(2, "Approval")
    await world.edit("rollout/web-2", cancelled=True)
    found = await differs(world)
    assert found["reason"] == "Cancelled" and "(web-1) is on two," in found["message"]
    await world.apply(stages())
    await fleet.commit(base("A"))
    await fleet.reaches(3, "COMPLETED")
    assert await differs(world) is None

    fleet.repo.git("checkout", "-b", "hotfix")
    fix = fleet.repo.commit(base("H"))
    fleet.repo.git("checkout", "main")
    await fleet.ask("hotfix", revision=fix)
    await fleet.reaches("hotfix", "COMPLETED")
    found = await differs(world)
    assert found["reason"] == "Hotfix" and fix in found["message"]
    await world.edit("cluster/one", values={"size": "2"})
    await fleet.reaches(5, "COMPLETED")
    assert await fleet.versions() == ["A2", "H1"]

    await fleet.commit(base("H"))
    await fleet.reaches(6, "COMPLETED")
    assert await differs(world) is None
