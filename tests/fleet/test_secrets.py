"""A Secret of values goes by stages, from immutable copies. A credential does not."""

import base64
import json

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.fleet.releases.children import digest
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.reconciler.fingerprint import KEY_SECRET
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import config_map, manifest

AT_ONCE = [stage("canary"), stage("rest")]
GATED = [stage("canary"), stage("rest", requireApproval=True)]
READS = {"substituteFrom": [{"kind": "Secret", "name": "db"}]}
SOURCE = {"sourceRef": {"kind": "GitSource", "name": "source"}}


async def begin(fleet, *objects, **spec):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    await fleet.push("${VERSION}")
    await fleet.start(sequence(*AT_ONCE, onFailure="Rollback"), *objects, release(**spec))
    await fleet.reaches(1, "COMPLETED")


async def copies(world):
    found = await world.client.list(SECRETS, world.namespace, selector=RELEASE_LABEL)
    assert all(each["immutable"] for each in found)
    return {base64.b64decode(o["data"]["VERSION"]).decode(): o["metadata"]["name"] for o in found}


async def run_counts(world, *children):
    await world.settle()
    return [(await world.ready(each))["status"]["runCount"] for each in children]


async def test_a_secret_goes_by_stages_masked_and_its_copies_are_collected(fleet, world):
    await world.secret("db", VERSION="first-password")
    await begin(fleet, template=READS, historyLimit=0)
    guess = digest(["web", "db", {"VERSION": "first-password"}], 10)
    assert guess not in (await copies(world))["first-password"]

    await world.apply(sequence(*GATED, onFailure="Rollback"))
    await world.secret("db", VERSION="second-password")
    await fleet.waits(2, "Approval")
    assert await fleet.versions() == ["second-password", "first-password"]
    await world.edit("rollout/web-2", approvedStages=["rest"])
    await world.gone("rollout/web-1")
    assert list(await copies(world)) == ["second-password"]

    # The API server quotes the label that it refuses.
    refused = config_map("web")
    refused["metadata"]["labels"] = {"a": "NOT ${VERSION}"}
    await fleet.commit({"web/all.yaml": json.dumps(refused)})
    status = await fleet.rollout(3, lambda s: "endTime" in s.get("rollback", {}))
    assert "NOT [secret]" in status["message"]
    assert "-password" not in json.dumps([world.seen, await world.events()])

    await world.delete("fleetrelease/web")
    await world.gone("fleetrelease/web")
    assert await copies(world) == {}


async def test_a_lost_copy_or_key_starts_no_rollout(fleet, world):
    await world.secret("db", VERSION="A")
    await begin(fleet, template=READS)
    before = await copies(world)
    await world.stop()
    await world.delete(f"secret/{before['A']}")
    await world.start()
    await world.settle()
    assert await copies(world) == before

    await world.delete(f"secret/{KEY_SECRET}")
    await world.restart()
    await world.settle()
    assert (await fleet.rollouts(), await copies(world)) == (["web-1"], before)
    await world.secret("db", VERSION="B")
    await fleet.reaches(2, "COMPLETED")
    await world.edit("rollout/web-2", undo=True)
    await fleet.runs("one", "A")


async def test_a_release_waits_for_data_that_comes_later_and_restores_its_copies(fleet, world):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    await fleet.push("${VERSION}")
    reads = [
        {"kind": "ConfigMap", "name": "site"},
        {"kind": "Secret", "name": "db-${cluster.name}"},
    ]
    await fleet.start(sequence(*AT_ONCE), release(template={"substituteFrom": reads}))
    await world.in_state("fleetrelease/web", "Waiting", "there is no ConfigMap site")
    await world.apply(config_map("site", REGION="eu"))
    await world.in_state("fleetrelease/web", "Waiting", "there is no Secret db-one")
    await world.secret("db-one", VERSION="A")
    await fleet.waits(1, "HeldBack", "rest")
    await world.secret("db-two", VERSION="B")
    await fleet.reaches(1, "COMPLETED")

    copy = (await world.get("rollout/web-1"))["spec"]["frozen"]["configMaps"]["site"]
    await world.delete(f"configmap/{copy}")
    assert (await fleet.versions(), await fleet.rollouts()) == (["A", "B"], ["web-1"])
    assert await world.client.find(CONFIG_MAPS, world.namespace, copy)


async def test_a_live_secret_reaches_all_at_once_until_it_is_staged_again(fleet, world):
    await world.secret("db", VERSION="A")
    await begin(fleet, template=READS)
    await world.apply(sequence(*GATED))
    await world.edit("fleetrelease/web", liveSecrets=["d*"])
    await world.settle()
    await world.secret("db", VERSION="B")
    await fleet.runs("one", "B")
    await fleet.runs("two", "B")

    runs = await run_counts(world, "manifestset/web-one", "manifestset/web-two")
    await world.edit("fleetrelease/web", liveSecrets=[])
    assert await run_counts(world, "manifestset/web-one", "manifestset/web-two") == runs
    assert await fleet.rollouts() == ["web-1"]
    await world.secret("db", VERSION="C")
    await fleet.waits(2, "Approval")
    assert await fleet.versions() == ["C", "B"]


async def test_the_writer_of_a_copied_secret_is_destroyed_after_its_readers(fleet, world):
    await fleet.commit({f"chart/{path}": text for path, text in chart_files().items()})
    spec = SOURCE | {"chart": "chart", "writeOutputs": {"secret": "db"}}
    spec |= {"namespace": world.namespace}
    writer = manifest("ChartRelease", "writer", "sealane.dev/v1", spec=spec)
    await begin(fleet, writer, template=READS | {"substitute": {"VERSION": "A"}})
    await world.delete("chartrelease/writer")
    await world.in_state("chartrelease/writer", "Waiting", "ManifestSet/web-one")
    await world.delete("fleetrelease/web")
    await world.gone("chartrelease/writer")
