"""Who owns an object, and when it is deleted."""

import pytest

from sealane.clusters.inventory import InventoryItem, ObjectId, check_size, pack, unpack
from tests.support.manifests import config_map, crd, deployment, manifest
from tests.support.waiting import until
from tests.support.world import condition

ANCHOR_A, ANCHOR_B, MOVING = config_map("a"), config_map("b"), config_map("moving", v="1")


async def test_an_object_that_moves_between_sets_keeps_its_uid(world, sets):
    await sets.push(a=[ANCHOR_A, MOVING], b=[ANCHOR_B])
    await sets.start(sets.set("a"), sets.set("b", dependsOn=[{"name": "a"}]))
    await sets.ready("b")
    uid = await sets.uid(MOVING)

    async def owned_by(name):
        await sets.ready("b")
        await world.settle()
        live = (await sets.get(MOVING))["metadata"]
        assert (live["uid"], live["annotations"]["sealane.dev/owner"][-2:]) == (uid, f"/{name}")
        for each in ("a", "b"):
            held = await sets.ready(each)
            assert not condition(held, "PrunePending")
            assert ("moving" in str(held["status"]["inventory"])) == (each == name)

    await world.edit("manifestset/b", suspend=True)
    await sets.push(a=[ANCHOR_A], b=[ANCHOR_B, MOVING])
    waiting = await world.wait("manifestset/a", lambda a: condition(a, "PrunePending"))
    assert "ConfigMap" in condition(waiting, "PrunePending")["message"]
    assert "ManifestSet/b" in condition(waiting, "PrunePending")["message"]
    await world.edit("manifestset/b", suspend=False)
    await owned_by("b")

    # Back again, to the set that the other one waits for.
    await sets.push(a=[ANCHOR_A, MOVING], b=[ANCHOR_B])
    await owned_by("a")


async def test_an_object_of_another_set_or_with_no_owner_is_left_alone(world, sets):
    await sets.create(config_map("theirs", v="theirs"))
    await sets.push(a=[MOVING], b=[config_map("moving", v="2")], c=[config_map("theirs", v="ours")])
    await sets.start(sets.set("a"))
    await sets.ready("a")
    await world.apply(sets.set("b", provider={"upsertExistingObjects": True}), sets.set("c"))
    await sets.fails(f"belongs to ManifestSet {world.namespace}/a", "b")
    assert (await world.get("manifestset/b"))["status"]["blockedBy"]["name"] == "a"
    await sets.fails("upsertExistingObjects", "c")
    await world.delete("manifestset/b", "manifestset/c")
    await world.gone("manifestset/b", "manifestset/c")
    assert (await sets.get(MOVING))["data"] == {"v": "1"}
    assert (await sets.get(config_map("theirs")))["data"] == {"v": "theirs"}


@pytest.mark.parametrize("how", ["marked anew", "replaced"])
async def test_an_object_that_became_anothers_since_our_last_write_is_left_alone(world, sets, how):
    await sets.push(app=[config_map("taken", v="1")])
    await sets.start()
    await sets.ready()
    theirs = config_map("taken", {"sealane.dev/owner": "other/ManifestSet/a/b"}, v="1")
    if how == "replaced":
        await sets.delete(theirs)
        await sets.create(theirs)
    else:
        await sets.patch(theirs, theirs)
    await sets.push(app=[config_map("taken", v="2")])
    await sets.fails("it belongs to ManifestSet a/b of hub other")
    assert (await sets.get(theirs))["data"] == {"v": "1"}


async def test_upsert_takes_over_from_flux(world, sets):
    fluxed = config_map("moving", v="old", gone="1")
    fluxed["metadata"] |= {
        "namespace": world.namespace,
        "labels": {"kustomize.toolkit.fluxcd.io/name": "x"},
    }
    resource, _, _ = await sets.locate(fluxed)
    before = await world.client.apply(resource, fluxed, manager="kustomize-controller")
    await sets.push(app=[MOVING])
    await sets.start(sets.set(provider={"upsertExistingObjects": True}))
    await sets.ready()
    live = await sets.get(MOVING)
    assert (live["metadata"]["uid"], live["data"]) == (before["metadata"]["uid"], {"v": "1"})
    assert live["metadata"]["labels"] == {"sealane.dev/hub": "default"}


async def test_a_half_applied_commit_leaks_nothing(world, sets):
    await sets.push(app=[ANCHOR_A, MOVING, deployment("web", replicas=-1)])
    await sets.start()
    await sets.fails("spec.replicas")
    assert await sets.get(MOVING)
    await world.restart()
    await sets.push(app=[ANCHOR_A])
    status = (await sets.ready())["status"]
    assert not await sets.get(MOVING)
    assert [entry["names"] for entry in status["inventory"]] == [["a"]]


async def test_a_kind_that_is_gone_prunes_and_a_broken_api_does_not(world, sets):
    group = f"{world.namespace}.example.com"
    await world.apply(crd(group))
    await until(lambda: world.discovery.resource(f"{group}/v1", "Widget"))
    await sets.push(app=[ANCHOR_A, manifest("Widget", "w", f"{group}/v1")])
    await sets.start()
    await sets.ready()
    await sets.delete(crd(group))

    async def crd_is_gone():
        return not await sets.get(crd(group))

    await until(crd_is_gone)
    # An aggregated API whose Service does not exist answers 503.
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {
        "service": {"namespace": world.namespace, "name": "none"},
        "insecureSkipTLSVerify": True,
    }
    broken = manifest("APIService", f"v1.{group}", "apiregistration.k8s.io/v1", spec=spec)

    async def registered():
        return not await sets.get(broken) and await sets.create(broken)

    await until(registered)
    try:
        await until(lambda: _is_unavailable(sets, broken))
        await sets.push(app=[ANCHOR_A])
        assert "Widget" in str((await sets.fails("503"))["status"]["inventory"])
    finally:
        await sets.delete(broken)
    await world.request("manifestset/app")
    assert "Widget" not in str((await sets.ready())["status"]["inventory"])


async def _is_unavailable(sets, api_service):
    return condition(await sets.get(api_service), "Available")


async def test_a_namespace_or_crd_with_another_sets_objects_is_kept(world, sets):
    group, space = f"{world.namespace}.example.com", manifest("Namespace", f"{world.namespace}-own")
    kept = config_map("kept", {"sealane.dev/prune": "disabled"})
    widget = manifest("Widget", "w", f"{group}/v1", namespace=space["metadata"]["name"])
    await sets.push(a=[space, crd(group), kept, ANCHOR_A], b=[widget])
    await sets.start(sets.set("a"))
    await sets.ready("a")
    await world.apply(sets.set("b"))
    await sets.ready("b")
    await world.delete("manifestset/a")
    await world.gone("manifestset/a")
    assert not await sets.get(ANCHOR_A)
    for spared in (space, crd(group), widget, kept):
        assert "deletionTimestamp" not in (await sets.get(spared))["metadata"]
    assert any("holds objects of ManifestSet/b" in e["message"] for e in await world.events("a"))


async def test_deletion_policies_and_a_rebuilt_hub(world, sets):
    await sets.push(app=[ANCHOR_A, MOVING])
    await sets.start(sets.set(deletionPolicy="PREVENT", prune=False))
    await sets.ready()
    uid = await sets.uid(ANCHOR_A)
    await sets.push(app=[ANCHOR_A])
    await sets.ready()
    await world.delete("manifestset/app")
    await sets.fails("PREVENT", state="Stalled")
    await world.edit("manifestset/app", deletionPolicy="ABANDON")
    await world.gone("manifestset/app")

    await world.apply(sets.set())
    assert condition(await sets.ready())["message"].endswith("no changes")
    assert await sets.uid(ANCHOR_A) == uid
    await world.delete("gitsource/source", "manifestset/app")
    await world.gone("manifestset/app")
    assert not await sets.get(ANCHOR_A)
    assert await sets.get(MOVING)


async def test_a_set_writes_as_its_account(world, sets):
    rbac = "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]
    await world.apply(
        manifest("Role", "config", f"{rbac}/v1", rules=rules),
        manifest("RoleBinding", "config", f"{rbac}/v1")
        | {"roleRef": {"apiGroup": rbac, "kind": "Role", "name": "config"}}
        | {"subjects": [{"kind": "ServiceAccount", "name": "deployer"}]},
    )
    role = manifest("ClusterRole", world.namespace, f"{rbac}/v1")
    await sets.push(app=[ANCHOR_A])
    await sets.start(sets.set(serviceAccountName="deployer"))
    await sets.ready()
    await sets.push(app=[ANCHOR_A, role])
    await sets.fails(f"system:serviceaccount:{world.namespace}:deployer")
    assert not await sets.get(role)

    # What it was never allowed to create must not keep it from recovering.
    await sets.push(app=[ANCHOR_A])
    assert "ClusterRole" not in str((await sets.ready())["status"]["inventory"])


def test_an_inventory_of_five_thousand_long_names_fits():
    names = (f"{n:04}-{'x' * 58}" for n in range(5000))
    inventory = {
        ObjectId("apps", "Deployment", f"space-{n % 500}", name): InventoryItem("apps/v1", True)
        for n, name in enumerate(names)
    }
    entries = pack(inventory)
    check_size(entries)
    assert unpack(entries) == inventory
