"""A stand-in for the Job controller and a kubelet: a pod's containers run as local processes.

Volumes are folders, whose paths replace the mount paths in the command. A `hostPath` is used where
it is. The API server has no kubelet to ask for logs, so `read_log` is replaced.
"""

import asyncio
import base64
import contextlib
import os
import signal
import sys
from pathlib import Path

from sealane.kinds.pulumi.jobs import objects
from sealane.kinds.pulumi.jobs.objects import JOBS
from sealane.kube.errors import NotFound
from sealane.kube.resources import PODS, SECRETS, Resource
from tests.support.operator_process import descendants
from tests.support.waiting import until

IMAGE = "example.com/sealane:test"
_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
_IMAGE_ENV = ("SEALANE_PULUMI_SOURCE", "AWS_EC2_METADATA_DISABLED", "PULUMI_SKIP_UPDATE_CHECK")


class Node:
    def __init__(self, world, monkeypatch):
        self._world, self._client, self._namespace = world, world.client, world.namespace
        self.jobs = {}
        """Every Job that was made, by name."""
        self.missing_images = set()
        self._processes, self._end_reasons, self._tasks = {}, {}, []
        monkeypatch.setattr(objects, "read_log", self._read_log)

    async def __aenter__(self):
        account = {"metadata": {"name": "deployer", "namespace": self._namespace}}
        await self._client.create(_ACCOUNTS, account)
        self._tasks.append(asyncio.create_task(self._watch()))
        return self

    async def __aexit__(self, *_):
        self.kill()
        for task in self._tasks:
            task.cancel()
        ends = await asyncio.gather(*self._tasks, return_exceptions=True)
        for process in self._processes.values():
            await process.wait()
        assert not [end for end in ends if isinstance(end, Exception)]

    def kill(self, end_reason="OOMKilled"):
        """Ends every pod at once, as the kernel does. `Evicted` also takes the log away."""
        for name, process in self._processes.items():
            if process.returncode is None:
                self._end_reasons[name] = end_reason
                for pid in [process.pid, *descendants(process.pid)]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)

    def logs(self):
        return "".join(file.read_text() for file in self._world.dir.glob("pods/*/log"))

    async def leftovers(self):
        kinds = (JOBS, SECRETS, PODS)
        found = [
            await self._client.list(k, self._namespace, selector="sealane.dev/run") for k in kinds
        ]
        return [obj["metadata"]["name"] for each in found for obj in each]

    async def empty(self):
        async def nothing_left():
            return not await self.leftovers()

        await until(nothing_left, timeout=20)

    async def _read_log(self, client, pod):
        name = pod["metadata"]["labels"]["sealane.dev/run"]
        if self._end_reasons.get(name) == "Evicted":
            raise NotFound(404, {"message": "the container is gone"})
        return (self._world.dir / "pods" / name / "log").read_bytes()

    async def _watch(self):
        while True:
            for job in await self._client.list(JOBS, self._namespace):
                if self.jobs.setdefault(job["metadata"]["name"], job) is job:
                    self._tasks.append(asyncio.create_task(self._host(job)))
            await asyncio.sleep(0.15)

    async def _host(self, job):
        name, template = job["metadata"]["name"], job["spec"]["template"]
        metadata = template["metadata"] | {"name": f"{name}-0", "namespace": self._namespace}
        await self._client.create(PODS, {"metadata": metadata, "spec": template["spec"]})
        running = asyncio.create_task(self._run(name, template["spec"]))
        try:
            while await self._client.find(JOBS, self._namespace, name):
                if running.done():
                    running.result()
                await asyncio.sleep(0.15)
            if process := self._processes.get(name):
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                await running
        finally:
            running.cancel()
        await self._client.delete(PODS, self._namespace, f"{name}-0")

    async def _run(self, name, spec):
        [main] = spec["containers"]
        if main["image"] in self.missing_images:
            waiting = {"reason": "ImagePullBackOff", "message": "not found"}
            return await self._set_status(name, main, {"waiting": waiting}, phase="Pending")
        home = self._world.dir / "pods" / name
        for volume in spec["volumes"]:
            (home / volume["name"]).mkdir(parents=True)
            for source in volume.get("projected", {}).get("sources", []):
                await self._mount(source["secret"]["name"], home / volume["name"])
        for container in spec.get("initContainers", []):
            assert await (await self._start(name, container, home)).wait() == 0, self.logs()
        process = await self._start(name, main, home)
        await self._set_status(name, main, {"running": {}}, phase="Running")
        code, end_reason = await process.wait(), self._end_reasons.get(name)
        end = {
            "exitCode": 137 if code < 0 else code,
            "reason": end_reason if end_reason == "OOMKilled" else "",
        }
        why = (
            {"reason": end_reason, "message": "The node was low on disk."}
            if end_reason == "Evicted"
            else {}
        )
        phase = "Failed" if code else "Succeeded"
        return await self._set_status(name, main, {"terminated": end}, phase=phase, **why)

    async def _mount(self, secret, folder):
        found = await until(lambda: self._client.find(SECRETS, self._namespace, secret))
        for key, value in found["data"].items():
            (folder / key).write_bytes(base64.b64decode(value))

    async def _start(self, name, container, home):
        command = container["command"]
        for mount in container["volumeMounts"]:
            at, folder = mount["mountPath"], str(home / mount["name"])
            if at.startswith("/sealane/"):
                command = [folder + w[len(at) :] if w.startswith(at) else w for w in command]
        env = {key: os.environ[key] for key in _IMAGE_ENV if key in os.environ}
        env["PATH"] = self._world.env["PATH"]
        if container["image"] == IMAGE:
            env["PATH"] += f":{Path(sys.executable).parent}"
        env |= {each["name"]: each.get("value", "") for each in container.get("env", [])}
        with (home / "log").open("ab") as log:
            self._processes[name] = await asyncio.create_subprocess_exec(
                *command, env=env, cwd=home, stdout=log, stderr=log, start_new_session=True
            )
        return self._processes[name]

    async def _set_status(self, name, container, state, **status):
        own = {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "state": state,
        }
        status["containerStatuses"] = [own | {"ready": False, "restartCount": 0}]
        where = (PODS, self._namespace, f"{name}-0")
        # A merge would leave the earlier state beside this one.
        await self._client.replace(
            PODS, await self._client.get(*where) | {"status": status}, subresource="status"
        )


def in_job(stacks, workspace=None, **spec):
    """A Stack with an account of its own, and its backend on a volume."""
    mount = {"name": "state", "mountPath": str(stacks.state)}
    pod = {
        "containers": [{"name": "pulumi", "volumeMounts": [mount]}],
        "volumes": [{"name": "state", "hostPath": {"path": str(stacks.state)}}],
    }
    template = {"spec": {"podTemplate": {"spec": pod}, **(workspace or {})}}
    return stacks.stack(serviceAccountName="deployer", workspaceTemplate=template, **spec)
