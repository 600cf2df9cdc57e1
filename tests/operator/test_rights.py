"""The RBAC rules in the manual are enough."""

import re
from pathlib import Path

from sealane.api.kinds import STACK
from sealane.kube import yaml
from sealane.operator.crds import look_for_objection
from tests.support.pulumi import secret_ref, yaml_project
from tests.support.waiting import until

RBAC = "rbac.authorization.k8s.io"


async def grant(world, user, role):
    kind, metadata = role["kind"], {"name": world.namespace}
    binding = {"apiVersion": f"{RBAC}/v1", "kind": f"{kind}Binding", "metadata": metadata}
    binding["roleRef"] = {"apiGroup": RBAC, "kind": kind, **metadata}
    binding["subjects"] = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    await world.apply(role | {"metadata": metadata}, binding)


async def test_an_operator_with_only_the_documented_rights_deploys_and_destroys(world, stacks):
    page = (Path(__file__).parents[2] / "docs/operator.md").read_text()
    roles = yaml.load_all(re.search(r"## RBAC.*?```yaml\n(.*?)```", page, re.S)[1])
    admin, limited = world.client, world.client.view(user=world.namespace)
    assert "give its account `get`" in await look_for_objection(limited, STACK)
    for role in roles:
        await grant(world, world.namespace, role)

    async def granted():
        return not await look_for_objection(limited, STACK)

    await until(granted)
    world.client = limited
    await world.start(leader_elect=True)
    world.client = admin
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("login", key="a secret value")
    env = {"LOGIN": secret_ref("login", "key")}
    await world.apply(stacks.stack(envRefs=env, destroyOnFinalize=True))
    await world.ready("stack/app")
    assert "StackCreated" in await world.reasons("app")
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert stacks.checkpoint() is None
