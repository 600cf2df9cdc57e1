"""The settings of one operator process, and the Leases that follow from them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from sealane.base.errors import TerminalError
from sealane.base.grants import Grants
from sealane.reconciler.engine_deps import EngineSettings
from sealane.reconciler.minimum_approval import MinimumApproval
from sealane.registry import ADAPTERS, FLAGS, enabled_kinds
from sealane.runtime.lease import LeaseName, Timing
from sealane.runtime.selectors import Selector

# Held whatever the kinds, so that pods from before and after a change of kinds exclude each other.
OWN_LEASE = "sealane-leader"
# The prefix that the sharded upstream controller uses, so that a shard also excludes that one.
_SHARD_LEASE = "cfn-flux-controller-leader-election"


@dataclass(frozen=True)
class Settings(EngineSettings):
    gcp_accounts: Grants = field(default_factory=Grants)
    minimum_approval: MinimumApproval = field(default_factory=MinimumApproval)
    namespaces: tuple[str, ...] = ()
    """The namespaces to watch. Empty means all."""
    selector: Selector = field(default_factory=Selector)
    """Selects the objects to act on. The others are still read, as sources and dependencies."""
    namespace: str = ""
    """Where the operator keeps its own objects. By default, its connection's namespace."""
    namespace_workers: int = 0
    """How many runs of one kind a namespace may have at once. 0 is no limit."""
    kinds: tuple[str, ...] = ()
    """The kinds to act on, with those that they need. Empty means all."""
    webhook_address: str = ""
    webhook_secret: str = ""
    notify_secret: str = ""
    """Both Secrets are in the operator's namespace."""
    http_retries: int = 3
    """For the download of a Flux artifact."""
    kube_api_qps: float = 0
    """0 is no limit."""
    kube_api_burst: int = 300
    events_address: str = ""
    """The URL of Flux's notification-controller."""
    graceful_shutdown: float = 300
    metrics_address: str = ""
    health_address: str = ""
    """Both are comma-separated lists of addresses."""
    leader_elect: bool = False
    leases: tuple[str, ...] = ()
    """Each is `name` or `namespace/name`. By default, ours and the replaced controllers'."""
    lease_timing: Timing = field(default_factory=Timing)
    release_leases: bool = True

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Build settings from values that are named as fields, or as the adapters' flags."""
        flags = {key: values.pop(key) for key in FLAGS if key in values}
        return cls(kind_flags=flags, **values)

    def __post_init__(self) -> None:
        conflicts = {
            "--trust-authors": self.trust_authors,
            "INSECURE_NO_NAMESPACE_ISOLATION": self.cross_namespace_secrets,
        }
        for name, given in conflicts.items():
            if given and self.isolate_tenants:
                raise TerminalError(f"--isolate-tenants cannot go with {name}; remove one of them")

    def lease_names(self, own_namespace: str) -> list[LeaseName]:
        """Return the Leases to hold. The controller of a disabled kind keeps its own."""
        if self.leases:
            given = (each.rpartition("/") for each in self.leases)
            return [LeaseName(namespace or own_namespace, name) for namespace, _, name in given]
        if self.selector.text:
            # A shard holds no shared Lease, or only one shard could lead.
            digest = hashlib.sha256(self.selector.text.encode()).hexdigest()
            return [LeaseName(own_namespace, f"{_SHARD_LEASE}-{digest[:8]}")]
        adapters = [ADAPTERS[kind.kind] for kind in enabled_kinds(self.kinds) if kind.deployable]
        names = [LeaseName(own_namespace, OWN_LEASE)]
        # The order never changes, so that two operators cannot each hold half of the Leases.
        for upstream in reversed([each for adapter in adapters for each in adapter.upstreams]):
            namespaces = (upstream.per_namespace and self.namespaces) or (own_namespace,)
            names += [LeaseName(namespace, upstream.lease) for namespace in namespaces]
        return names


def local_settings(cache_dir: Path, data_dir: Path | None) -> Settings:
    """Return the settings for engines that run as the user, with all of the user's credentials.

    `data_dir` is the data directory of `sealane up`, if that is the hub.
    """
    return Settings(
        cache_dir=cache_dir,
        state_dir=data_dir / "state" if data_dir else None,
        trust_authors=True,
        hub_name="local" if data_dir else Settings.hub_name,
        aws_roles=Grants.parse(["*=*"]),
        gcp_accounts=Grants.parse(["*=*"]),
    )
