"""Makes each engine from the operator's settings. A new engine is added here."""

from typing import Any

from sealane.clusters.health import HealthWatches
from sealane.kinds.cloudformation.engine import CloudFormationEngine
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.engine import HelmEngine
from sealane.kinds.helm.ingress.variant import IngressNginx
from sealane.kinds.helm.session import Deps
from sealane.kinds.helm.variants import PlainRelease, Variant
from sealane.kinds.manifests.engine import ManifestEngine
from sealane.kinds.manifests.render.renderer import Renderer
from sealane.kinds.pulumi.engine import StackEngine
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.operator.settings import Settings
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Engine
from sealane.reconciler.orphans import Processes
from sealane.registry import ADAPTERS
from sealane.sources.resolver import Sources
from sealane.tools.toolbox import Toolbox


def make_engines(
    deps: ReconcilerDeps, sources: Sources, toolbox: Toolbox, settings: Settings
) -> dict[str, Engine[Any, Any, Any]]:
    mgr, env, trusts = deps.mgr, settings.env, settings.trust_authors
    pod_namespace = mgr.client.connection.namespace if settings.in_pod else ""
    pulumi = PulumiSettings(
        cache_dir=settings.cache_dir.absolute() / "pulumi",
        state_dir=settings.state_dir,
        workers=settings.stack_workers,
        env=env,
        cross_namespace_secrets=settings.cross_namespace_secrets,
        namespace=pod_namespace,
        job_image=settings.job_image,
        # A program that is a process of the operator could read its environment and its disk.
        jobs_only=settings.runner == "job" or settings.isolate_tenants,
        closed=settings.isolate_tenants,
    )
    health, renderer = HealthWatches(mgr), Renderer(toolbox, sources.cache, env)
    charts = Charts(toolbox, sources.cache, mgr.clock, env, trust_authors=trusts)
    processes = Processes(mgr.client, env, pod_namespace)
    helm = Deps(toolbox, sources.cache, processes, env, settings.hub_name, trusts)
    flavours: list[Variant] = [PlainRelease(), IngressNginx(mgr)]
    engines: list[Engine[Any, Any, Any]] = [
        StackEngine(deps, sources, toolbox, processes, pulumi),
        CloudFormationEngine(
            sources, deps.targets.aws, settings.cloudformation, settings.cloudformation_workers
        ),
        ManifestEngine(deps, sources, health, renderer, settings.manifest_workers),
        *(
            HelmEngine(variant, deps, sources, charts, health, helm, settings.helm_workers)
            for variant in flavours
        ),
    ]
    return dict(zip(ADAPTERS, engines, strict=True))
