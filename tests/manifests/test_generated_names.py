"""A name from `generateName` says nothing of the object, and stays while the object does."""

import hashlib
import json

from sealane.reconciler.fingerprint import KEY_SECRET
from tests.support.manifests import config_map

APP, CLIENT_SIDE = "manifestset/app", {"enableServerSideApply": False}


def generated(value):
    return config_map("", v=value) | {"metadata": {"generateName": "made-", "labels": None}}


async def test_names_are_keyed_and_no_existing_object_is_recreated(world, sets):
    owner = f"default/ManifestSet/{world.namespace}/app"

    def unkeyed(value):
        text = json.dumps([owner, generated(value)], sort_keys=True)
        return f"made-{hashlib.sha256(text.encode()).hexdigest()[:8]}"

    async def names():
        return set((await sets.ready())["status"]["inventory"][0]["names"])

    # This is how release 0.1.0 named it.
    await sets.push(app=[old := config_map(unkeyed("old"), v="old")])
    await sets.start(sets.set(provider=CLIENT_SIDE))
    await sets.ready()
    uid = await sets.uid(old)
    await sets.push(app=[generated("old"), generated("new")])
    first = await names()
    assert len(first - {unkeyed("old"), unkeyed("new")}) == 1
    assert await sets.uid(old) == uid

    # A hub that is rebuilt has neither the key nor the inventory.
    await world.edit(APP, deletionPolicy="ABANDON")
    await world.delete(APP)
    await world.gone(APP)
    await world.delete(f"secret/{KEY_SECRET}")
    await world.restart()
    await world.apply(sets.set(provider=CLIENT_SIDE))
    assert await names() == first
