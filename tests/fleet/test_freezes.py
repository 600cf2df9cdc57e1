"""A freeze holds a sequence's changes, and only an approver ends it."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from sealane.api.gates import Exclusion, Maintenance
from sealane.api.requests import FREEZE
from sealane.base.clock import timestamp
from sealane.base.errors import FieldError
from sealane.fleet.maintenance.calendar import calendar_of, with_freezes
from sealane.fleet.maintenance.freeze import describe, freeze_text, freezes_of, parse_freeze
from sealane.kube.errors import ApiError
from sealane.service.rollouts.freeze import parse_end
from sealane.service.rollouts.objects import ROLLOUTS, SEQUENCES
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import manifest
from tests.support.people import install_roles, run, trail
from tests.support.upgrades import open_rig
from tests.support.waiting import until
from tests.support.world import condition


def exclusion(start, end, **more):
    return {"start": f"{start}-01-01T00:00:00Z", "end": f"{end}-01-01T00:00:00Z"} | more


def test_a_freeze_adds_to_a_clusters_own_calendar():
    def year(number):
        return datetime(number, 1, 1, tzinfo=UTC).timestamp()

    own = calendar_of(Maintenance.model_validate({"exclusions": [exclusion(2031, 2032)]}))
    minors = Exclusion.model_validate(exclusion(2020, 2040, scope="NO_MINOR_UPGRADES"))
    both = with_freezes(own, freezes_of([minors], "until 2031-06-01T00:00:00Z: sale"))
    assert both.closure(year(2030)).until == year(2032)
    assert both.closure(year(2030), "NODE_PATCH").until == year(2032)
    assert both.closure(year(2030), "NODE_MINOR").until == year(2040)
    assert both.closure(year(2033)) is None
    for text in ("sale", "until 2031-13-01T00:00:00Z: sale"):
        closure = with_freezes(own, freezes_of([], text)).closure(year(2050))
        assert (closure.until, closure.why) == (None, f"the sequence is frozen ({text})")
    with pytest.raises(FieldError, match=r"spec.exclusions\[0\].end"):
        freezes_of([Exclusion.model_validate(exclusion(2032, 2031))], "")


def test_an_end_is_read_as_people_type_it_or_refused_with_the_fix():
    now, nine = datetime(2027, 1, 2, 21, tzinfo=UTC), datetime(2027, 1, 4, 9, tzinfo=UTC)
    zoned = ("2027-01-04t09:00z", "2027-01-04 09:00:00 UTC", "2027-01-04T04:00-05:00")
    assert {parse_end(text, now) for text in ("36h", "1d12h", *zoned)} == {nine}
    for text, complaint in {
        "2027-01-04": "has no time zone; write 2027-01-04T00:00:00Z",
        "2027-01-04 09:00": "has no time zone; write 2027-01-04T09:00:00Z",
        "2026-01-04T09:00:00Z": "is not in the future",
        "0": "is not in the future",
        **dict.fromkeys(("", "-1h", "1w", "09:00", "2027-01-04 09:00 CET"), "give a time like"),
        **dict.fromkeys(("999999999999d", "9999-12-31T23:00:00-05:00"), "give a time like"),
    }.items():
        with pytest.raises(ValueError, match=complaint):
            parse_end(text, now)
    assert parse_freeze(freeze_text("until 2020-01-01T00:00:00Z: sale", None)).end == math.inf


def test_the_year_9999_means_no_end():
    last = Exclusion(start="2020-01-01T00:00:00Z", end="9999-12-31T23:59:59.999999Z", name="x")
    freezes = freezes_of([last], "until 9999-12-31T00:00:00Z: sale")
    assert [describe(each).partition(" until ")[2] for each in freezes] == [
        "that is removed",
        "`sealane rollout unfreeze`",
    ]
    assert calendar_of(Maintenance(exclusions=[last])).closure(2e9).until is None


async def test_in_mid_stage_a_started_cluster_finishes_and_no_deadline_runs(world, fleet):
    stages = [stage("canary", maxConcurrency=1, deadline="1h")]
    web = release(template={"approval": "Always"})
    await fleet.begin(stages, web, clusters={"one": "canary", "two": "canary"})

    async def approve(name):
        await world.wait(name, lambda o: o["status"].get("plan", {}).get("waiting"))
        assert (await run(world, f"approve {name} --yes")).code == 0

    await world.wait("manifestset/web-one", lambda o: o["status"].get("plan"))
    await run(world, "rollout freeze main --reason sale --until 9999-12-31T23:59:59Z")
    await world.settle()
    await approve("manifestset/web-one")
    await fleet.waits(1, "Maintenance")
    for command in ("rollout status web", "rollout plan web", "rollout plan main -o json"):
        assert "frozen (sale)" in (await run(world, command)).out, command
    shorter = await run(world, "rollout freeze main --reason other --until 3h")
    assert "replaces a longer freeze" in shorter.err and "(sale)" in shorter.err
    await world.skip(7200)
    assert await fleet.versions() == ["A", None]
    await world.skip(3700)
    await approve("manifestset/web-two")
    await fleet.reaches(1, "COMPLETED")


async def test_an_editor_cannot_widen_what_an_approver_let_through(world):
    editor, both = await install_roles(world, ed=["editor"], ann=["editor", "approver"])
    upgrade = {"type": "TYPE_CONTROL_PLANE", "desiredVersion": "1.34"}
    spec = {"sequenceRef": {"name": "test"}, "versionUpgrade": upgrade, "clusters": ["one"]}

    async def may(client, name, spec):
        try:
            options = {"params": {"dryRun": "All"}, "content_type": "application/merge-patch+json"}
            path = ROLLOUTS.path(world.namespace, name)
            return bool(await client.request("PATCH", path, body={"spec": spec}, **options))
        except ApiError as error:
            assert "what a Rollout covers" in error.message, error
            assert "resulted in error" not in error.message, error
            return False

    for name, gate in {
        "hotfix": {"ignoreMaintenance": True},
        "approved": {"approvedStages": ["prod"]},
        "plain": {"skipSoak": False, "approvedStages": []},
    }.items():
        await world.apply(manifest("Rollout", name, "sealane.dev/v1", spec=spec | gate))
        assert await may(editor, name, {"paused": True})
        for wider in (
            {"clusters": None},
            {"sequenceRef": {"name": "prod"}},
            {"versionUpgrade": {"desiredVersion": "1.35"}},
        ):
            assert await may(editor, name, wider) == (name == "plain"), (name, wider)
            assert await may(both, name, wider)
            assert await may(editor, name, wider | dict.fromkeys(gate))


async def test_it_holds_releases_and_joiners_but_no_undo_or_hotfix(world, fleet):
    await fleet.begin([stage("canary"), stage("prod")])
    await fleet.reaches(1, "COMPLETED")
    await fleet.push("B")
    await fleet.reaches(2, "COMPLETED")
    assert "name one of" in (await run(world, "rollout freeze web --reason sale")).err
    assert (await run(world, "rollout freeze main --reason sale --until soon")).code == 2
    assert (await run(world, "rollout freeze main --reason sale")).code == 0
    frozen = await world.wait("rolloutsequence/main", lambda o: condition(o, "Frozen"))
    [(action, user, reason)] = trail(frozen["status"])
    assert (action, reason) == ("Froze", "sale") and user

    await fleet.join("three", "prod")
    await fleet.push("C")
    assert (await fleet.waits(3, "Maintenance"))["waitingFor"]["needsPerson"]
    assert await fleet.versions("one", "two", "three") == ["B", "B", None]
    for command in ("rollout status web", "rollout plan web", "why rollout/web-3"):
        assert "frozen (sale)" in (await run(world, command)).out, command
    assert "sealane rollout unfreeze" in (await run(world, "why rollout/web-3")).out

    await run(world, "rollout undo web")
    await fleet.runs("one", "A")
    await fleet.runs("two", "A")
    await fleet.ask("fix", ignoreMaintenance=True, supersede=True)
    await fleet.reaches("fix", "COMPLETED")
    assert await fleet.versions("one", "two", "three") == ["C", "C", "C"]

    now = world.clock.now()
    hour = {"start": timestamp(now), "end": timestamp(now + timedelta(hours=1)), "name": "audit"}
    await world.edit("rolloutsequence/main", exclusions=[hour])
    assert "edit its spec.exclusions" in (await run(world, "rollout unfreeze main")).err
    await fleet.push("D")
    assert (await fleet.waits(5, "Maintenance"))["waitingFor"]["until"] == hour["end"]
    await world.skip(3601)
    await fleet.runs("three", "D")
    status = (await world.get("rolloutsequence/main"))["status"]
    assert "Frozen" not in [each["type"] for each in status["conditions"]]
    assert (trail(status)[-1], status["lastFreezeEndTime"]) == (("Unfroze", user, ""), hour["end"])


async def test_it_holds_an_upgrade(world, fleet):
    async with open_rig(fleet) as rig:
        await rig.add("one")
        await rig.start(stages=[stage("canary")])
        await run(world, "rollout freeze main --reason sale --until 2d")
        await rig.ask("up", "1.34.3")
        assert (await fleet.waits("up", "Maintenance"))["waitingFor"]["until"]
        assert await rig.records("one") == [("1.33.4", "1.33.4")]
        await run(world, "rollout unfreeze main")
        await rig.told("one", "1.34.3", "1.33.4")
        assert trail(await fleet.waits("up", "Cluster")) == [("Started", "", "")]


async def test_it_outlives_drift_repair_and_new_commits_of_the_sequence(world, fleet):
    async def commit(title):
        main = sequence(stage("canary"), displayName=title)
        main["metadata"]["namespace"] = world.namespace
        await fleet.commit({"hub/main.yaml": json.dumps(main)})

    async def titled(title):
        async def check():
            found = await world.get("rolloutsequence/main")
            return found and found.get("status") and found["spec"]["displayName"] == title and found

        return await until(check)

    await commit("first")
    spec = release("hub")["spec"]["template"]["spec"] | {"drift": {"repair": True}}
    await fleet.start(manifest("ManifestSet", "hub", "sealane.dev/v1", spec=spec))
    await titled("first")
    await run(world, "rollout freeze main --reason sale")
    # kubectl's own field managers are those whose edits a repair removes.
    path = SEQUENCES.path(world.namespace, "main")
    edit = {"metadata": {"annotations": {FREEZE: "longer sale"}}, "spec": {"displayName": "edited"}}
    options = {"params": {"fieldManager": "kubectl-patch"}}
    await world.client.request(
        "PATCH", path, body=edit, content_type="application/merge-patch+json", **options
    )
    await world.skip(601)
    assert (await titled("first"))["metadata"]["annotations"][FREEZE] == "longer sale"
    await commit("second")
    assert (await titled("second"))["metadata"]["annotations"][FREEZE] == "longer sale"


async def test_an_editor_may_begin_or_lengthen_one_but_not_end_it(world):
    editor, approver = await install_roles(world, ed=["editor"], ann=["approver"])
    past, coming = exclusion(2020, 2021), exclusion(2090, 2092, scope="NO_MINOR_UPGRADES")
    await world.apply(sequence(stage("canary"), exclusions=[past, coming]))
    ended = {"status": {"lastFreezeEndTime": past["end"]}}
    await world.patch("rolloutsequence/main", ended, subresource="status")

    async def may(client, patch):
        request = client.request(
            "PATCH" if patch else "DELETE",
            SEQUENCES.path(world.namespace, "main"),
            body=patch,
            params={"dryRun": "All"},
            content_type="application/merge-patch+json" if patch else "application/json",
        )
        try:
            return bool(await request)
        except ApiError as error:
            assert error.code == 403 and "resulted in error" not in error.message, error
            return False

    def freeze(text):
        return {"metadata": {"annotations": {FREEZE: text}}}

    def exclusions(*entries):
        return {"spec": {"exclusions": [*entries]}}

    dated, later = (f"until {year}-01-01T00:00:00Z: sale" for year in (2090, 2091))
    for before, patch, allowed in [
        (None, freeze("sale"), True),
        ("sale", freeze("another reason"), True),
        ("sale", freeze(None), False),
        ("sale", freeze(""), False),
        ("sale", freeze(later), False),
        (dated, freeze(later), True),
        (dated, freeze("sale"), True),
        (later, freeze(dated), False),
        ("until 2020-06-01T00:00:00Z: over", freeze(None), True),
        (None, exclusions(coming), True),
        (None, exclusions(exclusion(2089, 2093)), True),
        (None, exclusions(past), False),
        (None, exclusions(exclusion(2090, 2091)), False),
        (None, exclusions(exclusion(2091, 2092)), False),
    ]:
        await world.patch("rolloutsequence/main", freeze(before))
        assert await may(editor, patch) == allowed, (before, patch)
        assert await may(approver, patch), (before, patch)
    assert not await may(approver, {"spec": {"onFailure": "Rollback"}})
    assert not await may(editor, None)
    await world.edit("rolloutsequence/main", exclusions=[past])
    assert await may(editor, None)
