"""Two releases of one chart, whose hooks have fixed names."""

import json

import pytest

from sealane.api.view import View
from tests.support.hooks import end_job, job, run_job, running_job
from tests.support.manifests import manifest
from tests.support.releases import Releases

HOOK = {"helm.sh/hook": "pre-install,pre-upgrade"}
SECRET = manifest("Secret", "login", annotations=HOOK, stringData={"key": "{{ .Values.colour }}"})
TEMPLATES = {
    "settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\n",
    "account.yaml": json.dumps(manifest("ServiceAccount", "migrate", annotations=HOOK), indent=1),
    "secret.yaml": json.dumps(SECRET, indent=1),
    "job.yaml": json.dumps(job("migrate", HOOK | {"helm.sh/hook-weight": "1"}), indent=1),
}


@pytest.mark.long
async def test_releases_take_turns_with_a_hook_and_do_not_replace_each_others_data(world):
    releases = Releases(world)
    await releases.push(templates=TEMPLATES)
    await releases.start(releases.release("one"))
    first = await running_job(world, "migrate")
    await world.apply(releases.release("two"))
    await world.wait("chartrelease/two", lambda obj: "ChartRelease" in View(obj).message)
    await end_job(world, first)
    second = await run_job(world, "migrate")
    assert second["metadata"]["annotations"]["sealane.dev/owner"].endswith("/two")
    assert [(await releases.ready(name))["runCount"] for name in ("one", "two")] == [1, 1]

    uid = await releases.uid(SECRET)
    await world.edit("chartrelease/one", values={"colour": "red"})
    await releases.fails("belongs to ChartRelease", "one")
    assert await releases.uid(SECRET) == uid
