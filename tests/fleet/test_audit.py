"""The audit trail names who did what, and under the admission policy it cannot be forged."""

import asyncio
from functools import partial

import aiohttp

from sealane.api.audit import AUDIT, MAX_SIGNATURE_BYTES, AuditedStatus, Signature
from sealane.api.plan import APPROVE
from sealane.api.requests import FREEZE
from sealane.kube.errors import ApiError
from sealane.runtime.audit import MAX_ENTRIES, record
from sealane.service import plans, signing
from sealane.service.actions import Syncer, set_suspended
from sealane.service.rollouts import actions
from sealane.service.rollouts.create import StartOptions, start_rollout
from sealane.service.rollouts.freeze import freeze
from sealane.service.rollouts.objects import ROLLOUTS
from sealane.service.rollouts.select import read_selection
from sealane.web.server import serving
from tests.support.fleet import release, stage
from tests.support.manifests import manifest
from tests.support.people import install_roles, run, trail
from tests.support.waiting import until

THEN, NOW = "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"


def line(user, field, value, time=THEN):
    return str(Signature(time, user, field, value))


def test_a_flood_of_one_action_pushes_out_no_other_and_times_stay_possible():
    status, notes = AuditedStatus(), {APPROVE: "p", AUDIT: line("ann", APPROVE, "p", "1999-01-01")}
    obj = {"kind": "Stack", "metadata": {"annotations": notes, "creationTimestamp": THEN}}
    for number in range(MAX_ENTRIES + 10):
        notes["sealane.dev/reconcile"] = str(number)
        record(status, obj, NOW)
    assert (len(status.audit), status.audit_state.dropped) == (MAX_ENTRIES, 11)
    assert (status.audit[-1].user, status.audit[-1].time) == ("ann", THEN)
    obj["spec"], notes[AUDIT] = (
        {"suspend": True},
        "junk\n" + line("ed", "suspend", "true", "2999-01-01"),
    )
    record(status, obj, NOW)
    assert (status.audit[0].user, status.audit[0].time) == ("ed", NOW)


async def test_every_action_on_a_rollout_is_kept_also_while_the_operator_is_down(world, fleet):
    ed, ann = await install_roles(world, ed=["editor"], ann=["editor", "approver"])
    await fleet.begin([stage("canary"), stage("prod", requireApproval=True, soakDuration="1h")])
    first = await fleet.waits(1, "Approval")
    assert [(each["action"], each["automatic"]) for each in first["audit"]] == [("Started", True)]

    async def do(client, action, target="web-1"):
        await actions.perform(client, world.namespace, target, action)

    await asyncio.gather(do(ed, actions.pause), do(ann, partial(actions.approve, stage="prod")))
    both = await fleet.rollout(1, lambda s: len(s["audit"]) == 3)
    assert sorted(trail(both)[1:]) == [("Approved", "ann", "prod"), ("Paused", "ed", "")]

    await world.stop()
    await do(ann, actions.resume)
    await world.edit("rollout/web-1", paused=True)
    await do(ed, actions.resume)
    await world.edit("rollout/web-1", paused=True)
    await world.edit("rollout/web-1", paused=False)
    await world.start()
    assert trail(await fleet.waits(1, "Soak"))[3:] == [
        ("Resumed", "ann", ""),
        ("Paused", "", ""),
        ("Resumed", "ed", ""),
        ("Edited", "", "2 times"),
    ]
    await do(ann, actions.complete_stage)
    assert trail(await fleet.reaches(1, "COMPLETED"))[-1] == ("ForcedStage", "ann", "prod")

    selection = await read_selection(ann, world.namespace, "web")
    started = await start_rollout(ann, selection, StartOptions(skip_soak=True), 30)
    name = started["metadata"]["name"]
    await fleet.waits(name, "Approval")
    await do(ed, actions.undo, name)
    assert trail(await fleet.reaches(name, "CANCELLED")) == [
        ("Started", "ann", ""),
        ("SkippedSoaks", "ann", ""),
        ("Undone", "ed", ""),
    ]
    shown = [
        each.split()[3:] for each in (await run(world, "rollout status web-1")).out.split("\n")
    ]
    assert ["ann", "ForcedStage", "prod"] in shown and ["(unattributed)", "Paused"] in shown


async def test_a_run_names_who_asked_for_it_and_who_approved_it(world, fleet):
    ed, ann = await install_roles(world, ed=["editor"], ann=["approver"])
    web, name = release(template={"approval": "Always"}), "manifestset/web-one"
    forged = {AUDIT: line("ann", "suspend", "true")}
    web["spec"]["template"]["metadata"] = {"annotations": forged}
    await fleet.begin([stage("canary")], web)

    async def waiting():
        obj = await world.wait(name, lambda o: o["status"].get("plan", {}).get("waiting"))
        return obj, obj["status"]["plan"]["id"]

    async def last_run(count):
        obj = await world.wait(name, lambda o: len(o["status"].get("history", ())) == count)
        return trail(obj["status"]["history"][0])

    obj, first = await waiting()
    await plans.approve(ann, obj, first)
    assert await last_run(1) == [("Approved", "ann", first)]
    assert f"Approved {first} by ann" in (await run(world, f"logs {name}")).err
    await fleet.push("B")
    obj, second = await waiting()
    await world.patch(name, {"metadata": {"annotations": {APPROVE: second}}})
    assert await last_run(2) == [("Approved", "", second)]
    await Syncer(ed).sync(obj)
    assert await last_run(3) == [("Synced", "ed", "")]
    await set_suspended(ed, obj, True)
    await world.settle()
    done = await world.get(name)
    assert trail(done["status"]) == [
        ("Approved", "ann", first),
        ("Approved", "", second),
        ("Synced", "ed", ""),
        ("Suspended", "ed", ""),
    ]
    assert (await run(world, f"get {name} -o wide")).out.split()[-2:] == ["ed", "Suspended"]


async def test_the_web_ui_signs_an_action_and_shows_the_trail_and_a_freeze(world, fleet):
    [ann] = await install_roles(world, ann=["approver"])
    await fleet.begin([stage("canary", requireApproval=True)])
    await fleet.waits(1, "Approval")
    await run(world, "rollout freeze main --reason sale")
    await world.settle()
    name = f"Rollout/{world.namespace}/web-1"
    uid = (await world.get("rollout/web-1"))["metadata"]["uid"]
    async with serving(ann, [world.namespace], 0) as link:
        origin, _, token = link.partition("/#token=")

        async def ask(path, method="GET"):
            headers = {"Authorization": f"Bearer {token}", "Origin": origin}
            async with aiohttp.request(method, f"{origin}/api/{path}", headers=headers) as answer:
                return await answer.json()

        async def shown():
            return (await ask(f"object/{name}"))["object"]["audit"][:-1]

        assert "done" in await ask(f"act/{name}/approve?uid={uid}&what=canary", "POST")
        [entry] = await until(shown)
        assert (entry["who"], entry["what"]) == ("ann", "Approved canary")
        assert "frozen (sale)" in (await ask("fleet"))["sequences"][0]["warnings"][0]


async def test_the_policy_refuses_a_line_that_is_untrue_changed_or_removed_early(world):
    ed, ann = await install_roles(world, ed=["editor"], ann=["approver"])
    spec = {"releaseRef": {"name": "web"}, "approvedStages": ["a"]}
    rollout = await world.apply(manifest("Rollout", "app", "sealane.dev/v1", spec=spec))
    paused = await signing.act(ed, rollout, {"spec": {"paused": True}})
    resumed = await signing.act(ann, paused, {"spec": {"paused": False}})
    one, two = resumed["metadata"]["annotations"][AUDIT].split("\n")

    async def accepts(method, client, name, body):
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        path, params = ROLLOUTS.path(world.namespace, name), {"dryRun": "All"}
        try:
            return await client.request(method, path, body=body, params=params, content_type=form)
        except ApiError as error:
            assert AUDIT in error.message and "resulted in error" not in error.message, error
            return False

    async def may(lines, **spec):
        metadata = {"annotations": {AUDIT: "\n".join(lines) or None}}
        return await accepts("PATCH", ann, "app", {"metadata": metadata, "spec": spec})

    assert await may([one, two], paused=True)
    assert await may([one, two, line("ann", "paused", "true")], paused=True)
    assert await may([one, two, line("ann", "approvedStages", "b")], approvedStages=["a", "b"])
    assert not await may([one, two, line("ann", "approvedStages", "a")], approvedStages=["a", "b"])
    assert not await may([one, two, line("ed", "paused", "true")], paused=True)
    assert not await may([one, two, line("ann", "paused", "true")])
    assert not await may([one, two, line("ann", "paused", "")], paused=True)
    assert not await may([one, two, line("ann", "undo", "")], undo=False)
    assert not await may([one, two, line("ann", "created", "")])
    assert not await may([one, two, line("ann", APPROVE, "id")])
    long = line("ann", "paused", "true", "0" * MAX_SIGNATURE_BYTES)
    assert not await may([one, two, long], paused=True)
    for lines in ([one, two, one], [two, one], [one.replace("\ted\t", "\tann\t"), two], [two], []):
        assert not await may(lines, paused=True), lines
    recorded = {"status": {"auditState": {"signatures": one}}}
    await world.patch("rollout/app", recorded, subresource="status")
    assert await may([two]) and not await may([])

    for user in ("ed", "ann"):
        notes, spec = {AUDIT: line(user, "created", "")}, {"releaseRef": {"name": "web"}}
        new = manifest("Rollout", "new", "sealane.dev/v1", notes, spec=spec)
        assert bool(await accepts("POST", ed, None, new)) == (user == "ed")


async def test_names_of_every_form_are_kept_and_a_reason_cannot_control_the_terminal(world, fleet):
    names = [
        "https://login.example.com/v2#Zoë O'Neil, jr",
        "arn:aws:sts::123456789012:assumed-role/Ops/ann@example.com",
        f"system:serviceaccount:{world.namespace}:ci",
    ]
    clients = await install_roles(world, **{name: ["approver"] for name in names})
    await fleet.begin([stage("canary")])
    await fleet.reaches(1, "COMPLETED")
    for number, client in enumerate(clients):
        selection = await read_selection(client, world.namespace, "main")
        await freeze(client, selection, f"sale\t{number}\n€", None)
    await world.settle()
    raw = "\x1b[2Jx\n2027-01-01   ann   Unfroze"
    await world.patch("rolloutsequence/main", {"metadata": {"annotations": {FREEZE: raw}}})
    await fleet.push("B")
    await fleet.waits(2, "Maintenance")
    signed = [("Froze", name, f"sale {number} €") for number, name in enumerate(names)]
    assert trail((await world.get("rolloutsequence/main"))["status"]) == [
        *signed,
        ("Froze", "", raw.removeprefix("\x1b[2J")),
    ]
    for command in ("rollout status main", "rollout plan web", "why rollout/web-2", "get"):
        shown = (await run(world, command)).out
        assert shown and "\x1b" not in shown and "\n2027-01-01" not in shown, command
