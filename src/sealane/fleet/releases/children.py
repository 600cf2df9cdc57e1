"""From a template and what was frozen with it to one cluster's child. No I/O."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import ValidationError

from sealane.api.deployable import DeployableSpec
from sealane.api.fleet_release import CLUSTER_ANNOTATION, RELEASE_LABEL, Template, child_name
from sealane.api.kinds import problems
from sealane.api.model import Json
from sealane.api.rollout import ClusterValues, Frozen
from sealane.api.targeted import TargetedSpec
from sealane.base.errors import TerminalError
from sealane.fleet.index import RolloutView
from sealane.fleet.releases.templating import CompiledTemplate, Variables, layered
from sealane.reconciler.pinner import ConfigMapUse, SpecInspector
from sealane.registry import DEPLOYABLES

_AT = "spec.template.spec"
_NOT_IN_A_TEMPLATE = {
    "clusterRef": "each child gets its own cluster's; remove it",
    "suspend": "set spec.suspend on the FleetRelease, or on one child",
}


def digest(value: Any, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def spec_model(kind: str) -> type[DeployableSpec]:
    annotation: Any = DEPLOYABLES[kind].model.model_fields["spec"].annotation
    model: type[DeployableSpec] = next(iter(get_args(annotation)), annotation)
    return model


@dataclass(frozen=True)
class RenderedChild:
    """A child as the template describes it, before it is tied to frozen inputs."""

    metadata: Json
    body: Json
    spec: DeployableSpec
    uses: list[ConfigMapUse]
    pin: str
    target: str


class ChildTemplate:
    """Makes the children of one template."""

    def __init__(self, release: str, template: Template, pinner: SpecInspector[Any]) -> None:
        self.release, self.template, self.pinner = release, template, pinner
        for name, hint in _NOT_IN_A_TEMPLATE.items():
            if template.spec.get(name):
                raise TerminalError(f"{_AT}.{name}: {hint}")
        for name in (*pinner.source_fields, "pinnedRevision"):
            if not CompiledTemplate(template.spec.get(name), f"{_AT}.{name}").is_constant:
                raise TerminalError(
                    f"{_AT}.{name}: cannot differ between clusters, since a rollout has one "
                    "revision; use one source, or several FleetReleases"
                )
        parts = {"metadata": template.metadata.dump(), "spec": template.spec}
        self.stencil = CompiledTemplate(parts, "spec.template")
        self.compiled, self.render = self.stencil, self.draft
        self._model = spec_model(template.kind)

    def draft(self, cluster: str, frozen: Frozen, own: ClusterValues) -> RenderedChild:
        """Raises TerminalError if this cluster's values make no valid child."""
        name = child_name(self.release, cluster)
        if len(name) > 253:
            raise TerminalError("its child's name would be over 253 characters; shorten a name")
        values = layered(frozen.values, frozen.stage_values.get(own.stage, {}), own.values)
        filled = self.stencil.fill(Variables(cluster, own.labels, values))
        body = layered(self.pinner.defaults(self.release), filled["spec"])
        if issubclass(self._model, TargetedSpec):
            body["clusterRef"] = {"name": cluster}
        try:
            spec = self._model.model_validate(body)
            metadata = type(self.template.metadata).model_validate(filled["metadata"]).dump()
        except ValidationError as error:
            at = _AT if error.title == self._model.__name__ else "spec.template.metadata"
            raise TerminalError("; ".join(map(str, problems(self._model, error, at)))) from None
        # An upgrade's versions go through the stages by a rollout of their own.
        uses = [use for use in self.pinner.config_maps(spec) if use.name != f"{cluster}-versions"]
        pin, target = digest(self.pinner.reads(spec)), self.pinner.target(spec, name)
        return RenderedChild(metadata, body, spec, uses, pin, target)

    def child(
        self, rollout: RolloutView, cluster: str, kinds: Mapping[str, str]
    ) -> tuple[Json, str]:
        """The manifest, and its target. `kinds` has the kind of each release's children."""
        frozen = rollout.spec.frozen
        assert frozen
        draft = self.draft(cluster, frozen, rollout.clusters[cluster])
        body = copy.deepcopy(layered(draft.body, rollout.pins[draft.pin].fields))
        for use in draft.uses:
            holder: Any = body
            for step in use.path[:-1]:
                holder = holder[step]
            holder[use.path[-1]] = rollout.config_maps[use.name]
        if frozen.revision:
            body["pinnedRevision"] = frozen.revision
        for other in filter(kinds.__contains__, frozen.requires):
            need = {"kind": kinds[other], "name": child_name(other, cluster)}
            body["dependsOn"] = [*body.get("dependsOn", ()), need]
        kind = DEPLOYABLES[self.template.kind]
        metadata = {
            "name": child_name(self.release, cluster),
            "namespace": rollout.obj["metadata"]["namespace"],
            "labels": draft.metadata.get("labels", {}) | {RELEASE_LABEL: self.release},
            "annotations": draft.metadata.get("annotations", {}) | {CLUSTER_ANNOTATION: cluster},
        }
        head = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}
        return head | {"spec": body}, draft.target
