"""The applier with no deployable around it, and the tools that write an object before it."""

from collections import Counter
from dataclasses import replace

import pytest

from sealane.api.targeted import TargetedSpec
from sealane.apply.context import ApplyCache, ApplyContext, Desired, Marks
from sealane.apply.object_diff import compare
from sealane.apply.preview import Preview
from sealane.apply.write import Writer
from sealane.base.errors import TransientError
from sealane.base.key import Key
from sealane.clusters.inventory import id_of
from sealane.clusters.normalize import assign_namespaces
from sealane.clusters.ownership import Owner, with_metadata, with_owner
from sealane.kube.documents import Document
from sealane.reconciler.engine import RunControl
from sealane.runtime.reader import Reader
from tests.support.manifests import Live, deployment, manifest

# Each tool's field manager, and whether it applies server-side.
TOOLS = {
    "helm3": ("helm", False),
    "helm4": ("helm", True),
    "kubectl": ("kubectl-create", False),
    "flux": ("kustomize-controller", True),
}


def web(name="web", pod=None, spec=None, **container):
    containers = [{"name": "main", "image": "app:1"} | container]
    return deployment(name, pod={"containers": containers} | (pod or {}), **(spec or {}))


def service(name="svc", port=None, **spec):
    return manifest("Service", name, spec={"ports": [{"port": 80} | (port or {})], **spec})


def pod_of(obj):
    return obj["spec"]["template"]["spec"]


async def refusal(attempt):
    with pytest.raises(TransientError) as refused:
        await attempt
    return refused.value


class Applier(Live):
    def __init__(self, world, target):
        super().__init__(world.client, world.namespace)
        self.warnings, self.marks = [], Marks()
        self.target = replace(target, client=target.client.view(on_warning=self.warnings.append))
        self._cache = ApplyCache(world.operator.mgr)
        self._owner = Owner(world.operator.connector.hub_name, Key("ManifestSet", "ns", "app"))
        self.configure(upsert_existing_objects=True)

    @classmethod
    async def start(cls, world):
        await world.start(trust_authors=True)
        reader = Reader(world.operator.mgr, Key("ManifestSet", world.namespace, "app"))
        return cls(world, await world.operator.connector.connect(reader, TargetedSpec()))

    def configure(self, **options):
        self.target = replace(self.target, options=replace(self.target.options, **options))

    def act_as_chart(self):
        release = {
            "meta.helm.sh/release-name": "app",
            "meta.helm.sh/release-namespace": self.namespace,
        }
        self.marks = Marks("helm", {"app.kubernetes.io/managed-by": "Helm"}, release)

    async def first_written_by(self, tool, obj):
        if tool not in TOOLS:
            return await self.write(obj)
        (manager, server_side), obj = TOOLS[tool], self._marked(obj)
        if not server_side:
            return await self.create(obj, manager)
        resource, namespace, _ = await self.locate(obj)
        placed = obj | {"metadata": obj["metadata"] | {"namespace": namespace}}
        return await self.client.apply(resource, placed, manager=manager, force=True)

    async def write(self, *objects, **settings):
        counts = Counter()
        await Writer(*await self.inputs(objects, settings), lambda _: None, counts).write_all()
        return +counts

    async def plan(self, *objects, **settings):
        return await Preview(*await self.inputs(objects, settings)).plan()

    async def drift(self, *objects, **settings):
        changes = await Preview(*await self.inputs(objects, settings)).drift()
        return [field.path for change in changes for field in change.fields]

    async def settle(self, obj, **settings):
        """Write it. Check that the plan was right, and that nothing is left to do afterwards."""
        before, plan = await self.get(obj), await self.plan(obj, **settings)
        await self.write(obj, **settings)
        after = await self.get(obj)
        if before and before["metadata"]["uid"] == after["metadata"]["uid"]:
            planned = [field for change in plan for field in change.fields]
            assert not (wrong := _paths(planned) ^ _paths(compare(before, after))), (obj, wrong)
        assert await self.drift(obj, **settings) == []
        assert [_paths(change.fields) for change in await self.plan(obj, **settings)] == []
        assert await self.write(obj, **settings) == {}
        return after

    def _marked(self, obj):
        marks = self.marks
        return with_metadata(obj, marks.labels, marks.annotations) if marks.labels else obj

    async def inputs(self, objects, settings):
        async def is_namespaced(document):
            return (await self.locate(document.body))[0].namespaced

        documents = [Document(obj, "all.yaml", 1, lambda _: 1) for obj in objects]
        placed = await assign_namespaces(documents, self.namespace, is_namespaced, None)
        owned = {id_of(obj): with_owner(self._marked(obj), self._owner) for obj in placed.values()}
        ctx = ApplyContext(self._cache, self.target, self._owner, RunControl(), self.marks)
        return ctx, Desired(owned, origins=dict.fromkeys(owned, "all.yaml:1 at abc"), **settings)


def _paths(fields):
    return {field.path for field in fields if "sealane.dev/" not in field.path}
