"""`status.phase` and `status.blockedBy` stay true as the world changes."""

import json

from sealane.api.view import View
from tests.support.drivers import HELD, TOKEN
from tests.support.pulumi import Gate, yaml_project


def in_phase(phase):
    return lambda obj: obj["status"].get("phase") == phase


async def test_only_what_has_been_ready_is_degraded(world, app):
    await app.create()
    await app.ready()
    await app.push("first", "one", **{"app/held.yaml": json.dumps(HELD)})
    await app.seen(in_phase("Verifying"))

    # A failure in between changes Ready, but the Deployment has still never been healthy.
    await world.clock.skip(5)
    await world.delete("secret/given")
    status = await app.seen(in_phase("Failed"))
    assert (status["blockedBy"]["kind"], status["blockedBy"]["name"]) == ("Secret", "given")
    await world.secret("given", TOKEN=TOKEN)
    status = await app.seen(lambda obj: not in_phase("Failed")(obj))
    assert (status["phase"], status.get("blockedBy")) == ("Verifying", None)

    await app.release_run()
    await app.ready()
    lost = {"readyReplicas": 0, "availableReplicas": 0, "conditions": []}
    await app.cluster.patch(HELD, {"status": lost}, subresource="status")
    await app.seen(in_phase("Degraded"))

    await world.edit(app.name, suspend=True)
    await app.seen(in_phase("Suspended"))
    await world.delete(app.name)
    obj = await world.wait(app.name, lambda obj: "spec.suspend" in View(obj).message)
    assert obj["status"]["phase"] == "Suspended"


async def test_a_plan_that_waits_for_a_worker_is_queued(world, stacks):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack("first"))
    await world.start(stack_workers=1)
    await gate.reached()
    await world.apply(stacks.stack("second", approval="Always"))
    await world.wait("stack/second", in_phase("Queued"))
    gate.open()
    await world.wait("stack/second", in_phase("AwaitingApproval"))
