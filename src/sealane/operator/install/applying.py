"""Puts an installation on a cluster, and takes it off again."""

from collections.abc import AsyncIterator, Iterable

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import CRDS, DEPLOYMENTS, NAMESPACES, Resource
from sealane.operator.install.objects import Installation

MANAGER = "sealane-install"
_RBAC, _ADMISSION = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
# In the order to delete them: the approver's role goes before the policy that narrows it.
_REMOVABLE = (
    DEPLOYMENTS,
    Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    Resource("v1", "Service", "services"),
    Resource(_RBAC, "RoleBinding", "rolebindings"),
    Resource(_RBAC, "Role", "roles"),
    Resource(_RBAC, "ClusterRoleBinding", "clusterrolebindings", False),
    Resource(_RBAC, "ClusterRole", "clusterroles", False),
    Resource(
        _ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False
    ),
    Resource(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False),
    _ACCOUNTS,
)
_RESOURCES = {resource.kind: resource for resource in (*_REMOVABLE, CRDS)}


async def install(client: KubeClient, installation: Installation) -> AsyncIterator[str]:
    """Says what it does. Only the namespace is made before the server has agreed to it all."""
    ours, crds = installation.removable(), installation.crds()
    for name in {key_of(obj).namespace for obj in ours} - {"", installation.namespace}:
        if not await client.find(NAMESPACES, "", name):
            raise TerminalError(f"there is no namespace {name}; create it, or leave it out")
    account = Key(_ACCOUNTS.kind, installation.namespace, installation.values.service_account)
    # Every namespace gets a `default`, also one that is yet to be made.
    if account.name not in ("", "default") and not await client.find(_ACCOUNTS, *account[1:]):
        raise TerminalError(
            f"there is no {account} in namespace {account.namespace}; create it, or leave it out"
        )
    await _refuse_strangers(client, ours)
    # One that exists may hold other pods, so it keeps its own profile.
    if not await client.find(NAMESPACES, "", installation.namespace):
        await client.create(NAMESPACES, installation.home())
        yield f"created Namespace/{installation.namespace}"
    for obj in ours:
        try:
            await _apply(client, obj, dry_run=True)
        except ApiError as error:
            raise TerminalError(f"nothing was installed: {key_of(obj)}: {error}") from None
    for obj in (*crds, *ours):
        await _apply(client, obj)
        yield f"applied {key_of(obj)}"
    # The account that is named may be the one that an earlier installation made.
    async for line in remove(client, installation, keep=[account, *map(key_of, ours)]):
        yield line


async def remove(
    client: KubeClient, installation: Installation, keep: Iterable[Key] = ()
) -> AsyncIterator[str]:
    kept = set(keep)
    for resource in _REMOVABLE:
        for obj in await client.list(resource, selector=installation.selector()):
            if (key := key_of(obj)) not in kept:
                await client.delete(resource, key.namespace, key.name, uid=obj["metadata"]["uid"])
                yield f"deleted {key}"


async def _apply(client: KubeClient, obj: Json, *, dry_run: bool = False) -> None:
    await client.apply(_RESOURCES[obj["kind"]], obj, manager=MANAGER, force=True, dry_run=dry_run)


async def _refuse_strangers(client: KubeClient, objects: list[Json]) -> None:
    """What is overwritten now would be deleted by an uninstall."""
    for obj in objects:
        key = key_of(obj)
        live = await client.find(_RESOURCES[key.kind], key.namespace, key.name)
        labels = obj["metadata"]["labels"].items()
        if live and not labels <= live["metadata"].get("labels", {}).items():
            raise TerminalError(
                f"{key} exists, and is not part of this installation; choose another --name"
            )
