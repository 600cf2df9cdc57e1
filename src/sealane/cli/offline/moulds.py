"""A FleetRelease's template, ready to be filled in with no hub at hand."""

from types import SimpleNamespace
from typing import Any

from sealane.api.fleet_release import Template
from sealane.fleet.releases.children import ChildTemplate
from sealane.kinds.manifests.adapter import MANIFEST_SET


def mould_of(release: str, template: Template) -> ChildTemplate:
    return ChildTemplate(release, template, _drafting_freezer(template.kind))


def _drafting_freezer(kind: str) -> Any:
    """Drafting reads no source, chart or cluster, so it gets none. Engines are slow to import."""
    from sealane.kinds.cloudformation.pinner import CloudFormationPinner
    from sealane.kinds.helm.ingress.variant import IngressNginx
    from sealane.kinds.helm.pinner import HelmPinner
    from sealane.kinds.helm.variants import PlainRelease
    from sealane.kinds.manifests.pinner import ManifestPinner
    from sealane.kinds.pulumi.pinner import StackPinner

    unused: Any = SimpleNamespace(env={})
    if kind == "Stack":
        return StackPinner(unused, unused)
    if kind == "CloudFormationStack":
        return CloudFormationPinner(unused, "")
    if kind == MANIFEST_SET.kind:
        return ManifestPinner(unused, unused)
    flavour = PlainRelease() if kind == "ChartRelease" else IngressNginx(unused)
    return HelmPinner(flavour, unused, unused, unused, unused)
