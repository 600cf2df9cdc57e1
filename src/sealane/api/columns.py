"""The columns that `kubectl get` prints, where several kinds share them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    wide: bool = False


READY = Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
MESSAGE = Column("Status", '.status.conditions[?(@.type=="Ready")].message')
AGE = Column("Age", ".metadata.creationTimestamp", "date")
DRIFTED = Column("Drifted", '.status.conditions[?(@.type=="Drifted")].status')
SUSPENDED = Column("Suspended", ".spec.suspend", "boolean", wide=True)
SOURCE = Column("Source", ".spec.sourceRef.name", wide=True)
REVISION = Column("Revision", ".status.lastAppliedRevision", wide=True)
PLAN = (
    Column("Plan", ".status.plan.id", wide=True),
    Column("Changes", ".status.plan.summary", wide=True),
)
_CLUSTER = Column("Cluster", ".spec.clusterRef.name")
TARGETED = (_CLUSTER, DRIFTED, MESSAGE, AGE, SOURCE, REVISION, *PLAN, SUSPENDED)
