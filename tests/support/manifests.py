"""ManifestSets for tests: a repository of manifests, and a view of what they made."""

import json

from sealane.kube.discovery import Discovery
from tests.support.git import Repo
from tests.support.world import git_source


def manifest(kind, name, api_version="v1", annotations=None, namespace=None, **body):
    given = {"name": name, "annotations": annotations, "namespace": namespace}
    metadata = {key: value for key, value in given.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def config_map(name, annotations=None, namespace=None, **data):
    return manifest("ConfigMap", name, "v1", annotations, namespace, data=data)


def deployment(name, label="app", pod=None, annotations=None, **spec):
    pod = {"containers": [{"name": "main", "image": "example/app"}], **(pod or {})}
    template = {"metadata": {"labels": {label: name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {label: name}}, "template": template, **spec}
    return manifest("Deployment", name, "apps/v1", annotations, spec=spec)


def crd(group, versions=("v1",)):
    """Of the kind Widget."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {"name": name, "served": True, "storage": name == versions[0], "schema": schema}
            for name in versions
        ],
    }
    return manifest(
        "CustomResourceDefinition", f"widgets.{group}", "apiextensions.k8s.io/v1", spec=spec
    )


class Live:
    """The objects of one cluster. A manifest stands for the object that it describes."""

    def __init__(self, client, namespace):
        self.client, self.namespace, self._discovery = client, namespace, Discovery(client)

    async def locate(self, obj):
        resource = await self._discovery.resource(obj["apiVersion"], obj["kind"])
        return resource, obj["metadata"].get("namespace", self.namespace), obj["metadata"]["name"]

    async def get(self, obj):
        return await self.client.find(*await self.locate(obj))

    async def uid(self, obj):
        live = await self.get(obj)
        return live and live["metadata"]["uid"]

    async def create(self, obj, manager="someone"):
        resource, namespace, _ = await self.locate(obj)
        placed = obj | {"metadata": {"namespace": namespace} | obj["metadata"]}
        return await self.client.create(resource, placed, params={"fieldManager": manager})

    async def patch(self, obj, patch, manager="someone", **options):
        where = await self.locate(obj)
        return await self.client.patch(*where, patch, params={"fieldManager": manager}, **options)

    async def delete(self, obj):
        await self.client.delete(*await self.locate(obj))


class Sets(Live):
    """Each set is named after its folder in one repository."""

    def __init__(self, world):
        super().__init__(world.client, world.namespace)
        self.world, self.repo = world, Repo(world.dir / "manifests")
        self._started = False

    def set(self, name="app", **spec):
        source = {"kind": "GitSource", "name": "source"}
        spec = {"sourceRef": source, "path": name, "skipAwait": True} | spec
        return manifest("ManifestSet", name, "sealane.dev/v1", spec=spec)

    async def push(self, **folders):
        """Commits each folder's objects, or its text, and has the source fetch it."""
        files = {
            f"{name}/all.yaml": each
            if isinstance(each, str)
            else "\n---\n".join(map(json.dumps, each))
            for name, each in folders.items()
        }
        self.commit = self.repo.commit(files)
        if self._started:
            await self.world.request("gitsource/source")
            await self.world.ready("gitsource/source", self.commit)
        return self.commit

    async def start(self, *sets, **settings):
        await self.world.apply(git_source(self.repo.url), *(sets or [self.set()]))
        await self.world.start(**settings)
        self._started = True

    async def ready(self, name="app"):
        return await self.world.ready(f"manifestset/{name}", self.commit)

    async def fails(self, saying, name="app", state="Failed"):
        return await self.world.in_state(f"manifestset/{name}", state, saying)
