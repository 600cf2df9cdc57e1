"""An IngressController adopts a release, and hands it over, by a ChartRelease's rules."""

import os

import pytest

from sealane.base import process
from sealane.tools.toolbox import Toolbox
from tests.support.drivers import TOKEN, IngressDriver
from tests.support.manifests import config_map


@pytest.mark.long
@pytest.mark.parametrize("app", [IngressDriver], indirect=True)
async def test_an_adoption_that_deletes_waits_and_a_rename_keeps_the_objects(world, app):
    app.repo.commit(app.files("by-hand", "one"))
    where = [f"--kubeconfig={world.kubeconfig}", f"--namespace={world.namespace}"]
    install = ["install", "app", "chart", f"--set=token={TOKEN}"]
    env = {"PATH": os.environ["PATH"], "HOME": str(world.dir)}
    argv = [await Toolbox().path("helm"), *where, *install]
    done = await process.run(argv, env=env, cwd=app.repo.path, timeout=60)
    assert not done.code, done.stderr

    spec = {"helmOptions": app.fields()["helmOptions"] | {"name": "app"}}
    await app.create(**spec)
    plan = await app.waiting()
    assert (plan["guard"], await app.live()) == ("TakeOver", {"by-hand": "one"})
    await app.approve(plan)
    await app.ready()
    assert await app.live() == {"first": "one"}

    before = await app.cluster.get(config_map("first"))
    renamed = app.object(**spec)
    renamed["metadata"]["name"] = "renamed"
    await world.apply(renamed)
    await world.in_state("ingresscontroller/renamed", "Failed", "belongs to")
    await world.delete(app.name)
    await world.gone(app.name)
    await world.ready("ingresscontroller/renamed")
    after = await app.cluster.get(config_map("first"))
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
