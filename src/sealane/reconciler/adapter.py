"""KindAdapter: all that the rest of Sealane may know about one kind of deployable.

Each kind has one, in `adapter.py` beside its engine, and `sealane.registry` lists them. Every
command imports the adapters, so an adapter imports its model and engine only on first use.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from sealane.api.kinds import CLUSTER, GIT_SOURCE, Kind
from sealane.api.model import FINALIZER, Json

if TYPE_CHECKING:
    from sealane.reconciler.engine import AnyEngine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.offline import OfflineRenderer
    from sealane.reconciler.pinner import SpecInspector
    from sealane.reconciler.scaffold import Scaffold


class Flag(NamedTuple):
    """A flag of `sealane operator` that belongs to one kind."""

    name: str
    help: str
    default: Any = None
    """A boolean makes the flag a switch, and a tuple makes it repeatable."""
    variable: str | None = None
    """The environment variable that also sets it."""
    minimum: int | None = None
    """If set, the value is an integer of at least this."""
    choices: tuple[str, ...] = ()
    parse: Callable[[str], Any] | None = None
    """Converts the text, and raises ValueError with the fix if the text is invalid."""
    metavar: str | None = None

    @property
    def key(self) -> str:
        """Its name in `Settings.kind_flags`."""
        return self.name.removeprefix("--").replace("-", "_")


class Rule(NamedTuple):
    """An RBAC rule that the operator needs in the namespaces that it watches."""

    group: str
    resources: tuple[str, ...]
    verbs: tuple[str, ...]


class Upstream(NamedTuple):
    """A controller that the kind replaces. Holding its Lease keeps the two from acting together."""

    name: str
    """As `sealane install --take-over` takes it. In camel case, it is a key of `takeOver`."""
    lease: str
    help: str
    """Says which namespaces the `takeOver` value lists."""
    per_namespace: bool = False
    """Whether it keeps a Lease in each namespace that it watches, and not in its own."""


class KindAdapter(ABC):
    kind: Kind
    """Its names, its model, and the fields that refer to other objects."""
    needs_cluster = False
    """Whether it deploys to a Kubernetes cluster, and so has `clusterRef`."""
    deletion_field = "deletionPolicy"
    """The field of the spec that says whether deleting the object destroys what it deployed."""
    finalizer = FINALIZER
    flags: tuple[Flag, ...] = ()
    rules: tuple[Rule, ...] = ()
    """The rights that it needs beyond those of every deployable."""
    upstreams: tuple[Upstream, ...] = ()
    tools: tuple[str, ...] = ()
    """The programs that its engine runs, by their names in the Toolbox."""
    url_field = ""
    """The field that names a git repository directly, in place of `sourceRef`, if it has one."""
    pin_fields: tuple[str, ...] = ()
    """The fields, beside `pinnedRevision`, that hold that repository at one revision."""
    source_credential_fields: tuple[str, ...] = ()
    """The fields that hold the credentials for that repository."""

    @property
    def controller_name(self) -> str:
        """The value of the `controller` label in metrics."""
        return self.kind.kind.lower()

    @property
    def needs(self) -> tuple[Kind, ...]:
        """The other kinds that `--kinds` enables with this one."""
        return (GIT_SOURCE, CLUSTER) if self.needs_cluster else (GIT_SOURCE,)

    def destroys_on_delete(self, spec: Json) -> bool:
        if self.deletion_field == "deletionPolicy":
            return bool(spec.get("deletionPolicy", "DELETE") == "DELETE")
        return bool(spec.get(self.deletion_field))

    def inline_source(self, spec: Json) -> str:
        """Return the URL of the repository that the spec names directly, or an empty string."""
        return url if isinstance(url := spec.get(self.url_field), str) else ""

    def variable_sources(self, spec: Json) -> list[tuple[str, str, str]]:
        """Return each object whose every key becomes a variable of the tool, after a prefix.

        An entry is the object's kind, its name and that prefix.
        """
        return []

    def job_warning(self, obj: Json) -> str:
        """Say what the object takes from the operator's pod, which `--runner=job` denies it."""
        return ""

    @abstractmethod
    def make_engine(self, deps: "EngineDeps") -> "AnyEngine":
        """Import and build the engine."""

    @abstractmethod
    def inspector(self) -> "SpecInspector[Any]":
        """Return the rules for a FleetRelease's template of this kind. They need no operator."""

    def scaffold(self) -> "Scaffold | None":
        """Return what `sealane init` needs to detect this kind and write a starter."""
        return None

    def offline_renderer(self) -> "OfflineRenderer | None":
        """Return what `render` and `validate` use to build this kind's objects with no cluster."""
        return None
