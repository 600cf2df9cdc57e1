"""Connects to the cluster that a deployable's spec names, or to the one that it last wrote to."""

import re
import time
from collections.abc import Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from sealane.api.cluster import ClusterAuth, ClusterSpec, ClusterStatus
from sealane.api.model import Json
from sealane.api.provider import Provider
from sealane.api.targeted import ClusterTarget, TargetedSpec
from sealane.base.errors import Outage, SealaneError, TerminalError, TransientError, Waiting
from sealane.base.key import Key, key_of
from sealane.clusters import kubeconfig_policy
from sealane.clusters.child_kubeconfig import child_kubeconfig
from sealane.clusters.client_pool import ClientPool, ClusterClient
from sealane.clusters.cloud_login import CloudLogins
from sealane.clusters.options import ProviderOptions, resolve
from sealane.clusters.ownership import Owner
from sealane.kube import config
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.readiness import Readiness, readiness
from sealane.runtime.context import parse_spec
from sealane.runtime.informer import WatchEvent
from sealane.runtime.manager import Manager
from sealane.runtime.reader import MissingReference, Reader

SILENT = "Silent"
"""A Cluster's condition. Its time tells a later process when the cluster stopped answering."""
FORGET_AFTER = 3600.0
# The recorded outage may have had a gap, so this process must itself observe this much of it.
_OBSERVED_OUTAGE = 300.0
# Tracked in place of the Cluster, so that a change of its status alone enqueues nothing.
_SPEC = "ClusterSpec"
_HUB = ClusterSpec()
_NO_RENDERING = dict.fromkeys(("render_yaml_to_directory", "always_render"))
_NO_CLUSTER_CHOICE = dict.fromkeys(("kubeconfig", "context", "cluster", "cluster_identifier"))


@dataclass(frozen=True)
class Target:
    """A connection to the cluster that one deployable writes to."""

    client: KubeClient
    discovery: Discovery
    options: ProviderOptions
    namespace: str
    """For objects that name none."""
    record: ClusterTarget
    key: Hashable
    """Equal for all targets that share a connection and an impersonated user."""
    user: str = ""
    """Whom `client` impersonates."""

    async def readiness(self, obj: Json) -> Readiness:
        """Return the readiness of a live object, given what its kind declares about status."""
        verdict = readiness(obj)
        if not verdict.unconfirmed:
            return verdict
        resource = await self.discovery.resource(obj["apiVersion"], obj["kind"])
        if resource is None:
            return verdict
        namespace, statuses = obj["metadata"].get("namespace", ""), self.discovery.expected_statuses
        return await statuses.settle(self.client, resource, namespace, verdict, time.time())

    def kubeconfig_file(self, directory: Path) -> AbstractAsyncContextManager[Path]:
        """Write a kubeconfig for a child process under `directory`, and remove it afterwards."""
        return child_kubeconfig(self.client.connection, self.user, self.namespace, directory)


@dataclass(frozen=True)
class ResolvedCluster:
    client: ClusterClient
    options: ProviderOptions
    namespace: str


class ClusterConnector:
    def __init__(
        self,
        mgr: Manager,
        cloud: CloudLogins,
        *,
        hub_name: str,
        trust_authors: bool,
        env: Mapping[str, str],
    ) -> None:
        self.hub_name, self.clients, self.aws = hub_name, ClientPool(mgr), cloud.aws
        self._mgr, self._cloud, self._trust, self._env = mgr, cloud, trust_authors, env
        self._sees_clusters = False
        self._merge_options = lru_cache(64)(partial(resolve, env=env, trust_authors=trust_authors))

    def watch_clusters(self) -> None:
        """Start reading Clusters. Their cache must be synced first."""
        self._sees_clusters = True
        self._mgr.cache.informers["Cluster"].listeners.append(self._cluster_changed)
        for key in self._mgr.tracker.tracked(_SPEC):
            self._mgr.tracker.changed(key)

    def owner(self, key: Key) -> Owner:
        return Owner(self.hub_name, key)

    def options(self, reader: Reader, spec: TargetedSpec) -> ProviderOptions:
        return self._options(self._named(reader, spec), spec.provider)

    async def connect(self, reader: Reader, spec: TargetedSpec) -> Target:
        """Connect to the spec's cluster. No request is sent while its reachability is known."""
        resolved = await self.resolve(reader, self._named(reader, spec), spec.provider)
        await resolved.client.ensure_checked()
        if resolved.client.failure:
            error = resolved.client.failure.error()
            error.blocked_by = _cluster_key(reader, spec.cluster_name)
            raise error
        return self._target(reader, resolved, spec.cluster_name, spec)

    async def reconnect(
        self, reader: Reader, record: ClusterTarget, spec: TargetedSpec, *, moved: bool = False
    ) -> Target | None:
        """Connect to the recorded cluster, if it is still the same.

        Return None for a render directory, and for a cluster whose objects are to be abandoned.
        """
        if record.directory:
            return None
        fix = "set spec.deletionPolicy to ABANDON to leave the objects"
        if moved and record.cluster:
            fix = f"delete Cluster {record.cluster} to leave the objects that are still there"
        cluster = self._cluster(reader, record.cluster)
        if cluster is None:
            if moved or self._options(ClusterSpec(), spec.provider).delete_unreachable:
                return None
            raise Waiting(
                f"Cluster {record.cluster} is gone; create it again, or {fix}",
                blocked_by=_cluster_key(reader, record.cluster),
            )
        for attempt, provider in enumerate(_providers(record, spec)):
            try:
                resolved = await self.resolve(reader, cluster, provider)
            except (TerminalError, MissingReference) as error:
                if attempt:
                    break
                raise type(error)(
                    f"{error} (or {fix})", reason=error.reason, blocked_by=error.blocked_by
                ) from None
            pooled = resolved.client
            if not pooled.failure:
                await pooled.check()
            if pooled.failure:
                if self._may_abandon(reader, resolved, record.cluster):
                    return None
                failure = pooled.failure.error(f"restore it, or {fix}")
                failure.blocked_by = _cluster_key(reader, record.cluster)
                raise failure
            if _matches(resolved, record):
                if moved and await self._is_same_cluster(reader, pooled, spec):
                    return None
                return self._target(reader, resolved, record.cluster, spec)
        if moved:
            return None
        raise TransientError(
            f"the cluster that answers is not the one that was deployed to ({record.identity}); "
            f"point back at that one, or {fix}",
            reason="ClusterChanged",
        )

    async def resolve(
        self, reader: Reader, cluster: ClusterSpec, provider: Provider
    ) -> ResolvedCluster:
        """Work out the client and options. This sends nothing to the cluster."""
        options = self._options(cluster, provider)
        auth = ClusterAuth() if provider.kubeconfig else cluster.auth
        if (ref := cluster.kubeconfig_ref) and not provider.kubeconfig:
            try:
                text = await kubeconfig_policy.read_kubeconfig(reader, ref)
                selection = kubeconfig_policy.from_text(text, f"Secret {ref.name}", options)
            except SealaneError as error:
                # The Secret may be in mid-rotation. Only a choice of context is the deployable's.
                if isinstance(error, TransientError) or not (provider.context or provider.cluster):
                    error.outage = Outage.CERTAIN
                raise
        elif found := kubeconfig_policy.from_options(options, self._env, self._trust):
            selection = found
        else:
            namespace = options.namespace or reader.key.namespace
            return ResolvedCluster(self.clients.hub(reader), options, namespace)
        self._cloud.check(auth, reader.key.namespace)
        allowed = kubeconfig_policy.validate(reader, selection, auth, self._trust)
        pooled = self.clients.remote(
            reader,
            kubeconfig_policy.digest(allowed, auth),
            lambda: config.connect(
                allowed, self._env, self._cloud.login(auth), guarded=not self._trust
            ),
        )
        namespace = options.namespace or selection.namespace or "default"
        return ResolvedCluster(pooled, options, namespace)

    def _options(self, cluster: ClusterSpec, provider: Provider) -> ProviderOptions:
        options = self._merge_options(provider, cluster.provider)
        has_own = cluster.kubeconfig_ref or cluster.provider.kubeconfig
        if cluster.kubeconfig_ref and (cluster.provider.kubeconfig or options.render_directory):
            name = "renderYamlToDirectory" if options.render_directory else "kubeconfig"
            raise TerminalError(
                f"provider.{name} cannot go with the Cluster's spec.kubeconfigRef; remove one"
            )
        if (cluster.auth.eks or cluster.auth.gke) and not has_own:
            raise TerminalError(
                "the Cluster's spec.auth needs spec.kubeconfigRef, for the server and its CA"
            )
        return options

    def _named(self, reader: Reader, spec: TargetedSpec) -> ClusterSpec:
        if (cluster := self._cluster(reader, spec.cluster_name)) is None:
            raise Waiting(
                f"spec.clusterRef: there is no Cluster {spec.cluster_name} in namespace "
                f"{reader.key.namespace}; create it",
                blocked_by=_cluster_key(reader, spec.cluster_name),
            )
        return cluster

    def _cluster(self, reader: Reader, name: str) -> ClusterSpec | None:
        if not name:
            return _HUB
        reader.track(Key(_SPEC, reader.key.namespace, name))
        if not self._sees_clusters:
            raise Waiting(f"Cluster {name} cannot be read; install the CRD of Cluster")
        if (obj := self._mgr.cache.get(Key("Cluster", reader.key.namespace, name))) is None:
            return None
        try:
            return parse_spec(ClusterSpec, obj)
        except TerminalError as error:
            raise TerminalError(f"Cluster {name}: {error}", blocked_by=key_of(obj)) from None

    def _cluster_changed(self, change: WatchEvent) -> None:
        old, new = change.old, change.new
        if not (old and new and old.get("spec") == new.get("spec")):
            self._mgr.tracker.changed(change.key._replace(kind=_SPEC))

    def _target(
        self, reader: Reader, resolved: ResolvedCluster, cluster: str, spec: TargetedSpec
    ) -> Target:
        pooled, options, account = resolved.client, resolved.options, spec.service_account_name
        if not re.fullmatch(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?", account):
            raise TerminalError(
                f"spec.serviceAccountName: {account[:80]!r} is not an account's name; "
                "give the name alone, of an account in this namespace"
            )
        if pooled.is_hub and not self._trust:
            account = account or "default"
        user = f"system:serviceaccount:{reader.key.namespace}:{account}" if account else ""
        record = ClusterTarget(
            cluster=cluster, identity=pooled.identity, identifier=options.cluster_identifier
        )
        key = (pooled.key.name, pooled.identity, user)
        client = pooled.client(user, options)
        return Target(client, pooled.discovery, options, resolved.namespace, record, key, user)

    async def _is_same_cluster(
        self, reader: Reader, old: ClusterClient, spec: TargetedSpec
    ) -> bool:
        """Whether the spec now names the old cluster under another name."""
        cluster = self._named(reader, spec)
        resolved = await self.resolve(reader, cluster, spec.provider)
        same = resolved.client.identity == old.identity or resolved.client.address == old.address
        return same and not resolved.options.render_directory

    def _may_abandon(self, reader: Reader, resolved: ResolvedCluster, name: str) -> bool:
        """Whether `deleteUnreachable` applies: the cluster has not answered for long enough."""
        since, now = resolved.client.silent_since, self._mgr.clock.now()
        if since is None or not resolved.options.delete_unreachable:
            return False
        observed = silence = self._mgr.clock.monotonic() - since
        obj = self._mgr.cache.get(Key("Cluster", reader.key.namespace, name)) or {}
        status = ClusterStatus.model_validate(obj.get("status") or {})
        if recorded := status.condition(SILENT):
            times = filter(None, (recorded.last_transition_time, status.last_contact_time))
            silence = max(silence, (now - max(map(datetime.fromisoformat, times))).total_seconds())
        left = max(FORGET_AFTER - silence, _OBSERVED_OUTAGE - observed)
        if left > 0:
            reader.requeue_after(left)
        return left <= 0


def _cluster_key(reader: Reader, name: str) -> Key | None:
    return Key("Cluster", reader.key.namespace, name) if name else None


def _providers(record: ClusterTarget, spec: TargetedSpec) -> list[Provider]:
    """Return the providers to try, likeliest first. The spec may be newer than the record."""
    own = spec.provider.model_copy(update=_NO_RENDERING)
    bare = own.model_copy(update=_NO_CLUSTER_CHOICE)
    if bare == own:
        return [own]
    return [own, bare] if record.cluster == spec.cluster_name else [bare, own]


def _matches(resolved: ResolvedCluster, record: ClusterTarget) -> bool:
    if record.identifier and record.identifier == resolved.options.cluster_identifier:
        return True
    return record.identity in (resolved.client.identity, resolved.client.address)
