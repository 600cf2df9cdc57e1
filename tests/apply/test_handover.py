"""Objects move between sets and charts, and keep their UIDs."""

import json

import pytest

from sealane.clusters.ownership import HUB, OWNER
from tests.support.chart_servers import chart_repository
from tests.support.charts import chart_files
from tests.support.manifests import Sets, config_map, crd, deployment, manifest
from tests.support.waiting import until
from tests.support.world import condition

OPTIONS = "argocd.argoproj.io/sync-options"
RELEASE = "meta.helm.sh/release-name"
# The chart renders the objects in its values, beside one of its own.
TEMPLATES = {
    "all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\n"
    "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}\n"
}


def claim(name="data", annotations=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("PersistentVolumeClaim", name, annotations=annotations, spec=spec)


CLAIM = claim()


class Owners(Sets):
    """Sets, and charts in the same source whose names start with `chart`."""

    def chart(self, name, **spec):
        spec = {"sourceRef": {"kind": "GitSource", "name": "source"}, "chart": name} | spec
        spec = {field: value for field, value in spec.items() if value is not None}
        return manifest("ChartRelease", name, "sealane.dev/v1", spec={"skipAwait": True} | spec)

    async def declare(self, **owners):
        for name in [name for name in owners if name.startswith("chart")]:
            values = {"objects": owners.pop(name)}
            self.repo.commit(chart_files(name, templates=TEMPLATES, values=values, under=name))
        # The source fetches only when asked, so it sees all of these as one commit.
        anchor = config_map("anchor", commit=str(getattr(self, "commit", "")))
        folders = {name: [config_map(name), *objects] for name, objects in owners.items()}
        await self.push(**folders, unused=[anchor])

    async def owner_is(self, name, obj, uid):
        """Wait until `name` owns the object and nobody else lists it. It must not be recreated."""

        async def moved():
            live = await self.get(obj)
            assert live, "it was deleted"
            assert live["metadata"]["uid"] == uid
            assert "deletionTimestamp" not in live["metadata"]
            listing = [
                each
                for _, each in self.world.operator.mgr.cache.all_deployables()
                for entry in each.get("status", {}).get("inventory", ())
                if obj["metadata"]["name"] in entry["names"]
            ]
            owner = live["metadata"]["annotations"].get(OWNER, "").rpartition("/")[2]
            states = [(e["metadata"]["name"], "applied" in e["status"]) for e in listing]
            return owner == name and states == [(name, True)]

        await until(moved)


@pytest.fixture
def owners(world):
    return Owners(world)


@pytest.fixture
def remote(owners):
    with chart_repository() as repository:
        repository.publish(chart_files(templates=TEMPLATES))
        spec = {"chart": "app", "sourceRef": None, "repositoryOpts": {"repo": repository.url}}
        yield lambda name, **more: owners.chart(name, **spec | more)


async def test_a_claim_goes_round_a_set_and_two_charts_in_one_commit_each(world, owners):
    await owners.declare(set=[CLAIM], chart1=[], chart2=[])
    await owners.start(owners.set("set"), owners.chart("chart1"), owners.chart("chart2"))
    await owners.ready("set")
    uid = await owners.uid(CLAIM)
    for old, new in [("set", "chart1"), ("chart1", "chart2"), ("chart2", "set")]:
        await owners.declare(**{old: [], new: [CLAIM]})
        await owners.owner_is(new, CLAIM, uid)
    assert RELEASE not in (await owners.get(CLAIM))["metadata"]["annotations"]


@pytest.mark.long
async def test_a_claim_moves_in_two_commits_in_either_order_and_when_its_owner_goes(world, owners):
    kept = claim(annotations={"helm.sh/resource-policy": "keep"})
    await owners.declare(set=[CLAIM], chart1=[], chart2=[])
    await owners.start(owners.set("set"), owners.chart("chart1"), owners.chart("chart2"))
    await owners.ready("set")
    uid = await owners.uid(CLAIM)

    await owners.declare(chart1=[kept])
    await world.in_state("chartrelease/chart1", "Failed", "belongs to ManifestSet")
    await owners.declare(set=[])
    await owners.owner_is("chart1", CLAIM, uid)

    await owners.declare(chart1=[])
    await world.ready("chartrelease/chart1", owners.commit)
    await owners.declare(chart2=[CLAIM])
    await owners.owner_is("chart2", CLAIM, uid)

    await owners.declare(set=[CLAIM])
    await owners.fails("belongs to ChartRelease", "set")
    await world.delete("chartrelease/chart2")
    await world.gone("chartrelease/chart2")
    await world.request("manifestset/set")
    await owners.owner_is("set", CLAIM, uid)
    metadata = (await owners.get(CLAIM))["metadata"]
    assert (list(metadata["annotations"]), list(metadata["labels"])) == ([OWNER], [HUB])


@pytest.mark.long
async def test_a_parent_moves_a_claim_through_specs_and_values(world, owners, remote):
    def by_values(name, *objects):
        values = config_map(f"{name}-values", **{"values.yaml": json.dumps({"objects": objects})})
        return [values, remote(name, valuesFrom=[{"kind": "ConfigMap", "name": f"{name}-values"}])]

    await owners.declare(parent=[*by_values("one", CLAIM), *by_values("two")])
    await owners.start(owners.set("parent"))
    uid = await until(lambda: owners.uid(CLAIM))
    await owners.owner_is("one", CLAIM, uid)
    await owners.declare(parent=[*by_values("one"), *by_values("two", CLAIM)])
    await owners.owner_is("two", CLAIM, uid)
    # To a chart that the same commit creates, and then from one that the same commit deletes.
    await owners.declare(parent=[*by_values("two"), remote("three", values={"objects": [CLAIM]})])
    await owners.owner_is("three", CLAIM, uid)
    await owners.declare(parent=[remote("four", values={"objects": [CLAIM]})])
    await owners.owner_is("four", CLAIM, uid)


async def test_a_broken_chart_holds_up_only_data_and_is_named(world, owners, remote):
    await owners.declare(set=[CLAIM, config_map("plain")])
    await owners.start(owners.set("set"), remote("broken", version="9.9.9"))
    await owners.ready("set")
    uid = await owners.uid(CLAIM)
    await world.in_state("chartrelease/broken", "Failed")
    await owners.declare(set=[])
    held = await world.wait("manifestset/set", lambda set: condition(set, "PrunePending"))
    assert "ChartRelease/broken" in condition(held, "PrunePending")["message"]
    assert not await owners.get(config_map("plain"))
    await world.edit("chartrelease/broken", version="1.0.0", values={"objects": [CLAIM]})
    await owners.owner_is("broken", CLAIM, uid)


@pytest.mark.long
async def test_a_release_with_no_owner_annotations_is_protected_and_gives_up(world, owners):
    await owners.declare(chart1=[CLAIM], set=[])
    await owners.start(owners.chart("chart1"))
    await world.ready("chartrelease/chart1")
    uid = await owners.uid(CLAIM)
    await world.edit("chartrelease/chart1", suspend=True)
    await world.stop()
    await world.patch("chartrelease/chart1", {"status": {"renderedRevision": None}}, "status")
    await owners.patch(CLAIM, {"metadata": {"annotations": {OWNER: None}, "labels": {HUB: None}}})
    await world.start()

    await owners.declare(set=[CLAIM])
    await world.apply(owners.set("set", provider={"upsertExistingObjects": True}))
    await owners.fails("belongs to ChartRelease", "set")
    await world.edit("manifestset/set", provider=None)
    await owners.declare(chart1=[])
    await world.edit("chartrelease/chart1", suspend=False)
    await owners.owner_is("set", CLAIM, uid)


@pytest.mark.parametrize("name", ["set", "chart1"])
@pytest.mark.long
async def test_what_is_kept_or_adopted_outlives_pruning_and_deletion(world, owners, name):
    owner = owners.chart(name) if name == "chart1" else owners.set(name)
    key, space = f"{owner['kind'].lower()}/{name}", manifest("Namespace", f"{world.namespace}-x")

    def objects(stage):
        return [
            config_map(f"{stage}-no-prune", {OPTIONS: "Prune=false"}),
            config_map(f"{stage}-no-delete", {OPTIONS: "Delete=false,Validate=false"}),
            config_map(f"{stage}-keep", {"helm.sh/resource-policy": "keep"}),
            config_map(f"{stage}-adopted", namespace=space["metadata"]["name"]),
        ]

    async def left(stage):
        names = [each["metadata"]["name"] for each in objects(stage) if await owners.get(each)]
        return [each.removeprefix(f"{stage}-") for each in names]

    await owners.declare(**{name: [space, *objects("pruned"), *objects("deleted")]})
    await owners.start(owner)
    ready = await world.ready(key)
    assert f"{OPTIONS}: Validate=false is ignored" in condition(ready, "Warnings")["message"]
    marks = {RELEASE: "theirs", "meta.helm.sh/release-namespace": world.namespace}
    adoption = {"annotations": marks, "labels": {"app.kubernetes.io/managed-by": "Helm"}}
    await world.edit(key, suspend=True)
    await owners.patch(objects("pruned")[-1], {"metadata": adoption}, "kubectl-annotate")
    await owners.declare(**{name: [space, *objects("deleted")]})
    await world.edit(key, suspend=False)
    await world.ready(key, owners.commit)
    assert await left("pruned") == ["no-prune", "keep", "adopted"]

    await owners.patch(objects("deleted")[-1], {"metadata": adoption}, "kubectl-annotate")
    await world.request(key)
    await world.in_state(key, "Failed", f"belongs to the Helm release {world.namespace}/theirs")
    await world.delete(key)
    await world.gone(key)
    assert await left("deleted") == ["no-delete", "keep", "adopted"]
    assert "deletionTimestamp" not in (await owners.get(space))["metadata"]


async def test_an_object_that_its_new_owner_never_updates_is_handed_over_too(world, owners):
    once = claim(annotations={"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"})
    await owners.declare(a=[once], b=[])
    await owners.start(owners.set("a"), owners.set("b"))
    await owners.ready("a")
    uid = await owners.uid(once)
    await owners.declare(a=[], b=[once])
    await owners.owner_is("b", once, uid)


@pytest.mark.long
async def test_an_object_of_an_unserved_kind_is_pruned_through_its_successor_or_named(
    world, owners
):
    group = f"{world.namespace}.example.com"
    definition = crd(group)
    await world.apply(definition)
    await until(lambda: world.discovery.resource(f"{group}/v1", "Widget"))
    await owners.declare(app=[manifest("Widget", "w", f"{group}/v1"), deployment("web")])
    await owners.start()
    inventory = (await owners.ready())["status"]["inventory"]
    await world.edit("manifestset/app", suspend=True)
    await world.settle()
    old = json.loads(json.dumps(inventory).replace("apps/v1", "extensions/v1beta1"))
    await world.patch("manifestset/app", {"status": {"inventory": old}}, "status")
    definition["spec"]["versions"][0]["served"] = False
    await owners.patch(definition, {"spec": definition["spec"]})

    async def unserved():
        return not await world.discovery.preferred(group, "Widget")

    await until(unserved)
    await owners.declare(app=[])
    await world.edit("manifestset/app", suspend=False)
    ready = await owners.ready()
    assert f"Widget {world.namespace}/w" in condition(ready, "Warnings")["message"]
    assert "Widget" not in str(ready["status"]["inventory"])
    assert not await owners.get(deployment("web"))
