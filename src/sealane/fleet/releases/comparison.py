"""Compares a release's newest inputs with its Rollouts, cluster by cluster. No I/O.

After an undo, a cancel, a failure or a hotfix, some clusters are meant to run other inputs than the
newest. Such a cluster stays put until something that it reads changes, or a user starts a rollout.
"""

import copy
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.text import some
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.progress import (
    INTERRUPTED,
    WITHDRAWN,
    is_active,
    is_rejected,
    is_viable,
)
from sealane.fleet.releases.children import RenderedChild, name_read
from sealane.fleet.releases.pin_inputs import InputPinner
from sealane.reconciler.pinner import DataUse

_CAUSES = {
    "Undone": "{} was undone",
    "Cancelled": "{} was cancelled",
    "RolledBack": "{} failed, and was rolled back",
    "Failed": "{} failed",
    "Hotfix": "a user started {} with other inputs",
}


@dataclass(frozen=True)
class Scope:
    """Where the newest inputs may go without a user's order."""

    clusters: list[str] | None = None
    """None for the whole fleet."""
    reason: str = ""
    """Why the other clusters stay put."""
    waiting: dict[str, str] = field(default_factory=dict)
    """The clusters that need the newest inputs and may not have them, and why."""


class _Outline(NamedTuple):
    """The small part of a rendered child that a comparison needs."""

    digest: str
    pin_key: str
    uses: Sequence[DataUse]

    @classmethod
    def of(cls, children: Sequence[RenderedChild]) -> list["_Outline"]:
        return [cls(child.digest, child.pin_key, child.uses) for child in children]


def standing(rollouts: Sequence[RolloutView]) -> list[RolloutView]:
    """Leave out the withdrawn Rollouts and those that they superseded, as if never created."""
    void: set[str] = set()
    for each in reversed(rollouts):
        if each.status.state_reason == WITHDRAWN or each.status.superseded_by in void:
            void.add(each.name)
    return [each for each in rollouts if each.name not in void]


def with_secrets(rollout: RolloutView, secrets: Mapping[str, str]) -> RolloutView:
    """Return the Rollout as if it named these copies of Secrets, for use in a comparison."""
    changed = copy.copy(rollout)
    vars(changed)["secrets"] = {**rollout.secrets, **secrets}
    return changed


@dataclass
class Comparison:
    deps: FleetDeps
    inputs: InputPinner
    """The newest inputs."""
    needs: Collection[str]
    """The releases that this one depends on."""
    stages: Mapping[str, tuple[int, str]]
    """The index and name of each cluster's stage."""
    rollouts: Sequence[RolloutView]
    baseline: RolloutView | None

    def scope(self) -> Scope:
        if self.baseline is None or self._in_step:
            return Scope()
        changed, joiners, staying = self._sort_clusters(self.baseline)
        good = next((each for each in reversed(self._meant) if not each.spec.clusters), None)
        # If no rollout has ever been good, a fix where the first one failed resumes it everywhere.
        if not staying or (good is None and self.baseline.status.failed_cluster in changed):
            return Scope()
        # The other clusters that stay put have only had a hotfix of their own.
        behind = [name for name in staying if not self.has_newest(good, name)]
        untested = [self.stages[name][0] for name in behind if not self._has_passed(name)]
        first_untested = min(untested, default=math.inf)
        waiting = {
            *(joiners if behind else ()),
            *(name for name in staying if good and name not in good.clusters),
            *(n for n in changed if self.stages[n][0] > first_untested and self._is_affected(n)),
        }
        cause, label = self._cause[1], self.inputs.label or "the newest inputs"
        why = f"what it reads comes only with {label}, and {cause}; {self._way_back}"
        clusters = sorted({*changed, *joiners} - waiting)
        reason = f"only these clusters read what has changed; the others stay put, since {cause}"
        return Scope(clusters, reason, dict.fromkeys(waiting, why))

    def carried(self, scope: Scope) -> list[int]:
        """Return the Rollouts, not yet rejected, whose change a new one would merely repeat.

        A rotated Secret does not make it another change, since programs rotate Secrets unasked.
        """
        completed = [each for each in self._meant if not is_active(each.status)]
        oldest = max((each.spec.number for each in completed if not each.spec.clusters), default=0)
        versions = [self._meant]
        if self.inputs.secrets:
            versions.append([with_secrets(each, self.inputs.secrets) for each in self._meant])
        return sorted(
            {
                rollout.spec.number
                for meant in versions
                for index, rollout in enumerate(meant)
                if rollout.spec.number >= oldest
                and any(
                    _is_for(rollout, name)
                    and self.has_newest(rollout, name)
                    and not self.has_newest(_newest_for(meant[:index], name), name)
                    for name in scope.clusters or self.inputs.clusters
                )
            }
        )

    def difference(self, given: Mapping[str, int]) -> tuple[str, str]:
        """Return a reason and a message if clusters are left on other inputs than the newest.

        `given` has the number of the Rollout that each cluster's child was written from.
        """
        if self.baseline is None or self._in_step:
            return "", ""
        numbered = {each.spec.number: each for each in self.rollouts}
        left = {
            name: has
            for name in self.inputs.clusters
            if (has := numbered.get(given.get(name, 0)))
            and not self.has_newest(self.meant_for(name), name)
            and not self.has_newest(has, name)
        }
        if not left:
            return "", ""
        runs = {each.name: each.label for each in left.values()}
        labels = some(
            sorted(f"{label} ({name})" if label else name for name, label in runs.items())
        )
        newest, (reason, cause) = self.inputs.label, self._cause
        wanted = f"git has {newest}"
        if not newest or newest in runs.values():
            wanted = "its newest template and values differ"
        message = f"the fleet differs from git: {labels} is on {some(sorted(left))}, but {wanted}"
        return reason, f"{message}; {cause}; {self._way_back}"

    def meant_for(self, cluster: str) -> RolloutView | None:
        return _newest_for(self._meant, cluster)

    @cached_property
    def _meant(self) -> list[RolloutView]:
        """The Rollouts that their clusters are meant to get. An interrupted one starts again."""
        return [
            each
            for each in self.rollouts
            if is_viable(each.status) or (self._is_baseline(each) and _is_interrupted(each))
        ]

    @property
    def _in_step(self) -> bool:
        """Whether every cluster is meant to run the baseline, as is usual. It costs no render."""
        return any(self._is_baseline(r) and not r.spec.clusters for r in self._meant[-1:])

    def _is_baseline(self, rollout: RolloutView) -> bool:
        return self.baseline is not None and rollout.name == self.baseline.name

    def _sort_clusters(self, baseline: RolloutView) -> tuple[list[str], list[str], list[str]]:
        """Return the clusters whose inputs changed, the new ones, and those that must stay put."""
        changed, joiners, staying = list[str](), list[str](), list[str]()
        original = {name for row in baseline.frozen.clusters for name in row.names}
        for name in self.inputs.clusters:
            meant, seen = self.meant_for(name), self.has_newest(baseline, name)
            if name in original and not seen:
                changed.append(name)
            elif meant and self.has_newest(meant, name):
                changed += [name] if _is_interrupted(meant) else []
            else:
                (staying if seen else joiners).append(name)
        return changed, joiners, staying

    def _is_affected(self, cluster: str) -> bool:
        """Whether the cluster's inputs already differed from what it is meant to run."""
        meant = self.meant_for(cluster)
        return self._given(self.baseline, cluster) != self._given(meant, cluster)

    def _has_passed(self, cluster: str) -> bool:
        """Whether a rollout has taken the cluster's newest inputs through its stage."""
        stage = self.stages[cluster][1]
        return any(
            _is_for(rollout, cluster)
            and any((s.name, s.state) == (stage, "COMPLETED") for s in rollout.status.stages)
            and self.has_newest(rollout, cluster)
            for rollout in self.rollouts
        )

    @property
    def _cause(self) -> tuple[str, str]:
        for each in reversed(self.rollouts):
            status = each.status
            if status.state == "FAILED":
                reason = "RolledBack" if status.rollback else "Failed"
            elif is_rejected(status):
                reason = status.state_reason
            elif each.spec.trigger == "USER" and is_viable(status) and not self._is_baseline(each):
                reason = "Hotfix"
            else:
                continue
            return reason, _CAUSES[reason].format(each.name)
        return "Cancelled", "a rollout did not reach every cluster"

    @property
    def _way_back(self) -> str:
        fix = "merge its change" if self._cause[0] == "Hotfix" else "revert or fix the change"
        start = f"`sealane rollout start {self.inputs.template.release}`"
        return f"{fix} in git, or run {start} to roll out what git has"

    def has_newest(self, rollout: RolloutView | None, cluster: str) -> bool:
        newest = self._read(self.inputs, _Outline.of(self.inputs.children(cluster)), self.needs)
        return self._given(rollout, cluster) == newest

    def _given(self, rollout: RolloutView | None, cluster: str) -> object:
        """Return all that a cluster reads under a rollout, or None if it has no child there."""
        if rollout is None or cluster not in rollout.clusters:
            return None
        outlines = self.deps.index.cached(rollout.obj, _no_outlines, by="uid")
        try:
            if cluster not in outlines:
                template, own = self.deps.child_template(rollout), rollout.clusters[cluster]
                outlines[cluster] = _Outline.of(template.render_all(cluster, rollout.frozen, own))
            return self._read(rollout, outlines[cluster], rollout.frozen.requires)
        except (TerminalError, KeyError):  # A user wrote the frozen inputs, and left some out.
            return None

    def _read(
        self, tables: InputPinner | RolloutView, outlines: list[_Outline], needs: Collection[str]
    ) -> object:
        # Files that still fail with the same error count as unchanged, whatever else was committed.
        pins = [tables.pins[each.pin_key] for each in outlines]
        return (
            [each.digest for each in outlines],
            [(pin.problem or pin.content, pin.fields) for pin in pins],
            [name_read(use, tables) for each in outlines for use in each.uses],
            set(needs),
        )


def _no_outlines(_: Json) -> dict[str, list[_Outline]]:
    return {}


def _is_for(rollout: RolloutView, cluster: str) -> bool:
    return not rollout.spec.clusters or cluster in rollout.spec.clusters


def _newest_for(rollouts: Sequence[RolloutView], cluster: str) -> RolloutView | None:
    return next((each for each in reversed(rollouts) if _is_for(each, cluster)), None)


def _is_interrupted(rollout: RolloutView) -> bool:
    return rollout.status.state_reason in INTERRUPTED
