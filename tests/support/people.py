"""Users with the installation's roles, who run the real commands under its admission policy."""

import asyncio
from types import SimpleNamespace

from click.testing import CliRunner

from sealane.base.errors import SealaneError
from sealane.cli.exits import exit_code
from sealane.cli.main import sealane
from sealane.kube.errors import ApiError
from sealane.operator.install.chart import Installation
from sealane.operator.install.values import Values
from sealane.service.objects import RESOURCES
from sealane.tools.toolbox import Toolbox
from tests.support.fleet import release
from tests.support.manifests import manifest
from tests.support.waiting import until

RBAC = "rbac.authorization.k8s.io"


async def run(world, line):
    """Run a command as the administrator."""
    words = [*line.split(), "--kubeconfig", str(world.kubeconfig), "-n", world.namespace]
    done = await asyncio.to_thread(CliRunner().invoke, sealane, words)
    code, error = done.exit_code, done.exception
    if isinstance(error, SealaneError):
        code = exit_code(error)
    elif error and not isinstance(error, SystemExit):
        raise error
    return SimpleNamespace(code=code, out=done.stdout, err=f"{done.stderr}{error or ''}")


async def install_roles(world, **roles):
    """Install the roles and the policy. Return a client for each user, once both are in force."""
    values = Values.model_validate({"watchNamespaces": [world.namespace]})
    objects = await Installation(values, namespace=world.namespace).render(Toolbox())
    await world.apply(*(obj for obj in objects if obj["kind"] != "Deployment"))
    for number, (who, names) in enumerate((roles | {"prober": ["editor"]}).items()):
        for role in names:
            binding = {
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": f"sealane-{role}"},
                "subjects": [{"apiGroup": RBAC, "kind": "User", "name": who}],
            }
            await world.apply(manifest("RoleBinding", f"{role}-{number}", f"{RBAC}/v1", **binding))
    spec = {"releaseRef": {"name": "web"}, "frozen": {"template": release()["spec"]["template"]}}
    probe = manifest("Rollout", "probe", "sealane.dev/v1", namespace=world.namespace, spec=spec)

    async def in_force():
        try:
            client = world.client.view(user="prober")
            await client.create(RESOURCES["Rollout"], probe, params={"dryRun": "All"})
        except ApiError as error:
            return "only the operator" in error.message

    await until(in_force, timeout=30)
    return [world.client.view(user=who) for who in roles]


def trail(status):
    """The entries of a status or a run as (action, user, detail), oldest first."""
    entries = reversed(status.get("audit", []))
    return [(each["action"], each.get("user", ""), each.get("detail", "")) for each in entries]
