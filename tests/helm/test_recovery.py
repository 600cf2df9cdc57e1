"""A stuck release is recovered, and never by uninstalling it."""

import os
import signal
import subprocess
from dataclasses import replace

import pytest
from pytest import param

from sealane.kinds.helm.cli import HelmCli
from sealane.kinds.helm.release.decide import (
    ObservedRelease,
    Ownership,
    ReleaseStep,
    before_uninstall,
    before_upgrade,
)
from sealane.kube import yaml
from tests.support.manifests import config_map
from tests.support.operator_process import OperatorProcess
from tests.support.releases import SETTINGS, WEB
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("seen", "upgrade", "uninstall"),
    [
        param(ObservedRelease(""), ReleaseStep.PROCEED, ReleaseStep.DONE, id="absent"),
        param(ObservedRelease("deployed"), ReleaseStep.PROCEED, ReleaseStep.PROCEED, id="deployed"),
        param(ObservedRelease("failed"), ReleaseStep.PROCEED, ReleaseStep.PROCEED, id="failed"),
        param(
            ObservedRelease("uninstalling"),
            ReleaseStep.FINISH_UNINSTALL,
            ReleaseStep.PROCEED,
            id="half uninstalled",
        ),
        param(
            ObservedRelease("pending-install"),
            ReleaseStep.WAIT,
            ReleaseStep.WAIT,
            id="may be at work",
        ),
        param(
            ObservedRelease("pending-install", abandoned=True),
            ReleaseStep.MARK_FAILED,
            ReleaseStep.PROCEED,
            id="install cut",
        ),
        param(
            ObservedRelease("pending-rollback", abandoned=True),
            ReleaseStep.MARK_FAILED,
            ReleaseStep.PROCEED,
            id="rollback cut",
        ),
        param(
            ObservedRelease("deployed", Ownership.UNOWNED),
            ReleaseStep.PROCEED,
            ReleaseStep.DONE,
            id="adopts, never deletes",
        ),
        param(
            ObservedRelease("deployed", Ownership.UNOWNED, may_adopt=False),
            ReleaseStep.REFUSE,
            ReleaseStep.DONE,
            id="another chart",
        ),
        param(
            ObservedRelease("uninstalling", Ownership.FOREIGN),
            ReleaseStep.REFUSE,
            ReleaseStep.DONE,
            id="another's",
        ),
    ],
)
def test_picks_the_next_step(seen, upgrade, uninstall):
    assert (before_upgrade(seen), before_uninstall(seen)) == (upgrade, uninstall)


async def has_replicas(releases, count):
    async def check():
        return ((await releases.get(WEB)) or {}).get("spec", {}).get("replicas") == count

    await until(check)


async def test_helm_is_killed_while_it_waits(world, releases):
    await releases.create_all(releases.release(values={"replicas": 1}, skipAwait=False))
    async with OperatorProcess(world) as operator:
        operator.start()
        await has_replicas(releases, 1)
        uids = [await releases.uid(each) for each in (WEB, SETTINGS)]
        await operator.kill(children=True)
    assert await releases.history() == ["pending-install"]
    await world.start()
    await releases.report_web(available=1)
    await releases.ready()

    await releases.edit(values={"replicas": 2})
    await has_replicas(releases, 2)
    [helm] = (await world.get("chartrelease/app"))["status"]["processes"]
    os.kill(helm["pid"], signal.SIGKILL)
    await releases.fails("SIGKILL")
    await releases.report_web(available=2)
    await world.clock.skip(5)
    await releases.ready()
    assert (await releases.history())[2:] == ["failed", "deployed"]
    assert [await releases.uid(each) for each in (WEB, SETTINGS)] == uids


async def test_a_revision_that_our_helm_could_not_mark_failed_is_recovered_at_once(
    world, releases, monkeypatch
):
    """As when Helm loses its cluster: it exits normally, with its revision still pending."""
    real = HelmCli.call

    async def cut_off(cli, *arguments):
        return replace(await real(cli, *arguments), code=1)

    await releases.create_all(releases.release(values={"replicas": 1}, skipAwait=False))
    with monkeypatch.context() as patch:
        patch.setattr(HelmCli, "call", cut_off)
        await world.start()
        await has_replicas(releases, 1)
        [helm] = (await world.get("chartrelease/app"))["status"]["processes"]
        os.kill(helm["pid"], signal.SIGKILL)
        await releases.fails("the install failed")
    await releases.edit(skipAwait=True)
    await releases.ready()
    assert await releases.history() == ["superseded", "deployed"]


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


async def test_a_half_done_uninstall_is_finished_before_the_install(world, releases):
    await releases.start()
    await releases.ready()
    await releases.patch(SETTINGS, {"metadata": {"finalizers": ["example.com/hold"]}})
    theirs = subprocess.Popen(**await releases.helm_command("uninstall", "app", "--wait"))

    async def terminating():
        return "deletionTimestamp" in (await releases.get(SETTINGS))["metadata"]

    try:
        await until(terminating)
    finally:
        theirs.kill()
        theirs.wait()
    await releases.patch(SETTINGS, {"metadata": {"finalizers": None}})
    assert await releases.history() == ["uninstalling"]
    await world.request("chartrelease/app")
    await world.settle()
    await releases.ready()
    assert await releases.history() == ["deployed"]
    assert await releases.values() == {"colour": "grey"}


async def test_a_live_upgrade_that_inherits_the_labels_of_our_dead_helm_is_left(world, releases):
    await releases.start(releases.release(values={"replicas": 1}, skipAwait=False))
    await has_replicas(releases, 1)
    [helm] = (await world.get("chartrelease/app"))["status"]["processes"]
    await releases.edit(suspend=True)
    os.kill(helm["pid"], signal.SIGKILL)
    await until(lambda: is_idle(world))
    await releases.helm("rollback", "app", "1")
    theirs = subprocess.Popen(
        **await releases.helm_command("upgrade", "app", "chart", "--set=replicas=2", "--wait")
    )
    try:
        await has_replicas(releases, 2)
        await releases.edit(suspend=None, skipAwait=True)
        await releases.fails("another Helm may be at work")
        assert (await releases.history())[-1] == "pending-upgrade"
    finally:
        theirs.kill()
        theirs.wait()


async def is_idle(world):
    return "run" not in (await world.get("chartrelease/app"))["status"]


async def test_atomic_does_not_uninstall_objects_that_an_install_took_over(world, releases):
    await world.apply(SETTINGS)
    uid = await releases.uid(SETTINGS)
    await releases.push(templates={"bad.yaml": yaml.dump(config_map("Not_A_Name"))})
    await releases.start(releases.release(atomic=True, provider={"upsertExistingObjects": True}))
    await releases.fails("the install failed")
    assert await releases.history() == ["failed"]
    assert await releases.uid(SETTINGS) == uid
