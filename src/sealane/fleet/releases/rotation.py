"""Takes a changed Secret to clusters that are meant to run other inputs than the newest. No I/O.

Programs rotate Secrets unasked. With the newest inputs, a rotation would bring an undone change
back, or overwrite a hotfix. So it gets a Rollout that repeats what the clusters are meant to run,
and differs only in that Secret. Such a Rollout has `frozen.rotates`, and is never the baseline.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sealane.api.rollout import Frozen
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.progress import INTERRUPTED, is_active, is_rejected, is_viable
from sealane.fleet.releases.comparison import Comparison, standing, with_secrets


@dataclass(frozen=True)
class Rotation:
    source: RolloutView
    """The Rollout to repeat."""
    secrets: Mapping[str, str]
    """The new copies, by the original's name."""
    clusters: list[str]
    """Empty for the whole fleet."""
    follows: list[int]
    """The Rollouts that take the same copies to other clusters."""

    def frozen(self) -> Frozen:
        source, frozen = self.source, self.source.frozen
        active, waived = is_active(source.status), source.spec.waived_dependencies
        joined = source.status.joined.clusters if source.status.joined else []
        return frozen.model_copy(
            update={
                "clusters": [*frozen.clusters, *joined],
                "config_maps": source.config_maps,
                "secrets": {**source.secrets, **self.secrets},
                "pins": source.pins,
                # A change that the clusters already run has no dependency left to wait for.
                "requires": {
                    name: number if active and name not in waived else 0
                    for name, number in frozen.requires.items()
                },
                "carries": [source.spec.number, *self.follows],
                "rotates": sorted(self.secrets),
            }
        )


def last_rotations(rollouts: Sequence[RolloutView], baseline: int) -> dict[str, RolloutView]:
    """Return, for each Secret, the last Rollout since the baseline that rotated it."""
    return {
        name: each
        for each in standing(rollouts)
        if each.spec.number > baseline and each.status.state_reason not in INTERRUPTED
        for name in each.frozen.rotates
    }


def with_rotations(baseline: RolloutView, rollouts: Sequence[RolloutView]) -> RolloutView:
    """Return the baseline with the Secrets that were rotated since, as those are not new."""
    found = last_rotations(rollouts, baseline.spec.number)
    rotated = {name: each.secrets[name] for name, each in found.items()}
    return with_secrets(baseline, rotated) if rotated else baseline


def changed_secrets(baseline: RolloutView, newest: Mapping[str, str]) -> dict[str, str]:
    return {name: now for name, now in newest.items() if baseline.secrets.get(name, now) != now}


def has_only_failed(comparison: Comparison) -> bool:
    """Whether the newest inputs failed, and no user has chosen others since."""
    baseline = comparison.baseline
    if baseline is None or baseline.status.state != "FAILED":
        return False
    later = [each for each in comparison.rollouts if each.spec.number > baseline.spec.number]
    hotfix = any(is_viable(each.status) and not each.frozen.rotates for each in later)
    return not (baseline.spec.undo or baseline.spec.clusters or hotfix)


def next_rotation(comparison: Comparison, changed: Mapping[str, str]) -> Rotation | None:
    """Return a Rollout that is due. `comparison`'s baseline must already have `changed`.

    A Rollout has one revision, so clusters on different ones get one each, earliest stage first.
    """
    secrets = _unfinished(comparison) | dict(changed)
    if not secrets or comparison.scope().clusters is None:
        return None
    by_stage = sorted(comparison.inputs.clusters, key=lambda name: comparison.stages[name][0])
    meant = {name: each for name in by_stage if (each := comparison.meant_for(name))}
    meant = {name: each for name, each in meant.items() if name in each.clusters}
    rotated = {each.name: with_secrets(each, secrets) for each in meant.values()}
    if all(comparison.has_newest(rotated[each.name], name) for name, each in meant.items()):
        return None  # Nothing else differs, so an ordinary Rollout brings nothing back.
    for source in meant.values():
        if changed or changed_secrets(source, secrets):
            group = sorted(name for name, each in meant.items() if each is source)
            whole = len(group) == len(meant) and not source.spec.clusters
            follows = [each.spec.number for each in _with_any(comparison, secrets)]
            return Rotation(source, secrets, [] if whole else group, [] if changed else follows)
    return None


def _unfinished(comparison: Comparison) -> dict[str, str]:
    """Return the rotated copies that some clusters may still lack, unless one was rejected."""
    if comparison.baseline is None:
        return {}
    found = last_rotations(comparison.rollouts, comparison.baseline.spec.number)
    return {
        name: each.secrets[name]
        for name, each in found.items()
        if not any(is_rejected(r.status) for r in _with_any(comparison, {name: each.secrets[name]}))
    }


def _with_any(comparison: Comparison, secrets: Mapping[str, str]) -> list[RolloutView]:
    return [
        each
        for each in comparison.rollouts
        if any(secrets.get(name) == each.secrets[name] for name in each.frozen.rotates)
    ]
