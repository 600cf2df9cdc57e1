"""The one list of adapters, and the lookups over all kinds that follow from it."""

from collections.abc import Iterable

from sealane.api.kinds import (
    CLUSTER,
    FLEET_RELEASE,
    GIT_SOURCE,
    PROGRAM,
    ROLLOUT,
    ROLLOUT_SEQUENCE,
    RUN_LOG,
    Kind,
)
from sealane.api.model import Json
from sealane.api.references import Reference, Role
from sealane.base.key import Key, key_of
from sealane.kinds.cloudformation.adapter import CloudFormationAdapter
from sealane.kinds.helm.adapter import ChartReleaseAdapter
from sealane.kinds.helm.ingress.adapter import IngressControllerAdapter
from sealane.kinds.manifests.adapter import ManifestSetAdapter
from sealane.kinds.pulumi.adapter import StackAdapter
from sealane.reconciler.adapter import KindAdapter

ADAPTERS: dict[str, KindAdapter] = {
    adapter.kind.kind: adapter
    for adapter in (
        StackAdapter(),
        CloudFormationAdapter(),
        ManifestSetAdapter(),
        ChartReleaseAdapter(),
        IngressControllerAdapter(),
    )
}
DEPLOYABLES = {name: adapter.kind for name, adapter in ADAPTERS.items()}
KINDS = (
    *(GIT_SOURCE, PROGRAM, CLUSTER),
    *DEPLOYABLES.values(),
    *(ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT),
)
"""The kinds that users write, and that the operator caches and reconciles."""
CRD_KINDS = (*KINDS, RUN_LOG)
"""Every kind that has a CRD. RunLogs are large and restricted, so nothing caches them."""
GATED = (*DEPLOYABLES.values(), ROLLOUT)
"""The kinds that can wait for an approval."""
AUDITED = (*DEPLOYABLES, "Rollout", "RolloutSequence")
"""The kinds that keep an audit trail."""
FLAGS = {flag.key: flag for adapter in ADAPTERS.values() for flag in adapter.flags}
UPSTREAMS = {each.name: each for adapter in ADAPTERS.values() for each in adapter.upstreams}
_BY_NAME = {kind.kind: kind for kind in KINDS}
_FLEET = (ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT)
_NEEDS = {name: adapter.needs for name, adapter in ADAPTERS.items()} | {
    kind.kind: (*_FLEET, CLUSTER) for kind in _FLEET
}


def find_kind(name: str) -> Kind | None:
    """Find a kind by any name that kubectl would take for it."""
    wanted = name.lower()
    for kind in KINDS:
        names = (kind.kind.lower(), kind.plural, *kind.short_names)
        if wanted in names or wanted.removesuffix(f".{kind.group}") in names:
            return kind
    return None


def enabled_kinds(names: Iterable[str]) -> list[Kind]:
    """Return the named kinds and those that they need. With no names, return every kind."""
    wanted = {kind.kind for name in names for kind in (_BY_NAME[name], *_NEEDS.get(name, ()))}
    return [kind for kind in KINDS if kind.kind in wanted or not wanted]


def crd_kinds(names: Iterable[str]) -> list[Kind]:
    """Return the kinds whose CRDs the named kinds need."""
    kinds = enabled_kinds(names)
    return [*kinds, RUN_LOG] if any(kind.deployable for kind in kinds) else kinds


def references_of(obj: Json) -> list[Reference]:
    """Return what an object of any of our kinds refers to, with its template's references."""
    kind = _BY_NAME.get(obj["kind"])
    return _in_template(obj) + (kind.references(obj.get("spec"), key_of(obj)) if kind else [])


def source_of(obj: Json) -> Key | None:
    """Return the source object that a deployable or FleetRelease takes its files from."""
    return next((each.key for each in references_of(obj) if each.role is Role.SOURCE), None)


def _in_template(obj: Json) -> list[Reference]:
    template = obj["kind"] == FLEET_RELEASE.kind and (obj.get("spec") or {}).get("template")
    if not (isinstance(template, dict) and (kind := DEPLOYABLES.get(str(template.get("kind"))))):
        return []
    found = kind.references(template.get("spec"), key_of(obj)._replace(kind=kind.kind))
    return [Reference(each.key, each.role, ("template", "spec", *each.path)) for each in found]
