"""The kubectl conventions that all commands follow, and their errors when the API call fails."""

import asyncio
import json
import socket

import click
import pytest
from click.testing import CliRunner

from sealane.cli.main import COMMANDS
from sealane.cli.options import waiting
from sealane.kube import yaml
from tests.cli import commands
from tests.cli.commands import here
from tests.support.manifests import Sets

API_COMMANDS = [
    "get",
    *(f"{verb} stack/a" for verb in ("get", "why", "logs", "diff", "approve", "sync", "cancel")),
    *(f"{verb} stack/a" for verb in ("unlock", "left-behind", "suspend", "resume")),
    "sync stacks --all",
    "render frel/a --cluster b",
    *(f"rollout {verb} a" for verb in ("status", "plan", "start", "pause", "resume", "approve")),
    *(f"rollout {verb} a" for verb in ("cancel", "complete-stage", "undo", "prune", "unfreeze")),
    "rollout freeze a --reason b",
]
# These need no cluster, make their own, or report on an unhealthy one as part of their job.
OTHERS = {"init", "up", "validate", "crds", "schemas", "tools", "completion"}
OTHERS |= {"doctor", "ui", "operator", "install"}


@pytest.fixture(scope="module")
def kubeconfigs(plane, member_plane, tmp_path_factory):
    directory, paths = tmp_path_factory.mktemp("kubeconfigs"), {"CRD": member_plane.kubeconfig}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for hint in ("cluster is up", "ask for that right", "refused your credentials"):
            config = yaml.load(plane.kubeconfig.read_text())
            cluster, user = config["clusters"][0]["cluster"], config["users"][0]
            if hint == "cluster is up":
                cluster["server"] = f"https://127.0.0.1:{closed.getsockname()[1]}"
            elif hint == "ask for that right":
                user["user"]["as"] = "nobody"
            else:
                user["user"] = {"token": "expired"}
            paths[hint] = directory / hint.replace(" ", "-")
            paths[hint].write_text(json.dumps(config))
        yield paths


def test_no_command_is_left_out():
    assert {line.split()[0] for line in API_COMMANDS} | OTHERS == set(COMMANDS)


@pytest.mark.parametrize("line", API_COMMANDS)
def test_no_cluster_rights_or_crds_gives_one_line_with_the_hint(line, kubeconfigs):
    for hint, path in kubeconfigs.items():
        done = here(f"{line} --kubeconfig {path}")
        [printed] = done.stderr.splitlines()
        assert (done.exit_code, done.stdout) == (2 if line.startswith("diff") else 1, "")
        assert printed.startswith("error: ")
        assert hint in printed


@pytest.mark.parametrize("verb", ["get", "why", "logs", "sync", "approve", "diff", "unlock"])
async def test_a_mistyped_name_suggests_the_nearest(world, verb):
    await world.apply(Sets(world).set("frontend"))
    line = f"{verb} mset fronted --kubeconfig {world.kubeconfig} -n {world.namespace}"
    assert "did you mean frontend?" in (await asyncio.to_thread(here, line)).stderr


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("", "False None"),
        ("-w", "True None"),
        ("--timeout 1m", "True 60.0"),
        ("--timeout 0", "True None"),
    ],
)
def test_any_timeout_implies_wait_and_zero_is_no_limit(line, printed):
    @click.command()
    @waiting("Wait.")
    def command(wait, limit):
        click.echo(f"{wait} {limit}")

    assert CliRunner().invoke(command, line).output.strip() == printed


def test_a_tilde_that_the_shell_left_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert f"is running in {tmp_path}/hub:" in here("get --data-dir=~/hub").stderr


@pytest.mark.parametrize(
    "line",
    [
        "install --print -f absent.yaml",
        "rollout import absent.json",
        "render frel/a --cluster b --name c",
    ],
)
def test_a_bad_command_line_exits_2(line):
    assert here(line).exit_code == 2


async def test_the_shell_completes_commands_kinds_and_live_names(world, monkeypatch):
    async def offered(line):
        monkeypatch.setenv("COMP_WORDS", f"sealane {line}")
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ") + 1))
        done = await asyncio.to_thread(here, "")
        return [each.partition(",")[2] for each in done.stdout.split()]

    await world.apply(Sets(world).set())
    assert "_SEALANE_COMPLETE" in here("completion zsh").stdout
    monkeypatch.setenv("_SEALANE_COMPLETE", "bash_complete")
    monkeypatch.setenv("KUBECONFIG", str(world.kubeconfig))
    assert await offered("su") == ["suspend"]
    assert await offered("why mani") == ["manifestset"]
    assert await offered(f"why -n {world.namespace} mset/") == ["mset/app"]
    assert await offered(f"get -n {world.namespace} mset ") == ["app"]
    assert await offered(f"diff -n {world.namespace} mset/") == ["mset/app"]
    cluster = {"apiVersion": "sealane.dev/v1", "kind": "Cluster", "spec": {"fleet": "prod"}}
    await world.apply(cluster | {"metadata": {"name": "eu-1", "namespace": world.namespace}})
    assert await offered(f"render -n {world.namespace} --cluster e") == ["eu-1"]
    assert await offered("why --context none mset/") == []


async def test_watch_prints_each_change_as_text(world, tmp_path):
    await world.apply(Sets(world).set())
    line = [*commands.SEALANE, "get", "mset", "--watch", "-n", world.namespace]
    env = commands.environment(tmp_path, KUBECONFIG=str(world.kubeconfig))
    child = await asyncio.create_subprocess_exec(*line, env=env, stdout=asyncio.subprocess.PIPE)
    try:
        async with asyncio.timeout(60):
            assert b"STATE" in await child.stdout.readline()
            assert b"Pending" in await child.stdout.readline()
            ready = {"type": "Ready", "status": "True", "reason": "Fine", "message": "a\x1b[2J"}
            ready["lastTransitionTime"] = "2027-01-01T00:00:00Z"
            status = {"observedGeneration": 1, "conditions": [ready]}
            await world.patch("manifestset/app", {"status": status}, "status")
            assert rb"a\x1b[2J" in await child.stdout.readline()
            await world.delete("manifestset/app")
            assert b"Deleted" in await child.stdout.readline()
    finally:
        child.terminate()
        await child.wait()
