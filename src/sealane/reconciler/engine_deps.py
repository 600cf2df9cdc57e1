"""What an adapter is given to build its engine."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from sealane.base.files import user_cache_dir
from sealane.base.grants import Grants
from sealane.clusters.health import HealthWatches
from sealane.reconciler.adapter import Flag
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.runs.orphans import Processes
from sealane.sources.resolver import SourceResolver
from sealane.tools.toolbox import Toolbox

T = TypeVar("T")


@dataclass(frozen=True)
class EngineSettings:
    """The part of the operator's settings that engines may read."""

    cache_dir: Path = field(default_factory=lambda: user_cache_dir() / "operator")
    """Safe to wipe at any time."""
    state_dir: Path | None = None
    """A durable directory for state that an engine keeps on disk."""
    trust_authors: bool = False
    hub_name: str = "default"
    """Recorded on what this hub deploys, so that another hub leaves it alone."""
    aws_roles: Grants = field(default_factory=Grants)
    in_pod: bool = False
    cross_namespace_secrets: bool = False
    isolate_tenants: bool = False
    """Denies the drop-in kinds access to the operator's environment and disk."""
    kind_flags: Mapping[str, Any] = field(default_factory=dict)
    """The values of the adapters' flags, by `Flag.key`."""
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ), repr=False)

    def flag(self, flag: Flag) -> Any:
        return self.kind_flags.get(flag.key, flag.default)


class EngineDeps:
    def __init__(
        self,
        reconciler: ReconcilerDeps,
        sources: SourceResolver,
        toolbox: Toolbox,
        settings: EngineSettings,
    ) -> None:
        self.reconciler, self.mgr = reconciler, reconciler.mgr
        self.sources, self.toolbox, self.settings = sources, toolbox, settings
        self.pod_namespace = self.mgr.client.connection.namespace if settings.in_pod else ""
        self.health = HealthWatches(self.mgr)
        self.processes = Processes(self.mgr.client, settings.env, self.pod_namespace)
        self._shared: dict[object, object] = {}

    def shared(self, make: Callable[["EngineDeps"], T]) -> T:
        """Return `make(self)`, called only once, for something that two kinds' engines share."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast(T, self._shared[make])
