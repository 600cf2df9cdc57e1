"""Applies an installation to a cluster, and removes it."""

from collections.abc import AsyncIterator, Iterable
from functools import partial

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import CRDS, DEPLOYMENTS, NAMESPACES, Resource
from sealane.operator.install.chart import Installation

MANAGER = "sealane-install"
_RBAC, _ADMISSION = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
# In the order to delete them: the approver's role goes before the policy that limits it.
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


async def install(
    client: KubeClient, installation: Installation, objects: list[Json]
) -> AsyncIterator[str]:
    """Apply the rendered objects and the CRDs, and yield a line for each change.

    Only the namespace is created before a dry run of every object has succeeded.
    """
    for name in {key_of(obj).namespace for obj in objects} - {"", installation.namespace}:
        if not await client.find(NAMESPACES, "", name):
            raise TerminalError(f"there is no namespace {name}; create it, or leave it out")
    account = Key(_ACCOUNTS.kind, installation.namespace, installation.values.service_account)
    # `default` needs no check: every namespace gets one, even a namespace not yet created.
    if account.name not in ("", "default") and not await client.find(_ACCOUNTS, *account[1:]):
        raise TerminalError(
            f"there is no {account} in namespace {account.namespace}; create it, or leave it out"
        )
    await _refuse_foreign_objects(client, objects)
    # An existing namespace may hold other pods, so it keeps its own Pod Security profile.
    if not await client.find(NAMESPACES, "", installation.namespace):
        await client.create(NAMESPACES, installation.namespace_object())
        yield f"created Namespace/{installation.namespace}"
    apply = partial(client.apply, manager=MANAGER, force=True)
    for obj in objects:
        try:
            await apply(_RESOURCES[obj["kind"]], obj, dry_run=True)
        except ApiError as error:
            raise TerminalError(f"nothing was installed: {key_of(obj)}: {error}") from None
    for obj in (*installation.crds(), *objects):
        await apply(_RESOURCES[obj["kind"]], obj)
        yield f"applied {key_of(obj)}"
    # Keep the named account, which may be the one that an earlier installation created.
    async for line in remove(client, installation, keep=[account, *map(key_of, objects)]):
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


async def _refuse_foreign_objects(client: KubeClient, objects: list[Json]) -> None:
    """Refuse to overwrite an object that is not ours, since an uninstall would delete it."""
    for obj in objects:
        key = key_of(obj)
        live = await client.find(_RESOURCES[key.kind], key.namespace, key.name)
        labels = obj["metadata"]["labels"].items()
        if live and not labels <= live["metadata"].get("labels", {}).items():
            raise TerminalError(
                f"{key} exists, and is not part of this installation; choose another --name"
            )
