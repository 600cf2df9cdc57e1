"""The objects that pruning and recreating must never delete."""

import pytest

from sealane.apply.ignored import parse_rules
from sealane.base.errors import TerminalError
from sealane.clusters import normalize
from sealane.kube.documents import Document
from tests.support.manifests import config_map, crd, manifest
from tests.support.waiting import until
from tests.support.world import condition, git_source

ANCHOR_A, ANCHOR_B, MOVING = config_map("a"), config_map("b"), config_map("moving", v="1")


async def is_intact(sets, obj):
    live = await sets.get(obj)
    return live and "deletionTimestamp" not in live["metadata"]


async def test_a_namespace_or_crd_that_holds_what_the_set_keeps_is_kept(world, sets):
    group = f"{world.namespace}.example.com"
    used, vault = (manifest("Namespace", f"{world.namespace}-{n}") for n in ("used", "vault"))
    widget = manifest("Widget", "w", f"{group}/v1", namespace=used["metadata"]["name"])
    kept = config_map("kept", {"sealane.dev/prune": "disabled"}, vault["metadata"]["name"])
    await sets.push(app=[used, vault, crd(group), widget, kept])
    await sets.start()
    await sets.ready()
    await sets.push(app=[vault, widget])
    await sets.ready()
    await sets.push(app=[widget])
    await sets.ready()
    for spared in (used, vault, crd(group), widget, kept):
        assert await is_intact(sets, spared), spared


async def test_objects_go_round_more_sets_than_there_are_workers_and_keep_their_uids(world, sets):
    names = [f"s{number}" for number in range(6)]
    moving = [config_map(f"moving-{name}") for name in names]

    def folders(turn):
        handed = moving[turn:] + moving[:turn]
        return {n: [config_map(f"{n}-{turn}"), m] for n, m in zip(names, handed, strict=True)}

    await sets.push(**folders(0))
    await sets.start(*map(sets.set, names), manifest_workers=3)
    for name in names:
        await sets.ready(name)
    uids = [await sets.uid(each) for each in moving]
    await sets.push(**folders(1))

    async def pruned():
        return not [name for name in names if await sets.get(config_map(f"{name}-0"))]

    await until(pruned)
    assert [await sets.uid(each) for each in moving] == uids


async def test_an_object_that_changes_to_another_name_of_its_group_is_not_pruned(world, sets):
    about = {"kind": "ConfigMap", "namespace": world.namespace, "name": "a"}
    old = manifest("Event", "e", involvedObject=about)
    await sets.push(app=[old])
    await sets.start()
    await sets.ready()
    uid = await sets.uid(old)
    await sets.push(app=[manifest("Event", "e", "events.k8s.io/v1", regarding=about)])
    await sets.ready()
    assert await sets.uid(old) == uid


async def test_an_object_is_handed_to_a_set_of_another_source_that_asks_for_it(world, sets):
    await sets.push(a=[ANCHOR_A, MOVING], b=[MOVING])
    await sets.start(sets.set("a"))
    await sets.ready("a")
    uid = await sets.uid(MOVING)
    other = sets.set("b", sourceRef={"kind": "GitSource", "name": "other"})
    await world.apply(git_source(sets.repo.url, "other"), other)
    await sets.fails("take it out of one of the two", "b")
    await sets.push(a=[ANCHOR_A])
    await sets.ready("a")
    await world.request("manifestset/b")
    await world.ready("manifestset/b")
    await world.wait("manifestset/a", lambda a: "moving" not in str(a["status"]["inventory"]))
    assert await sets.uid(MOVING) == uid


async def test_pruning_waits_for_a_sibling_whose_new_path_has_not_rendered(world, sets):
    await sets.push(a=[ANCHOR_A, MOVING], b=[ANCHOR_B], less=[ANCHOR_A], more=[ANCHOR_B, MOVING])
    await sets.start(sets.set("a"), sets.set("b"))
    await sets.ready("a")
    await sets.ready("b")
    uid = await sets.uid(MOVING)
    await world.edit("manifestset/b", path="mistyped")
    await sets.fails("mistyped", "b", state="Stalled")
    await world.edit("manifestset/a", path="less")
    await sets.ready("a")
    assert await sets.uid(MOVING) == uid
    await world.wait("manifestset/a", lambda a: condition(a, "PrunePending"))

    await world.edit("manifestset/a", prune=False)
    await world.wait("manifestset/a", lambda a: not condition(a, "PrunePending"))
    await world.edit("manifestset/b", path="more")
    await sets.ready("b")
    assert await sets.uid(MOVING) == uid


async def test_fixed_config_whose_data_is_the_same_is_not_recreated(world, sets):
    wrapped = manifest("Secret", "wrapped", immutable=True, data={"k": "YWJj\nZGVm\n"})
    blank = manifest("ConfigMap", "blank", immutable=True, data={"k": None})
    rotated = manifest("Secret", "rotated", stringData={"token": "first"})
    objects = [wrapped, blank, rotated]
    await sets.push(app=objects)
    await sets.start(
        sets.set(provider={"enableSecretMutable": False}, ignore=["Secret:stringData.token"])
    )
    await sets.ready()
    await sets.patch(rotated, {"data": {"token": "bmV3"}})
    uids = [await sets.uid(each) for each in objects]
    await sets.push(app=[*objects, ANCHOR_A])
    await sets.ready()
    assert [await sets.uid(each) for each in objects] == uids
    assert (await sets.get(rotated))["data"] == {"token": "bmV3"}


async def test_replace_unready_recreates_a_job_until_it_has_completed(world, sets):
    def job(name, annotations=None):
        pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "x"}]}
        return manifest("Job", name, "batch/v1", annotations, spec={"template": {"spec": pod}})

    replace = {"pulumi.com/replaceUnready": "true"}
    jobs = [job("stuck", replace), job("done", replace), job("plain")]
    await sets.push(app=jobs)
    await sets.start()
    await sets.ready()
    time = "2024-01-01T00:00:00Z"
    met = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    status = {"conditions": met, "succeeded": 1, "startTime": time, "completionTime": time}
    await sets.patch(jobs[1], {"status": status}, subresource="status")
    before = [await sets.uid(each) for each in jobs]
    await sets.push(app=[*jobs, config_map("a", replace)])
    assert "Jobs only" in condition(await sets.ready(), "Warnings")["message"]
    after = [await sets.uid(each) for each in jobs]
    assert after[0] not in (before[0], None)
    assert after[1:] == before[1:]


async def test_deletion_propagates_as_annotated_and_is_waited_for(world, sets):
    policy = "pulumi.com/deletionPropagationPolicy"
    front = config_map("front", {policy: "foreground"})
    parent = config_map("parent", {policy: "ORPHAN"})
    await sets.push(app=[ANCHOR_A, MOVING, front, parent])
    await sets.start(sets.set(skipAwait=False))
    await sets.ready()

    async def child_of(obj, **metadata):
        name, uid = obj["metadata"]["name"], await sets.uid(obj)
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}
        child = config_map(f"{name}-child")
        child["metadata"] |= {"ownerReferences": [owner | {"blockOwnerDeletion": True}], **metadata}
        return await sets.create(child)

    slow = {"finalizers": ["example.com/slow"]}
    blocking, ignored = await child_of(front, **slow), await child_of(MOVING, **slow)
    orphan = await child_of(parent)
    await sets.push(app=[ANCHOR_A])

    async def only_front_is_left():
        deleting = not await is_intact(sets, blocking)
        return deleting and not await sets.get(MOVING) and not await sets.get(parent)

    await until(only_front_is_left)
    assert (await sets.get(front))["metadata"]["finalizers"] == ["foregroundDeletion"]
    await sets.fails("applying", state="Running")
    for child in (blocking, ignored):
        await sets.patch(child, {"metadata": {"finalizers": None}})
    assert condition(await sets.ready())["message"].endswith("3 deleted")
    assert await is_intact(sets, orphan)
    assert "ownerReferences" not in (await sets.get(orphan))["metadata"]


async def place(*bodies):
    async def is_namespaced(document):
        return document.body["kind"] != "CustomResourceDefinition"

    documents = [Document(body=body, file="all.yaml", line=1) for body in bodies]
    return await normalize.assign_namespaces(documents, "space", is_namespaced, None)


@pytest.mark.parametrize(
    "body",
    [
        manifest("Secret", "s", stringData={"enabled": False}),
        manifest("Secret", "s", stringData={"port": 0}),
        config_map("a/b"),
        config_map("a", namespace=".."),
        crd("example.com") | {"spec": {"group": "example.com", "names": "Widget"}},
        crd("example.com") | {"spec": {"group": ["example.com"], "names": {"kind": "Widget"}}},
    ],
)
async def test_a_malformed_manifest_is_refused_by_file_and_line(body):
    with pytest.raises(TerminalError, match=r"all\.yaml:1"):
        await place(body)


@pytest.mark.parametrize("metadata", [None, "text", {"annotations": ["a"]}])
async def test_a_malformed_workload_is_left_for_the_server_to_refuse(metadata):
    template = {"metadata": metadata, "spec": {"volumes": [{"configMap": {"name": "a"}}]}}
    spec = {"template": template} if metadata else "text"
    objects = await place(ANCHOR_A, manifest("Deployment", "web", "apps/v1", spec=spec))
    normalize.annotate_config_hashes(objects, {"ConfigMap"}, str)
    assert list(objects.values())[1]["spec"] == spec


def test_the_owner_annotation_cannot_be_ignored():
    with pytest.raises(TerminalError, match=r"spec\.ignore\[0\]"):
        parse_rules(["metadata.annotations['sealane.dev/owner']"])


@pytest.mark.long
async def test_a_commit_that_is_reverted_while_it_waits_holds_up_no_pruning(world, sets):
    one, moved, base = config_map("one"), config_map("moved"), config_map("base")
    await sets.push(app=[one], base=[base], b=[config_map("b"), moved])
    await sets.start(sets.set(dependsOn=[{"name": "base"}]), sets.set("base"), sets.set("b"))
    await sets.ready()
    await sets.ready("b")
    await sets.push(app=[one, moved], base="kind: [unclosed")
    await world.wait("manifestset/app", lambda obj: "moved" in str(obj["status"]["inventory"]))
    await sets.push(app=[one], base=[base])
    await sets.ready()
    await sets.push(b=[config_map("b")])
    await world.gone("configmap/moved")
