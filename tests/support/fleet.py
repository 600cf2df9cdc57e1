"""A fleet for tests: Clusters, a sequence named `main`, and a release named `web`.

Each Cluster is a namespace of the test's API server, unless it is given a way to another one.
"""

import json

from sealane.api.kinds import ROLLOUT
from sealane.kube.resources import CONFIG_MAPS, NAMESPACES, Resource
from tests.support.git import Repo
from tests.support.manifests import Live, config_map, deployment, manifest
from tests.support.members import kubeconfig
from tests.support.waiting import until
from tests.support.world import git_source

BROKEN = "kind: [unclosed"


def stage(name, **fields):
    """Takes the clusters that are labelled with its name."""
    selector = {"labelSelector": f"resource.labels.stage == '{name}'"}
    return {"name": name, "fleetProjects": ["projects/prod"], "clusterSelector": selector} | fields


def sequence(*stages, name="main", **spec):
    return manifest("RolloutSequence", name, "sealane.dev/v1", spec={"stages": [*stages], **spec})


def release(name="web", kind="ManifestSet", template=None, **spec):
    source = {"kind": "GitSource", "name": "source"}
    base = {"sourceRef": source, "path": name} if kind == "ManifestSet" else {}
    spec = {
        "sequenceRef": {"name": "main"},
        "template": {"kind": kind, "spec": base | (template or {})},
    } | spec
    return manifest("FleetRelease", name, "sealane.dev/v1", spec=spec)


class Fleet:
    def __init__(self, world):
        self.world, self.repo, self._started = world, Repo(world.dir / "fleet"), False

    def namespace(self, cluster):
        return f"{self.world.namespace}-{cluster}"

    async def join(self, name, stage, via=None, client=None, **spec):
        """`via` is a plane or a Relay, and `client` reaches that API server."""
        world, namespace = self.world, self.namespace(name)
        await (client or world.client).create(NAMESPACES, {"metadata": {"name": namespace}})
        spec = {"fleet": "prod", "provider": {"namespace": namespace}} | spec
        if via:
            text = via.kubeconfig if isinstance(via.kubeconfig, str) else kubeconfig(via)
            await world.secret(f"{name}-kubeconfig", value=text)
            spec["kubeconfigRef"] = {"name": f"{name}-kubeconfig"}
        cluster = manifest("Cluster", name, "sealane.dev/v1", spec=spec)
        cluster["metadata"]["labels"] = {"stage": stage}
        await world.apply(cluster)

    async def commit(self, files):
        commit = self.repo.commit(files)
        if self._started:
            await self.world.request("gitsource/source")
            await self.world.ready("gitsource/source", commit)
        return commit

    async def push(self, version, folder="web"):
        """A ConfigMap named after the folder, that holds `version`. BROKEN does not parse."""
        text = version if version == BROKEN else json.dumps(config_map(folder, version=version))
        return await self.commit({f"{folder}/all.yaml": text})

    async def start(self, *objects, **settings):
        await self.world.apply(git_source(self.repo.url), *objects)
        await self.world.start(**settings)
        self._started = True

    async def workload(self, cluster):
        """Pushes a Deployment. Returns a way to say how many of its one pod are ready."""
        app, live = deployment("app"), Live(self.world.client, self.namespace(cluster))
        await self.commit({"web/all.yaml": json.dumps(app)})

        async def report(ready):
            counts = dict.fromkeys(("readyReplicas", "availableReplicas"), ready)
            conditions = [
                {"type": "Available", "status": str(bool(ready))},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ]
            status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1} | counts
            await until(lambda: live.get(app))
            status["conditions"] = conditions
            await live.patch(app, {"status": status}, subresource="status")

        return report

    async def version(self, cluster, folder="web", client=None):
        client = client or self.world.client
        found = await client.find(CONFIG_MAPS, self.namespace(cluster), folder)
        return found and found["data"]["version"]

    async def runs(self, cluster, version, folder="web", client=None):
        async def has_it():
            return await self.version(cluster, folder, client) == version

        await until(has_it, timeout=60, describe=lambda: f"for {version} on {cluster}")

    async def rollout(self, number, check, release="web"):
        """Its status, once `check` holds of that."""
        name = number if isinstance(number, str) else f"{release}-{number}"
        found = await self.world.wait(f"rollout/{name}", lambda o: check(o["status"]), timeout=60)
        return found["status"]

    async def reaches(self, number, state, release="web"):
        return await self.rollout(number, lambda s: s.get("state") == state, release)

    async def waits(self, number, reason, stage=None, release="web"):
        def check(status):
            here = stage in (None, status.get("currentStage"))
            return here and status.get("waitingFor", {}).get("reason") == reason

        return await self.rollout(number, check, release)

    async def rollouts(self):
        found = await self.world.client.list(Resource.of(ROLLOUT), self.world.namespace)
        return sorted(each["metadata"]["name"] for each in found)

    async def begin(self, stages, *objects, clusters=None, **spec):
        """Pushes A and starts. By default, cluster `one` is in stage 1, and `two` in stage 2."""
        names = [each["name"] for each in stages]
        for name, where in (clusters or dict(zip(("one", "two"), names, strict=False))).items():
            await self.join(name, where)
        await self.push("A")
        await self.start(sequence(*stages, **spec), *(objects or [release()]))

    async def versions(self, *clusters, folder="web"):
        """Once the operator is at rest."""
        await self.world.settle()
        return [await self.version(name, folder) for name in clusters or ("one", "two")]

    async def soak(self, number, seconds=3601, stage=None):
        """Lets a soak begin, and pass."""
        await self.waits(number, "Soak", stage)
        await self.world.skip(seconds)

    async def ask(self, name, release="web", **spec):
        """Create a Rollout as a user would."""
        spec = {"releaseRef": {"name": release}} | spec
        await self.world.apply(manifest("Rollout", name, "sealane.dev/v1", spec=spec))

    async def relabel(self, cluster, **labels):
        await self.world.patch(f"cluster/{cluster}", {"metadata": {"labels": labels}})
