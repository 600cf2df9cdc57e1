"""Renders one cluster's child from a release's template and frozen inputs. No I/O."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from pydantic import ValidationError

from sealane.api.deployable import DeployableSpec
from sealane.api.fleet_release import (
    CLUSTER_ANNOTATION,
    ORIGINALS_ANNOTATION,
    RELEASE_LABEL,
    Template,
    child_name,
)
from sealane.api.kinds import problems
from sealane.api.model import Json
from sealane.api.rollout import ClusterValues, Frozen
from sealane.base.errors import FieldError, TerminalError
from sealane.fleet.index import RolloutView
from sealane.fleet.releases.templating import CompiledTemplate, Variables, layered
from sealane.reconciler.pinner import DataUse, SpecInspector
from sealane.registry import ADAPTERS, DEPLOYABLES
from sealane.runtime.context import parse_spec

_SPEC = "spec.template.spec"
_NOT_IN_A_TEMPLATE = {
    "clusterRef": "each child gets its own cluster's; remove it",
    "suspend": "set spec.suspend on the FleetRelease, or on one child",
}


def digest(value: Any, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def parse_child(obj: Json) -> DeployableSpec:
    spec: DeployableSpec = parse_spec(DEPLOYABLES[obj["kind"]].spec_model, obj)
    return spec


@dataclass(frozen=True)
class RenderedChild:
    """A child as the template describes it, before it is pinned to frozen inputs."""

    metadata: Json
    body: Json
    spec: DeployableSpec
    uses: list[DataUse]
    pin_key: str
    """Its key in the Rollout's `pins`."""
    target: str

    @cached_property
    def digest(self) -> str:
        return digest([self.metadata, self.body])


class CopyTables(Protocol):
    @property
    def config_maps(self) -> Mapping[str, str]: ...

    @property
    def secrets(self) -> Mapping[str, str]: ...


def name_read(use: DataUse, tables: CopyTables) -> str:
    """Return the name of the object that a child reads: a copy's, or a live Secret's own."""
    if use.kind == "Secret":
        return tables.secrets.get(use.name, use.name)
    return tables.config_maps[use.name]


class ChildTemplate:
    """Renders the children of one template."""

    def __init__(self, release: str, template: Template, inspector: SpecInspector[Any]) -> None:
        self.release, self.template, self.inspector = release, template, inspector
        for name, hint in _NOT_IN_A_TEMPLATE.items():
            if template.spec.get(name):
                raise FieldError(f"{_SPEC}.{name}", hint)
        for name in (*inspector.source_fields, "pinnedRevision"):
            if not CompiledTemplate(template.spec.get(name), f"{_SPEC}.{name}").is_constant:
                why = "cannot differ between clusters, since a rollout has one revision"
                hint = "use one source, or several FleetReleases"
                raise FieldError(f"{_SPEC}.{name}", f"{why}; {hint}")
        parts = {"metadata": template.metadata.dump(), "spec": template.spec}
        self.compiled = CompiledTemplate(parts, "spec.template")
        self._adapter = ADAPTERS[template.kind]
        self._model = self._adapter.kind.spec_model

    def render_all(self, cluster: str, frozen: Frozen, own: ClusterValues) -> list[RenderedChild]:
        """Return the cluster's child. An add-on has one for each Kubernetes minor."""
        children = []
        for minor in frozen.minor_values:
            try:
                children.append(self.render(cluster, frozen, own, minor))
            except TerminalError as error:
                why = f"with its values for Kubernetes {minor}: {error.message}"
                raise TerminalError(why, reason=error.reason) from None
        return children or [self.render(cluster, frozen, own)]

    def render(
        self, cluster: str, frozen: Frozen, own: ClusterValues, minor: str = ""
    ) -> RenderedChild:
        """Raises TerminalError if this cluster's values make no valid child."""
        name = child_name(self.release, cluster)
        if len(name) > 253:
            raise TerminalError("its child's name would be over 253 characters; shorten a name")
        by_stage, by_minor = frozen.stage_values.get(own.stage), frozen.minor_values.get(minor)
        values = layered(frozen.values, by_stage or {}, by_minor or {}, own.values)
        filled = self.compiled.fill(Variables(cluster, own.labels, values))
        body = layered(self.inspector.defaults(self.release), filled["spec"])
        if self._adapter.needs_cluster:
            body["clusterRef"] = {"name": cluster}
        try:
            spec = self._model.model_validate(body)
            metadata = type(self.template.metadata).model_validate(filled["metadata"]).dump()
        except ValidationError as error:
            field = _SPEC if error.title == self._model.__name__ else "spec.template.metadata"
            raise TerminalError("; ".join(map(str, problems(self._model, error, field)))) from None
        # `<cluster>-versions` is not frozen, since an upgrade already changes it stage by stage.
        versions = ("ConfigMap", f"{cluster}-versions")
        uses = [use for use in self.inspector.uses(spec) if (use.kind, use.name) != versions]
        pin, target = digest(self.inspector.reads(spec)), self.inspector.target(spec, name)
        return RenderedChild(metadata, body, spec, uses, pin, target)

    def manifest(
        self, rollout: RolloutView, cluster: str, kinds: Mapping[str, str], minor: str = ""
    ) -> tuple[Json, str]:
        """Return the pinned child and its target. `kinds` has each release's kind of child."""
        frozen = rollout.frozen
        child = self.render(cluster, frozen, rollout.clusters[cluster], minor)
        body = copy.deepcopy(layered(child.body, rollout.pins[child.pin_key].fields))
        namespace, originals = rollout.obj["metadata"]["namespace"], set()
        for use in child.uses:
            name = name_read(use, rollout) if use.is_in(namespace) else use.name
            if name != use.name:
                holder: Any = body
                for step in use.path[:-1]:
                    holder = holder[step]
                holder[use.path[-1]] = name
                originals.add(f"{use.kind}/{use.name}")
        if frozen.revision:
            body["pinnedRevision"] = frozen.revision
        for other in filter(kinds.__contains__, frozen.requires):
            need = {"kind": kinds[other], "name": child_name(other, cluster)}
            body["dependsOn"] = [*body.get("dependsOn", ()), need]
        kind = self._adapter.kind
        metadata = {
            "name": child_name(self.release, cluster),
            "namespace": namespace,
            "labels": child.metadata.get("labels", {}) | {RELEASE_LABEL: self.release},
            "annotations": child.metadata.get("annotations", {}) | {CLUSTER_ANNOTATION: cluster},
        }
        if originals:
            metadata["annotations"][ORIGINALS_ANNOTATION] = ",".join(sorted(originals))
        head = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}
        return head | {"spec": body}, child.target
