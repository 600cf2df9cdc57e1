"""An installation's rights are enough for the operator, and give each user only their part."""

import logging
from functools import partial

from sealane.api.fleet_release import AUTOMATIC_ROLLBACK_ANNOTATION, RELEASE_LABEL
from sealane.api.kinds import GIT_SOURCE, ROLLOUT
from sealane.api.plan import APPROVE, PLAN_REQUEST
from sealane.api.requests import DESTROY_LEFT_BEHIND, DISMISS_LEFT_BEHIND
from sealane.kinds.cloudformation.adapter import CLOUDFORMATION_STACK
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.errors import ApiError
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource
from sealane.operator.crds import check_crd
from sealane.operator.install.chart import Installation
from sealane.operator.install.values import Values
from sealane.reconciler.runs.old_logs import RUN_LOGS
from sealane.registry import KINDS
from sealane.service.queries.logs import read_logs
from sealane.tools.toolbox import Toolbox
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


async def install(world, **values):
    """Install all but the Deployment, and return a client with the operator's account."""
    values = Values.model_validate({"watchNamespaces": [world.namespace]} | values)
    objects = await Installation(values, namespace=world.namespace).render(Toolbox())
    await world.apply(*(obj for obj in objects if obj["kind"] != "Deployment"))
    return world.client.view(user=f"system:serviceaccount:{world.namespace}:sealane")


async def start_with_installed_rights(world, **settings):
    admin, stranger = world.client, world.client.view(user=world.namespace)
    assert "give the operator's account" in await check_crd(stranger, STACK)
    limited = await install(world, kinds=list(settings.get("kinds", ())))

    async def granted():
        return not await check_crd(limited, GIT_SOURCE, [world.namespace])

    await until(granted)
    world.client = limited
    await world.start(**settings)
    world.client = admin


async def test_an_operator_with_only_the_installed_rights_deploys_and_destroys(world, stacks):
    await start_with_installed_rights(world, leader_elect=True, kinds=("Stack",))
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("login", key="a secret value")
    env = {"LOGIN": secret_ref("login", "key")}
    outputs = {"configMap": "plain", "secret": "all"}
    await world.apply(stacks.stack(envRefs=env, destroyOnFinalize=True, writeOutputs=outputs))
    stack = await world.ready("stack/app")

    async def logged():
        return "[Succeeded]" in (await read_logs(world.client, stack))[0].text

    await until(logged)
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


async def test_the_installed_rights_roll_out_a_release_and_delete_it(world, fleet, member_plane):
    async with KubeClient(load_connection(member_plane.kubeconfig)) as member:
        await fleet.join("one", "canary", via=member_plane, client=member)
        await fleet.push("${VERSION}")
        await world.config_map("settings", OTHER="B")
        await world.secret("settings", VERSION="A")
        reads = [{"kind": kind, "name": "settings"} for kind in ("ConfigMap", "Secret")]
        web = release(template={"substituteFrom": reads})
        main = sequence(stage("canary"), labels={"team": "web"})
        await world.apply(git_source(fleet.repo.url), main, web)
        await start_with_installed_rights(world, kinds=("FleetRelease", "ManifestSet"))
        await fleet.reaches(1, "COMPLETED")
        assert (await world.get("rolloutsequence/main"))["metadata"]["labels"] == {"team": "web"}

        by_hand = {"releaseRef": {"name": "web"}}
        await world.apply(manifest("Rollout", "again", "sealane.dev/v1", spec=by_hand))
        await fleet.reaches("again", "COMPLETED")
        assert await fleet.version("one", client=member) == "A"
        copies = partial(world.client.list, CONFIG_MAPS, world.namespace, selector=RELEASE_LABEL)
        secrets = partial(world.client.list, SECRETS, world.namespace, selector=RELEASE_LABEL)
        assert await copies() and await secrets()

        record = partial(world.client.find, CONFIG_MAPS, world.namespace, "one-versions")
        versions = (await until(record))["data"]
        lowered = {"data": {"controlPlane": "1.20.0"}}
        await world.client.patch(CONFIG_MAPS, world.namespace, "one-versions", lowered)

        async def put_back():
            return (await record())["data"] == versions

        await until(put_back)

        await world.delete("fleetrelease/web", "rolloutsequence/main")
        await world.gone("fleetrelease/web", "rolloutsequence/main", "manifestset/web-one")
        assert (await copies(), await secrets(), await fleet.rollouts()) == ([], [], [])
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
        return not await check_crd(limited, kind, [world.namespace])

    await until(granted)
    world.client = limited
    await world.start()
    world.client = admin
    await world.operator.settled()
    said = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert len(said) == len(KINDS) + 1 and "fingerprint key" in said[0]
    assert "their output is not kept" in said[-1] and "give the operator's account" in said[-1]
    assert sum("leaving every" in line for line in said) == len(KINDS) - 1
    await world.apply(cloudformation_stack(stackName="not a name"))
    await world.in_state("cloudformationstack/app", "Stalled", "stackName")
    caplog.clear()
    await world.skip(60)
    await world.delete("cloudformationstack/app")
    await world.gone("cloudformationstack/app")
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


def notes(**annotations):
    return {"metadata": {"annotations": annotations}}


FROZEN = {"frozen": {"template": release()["spec"]["template"]}}
# The kind, the patch, and who may send it. One who has both roles may do what either may.
PATCHES = [
    (STACK, notes(**{APPROVE: "id"}), {"approver"}),
    (STACK, notes(**{PLAN_REQUEST: "now"}), {"approver", "editor"}),
    (STACK, notes(other="text"), {"editor"}),
    (STACK, notes(**{DESTROY_LEFT_BEHIND: "id"}), {"editor"}),
    (STACK, notes(**{DISMISS_LEFT_BEHIND: "id"}), {"editor"}),
    (STACK, notes(**{AUTOMATIC_ROLLBACK_ANNOTATION: None}), {"both"}),
    (STACK, notes(**{AUTOMATIC_ROLLBACK_ANNOTATION: "other"}), {"both"}),
    (STACK, notes(**{APPROVE: "id"}) | {"spec": {"stack": "other"}}, {"both"}),
    (STACK, {"spec": {"stack": "other"}}, {"editor"}),
    (STACK, {"spec": {"branch": None}}, {"editor"}),
    (STACK, {"spec": {"approval": "Always"}}, {"editor"}),
    (STACK, {"spec": {"approval": None}}, {"both"}),
    (STACK, {"metadata": {"labels": {"shard": "none"}}}, {"editor"}),
    (STACK, {"metadata": {"finalizers": ["example.com/hold"]}}, {"editor"}),
    (ROLLOUT, {"spec": {"paused": True}}, {"approver", "editor"}),
    (ROLLOUT, {"spec": {"undo": True}}, {"approver", "editor"}),
    (ROLLOUT, {"spec": {"approvedStages": ["prod"]}}, {"approver"}),
    (ROLLOUT, {"spec": {"completedStages": ["prod"]}}, {"approver"}),
    (ROLLOUT, {"spec": {"waivedDependencies": ["db"]}}, {"approver"}),
    (ROLLOUT, {"spec": {"trigger": "AUTO"}}, set()),
    (ROLLOUT, {"spec": {"skipSoak": True}}, {"approver"}),
    (ROLLOUT, {"spec": {"skipSoak": False}}, {"approver", "editor"}),
    (ROLLOUT, {"spec": {"revision": "other"}}, {"editor"}),
    (ROLLOUT, {"spec": {"sequenceRef": {"name": "quick"}}}, {"editor"}),
    (ROLLOUT, {"spec": FROZEN}, set()),
]


async def check_logs_and_a_broad_role(world, clients, who_may):
    """Only the log reader reads a log. A role that may patch every kind, but not delete, writes
    no log and destroys nothing.
    """
    log = manifest("RunLog", "app", "sealane.dev/v1", namespace=world.namespace, runs={"a": "b"})
    await world.apply(log, manifest("ConfigMap", "kept"))
    assert await who_may("GET", RUN_LOGS, "app") == {"operator"}
    assert await who_may("DELETE", RUN_LOGS, "app") == {"operator"}
    rule = {"apiGroups": ["sealane.dev"], "resources": ["*"], "verbs": ["create", "patch"]}
    await grant(world, "broad", {"apiVersion": f"{RBAC}/v1", "kind": "Role", "rules": [rule]})
    await bind(world, "reader", "log-reader")
    clients |= {who: world.client.view(user=who) for who in ("reader", "broad")}

    async def granted():
        readers = await who_may("GET", RUN_LOGS, "app")
        labellers = await who_may("PATCH", RUN_LOGS, "app", {"metadata": {"labels": {"a": "b"}}})
        return (readers, labellers) == ({"operator", "reader"}, {"operator", "broad"})

    await until(granted)
    assert await who_may("GET", CONFIG_MAPS, "kept") == {"operator"}
    assert await who_may("PATCH", RUN_LOGS, "app", {"runs": {"a": "forged"}}) == {"operator"}
    log["metadata"]["name"] = "forged"
    assert await who_may("POST", RUN_LOGS, None, log) == {"operator"}
    destroy = notes(**{DESTROY_LEFT_BEHIND: "id"})
    assert "broad" not in await who_may("PATCH", Resource.of(ROLLOUT), "app", destroy)
    assert "broad" in await who_may("PATCH", Resource.of(ROLLOUT), "app", notes(other="text"))
    del clients["reader"], clients["broad"]


async def bind(world, who, role):
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": f"sealane-{role}"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": who}],
    }
    await world.apply(manifest("RoleBinding", f"{who}-{role}", f"{RBAC}/v1", **binding))


async def test_each_role_may_do_its_part_and_no_more(world):
    clients = {"operator": await install(world)}
    people = {who: [who] for who in ("viewer", "editor", "approver")}
    for who, roles in (people | {"both": ["editor", "approver"]}).items():
        clients[who] = world.client.view(user=who)
        for role in roles:
            await bind(world, who, role)

    def rollout(name, **spec):
        spec = {"releaseRef": {"name": "web"}, **spec}
        return manifest("Rollout", name, "sealane.dev/v1", namespace=world.namespace, spec=spec)

    spec = {"stack": "app", "branch": "main", "approval": "Destructive"}
    stack = manifest(
        "Stack", "app", STACK.api_version, {AUTOMATIC_ROLLBACK_ANNOTATION: "web-2"}, spec=spec
    )
    await world.apply(stack, rollout("app"))

    async def who_may(method, resource, name, body=None):
        allowed, path = set(), resource.path(world.namespace, name)
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        for who, client in clients.items():
            try:
                params = {"dryRun": "All"}
                await client.request(method, path, body=body, params=params, content_type=form)
                allowed.add(who)
            except ApiError as error:
                assert error.code == 403 and "resulted in error" not in error.message, error
        return allowed

    create = partial(who_may, "POST", Resource.of(ROLLOUT), None)

    async def in_force():
        return await create(rollout("new", **FROZEN)) == {"operator"}

    await until(in_force, timeout=30)
    assert await create(rollout("new")) == {"operator", "editor", "both"}
    assert await create(rollout("new", approvedStages=["prod"])) == {"operator", "both"}
    assert await who_may("GET", Resource.of(STACK), "app") == set(clients)
    assert await who_may("GET", SECRETS, None) == {"operator"}
    assert await who_may("DELETE", Resource.of(STACK), "app") == {"operator", "editor", "both"}
    await check_logs_and_a_broad_role(world, clients, who_may)
    for kind, patch, allowed in PATCHES:
        expected = allowed | {"operator"} | ({"both"} if allowed else set())
        assert await who_may("PATCH", Resource.of(kind), "app", patch) == expected, patch
