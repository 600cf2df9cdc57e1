"""Builds the parts that the operator shares with `sealane diff`, which runs engines locally."""

from sealane.clusters.cloud_login import CloudLogins
from sealane.clusters.connections import ClusterConnector
from sealane.operator.settings import Settings
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine
from sealane.reconciler.engine_deps import EngineDeps
from sealane.registry import ADAPTERS
from sealane.runtime.manager import Manager
from sealane.sources.resolver import SourceResolver
from sealane.tools.toolbox import Toolbox


def make_connector(mgr: Manager, settings: Settings) -> ClusterConnector:
    return ClusterConnector(
        mgr,
        CloudLogins(settings.env, settings.aws_roles, settings.gcp_accounts),
        hub_name=settings.hub_name,
        trust_authors=settings.trust_authors,
        env=settings.env,
    )


def make_engines(
    reconciler: ReconcilerDeps, sources: SourceResolver, toolbox: Toolbox, settings: Settings
) -> dict[str, AnyEngine]:
    deps = EngineDeps(reconciler, sources, toolbox, settings)
    return {name: adapter.make_engine(deps) for name, adapter in ADAPTERS.items()}
