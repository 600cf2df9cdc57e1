"""Deploys a Stack, takes a good commit across three clusters, and stops a bad one at the canary.

The clusters run Kubernetes' own controllers on simulated nodes, so no container runs. It works in a
temporary directory, which it removes. Only the programs that Sealane installs stay, in the user's
cache.
"""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from string import Template

from sealane.api.kinds import ROLLOUT
from sealane.api.view import View
from sealane.base.aio import gather_or_cancel
from sealane.base.errors import SealaneError
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube import yaml
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import EVENTS, PODS, SECRETS, Resource
from sealane.local.controlplane import ControlPlane
from sealane.registry import find_kind
from sealane.tools.toolbox import Toolbox

HERE = Path(__file__).parent
CLUSTERS = ("canary", "eu", "us")
NAMESPACE = "default"
TIMEOUT_SECONDS = 900
ENVIRONMENT = os.environ | {
    "SEALANE_PULUMI_SOURCE": "conda-forge",
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}
SHOWN_REASONS = {"SoakStarted", "RolloutCompleted", "RolloutFailed", "RollbackFinished"}


def step(text):
    print(f"\n== {text}", flush=True)


def say(text):
    print(f"   {text}", flush=True)


def expect(found, wanted):
    if found != wanted:
        raise SealaneError(f"expected {wanted}, and found {found}")


def describe(pod):
    """Its version, and why it is not running, if it is not. None if it is yet to start, or ends."""
    if pod["status"]["phase"] != "Running" or "deletionTimestamp" in pod["metadata"]:
        return None
    container = pod["status"]["containerStatuses"][0]
    version, waiting = container["image"].partition(":")[2], container["state"].get("waiting")
    return f"{version} ({waiting['reason']})" if waiting else version


class Repository:
    def __init__(self, path):
        self.path = path
        ignored = shutil.ignore_patterns("venv", "__pycache__")
        shutil.copytree(HERE / "program", path / "program", ignore=ignored)
        (path / "web").mkdir()
        self._git("init", "--quiet")
        self._git("symbolic-ref", "HEAD", "refs/heads/main")

    def commit(self, version, *, crashes=False):
        deployment = yaml.load((HERE / "deployment.yaml").read_text())
        pod = deployment["spec"]["template"]
        pod["spec"]["containers"][0]["image"] = f"web:{version}"
        if crashes:
            pod["metadata"]["annotations"] = {"sealane.dev/simulate": "crash"}
        (self.path / "web/deployment.yaml").write_text(yaml.dump(deployment))
        self._git("add", "--all")
        self._git("commit", "--quiet", "--message", f"web {version}" + ", which crashes" * crashes)
        say(self._git("log", "-1", "--abbrev=8", "--format=commit %h: %s"))

    def _git(self, *arguments):
        """Run git without the user's settings, which might ask for a signature or run hooks."""
        env = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        env["PATH"] = os.environ["PATH"]
        command = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.path, env=env, text=True).strip()


class Demo:
    def __init__(self, root, cleanup):
        self.root, self.cleanup = root, cleanup
        self.repository = Repository(root / "repository")
        self.up, self.hub, self.members = None, None, {}

    async def start_sealane(self):
        backend, manifests = self.root / "backend", self.root / "manifests.yaml"
        backend.mkdir()
        values = {
            "REPOSITORY": self.repository.path.as_uri(),
            "BACKEND": f"file://{backend}",
            "FILE": str(self.root / "greeting.txt"),
        }
        quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
        manifests.write_text(
            Template((HERE / "manifests.yaml").read_text()).safe_substitute(quoted)
        )
        output, data = self.root / "output", self.root / "hub"
        with output.open("w") as file:
            # A separate session keeps Ctrl-C from reaching it twice: directly and through us.
            self.up = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "sealane", "up", "-f", manifests, "--data-dir", data),
                *("--timeout", f"{TIMEOUT_SECONDS}s"),
                env=ENVIRONMENT,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.cleanup.push_async_callback(self._stop_sealane)
        while "Running until" not in output.read_text():
            await self._pause()
        self.hub = await self._connect(data / "kubeconfig")

    async def await_stack(self):
        while True:
            stack = await self.hub.get(Resource.of(STACK), NAMESPACE, "greeting")
            if (view := View(stack)).ready:
                break
            if view.state in ("Failed", "Stalled"):
                raise SealaneError(f"Stack/greeting: {view.message}")
            await self._pause()
        greeting = stack["status"]["outputs"]["greeting"]
        expect((self.root / "greeting.txt").read_text().strip(), greeting)
        say(f"Stack/greeting is Ready. Its program wrote a file that says: {greeting}")

    async def start_fleet(self):
        await gather_or_cancel(*map(self._start_cluster, CLUSTERS))
        for obj in yaml.load_all((HERE / "fleet.yaml").read_text()):
            obj["metadata"]["namespace"] = NAMESPACE
            await self.hub.create(Resource.of(find_kind(obj["kind"])), obj)

    async def follow(self, rollout, state, version):
        """Shows each cluster's pods, beside the Rollout's events, until it has ended."""
        printed, shown = set(), await self._versions()
        while True:
            events = await self._events(rollout)
            if (versions := await self._versions()) != shown:
                shown = versions
                say(
                    "  ".join(f"{name}: {each}" for name, each in zip(CLUSTERS, shown, strict=True))
                )
            for event in events:
                if event["metadata"]["name"] not in printed:
                    printed.add(event["metadata"]["name"])
                    say(f"    {event['message']}")
            ended = {event["reason"] for event in events} & {"RolloutCompleted", "RollbackFinished"}
            if ended and not any("+" in each for each in shown):
                break
            await self._pause()
        status = (await self.hub.get(Resource.of(ROLLOUT), NAMESPACE, rollout))["status"]
        expect((status["state"], shown), (state, [version] * len(CLUSTERS)))

    async def _start_cluster(self, name):
        plane = ControlPlane(self.root / name, Toolbox(), workloads=True)
        await self.cleanup.enter_async_context(plane)
        self.members[name] = await self._connect(plane.kubeconfig)
        secret = {"metadata": {"name": name, "namespace": NAMESPACE}}
        secret["stringData"] = {"value": plane.kubeconfig.read_text()}
        await self.hub.create(SECRETS, secret)

    async def _connect(self, kubeconfig):
        return await self.cleanup.enter_async_context(KubeClient(load_connection(kubeconfig)))

    async def _versions(self):
        found = [await self.members[name].list(PODS, NAMESPACE) for name in CLUSTERS]
        return [
            " + ".join(sorted(set(filter(None, map(describe, pods))))) or "--" for pods in found
        ]

    async def _events(self, rollout):
        events = await self.hub.list(EVENTS, NAMESPACE)
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [
            e
            for e in events
            if e["involvedObject"]["name"] == rollout and e["reason"] in SHOWN_REASONS
        ]

    async def _pause(self):
        if self.up.returncode is not None:
            raise SealaneError(f"`sealane up` has ended:\n{(self.root / 'output').read_text()}")
        await asyncio.sleep(0.2)

    async def _stop_sealane(self):
        """Signal until it exits. The first signal lets runs finish, and later ones stop them."""
        while self.up.returncode is None:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                self.up.terminate()
                await asyncio.wait_for(self.up.wait(), 3)


async def run_demo(demo):
    step("Deploy a Pulumi program from git, with `sealane up`")
    demo.repository.commit("v1")
    say("The first run installs Kubernetes and Pulumi, which takes a minute.")
    await demo.start_sealane()
    await demo.await_stack()

    step("Start three clusters, and release the Deployment `web` to them")
    say("Their controllers are real. Their nodes are simulated, so no container runs.")
    await demo.start_fleet()
    await demo.follow("web-1", "COMPLETED", "v1")

    step("A good commit crosses the fleet, stage by stage")
    demo.repository.commit("v2")
    await demo.follow("web-2", "COMPLETED", "v2")

    step("A commit whose pods crash is stopped at the canary, and rolled back")
    demo.repository.commit("v3", crashes=True)
    await demo.follow("web-3", "FAILED", "v2")


async def main():
    started = time.monotonic()
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    with tempfile.TemporaryDirectory(prefix="sealane-demo-") as root:
        async with contextlib.AsyncExitStack() as cleanup:
            await run_demo(Demo(Path(root), cleanup))
    step(f"Done in {time.monotonic() - started:.0f} s, and cleaned up.")
    say("To do it by hand, see docs/guides/first-rollout.md.")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except SealaneError as error:
        sys.exit(f"The demo failed: {error}")
    except (KeyboardInterrupt, asyncio.CancelledError):
        sys.exit(130)
