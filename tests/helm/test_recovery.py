"""A stuck release is recovered, and never by uninstalling it."""

import json
import subprocess

from sealane.kube import yaml
from tests.support.manifests import config_map, crd, manifest
from tests.support.operator_process import OperatorProcess
from tests.support.releases import SETTINGS, WEB, job, optional
from tests.support.waiting import until


async def has_replicas(releases, count):
    async def check():
        return ((await releases.get(WEB)) or {}).get("spec", {}).get("replicas") == count

    await until(check)


async def test_a_killed_operator_goes_on_with_the_same_revision_and_hook(world, releases):
    migration = job("migrate-RANDOM", {"helm.sh/hook": "pre-install"})
    text = json.dumps(migration).replace("RANDOM", "{{ randAlpha 5 | lower }}")
    await releases.push(templates={"migration.yaml": text})
    await releases.create_all(releases.release(values={"replicas": 1}, skipAwait=False))
    jobs = (await releases.locate(migration))[:2]
    async with OperatorProcess(world) as operator:
        operator.start()
        [started] = await until(lambda: world.client.list(*jobs))
        await operator.kill(children=True)
    assert await releases.history() == ["pending-install"]
    await world.start(namespace="default")  # Where that process kept its fingerprint key.
    await releases.finish_job(started["metadata"]["name"])
    await has_replicas(releases, 1)
    await world.stop(interrupt=True)
    await world.start(namespace="default")
    await releases.report_web(available=1)
    await releases.ready()
    assert await releases.history() == ["deployed"]
    assert [each["metadata"]["uid"] for each in await world.client.list(*jobs)] == [
        started["metadata"]["uid"]
    ]


async def test_a_failed_install_is_tried_again_as_an_install_and_adds_no_revision(world, releases):
    hook = job("migrate", {"helm.sh/hook": "pre-install"})
    await releases.push(templates={"hook.yaml": json.dumps(hook)})
    await releases.start()
    await releases.finish_job("migrate", "Failed")
    await releases.fails(f"Job {world.namespace}/migrate")
    assert not await releases.get(SETTINGS)
    await world.clock.skip(5)
    await releases.finish_job("migrate")
    await releases.ready()
    assert await releases.history() == ["deployed"]


async def test_nothing_leaks_from_a_failed_upgrade_or_sticks_on_a_kind_that_is_gone(
    world, releases
):
    definition = crd(group := f"{world.namespace}.example.com")
    await releases.create(definition)
    templates = {
        "widget.yaml": optional(manifest("Widget", "w", f"{group}/v1"), "widget"),
        "made.yaml": optional(config_map("made")),
        "bad.yaml": optional(job("Not_A_Name")),
    }
    await releases.push(templates=templates)
    await releases.start(releases.release(values={"widget": True}))
    await releases.ready()
    await releases.edit(values={"extras": True})
    await releases.fails(
        f"templates/bad.yaml in version 1.0.0 of the chart at main@sha1:{releases.commit}"
    )
    assert await releases.get(config_map("made"))

    await releases.delete(definition)

    async def gone():
        return not await releases.get(definition)

    await until(gone)
    await releases.edit(values=None)
    status = await releases.ready()
    assert not await releases.get(config_map("made"))
    assert [entry["names"] for entry in status["inventory"]] == [["settings"]]

    await releases.edit(values={"extras": True}, cleanupOnFail=True)
    await releases.fails("the upgrade failed")
    assert not await releases.get(config_map("made"))


async def test_someone_elses_pending_upgrade_is_waited_for_until_it_is_too_old(world, releases):
    await releases.start()
    await releases.ready()
    theirs = subprocess.Popen(
        **await releases.helm_command("upgrade", "app", "chart", "--set=replicas=1", "--wait")
    )
    try:
        await has_replicas(releases, 1)
        await releases.edit(values={"colour": "red"})
        await releases.fails("another Helm may be at work")
    finally:
        theirs.kill()
        theirs.wait()
    await world.clock.skip(901)
    await releases.ready()
    assert await releases.values() == {"colour": "red"}


async def test_an_uninstall_is_waited_for_and_then_the_release_is_installed_again(world, releases):
    await releases.start()
    await releases.ready()
    await releases.patch(SETTINGS, {"metadata": {"finalizers": ["example.com/hold"]}})
    theirs = subprocess.Popen(**await releases.helm_command("uninstall", "app", "--wait"))

    async def terminating():
        return "deletionTimestamp" in (await releases.get(SETTINGS))["metadata"]

    try:
        await until(terminating)
        await releases.fails("is uninstalling, and another Helm may be at work")
    finally:
        theirs.kill()
        theirs.wait()
    await releases.patch(SETTINGS, {"metadata": {"finalizers": None}})
    await world.request("chartrelease/app")
    await world.settle()
    await releases.ready()
    assert await releases.history() == ["deployed"]
    assert await releases.values() == {"colour": "grey"}


async def test_a_live_upgrade_that_inherits_the_labels_of_our_run_is_left(world, releases):
    await releases.start(releases.release(values={"replicas": 1}))
    await releases.ready()
    await releases.edit(suspend=True)
    theirs = subprocess.Popen(
        **await releases.helm_command("upgrade", "app", "chart", "--set=replicas=2", "--wait")
    )
    try:
        await has_replicas(releases, 2)
        await releases.edit(suspend=None)
        await releases.fails("another Helm may be at work")
        assert (await releases.history())[-1] == "pending-upgrade"
    finally:
        theirs.kill()
        theirs.wait()


async def test_atomic_does_not_uninstall_objects_that_an_install_took_over(world, releases):
    await world.apply(SETTINGS)
    uid = await releases.uid(SETTINGS)
    await releases.push(templates={"bad.yaml": yaml.dump(config_map("bad", namespace="missing"))})
    await releases.start(releases.release(atomic=True, provider={"upsertExistingObjects": True}))
    await releases.fails("the install failed")
    assert await releases.history() == ["failed"]
    assert await releases.uid(SETTINGS) == uid
