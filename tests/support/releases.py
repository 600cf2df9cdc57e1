"""ChartReleases for tests: a chart in a repository, and the bare `helm` beside the operator."""

import asyncio
import json
import os
import subprocess

from sealane.tools.toolbox import Toolbox
from tests.support.charts import chart_files
from tests.support.git import Repo
from tests.support.manifests import Live, config_map, deployment, manifest
from tests.support.waiting import until
from tests.support.world import git_source

SETTINGS = config_map("settings")
WEB = deployment("web")
# Every value ends up in the ConfigMap. With `replicas`, there is a Deployment too.
TEMPLATES = {
    "settings.yaml": (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
        "data:\n{{- range $key, $value := .Values }}\n  {{ $key }}: {{ $value | toString | quote }}"
        "\n{{- end }}\n"
    ),
    "web.yaml": (
        "{{ if .Values.replicas }}\n"
        + json.dumps(deployment("web", replicas="N"), indent=1).replace(
            '"N"', "{{ .Values.replicas }}"
        )
        + "\n{{ end }}\n"
    ),
}


def job(name, annotations=None):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example/job"}]}
    return manifest("Job", name, "batch/v1", annotations, spec={"template": {"spec": pod}})


def optional(obj, value="extras"):
    """A template that renders `obj` only if that value is set."""
    return f"{{{{ if .Values.{value} }}}}\n{json.dumps(obj, indent=1)}\n{{{{ end }}}}"


class Releases(Live):
    def __init__(self, world):
        super().__init__(world.client, world.namespace)
        self.world, self.repo = world, Repo(world.dir / "charts")
        self._started = False

    def release(self, name="app", /, **spec):
        source = {"kind": "GitSource", "name": "source"}
        spec = {"sourceRef": source, "chart": "chart", "skipAwait": True} | spec
        given = {field: value for field, value in spec.items() if value is not None}
        return manifest("ChartRelease", name, "sealane.dev/v1", spec=given)

    async def push(self, name="demo", version="1.0.0", templates=None, files=None):
        chart = chart_files(name, version, TEMPLATES | (templates or {}), {"colour": "grey"})
        self.commit = self.repo.commit({f"chart/{p}": t for p, t in chart.items()} | (files or {}))
        if self._started:
            await self.world.request("gitsource/source")
            await self.world.ready("gitsource/source", self.commit)

    async def create_all(self, *releases):
        await self.world.apply(git_source(self.repo.url), *(releases or [self.release()]))
        self._started = True

    async def start(self, *releases, **settings):
        await self.create_all(*releases)
        await self.world.start(**settings)

    async def ready(self, name="app"):
        return (await self.world.ready(f"chartrelease/{name}", self.commit))["status"]

    async def fails(self, saying, name="app", state="Failed"):
        return await self.world.in_state(f"chartrelease/{name}", state, saying)

    async def edit(self, **spec):
        await self.world.edit("chartrelease/app", **spec)

    async def values(self):
        return (await self.get(SETTINGS))["data"]

    async def helm_command(self, *arguments):
        where = [f"--kubeconfig={self.world.kubeconfig}", f"--namespace={self.namespace}"]
        env = {"PATH": os.environ["PATH"], "HOME": str(self.world.dir)}
        return {
            "args": [await Toolbox().path("helm"), *where, *arguments],
            "env": env,
            "cwd": self.repo.path,
        }

    async def helm(self, *arguments):
        command = await self.helm_command(*arguments)
        done = await asyncio.to_thread(subprocess.run, **command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    async def history(self, name="app"):
        return [
            each["status"] for each in json.loads(await self.helm("history", name, "-o", "json"))
        ]

    async def finish_job(self, name, result="Complete"):
        """Stands in for the Job controller. Returns the Job's UID."""
        job = manifest("Job", name, "batch/v1")

        async def unfinished():
            live = await self.get(job)
            return live if live and not live["status"].get("conditions") else None

        live, now = await until(unfinished), "2026-01-01T00:00:00Z"
        types = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}[result], result
        status = {"startTime": now, "conditions": [{"type": t, "status": "True"} for t in types]}
        status |= {"completionTime": now} if result == "Complete" else {}
        await self.patch(job, {"status": status}, subresource="status")
        return live["metadata"]["uid"]

    async def report_web(self, available):
        """Stands in for the controllers and kubelet that would bring the Deployment up."""
        live = await until(lambda: self.get(WEB))
        count = live["spec"]["replicas"]
        status = {
            "observedGeneration": live["metadata"]["generation"],
            "replicas": count,
            "updatedReplicas": count,
            "readyReplicas": available,
            "availableReplicas": available,
            "conditions": [
                {"type": "Available", "status": str(bool(available))},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ],
        }
        await self.patch(WEB, {"status": status}, subresource="status")
