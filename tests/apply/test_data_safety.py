"""Volumes, and what others have put in a Namespace or under a CRD, go only when someone asks."""

import pytest

from sealane.api.plan import APPROVE
from sealane.api.view import View, is_deleting
from sealane.apply.prune import Pruner
from sealane.apply.write import Writer
from sealane.clusters.inventory import id_of, inventory_of
from sealane.reconciler.changes import CheckedPlan
from tests.apply.test_handover import Owners, claim
from tests.support import previews
from tests.support.applier import Applier, refusal
from tests.support.manifests import config_map, crd, deployment, manifest
from tests.support.waiting import until
from tests.support.world import condition

ENABLED = {"sealane.dev/prune": "enabled"}
EVERY_KIND = pytest.mark.parametrize(
    "name", ["set", "chart", pytest.param("chart-ingress", marks=pytest.mark.long)]
)


@pytest.fixture
def owners(world):
    return Owners(world)


def owner_named(owners, name):
    owner = owners.set(name) if name == "set" else owners.chart(name)
    if name == "chart-ingress":
        spec = {"helmOptions": {"chart": owner["spec"].pop("chart")}, **owner["spec"]}
        owner |= {"kind": "IngressController", "spec": spec}
    return owner, f"{owner['kind'].lower()}/{name}"


def volume(name):
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
    spec |= {"hostPath": {"path": "/data"}, "storageClassName": name}
    return manifest("PersistentVolume", name, spec=spec)


def stateful_set(name, when_deleted):
    spec = deployment(name)["spec"] | {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim()["spec"]}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
        "replicas": 0,
    }
    return manifest("StatefulSet", name, "apps/v1", spec=spec)


def placed(obj, namespace=None, owner=None):
    metadata = obj["metadata"] | ({"namespace": namespace} if namespace else {})
    if owner:
        ref = {key: owner[key] for key in ("apiVersion", "kind")}
        ref |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata["ownerReferences"] = [ref]
    return obj | {"metadata": metadata}


async def intact(live, *objects):
    found = filter(None, [await live.get(each) for each in objects])
    return [each["metadata"]["name"] for each in found if not is_deleting(each)]


async def deleted(live, *objects):
    async def none_is_left():
        return not await intact(live, *objects)

    await until(none_is_left)


async def waiting_plan(world, key, *names):
    def check(obj):
        plan = obj["status"].get("plan", {})
        return plan.get("waiting") and sorted(previews.actions(plan)) == sorted(names)

    return (await world.wait(key, check))["status"]["plan"]


@EVERY_KIND
async def test_a_volume_stays_until_that_is_approved_and_outlives_its_owner(world, owners, name):
    owner, key = owner_named(owners, name)
    data, back, disk = claim(), claim("back"), volume(world.namespace)
    scratch, plain = claim("scratch", ENABLED), config_map("plain")
    await owners.declare(**{name: [data, back, disk, scratch, plain]})
    await owners.start(owner)
    await world.ready(key)
    uid = await owners.uid(back)

    await owners.declare(**{name: []})
    await waiting_plan(world, key, "data", "back", world.namespace)
    assert await intact(owners, data, back, scratch, plain) == ["data", "back"]
    await world.skip(3600)
    waiting = await world.ready(key, owners.commit)
    assert waiting["status"]["runCount"] == 2
    assert inventory_of(waiting)[id_of(placed(data, world.namespace))].stale
    assert f"{world.namespace}/data" in condition(waiting, "DeletionPostponed")["message"]

    await owners.declare(**{name: [back]})
    plan = await waiting_plan(world, key, "data", world.namespace)
    assert await intact(owners, data, disk) == ["data", world.namespace]
    await previews.approve(world, key, plan)
    await world.wait(key, lambda obj: not condition(obj, "DeletionPostponed"))
    assert await intact(owners, data, back, disk) == ["back"]

    await world.delete(key)
    await world.gone(key)
    [event] = [each for each in await world.events(key) if each["reason"] == "Destroyed"]
    assert f"left in place: PersistentVolumeClaim {world.namespace}/back" in event["message"]
    await world.apply(owner)
    await world.ready(key)
    assert (await intact(owners, back), await owners.uid(back)) == (["back"], uid)


@EVERY_KIND
@pytest.mark.long
async def test_a_namespace_or_crd_stays_while_it_holds_what_others_made(world, owners, name):
    owner, key = owner_named(owners, name)
    group, home = f"{world.namespace}.example.com", f"{world.namespace}-home"
    space, theirs = manifest("Namespace", home), placed(claim("theirs"), home)
    widget = manifest("Widget", "w", f"{group}/v1")
    await owners.declare(**{name: [space, crd(group)]})
    await owners.start(owner)
    await world.ready(key)
    await owners.create(theirs)
    await owners.create(widget)

    await owners.declare(**{name: []})
    plan = await waiting_plan(world, key, home, f"widgets.{group}")
    assert f"{home}/theirs" in previews.fields(plan, home)["holds"]["before"]
    message = condition(await world.ready(key), "DeletionPostponed")["message"]
    assert f"Namespace {home} (it holds PersistentVolumeClaim {home}/theirs)" in message
    assert f"Widget {world.namespace}/w" in message

    await owners.delete(widget)
    await world.skip(60)
    await deleted(owners, crd(group))
    plan = await waiting_plan(world, key, home)
    assert await intact(owners, space, theirs) == [home, "theirs"]
    await previews.approve(world, key, plan)
    await deleted(owners, space)


@pytest.mark.long
async def test_a_childs_namespace_is_planned_with_it_and_stays_for_its_claim(world, owners):
    empty, used = f"{world.namespace}-empty", f"{world.namespace}-used"
    spaces, data = [manifest("Namespace", each) for each in (empty, used)], placed(claim(), used)
    child = [config_map("inside", namespace=empty), data]
    await owners.declare(parent=[*spaces, owners.set("child")], child=child)
    await owners.start(owners.set("parent"))
    await owners.ready("child")
    await world.edit(key := "manifestset/parent", approval="Destructive")
    await owners.declare(parent=[])
    plan = await waiting_plan(world, key, "child", empty, used)
    assert f"{used}/data" in previews.fields(plan, used)["holds"]["before"]

    await world.edit(key, approval="Never", skipAwait=False)
    await world.gone("manifestset/child")
    await waiting_plan(world, key, used)
    assert await intact(owners, *spaces, data) == [used, "data"]


async def test_a_chart_deletes_a_hook_that_is_a_volume_only_under_a_named_policy(world, owners):
    hook = {"helm.sh/hook": "pre-install,pre-upgrade"}
    policy = hook | {"helm.sh/hook-delete-policy": "before-hook-creation"}
    space = manifest("Namespace", f"{world.namespace}-hook", annotations=policy)
    kept, fresh = claim("kept", hook), claim("fresh", policy)
    await owners.declare(chart=[space, kept, fresh])
    await owners.start(owners.chart("chart"))
    await world.ready("chartrelease/chart")
    await owners.create(placed(claim(), space["metadata"]["name"]))
    await owners.patch(fresh, {"metadata": {"finalizers": None}})
    before = [await owners.uid(each) for each in (space, kept, fresh)]
    await owners.declare(chart=[space, kept, fresh, config_map("more")])
    await world.ready("chartrelease/chart", owners.commit)
    after = [await owners.uid(each) for each in (space, kept, fresh)]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, True, False]
    assert len(await intact(owners, space, kept)) == 2


@pytest.mark.long
async def test_an_atomic_uninstall_leaves_a_claim_that_was_bound(world, owners):
    used, unused = claim("used"), claim("unused")
    await owners.declare(chart=[used, unused, deployment("web")])
    await owners.start(owners.chart("chart", atomic=True, timeout=600))
    await until(lambda: owners.get(deployment("web")))
    await owners.patch(used, {"status": {"phase": "Bound"}}, subresource="status")
    await owners.patch(unused, {"metadata": {"finalizers": None}})
    stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    status = {"observedGeneration": 1, "conditions": [stalled]}
    await owners.patch(deployment("web"), {"status": status}, subresource="status")
    await world.in_state("chartrelease/chart", "Failed", "it was uninstalled; left in place")
    assert await intact(owners, used, unused) == ["used"]


async def allow(world, *more):
    api, group = "rbac.authorization.k8s.io/v1", "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["namespaces", "configmaps"], "verbs": ["*"]}, *more]
    binding = {
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": world.namespace},
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": world.namespace}],
    }
    await world.apply(
        manifest("ClusterRole", world.namespace, api, rules=rules),
        manifest("ClusterRoleBinding", world.namespace, api, **binding),
    )


@pytest.mark.long
async def test_a_namespace_that_the_account_cannot_look_into_is_not_taken_for_empty(world, owners):
    await allow(world)
    space, plain = manifest("Namespace", name := f"{world.namespace}-blind"), config_map("plain")
    await owners.declare(app=[space, plain])
    await owners.start(owners.set(serviceAccountName="deployer"))
    await owners.ready()
    await owners.declare(app=[])
    plan = await waiting_plan(world, key := "manifestset/app", name)
    waiting = await world.get(key)
    assert "may not list" in condition(waiting, "DeletionPostponed")["message"]
    assert (View(waiting).ready, await intact(owners, space, plain)) == (True, [name])
    await world.patch(key, {"metadata": {"annotations": {APPROVE: plan["id"]}}})
    await deleted(owners, space)


@pytest.mark.long
async def test_a_namespace_that_is_given_up_stays_for_its_claim_that_cannot_be_listed(
    world, owners
):
    verbs = ["get", "create", "patch", "delete"]
    await allow(world, {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": verbs})
    space = manifest("Namespace", name := f"{world.namespace}-blind", annotations=ENABLED)
    await owners.declare(app=[space, data := placed(claim(), name)])
    await owners.start(owners.set(serviceAccountName="deployer"))
    await owners.ready()
    await owners.declare(app=[])
    plan = await waiting_plan(world, key := "manifestset/app", name, "data")
    assert await intact(owners, space, data) == [name, "data"]
    await previews.approve(world, key, plan)
    await deleted(owners, space, data)


async def prune(applier, *objects, dry_run=False, plan=None, staying=()):
    ctx, desired = await applier.inputs(objects, {})
    ctx.plan = plan
    written = {repr(id): id for id in (await applier.inputs(staying, {}))[1].objects}
    pruner = Pruner(ctx, written, same_cluster=True, dry_run=dry_run)
    await pruner.delete_all(desired.objects)
    return pruner


async def test_what_counts_as_a_loss(world):
    applier, group = await Applier.start(world), f"{world.namespace}.example.com"
    names = ("automatic", "foreign", "of-foreign", "given-up", "own-claim")
    spaces = {
        name: manifest("Namespace", f"{world.namespace}-{name}", annotations=annotations)
        for name, annotations in zip(names, (None, None, None, ENABLED, ENABLED), strict=True)
    }
    inside = {name: space["metadata"]["name"] for name, space in spaces.items()}
    web, parent = placed(deployment("web"), inside["automatic"]), config_map("parent")
    objects = [
        *(*spaces.values(), crd(group), web, parent, config_map("grandparent")),
        *(stateful_set("deletes", "Delete"), stateful_set("retains", "Retain")),
        config_map("orphans", {"pulumi.com/deletionPropagationPolicy": "orphan"}),
        placed(claim("own"), inside["own-claim"]),
    ]
    await applier.write(*objects)
    web = await applier.get(web)
    role = await applier.create(
        manifest("ClusterRole", world.namespace, "rbac.authorization.k8s.io/v1")
    )
    between = await applier.create(
        placed(config_map("between"), owner=await applier.get(config_map("grandparent")))
    )
    for each in (
        placed(config_map("dependent"), inside["automatic"], web),
        placed(manifest("Widget", "dependent", f"{group}/v1"), inside["automatic"], web),
        placed(manifest("Lease", "leader", "coordination.k8s.io/v1"), inside["automatic"]),
        placed(claim("scratch", ENABLED), inside["automatic"]),
        placed(config_map("theirs"), inside["foreign"]),
        placed(config_map("theirs"), inside["of-foreign"], role),
        placed(claim("theirs"), inside["given-up"]),
        placed(claim("child"), owner=await applier.get(parent)),
        placed(claim("grandchild"), owner=between),
        placed(claim("orphan"), owner=await applier.get(config_map("orphans"))),
        *(claim("data-deletes-0"), claim("data-retains-0")),
    ):
        await applier.create(each)

    pruner = await prune(applier, *objects, dry_run=True)
    assert {id.name.removeprefix(f"{world.namespace}-") for id in pruner.postponed} == {
        *("foreign", "of-foreign", "own-claim", "own", "parent", "grandparent", "deletes")
    }
    free = {id.name: change.holds_data for id, change in pruner.changes.items()}
    assert [free[name] for name in ("web", "retains", f"widgets.{group}")] == [False, False, True]

    frozen = parent | {"immutable": True, "data": {"a": "1"}}
    await applier.write(frozen)
    error = await refusal(applier.write(frozen | {"data": {"a": "2"}}))
    assert f"deletes PersistentVolumeClaim {world.namespace}/child" in error.message


async def test_a_run_destroys_only_what_its_plan_listed(world):
    applier = await Applier.start(world)
    space = manifest("Namespace", f"{world.namespace}-home")
    data, plain, frozen = claim(), config_map("plain"), config_map("f", a="1") | {"immutable": True}
    await applier.write(space, data, plain, frozen)
    await applier.create(placed(config_map("first"), space["metadata"]["name"]))
    changes = list((await prune(applier, space, data, dry_run=True)).changes.values())
    approved = CheckedPlan(changes, approved=True)
    assert not (await prune(applier, space, data, plan=CheckedPlan(changes, False))).deleted

    await applier.create(placed(config_map("second"), space["metadata"]["name"]))
    await applier.patch(data, {"metadata": {"finalizers": None}})
    await applier.delete(data)
    await applier.write(data)
    assert len((await prune(applier, space, data, plan=approved)).postponed) == 2

    assert (await refusal(prune(applier, plain, plan=approved))).reason == "PlanOutdated"
    ctx, desired = await applier.inputs([frozen | {"data": {"a": "2"}}], {})
    ctx.plan = approved
    error = await refusal(Writer(ctx, desired, lambda _: None).write_all())
    assert error.reason == "PlanOutdated"
    assert len(await intact(applier, space, data, plain, frozen)) == 4
