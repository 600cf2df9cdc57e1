"""The RBAC rules in the manual are enough, and so are those of a controller that we replace."""

import logging
import re
from functools import partial
from pathlib import Path

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import CLOUDFORMATION_STACK, KINDS, STACK
from sealane.kube import yaml
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import CONFIG_MAPS
from sealane.operator.crds import look_for_objection
from tests.support.aws import cloudformation_stack
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import manifest
from tests.support.pulumi import secret_ref, yaml_project
from tests.support.waiting import until
from tests.support.world import git_source

RBAC = "rbac.authorization.k8s.io"


async def grant(world, user, role):
    kind, metadata = role["kind"], {"name": world.namespace}
    binding = {"apiVersion": f"{RBAC}/v1", "kind": f"{kind}Binding", "metadata": metadata}
    binding["roleRef"] = {"apiGroup": RBAC, "kind": kind, **metadata}
    binding["subjects"] = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    await world.apply(role | {"metadata": metadata}, binding)


async def start_with_documented_rights(world, **settings):
    page = (Path(__file__).parents[2] / "docs/operator.md").read_text()
    roles = yaml.load_all(re.search(r"## RBAC.*?```yaml\n(.*?)```", page, re.S)[1])
    admin, limited = world.client, world.client.view(user=world.namespace)
    assert "give the operator's account" in await look_for_objection(limited, STACK)
    for role in roles:
        await grant(world, world.namespace, role)

    async def granted():
        return not await look_for_objection(limited, STACK, [world.namespace])

    await until(granted)
    world.client = limited
    await world.start(**settings)
    world.client = admin


async def test_an_operator_with_only_the_documented_rights_deploys_and_destroys(world, stacks):
    await start_with_documented_rights(world, leader_elect=True)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("login", key="a secret value")
    env = {"LOGIN": secret_ref("login", "key")}
    outputs = {"configMap": "plain", "secret": "all"}
    await world.apply(stacks.stack(envRefs=env, destroyOnFinalize=True, writeOutputs=outputs))
    await world.ready("stack/app")
    assert "StackCreated" in await world.reasons("app")
    for name in ("configmap/plain", "secret/all"):
        await world.patch(name, {"data": {"stray": "c3RyYXk="}})

        async def tidied(name=name):
            return "stray" not in (await world.get(name)).get("data", {})

        await until(tidied)
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert (await world.get("configmap/plain"), await world.get("secret/all")) == (None, None)
    assert stacks.checkpoint() is None


async def test_the_documented_rights_carry_a_release_and_clear_it_away(world, fleet, member_plane):
    async with KubeClient(load_connection(member_plane.kubeconfig)) as member:
        await fleet.join("one", "canary", via=member_plane, client=member)
        await fleet.push("${VERSION}")
        await world.config_map("settings", VERSION="A")
        web = release(template={"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]})
        main = sequence(stage("canary"), labels={"team": "web"})
        await world.apply(git_source(fleet.repo.url), main, web)
        await start_with_documented_rights(world)
        await fleet.reaches(1, "COMPLETED")
        assert (await world.get("rolloutsequence/main"))["metadata"]["labels"] == {"team": "web"}

        by_hand = {"releaseRef": {"name": "web"}}
        await world.apply(manifest("Rollout", "again", "sealane.dev/v1", spec=by_hand))
        await fleet.reaches("again", "COMPLETED")
        assert await fleet.version("one", client=member) == "A"
        copies = partial(world.client.list, CONFIG_MAPS, world.namespace, selector=RELEASE_LABEL)
        assert await copies()

        record = partial(world.client.find, CONFIG_MAPS, world.namespace, "one-versions")
        versions = (await until(record))["data"]
        lowered = {"data": {"controlPlane": "1.20.0"}}
        await world.client.patch(CONFIG_MAPS, world.namespace, "one-versions", lowered)

        async def put_back():
            return (await record())["data"] == versions

        await until(put_back)

        await world.delete("fleetrelease/web", "rolloutsequence/main")
        await world.gone("fleetrelease/web", "rolloutsequence/main", "manifestset/web-one")
        assert (await copies(), await fleet.rollouts()) == ([], [])
        assert await fleet.version("one", client=member) is None


async def test_with_rights_to_one_kind_it_serves_that_and_names_the_rest_once(world, caplog):
    kind, read = CLOUDFORMATION_STACK, ["get", "list", "watch"]
    rules = [
        ("", ["configmaps", "secrets"], read),
        ("", ["events"], ["create", "patch"]),
        (kind.group, [kind.plural, f"{kind.plural}/status"], [*read, "patch", "update"]),
    ]
    rules = [{"apiGroups": [group], "resources": r, "verbs": v} for group, r, v in rules]
    await grant(
        world, world.namespace, {"apiVersion": f"{RBAC}/v1", "kind": "Role", "rules": rules}
    )
    admin, limited = world.client, world.client.view(user=world.namespace)

    async def granted():
        return not await look_for_objection(limited, kind, [world.namespace])

    await until(granted)
    world.client = limited
    await world.start()
    world.client = admin
    said = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert len(said) == len(KINDS) and "fingerprint key" in said[0]
    assert sum("leaving every" in line for line in said) == len(KINDS) - 1
    await world.apply(cloudformation_stack(stackName="not a name"))
    await world.in_state("cloudformationstack/app", "Stalled", "stackName")
    caplog.clear()
    await world.skip(60)
    await world.delete("cloudformationstack/app")
    await world.gone("cloudformationstack/app")
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
