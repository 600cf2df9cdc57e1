"""A hub that is rebuilt from git: a new API server, with no status and no fingerprint key."""

import json

import pytest

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import CONFIG_MAPS, NAMESPACES
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import config_map, manifest
from tests.support.members import add_cluster
from tests.support.plane import running_plane
from tests.support.pulumi import yaml_project
from tests.support.releases import TEMPLATES
from tests.support.world import World, git_source

SOURCE = {"kind": "GitSource", "name": "source"}
DEPLOYED = ("manifestset/app", "chartrelease/app", "stack/app", "fleetrelease/web")
# Its provider is built in, so the state holds a resource and no plugin is needed.
PROJECT = yaml_project(
    resources={
        "self": {
            "type": "pulumi:pulumi:StackReference",
            "properties": {"name": "organization/app/app"},
        }
    }
)


@pytest.fixture
async def rebuilt(world, tmp_path):
    with running_plane(tmp_path / "plane", controller_manager=False) as plane:
        async with KubeClient(load_connection(plane.kubeconfig)) as client:
            rebuilt = World(client, plane.kubeconfig, tmp_path / "rebuilt")
            rebuilt.namespace, rebuilt.env = world.namespace, world.env
            await rebuilt.open()
            yield rebuilt
            await rebuilt.close()


@pytest.mark.long
async def test_a_hub_rebuilt_from_git_adopts_what_it_deployed_and_destroys_nothing(
    world, rebuilt, plane, stacks, fleet
):
    home = fleet.namespace("member")
    await world.client.create(NAMESPACES, {"metadata": {"name": home}})
    stacks.repo.commit({"Pulumi.yaml": PROJECT})
    chart = chart_files("demo", "1.0.0", TEMPLATES, {"colour": "grey"})
    files = {f"app/{name}.yaml": json.dumps(config_map(name)) for name in ("kept", "dropped")}
    fleet.repo.commit(files | {f"chart/{path}": text for path, text in chart.items()})
    await fleet.push("A")

    async def build(hub):
        await add_cluster(hub, plane, fleet="prod", provider={"namespace": home})
        await hub.patch("cluster/member", {"metadata": {"labels": {"stage": "all"}}})
        there = {"sourceRef": SOURCE, "clusterRef": {"name": "member"}}
        await hub.apply(
            git_source(fleet.repo.url),
            manifest("ManifestSet", "app", "sealane.dev/v1", spec=there | {"path": "app"}),
            manifest("ChartRelease", "app", "sealane.dev/v1", spec=there | {"chart": "chart"}),
            stacks.stack(destroyOnFinalize=True),
            sequence(stage("all")),
            release(),
        )
        await hub.start(hub_name="main")
        for name in DEPLOYED:
            await hub.ready(name)

    async def deployed():
        found = await world.client.list(CONFIG_MAPS, home)
        objects = {o["metadata"]["name"]: (o["metadata"]["uid"], o.get("data")) for o in found}
        return objects, [(r["urn"], r.get("created")) for r in stacks.checkpoint()["resources"]]

    await build(world)
    await world.stop()
    before = await deployed()
    assert before[0].keys() == {"kept", "dropped", "settings", "web"}
    stacks.take_calls()
    fleet.repo.commit({"app/dropped.yaml": None})  # With no record of it, nothing may prune it.

    await build(rebuilt)
    assert await deployed() == before
    history = (await rebuilt.get("stack/app"))["status"]["history"]
    assert [run["result"] for run in history] == ["Succeeded", "Stopped"]
    assert stacks.take_calls().count("up") == 1

    # The new hub owns them again, so it destroys them on deletion.
    await rebuilt.delete("manifestset/app", "chartrelease/app", "fleetrelease/web")
    await rebuilt.gone("manifestset/app", "chartrelease/app", "fleetrelease/web")
    assert (await deployed())[0].keys() == {"dropped"}
