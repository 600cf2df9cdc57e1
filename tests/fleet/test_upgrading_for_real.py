"""Pulumi restarts real API servers at the next minor, each on its own etcd."""

import json

import pytest

from sealane.kube.resources import SECRETS
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import manifest
from tests.support.pulumi import files_project
from tests.support.upgrades import NEW, OLD, OLD_API, PROGRAM, machines, open_rig

STAGES = {"canary": "canary", "east": "production", "west": "production"}


@pytest.fixture
async def real(world, tmp_path):
    async with machines(tmp_path, *STAGES) as made:
        yield made
        await world.stop(interrupt=True)


def policy(api_version):
    rule = {"apiGroups": ["a.example"], "apiVersions": ["*"], "resources": ["*"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
        "validations": [{"expression": "true"}],
    }
    found = manifest("ValidatingAdmissionPolicy", "gate", api_version, spec=spec)
    return {"policy/all.yaml": json.dumps(found)}


async def begin(fleet, stacks, real):
    stacks.repo.commit(files_project() | {"__main__.py": PROGRAM})
    objects, kept = [], {}
    for name, machine in real.items():
        maker = {"kind": "Stack", "name": name}
        await fleet.join(name, STAGES[name], machine.plane, machine.client, provisionedBy=maker)
        version = {"version": {"name": f"{name}-versions", "key": "controlPlane"}}
        objects.append(stacks.stack(name, config={"machine": machine.url}, configRef=version))
        secret = {"metadata": {"name": "kept", "namespace": "default"}, "stringData": {"a": name}}
        kept[name] = await machine.client.create(SECRETS, secret)
    await fleet.commit(policy(OLD_API))
    await fleet.push("A")
    source = {"kind": "GitSource", "name": "source"}
    spec = {"sourceRef": source, "path": "policy", "clusterRef": {"name": "west"}}
    objects.append(manifest("ManifestSet", "policy", "sealane.dev/v1", spec=spec))
    stages = stage("canary", soakDuration="1h", deadline="3h"), stage("production")
    await fleet.start(sequence(*stages, onFailure="Rollback"), release(), *objects)
    for name in (*(f"stack/{each}" for each in real), "manifestset/policy"):
        await fleet.world.ready(name)
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")
    return kept


@pytest.mark.long
async def test_three_clusters_go_to_the_next_minor_once_their_canary_has(
    fleet, world, stacks, real
):
    async def production():
        return [(await rig.record(name))[0] for name in ("east", "west")] + [
            await real[name].reports() for name in ("east", "west")
        ]

    kept, canary = await begin(fleet, stacks, real), real["canary"]
    async with open_rig(fleet) as rig:
        assert await rig.records(*real) == [(OLD, OLD)] * 3
        assert [machine.restarts for machine in real.values()] == [0, 0, 0]

        # The canary does not come back, in the middle of a release's soak.
        await fleet.push("B")
        await fleet.waits(2, "Soak")
        canary.broken = True
        await rig.offer(OLD, NEW)
        await rig.says("main-control-plane-1", "its API server is unreachable")
        await world.ready("stack/canary")
        await world.skip(2 * 3600)
        assert (await rig.says("main-control-plane-1", "is unreachable"))["state"] == "RUNNING"
        assert (await rig.says("web-2", "it is being upgraded"))["state"] == "RUNNING"
        await world.edit("rollout/web-2", cancelled=True)
        await world.skip(3601)
        failed = await fleet.reaches("main-control-plane-1", "FAILED")
        assert "cluster canary: " in failed["message"]
        assert "rollback" not in failed
        assert await rig.records("canary") == [(NEW, OLD)]
        assert canary.restarts == 1
        assert await production() == [OLD] * 4

        # A person mends it, and starts the version again.
        canary.broken = False
        await canary.restart()
        await rig.look("canary")
        await rig.ask("again", "1.34")
        await fleet.waits("again", "Soak")
        await world.skip(3000)
        assert await production() == [OLD] * 4
        await world.skip(601)

        await rig.told("east", NEW)
        await rig.says("again", f"ValidatingAdmissionPolicy gate ({OLD_API}) in ManifestSet")
        await world.ready("manifestset/policy", await fleet.commit(policy(OLD_API[:-5])))
        await rig.says("again", f"validatingadmissionpolicies ({OLD_API})")
        assert await production() == [NEW, OLD, NEW, OLD]
        await world.edit("rollout/again", waivedClusters=["west"])

        # A release that comes now waits for each cluster's upgrade, and fails on none.
        await rig.told("west", NEW)
        await fleet.push("C")
        await fleet.reaches("again", "COMPLETED")
        await fleet.soak(3)
        await fleet.reaches(3, "COMPLETED")
        for name, machine in real.items():
            assert await machine.reports() == NEW
            secret = await machine.client.find(SECRETS, "default", "kept")
            assert (secret["metadata"], secret["data"]) == (
                kept[name]["metadata"],
                kept[name]["data"],
            )
            assert await fleet.version(name, client=machine.client) == "C"
        assert [machine.restarts for machine in real.values()] == [2, 1, 1]
        status = (await world.ready("rolloutsequence/main"))["status"]
        assert status["lastQualifiedControlPlaneVersion"] == NEW
        assert await fleet.rollouts() == [
            "again",
            "main-control-plane-1",
            "web-1",
            "web-2",
            "web-3",
        ]
