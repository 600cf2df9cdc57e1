"""Whose a release is, and whether another Helm may be at work on it."""

import hashlib

from sealane.base.errors import TransientError
from sealane.clusters import ownership
from sealane.kinds.helm import flags
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release.decide import Observed, Owner, Step
from sealane.kinds.helm.release.storage import OWNER_LABEL, RUN_LABEL, LatestRevision, Records
from sealane.kinds.helm.release.stored_release import release_status
from sealane.kinds.helm.session import Deps
from sealane.reconciler.orphans import Liveness

# One upgrade may wait several times over: for hooks before, for its objects, and for hooks after.
_WAITS_IN_AN_UPGRADE = 3


class Standing:
    def __init__(self, ctx: Context, work: RunSpec, services: Deps) -> None:
        self._ctx, self._work, self._services = ctx, work, services
        self._owner = ownership.Owner(services.hub_name, ctx.key)
        self._processes = list(ctx.status.processes)

    async def observe(self, records: Records, head: LatestRevision | None) -> Observed:
        if head is None:
            return Observed("")
        work, mark = self._work, head.labels.get(OWNER_LABEL)
        owner = (
            Owner.US if mark == label(self._owner.mark) else Owner.ANOTHER if mark else Owner.NOBODY
        )
        if (
            owner is Owner.ANOTHER
            and work.options.upsert_existing_objects
            and not self._rival(head)
        ):
            owner = Owner.NOBODY
        may_adopt = abandoned = False
        if owner is Owner.NOBODY and work.chart:
            same_chart = release_status(await records.read(head)).chart == work.chart.name
            may_adopt = same_chart or work.options.upsert_existing_objects
        if head.status.startswith("pending-"):
            abandoned = await self._is_abandoned(records, head)
        return Observed(head.status, owner, may_adopt, abandoned)

    async def _is_abandoned(self, records: Records, head: LatestRevision) -> bool:
        """The pending state is Helm's only lock, so it is broken only on evidence, or by age."""
        mark = head.labels.get(RUN_LABEL)
        ours = [p for p in self._processes if run_mark(p.run, head.revision) == mark]
        states = {await self._services.processes.liveness(process) for process in ours}
        if states and Liveness.UNKNOWN not in states:
            return states == {Liveness.GONE}
        began = (await records.read(head))["info"].get("last_deployed")
        return not began or self._ctx.seconds_since(began) > self._patience

    @property
    def _patience(self) -> int:
        return _WAITS_IN_AN_UPGRADE * flags.timeout(self._work.release)

    def _rival(self, head: LatestRevision) -> str:
        """The object of this hub whose mark the release bears."""
        mgr, mark = self._ctx.mgr, head.labels.get(OWNER_LABEL)
        keys = (key for key, _ in mgr.cache.all_deployables())
        owners = (ownership.Owner(self._services.hub_name, key) for key in keys)
        return next((str(owner) for owner in owners if label(owner.mark) == mark), "")

    def obstacle(self, step: Step, head: LatestRevision) -> TransientError:
        name = self._work.record.release
        if step is Step.WAIT:
            return TransientError(
                f"the release {name} is {head.status}, and another Helm may be at work on it; it "
                f"is taken for abandoned {self._patience}s after that began",
                reason="ReleasePending",
            )
        if rival := self._rival(head):
            why = f"belongs to {rival}; use another name"
        else:
            whose = (
                "another hub's, or a deleted object's"
                if OWNER_LABEL in head.labels
                else "of another chart"
            )
            why = f"is {whose}; use another name, or adopt it with provider.upsertExistingObjects"
        return TransientError(f"the release {name} {why}", reason="OwnershipConflict")


def run_mark(run_id: str, revision: int) -> str:
    """Helm copies labels to later revisions, whoever makes them, so it fits one revision only."""
    return label(f"{run_id}/{revision}")


def label(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
