"""A FleetRelease's template, ready to be filled in with no hub at hand."""

from types import SimpleNamespace
from typing import Any

from sealane.api.fleet_release import Template
from sealane.api.kinds import MANIFEST_SET
from sealane.fleet.releases.children import Mould


def mould_of(release: str, template: Template) -> Mould:
    return Mould(release, template, _drafting_freezer(template.kind))


def _drafting_freezer(kind: str) -> Any:
    """Drafting reads no source, chart or cluster, so it gets none. Engines are slow to import."""
    from sealane.kinds.cloudformation.pinner import CloudFormationFreezer
    from sealane.kinds.helm.ingress.variant import IngressNginx
    from sealane.kinds.helm.pinner import HelmFreezer
    from sealane.kinds.helm.variants import PlainRelease
    from sealane.kinds.manifests.pinner import ManifestFreezer
    from sealane.kinds.pulumi.pinner import StackFreezer

    unused: Any = SimpleNamespace(env={})
    if kind == "Stack":
        return StackFreezer(unused, unused)
    if kind == "CloudFormationStack":
        return CloudFormationFreezer(unused, "")
    if kind == MANIFEST_SET.kind:
        return ManifestFreezer(unused, unused)
    flavour = PlainRelease() if kind == "ChartRelease" else IngressNginx(unused)
    return HelmFreezer(flavour, unused, unused, unused, unused)
