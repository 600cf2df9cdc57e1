"""Logs that release 0.1.0 stored in ConfigMaps move into RunLogs, whatever else is going on."""

import asyncio

import pytest

from sealane.api.kinds import RUN_LOG
from sealane.api.run_logs import NOT_INSTALLED, log_name
from sealane.base.redaction import Redactor
from sealane.clusters.ownership import OWNER
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import CONFIG_MAPS
from sealane.operator.crds import install_crds
from sealane.reconciler.runs.log import RunLog
from sealane.reconciler.runs.old_logs import RUN_LOGS
from sealane.registry import KINDS
from sealane.runtime.selectors import Selector
from sealane.service.queries.logs import read_logs
from tests.support.charts import chart_files
from tests.support.git import Repo
from tests.support.manifests import config_map, manifest
from tests.support.plane import running_plane
from tests.support.waiting import until
from tests.support.world import World, git_source

SOURCE = {"kind": "GitSource", "name": "source"}


def idle_set(name, shard="a"):
    obj = manifest(
        "ManifestSet", name, "sealane.dev/v1", spec={"sourceRef": SOURCE, "suspend": True}
    )
    obj["metadata"]["labels"] = {"shard": shard}
    return obj


def old_log(name, annotations=None, **runs):
    annotations = {"sealane.dev/logs-of": f"ManifestSet/{name}"} | (annotations or {})
    return config_map(log_name("ManifestSet", name), annotations, **runs)


async def stored(world, resource):
    """Return the texts in each object, by the first word of its name."""
    found = await world.client.list(resource, world.namespace)
    return {o["metadata"]["name"].split("-")[0]: o.get("runs") or o["data"] for o in found}


async def test_only_genuine_logs_of_this_shard_move_and_newer_output_stays(world):
    names = ("plain", "crashed", "unmarked", "applied", "copied")
    await world.apply(*map(idle_set, names), idle_set("elsewhere", shard="b"))
    copy = old_log("copied", one="theirs")
    copy["metadata"]["name"] = "copied-by-hand"
    half_done = manifest("RunLog", log_name("ManifestSet", "crashed"), "sealane.dev/v1")
    await world.apply(
        old_log("plain", one="old"),
        old_log("crashed", one="old", two="start"),
        half_done | {"runs": {"two": "start and end"}},
        old_log("elsewhere", one="old"),
        old_log("ownerless", one="old"),
        old_log("applied", {OWNER: "hub/ManifestSet/infra/other"}, one="theirs"),
        config_map(log_name("ManifestSet", "unmarked"), one="theirs"),
        copy,
    )
    await world.start(selector=Selector.parse("shard=a"))
    await world.operator.settled()
    moved = {"plain": {"one": "old"}, "crashed": {"one": "old", "two": "start and end"}}
    assert await stored(world, RUN_LOGS) == moved
    left = {"ownerless", "applied", "unmarked", "copied"}
    assert (await stored(world, CONFIG_MAPS)).keys() == {*left, "elsewhere"}
    assert "RunLog" not in world.operator.mgr.cache.informers

    # A run that began under the old release goes on, and its log has not moved yet.
    obj = await world.patch("manifestset/elsewhere", {"metadata": {"labels": {"shard": "a"}}})
    mgr = world.operator.mgr
    log = RunLog(mgr, obj, "one", Redactor(), resumed=True)
    log.close("Succeeded", "done")
    await asyncio.wait(mgr.tasks.shutdown_writes)
    await world.skip(31)
    assert await stored(world, RUN_LOGS) == moved | {"elsewhere": {"one": "old[Succeeded] done\n"}}
    assert (await stored(world, CONFIG_MAPS)).keys() == left

    await world.stop()
    owner = await world.get("manifestset/plain")
    run_log = await world.client.get(RUN_LOGS, world.namespace, log_name("ManifestSet", "plain"))
    assert run_log["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]


@pytest.mark.server
@pytest.mark.long
async def test_without_the_crd_runs_work_and_old_logs_wait_for_it(tmp_path, caplog):
    repo = Repo(tmp_path / "source")
    repo.commit({f"chart/{path}": text for path, text in chart_files().items()})
    spec = {"sourceRef": SOURCE, "chart": "chart"}
    chart = manifest("ChartRelease", "app", "sealane.dev/v1", spec=spec)
    with running_plane(tmp_path / "plane", crds=False, controller_manager=False) as plane:
        async with KubeClient(load_connection(plane.kubeconfig)) as client:
            await install_crds(client, KINDS)
            world = World(client, plane.kubeconfig, tmp_path)
            await world.open()
            await world.apply(git_source(repo.url), chart, idle_set("old"), old_log("old", a="b"))
            await world.start()
            try:
                [log] = await read_logs(client, await world.ready("chartrelease/app"))
                assert NOT_INSTALLED in log.text and log.result == "Succeeded"
                await until(lambda: caplog.text.count(NOT_INSTALLED) == 2)
                assert "old" in await stored(world, CONFIG_MAPS)

                await install_crds(client, [RUN_LOG])
                await world.skip(31)
                assert await stored(world, RUN_LOGS) == {"old": {"a": "b"}}
                assert "old" not in await stored(world, CONFIG_MAPS)
            finally:
                await world.close()
