"""From a deployable's spec to the cluster that it writes to, and back to one that it wrote to."""

import re
from collections.abc import Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from sealane.api.cluster import ClusterAuth, ClusterSpec, ClusterStatus
from sealane.api.provider import Provider
from sealane.api.targeted import ClusterTarget, TargetedSpec
from sealane.base.errors import TerminalError, TransientError, Waiting
from sealane.base.key import Key
from sealane.clusters import kubeconfig_policy
from sealane.clusters.child_kubeconfig import child_kubeconfig
from sealane.clusters.client_pool import ClientPool, ClusterClient
from sealane.clusters.cloud_login import CloudLogins
from sealane.clusters.options import Options, resolve
from sealane.kube import config
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.runtime.context import parse_spec
from sealane.runtime.informer import WatchEvent
from sealane.runtime.manager import Manager
from sealane.runtime.reader import MissingReference, Reader

SILENT = "Silent"
"""A Cluster's condition, whose time tells a later process when the silence began."""
FORGET_AFTER = 3600.0
# However long the record says, it may have a gap: a process sees this much silence for itself.
_WITNESSED = 300.0
# Tracked in place of the Cluster, so that a change of its status alone wakes nothing.
_SPEC = "ClusterSpec"
_HUB = ClusterSpec()
_NO_RENDERING = dict.fromkeys(("render_yaml_to_directory", "always_render"))
_NO_ROUTE = dict.fromkeys(("kubeconfig", "context", "cluster", "cluster_identifier"))


@dataclass(frozen=True)
class Target:
    client: KubeClient
    discovery: Discovery
    options: Options
    namespace: str
    """For objects that name none."""
    record: ClusterTarget
    key: Hashable
    """Equal for all that share a connection and an acting user."""
    user: str = ""
    """Whom `client` impersonates."""

    def kubeconfig_file(self, directory: Path) -> AbstractAsyncContextManager[Path]:
        """For a child process, under `directory`, and removed at the end."""
        return child_kubeconfig(self.client.connection, self.user, self.namespace, directory)


@dataclass(frozen=True)
class ResolvedCluster:
    link: ClusterClient
    options: Options
    namespace: str


class Targets:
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
        self._resolve = lru_cache(64)(partial(resolve, env=env, trust_authors=trust_authors))

    def follow_clusters(self) -> None:
        """Call it once the cache of Clusters is full."""
        self._sees_clusters = True
        self._mgr.cache.informers["Cluster"].listeners.append(self._cluster_changed)
        for key in self._mgr.tracker.tracked(_SPEC):
            self._mgr.tracker.changed(key)

    def options(self, reader: Reader, spec: TargetedSpec) -> Options:
        return self._options(self._named(reader, spec), spec.provider)

    async def connect(self, reader: Reader, spec: TargetedSpec) -> Target:
        """Costs no request while the cluster is known to answer, or known not to."""
        route = await self.route(reader, self._named(reader, spec), spec.provider)
        await route.link.known()
        if route.link.failure:
            raise route.link.failure.error()
        return self._target(reader, route, spec.cluster_name, spec)

    async def reconnect(
        self, reader: Reader, record: ClusterTarget, spec: TargetedSpec, *, moved: bool = False
    ) -> Target | None:
        """To the recorded cluster, once it has proved the same. None: forget the objects."""
        cure = "set spec.deletionPolicy to ABANDON to leave the objects"
        if moved and record.cluster:
            cure = f"delete Cluster {record.cluster} to leave the objects that are still there"
        cluster = self._cluster(reader, record.cluster)
        if cluster is None:
            if moved or self._options(ClusterSpec(), spec.provider).delete_unreachable:
                return None
            raise Waiting(f"Cluster {record.cluster} is gone; create it again, or {cure}")
        for attempt, provider in enumerate(_providers(record, spec)):
            try:
                route = await self.route(reader, cluster, provider)
            except (TerminalError, MissingReference) as error:
                if attempt:
                    break
                raise type(error)(f"{error} (or {cure})", reason=error.reason) from None
            link = route.link
            if not link.failure:
                await link.check()
            if link.failure:
                if self._may_forget(reader, route, record.cluster):
                    return None
                raise link.failure.error(f"restore it, or {cure}")
            if _proves(route, record):
                if moved and await self._is_in_use(reader, link, spec):
                    return None
                return self._target(reader, route, record.cluster, spec)
        if moved:
            return None
        raise TransientError(
            f"the cluster that answers is not the one that was deployed to ({record.identity}); "
            f"point back at that one, or {cure}",
            reason="ClusterChanged",
        )

    async def route(
        self, reader: Reader, cluster: ClusterSpec, provider: Provider
    ) -> ResolvedCluster:
        """Sends nothing to the cluster."""
        options = self._options(cluster, provider)
        auth = ClusterAuth() if provider.kubeconfig else cluster.auth
        if (ref := cluster.kubeconfig_ref) and not provider.kubeconfig:
            text = await kubeconfig_policy.read_kubeconfig(
                reader, ref, "the Cluster's spec.kubeconfigRef"
            )
            selection = kubeconfig_policy.from_text(text, f"Secret {ref.name}", options)
        elif found := kubeconfig_policy.from_options(options, self._env, self._trust):
            selection = found
        else:
            return ResolvedCluster(
                self.clients.own(reader), options, options.namespace or reader.key.namespace
            )
        self._cloud.check(auth, reader.key.namespace)
        way = kubeconfig_policy.validate(reader, selection, auth, self._trust)
        link = self.clients.remote(
            reader,
            way.digest,
            lambda: config.connect(way.selection, self._env, self._cloud.login(auth)),
        )
        return ResolvedCluster(link, options, options.namespace or selection.namespace or "default")

    def _options(self, cluster: ClusterSpec, provider: Provider) -> Options:
        options = self._resolve(provider, cluster.provider)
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
                f"{reader.key.namespace}; create it"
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
            raise TerminalError(f"Cluster {name}: {error}") from None

    def _cluster_changed(self, change: WatchEvent) -> None:
        old, new = change.old, change.new
        if not (old and new and old.get("spec") == new.get("spec")):
            self._mgr.tracker.changed(change.key._replace(kind=_SPEC))

    def _target(
        self, reader: Reader, route: ResolvedCluster, cluster: str, spec: TargetedSpec
    ) -> Target:
        link, options, account = route.link, route.options, spec.service_account_name
        if not re.fullmatch(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?", account):
            raise TerminalError(
                f"spec.serviceAccountName: {account[:80]!r} is not an account's name; "
                "give the name alone, of an account in this namespace"
            )
        if link.is_hub and not self._trust:
            account = account or "default"
        user = f"system:serviceaccount:{reader.key.namespace}:{account}" if account else ""
        record = ClusterTarget(
            cluster=cluster, identity=link.identity, identifier=options.cluster_identifier
        )
        key = (link.key.name, link.identity, user)
        client = link.client(user, options)
        return Target(client, link.discovery, options, route.namespace, record, key, user)

    async def _is_in_use(self, reader: Reader, old: ClusterClient, spec: TargetedSpec) -> bool:
        """Whether the move only went to another name for the same cluster."""
        cluster = self._named(reader, spec)
        route = await self.route(reader, cluster, spec.provider)
        same = route.link.identity == old.identity or route.link.address == old.address
        return same and not route.options.render_directory

    def _may_forget(self, reader: Reader, route: ResolvedCluster, name: str) -> bool:
        since, now = route.link.silent_since, self._mgr.clock.now()
        if since is None or not route.options.delete_unreachable:
            return False
        witnessed = silence = self._mgr.clock.monotonic() - since
        obj = self._mgr.cache.get(Key("Cluster", reader.key.namespace, name)) or {}
        status = ClusterStatus.model_validate(obj.get("status") or {})
        if recorded := status.condition(SILENT):
            times = filter(None, (recorded.last_transition_time, status.last_contact_time))
            silence = max(silence, (now - max(map(datetime.fromisoformat, times))).total_seconds())
        left = max(FORGET_AFTER - silence, _WITNESSED - witnessed)
        if left > 0:
            reader.requeue_after(left)
        return left <= 0


def _providers(record: ClusterTarget, spec: TargetedSpec) -> list[Provider]:
    """Likeliest first: the spec's way of choosing a cluster may be newer than the record."""
    own = spec.provider.model_copy(update=_NO_RENDERING)
    bare = own.model_copy(update=_NO_ROUTE)
    if bare == own:
        return [own]
    return [own, bare] if record.cluster == spec.cluster_name else [bare, own]


def _proves(route: ResolvedCluster, record: ClusterTarget) -> bool:
    if record.identifier and record.identifier == route.options.cluster_identifier:
        return True
    return record.identity in (route.link.identity, route.link.address)
