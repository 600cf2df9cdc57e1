"""Follows the deletions that wait for approval, so that each goes on once it would lose nothing."""

from dataclasses import dataclass

from cachetools import LRUCache

from sealane.apply.handover import Handover
from sealane.apply.inputs import ApplyDeps, ApplySpec, TargetedContext
from sealane.apply.prune import Pruner
from sealane.base.backoff import backoff
from sealane.base.errors import SealaneError
from sealane.base.text import some
from sealane.clusters.inventory import ObjectId, unpack
from sealane.reconciler.engine import RunControl

POSTPONED = "DeletionPostponed"
_FIRST_SECONDS, _MOST_SECONDS = 30.0, 600.0
_CACHED_CHECKS = 16_384


@dataclass
class _Check:
    ids: set[ObjectId]
    message: str = ""
    count: int = 0
    due: float = 0.0


class PostponedDeletions:
    """No watch shows what a Namespace holds, so this looks again, less and less often."""

    def __init__(self, deps: ApplyDeps) -> None:
        self._deps = deps
        self._checks = LRUCache[tuple[str, int], _Check](_CACHED_CHECKS)

    async def message(self, ctx: TargetedContext, run_spec: ApplySpec, ids: set[ObjectId]) -> str:
        """Say what waits, if all of `ids` do. An empty string means that a run has work to do."""
        key, now = (ctx.uid, ctx.status.run_count), ctx.mgr.clock.monotonic()
        if not (check := self._checks.get(key)) or check.ids != ids:
            check = self._checks[key] = _Check(ids)
        if not check.count or now >= check.due:
            check.count += 1
            check.due = now + backoff(check.count, first=_FIRST_SECONDS, most=_MOST_SECONDS)
            try:
                check.message = await self._look(ctx, run_spec, ids)
            except SealaneError:  # What waited still does. If nothing did, the run reports this.
                earlier = ctx.status.condition(POSTPONED)
                check.message = earlier.message if earlier else ""
        ctx.reader.requeue_after(check.due - now)
        return check.message

    async def _look(self, ctx: TargetedContext, run_spec: ApplySpec, ids: set[ObjectId]) -> str:
        assert run_spec.target
        inventory = unpack(ctx.status.inventory)
        wanted = {repr(id): id for id, item in inventory.items() if not item.stale}
        apply_ctx = run_spec.context(self._deps, run_spec.target, RunControl())
        heirs = Handover(ctx, run_spec, self._deps, revision="").heirs(ids)
        pruner = Pruner(apply_ctx, wanted, same_cluster=True, dry_run=True, heirs=heirs)
        await pruner.delete_all(ids)
        if pruner.untracked:
            return ""
        names = some((text for _, text in sorted(pruner.postponed.items())), most=5, longest=800)
        return (
            f"not deleted, since data could be lost: {names}; approve the plan, or annotate each "
            "with sealane.dev/prune: enabled"
        )
