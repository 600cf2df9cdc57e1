"""Makes each engine from the operator's settings. A new engine is added here."""

from typing import Any

from sealane.delivery.engine import Engine
from sealane.delivery.processes import Processes
from sealane.delivery.shared import Shared
from sealane.engines.cloudformation.engine import CloudFormationEngine
from sealane.engines.helm.charts import Charts
from sealane.engines.helm.engine import HelmEngine
from sealane.engines.helm.flavours import Flavour, PlainRelease
from sealane.engines.helm.ingress import IngressNginx
from sealane.engines.helm.run import Services
from sealane.engines.manifests.engine import ManifestEngine
from sealane.engines.manifests.rendering import Renderer
from sealane.engines.pulumi.engine import StackEngine
from sealane.engines.pulumi.settings import PulumiSettings
from sealane.operator.settings import Settings
from sealane.sources.resolver import Sources
from sealane.targets.health import HealthWatches
from sealane.tools.toolbox import Toolbox


def make_engines(
    shared: Shared, sources: Sources, toolbox: Toolbox, settings: Settings
) -> list[Engine[Any, Any, Any]]:
    hub, env, trusts = shared.hub, settings.env, settings.trust_authors
    pod_namespace = hub.client.connection.namespace if settings.in_pod else ""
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
    health, renderer = HealthWatches(hub), Renderer(toolbox, sources.cache, env)
    charts = Charts(toolbox, sources.cache, hub.clock, env, trust_authors=trusts)
    processes = Processes(hub.client, env, pod_namespace)
    helm = Services(toolbox, sources.cache, processes, env, settings.hub_name, trusts)
    flavours: list[Flavour] = [PlainRelease(), IngressNginx(hub)]
    return [
        StackEngine(shared, sources, toolbox, processes, pulumi),
        CloudFormationEngine(
            sources, shared.targets.aws, settings.cloudformation, settings.cloudformation_workers
        ),
        ManifestEngine(shared, sources, health, renderer, settings.manifest_workers),
        *(
            HelmEngine(flavour, shared, sources, charts, health, helm, settings.helm_workers)
            for flavour in flavours
        ),
    ]
