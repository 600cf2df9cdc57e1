"""Everything that an administrator can decide about one operator process."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from sealane.base.errors import TerminalError
from sealane.base.files import user_cache_dir
from sealane.base.grants import Grants
from sealane.kinds.cloudformation.settings import CloudFormationSettings
from sealane.runtime.lease import Timing
from sealane.runtime.selectors import Selector


@dataclass(frozen=True)
class Settings:
    cache_dir: Path = field(default_factory=lambda: user_cache_dir() / "operator")
    """Can be wiped at any time."""
    state_dir: Path | None = None
    """A lasting home for relative `file://` backends."""
    trust_authors: bool = False
    hub_name: str = "default"
    """Marks what this hub deploys, so that another hub leaves it alone."""
    gcp_accounts: Grants = field(default_factory=Grants)
    namespaces: tuple[str, ...] = ()
    """Those to watch. None means all."""
    selector: Selector = field(default_factory=Selector)
    """The objects to act on. The others are still seen, as sources and dependencies."""
    namespace: str = ""
    """Where the operator keeps its own objects. By default, that of its connection."""
    in_pod: bool = False
    cross_namespace_secrets: bool = False
    stack_workers: int = 10
    manifest_workers: int = 20
    helm_workers: int = 10
    cloudformation_workers: int = 0
    namespace_workers: int = 0
    """For each kind. For both, 0 is no limit."""
    kinds: tuple[str, ...] = ()
    """Those to act on, with what they need. None means all."""
    runner: Literal["process", "job"] = "process"
    """How a Stack that asks for no pod of its own is run."""
    job_image: str = ""
    isolate_tenants: bool = False
    """Closes the drop-in kinds' access to the operator's environment and disk."""
    webhook_address: str = ""
    webhook_secret: str = ""
    notify_secret: str = ""
    """Each names a Secret in the operator's namespace."""
    cloudformation: CloudFormationSettings = field(default_factory=CloudFormationSettings)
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
    """Each is a list of addresses, with commas between."""
    leader_elect: bool = False
    leases: tuple[str, ...] = ()
    """Each is `name` or `namespace/name`. By default, those of the controllers that we replace."""
    lease_timing: Timing = field(default_factory=Timing)
    release_leases: bool = True
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)

    def __post_init__(self) -> None:
        if not self.isolate_tenants:
            return
        opposed = {
            "--trust-authors": self.trust_authors,
            "INSECURE_NO_NAMESPACE_ISOLATION": self.cross_namespace_secrets,
        }
        if name := next((name for name, given in opposed.items() if given), None):
            raise TerminalError(f"--isolate-tenants cannot go with {name}; remove one of them")
        closed = replace(self.cloudformation, cross_namespace_sources=False, lends_identity=False)
        object.__setattr__(self, "cloudformation", closed)
        object.__setattr__(self, "runner", "job")
