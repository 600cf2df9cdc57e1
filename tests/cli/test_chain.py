"""examples/chain, from its own files: one `sealane up` builds it, and deletion undoes it."""

import asyncio
import shutil
from pathlib import Path

import pytest

from sealane.api.view import View
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource
from sealane.registry import find_kind
from sealane.tools.toolbox import Toolbox
from tests.cli.commands import SEALANE, environment, sealane
from tests.support.aws import fake_aws
from tests.support.git import Repo
from tests.support.waiting import until

EXAMPLE = Path(__file__).parents[2] / "examples/chain"
CHAIN = ["CloudFormationStack", "Stack", "Cluster", "ChartRelease"]


def prepare(home, member):
    repo = Repo(shutil.copytree(EXAMPLE / "source", home / "repo"))
    repo.commit({})
    text = (EXAMPLE / "manifests.yaml").read_text()
    assert "dependsOn: " not in text.partition("apiVersion")[2]
    text = text.replace("url: REPOSITORY", f"url: {repo.url}")
    (home / "manifests.yaml").write_text(text.replace("path: MEMBER", f"path: {member}"))


async def life_of(hub, kind):
    """When it was first Ready and when it went, by the hub's own count of writes."""
    resource = Resource.of(find_kind(kind))
    listed = await hub.request("GET", resource.path("default"))
    since = listed["metadata"]["resourceVersion"]
    ready = View(listed["items"][0]).ready and int(since)
    async for type, obj in hub.watch(resource, "default", since):
        now = int(obj["metadata"]["resourceVersion"])
        if type == "DELETED":
            return ready, now
        ready = ready or (type != "BOOKMARK" and View(obj).ready and now)
    raise AssertionError(f"the watch of {kind} ended")


@pytest.mark.long
async def test_outputs_alone_build_the_chain_in_order_and_take_it_down_in_reverse(
    tmp_path, ministack, member_plane
):
    prepare(tmp_path, member_plane.kubeconfig)
    async with (
        fake_aws(ministack) as aws,
        KubeClient(load_connection(member_plane.kubeconfig)) as member,
    ):
        command = [*SEALANE, "up", "-f", "manifests.yaml", "--data-dir", "hub", "--timeout", "3m"]
        log = tmp_path / "up.log"
        with log.open("w") as output:
            up = await asyncio.create_subprocess_exec(
                *command, cwd=tmp_path, env=environment(tmp_path, **aws.env), stdout=output
            )

        async def says(text):
            async def said():
                assert up.returncode is None, log.read_text()
                return text in log.read_text()

            await until(said, timeout=150, describe=log.read_text)

        try:
            await says("Running until Ctrl-C")
            async with KubeClient(load_connection(tmp_path / "hub/kubeconfig")) as hub:
                lives = asyncio.gather(*(life_of(hub, kind) for kind in CHAIN))
                await says("ChartRelease/worker Ready")
                worker = await member.get(CONFIG_MAPS, "default", "worker")
                assert worker["data"]["queue"].endswith(":chain-jobs")
                plain = await hub.get(CONFIG_MAPS, "default", "platform-outputs")
                assert plain["data"] == worker["data"]

                with (tmp_path / "repo/chart/templates/configmap.yaml").open("a") as file:
                    file.write('  workers: "3"\n')
                line = ["diff", "--path", "repo", "--data-dir", "hub"]
                done = await asyncio.to_thread(sealane, tmp_path, *line, **aws.env)
                assert done.returncode == 1, done.stdout + done.stderr
                assert '+ data.workers: "3"' in done.stdout
                assert done.stdout.endswith("differences in 1 of 3 objects\n"), done.stdout

                delete = [
                    "--kubeconfig",
                    "hub/kubeconfig",
                    "delete",
                    "--wait=false",
                    "-f",
                    "manifests.yaml",
                ]
                program = [(await Toolbox().path("kubectl")), "--cache-dir", "kubectl"]
                done = await asyncio.to_thread(sealane, tmp_path, *delete, program=program)
                assert done.returncode == 0, done.stderr
                await says("CloudFormationStack/queue is gone")
                readied, went = zip(*await lives, strict=True)
                assert await hub.find(SECRETS, "default", "platform-outputs") is None
        finally:
            if up.returncode is None:
                up.terminate()
            await up.wait()
        # A Cluster and its release start from the same Secret, so either may be Ready first.
        assert readied[0] < readied[1] < min(readied[2:]), log.read_text()
        assert list(went) == sorted(went, reverse=True), log.read_text()
        assert await member.find(CONFIG_MAPS, "default", "worker") is None
        assert not (await aws.call("list_queues", "sqs")).get("QueueUrls")
