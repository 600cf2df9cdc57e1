"""Makes each engine from the operator's settings. A new engine is added here."""

from typing import Any

from sealane.base.aws import AwsSessions
from sealane.delivery.engine import Engine
from sealane.delivery.lifecycle import Shared
from sealane.engines.cloudformation.engine import CloudFormationEngine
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
    pulumi = PulumiSettings(
        cache_dir=settings.cache_dir.absolute() / "pulumi",
        state_dir=settings.state_dir,
        workers=settings.stack_workers,
        env=settings.env,
        cross_namespace_secrets=settings.cross_namespace_secrets,
        namespace=shared.hub.client.connection.namespace if settings.in_pod else "",
    )
    aws = AwsSessions(settings.env)
    health = HealthWatches(shared.hub)
    renderer = Renderer(toolbox, sources.cache, settings.env)
    return [
        StackEngine(shared, sources, toolbox, pulumi),
        CloudFormationEngine(sources, aws, settings.cloudformation),
        ManifestEngine(shared, sources, health, renderer, settings.manifest_workers),
    ]
