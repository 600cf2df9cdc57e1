"""One release on two API servers: Sealane deploys it to one, and the real `helm` to the other."""

import asyncio
import contextlib
import json
import os

from sealane.base import process
from sealane.kube.errors import NotFound
from sealane.kube.resources import DEPLOYMENTS, PODS, SECRETS, Resource
from sealane.tools.toolbox import Toolbox
from tests.support import release_state as state
from tests.support.waiting import until

JOBS = Resource("batch/v1", "Job", "jobs")
FAILS = "example.com/fails"
"""A Job or Pod with this annotation fails. Any other succeeds."""

_REPORTS = {
    "list": ["--output=json"],
    "history": ["--output=json"],
    "status": ["--output=json"],
    "get values": ["--output=json"],
    "get metadata": ["--output=json"],
    "get manifest": [],
    "get hooks": [],
    "get notes": [],
}


class Side:
    """One of the two clusters. It has no kubelet, so this class reports how workloads fare."""

    def __init__(self, client, kubeconfig, home, namespace, release="app"):
        self.client, self.kubeconfig, self.home = client, kubeconfig, home
        self.namespace, self.release = namespace, release
        self.before_failure = None
        """Awaited before a Job or Pod fails."""
        self._events, self._watched, self._first_seen, self._steps = [], {}, {}, 0

    @contextlib.asynccontextmanager
    async def watching(self, resources):
        """Hooks must be of these kinds."""
        async with asyncio.TaskGroup() as group:
            tasks = []
            for resource in resources:
                page = await anext(self.client.pages(resource, self.namespace))
                self._watched[resource] = {each["metadata"]["uid"] for each in page["items"]}
                version = page["metadata"]["resourceVersion"]
                tasks.append(group.create_task(self._watch(resource, version, group)))
            yield self
            for task in tasks:
                task.cancel()

    async def helm(self, *arguments, fails=False):
        where = [f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}"]
        command = [await Toolbox().path("helm"), *where, *map(str, arguments)]
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "GOGC": "400"}
        done = await process.run(command, env=env, timeout=180)
        assert bool(done.code) == fails, done.stderr
        return done.stdout.decode()

    async def state(self, resources):
        """The live objects, the records, and the order of the writes since the last call."""
        self._steps += 1
        lists = await asyncio.gather(*(self._list(resource) for resource in resources))
        objects, records = {}, {}
        for obj in (obj for each in lists for obj in each):
            if obj["kind"] == SECRETS.kind and obj["type"] == state.RECORD_TYPE:
                records[obj["metadata"]["name"]] = state.comparable_record(obj)
            else:
                step = self._first_seen.setdefault(obj["metadata"]["uid"], self._steps)
                objects[state.name_of(obj)] = state.comparable_object(obj) | {"createdInStep": step}
        return {"objects": objects, "records": records, "order": await self._order()}

    async def reports(self):
        """What Helm's read-only commands print."""
        printed = {}
        for command, flags in _REPORTS.items():
            name = [] if command == "list" else [self.release]
            text = await self.helm(*command.split(), *name, *flags)
            printed[command] = json.loads(text) if flags else text
        # These are the live objects and the labels again, which `state` has.
        printed["status"]["info"].pop("resources", None)
        printed["get metadata"].pop("labels", None)
        return state.masked(printed)

    async def _list(self, resource):
        try:
            return await self.client.list(resource, self.namespace)
        except NotFound:
            return []

    async def _order(self):
        """A line for each event of a hook. Other objects share one, as their order is free."""

        async def caught_up(resource):
            listed = await self._list(resource)
            return self._watched[resource] == {each["metadata"]["uid"] for each in listed}

        for resource in self._watched:
            await until(lambda resource=resource: caught_up(resource))
        # All kinds are in one etcd, so resourceVersions order the events of separate watches.
        events, self._events, lines = sorted(self._events), [], []
        for _, line in events:
            if lines[-1:] != [line]:
                lines.append(line)
        return "".join(f"{line}\n" for line in lines)

    async def _watch(self, resource, version, group):
        while True:
            async for type, obj in self.client.watch(resource, self.namespace, version):
                version = obj["metadata"]["resourceVersion"]
                if type == "ADDED":
                    self._watched[resource].add(obj["metadata"]["uid"])
                    self._note("create", obj)
                    if resource in (JOBS, PODS):
                        group.create_task(self._end(resource, obj))
                elif type == "DELETED":
                    self._watched[resource].discard(obj["metadata"]["uid"])
                    self._note("delete", obj)
                if resource == DEPLOYMENTS and type in ("ADDED", "MODIFIED"):
                    await self._report(resource, obj, _available(obj))

    def _note(self, verb, obj):
        metadata = obj["metadata"]
        version = int(metadata["resourceVersion"])
        if state.is_hook(obj):
            self._events.append((version, f"{verb} {obj['kind']}/{metadata['name']}"))
        elif "meta.helm.sh/release-name" in metadata.get("annotations", {}):
            self._events.append((version, "objects"))

    async def _end(self, resource, obj):
        await asyncio.sleep(0.1)  # A tool that did not wait for the hook would go on meanwhile.
        metadata = obj["metadata"]
        fails = FAILS in metadata.get("annotations", {})
        if fails and self.before_failure:
            await self.before_failure()
        status = _job_status(metadata["creationTimestamp"], fails)
        if resource == PODS:
            status = {"phase": "Failed" if fails else "Succeeded"}
        if ended := await self._report(resource, obj, status):
            self._note("fail" if fails else "finish", ended)

    async def _report(self, resource, obj, status):
        where = (resource, obj["metadata"]["namespace"], obj["metadata"]["name"])
        with contextlib.suppress(NotFound):
            return await self.client.patch(*where, {"status": status}, subresource="status")


def _available(deployment):
    counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    return dict.fromkeys(counts, deployment["spec"]["replicas"]) | {
        "observedGeneration": deployment["metadata"]["generation"],
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    }


def _job_status(time, fails):
    types = ("FailureTarget", "Failed") if fails else ("SuccessCriteriaMet", "Complete")
    counts = {"failed": 1} if fails else {"succeeded": 1, "completionTime": time}
    conditions = [{"type": type, "status": "True"} for type in types]
    return {"startTime": time, "conditions": conditions, **counts}


async def compare(helm, sealane, resources, *, reports=False):
    """The state on Sealane's side, and how it differs from that on Helm's."""

    async def read(side):
        return await side.state(resources) | (await side.reports() if reports else {})

    expected, actual = await asyncio.gather(read(helm), read(sealane))
    return actual, state.differences(expected, actual)
