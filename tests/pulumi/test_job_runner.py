"""Drift through a Job, and a pod that is taken away by force."""

from types import SimpleNamespace

import pytest
from pytest import param

from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.kinds.pulumi.jobs import messages, objects, select_runner
from sealane.kinds.pulumi.jobs.job_watcher import JobWatcher
from sealane.kinds.pulumi.jobs.runner import JobRunner
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from tests.support.clock import SkippingClock
from tests.support.jobs import IMAGE, Node, in_job
from tests.support.previews import drifted
from tests.support.pulumi import files_project


@pytest.mark.long
async def test_drift_is_found_in_a_job_which_changes_nothing(world, stacks, monkeypatch):
    stacks.repo.commit(files_project())
    config = {"folder": str(stacks.folder), "files": {"a": "one"}}
    async with Node(world, monkeypatch) as node:
        await world.apply(in_job(stacks, config=config))
        await world.start(job_image=IMAGE)
        await world.ready("stack/app")
        state = stacks.checkpoint()
        (stacks.folder / "a").write_text("by hand")
        await world.edit("stack/app", drift={"interval": "1h"})
        await world.wait("stack/app", lambda stack: stack["status"].get("drift"))
        [change] = (await drifted(world, "stack/app"))["changes"]
        await node.empty()
    assert change["fields"] == [{"path": "text", "before": '"by hand"', "after": '"one"'}]
    assert [name.split("-")[1] for name in node.jobs] == ["1", "drift", "history"]
    assert (stacks.checkpoint(), stacks.locks()) == (state, [])
    assert "Previewing refresh" in node.logs()


@pytest.mark.parametrize(
    ("metadata", "awaited"),
    [
        param({}, True, id="gone without warning"),
        param({"deletionGracePeriodSeconds": 0}, True, id="deleted by force"),
        param({"deletionGracePeriodSeconds": 300}, False, id="deleted in order"),
    ],
)
async def test_a_pod_that_may_outlive_its_object_gets_its_grace(monkeypatch, metadata, awaited):
    async def nothing(*_):
        return None

    monkeypatch.setattr(objects, "find_pod", nothing)
    clock = SkippingClock()
    watcher = JobWatcher(SimpleNamespace(find=nothing), clock, "team", "job", "")
    watcher.pod = {
        "metadata": {"name": "job-0", **metadata},
        "spec": {"terminationGracePeriodSeconds": 300},
        "status": {"containerStatuses": [{"name": "pulumi", "state": {"running": {}}}]},
    }
    assert (await watcher.observe()).finished is not awaited
    await clock.skip(301)
    assert (await watcher.observe()).finished


async def test_a_job_is_deleted_even_if_its_stack_is_cleaned_up_first(monkeypatch):
    deleted, spawned = [], []

    async def delete(_, *name):
        deleted.append(name)

    monkeypatch.setattr(objects, "delete", delete)
    mgr = SimpleNamespace(client=None, cache={}, tasks=SimpleNamespace(spawn=spawned.append))
    jobs = JobRunner(SimpleNamespace(mgr=mgr, fingerprints=None), None, image="")
    key, run = Key("Stack", "team", "app"), SimpleNamespace(id="run")
    jobs._watchers[key, objects.job_name(run.id)] = object()
    jobs.delete_when_saved(key, run)
    jobs.cleanup(key)
    await spawned.pop()
    assert deleted == [("team", objects.job_name(run.id))]


def test_a_backend_that_climbs_out_of_its_volume_is_refused(tmp_path):
    stacks = SimpleNamespace(state="/state", stack=lambda **spec: {"stack": "app", **spec})
    spec = StackSpec.model_validate(in_job(stacks))
    settings = PulumiSettings(tmp_path, None, 1, {}, job_image=IMAGE)
    select_runner.check_job(spec, settings, "file:///state/app")
    with pytest.raises(TerminalError, match="lost with the Job's pod"):
        select_runner.check_job(spec, settings, "file:///state/../tmp")


def test_a_report_keeps_the_field_names_that_an_older_pod_sends():
    sent = {"ending": {"reached": True, "unsettled": []}}
    report = messages.Report.model_validate(sent)
    assert (report.job_result.reached, report.job_result.pending_obstructions) == (True, [])
    assert sent["ending"].items() <= messages.decode(messages.encode(report))["ending"].items()
