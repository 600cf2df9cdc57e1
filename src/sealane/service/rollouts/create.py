"""The Rollouts that a person starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.service.rollouts.errors import Refused, refuse_suspended
from sealane.service.rollouts.objects import ROLLOUTS, SEQUENCES, name_of, ref_of
from sealane.service.rollouts.select import Scope


@dataclass(frozen=True)
class Start:
    revision: str = ""
    clusters: list[str] = field(default_factory=list)
    supersede: bool = False
    skip_soak: bool = False
    ignore_maintenance: bool = False
    reason: str = ""
    control_plane: str = ""
    nodes: str = ""

    @property
    def version(self) -> str:
        """Empty unless it is an upgrade."""
        return self.control_plane or self.nodes


def only_release(scope: Scope) -> Json:
    names = [str(key_of(each)) for each in scope.releases]
    if not names:
        cure = "; to upgrade Kubernetes, give its sequence and --control-plane or --nodes"
        raise Refused(f"{scope} has no FleetRelease{cure}")
    if len(names) > 1 or scope.kind == ROLLOUTS.kind:
        raise Refused(f"a new rollout is of one FleetRelease, not of {scope}; name one of", names)
    return scope.releases[0]


def new_rollout(scope: Scope, release: Json, start: Start) -> Json:
    """What to create. The operator numbers it, and freezes what it deploys."""
    name = name_of(release)
    refuse_suspended(release)
    check_clusters(sequence_of(scope, release), start.clusters)
    spec = {"releaseRef": {"name": name}, "revision": start.revision}
    return _draft(scope, {"generateName": f"{name}-", "labels": {RELEASE_LABEL: name}}, spec, start)


def new_upgrade(scope: Scope, start: Start) -> Json:
    """What to create. The operator checks the version against the clusters, and numbers it."""
    if scope.kind != SEQUENCES.kind or scope.target is None:
        names = (str(key_of(each)) for each in scope.sequences)
        raise Refused(f"an upgrade is of a RolloutSequence, not of {scope}; name one of", names)
    name = name_of(scope.target)
    check_clusters(scope.target, start.clusters)
    upgrade = {
        "type": "TYPE_NODE_POOL" if start.nodes else "TYPE_CONTROL_PLANE",
        "desiredVersion": start.version,
    }
    metadata = {"generateName": f"{name[:40]}-{'nodes' if start.nodes else 'control-plane'}-"}
    return _draft(
        scope, metadata, {"sequenceRef": {"name": name}, "versionUpgrade": upgrade}, start
    )


def _draft(scope: Scope, metadata: Json, change: Json, start: Start) -> Json:
    spec = change | {
        "clusters": list(dict.fromkeys(start.clusters)),
        "supersede": start.supersede,
        "skipSoak": start.skip_soak,
        "ignoreMaintenance": start.ignore_maintenance,
        "reason": start.reason,
    }
    return {
        "apiVersion": ROLLOUTS.api_version,
        "kind": ROLLOUTS.kind,
        "metadata": metadata | {"namespace": scope.namespace},
        "spec": {key: value for key, value in spec.items() if value},
    }


def sequence_of(scope: Scope, obj: Json) -> Json:
    wanted = ref_of(obj, "sequenceRef")
    sequence = next((each for each in scope.sequences if name_of(each) == wanted), None)
    if sequence is None:
        raise Refused(f"{key_of(obj)}: spec.sequenceRef: there is no RolloutSequence {wanted}")
    return sequence


def check_clusters(sequence: Json, clusters: Sequence[str]) -> None:
    status = sequence.get("status") or {}
    members = {name for stage in status.get("stages", []) for name in stage.get("clusters", [])}
    for name in clusters:
        if name in status.get("ignoredClusters", []):
            raise Refused(f"{key_of(sequence)} ignores cluster {name}")
        if name not in members:
            cure = suggest(name, members) if status else "; it has no status yet"
            raise Refused(f"no stage of {key_of(sequence)} has a cluster {name!r}{cure}")
