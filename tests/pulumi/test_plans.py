"""What only Pulumi's plans, checks for drift and outputs have to get right."""

import base64
import json

import pytest

from sealane.kinds.pulumi.cli.plan_parser import Steps, mask_random_values, planned_changes
from sealane.reconciler.changes import UNKNOWN
from tests.support.pulumi import files_project, secret_ref, yaml_project
from tests.support.world import condition

APP, ROOT = "stack/app", "pulumi:pulumi:Stack app-app"


async def waiting(world, unlike=None, name=APP):
    def has_plan(obj):
        plan = obj.get("status", {}).get("plan", {})
        return plan.get("waiting") and plan["id"] != (unlike or {}).get("id")

    return (await world.wait(name, has_plan))["status"]["plan"]


async def approve(world, plan):
    await world.patch(APP, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})


def listed(plan):
    return {c["resource"]: (c["action"], c.get("fields", [])) for c in plan["changes"]}


@pytest.mark.long
async def test_a_new_stack_is_planned_apart_and_a_new_secret_output_is_a_change(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"host": "db"}, name="base")})
    await stacks.pulumi("stack", "init", "prod")
    await stacks.pulumi("up", "--yes", "--skip-preview")
    base = {
        "type": "pulumi:pulumi:StackReference",
        "properties": {"name": "organization/base/prod"},
    }
    project = yaml_project(
        {"host": '${base.outputs["host"]}', "token": "${token}"},
        config={"token": {"type": "string", "secret": True}},
        resources={"base": base},
    )
    stacks.repo.commit({"Pulumi.yaml": project})
    await world.secret("login", token="MARKER-one")
    spec = {
        "secretsRef": {"token": secret_ref("login", "token")},
        "writeOutputs": {"secret": "out"},
    }
    await world.apply(stacks.stack(approval="Always", **spec))
    await world.start()

    first = await waiting(world)
    host, token = {"path": "outputs.host", "after": '"db"'}, {"path": "outputs.token"}
    assert listed(first) == {ROOT: ("Create", [host, token | {"after": "[secret]"}])}
    assert stacks.checkpoint() is None
    assert not any("processes" in obj.get("status", {}) for obj in world.seen)
    await approve(world, first)
    await world.ready(APP)
    written = (await world.get("secret/out"))["data"]
    assert base64.b64decode(written["token"]) == b"MARKER-one"

    await world.secret("login", token="MARKER-two")
    both = {"before": "[secret]", "after": "[secret]"}
    assert listed(await waiting(world, first)) == {ROOT: ("Update", [token | both])}
    assert "MARKER" not in json.dumps([obj.get("status") for obj in world.seen])


@pytest.mark.long
async def test_the_plan_of_a_repair_puts_drift_back_and_a_destroy_lists_the_state(world, stacks):
    stacks.repo.commit(files_project())
    await world.apply(stacks.files_stack({"a": "one"}, destroyOnFinalize=True))
    await world.start()
    await world.ready(APP)
    state, file = stacks.checkpoint(), "pulumi-python:dynamic:Resource a"
    (stacks.folder / "a").write_text("by hand")
    await world.edit(APP, approval="Always", drift={"interval": "1h", "repair": True})

    plan = await waiting(world)
    back = {file: ("Update", [{"path": "text", "before": '"by hand"', "after": '"one"'}])}
    drifted = await world.get(APP)
    assert listed(plan) == listed(drifted["status"]["drift"]) == back
    assert condition(drifted, "Drifted")["status"] == "True"

    await world.delete(APP)
    assert listed(await waiting(world, plan)) == {file: ("Delete", []), ROOT: ("Delete", [])}
    assert (stacks.checkpoint(), stacks.locks()) == (state, [])


def step(op, old=None, new=None, **more):
    states = {"old": old, "new": new}
    states = {k: v and {"custom": True, "inputs": v} for k, v in states.items()}
    urn = "urn:pulumi:dev::app::aws:s3:Bucket::logs"
    return {"op": op, "urn": urn, "type": "aws:s3:Bucket", "provider": "aws", **states, **more}


def plan_of(*steps):
    return planned_changes(Steps(list(steps)), {}, ())


def test_a_replacement_is_one_change_whose_random_name_is_unknown():
    def preview(name):
        sides = ({"bucket": "logs-0000000", "zone": "a"}, {"bucket": name, "zone": "b"})
        return [step(op, *sides) for op in ("create-replacement", "replace", "delete-replaced")]

    assert Steps(preview("logs-1a2b3c4")).may_autoname
    [change] = mask_random_values(
        plan_of(*preview("logs-1a2b3c4")), plan_of(*preview("logs-5d6e7f8"))
    )
    assert change.action == "Replace"
    assert {f.path: f.after for f in change.fields} == {"bucket": UNKNOWN, "zone": "b"}


def test_an_unknown_input_may_replace_unless_the_provider_has_judged_it():
    sides = ({"zone": "a"}, {"zone": "04da6b54-80e4-46f7-96ec-b56ff0331ba9"})
    assert plan_of(step("update", *sides))[0].action == "MayReplace"
    assert plan_of(step("update", *sides, diffs=["zone"]))[0].action == "Update"
