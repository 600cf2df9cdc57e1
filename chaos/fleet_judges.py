"""The verdicts on the election, rollouts, rollbacks and the upgrade. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from chaos.judges import Passage, skipped_stages
from sealane.registry import ADAPTERS, DEPLOYABLES

CONTROL_PLANE, NODES = "controlPlane", "nodes"
_RUN_STATUS = {ADAPTERS[kind].kind.plural for kind in DEPLOYABLES}


class Write(NamedTuple):
    at: float
    pid: int
    method: str
    path: str

    @property
    def is_lease(self) -> bool:
        return "/leases" in self.path

    @property
    def may_report_a_run(self) -> bool:
        *_, plural, name, last = self.path.split("/")
        return (last == "status" and plural in _RUN_STATUS) or "events" in (name, last)


def second_actors(writes: Sequence[Write]) -> Iterator[str]:
    """Only the last process to take the Lease may write. An earlier one may report its runs."""
    leaders: list[int] = []
    for write in sorted(writes):
        what = f"process {write.pid} sent {write.method} {write.path}"
        if write.is_lease and write.pid not in leaders:
            leaders.append(write.pid)
        elif write.pid not in leaders:
            yield f"{what}, and had never led"
        elif write.pid != leaders[-1] and not write.may_report_a_run:
            yield f"{what}, after process {leaders[-1]} had taken the lead"


class Ending(NamedTuple):
    rollout: str
    state: str
    is_bad: bool
    message: str


def wrong_endings(endings: Sequence[Ending]) -> Iterator[str]:
    """No fault excuses the failure of a good change."""
    for each in endings:
        if each.state == "COMPLETED" and each.is_bad:
            yield f"{each.rollout} is bad, and completed"
        if each.state == "FAILED" and not each.is_bad:
            yield f"{each.rollout} is good, and {each.message}"


def disordered_rollback(
    returned: Mapping[str, int], stages: Sequence[Sequence[str]]
) -> Iterator[str]:
    """`returned` has the hub's resource version at which each child was told to go back."""
    for index, stage in enumerate(stages):
        later = [each for after in stages[index + 1 :] for each in after if each in returned]
        for cluster in (each for each in stage if each in returned):
            for other in (each for each in later if returned[each] > returned[cluster]):
                yield f"{cluster} went back before {other}, which is in a later stage"


def disordered_upgrade(
    passage: Passage, members: Sequence[str], soak: float, steps: Sequence[tuple[float, float]]
) -> Iterator[str]:
    """`passage` has when each member's component was asked for the version, and really had it."""
    yield from skipped_stages(passage, [[each] for each in members], soak, steps)
    for (member, component), asked in passage.given.items():
        ready = passage.ready.get((member, CONTROL_PLANE))
        if component == NODES and (ready is None or ready > asked):
            yield f"{member} was asked to upgrade its nodes before its control plane"
