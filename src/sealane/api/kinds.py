"""What describes a kind, and the kinds that are not deployables. `sealane.registry` lists all."""

import difflib
import importlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from sealane.api.columns import AGE, MESSAGE, READY, REVISION, SUSPENDED, Column
from sealane.api.model import Json, Manifest, Problem
from sealane.api.references import Reference, ReferenceField, Role
from sealane.base.key import Key


@dataclass(frozen=True)
class Kind:
    model_path: str
    """`module.Class` under `sealane`. It is imported on first use, to keep commands quick."""
    group: str
    versions: tuple[str, ...]
    """The first is the storage version."""
    plural: str
    columns: tuple[Column, ...]
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ("sealane",)
    deployable: bool = False
    reference_fields: tuple[ReferenceField, ...] = ()

    @cached_property
    def kind(self) -> str:
        return self.model_path.rpartition(".")[2]

    @cached_property
    def model(self) -> type[Manifest]:
        module = importlib.import_module(f"sealane.{self.model_path.rpartition('.')[0]}")
        model: type[Manifest] = getattr(module, self.kind)
        return model

    @cached_property
    def spec_model(self) -> Any:
        return self._model_of("spec")

    @cached_property
    def status_model(self) -> Any:
        return self._model_of("status")

    def _model_of(self, field: str) -> Any:
        annotation = self.model.model_fields[field].annotation
        return next(iter(get_args(annotation)), annotation)

    def references(self, spec: Any, owner: Key) -> list[Reference]:
        return [each for field in self.reference_fields for each in field.find(spec, owner)]

    @property
    def version(self) -> str:
        return self.versions[0]

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}"

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    def validate(self, body: Json) -> list[Problem]:
        """Return all that is wrong with a manifest. No value is quoted, since it may be secret."""
        try:
            self.model.model_validate({key: v for key, v in body.items() if key != "status"})
        except ValidationError as error:
            return problems(self.model, error)
        return []


def problems(model: type[BaseModel], error: ValidationError, *root: str) -> list[Problem]:
    found = []
    for each in error.errors(include_url=False, include_input=False):
        path, message = each["loc"], each["msg"].removeprefix("Value error, ")
        match each["type"]:
            case "extra_forbidden":
                near = difflib.get_close_matches(str(path[-1]), _fields_at(model, path[:-1]), n=1)
                message = "unknown field; " + (f"did you mean {near[0]}?" if near else "remove it")
            case "missing":
                message = "is required"
            case "string_type":
                message = "must be a string; put it in quotes"
            case "model_type" | "dict_type":
                message = "must be a mapping"
            case _:
                message = message.replace("Input should be", "must be").replace("a valid", "a")
                message = message.replace("a integer", "an integer")
        found.append(Problem((*root, *path), message))
    return found


def _fields_at(annotation: Any, path: tuple[str | int, ...]) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {str(f.alias): f.annotation for f in annotation.model_fields.values()}
        return _fields_at(fields.get(str(path[0])), path[1:]) if path else list(fields)
    in_container = getattr(annotation, "__origin__", None) in (list, dict)
    rest = path[1:] if in_container else path
    return [name for inner in get_args(annotation) for name in _fields_at(inner, rest)]


GIT_SOURCE = Kind(
    "api.git_source.GitSource",
    "sealane.dev",
    ("v1",),
    "gitsources",
    (
        READY,
        Column("Revision", ".status.artifact.revision", wide=True),
        MESSAGE,
        AGE,
        Column("Changed", ".status.artifact.lastUpdateTime", "date", wide=True),
        SUSPENDED,
    ),
    short_names=("gitsrc",),
    reference_fields=(ReferenceField("secretRef", "Secret"),),
)
PROGRAM = Kind(
    "api.program.Program", "pulumi.com", ("v1",), "programs", (AGE,), (), ("sealane", "pulumi")
)
CLUSTER = Kind(
    "api.cluster.Cluster",
    "sealane.dev",
    ("v1",),
    "clusters",
    (
        READY,
        Column("Fleet", ".spec.fleet"),
        Column("Version", ".status.controlPlaneVersion"),
        MESSAGE,
        AGE,
        Column("Last Contact", ".status.lastContactTime", "date", wide=True),
        Column("Nodes", ".status.nodeVersions", wide=True),
    ),
    reference_fields=(
        ReferenceField("provisionedBy", role=Role.DEPENDENCY),
        ReferenceField("kubeconfigRef", "Secret"),
        ReferenceField("valuesFrom.*", "ConfigMap"),
    ),
)
ROLLOUT_SEQUENCE = Kind(
    "api.rollout_sequence.RolloutSequence",
    "sealane.dev",
    ("v1",),
    "rolloutsequences",
    (
        READY,
        Column("State", ".status.operationalState.state"),
        MESSAGE,
        AGE,
        Column("On Failure", ".spec.onFailure", wide=True),
        Column("Control Planes", ".status.targetControlPlaneVersion", wide=True),
        Column("Nodes", ".status.targetNodeVersion", wide=True),
    ),
    short_names=("seq",),
    reference_fields=(
        ReferenceField("stages.*.checks.*.*.secretRef", "Secret"),
        ReferenceField("availableVersionsFrom", "ConfigMap"),
    ),
)
FLEET_RELEASE = Kind(
    "api.fleet_release.FleetRelease",
    "sealane.dev",
    ("v1",),
    "fleetreleases",
    (
        READY,
        Column("Clusters", ".status.clusters", "integer"),
        Column("Updated", ".status.updatedClusters", "integer"),
        Column("Healthy", ".status.readyClusters", "integer"),
        Column("Rollout", ".status.latestRollout"),
        MESSAGE,
        AGE,
        Column("Sequence", ".spec.sequenceRef.name", wide=True),
        Column("Kind", ".spec.template.kind", wide=True),
        REVISION,
        SUSPENDED,
    ),
    short_names=("frel",),
    reference_fields=(
        ReferenceField("sequenceRef", "RolloutSequence"),
        ReferenceField("dependsOn.*", role=Role.DEPENDENCY),
    ),
)
ROLLOUT = Kind(
    "api.rollout.Rollout",
    "sealane.dev",
    ("v1",),
    "rollouts",
    (
        Column("State", ".status.state"),
        Column("Stage", ".status.currentStage"),
        Column("Waits For", ".status.waitingFor.reason"),
        Column("Status", ".status.message"),
        AGE,
        Column("Revision", ".spec.frozen.revision", wide=True),
        Column("Release", ".spec.releaseRef.name", wide=True),
        Column("Upgrade", ".spec.versionUpgrade.desiredVersion", wide=True),
        Column("Trigger", ".spec.trigger", wide=True),
    ),
    reference_fields=(
        ReferenceField("sequenceRef", "RolloutSequence"),
        ReferenceField("releaseRef", "FleetRelease"),
    ),
)
RUN_LOG = Kind(
    "api.run_logs.RunLog",
    "sealane.dev",
    ("v1",),
    "runlogs",
    (
        Column("Kind", ".metadata.ownerReferences[0].kind"),
        Column("Owner", ".metadata.ownerReferences[0].name"),
        AGE,
    ),
    categories=(),  # Or `kubectl get sealane` would fail for those who may not read logs.
)
