"""Data that would go as a side effect of a deletion or an update counts too."""

from functools import partial

import pytest

from sealane.kube.errors import ApiError
from sealane.reconciler.guards import is_guarded
from tests.apply.test_data_safety import ENABLED, deleted, intact, placed, prune, stateful_set
from tests.apply.test_handover import Owners, claim
from tests.support import previews
from tests.support.applier import Applier
from tests.support.manifests import config_map, crd, manifest
from tests.support.waiting import until


def definition(group, kind, scope="Namespaced"):
    made, plural = crd(group), f"{kind.lower()}s"
    made["spec"] |= {"scope": scope, "names": {"kind": kind, "plural": plural}}
    return made | {"metadata": {"name": f"{plural}.{group}"}}


async def test_an_object_stays_for_what_its_namespaces_and_crds_hold(world):
    applier, group = await Applier.start(world), f"{world.namespace}.example.com"
    tenants = definition(group, "Tenant", "Cluster")
    names = ("claim", "empty", "foreign-kind", "declared-kind", "cycle")
    objects = {name: manifest("Tenant", name, f"{group}/v1") for name in names}
    await applier.write(tenants, *objects.values())
    live = {name: await applier.get(each) for name, each in objects.items()}
    for name in ("claim", "empty"):
        space = manifest("Namespace", f"{world.namespace}-{name}")
        await applier.create(placed(space, owner=live[name]))
    await applier.create(data := placed(claim(), f"{world.namespace}-claim"))
    await applier.create(placed(config_map("made"), f"{world.namespace}-empty", live["empty"]))
    for kind, name in (("Bucket", "foreign-kind"), ("Table", "declared-kind")):
        await applier.create(placed(definition(group, kind), owner=live[name]))
        await until(partial(applier.target.discovery.resource, f"{group}/v1", kind))
    await applier.write(table := manifest("Table", "t", f"{group}/v1"))
    await applier.create(manifest("Bucket", "b", f"{group}/v1"))
    await applier.patch(tenants, placed({"metadata": {}}, owner=live["cycle"]))

    pruner = await prune(applier, tenants, *objects.values(), staying=[table], dry_run=True)
    waiting = {id.name: text for id, text in pruner.postponed.items()}
    assert waiting.keys() == {*names, f"tenants.{group}"} - {"empty"}
    assert f"{data['metadata']['namespace']}/data" in waiting["claim"]
    assert f"{data['metadata']['namespace']}/data" in waiting[f"tenants.{group}"]


async def test_a_familiar_name_does_not_make_an_object_expendable(world):
    applier, group = await Applier.start(world), f"{world.namespace}.example.com"
    notes = {"openshift": {"openshift.io/sa.scc.uid-range": "1/1"}, "marked": ENABLED}
    spaces = {
        name: manifest("Namespace", f"{world.namespace}-{name}", annotations=notes.get(name))
        for name in ("plain", "openshift", "pins", "marked")
    }
    accounts, stack = definition(group, "ServiceAccount"), manifest("Stack", "s", f"{group}/v1")
    await applier.write(*spaces.values(), accounts, definition(group, "Stack"), stack)
    for name, each in {
        "plain": manifest("ServiceAccount", "deployer"),
        "openshift": manifest("ServiceAccount", "deployer"),
        "pins": config_map("sealane-known-hosts"),
        "marked": claim("kept", {"sealane.dev/prune": "disabled"}),
    }.items():
        await applier.create(placed(each, f"{world.namespace}-{name}"))
    await applier.create(manifest("ServiceAccount", "default", f"{group}/v1"))
    await applier.create(placed(claim(), owner=await applier.get(stack)))

    pruner = await prune(applier, *spaces.values(), accounts, stack, dry_run=True)
    waiting = {id.name.removeprefix(f"{world.namespace}-") for id in pruner.postponed}
    assert waiting == {"plain", "marked", f"serviceaccounts.{group}", "s"}


def scaled(name, replicas, when_scaled="Delete"):
    made = stateful_set(name, "Retain")
    made["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] = when_scaled
    made["spec"]["replicas"] = replicas
    return made


async def test_a_plan_lists_the_claims_that_a_scale_down_deletes(world):
    applier = await Applier.start(world)
    await applier.write(scaled("db", 3), scaled("safe", 3, "Retain"))
    for name in ("db-0", "db-1", "db-2", "db-7", "safe-2"):
        await applier.create(claim(f"data-{name}"))
    assert not is_guarded("Rollback", await applier.plan(scaled("db", 4)))
    changes = await applier.plan(scaled("db", 1), scaled("safe", 1, "Retain"))
    lost = [each.resource.rpartition("/")[2] for each in changes if each.action == "Delete"]
    assert lost == ["data-db-1", "data-db-2"]
    assert is_guarded("Rollback", changes)


@pytest.mark.long
@pytest.mark.parametrize("name", ["set", "chart"])
async def test_a_repair_that_scales_claims_away_waits(world, name):
    owners, db = Owners(world), scaled("db", 1)
    owner = getattr(owners, name)(name, drift={"repair": True})
    key = f"{owner['kind'].lower()}/{name}"
    await owners.declare(**{name: [db]})
    await owners.start(owner)
    await world.ready(key)
    await owners.create(claim("data-db-1"))
    await owners.patch(db, {"spec": {"replicas": 2}}, "kubectl")
    await world.skip(3600)
    waiting = await world.wait(key, lambda obj: obj["status"].get("plan", {}).get("waiting"))
    plan = waiting["status"]["plan"]
    assert (plan["guard"], previews.actions(plan)["data-db-1"]) == ("Repair", "Delete")
    assert (await owners.get(db))["spec"]["replicas"] == 2
    await previews.approve(world, key, plan)

    async def repaired():
        return (await owners.get(db))["spec"]["replicas"] == 1

    await until(repaired)


@pytest.mark.long
async def test_two_sets_with_a_claim_in_each_others_namespace_finish_deleting(world):
    owners = Owners(world)
    spaces = {name: manifest("Namespace", f"{world.namespace}-{name}") for name in "ab"}
    claims = {name: placed(claim(), f"{world.namespace}-{name}") for name in "ab"}
    await owners.declare(a=[spaces["a"]], b=[spaces["b"]])
    await owners.start(owners.set("a"), owners.set("b"))
    for name in "ab":
        await owners.ready(name)
    await owners.declare(a=[spaces["a"], claims["b"]], b=[spaces["b"], claims["a"]])
    for name in "ab":
        await owners.ready(name)
    await world.stop()
    for name in "ab":
        await world.delete(f"manifestset/{name}")
    await world.start()

    async def both_are_gone():
        await world.skip(10)
        return not [name for name in "ab" if await owners.get(owners.set(name))]

    await until(both_are_gone)
    assert len(await intact(owners, *spaces.values(), *claims.values())) == 4


@pytest.mark.long
async def test_the_hooks_that_a_chart_has_left_do_not_hold_its_namespace(world):
    owners, space = Owners(world), manifest("Namespace", name := f"{world.namespace}-app")
    hook = config_map("setup", {"helm.sh/hook": "pre-install"}, name)
    await owners.declare(parent=[space, owners.chart("chart", namespace=name)], chart=[hook])
    await owners.start(owners.set("parent"))
    await owners.ready("parent")
    await world.ready("chartrelease/chart")
    await owners.declare(parent=[space])
    await world.gone("chartrelease/chart")
    assert await owners.get(hook)
    await owners.declare(parent=[])
    await deleted(owners, space)


@pytest.mark.parametrize("storage", ["v1alpha1", "v1"])
async def test_a_crd_whose_conversion_webhook_is_gone_is_left_and_fails_nothing(world, storage):
    applier, group = await Applier.start(world), f"{world.namespace}.example.com"
    await applier.write(widgets := crd(group, ("v1alpha1", "v1")))
    await applier.create(widget := manifest("Widget", "w", f"{group}/v1alpha1"))
    service = {"namespace": world.namespace, "name": "gone"}
    webhook = {"clientConfig": {"service": service}, "conversionReviewVersions": ["v1"]}
    versions = [each | {"storage": each["name"] == storage} for each in widgets["spec"]["versions"]]
    spec = {"conversion": {"strategy": "Webhook", "webhook": webhook}, "versions": versions}
    await applier.patch(widgets, {"spec": spec})

    async def conversion_fails():
        try:
            await applier.get(widget | {"apiVersion": f"{group}/v1"})
        except ApiError:
            return True

    try:
        await until(conversion_fails)
        [waiting] = (await prune(applier, widgets)).postponed.values()
        assert (f"{world.namespace}/w" if storage == "v1alpha1" else "any Widget") in waiting
    finally:
        await applier.patch(
            widgets, {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        )
