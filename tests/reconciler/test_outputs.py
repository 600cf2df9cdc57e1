"""Outputs, shown on Stacks, whose outputs can have any name and type."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from sealane.reconciler.outputs import keys_for
from sealane.runtime.secret_cache import data_of
from tests.support.manifests import Sets, config_map
from tests.support.members import cluster, kubeconfig
from tests.support.pulumi import secret_ref, yaml_project
from tests.support.releases import Releases
from tests.support.waiting import until
from tests.support.world import condition

APP = "stack/app"
BOTH = {"configMap": "out", "secret": "out"}


async def data(world, name):
    found = await world.get(name)
    return found and data_of(found)


async def export(world, stacks, outputs):
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project(outputs)})
    await world.skip(60)
    return await world.ready(APP, commit)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.text("a_ ./é", max_size=3) | st.text(min_size=254, max_size=260), max_size=8))
def test_every_name_gets_a_legal_key_of_its_own(names):
    keys = keys_for(list(names))
    assert len(set(keys.values())) == len(names)
    assert keys_for(list(keys.values())) == {key: key for key in keys.values()}


def test_a_key_is_not_taken_from_an_output_that_has_it_as_its_name():
    [taken] = keys_for(["foo bar"]).values()
    keys = keys_for(["foo bar", taken])
    assert keys[taken] == taken != keys["foo bar"]


async def test_outputs_are_kept_as_they_are_exported_and_only_in_our_own_objects(world, stacks):
    outputs = {"foo bar": "spaced", "foo_bar": "plain", "list": [1, {"a": True}]}
    hidden = {"password": {"fn::secret": "hunter2-hunter2"}}
    stacks.repo.commit({"Pulumi.yaml": yaml_project(outputs | hidden)})
    await world.apply(stacks.stack(writeOutputs=BOTH, drift={}))
    await world.start()
    await world.ready(APP)
    [spaced] = keys_for(["foo bar"]).values()
    plain = {spaced: "spaced", "foo_bar": "plain", "list": '[1,{"a":true}]'}
    assert await data(world, "configmap/out") == plain
    assert await data(world, "secret/out") == plain | {"password": "hunter2-hunter2"}
    assert "hunter2" not in json.dumps([world.seen, await world.events()])

    await world.edit(APP, drift=None)
    await world.settle()
    stacks.take_calls()
    before = [await world.get(name) for name in (APP, "configmap/out", "secret/out")]
    await world.restart()
    await world.settle()
    assert [await world.get(name) for name in (APP, "configmap/out", "secret/out")] == before
    assert stacks.take_calls() == []

    await world.config_map("theirs", precious="yes")
    await world.edit(APP, writeOutputs={"configMap": "theirs"})
    await world.in_state(APP, "Failed", "spec.writeOutputs.configMap: ConfigMap/theirs exists")
    assert await data(world, "configmap/theirs") == {"precious": "yes"}
    assert stacks.take_calls() == []

    await world.edit(APP, writeOutputs={"configMap": "renamed", "secret": None})
    assert "password" in condition(await world.ready(APP), "OutputsLeftOut")["message"]
    assert await data(world, "configmap/renamed") == plain
    assert [await world.get("configmap/out"), await world.get("secret/out")] == [None, None]

    async def is_restored():
        return await data(world, "configmap/renamed") == plain

    tampered = {"metadata": {"annotations": None}, "data": {"foo_bar": "edited", "extra": "x"}}
    await world.patch("configmap/renamed", tampered)
    await until(is_restored, timeout=30)
    await world.delete("configmap/renamed")
    await until(is_restored, timeout=30)

    await export(world, stacks, {"foo_bar": "only"})
    assert await data(world, "configmap/renamed") == {"foo_bar": "only"}
    await world.edit(APP, writeOutputs=None)
    assert "writtenOutputs" not in (await world.ready(APP))["status"]
    assert await world.get("configmap/renamed") is None
    assert await data(world, "configmap/theirs") == {"precious": "yes"}


async def test_large_outputs_leave_the_status_and_then_are_refused(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"big": "a" * 600_000, "small": "b"})})
    await world.apply(stacks.stack(writeOutputs={"configMap": "out"}))
    await world.start()
    assert (await world.ready(APP))["status"]["outputs"] == {"big": "[too large]", "small": "b"}
    assert len((await data(world, "configmap/out"))["big"]) == 600_000

    stacks.repo.commit({"Pulumi.yaml": yaml_project({"big": "a" * 2**20})})
    await world.skip(60)
    await world.in_state(
        APP, "Stalled", "writeOutputs.configMap: the outputs are over the 1000 KiB"
    )
    assert (await data(world, "configmap/out"))["small"] == "b"


async def test_a_consumer_waits_for_outputs_and_reruns_only_for_one_that_it_reads(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"read": "one", "other": "one"})})
    releases = Releases(world)
    await releases.push()
    await world.apply(stacks.stack(writeOutputs={"configMap": "out"}, suspend=True))
    one_key = {"kind": "ConfigMap", "name": "out", "valuesKey": "read", "targetPath": "colour"}
    await releases.start(releases.release(valuesFrom=[one_key]))
    await releases.fails("Stack/app, which has yet to write its outputs", state="Waiting")

    await world.edit(APP, suspend=False)
    await releases.ready()
    for read, runs in (("one", 1), ("two", 2)):
        await export(world, stacks, {"read": read, "other": "two"})
        await world.settle()
        assert (await releases.ready())["runCount"] == runs
        assert await releases.values() == {"colour": read}


async def test_deletion_goes_in_reverse_through_outputs_and_a_cluster(world, stacks, plane):
    await world.secret("given", value=kubeconfig(plane))
    config = {"access": {"type": "string", "secret": True}}
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"value": "${access}"}, config=config)})
    fields = {"secretsRef": {"access": secret_ref("given", "value")}, "destroyOnFinalize": True}
    member = cluster(kubeconfigRef={"name": "out"}, provider={"namespace": world.namespace})
    await world.apply(stacks.stack(writeOutputs={"secret": "out"}, **fields), member)
    sets = Sets(world)
    await sets.push(user=[config_map("made", a="b")])
    await sets.start(sets.set("user", clusterRef={"name": "member"}))
    await sets.ready("user")

    await world.delete(APP, "cluster/member")
    await world.in_state(APP, "Waiting", "Cluster/member")
    await world.settle()
    assert stacks.checkpoint() and await world.get("secret/out")
    assert await world.get("cluster/member")

    await world.delete("manifestset/user")
    await world.gone("manifestset/user", "cluster/member", APP)
    assert [await world.get("configmap/made"), await world.get("secret/out")] == [None, None]
