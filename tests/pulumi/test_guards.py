"""Take-overs, moves to another stack, and runs that are held to their plans."""

import contextlib
import json
from dataclasses import replace
from functools import partial

import pytest
from pytest import param

from sealane.api.view import View
from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.backend import check_durable
from sealane.kinds.pulumi.cli.plan_parser import Steps, planned_changes
from sealane.kinds.pulumi.guard import allowance_of, excess
from sealane.kinds.pulumi.model import StackTarget
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kinds.pulumi.targets import Targets, location
from sealane.reconciler.changes import UNKNOWN, Change, CheckedPlan, FieldChange
from tests.support.jobs import IMAGE, Node, in_job
from tests.support.previews import actions, approve, fields
from tests.support.pulumi import FILES_PROGRAM, files_project, yaml_project
from tests.support.world import condition

APP = "stack/app"


@pytest.fixture(params=["process", "job"])
async def stack(request, world, stacks, monkeypatch):
    """Starts the operator, and returns what makes a Stack that runs in one of the two ways."""
    jobs = request.param == "job"
    async with Node(world, monkeypatch) if jobs else contextlib.nullcontext():
        await world.start(**({"job_image": IMAGE} if jobs else {}))
        yield partial(in_job, stacks) if jobs else stacks.stack


def stash(value, **options):
    return {"type": "pulumi:index:Stash", "properties": {"input": value}, "options": options}


def commit(stacks, resources, **more):
    stacks.repo.commit({"Pulumi.yaml": yaml_project(resources=resources, **more)})


def live(stacks, *where):
    resources = (stacks.checkpoint(*where) or {}).get("resources") or ()
    return {r["urn"].rpartition("::")[2]: r for r in resources if r["type"].endswith(":Stash")}


async def waiting(world, unlike=None):
    def has_plan(obj):
        plan = obj.get("status", {}).get("plan", {})
        return plan.get("waiting") and plan["id"] != (unlike or {}).get("id")

    return (await world.wait(APP, has_plan, timeout=120))["status"]


async def annotate(world, name, value):
    await world.patch(APP, {"metadata": {"annotations": {f"sealane.dev/{name}": value}}})


def just_before(world, command, source, destination):
    """Move a file into place once, after Sealane's last check and before the real command."""
    script = world.dir / "bin/pulumi"
    hook = f'[ "$1" = {command} ] && [ -e "{source}" ] && mv "{source}" "{destination}"'
    script.write_text(script.read_text().replace("\nexec ", f"\n{hook}\nexec "))


@pytest.mark.long
async def test_a_take_over_that_destroys_waits_and_deleting_it_destroys_nothing(
    world, stacks, stack
):
    config = {"size": {"type": "string", "default": "small"}, "zone": {"type": "string"}}
    commit(stacks, {"kept": stash("${size}"), "table": stash("${zone}")}, config=config)
    await stacks.pulumi("stack", "init", "app")
    await stacks.pulumi("up", "-yf", "-c", "size=large", "-c", "zone=a")
    (stacks.repo.path / "Pulumi.app.yaml").unlink()
    theirs = stacks.checkpoint()
    commit(stacks, {"kept": stash("${size}")}, config=config)
    wanted = stack(config={"zone": "b"}, destroyOnFinalize=True)
    await world.apply(wanted)

    status = await waiting(world)
    plan = status["plan"]
    assert actions(plan) == {"table": "Delete", "kept": "Update", "config": "Update"}
    assert list(fields(plan, "config").values()) == [
        {"path": "app:size", "before": '"large"', "after": '"small"'}
    ]
    assert (plan["guard"], [run["result"] for run in status["history"]]) == (
        "TakeOver",
        ["Stopped"],
    )
    assert not status.keys() & {"failures", "target", "lastUpdate"}
    await world.delete(APP)
    await world.gone(APP)
    assert stacks.checkpoint() == theirs

    await world.apply(wanted)
    status = (await approve(world, APP, (await waiting(world))["plan"]))["status"]
    assert (list(live(stacks)), status["target"]["stack"]) == (["kept"], "app")
    assert "newTarget" not in status


@pytest.mark.long
async def test_a_move_is_planned_and_listed_until_its_stack_is_destroyed(world, stacks, stack):
    async def moved(**spec):
        await world.edit(APP, **spec)
        status = (await world.ready(APP))["status"]
        assert status["target"]["stack"] == spec["stack"]
        return [each["description"].split()[2] for each in status.get("leftBehind", ())]

    commit(stacks, {"table": stash("a")}, outputs={"stack": "${pulumi.stack}"})
    await world.apply(stack())
    assert (await world.ready(APP))["status"]["runCount"] == 1
    assert stacks.take_calls() == ["stack export", "stack init", "up"]
    assert await moved(stack="organization/app/app", backend=f"{stacks.backend}/") == []

    await world.edit(APP, stack="next", approval="Destructive")
    plan = (await waiting(world))["plan"]
    assert [each["action"] for each in plan["changes"]] == ["Move", "Create", "Create"]
    assert await moved(stack="next", approval="Never") == ["organization/app/app"]
    assert await moved(stack="app") == ["next"]

    await world.apply(stack(name="other", stack="next", suspend=True))
    theirs = {"backend": stacks.backend, "project": "app", "stack": "next"}
    await world.patch("stack/other", {"status": {"target": theirs}}, "status")
    before = (await world.get(APP))["status"]
    id = before["leftBehind"][0]["id"]
    await annotate(world, "destroy-left-behind", id)
    await world.wait(APP, lambda o: "Stack other deploys" in json.dumps(o["status"]["leftBehind"]))
    await world.delete("stack/other")
    await world.gone("stack/other")
    assert live(stacks, "next")

    await annotate(world, "destroy-left-behind", f"{id}@again")
    after = await world.wait(APP, lambda o: "leftBehind" not in o["status"], timeout=60)
    assert (stacks.checkpoint("next"), list(live(stacks))) == (None, ["table"])
    assert condition(after)["status"] == "True"
    for name in ("target", "outputs", "lastUpdate"):
        assert after["status"][name] == before[name]


@pytest.mark.long
async def test_a_stack_whose_state_was_copied_to_rename_it_is_not_destroyed(world, stacks):
    commit(stacks, {"table": stash("a")})
    await world.apply(stacks.stack())
    await world.start()
    await world.ready(APP)
    folder = stacks.state / ".pulumi/stacks/app"
    state = (folder / "app.json").read_text()
    for old in ("urn:pulumi:app", "::app-app", "organization/app/app"):
        state = state.replace(old, old.removesuffix("app") + "next")
    (folder / "next.json").write_text(state)
    await world.edit(APP, stack="next")
    [entry] = (await world.ready(APP))["status"]["leftBehind"]
    assert live(stacks, "next")["table"]["id"] == live(stacks)["table"]["id"]

    await annotate(world, "destroy-left-behind", entry["id"])
    await world.wait(APP, lambda o: "may be a copy" in json.dumps(o["status"].get("leftBehind")))
    assert live(stacks)


@pytest.mark.long
async def test_neither_an_update_nor_a_destroy_goes_beyond_its_plan(world, stacks, stack):
    zone, changed = world.dir / "zone", world.dir / "changed"
    zone.write_text("a")
    # An input with a new value each time must not make Pulumi refuse its own update plan.
    random = {"fn::readFile": "/proc/sys/kernel/random/uuid"}
    table = stash({"fn::readFile": str(zone)}, replaceOnChanges=["input"])
    commit(stacks, {"table": table, "note": stash("first")})
    await world.apply(stack(refresh=True, destroyOnFinalize=True))
    await world.ready(APP)
    first = live(stacks)["table"]

    await world.edit(APP, approval="Destructive")
    await world.ready(APP)
    changed.write_text("b")
    just_before(world, "up", changed, zone)
    commit(stacks, {"table": table, "note": stash("second")})
    await world.request(APP)
    await world.wait(APP, lambda o: o["status"].get("failures"), timeout=120)
    await world.clock.skip(10)
    status = await waiting(world)
    assert "differed from its plan" in status["history"][0]["message"]
    assert actions(status["plan"])["table"] == "Replace"
    assert live(stacks)["table"]["id"] == first["id"]
    await approve(world, APP, status["plan"])
    assert live(stacks)["table"]["inputs"]["input"] == "b"

    commit(stacks, {"table": table, "note": stash(random)}, outputs={"random": random})
    await world.request(APP)
    done = await world.wait(
        APP, lambda o: o["status"].get("outputs") or o["status"].get("failures")
    )
    assert done["status"]["history"][0]["result"] == "Succeeded"

    file = stacks.state / ".pulumi/stacks/app/app.json"
    state, added = json.loads(file.read_text()), live(stacks)["note"]
    state["checkpoint"]["latest"]["resources"].append(added | {"urn": f"{added['urn']}-new"})
    (world.dir / "grown").write_text(json.dumps(state))
    just_before(world, "destroy", world.dir / "grown", file)
    await world.delete(APP)
    plan = (await waiting(world))["plan"]
    await annotate(world, "approve", plan["id"])
    await world.wait(APP, lambda o: o["status"].get("failures"), timeout=120)
    await world.clock.skip(10)
    plan = (await waiting(world, plan))["plan"]
    assert actions(plan)["note-new"] == "Delete"
    assert "note-new" in live(stacks)
    await annotate(world, "approve", plan["id"])
    await world.gone(APP)
    assert stacks.checkpoint() is None


@pytest.mark.long
async def test_a_take_over_can_be_approved_although_an_input_is_new_each_time(world, stacks):
    note = stash({"fn::readFile": "/proc/sys/kernel/random/uuid"})
    commit(stacks, {"note": note, "table": stash("a")})
    await stacks.pulumi("stack", "init", "app")
    await stacks.pulumi("up", "-yf")
    commit(stacks, {"note": note})
    await world.apply(stacks.stack())
    await world.start()
    plan = (await waiting(world))["plan"]
    assert fields(plan, "note")["input"]["after"] == "[unknown]"
    await approve(world, APP, plan)
    assert list(live(stacks)) == ["note"]


@pytest.mark.long
async def test_neither_a_dependent_nor_a_later_commit_gets_a_replacement_unasked(world, stacks):
    zone = world.dir / "zone"
    zone.write_text("a")
    table = stash({"fn::readFile": str(zone)}, replaceOnChanges=["input"])
    commit(stacks, {"table": table})
    await world.apply(stacks.stack())
    await world.start()
    await world.ready(APP)
    first = live(stacks)["table"]

    zone.write_text("b")
    await world.skip(601)
    needs = [{"name": "app", "requirement": {"succeededWithinDuration": "10m"}}]
    await world.apply(stacks.stack("user", prerequisites=needs))
    plan = (await waiting(world))["plan"]
    assert (plan["guard"], actions(plan)["table"]) == ("Repair", "Replace")

    await world.edit(APP, suspend=True)
    await world.settle()
    commit(stacks, {"table": table, "note": stash("unrelated")})
    await world.edit(APP, suspend=False)
    plan = (await waiting(world, plan))["plan"]
    assert (actions(plan)["note"], live(stacks)) == ("Create", {"table": first})
    assert "heldRepair" not in (await approve(world, APP, plan))["status"]
    await world.ready("stack/user")


@pytest.mark.long
@pytest.mark.parametrize("source", ["go", "conda-forge"])
async def test_what_an_update_plan_cannot_foresee_still_gets_deployed(world, stacks, source):
    async def deploy(more, **spec):
        revision = stacks.repo.commit(files_project() | {"__main__.py": FILES_PROGRAM + more})
        await world.edit(APP, **spec)
        await world.request(APP)
        status = (await world.wait(APP, partial(has_ended, revision)))["status"]
        if status.get("failures"):
            await world.clock.skip(30)
            await world.ready(APP, revision)
        return status.get("failures", 0)

    def has_ended(revision, obj):
        status = obj["status"]
        return (
            View(obj).state in ("Ready", "Failed") and status["history"][0]["revision"] == revision
        )

    await stacks.use(source)
    stacks.repo.commit(files_project())
    await world.apply(stacks.files_stack({"a": "one"}, destroyOnFinalize=True))
    await world.start()
    await world.ready(APP)
    nested = """
def file(name, path=None, **options):
    props = {"path": f"{config.require('folder')}/{path or name}", "text": name}
    return File(Files(), name, props, pulumi.ResourceOptions(**options))
file("outer").id.apply(lambda _: file(INNER))
"""
    assert await deploy(nested.replace("INNER", '"inner"'), approval="Destructive") == 1
    assert stacks.files().keys() == {"a", "outer", "inner"}

    renamed = nested.replace("INNER", '"moved", "inner", aliases=[pulumi.Alias(name="inner")]')
    assert await deploy(renamed) == 0
    assert stacks.files()["inner"] == "moved"

    only = ["urn:pulumi:app::app::pulumi-python:dynamic:Resource::a"]
    assert not await deploy(f"{renamed}\nfile('b')", targets=only, config={"files": {"a": "two"}})
    assert (stacks.files()["a"], "b" in stacks.files()) == ("two", False)

    await world.edit(APP, targets=None, approval="Always")
    await world.delete(APP)
    plan = await world.wait(APP, lambda o: o["status"].get("plan", {}).get("action") == "Destroy")
    await annotate(world, "approve", plan["status"]["plan"]["id"])
    await world.gone(APP)
    assert (stacks.files(), stacks.checkpoint()) == ({}, None)


UPDATE = Change("Update", "db", [FieldChange("size", 1, 2), FieldChange("name", "a", UNKNOWN)], "i")


@pytest.mark.parametrize(
    ("approved", "now", "allowed"),
    [
        param(True, {"fields": [UPDATE.fields[0], FieldChange("name", "a", "x")]}, True, id="same"),
        param(True, {"fields": [FieldChange("size", 1, 3)]}, False, id="another value"),
        param(False, {"fields": [FieldChange("size", 1, 3)]}, True, id="values nobody approved"),
        param(False, {"action": "Replace"}, False, id="another action"),
        param(False, {"resource": "cache"}, False, id="another resource"),
        param(False, {"unshown": "j"}, False, id="another resource of the same name"),
    ],
)
def test_a_run_is_compared_with_its_checked_plan(approved, now, allowed):
    allowance = allowance_of(CheckedPlan([UPDATE], approved), guards_take_over=False)
    assert (not excess(allowance, [replace(UPDATE, **now)])) is allowed


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("s3://b dev", "s3://b/?region=x&awssdk=v2 org/app/dev", True),
        ("https://app.pulumi.com a/dev", "https://api.pulumi.com/ a/app/dev", True),
        ("postgres://me:old@db/state dev", "postgres://me:new@db/state dev", True),
        ("https://api.pulumi.com a/dev", "https://api.pulumi.com b/dev", False),
        ("s3://b dev", "s3://b prod", False),
        ("s3://b dev", "s3://b/prefix dev", False),
        ("s3://b?endpoint=x dev", "s3://b?endpoint=y dev", False),
    ],
)
def test_spellings_of_one_stack_are_no_move(one, other, same):
    (first, first_name), (second, second_name) = one.split(), other.split()
    plain = StackTarget(backend=first, project="app", stack=first_name)
    hashes = {"backend_hash": repr(second), "location_hash": repr(location(second))}
    secret = StackTarget(project="app", stack=second_name, **hashes)
    assert Targets(repr).same(plain, secret) is same
    assert not Targets(repr).same(plain, plain.model_copy(update={"project": "renamed"}))


def step(op, type, name="x", region="a", **old):
    sides = {"old": {"inputs": {"region": "a"}, **old}, "new": {"inputs": {"region": region}}}
    return {"op": op, "urn": f"urn:pulumi:dev::app::{type}::{name}", "type": type, **sides}


def test_only_a_resource_that_a_provider_would_delete_holds_data():
    steps = [
        step("delete", "aws:s3:Bucket", "real", custom=True),
        step("delete", "aws:s3:Bucket", "retained", custom=True, retainOnDelete=True),
        step("delete", "my:Component"),
        step("delete", "pulumi:providers:aws", custom=True),
    ]
    changes = planned_changes(Steps(steps), {}, ())
    assert [each.holds_data for each in changes] == [True, False, False, False]


def test_a_new_region_shows_on_the_default_provider_and_on_what_it_replaces():
    provider = step("replace", "pulumi:providers:aws", "default_6_0_0", region="b", custom=True)
    bucket = step("replace", "aws:s3:Bucket", custom=True) | {"keys": ["provider"]}
    changes = planned_changes(Steps([provider, bucket]), {}, ())
    assert [(c.action, c.holds_data, [f.path for f in c.fields]) for c in changes] == [
        ("Replace", True, ["(provider)"]),
        ("Replace", False, ["region"]),
    ]


def test_no_stack_begins_in_a_folder_that_is_lost_with_the_cache(tmp_path):
    check_durable("file://./state", PulumiSettings(tmp_path, tmp_path, 1, {}))
    with pytest.raises(TerminalError, match=r"spec\.backend"):
        check_durable("file://./state", PulumiSettings(tmp_path, None, 1, {}))
