"""KindAdapter: all that the rest of Sealane may know about one kind of deployable.

Each kind has one, in `adapter.py` beside its engine, and `sealane.registry` lists them. Every
command imports the adapters, so an adapter imports its model and engine only on first use.
"""

from sealane.api.kinds import Kind
from sealane.api.model import Json


class KindAdapter:
    kind: Kind
    """Its names, its model, and the fields that refer to other objects."""
    needs_cluster = False
    """Whether it deploys to a Kubernetes cluster, and so has `clusterRef`."""
    deletion_field = "deletionPolicy"
    """The field of the spec that says whether deleting the object destroys what it deployed."""
    finalizer = "sealane.dev/finalizer"

    @property
    def controller_name(self) -> str:
        """The value of the `controller` label in metrics."""
        return self.kind.kind.lower()

    def destroys_on_delete(self, spec: Json) -> bool:
        if self.deletion_field == "deletionPolicy":
            return bool(spec.get("deletionPolicy", "DELETE") == "DELETE")
        return bool(spec.get(self.deletion_field))
