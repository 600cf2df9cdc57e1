"""Observes who owns a release, and whether another Helm process may be working on it."""

import hashlib

from sealane.base.errors import TransientError
from sealane.clusters.ownership import Owner, OwnershipConflict
from sealane.kinds.helm import flags
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release.decide import ObservedRelease, Ownership, ReleaseStep
from sealane.kinds.helm.release.storage import OWNER_LABEL, RUN_LABEL, StoredRevision
from sealane.kinds.helm.release.stored_release import release_status
from sealane.reconciler.runs.orphans import Liveness, Processes

# The timeout applies separately to an upgrade's pre-hooks, its objects and its post-hooks.
_WAITS_IN_AN_UPGRADE = 3


class ReleaseObserver:
    def __init__(self, ctx: Context, run_spec: RunSpec, processes: Processes) -> None:
        self._ctx, self._run_spec, self._processes = ctx, run_spec, processes
        self._recorded = list(ctx.status.processes)
        self._abandoned_after = _WAITS_IN_AN_UPGRADE * flags.timeout(run_spec.release)

    async def observe(self) -> tuple[StoredRevision | None, ObservedRelease]:
        storage, chart = self._run_spec.storage, self._run_spec.chart
        if (latest := await storage.latest()) is None:
            return None, ObservedRelease("")
        label = latest.labels.get(OWNER_LABEL)
        upsert = self._run_spec.options.upsert_existing_objects
        ownership, may_adopt = Ownership.FOREIGN, False
        if label == owner_label(self._run_spec.owner):
            ownership = Ownership.OURS
        elif not label or (upsert and not self._holder(latest)):
            ownership = Ownership.UNOWNED
            if chart:
                may_adopt = release_status(await storage.read(latest)).chart == chart.name or upsert
        abandoned = latest.status.startswith("pending-") and await self._is_abandoned(latest)
        return latest, ObservedRelease(latest.status, ownership, may_adopt, abandoned)

    def error(self, step: ReleaseStep, latest: StoredRevision) -> TransientError:
        """Return the error for the step WAIT or REFUSE."""
        release = f"the release {self._run_spec.record.release}"
        if step is ReleaseStep.WAIT:
            return TransientError(
                f"{release} is {latest.status}, and another Helm may be at work on it; it counts "
                f"as abandoned {self._abandoned_after}s after it began",
                reason="ReleasePending",
            )
        if holder := self._holder(latest):
            message = f"{release} belongs to {holder}; use another name"
            return OwnershipConflict(message, blocked_by=holder.key)
        cause = "is of another chart"
        if OWNER_LABEL in latest.labels:
            cause = "belongs to another hub, or to a deleted object"
        return OwnershipConflict(
            f"{release} {cause}; use another name, or adopt it with provider.upsertExistingObjects"
        )

    async def _is_abandoned(self, latest: StoredRevision) -> bool:
        """The pending status is Helm's only lock, so break it only for a dead process or by age."""
        label = latest.labels.get(RUN_LABEL)
        ours = [p for p in self._recorded if run_label(p.run, latest.revision) == label]
        states = {await self._processes.liveness(process) for process in ours}
        if states and Liveness.UNKNOWN not in states:
            return states == {Liveness.GONE}
        began = (await self._run_spec.storage.read(latest))["info"].get("last_deployed")
        return not began or self._ctx.seconds_since(began) > self._abandoned_after

    def _holder(self, latest: StoredRevision) -> Owner | None:
        """Return the deployable on this hub that the revision's owner label names."""
        label, deployables = latest.labels.get(OWNER_LABEL), self._ctx.mgr.cache.all_deployables()
        owners = (Owner(self._run_spec.owner.hub, key) for key, _ in deployables)
        return next((owner for owner in owners if owner_label(owner) == label), None)


def owner_label(owner: Owner) -> str:
    return _label(owner.annotation)


def run_label(run_id: str, revision: int) -> str:
    """Include the revision, because Helm copies labels to later revisions, whoever makes them."""
    return _label(f"{run_id}/{revision}")


def _label(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
