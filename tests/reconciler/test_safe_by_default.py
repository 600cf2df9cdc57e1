"""No kind destroys what nobody asked for, or forgets a target that it has moved away from."""

import asyncio
import json

import pytest
from pytest import param

from sealane.api.fleet_release import AUTOMATIC_ROLLBACK_ANNOTATION
from sealane.api.plan import APPROVE
from sealane.api.requests import DESTROY_LEFT_BEHIND
from sealane.api.view import View
from sealane.operator.notifications import NotifiedState
from sealane.reconciler import guards, left_behind
from sealane.reconciler.changes import Change
from sealane.reconciler.minimum_approval import MinimumApproval
from sealane.registry import find_kind
from tests.cli.commands import here
from tests.support.drivers import DRIVERS, TOKEN, VARIANTS, ManifestSetDriver, StackDriver
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import manifest
from tests.support.world import condition, git_source

CLAIM = manifest(
    "PersistentVolumeClaim",
    "data",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)
ON_CLUSTERS = [each for each in DRIVERS if each.folder]


def on(drivers):
    """The cheapest kind is in `make test`. The others take too long for it."""
    marks = {each: () if each is ManifestSetDriver else pytest.mark.long for each in drivers}
    cases = [param(each, id=each.kind, marks=marks[each]) for each in drivers]
    return pytest.mark.parametrize("app", cases, indirect=True)


@pytest.fixture
def run(world):
    def run(line):
        line += f" --kubeconfig {world.kubeconfig} -n {world.namespace}"
        return asyncio.to_thread(here, line)

    return run


def actions(plan):
    return sorted(change["action"] for change in plan["changes"])


def notified(world, name):
    state = NotifiedState()
    versions = [obj for obj in world.seen if obj["metadata"]["name"] == name]
    return [
        each.message for obj in versions for each in state.update(obj) if each.type == "approval"
    ]


async def postponed(app):
    """The plan that waits while the object is Ready."""

    def waits(obj):
        return View(obj).ready and app.commit in View(obj).revision and View(obj).waiting_plan

    await app.world.settle()
    return (await app.seen(waits))["plan"]


async def has_claim(app):
    live = await app.cluster.get(CLAIM)
    return bool(live) and "deletionTimestamp" not in live["metadata"]


@on(ON_CLUSTERS)
async def test_a_volume_waits_for_its_own_approval_while_all_else_goes_on(world, app, run):
    await app.create(approval="Destructive")
    await app.ready()
    await app.push("first", "one", **{f"{app.folder}/claim.yaml": json.dumps(CLAIM)})
    await world.edit(app.name, skipAwait=True)
    await app.ready()
    await app.push("first", "two", **{f"{app.folder}/claim.yaml": None})
    plan, runs = await postponed(app), await app.runs()
    assert (plan["guard"], actions(plan), await app.live()) == (
        "Prune",
        ["Delete"],
        {"first": "two"},
    )
    assert plan["id"] in notified(world, "app")[-1]
    for command in ("get -o wide", "why", "diff"):
        assert plan["id"] in (await run(f"{command} {app.name}")).stdout

    await world.restart(**app.settings)
    await world.skip(3600)
    assert (await postponed(app), await app.runs()) == (plan, runs)

    await app.edit_by_hand("first", "by hand")
    await app.seen(lambda obj: View(obj).last_run.get("repair"))
    await postponed(app)
    assert await app.live() == {"first": "two"}

    await world.edit(app.name, approval="Always")
    await app.edit_by_hand("first", "by hand")
    repair = await app.waiting()
    assert actions(repair) == ["Update"]
    await app.approve(repair)
    plan = await postponed(app)
    assert (await app.live(), await has_claim(app)) == ({"first": "two"}, True)

    done = await run(f"approve {app.name} --plan {plan['id']} --timeout 60s")
    assert (done.exit_code, await has_claim(app)) == (0, False), done.stderr
    await world.settle()
    obj = await world.get(app.name)
    assert (View(obj).waiting_plan, condition(obj, "AwaitingApproval")) == (None, None)


@on(DRIVERS + VARIANTS)
async def test_an_earlier_target_is_listed_until_it_is_destroyed_or_dismissed(world, app, run):
    async def move_to(target):
        runs = await app.runs()
        await app.move_to(target)
        if (await world.get(app.name))["spec"]["approval"] != "Never":
            plan = await app.waiting()
            assert ("Move" in actions(plan), plan["destructive"]) == (True, True)
            assert "leave behind" in (await run(f"diff {app.name}")).stdout
            await app.approve(plan)
        status = await app.seen(lambda o: o["status"]["runCount"] > runs and View(o).ready)
        [entry] = status["leftBehind"]
        return entry

    async def copies():
        return [await app.exists_at(target) for target in ("app", "other")]

    await app.create(approval="Destructive", **await app.make_movable())
    await app.ready()
    entry = await move_to("other")
    assert await copies() == [True, True]
    assert entry["id"] in condition(await world.get(app.name), "LeftBehind")["message"]
    assert entry["id"] in (await run(f"left-behind {app.name}")).stdout
    assert "left-behind destroy" in (await run(f"why {app.name}")).stdout
    assert (await run(f"left-behind destroy {app.name} --yes")).exit_code == 2

    # The destroy waits for approval, across a restart, and the present target notices nothing.
    await world.settle()
    before, seen = (await world.get(app.name))["status"], len(world.seen)
    asked = await run(f"left-behind destroy {app.name} {entry['id']} --yes")
    assert (asked.exit_code, "waits for approval" in asked.stderr) == (1, True), asked.stderr
    plan = await postponed(app)
    await world.restart(**app.settings)
    assert (plan["action"], await postponed(app), await copies()) == ("Destroy", plan, [True, True])
    done = await run(f"approve {app.name} --plan {plan['id']} --timeout 120s")
    assert (done.exit_code, await copies()) == (0, [False, True]), done.stderr
    await world.settle()
    after = (await world.get(app.name))["status"]
    assert all(View(o).ready for o in world.seen[seen:] if o["kind"].lower() == app.kind)
    for field in ("applied", "runCount", "failures", "outputs", "target", "inventory"):
        assert after.get(field) == before.get(field), field
    assert "leftBehind" not in after

    # The request is still on the object, and must not act on a later entry with the same id.
    await world.edit(app.name, approval="Never")
    await app.ready()
    await move_to("app")
    assert (await move_to("other"))["id"] == entry["id"]
    await world.settle()
    done = await run(f"left-behind dismiss {app.name} {entry['id']} --yes")
    assert (done.exit_code, await copies()) == (0, [True, True]), done.stderr
    assert condition(await world.get(app.name), "LeftBehind") is None


async def test_a_failed_destroy_blocks_nothing_and_no_entry_goes_in_silence(
    world, app, run, monkeypatch
):
    await app.create(**await app.make_movable())
    await app.ready()
    await app.move_to("other")
    [entry] = (await app.seen(lambda o: View(o).ready and "leftBehind" in o["status"]))[
        "leftBehind"
    ]

    await world.delete("cluster/app")
    await world.gone("cluster/app")
    failed = await run(f"left-behind destroy {app.name} {entry['id']} --yes")
    assert (failed.exit_code, "the destroy failed" in failed.stderr) == (1, True), failed.stderr
    await app.push("first", "two")
    assert "failures" not in await app.ready()

    await world.edit(app.name, suspend=True)
    await app._add_cluster("app", "app")
    await world.ready("cluster/app")
    await world.patch(app.name, {"metadata": {"annotations": {DESTROY_LEFT_BEHIND: entry["id"]}}})
    await world.settle()
    assert await app.exists_at("app")
    await world.patch(app.name, {"metadata": {"annotations": {DESTROY_LEFT_BEHIND: None}}})
    await world.edit(app.name, suspend=False)

    monkeypatch.setattr(left_behind, "MOST_ENTRIES", 1)
    await app.move_to("app")
    await app.seen(lambda obj: View(obj).reason == "TooManyLeftBehind")
    await app.move_to("other")
    await app.ready()

    await world.delete(app.name)
    await world.gone(app.name)
    assert (await app.exists_at("app"), await app.exists_at("other")) == (True, False)
    last = [each for each in await world.events("app") if each["reason"] == "LeftBehind"][-1]
    assert f"{entry['description']} still exists" in last["message"]


@on(DRIVERS)
async def test_a_repair_that_would_destroy_waits_even_if_a_run_is_requested(world, app):
    more = {"interval": "10m"} if app.kind == "cloudformationstack" else {}
    await app.create(editable=True, drift={"repair": True}, **more)
    await app.ready()
    await app.drifted("False")
    await app.drift_destructively()
    drifted = await app.live()
    await world.skip(0 if app.watched else 601)
    plan = await app.waiting()
    assert (plan["guard"], plan["destructive"]) == ("Repair", True)
    assert "drift repair" in notified(world, "app")[-1]

    await world.request(app.name)
    await world.restart(**app.settings)
    plan = await app.waiting()
    assert (await app.runs(), await app.live()) == (1, drifted)
    await app.approve(plan)
    await app.ready()
    assert await app.live() == {"first": "one"}


@on([StackDriver])
async def test_new_inputs_that_carry_a_repair_wait_only_for_what_the_repair_destroys(world, app):
    async def push_over_drift(text, *files):
        await world.edit(app.name, suspend=True)
        await app.edit_by_hand("first", text)
        await world.skip(601)
        await app.drifted("True", "spec.suspend")
        await push(*files)
        await world.edit(app.name, suspend=False)

    async def push(*names):
        program = app.files("first", "one")["__main__.py"]
        wanted = repr(dict.fromkeys(("first", *names), "one"))
        await app.push(
            "first", "one", **{"__main__.py": program.replace("{'first': 'one'}", wanted)}
        )

    await app.create(editable=True, drift={"repair": True})
    await app.ready()
    await push("second")
    await app.ready()
    await push_over_drift("by hand")
    await app.ready()
    assert await app.live() == {"first": "one"}

    await push_over_drift("stuck", "third")
    assert ((await app.waiting())["guard"], await app.live()) == ("Repair", {"first": "stuck"})


@on(DRIVERS)
async def test_an_automatic_rollback_keeps_data_and_an_undo_does_not_ask(world, app, fleet):
    async def push_second():
        claim = {f"{app.folder}/claim.yaml": json.dumps(CLAIM)} if app.folder else {}
        await app.push("second", "two", **claim)

    await app.open(editable=False)
    app.commit = good = app.repo.commit(app.files("first", "one"))
    await world.secret("given", TOKEN=TOKEN)
    await world.config_map("gate", ok="yes")
    template = app.object(**{"skipAwait": True} if app.folder else {})["spec"]
    gate = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gate", "namespace": world.namespace}
    gate |= {"expression": "object.data.ok == 'yes'", "serviceAccountName": "checker"}
    rights = manifest(
        "RoleBinding",
        "checker",
        "rbac.authorization.k8s.io/v1",
        roleRef={
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "cluster-admin",
        },
        subjects=[{"kind": "ServiceAccount", "name": "checker"}],
    )
    await fleet.join("one", "canary", provider={"namespace": world.namespace})
    await world.apply(
        manifest("ServiceAccount", "checker"),
        rights,
        git_source(app.repo.url, interval="100h"),
        sequence(stage("canary", checks=[{"name": "gate", "object": gate}]), onFailure="Rollback"),
        release("app", find_kind(app.kind).kind, template),
    )
    await world.start(**app.settings)
    await fleet.reaches(1, "COMPLETED", "app")
    app.name = f"{app.kind}/app-one"

    await world.config_map("gate", ok="no")
    await push_second()
    await fleet.reaches(2, "FAILED", "app")
    app.commit = good
    if app.folder:
        plan = await postponed(app)
        assert (await app.live(), await has_claim(app)) == ({"first": "one"}, True)
    else:
        plan = await app.waiting()
        await world.restart(**app.settings)
        await world.skip(2 * 3600)
        status = await fleet.waits(2, "RollbackApproval", release="app")
        assert (status["waitingFor"]["cluster"], status["rollback"].get("endTime")) == ("one", None)
        assert (plan["guard"], await app.live()) == ("Rollback", {"second": "two"})
        assert "RolloutHeld" in await world.reasons("app-2")
    assert plan["id"] in notified(world, "app-one")[-1]
    if not app.folder:
        await app.approve(plan)
    status = await fleet.rollout(2, lambda s: s["rollback"].get("endTime"), "app")
    assert (status["rollback"].get("incomplete"), await app.live()) == (None, {"first": "one"})
    child = await world.get(app.name)
    written = child["metadata"]["annotations"][AUTOMATIC_ROLLBACK_ANNOTATION]
    assert child["status"]["handledRollback"] == written

    await world.config_map("gate", ok="yes")
    await fleet.ask("again", "app")
    await fleet.reaches("again", "COMPLETED")
    await world.edit("rollout/again", undo=True)
    await fleet.rollout("again", lambda s: s.get("rollback", {}).get("endTime"))
    assert await app.live() == {"first": "one"}


@on(DRIVERS + VARIANTS)
async def test_a_namespaces_minimum_gates_an_object_that_sets_none(world, app):
    opened = app.open

    async def open_with_minimum(*, editable):
        await opened(editable=editable)
        app.settings["minimum_approval"] = MinimumApproval.parse(["test-*=Destructive", "x=Always"])

    app.open = open_with_minimum
    await app.create(approval="Never")
    assert (await app.ready())["minimumApproval"] == "Destructive"
    await app.push("second", "two")
    plan = await app.waiting()
    assert "--minimum-approval is Destructive" in View(await world.get(app.name)).message
    assert await app.live() == {"first": "one"}
    await app.approve(plan)
    await app.ready()
    assert await app.live() == {"second": "two"}


async def test_a_template_cannot_approve_its_child_under_a_minimum(world, fleet):
    await fleet.join("one", "canary")
    await fleet.push("A")
    minimum = MinimumApproval.parse(["*=Always"])
    await fleet.start(sequence(stage("canary")), release(), minimum_approval=minimum)
    child = await world.wait("manifestset/web-one", lambda obj: View(obj).waiting_plan)
    approval = {"annotations": {APPROVE: child["status"]["plan"]["id"]}}
    await world.edit("fleetrelease/web", template={"metadata": approval})
    await world.wait("rollout/web-2", lambda obj: "state" in obj["status"])
    await world.edit("rollout/web-1", cancelled=True)
    await fleet.waits(2, "Cluster")
    assert await fleet.versions("one") == [None]
    annotations = (await world.get("manifestset/web-one"))["metadata"]["annotations"]
    assert (annotations["sealane.dev/rollout"], APPROVE in annotations) == ("2", False)


@pytest.mark.parametrize(
    "rule", ["prod", "prod=", "prod=always", "prod=Never", "a,b=Always", "=Always"]
)
def test_a_malformed_minimum_is_refused(rule):
    with pytest.raises(ValueError, match="NAMESPACE=Destructive"):
        MinimumApproval.parse([rule])


def test_the_strictest_minimum_applies():
    minimum = MinimumApproval.parse(["prod-1=Always", "prod-*=Destructive"])
    assert [minimum.of(each) for each in ("prod-1", "prod-2", "dev")] == [
        "Always",
        "Destructive",
        None,
    ]


@pytest.mark.parametrize(
    ("change", "held_by"),
    [
        (Change("Update", "a"), []),
        (Change("Move", "a"), ["Repair"]),
        (Change("Update", "a", unasked=True), ["TakeOver"]),
        (Change("Delete", "a", holds_data=False), ["TakeOver"]),
        (Change("Replace", "a", holds_data=False), ["TakeOver", "Repair"]),
        (Change("MayReplace", "a"), ["TakeOver", "Repair", "Rollback"]),
        (Change("Delete", "a"), ["TakeOver", "Repair", "Rollback"]),
        (Change("Delete", "a", postponed=True), ["Prune"]),
    ],
)
def test_which_guards_hold_a_change_back(change, held_by):
    every = (None, "TakeOver", "Repair", "Rollback", "Prune")
    assert [guard for guard in every if guards.is_guarded(guard, [change])] == held_by
