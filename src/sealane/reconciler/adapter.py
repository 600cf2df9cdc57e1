"""KindAdapter: all that the rest of Sealane may know about one kind of deployable.

Each kind has one, in `adapter.py` beside its engine, and `sealane.registry` lists them. Every
command imports the adapters, so an adapter imports its model and engine only on first use.
"""

import importlib
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from sealane.api.kinds import CLUSTER, GIT_SOURCE, Kind
from sealane.api.model import Json

if TYPE_CHECKING:
    from sealane.reconciler.engine import Engine
    from sealane.reconciler.engine_deps import EngineDeps
    from sealane.reconciler.pinner import Pinner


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
    finalizer = "sealane.dev/finalizer"
    flags: tuple[Flag, ...] = ()
    rules: tuple[Rule, ...] = ()
    """The rights that it needs beyond those of every deployable."""
    upstreams: tuple[Upstream, ...] = ()
    tools: tuple[str, ...] = ()
    """The programs that its engine runs, by their names in the Toolbox."""
    follows_repository = False
    """Whether a spec can name a git repository directly. If so, it overrides `followed_url`."""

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

    def followed_url(self, spec: Json) -> str | None:
        """Return the URL of the repository in which a push changes what this spec deploys."""
        return None

    @abstractmethod
    def make_engine(self, deps: "EngineDeps") -> "Engine[Any, Any, Any]":
        """Import and build the engine."""

    @abstractmethod
    def template_rules(self) -> "Pinner[Any]":
        """Return the rules for a FleetRelease's template of this kind. They need no operator."""

    def scaffold(self) -> Any:
        """Return `SCAFFOLD` from the kind's scaffold.py, if it has one, for `sealane init`."""
        return self._load("scaffold")

    def offline(self) -> Any:
        """Return `OFFLINE` from the kind's offline.py, if it has one, to validate and render."""
        return self._load("offline")

    def _load(self, name: str) -> Any:
        module = f"{type(self).__module__.rpartition('.')[0]}.{name}"
        if not importlib.util.find_spec(module):
            return None
        return getattr(importlib.import_module(module), name.upper())
