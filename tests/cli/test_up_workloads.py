"""A starter's own workloads, under `sealane up`."""

import json

import pytest

from sealane.local.simulated.pods import ANNOTATION
from tests.cli.commands import sealane
from tests.support.git import Repo
from tests.support.manifests import deployment, manifest


@pytest.mark.server
@pytest.mark.long
def test_a_starter_waits_for_its_workloads_and_reports_a_job_that_fails(tmp_path):
    repo, data = Repo(tmp_path / "shop"), tmp_path / "data"
    files = {"app/web.yaml": json.dumps(deployment("web"))}
    repo.commit(files)
    assert sealane(repo.path, "init", "app", "--local").returncode == 0
    starter = repo.path / ".sealane"
    done = sealane(tmp_path, "up", "--once", "--timeout=3m", "--data-dir", data, "-f", starter)
    assert done.returncode == 0, done.stderr
    assert "no container runs" in done.stdout

    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "app"}]}
    template = {"metadata": {"annotations": {ANNOTATION: "crash"}}, "spec": pod}
    job = manifest("Job", "migrate", "batch/v1", spec={"backoffLimit": 0, "template": template})
    repo.commit(files | {"app/job.yaml": json.dumps(job)})
    done = sealane(tmp_path, "up", "--once", "--timeout=3m", "--data-dir", data)
    assert done.returncode == 1
    assert "Job default/migrate" in done.stderr
