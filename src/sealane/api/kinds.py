"""The table of our kinds."""

import difflib
import importlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from sealane.api.model import Json, Manifest, Problem


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    wide: bool = False


@dataclass(frozen=True)
class Kind:
    model_path: str
    """`module.Class` in this package. A command that only shows objects imports no model."""
    group: str
    versions: tuple[str, ...]
    """The first is the one that is stored."""
    plural: str
    columns: tuple[Column, ...]
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ("sealane",)
    deployable: bool = False

    @cached_property
    def kind(self) -> str:
        return self.model_path.rpartition(".")[2]

    @cached_property
    def model(self) -> type[Manifest]:
        module = importlib.import_module(f"sealane.{self.model_path.rpartition('.')[0]}")
        model: type[Manifest] = getattr(module, self.kind)
        return model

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
        """Everything that is wrong with a manifest of this kind. No value is quoted."""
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


_READY = Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
_MESSAGE = Column("Status", '.status.conditions[?(@.type=="Ready")].message')
_AGE = Column("Age", ".metadata.creationTimestamp", "date")
_DRIFTED = Column("Drifted", '.status.conditions[?(@.type=="Drifted")].status')
_SUSPENDED = Column("Suspended", ".spec.suspend", "boolean", wide=True)
_SOURCE = Column("Source", ".spec.sourceRef.name", wide=True)
_REVISION = Column("Revision", ".status.lastAppliedRevision", wide=True)
_PLAN = (
    Column("Plan", ".status.plan.id", wide=True),
    Column("Changes", ".status.plan.summary", wide=True),
)

GIT_SOURCE = Kind(
    "api.git_source.GitSource",
    "sealane.dev",
    ("v1",),
    "gitsources",
    (
        _READY,
        Column("Revision", ".status.artifact.revision", wide=True),
        _MESSAGE,
        _AGE,
        Column("Changed", ".status.artifact.lastUpdateTime", "date", wide=True),
        _SUSPENDED,
    ),
    short_names=("gitsrc",),
)
PROGRAM = Kind(
    "api.program.Program", "pulumi.com", ("v1",), "programs", (_AGE,), (), ("sealane", "pulumi")
)
STACK = Kind(
    "kinds.pulumi.model.Stack",
    "pulumi.com",
    ("v1", "v1alpha1"),
    "stacks",
    (
        _AGE,
        Column("State", ".status.lastUpdate.state"),
        _READY,
        _DRIFTED,
        _MESSAGE,
        Column("Stack", ".spec.stack", wide=True),
        Column("Last Commit", ".status.lastUpdate.lastAttemptedCommit", wide=True),
        Column("Permalink", ".status.lastUpdate.permalink", wide=True),
        *_PLAN,
        _SUSPENDED,
    ),
    categories=("sealane", "pulumi"),
    deployable=True,
)

CLOUDFORMATION_STACK = Kind(
    "kinds.cloudformation.model.CloudFormationStack",
    "cloudformation.contrib.fluxcd.io",
    ("v1alpha1",),
    "cloudformationstacks",
    (
        _READY,
        _DRIFTED,
        _MESSAGE,
        _AGE,
        Column("Stack", ".status.stackName", wide=True),
        Column("Region", ".status.target.region", wide=True),
        _SOURCE,
        _REVISION,
        *_PLAN,
        _SUSPENDED,
    ),
    short_names=("cfnstack",),
    deployable=True,
)

CLUSTER = Kind(
    "api.cluster.Cluster",
    "sealane.dev",
    ("v1",),
    "clusters",
    (
        _READY,
        Column("Fleet", ".spec.fleet"),
        Column("Version", ".status.controlPlaneVersion"),
        _MESSAGE,
        _AGE,
        Column("Last Contact", ".status.lastContactTime", "date", wide=True),
        Column("Nodes", ".status.nodeVersions", wide=True),
    ),
)
_ON_A_CLUSTER = (
    _READY,
    Column("Cluster", ".spec.clusterRef.name"),
    _DRIFTED,
    _MESSAGE,
    _AGE,
    _SOURCE,
    _REVISION,
    *_PLAN,
    _SUSPENDED,
)
MANIFEST_SET = Kind(
    "kinds.manifests.model.ManifestSet",
    "sealane.dev",
    ("v1",),
    "manifestsets",
    _ON_A_CLUSTER,
    ("mset",),
    deployable=True,
)

_A_RELEASE = (_READY, Column("Version", ".status.version"), *_ON_A_CLUSTER[1:])
CHART_RELEASE = Kind(
    "kinds.helm.model.ChartRelease",
    "sealane.dev",
    ("v1",),
    "chartreleases",
    _A_RELEASE,
    ("chart",),
    deployable=True,
)
INGRESS_CONTROLLER = Kind(
    "kinds.helm.ingress.model.IngressController",
    "sealane.dev",
    ("v1",),
    "ingresscontrollers",
    (
        _READY,
        Column("Class", ".status.ingressClass"),
        Column("Address", ".status.address"),
        *_A_RELEASE[1:],
    ),
    deployable=True,
)

ROLLOUT_SEQUENCE = Kind(
    "api.rollout_sequence.RolloutSequence",
    "sealane.dev",
    ("v1",),
    "rolloutsequences",
    (
        _READY,
        Column("State", ".status.operationalState.state"),
        _MESSAGE,
        _AGE,
        Column("On Failure", ".spec.onFailure", wide=True),
        Column("Control Planes", ".status.targetControlPlaneVersion", wide=True),
        Column("Nodes", ".status.targetNodeVersion", wide=True),
    ),
    short_names=("seq",),
)
FLEET_RELEASE = Kind(
    "api.fleet_release.FleetRelease",
    "sealane.dev",
    ("v1",),
    "fleetreleases",
    (
        _READY,
        Column("Clusters", ".status.clusters", "integer"),
        Column("Updated", ".status.updatedClusters", "integer"),
        Column("Healthy", ".status.readyClusters", "integer"),
        Column("Rollout", ".status.latestRollout"),
        _MESSAGE,
        _AGE,
        Column("Sequence", ".spec.sequenceRef.name", wide=True),
        Column("Kind", ".spec.template.kind", wide=True),
        _REVISION,
        _SUSPENDED,
    ),
    short_names=("frel",),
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
        _AGE,
        Column("Revision", ".spec.frozen.revision", wide=True),
        Column("Release", ".spec.releaseRef.name", wide=True),
        Column("Upgrade", ".spec.versionUpgrade.desiredVersion", wide=True),
        Column("Trigger", ".spec.trigger", wide=True),
    ),
)

KINDS = (
    GIT_SOURCE,
    PROGRAM,
    CLUSTER,
    STACK,
    CLOUDFORMATION_STACK,
    MANIFEST_SET,
    CHART_RELEASE,
    INGRESS_CONTROLLER,
    ROLLOUT_SEQUENCE,
    FLEET_RELEASE,
    ROLLOUT,
)
DEPLOYABLES = {kind.kind: kind for kind in KINDS if kind.deployable}


def find_kind(name: str) -> Kind | None:
    """By any name that kubectl would take for it."""
    wanted = name.lower()
    for kind in KINDS:
        names = (kind.kind.lower(), kind.plural, *kind.short_names)
        if wanted in names or wanted.removesuffix(f".{kind.group}") in names:
            return kind
    return None
