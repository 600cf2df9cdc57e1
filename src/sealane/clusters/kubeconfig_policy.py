"""Selects a spec's server and credentials, and refuses what its author may not use."""

import base64
import functools
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import orjson

from sealane.api.cluster import ClusterAuth, KubeconfigRef
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.clusters.options import ProviderOptions, is_path, untrusted
from sealane.kube import config
from sealane.kube.config import PATH_FIELDS, KubeconfigError, SelectedContext
from sealane.kube.resources import SECRETS
from sealane.runtime.reader import Reader

_MAX_KUBECONFIG = 2**20
_SECRET_FIELDS = ("token", "password", "client-key-data")


def digest(selection: SelectedContext, auth: ClusterAuth) -> str:
    """Identify a server and its credentials, so that equal ones share a client."""
    parts = [selection.cluster, selection.user, auth.dump()]
    return hashlib.sha256(orjson.dumps(parts, repr, orjson.OPT_SORT_KEYS)).hexdigest()


async def read_kubeconfig(reader: Reader, ref: KubeconfigRef) -> str:
    data = await reader.find(SECRETS, ref.name) or {}
    key = ref.key or ("value.yaml" if "value.yaml" in data and "value" not in data else "value")
    if key not in data:  # This call raises an error that names what is missing.
        return await reader.value(SECRETS, ref.name, key, "the Cluster's spec.kubeconfigRef")
    return data[key]


def from_text(text: str, origin: str, options: ProviderOptions) -> SelectedContext:
    if len(text) > _MAX_KUBECONFIG:
        raise KubeconfigError(f"{origin} is over 1 MiB; keep only the context that is needed")
    try:
        return _select(text, options.context, options.cluster)
    except KubeconfigError as error:
        raise KubeconfigError(f"{origin}: {error}") from None


def from_options(
    options: ProviderOptions, env: Mapping[str, str], trust_authors: bool
) -> SelectedContext | None:
    """Select a cluster by the provider options. None means the hub."""
    if is_path(options.kubeconfig):
        files = [_existing(options.kubeconfig.strip())]
    elif options.kubeconfig:
        return from_text(options.kubeconfig, "provider.kubeconfig", options)
    elif options.context or options.cluster:
        name = "provider.context" if options.context else "provider.cluster"
        if not trust_authors:
            raise untrusted(
                f"{name} without a kubeconfig would choose from the operator's own",
                "name a Cluster that has a kubeconfigRef",
            )
        if not (files := config.kubeconfig_files(None, env)):
            raise KubeconfigError(f"{name}: the operator has no kubeconfig; give one, or remove it")
    else:
        return None
    configs = [config.read_kubeconfig(file) for file in files]
    return config.select(configs, options.context, options.cluster)


def validate(
    reader: Reader, selection: SelectedContext, auth: ClusterAuth, trust_authors: bool
) -> SelectedContext:
    """Mask the credentials, and refuse what would read the operator's disk or run a command."""
    user = selection.user
    reader.redactor.add(*(str(user[name]) for name in _SECRET_FIELDS if user.get(name)))
    if auth.eks or auth.gke:
        user = {}
    if not trust_authors:
        _refuse_local_access(selection.cluster)
        _refuse_local_access(user)
    return replace(selection, cluster=inlined(selection.cluster), user=inlined(user))


def inlined(entry: Json) -> Json:
    """Replace the paths of certificates and keys with their data, so that a change is noticed."""
    result = dict(entry)
    for name in ("certificate-authority", "client-certificate", "client-key"):
        if isinstance(entry.get(name), str) and result.pop(name):
            result[f"{name}-data"] = base64.b64encode(config.read_pem(entry, name)).decode()
    return result


@functools.lru_cache(maxsize=2048)
def _select(text: str, context: str, cluster: str) -> SelectedContext:
    parsed = config.parse_kubeconfig(text.encode(errors="surrogateescape"), "it")
    return config.select([parsed], context, cluster)


def _existing(text: str) -> Path:
    try:
        if (path := Path(text).expanduser()).is_file():
            return path
    except (OSError, RuntimeError):
        pass
    # The value is not quoted, since it may be a kubeconfig in base64.
    raise TerminalError("provider.kubeconfig is neither a kubeconfig's text nor a file's path")


def _refuse_local_access(entry: Json) -> None:
    if entry.get("exec"):
        raise untrusted(
            "the kubeconfig's exec would run a command in the operator",
            "use a token, a certificate, or the Cluster's auth.eks or auth.gke",
        )
    for name in PATH_FIELDS:
        if entry.get(name):
            inline = "token" if name == "tokenFile" else f"{name}-data"
            raise untrusted(f"the kubeconfig's {name} reads the operator's disk", f"use {inline}")
