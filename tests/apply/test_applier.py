"""The applier, called directly for an owner that is not a ManifestSet."""

import pytest

from sealane.api.targeted import TargetedSpec
from sealane.apply.context import ApplyCache, ApplyContext, Desired, Marks
from sealane.apply.preview import Preview
from sealane.apply.prune import Pruner
from sealane.apply.write import Writer
from sealane.base.errors import TransientError
from sealane.base.key import Key
from sealane.clusters.inventory import id_of
from sealane.clusters.ownership import Owner, with_owner
from sealane.reconciler.engine import RunControl
from sealane.runtime.reader import Reader
from tests.support.manifests import Live, config_map


async def context(world, name):
    key, operator = Key("ChartRelease", world.namespace, name), world.operator
    target = await operator.connector.connect(Reader(operator.mgr, key), TargetedSpec())
    owner = Owner(operator.connector.hub_name, key)
    return ApplyContext(ApplyCache(operator.mgr), target, owner, RunControl(), Marks())


def desired(ctx, obj):
    return Desired({id_of(obj): with_owner(obj, ctx.owner)})


async def test_any_owner_can_plan_write_find_drift_and_prune_only_its_own(world):
    await world.start(trust_authors=True)
    live, obj = Live(world.client, world.namespace), config_map("a", None, world.namespace, v="1")
    ours, theirs = await context(world, "ours"), await context(world, "theirs")
    wanted, written = desired(ours, obj), []

    assert [change.action for change in await Preview(ours, wanted).plan()] == ["Create"]
    assert await live.get(obj) is None
    await Writer(ours, wanted, written.append).write_all()
    assert [each["data"] for each in written] == [{"v": "1"}]

    await live.patch(obj, {"data": {"v": "2"}})
    [change] = await Preview(ours, wanted).drift()
    assert [(field.path, field.manager) for field in change.fields] == [("data.v", "someone")]

    with pytest.raises(TransientError) as refused:
        await Writer(theirs, desired(theirs, obj), written.append).write_all()
    assert refused.value.reason == "OwnershipConflict"
    for ctx, dry_run, remains in [(theirs, False, True), (ours, True, True), (ours, False, False)]:
        pruner = Pruner(ctx, {}, same_cluster=True, dry_run=dry_run)
        await pruner.delete_all(wanted.objects)
        assert pruner.deleted == (list(wanted.objects) if ctx is ours else [])
        assert bool(await live.get(obj)) == remains


@pytest.mark.parametrize("same_namespace", [True, False])
async def test_a_namespace_in_use_is_blocked_only_by_an_object_of_the_owners_namespace(
    world, monkeypatch, same_namespace
):
    await world.start(trust_authors=True)
    ctx = await context(world, "ours")
    name = f"{world.namespace}-shared"
    wanted = desired(ctx, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    await Writer(ctx, wanted, lambda _: None).write_all()
    key = Key("ManifestSet", world.namespace if same_namespace else "elsewhere", "other")
    metadata = {"namespace": key.namespace, "name": key.name, "deletionTimestamp": "now"}
    monkeypatch.setattr(
        ctx.others, "deployable_using", lambda *_: {"kind": key.kind, "metadata": metadata}
    )

    with pytest.raises(TransientError, match="being deleted too") as waiting:
        await Pruner(ctx, {}, same_cluster=True).delete_all(wanted.objects)
    assert waiting.value.blocked_by == (key if same_namespace else None)
