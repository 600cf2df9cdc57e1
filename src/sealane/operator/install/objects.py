"""A whole installation, as objects."""

from dataclasses import dataclass, field

from sealane.api.crds import crd
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.operator.enabled_kinds import chosen_kinds
from sealane.operator.install.common import LABELS, TAKING_OVER
from sealane.operator.install.policy import POLICY
from sealane.operator.install.rbac import OPERATOR, PEOPLE
from sealane.operator.install.template import fill
from sealane.operator.install.values import DEFAULT_NAME, DEFAULT_NAMESPACE, Values
from sealane.operator.install.workload import WORKLOAD

# In the order to apply them: the policy comes before the role that it narrows.
PARTS = {"rights": OPERATOR, "policy": POLICY, "roles": PEOPLE, "operator": WORKLOAD}
SHARDED_TAKE_OVER = (
    "takeOver cannot be combined with shards, since only one shard could hold the Lease;"
    " take over first, then shard"
)
# Deleting a CRD deletes its objects, and some of those destroy what they deployed.
_KEEP = {
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "sealane.dev/prune": "disabled",
}


def kept_crd(kind: Kind) -> Json:
    definition = crd(kind)
    metadata = definition["metadata"]
    notes = metadata.get("annotations", {}) | _KEEP
    return definition | {"metadata": metadata | {"annotations": notes}}


@dataclass(frozen=True)
class Installation:
    values: Values = field(default_factory=Values)
    name: str = DEFAULT_NAME
    namespace: str = DEFAULT_NAMESPACE

    def home(self) -> Json:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": self.namespace, "labels": labels, "annotations": _KEEP}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}

    def crds(self) -> list[Json]:
        return [kept_crd(k) for k in chosen_kinds(self.values.kinds)] if self.values.crds else []

    def removable(self) -> list[Json]:
        """All but the namespace and the CRDs."""
        scope = self._scope()
        if self.values.shards and TAKING_OVER.read(scope):
            raise TerminalError(SHARDED_TAKE_OVER)
        return [obj for template in PARTS.values() for obj in fill(template, scope)]

    def selector(self) -> str:
        """Matches what `removable` gives, whatever the values."""
        return ",".join(f"{key}={v}" for key, v in fill(LABELS, self._scope()).items())

    def _scope(self) -> Json:
        values = self.values.model_dump(by_alias=True)
        return values | {"$name": self.name, "$namespace": self.namespace}
