"""Runs that are tasks of the operator's process."""

from unittest.mock import MagicMock

from sealane.reconciler.engine import Succeeded
from sealane.reconciler.runs.local import LocalRuns


async def test_a_run_that_starts_after_all_were_stopped_is_stopped_too():
    async def work(control):
        return Succeeded("", (control.stop.is_set(), control.abort.is_set()))

    mgr = MagicMock()
    runs = LocalRuns(mgr, grace=1)
    runs.stop_all(abort=True)
    runs.start(MagicMock(), "late", work)
    await mgr.tasks.spawn.call_args.args[0]
    assert runs.observe("late").detail == (True, True)
