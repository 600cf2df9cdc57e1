"""sync, suspend, resume, why, cancel, unlock and render --cluster, on a real API server."""

import asyncio
import json

import pytest

from sealane.api import requests
from sealane.base.errors import SealaneError
from sealane.cli.commands.daily import unlock
from sealane.kube import yaml
from sealane.service import actions
from tests.cli.commands import here
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import Sets, config_map, manifest

APP = "manifestset/app"
RUN = {"id": "r1", "action": "Apply", "startTime": "2027-01-01T00:00:00Z"}
LOCKS = [{"id": "lock-1", "description": "by ci\x1b[2J"}, {"id": "op-2", "description": "create"}]


@pytest.fixture
def run(world):
    def run(line, stdin=None):
        line += f" --kubeconfig {world.kubeconfig} -n {world.namespace}"
        return asyncio.to_thread(here, line, stdin)

    return run


def annotated(world, name, value):
    return world.wait(
        APP, lambda obj: obj["metadata"].get("annotations", {}).get(name) == value, 10
    )


async def test_sync_deploys_the_newest_commit_and_why_explains_a_stop(world, run):
    sets = Sets(world)
    await sets.push(app=[config_map("one", colour="red")])
    await sets.start()
    await sets.ready()
    sets.repo.commit({"app/all.yaml": json.dumps(config_map("one", colour="blue"))})
    done = await run("sync mset app --now --timeout 60s -o json")
    assert done.exit_code == 0, done.stderr
    annotations = json.loads(done.stdout)["metadata"]["annotations"]
    assert annotations[requests.URGENT] == annotations[requests.SEALANE_REQUEST]
    assert (await sets.get(config_map("one")))["data"] == {"colour": "blue"}

    assert (await run("suspend msets,gitsrc --all")).exit_code == 2
    assert (await run("suspend mset --all")).stdout == "ManifestSet/app: suspended\n"
    assert "sealane resume" in (await run(f"sync {APP}")).stderr
    await world.apply(sets.set("next", dependsOn=[{"name": "app"}], path="app"))
    await world.in_state("manifestset/next", "Waiting", "suspended")
    assert (await run("why mset/next")).stdout.splitlines()[1:] == [
        "  <- ManifestSet/app is suspended",
        f"Fix: Run `sealane resume ManifestSet/app -n {world.namespace}`.",
    ]
    assert (await run(f"resume {APP}")).stdout == "ManifestSet/app: resumed\n"


async def test_cancel_names_the_run_that_it_saw(world, run):
    await world.apply(Sets(world).set())
    assert "has no run in progress" in (await run(f"cancel {APP}")).stderr
    await world.patch(APP, {"status": {"run": RUN, "observedGeneration": 1}}, "status")
    assert (await run(f"cancel {APP} --timeout 0.3s")).exit_code == 3
    await annotated(world, requests.CANCEL, "r1")


async def test_unlock_shows_asks_and_waits_for_the_answer(world, run, monkeypatch):
    await world.apply(Sets(world).set())
    assert "found no lock" in (await run(f"unlock {APP}")).stderr
    await world.patch(APP, {"status": {"obstructions": LOCKS, "observedGeneration": 1}}, "status")
    done = await run(f"unlock {APP} --yes")
    assert (done.exit_code, r"lock-1   by ci\x1b[2J" in done.stdout) == (2, True)
    assert "did you mean lock-1?" in (await run(f"unlock {APP} lock-l --yes")).stderr
    with pytest.raises(SealaneError, match="has no lock or pending operation"):
        actions.obstructions(await world.get(APP), "")  # As from a shell variable that is not set.
    monkeypatch.setattr(unlock, "has_terminal", lambda: True)
    assert (await run(f"unlock {APP}", "")).exit_code == 130
    assert "nothing was cleared" in (await run(f"unlock {APP}", "op-2\nn\n")).stderr
    assert "annotations" not in (await world.get(APP))["metadata"]
    asking = asyncio.create_task(run(f"unlock {APP} --timeout 10s", "op-2\ny\n"))
    await annotated(world, requests.UNLOCK, "op-2")
    answer = {"obstructions": LOCKS[:1], "handledUnlock": "op-2"}
    await world.patch(APP, {"status": answer}, "status")
    assert (await asking).stdout.endswith("ManifestSet/app: cleared op-2\n")


async def test_render_shows_what_one_member_would_get(world, run, tmp_path):
    member = manifest("Cluster", "eu", "sealane.dev/v1", spec={"fleet": "prod"})
    member["metadata"]["labels"] = {"stage": "one"}
    chart = {"chart": "db", "version": "${cluster.values.zone}"}
    objects = [
        member,
        sequence(stage("one", values={"zone": "west"})),
        release(template={"substitute": {"ZONE": "${cluster.values.zone}"}}),
        release("db", "ChartRelease", chart),
    ]
    (tmp_path / "fleet.yaml").write_text(yaml.dump_all(objects))
    (tmp_path / "src/web").mkdir(parents=True)
    (tmp_path / "src/web/all.yaml").write_text(json.dumps(config_map("c", zone="${ZONE}")))
    await world.apply(*objects)
    flags = f"--source-dir {tmp_path}/src --cluster eu"
    files = await asyncio.to_thread(here, f"render {tmp_path}/fleet.yaml {flags}")
    live = await run(f"render frel/web {flags}")
    for done in (files, live):
        assert done.exit_code == 0, done.stderr
        child, made, *_ = yaml.load_all(done.stdout)
        assert (child["metadata"]["name"], child["spec"]["clusterRef"]) == (
            "web-eu",
            {"name": "eu"},
        )
        assert made["data"] == {"zone": "west"}
    spec = list(yaml.load_all(files.stdout))[-1]["spec"]
    assert (spec["name"], spec["version"]) == ("db", "west")
    assert "did you mean eu?" in (await run(f"render frel/web {flags}u")).stderr
