"""The rollout commands against a real API server. The tests write the operator's statuses."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sealane.api.fleet_release import CLUSTER_ANNOTATION, RELEASE_LABEL
from sealane.base.clock import timestamp
from sealane.base.errors import SealaneError
from sealane.cli.exits import exit_code
from sealane.cli.main import sealane
from sealane.kube import yaml
from sealane.kube.resources import Resource
from sealane.registry import find_kind
from sealane.service.errors import Refused
from sealane.service.outcome import at_rest
from sealane.service.rollouts import actions
from sealane.service.rollouts.actions import departed_children, prune_children
from sealane.service.rollouts.objects import RELEASES, ROLLOUTS, SEQUENCES, is_restored
from sealane.service.rollouts.select import read_selection
from tests.support.fleet import Fleet, release, sequence, stage
from tests.support.waiting import until

THEN = "2026-01-01T00:00:00Z"
PASSED = {"state": "COMPLETED", "arrivalTime": THEN, "startTime": THEN, "endTime": THEN}
INSIDE = {"state": "RUNNING", "arrivalTime": THEN, "startTime": THEN}
PENDING = {"state": "PENDING"}
TEMPLATE = {"kind": "ManifestSet", "spec": {"sourceRef": {"kind": "GitSource", "name": "infra"}}}
APPROVAL = {"reason": "Approval", "message": "needs approval", "needsPerson": True}
STAGES = [
    {
        "name": "canary",
        "fleetProjects": ["projects/prod"],
        "clusterSelector": {"labelSelector": "resource.labels.canary == 'true'"},
        "soakDuration": "1h",
    },
    {"name": "rest", "fleetProjects": ["projects/prod"], "requireApproval": True},
]


class Hub:
    def __init__(self, world):
        self.client, self.namespace, self.kubeconfig = (
            world.client,
            world.namespace,
            world.kubeconfig,
        )

    async def put(self, kind, name, spec, status=None, **metadata):
        resource = Resource.of(find_kind(kind))
        metadata |= {"name": name, "namespace": self.namespace}
        head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        await self.client.create(resource, head | {"spec": spec})
        if status:
            await self.report(kind, name, **status)

    async def report(self, kind, name, **status):
        patch = {"status": {"observedGeneration": 1} | status}
        resource = Resource.of(find_kind(kind))
        await self.client.patch(resource, self.namespace, name, patch, subresource="status")

    async def rollout(self, number, state, canary=PENDING, rest=PENDING, spec=None, **status):
        refs = {"releaseRef": {"name": "web"}, "sequenceRef": {"name": "main"}, "number": number}
        status |= {"state": state, "stages": [{"name": "canary"} | canary, {"name": "rest"} | rest]}
        labels = {RELEASE_LABEL: "web"}
        await self.put("Rollout", f"web-{number}", refs | (spec or {}), status, labels=labels)

    async def all(self, kind="Rollout"):
        found = await self.client.list(Resource.of(find_kind(kind)), self.namespace)
        return {each["metadata"]["name"]: each for each in found}

    async def having(self, field):
        return {n: r["spec"][field] for n, r in (await self.all()).items() if r["spec"].get(field)}

    async def run(self, line, *, stdin=None, namespaced=True):
        words = [*line.split(), "--kubeconfig", str(self.kubeconfig)]
        words += ["-n", self.namespace] if namespaced else []
        done = await asyncio.to_thread(CliRunner().invoke, sealane, words, stdin, color=True)
        code, error = done.exit_code, done.exception
        if isinstance(error, SealaneError):
            code = exit_code(error)
        elif error and not isinstance(error, SystemExit):
            raise error
        return SimpleNamespace(code=code, out=done.stdout, err=f"{done.stderr}{error or ''}")


@pytest.fixture
async def hub(world):
    hub = Hub(world)
    members = [{"name": "canary", "clusters": ["eu-1"]}, {"name": "rest", "clusters": ["us-1"]}]
    spec = {"stages": STAGES, "rolloutSequenceId": "rs-basic"}
    await hub.put("RolloutSequence", "main", spec, {"stages": members})
    spec = {"sequenceRef": {"name": "main"}, "template": TEMPLATE}
    await hub.put("FleetRelease", "web", spec, {"clusters": 2})
    return hub


async def test_every_form_of_target_finds_the_rollout(hub):
    await hub.rollout(1, "RUNNING", INSIDE)
    ids = [f"{hub.namespace}/rs-basic"]
    ids += [f"projects/{hub.namespace}/locations/global/rolloutSequences/rs-basic"]
    for target in ["", "web", "web-1", "frel/web", "Rollout/web-1", "seq/main", "rs-basic", *ids]:
        done = await hub.run(f"rollout status {target}", namespaced=target not in ids)
        assert "Rollout/web-1 Running" in done.out, target
    assert "did you mean web?" in (await hub.run("rollout pause wbe")).err
    await hub.put("RolloutSequence", "web", {"stages": STAGES})
    assert "RolloutSequence/web, FleetRelease/web" in (await hub.run("rollout pause web")).err
    assert not await hub.having("paused")


async def test_status_shows_the_soak_the_failures_and_the_wait_as_plain_text(hub):
    now = datetime.now(UTC)
    failures = [{"cluster": "eu-2", "message": "crashed\x1b[2J\nagain"}]
    soaking = INSIDE | {"state": "SOAKING", "clusters": 3, "done": 2, "failed": 1}
    soaking |= {"failures": failures, "soakStartTime": timestamp(now - timedelta(minutes=19.5))}
    wait = {"reason": "Soak", "message": "soaking", "until": timestamp(now + timedelta(hours=2))}
    await hub.rollout(1, "RUNNING", soaking, spec={"reason": "fix\x07"}, waitingFor=wait)
    out = (await hub.run("rollout status web")).out
    for text in ("2/3, 1 failed", "40m", "left of 1h", "(in 1h59m)", "Waiting for: Soak"):
        assert text in out
    assert r"Failed on eu-2: crashed\x1b[2J again" in out
    assert r"Reason: fix\x07" in out
    as_yaml = (await hub.run("rollout status web-1 -o yaml")).out
    assert yaml.load(as_yaml)["spec"]["reason"] == "fix\x07"


async def test_pause_resume_and_cancel_reach_every_active_rollout(hub):
    await hub.rollout(8, "COMPLETED", PASSED, PASSED)
    await hub.rollout(9, "RUNNING", PASSED, INSIDE)
    await hub.rollout(10, "RUNNING", INSIDE)
    done = await hub.run("rollout pause rs-basic")
    assert done.out == "Rollout/web-9 paused\nRollout/web-10 paused\n"
    assert "already paused" in (await hub.run("rollout pause web-9")).out
    await hub.run("rollout resume web-9")
    assert await hub.having("paused") == {"web-10": True}
    await hub.run("rollout cancel web")
    assert await hub.having("cancelled") == {"web-9": True, "web-10": True}
    rows = [line.split()[:2] for line in (await hub.run("get rollouts")).out.splitlines()[1:]]
    assert rows[::2] == [["Rollout/web-8", "Completed"], ["Rollout/web-10", "Running"]]


async def test_resuming_a_failed_rollout_points_to_start(hub):
    await hub.rollout(1, "FAILED", PASSED | {"state": "FAILED"})
    done = await hub.run("rollout resume web")
    assert done.code == 1
    assert "sealane rollout start web" in done.err


async def test_approval_goes_to_the_rollout_that_waits_unless_another_is_named(hub):
    await hub.rollout(1, "RUNNING", PASSED, waitingFor=APPROVAL, currentStage="rest")
    await hub.rollout(2, "RUNNING", INSIDE)
    await hub.run("rollout approve web")
    assert await hub.having("approvedStages") == {"web-1": ["rest"]}
    assert "waits for no approval" in (await hub.run("rollout approve web-2")).err
    assert "1 canary, 2 rest" in (await hub.run("rollout approve web-2 --stage 0")).err
    assert "already begun" in (await hub.run("rollout approve web-2 --stage canary")).err
    await hub.run("rollout approve web-2 --stage 2")
    assert await hub.having("approvedStages") == {"web-1": ["rest"], "web-2": ["rest"]}


async def test_only_an_occupied_stage_is_completed(hub):
    await hub.rollout(1, "RUNNING", PASSED, INSIDE)
    await hub.rollout(2, "RUNNING", INSIDE)
    assert "name one of: web-1, web-2" in (await hub.run("rollout complete-stage web")).err
    assert "is in canary" in (await hub.run("rollout complete-stage web-2 --stage rest")).err
    await hub.run("rollout complete-stage web --stage 1")
    assert await hub.having("completedStages") == {"web-2": ["canary"]}


@pytest.mark.parametrize("moves_on", [False, True])
async def test_a_conflict_is_retried_but_never_onto_the_next_stage(hub, monkeypatch, moves_on):
    await hub.rollout(1, "RUNNING", INSIDE)
    stale = [await read_selection(hub.client, hub.namespace, "web")]
    stages = [{"name": "canary"} | PASSED, {"name": "rest"} | INSIDE]
    await hub.report("Rollout", "web-1", **({"stages": stages} if moves_on else {"message": "x"}))

    def action(selection):
        return actions.complete_stage(stale.pop() if stale else selection)

    perform = partial(actions.perform, hub.client, hub.namespace, "web", action)
    if moves_on:
        with pytest.raises(Refused, match="moved on"):
            await perform()
    else:
        await perform()
    assert await hub.having("completedStages") == ({} if moves_on else {"web-1": ["canary"]})


async def test_undo_takes_back_the_newest_change_and_cancels_the_queued_ones(hub):
    await hub.rollout(2, "COMPLETED", PASSED, spec={"clusters": ["eu-1"]})
    await hub.rollout(3, "RUNNING", INSIDE)
    await hub.rollout(4, "FAILED", PASSED, rollback={"startTime": THEN, "endTime": THEN})
    await hub.rollout(5, "RUNNING")
    assert "no earlier good rollout" in (await hub.run("rollout undo web")).err
    await hub.rollout(1, "COMPLETED", PASSED, PASSED)
    assert "Rollout/web-3 is" in (await hub.run("rollout undo web-2")).err
    assert not await hub.having("cancelled")
    assert (await hub.run("rollout undo web")).code == 0
    assert await hub.having("undo") == {"web-3": True}
    assert await hub.having("cancelled") == {"web-5": True}


async def test_start_checks_its_flags_and_reports_the_operators_refusal(hub):
    assert "did you mean eu-1?" in (await hub.run("rollout start web --clusters eu1")).err
    for empty in ("--clusters=", "--revision="):
        assert (await hub.run(f"rollout start web {empty}")).code == 2
    assert not await hub.all()
    flags = "--revision abc --clusters eu-1,us-1 --skip-soak --reason fire"
    starting = asyncio.create_task(hub.run(f"rollout start web {flags}"))
    [(name, rollout)] = (await until(hub.all)).items()
    await hub.report("Rollout", name, state="FAILED", message="there is no commit abc")
    done = await starting
    assert (done.code, done.err) == (1, f"Rollout/{name} Failed: there is no commit abc")
    assert rollout["metadata"]["labels"] == {RELEASE_LABEL: "web"}
    assert rollout["spec"] == {
        "releaseRef": {"name": "web"},
        "revision": "abc",
        "clusters": ["eu-1", "us-1"],
        "skipSoak": True,
        "reason": "fire",
    }


@pytest.mark.parametrize(("end", "code"), [("COMPLETED", 0), ("FAILED", 1), ("RUNNING", 3)])
async def test_waiting_follows_a_superseded_rollout(hub, end, code):
    await hub.rollout(1, "CANCELLED", stateReason="Superseded", message="superseded by web-3")
    await hub.rollout(2, "COMPLETED", spec={"clusters": ["eu-1"]})
    await hub.rollout(3, "RUNNING", INSIDE)
    limit = "0.2s" if code == 3 else "1m"
    waiting = asyncio.create_task(hub.run(f"rollout status web-1 --timeout {limit} -o json"))
    await hub.report("Rollout", "web-3", state=end)
    done = await waiting
    assert (done.code, json.loads(done.out)["metadata"]["name"]) == (code, "web-3")


async def test_prune_deletes_only_confirmed_children_that_are_still_departed(hub):
    for cluster, owner in (("old", "web"), ("back", "web"), ("eu-1", "web"), ("alien", "other")):
        marks = {"labels": {RELEASE_LABEL: owner}, "annotations": {CLUSTER_ANNOTATION: cluster}}
        await hub.put("ManifestSet", f"web-{cluster}", TEMPLATE["spec"], **marks)
    await hub.put("Cluster", "eu-1", {"fleet": "prod"})
    left = ("old", "alien", "eu-1", "back")
    departed = [{"cluster": name, "child": f"web-{name}"} for name in left]
    await hub.report("FleetRelease", "web", departed=departed)
    for answer in ("", "n\n"):
        done = await hub.run("rollout prune web", stdin=answer)
        assert (done.code, len(await hub.all("ManifestSet"))) == (1, 4)
    assert "ManifestSet/web-old: old has left; what it deployed will be DESTROYED" in done.err
    selection = await read_selection(hub.client, hub.namespace, "web")
    listed = await departed_children(hub.client, selection)
    await hub.report("FleetRelease", "web", departed=departed[:3])
    assert await prune_children(hub.client, selection, listed[:1]) == []
    assert (await hub.run("rollout prune web", stdin="y\n")).out == "ManifestSet/web-old deleted\n"
    assert set(await hub.all("ManifestSet")) == {"web-back", "web-eu-1", "web-alien"}


async def planned(hub, line):
    """Each step, with its distance from the first in whole minutes."""
    plan = json.loads((await hub.run(f"rollout plan {line} -o json")).out)
    times = [datetime.fromisoformat(step["time"]) for step in plan["steps"]]
    return [
        ((time - times[0]).total_seconds() // 60, step["rollout"], *step["clusters"])
        + (("approval",) if step["needsApproval"] else ())
        for time, step in zip(times, plan["steps"], strict=True)
    ]


async def test_plan_follows_soaks_approvals_and_calendars_and_changes_nothing(hub):
    now = datetime.now(UTC)
    sale = {"start": THEN, "end": timestamp(now + timedelta(hours=5, seconds=59))}
    await hub.put("Cluster", "eu-1", {"fleet": "prod"}, labels={"canary": "true"})
    await hub.put("Cluster", "us-1", {"fleet": "prod"})
    await hub.put("Cluster", "us-2", {"fleet": "prod", "maintenance": {"exclusions": [sale]}})
    new = "web (new)"
    assert await planned(hub, "web") == [
        (0, new, "eu-1"),
        (60, new, "us-1", "approval"),
        (300, new, "us-2", "approval"),
    ]
    urgent = await planned(hub, "web --skip-soak --ignore-maintenance")
    assert urgent == [(0, new, "eu-1"), (0, new, "us-1", "us-2", "approval")]
    assert not await hub.all()
    frozen = {"frozen": {"template": TEMPLATE}}
    await hub.rollout(1, None, spec=frozen | {"paused": True})
    assert "web-1 stops at stage canary: paused" in (await hub.run("rollout plan web")).out


async def test_plan_suggests_a_command_that_works_once_the_rollout_exists(hub):
    await hub.put("Cluster", "us-1", {"fleet": "prod"})
    command = "rollout complete-stage FleetRelease/web"
    assert f"`sealane {command}`" in (await hub.run("rollout plan web")).out
    [end] = json.loads((await hub.run("rollout plan web -o json")).out)["rollouts"]
    assert f"`sealane {command}`" in end["waitingFor"]["message"]
    await hub.rollout(1, "RUNNING", INSIDE)
    assert (await hub.run(command)).code == 0


async def test_plan_lets_a_release_follow_the_one_that_it_depends_on(hub):
    await hub.put("Cluster", "eu-1", {"fleet": "prod"}, labels={"canary": "true"})
    spec = {"sequenceRef": {"name": "main"}, "template": TEMPLATE, "dependsOn": [{"name": "web"}]}
    await hub.put("FleetRelease", "app", spec)
    assert await planned(hub, "main") == [(0, "web (new)", "eu-1"), (0, "app (new)", "eu-1")]
    assert "waits for FleetRelease web" in (await hub.run("rollout plan app")).out


async def test_a_start_that_failed_does_not_hide_later_rollouts(hub):
    await hub.put("Rollout", "web-zz", {"releaseRef": {"name": "web"}}, {"state": "FAILED"})
    await hub.rollout(1, "COMPLETED", PASSED, PASSED)
    assert (await hub.run("rollout status web --wait")).code == 0


async def test_up_once_waits_out_a_soak_but_not_an_approval(world):
    fleet, hub = Fleet(world), Hub(world)
    await fleet.join("a", "canary")
    await fleet.join("b", "rest")
    await fleet.push("A")
    stages = stage("canary", soakDuration="1h"), stage("rest", requireApproval=True)
    await fleet.start(sequence(*stages), release())
    await fleet.waits(1, "Soak")
    resting = asyncio.create_task(at_rest(world.operator))
    await world.settle()
    assert not resting.done()
    await world.skip(3602)
    await asyncio.wait_for(resting, 60)
    assert (await hub.run("rollout approve web")).out == "Rollout/web-1 approved for stage rest\n"
    assert (await hub.run("rollout status web --timeout 1m")).code == 0
    assert await fleet.version("b") == "A"


def upgrade(version, number=1):
    asked = {"type": "TYPE_CONTROL_PLANE", "desiredVersion": version}
    return {"sequenceRef": {"name": "main"}, "versionUpgrade": asked, "number": number}


async def test_start_asks_for_an_upgrade_and_leaves_its_number_to_the_operator(hub):
    for flags in ("--nodes=", "--nodes latest", "--nodes 1.34 --control-plane 1.34"):
        assert (await hub.run(f"rollout start main {flags}")).code == 2
    assert "RolloutSequence/main" in (await hub.run("rollout start web --nodes 1.34")).err
    starting = asyncio.create_task(hub.run("rollout start main --nodes v1.34 --skip-soak"))
    [(name, rollout)] = (await until(hub.all)).items()
    assert rollout["spec"] == {
        "sequenceRef": {"name": "main"},
        "versionUpgrade": {"type": "TYPE_NODE_POOL", "desiredVersion": "1.34"},
        "skipSoak": True,
    }
    await hub.client.patch(ROLLOUTS, hub.namespace, name, {"spec": {"number": 1}})
    assert (await starting).out == f"Rollout/{name} started for nodes 1.34\n"


async def test_an_upgrade_is_paused_and_waived_but_never_undone(hub):
    await hub.rollout(1, "COMPLETED", PASSED, PASSED)
    await hub.rollout(2, "COMPLETED", PASSED, PASSED)
    status = {"state": "RUNNING", "stages": [{"name": "canary"} | INSIDE]}
    await hub.put("Rollout", "up", upgrade("1.34.1"), status)
    assert "Upgrade: control plane 1.34.1" in (await hub.run("rollout status main")).out
    assert "did you mean eu-1?" in (await hub.run("rollout approve main --waive eu1")).err
    for line in ("approve main --waive eu-1", "pause main", "complete-stage up"):
        assert (await hub.run(f"rollout {line}")).code == 0
    assert await hub.having("waivedClusters") == {"up": ["eu-1"]}
    assert await hub.having("paused") == {"up": True}
    assert await hub.having("completedStages") == {"up": ["canary"]}
    for target in ("up", "main"):
        assert "`sealane rollout cancel up`" in (await hub.run(f"rollout undo {target}")).err
    assert not await hub.having("undo")
    await hub.report("Rollout", "up", state="FAILED")
    assert "start main --control-plane 1.34.1" in (await hub.run("rollout resume up")).err


async def test_plan_follows_an_available_version_through_control_planes_and_nodes(hub):
    ready = {"type": "Ready", "status": "True", "reason": "Succeeded", "message": ""}
    seen = {"controlPlaneVersion": "v1.33.2", "nodeVersions": {"v1.33.2": 2}, "identity": "x"}
    seen["conditions"] = [ready | {"lastTransitionTime": THEN}]
    await hub.put("Cluster", "eu-1", {"fleet": "prod"}, seen, labels={"canary": "true"})
    await hub.put("Cluster", "us-1", {"fleet": "prod"}, seen)
    await hub.client.delete(RELEASES, hub.namespace, "web")
    for version, cause in (("1.35", "cannot skip a minor"), ("1.32", "downgrade")):
        assert cause in (await hub.run(f"rollout plan main --control-plane {version}")).err
    plane, nodes = "control plane 1.34.1 (new)", "nodes 1.34.1 (new)"
    by_hand = [(0, plane, "eu-1"), (60, plane, "us-1", "approval")]
    assert await planned(hub, "main --control-plane 1.34.1") == by_hand
    offer = {"spec": {"availableVersions": ["1.34.1"]}}
    await hub.client.patch(SEQUENCES, hub.namespace, "main", offer)
    following = [(60, nodes, "eu-1"), (120, nodes, "us-1", "approval")]
    assert await planned(hub, "main") == by_hand + following


async def test_undo_waits_for_the_rollback_and_exits_0_if_it_ended_well(world):
    fleet, hub = Fleet(world), Hub(world)
    await fleet.join("a", "canary")
    await fleet.push("A")
    await fleet.start(sequence(stage("canary")), release())
    await fleet.reaches(1, "COMPLETED")
    await fleet.push("B")
    await fleet.reaches(2, "COMPLETED")
    done = await hub.run("rollout undo web --timeout 1m")
    assert (done.code, await fleet.version("a")) == (0, "A"), done.err


def test_a_rollback_that_left_a_cluster_behind_did_not_end_well():
    rollback = {"startTime": THEN, "endTime": THEN}
    assert is_restored({"status": {"rollback": rollback}})
    assert not is_restored({"status": {"rollback": rollback | {"incomplete": True}}})
