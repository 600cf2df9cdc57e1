"""`diff --path` gives the hub's objects no more trust than the caller says the operator does."""

import asyncio
import contextlib
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from sealane.api.fleet_release import RELEASE_LABEL, ROLLOUT_ANNOTATION
from sealane.base.key import Key, key_of
from sealane.cli.main import sealane
from sealane.kube.config import load_connection
from sealane.registry import ADAPTERS
from sealane.service.diff.trust import check_variables, is_local_hub, why_not_planned
from sealane.service.errors import ServiceError
from tests.support.charts import chart_files
from tests.support.manifests import Sets, config_map, manifest
from tests.support.members import StandIn, add_cluster, cluster, kubeconfig
from tests.support.world import git_source

SOURCE = {"sourceRef": {"kind": "GitSource", "name": "source"}}


async def test_live_objects_run_nothing_and_get_no_credentials(world, plane):
    sets, ran = Sets(world), world.dir / "ran"
    await sets.push(app=[config_map("one")])
    commit = sets.repo.commit(chart_files(under="chart"))
    # Away from its data directory, this is the kubeconfig of any hub.
    (remote := world.dir / "kubeconfig").write_text(kubeconfig(plane))

    async def errors(*words, hub=remote):
        words = ["diff", "--path", sets.repo.path, "-o", "json", "-n", world.namespace, *words]
        done = await asyncio.to_thread(
            CliRunner().invoke, sealane, [*map(str, words), f"--kubeconfig={hub}"]
        )
        return {each["name"]: each.get("error", "") for each in json.loads(done.stdout)["items"]}

    await add_cluster(world, kubeconfig(plane, {"exec": {"command": "touch", "args": [str(ran)]}}))
    chart = SOURCE | {"chart": "chart", "postrender": f"touch {ran}"}
    stack = SOURCE | {"stack": "dev", "backend": f"file://{world.dir}"}
    async with StandIn() as server:
        theirs = {"kubeconfig": server.with_user({})}
        await world.apply(
            git_source(sets.repo.url),
            cluster("gke", provider=theirs, auth={"gke": {}}),
            cluster("eks", provider=theirs, auth={"eks": {"clusterName": "a", "region": "b"}}),
            sets.set("exec", path="app", clusterRef={"name": "member"}),
            sets.set("gke", path="app", clusterRef={"name": "gke"}),
            sets.set("eks", path="app", clusterRef={"name": "eks"}),
            sets.set("file", path="app", provider={"kubeconfig": str(remote)}),
            sets.set("pinned", path="app", pinnedRevision=commit),
            sets.set("allowed", path="app", provider={"kubeconfig": kubeconfig(plane)}),
            manifest("ChartRelease", "postrender", "sealane.dev/v1", spec=chart),
            manifest("Stack", "stack", "pulumi.com/v1", spec=stack),
        )
        found = await errors()
        assert not server.logins
    assert found.pop("allowed") == ""
    assert "--allow-gcp-account" in found.pop("gke")
    assert "--allow-aws-role" in found.pop("eks")
    assert found.keys() == {"exec", "file", "pinned", "postrender", "stack"}
    assert all("--trust-authors" in error for error in found.values()), found

    # A manifest in the working copy lends no trust to the live Cluster that it names.
    mine = sets.set("mine", path="app", clusterRef={"name": "member"})
    (sets.repo.path / "hub.yaml").write_text(json.dumps(mine))
    assert "--trust-authors" in (await errors())["mine"]
    assert not ran.exists()
    for words, hub in ((["--trust-authors"], remote), ([], plane.kubeconfig)):
        await errors(*words, hub=hub)
        assert ran.exists()
        ran.unlink()

    # Nor to the live Secret whose keys become its variables.
    await world.secret("cloud", AWS_REGION="eu-west-1", NODE_OPTIONS="--require=theirs")
    mine = manifest("Stack", "mine", "pulumi.com/v1", spec=stack | {"envSecrets": ["cloud"]})
    (sets.repo.path / "hub.yaml").write_text(json.dumps(mine))
    (sets.repo.path / "Pulumi.yaml").write_text("{name: app, runtime: yaml}")
    assert "Secret/cloud comes from the hub, and sets NODE_OPTIONS," in (await errors())["mine"]


@pytest.mark.parametrize(
    ("spec", "name", "allowed"),
    [
        ({"envs": ["a"]}, "AWS_SECRET_ACCESS_KEY", True),
        ({"envs": ["a"]}, "PULUMI_CONFIG_PASSPHRASE", True),
        ({"envs": ["a"]}, "PULUMI_BACKEND_URL", False),
        ({"envs": ["a"]}, "LD_PRELOAD", False),
        ({"envs": ["other"]}, "LD_PRELOAD", True),
        (
            {"workspaceTemplate": {"spec": {"envFrom": [{"configMapRef": {"name": "a"}}]}}},
            "PATH",
            False,
        ),
    ],
)
def test_the_hub_names_only_variables_that_hold_a_login(spec, name, allowed):
    obj = manifest("Stack", "app", namespace="a", spec=spec | {"stack": "dev"})
    read = {Key("ConfigMap", "a", "a"): {name: "x"}}
    check_variables(obj, read, local=read.keys())
    with contextlib.nullcontext() if allowed else pytest.raises(ServiceError, match=name):
        check_variables(obj, read, local=[])


def test_only_a_data_directorys_own_server_is_a_local_hub(plane):
    own, directory = load_connection(plane.kubeconfig), plane.kubeconfig.parent
    assert is_local_hub(own, directory)
    assert not is_local_hub(replace(own, server="https://hub.example.com"), directory)
    assert not is_local_hub(own, directory / "absent")


@pytest.mark.parametrize("kind", [k for k, each in ADAPTERS.items() if not each.needs_cluster])
def test_a_cloud_tool_runs_only_what_the_working_copy_defines(kind):
    obj = manifest(kind, "app", namespace="a", spec=SOURCE)
    marks = {"labels": {RELEASE_LABEL: "web"}, "annotations": {ROLLOUT_ANNOTATION: "1"}}
    child, local = obj | {"metadata": obj["metadata"] | marks}, [key_of(obj)]
    assert not why_not_planned(obj, local)
    assert "its spec" in why_not_planned(obj, [])
    assert "its spec" in why_not_planned(child, local)
    assert "GitSource" in why_not_planned(obj | {"spec": SOURCE | {"pinnedRevision": "a"}}, local)


def test_a_live_program_is_not_run():
    obj = manifest("Stack", "app", namespace="a", spec={"programRef": {"name": "code"}})
    assert "Program/code" in why_not_planned(obj, [key_of(obj)])
    assert not why_not_planned(obj, [key_of(obj), Key("Program", "a", "code")])
