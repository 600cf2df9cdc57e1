"""How to talk to a cluster: the fields of `provider`, on a Cluster or a deployable.

An option that is unset falls back to the Cluster's, then to its variable, then to its default.
"""

from typing import Annotated, Literal

from pydantic import Field

from sealane.api.model import Model


class KubeClientSettings(Model):
    qps: Annotated[float, Field(ge=0)] | None = None
    """Requests a second. By default there is no limit, since the server has its own."""
    burst: Annotated[int, Field(ge=0)] | None = None
    """Requests that may go at once, before `qps` applies."""
    timeout: Annotated[int, Field(ge=0)] | None = None
    """Seconds for one request."""


class HelmReleaseSettings(Model):
    driver: Literal["secret", "configmap", "memory", "sql"] | None = None
    """Where Helm keeps its records."""
    plugins_path: str | None = None
    """Helm's plugin directory, on the operator's disk."""
    registry_config_path: str | None = None
    """Helm's file of registry credentials, on the operator's disk."""
    repository_cache: str | None = None
    """Helm's directory of repository indexes, on the operator's disk."""
    repository_config_path: str | None = None
    """Helm's file of repository names, on the operator's disk."""


class Provider(Model):
    kubeconfig: str | None = None
    """A kubeconfig's text, or with `--trust-authors` its path. Prefer a Cluster's Secret."""
    context: str | None = None
    """The kubeconfig's context to use."""
    cluster: str | None = None
    """The kubeconfig's cluster to use, with the context's user and namespace."""
    namespace: str | None = None
    """The namespace for objects that name none."""
    cluster_identifier: str | None = None
    """An identity for the cluster. While it is unchanged, no change counts as a move."""
    enable_server_side_apply: bool | None = None
    """On by default. Off, updates are three-way patches, as `kubectl apply` makes them."""
    enable_patch_force: bool | None = None
    """Take over fields that another manager owns."""
    upsert_existing_objects: bool | None = None
    """Adopt objects that exist already and belong to nothing of Sealane's."""
    enable_config_map_mutable: bool | None = None
    """On by default. Off, a changed ConfigMap is recreated, and the workloads using it restart."""
    enable_secret_mutable: bool | None = None
    """On by default. Off, a changed Secret is recreated, and the workloads using it restart."""
    delete_unreachable: bool | None = None
    """Finish a deletion, and abandon the objects, once the cluster has long been unreachable."""
    skip_update_unreachable: bool | None = None
    """While the cluster is unreachable, keep the last status in place of failing."""
    render_yaml_to_directory: str | None = None
    """Write files to this directory of the operator's, and nothing to a cluster."""
    always_render: bool | None = None
    """Write those files in every run, changed or not."""
    suppress_deprecation_warnings: bool | None = None
    """Do not pass on the server's warnings about deprecated API versions."""
    suppress_helm_hook_warnings: bool | None = None
    """Do not warn that objects marked as Helm hooks are applied like any other."""
    kube_client_settings: KubeClientSettings = KubeClientSettings()
    """Limits for requests to the cluster."""
    helm_release_settings: HelmReleaseSettings = HelmReleaseSettings()
    """Settings for Helm."""
