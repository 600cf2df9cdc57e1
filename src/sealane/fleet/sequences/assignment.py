"""Assigns each Cluster to a stage of a sequence, and warns of likely mistakes."""

import copy
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sealane.api.cluster import ClusterSpec
from sealane.api.model import Json
from sealane.api.rollout_sequence import ClusterSelector, RolloutSequenceSpec
from sealane.api.view import View, is_deleting
from sealane.base.errors import TerminalError
from sealane.base.text import some
from sealane.fleet.maintenance.calendar import Calendar, Period, calendar_of, with_freezes
from sealane.fleet.maintenance.freeze import freezes_of
from sealane.fleet.planner.model import Connectivity, Member
from sealane.fleet.planner.progress import seconds
from sealane.kube.cel import ClusterMatcher, compile_selector
from sealane.runtime.context import parse_spec


class ClusterView:
    """One version of a Cluster, with cached results of what is derived from it."""

    def __init__(self, obj: Json) -> None:
        metadata = obj["metadata"]
        self.obj, self.name, self.deleting = obj, str(metadata["name"]), is_deleting(obj)
        self.labels: dict[str, str] = metadata.get("labels") or {}
        self.fleet = (obj.get("spec") or {}).get("fleet") or metadata.get("namespace", "")
        self.spec, self.problem = ClusterSpec(), ""
        try:
            self.spec = parse_spec(ClusterSpec, obj)
            self.calendar = calendar_of(self.spec.maintenance)
        except TerminalError as error:
            self.calendar, self.problem = Calendar(error=error.message), error.message
        self.connectivity = _connectivity(obj)
        self._matches: dict[ClusterMatcher, bool] = {}
        self._members: dict[int, Member] = {}
        self._frozen: tuple[tuple[Period, ...], ClusterView] | None = None

    def under(self, freezes: tuple[Period, ...]) -> "ClusterView":
        """Return this cluster with its sequence's freezes in its calendar."""
        if not freezes:
            return self
        if self._frozen is None or self._frozen[0] != freezes:
            view = copy.copy(self)
            view.calendar = with_freezes(self.calendar, freezes)
            view._members, view._frozen = {}, None
            self._frozen = freezes, view
        return self._frozen[1]

    def matches(self, matcher: ClusterMatcher) -> bool:
        if (known := self._matches.get(matcher)) is None:
            known = self._matches[matcher] = matcher.matches(self.labels)
        return known

    def member(self, stage: int) -> Member:
        if stage not in self._members:
            error, since = "", 0.0
            if self.connectivity is not Connectivity.UP:
                view = View(self.obj)
                error, ready = view.message, view.condition("Ready")
                since = seconds(ready["lastTransitionTime"]) if ready else 0
            self._members[stage] = Member(
                self.name, stage, self.connectivity, self.calendar, error, since
            )
        return self._members[stage]


def _connectivity(obj: Json) -> Connectivity:
    status = obj.get("status") or {}
    if View(obj).true_condition("Ready"):
        return Connectivity.UP
    if not status.get("conditions"):
        return Connectivity.UNKNOWN
    return Connectivity.DOWN if status.get("identity") else Connectivity.PROVISIONING


Placed = tuple[ClusterView, int]


@dataclass
class Assignment:
    spec: RolloutSequenceSpec
    placed: list[Placed] = field(default_factory=list)
    """The clusters in order of name, each with the index of its stage."""
    ignored: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    freezes: tuple[Period, ...] = ()

    def narrowed(self, selector: ClusterSelector | None) -> list[Placed]:
        matcher = _compile(selector, "spec.clusterSelector")
        return [each for each in self.placed if matcher is None or each[0].matches(matcher)]

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Yield the reason and message of each warning."""
        stages, used = self.spec.stages, {stage for _, stage in self.placed}
        if not self.placed:
            hint = "set spec.fleet on the Clusters, or correct fleetProjects"
            yield "NO_CLUSTERS_IN_SEQUENCE", f"no Cluster belongs to it; {hint}"
        if empty := [name for n, name in enumerate(self.spec.stage_names) if n not in used]:
            yield "EMPTY_STAGE_WARNING", f"no Cluster belongs to stage {some(empty)}"
        catch_all = {f for s in stages if not s.cluster_selector for f in _fleets(s.fleet_projects)}
        if uncovered := sorted({f for s in stages for f in _fleets(s.fleet_projects)} - catch_all):
            left = f", so {some(self.unmatched)} get no change" if self.unmatched else ""
            message = f"no stage takes the rest of fleet {some(uncovered)}{left}"
            yield "NO_CATCH_ALL_STAGE_WARNING", f"{message}; end with one without clusterSelector"
        if invalid := next((view for view, _ in self.placed if view.problem), None):
            message = f"Cluster {invalid.name} gets no change: {invalid.problem}"
            yield "INVALID_CLUSTER_WARNING", message


def assign(
    spec: RolloutSequenceSpec, clusters: Iterable[ClusterView], freeze: str = ""
) -> Assignment:
    """`freeze` is the annotation. Raises TerminalError for an invalid selector or exclusion."""
    ignored = _compile(spec.ignored_clusters_selector, "spec.ignoredClustersSelector")
    stages: dict[str, list[tuple[int, ClusterMatcher | None]]] = {}
    for index, stage in enumerate(spec.stages):
        matcher = _compile(stage.cluster_selector, f"spec.stages[{index}].clusterSelector")
        for fleet in _fleets(stage.fleet_projects):
            stages.setdefault(fleet, []).append((index, matcher))
    found = Assignment(spec, freezes=freezes_of(spec.exclusions, freeze))
    for view in sorted(clusters, key=lambda view: view.name):
        if view.deleting or view.fleet not in stages:
            continue
        if ignored and view.matches(ignored):
            found.ignored.append(view.name)
            continue
        for index, matcher in stages[view.fleet]:
            if matcher is None or view.matches(matcher):
                found.placed.append((view.under(found.freezes), index))
                break
        else:
            found.unmatched.append(view.name)
    return found


def layout_of(name: str, spec: RolloutSequenceSpec) -> str:
    """Return a digest of all that would invalidate a Rollout's `status.stages` if it changed."""
    stages = [
        [named, sorted(_fleets(s.fleet_projects)), s.cluster_selector and s.cluster_selector.dump()]
        for named, s in zip(spec.stage_names, spec.stages, strict=True)
    ]
    return hashlib.sha256(json.dumps([name, stages]).encode()).hexdigest()[:16]


def _fleets(projects: list[str]) -> set[str]:
    return {project.removeprefix("projects/") for project in projects}


def _compile(selector: ClusterSelector | None, field: str) -> ClusterMatcher | None:
    return compile_selector(selector.label_selector, f"{field}.labelSelector") if selector else None
