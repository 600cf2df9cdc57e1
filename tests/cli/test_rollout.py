"""The steering commands against a real API server. The tests write the operator's statuses."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sealane.api.fleet_release import CLUSTER_ANNOTATION, RELEASE_LABEL
from sealane.api.rollout import Rollback, RolloutStatus
from sealane.base.clock import timestamp
from sealane.base.errors import SealaneError
from sealane.cli.main import sealane
from sealane.cli.states import is_judged, is_restored
from sealane.cli.up_runner import at_rest
from sealane.kube import yaml
from sealane.kube.resources import Resource
from sealane.registry import find_kind
from sealane.service import rollouts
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


class Desk:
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
            code = getattr(error, "code", 1)
        elif error and not isinstance(error, SystemExit):
            raise error
        return SimpleNamespace(code=code, out=done.stdout, err=f"{done.stderr}{error or ''}")


@pytest.fixture
async def desk(world):
    desk = Desk(world)
    members = [{"name": "canary", "clusters": ["eu-1"]}, {"name": "rest", "clusters": ["us-1"]}]
    spec = {"stages": STAGES, "rolloutSequenceId": "rs-basic"}
    await desk.put("RolloutSequence", "main", spec, {"stages": members})
    spec = {"sequenceRef": {"name": "main"}, "template": TEMPLATE}
    await desk.put("FleetRelease", "web", spec, {"clusters": 2})
    return desk


async def test_every_form_of_target_finds_the_rollout(desk):
    await desk.rollout(1, "RUNNING", INSIDE)
    ids = [f"{desk.namespace}/rs-basic"]
    ids += [f"projects/{desk.namespace}/locations/global/rolloutSequences/rs-basic"]
    for target in ["", "web", "web-1", "frel/web", "Rollout/web-1", "seq/main", "rs-basic", *ids]:
        done = await desk.run(f"rollout status {target}", namespaced=target not in ids)
        assert "Rollout/web-1 Running" in done.out, target
    assert "did you mean web?" in (await desk.run("rollout pause wbe")).err
    await desk.put("RolloutSequence", "web", {"stages": STAGES})
    assert "RolloutSequence/web, FleetRelease/web" in (await desk.run("rollout pause web")).err
    assert not await desk.having("paused")


async def test_status_shows_the_soak_the_failures_and_the_wait_as_plain_text(desk):
    now = datetime.now(UTC)
    failures = [{"cluster": "eu-2", "message": "crashed\x1b[2J\nagain"}]
    soaking = INSIDE | {"state": "SOAKING", "clusters": 3, "done": 2, "failed": 1}
    soaking |= {"failures": failures, "soakStartTime": timestamp(now - timedelta(minutes=19.5))}
    wait = {"reason": "Soak", "message": "soaking", "until": timestamp(now + timedelta(hours=2))}
    await desk.rollout(1, "RUNNING", soaking, spec={"reason": "fix\x07"}, waitingFor=wait)
    out = (await desk.run("rollout status web")).out
    for text in ("2/3, 1 failed", "40m", "left of 1h", "(in 1h59m)", "Waiting for: Soak"):
        assert text in out
    assert r"Failed on eu-2: crashed\x1b[2J again" in out
    assert r"Reason: fix\x07" in out
    as_yaml = (await desk.run("rollout status web-1 -o yaml")).out
    assert yaml.load(as_yaml)["spec"]["reason"] == "fix\x07"


async def test_pause_resume_and_cancel_reach_all_that_is_under_way(desk):
    await desk.rollout(8, "COMPLETED", PASSED, PASSED)
    await desk.rollout(9, "RUNNING", PASSED, INSIDE)
    await desk.rollout(10, "RUNNING", INSIDE)
    done = await desk.run("rollout pause rs-basic")
    assert done.out == "Rollout/web-9 paused\nRollout/web-10 paused\n"
    assert "already paused" in (await desk.run("rollout pause web-9")).out
    await desk.run("rollout resume web-9")
    assert await desk.having("paused") == {"web-10": True}
    await desk.run("rollout cancel web")
    assert await desk.having("cancelled") == {"web-9": True, "web-10": True}
    rows = [line.split()[:2] for line in (await desk.run("get rollouts")).out.splitlines()[1:]]
    assert rows[::2] == [["Rollout/web-8", "Completed"], ["Rollout/web-10", "Running"]]
    assert not any(map(is_judged, (await desk.all()).values()))


async def test_resuming_a_failed_rollout_points_to_start(desk):
    await desk.rollout(1, "FAILED", PASSED | {"state": "FAILED"})
    done = await desk.run("rollout resume web")
    assert done.code == 1
    assert "sealane rollout start web" in done.err


async def test_approval_goes_to_the_rollout_that_waits_unless_another_is_named(desk):
    await desk.rollout(1, "RUNNING", PASSED, waitingFor=APPROVAL, currentStage="rest")
    await desk.rollout(2, "RUNNING", INSIDE)
    await desk.run("rollout approve web")
    assert await desk.having("approvedStages") == {"web-1": ["rest"]}
    assert "waits for no approval" in (await desk.run("rollout approve web-2")).err
    assert "1 canary, 2 rest" in (await desk.run("rollout approve web-2 --stage 0")).err
    assert "already begun" in (await desk.run("rollout approve web-2 --stage canary")).err
    await desk.run("rollout approve web-2 --stage 2")
    assert await desk.having("approvedStages") == {"web-1": ["rest"], "web-2": ["rest"]}


async def test_only_an_occupied_stage_is_completed(desk):
    await desk.rollout(1, "RUNNING", PASSED, INSIDE)
    await desk.rollout(2, "RUNNING", INSIDE)
    assert "name one of: web-1, web-2" in (await desk.run("rollout complete-stage web")).err
    assert "is in canary" in (await desk.run("rollout complete-stage web-2 --stage rest")).err
    await desk.run("rollout complete-stage web --stage 1")
    assert await desk.having("completedStages") == {"web-2": ["canary"]}


@pytest.mark.parametrize("moves_on", [False, True])
async def test_a_conflict_is_retried_but_never_onto_the_next_stage(desk, monkeypatch, moves_on):
    await desk.rollout(1, "RUNNING", INSIDE)
    stale = [await rollouts.read_scope(desk.client, desk.namespace, "web")]
    stages = [{"name": "canary"} | PASSED, {"name": "rest"} | INSIDE]
    await desk.report("Rollout", "web-1", **({"stages": stages} if moves_on else {"message": "x"}))

    def order(scope):
        return rollouts.complete_stage(stale.pop() if stale else scope)

    steer = partial(rollouts.steer, desk.client, desk.namespace, "web", order)
    if moves_on:
        with pytest.raises(rollouts.Refused, match="moved on"):
            await steer()
    else:
        await steer()
    assert await desk.having("completedStages") == ({} if moves_on else {"web-1": ["canary"]})


async def test_undo_takes_back_the_newest_change_and_cancels_those_in_line(desk):
    await desk.rollout(2, "COMPLETED", PASSED, spec={"clusters": ["eu-1"]})
    await desk.rollout(3, "RUNNING", INSIDE)
    await desk.rollout(4, "FAILED", PASSED, rollback={"startTime": THEN, "endTime": THEN})
    await desk.rollout(5, "RUNNING")
    assert "no earlier good rollout" in (await desk.run("rollout undo web")).err
    await desk.rollout(1, "COMPLETED", PASSED, PASSED)
    assert "Rollout/web-3 is" in (await desk.run("rollout undo web-2")).err
    assert not await desk.having("cancelled")
    assert (await desk.run("rollout undo web")).code == 0
    assert await desk.having("undo") == {"web-3": True}
    assert await desk.having("cancelled") == {"web-5": True}


async def test_start_checks_its_flags_and_reports_the_operators_refusal(desk):
    assert "did you mean eu-1?" in (await desk.run("rollout start web --clusters eu1")).err
    for empty in ("--clusters=", "--revision="):
        assert (await desk.run(f"rollout start web {empty}")).code == 2
    assert not await desk.all()
    flags = "--revision abc --clusters eu-1,us-1 --skip-soak --reason fire"
    starting = asyncio.create_task(desk.run(f"rollout start web {flags}"))
    [(name, rollout)] = (await until(desk.all)).items()
    await desk.report("Rollout", name, state="FAILED", message="there is no commit abc")
    done = await starting
    assert (done.code, done.err) == (1, f"Rollout/{name} cannot start: there is no commit abc")
    assert rollout["metadata"]["labels"] == {RELEASE_LABEL: "web"}
    assert rollout["spec"] == {
        "releaseRef": {"name": "web"},
        "revision": "abc",
        "clusters": ["eu-1", "us-1"],
        "skipSoak": True,
        "reason": "fire",
    }


@pytest.mark.parametrize(("end", "code"), [("COMPLETED", 0), ("FAILED", 1), ("RUNNING", 3)])
async def test_waiting_follows_a_superseded_rollout(desk, end, code):
    await desk.rollout(1, "CANCELLED", stateReason="Superseded", message="superseded by web-3")
    await desk.rollout(2, "COMPLETED", spec={"clusters": ["eu-1"]})
    await desk.rollout(3, "RUNNING", INSIDE)
    limit = "0.2s" if code == 3 else "1m"
    waiting = asyncio.create_task(desk.run(f"rollout status web-1 --timeout {limit} -o json"))
    await desk.report("Rollout", "web-3", state=end)
    done = await waiting
    assert (done.code, json.loads(done.out)["metadata"]["name"]) == (code, "web-3")


async def test_prune_deletes_only_confirmed_children_that_are_still_departed(desk):
    for cluster, owner in (("old", "web"), ("back", "web"), ("eu-1", "web"), ("alien", "other")):
        marks = {"labels": {RELEASE_LABEL: owner}, "annotations": {CLUSTER_ANNOTATION: cluster}}
        await desk.put("ManifestSet", f"web-{cluster}", TEMPLATE["spec"], **marks)
    await desk.put("Cluster", "eu-1", {"fleet": "prod"})
    left = ("old", "alien", "eu-1", "back")
    departed = [{"cluster": name, "child": f"web-{name}"} for name in left]
    await desk.report("FleetRelease", "web", departed=departed)
    for answer in ("", "n\n"):
        done = await desk.run("rollout prune web", stdin=answer)
        assert (done.code, len(await desk.all("ManifestSet"))) == (1, 4)
    assert "ManifestSet/web-old: old has left; what it deployed will be DESTROYED" in done.err
    scope = await rollouts.read_scope(desk.client, desk.namespace, "web")
    listed = await rollouts.departed(desk.client, scope)
    await desk.report("FleetRelease", "web", departed=departed[:3])
    assert await rollouts.prune(desk.client, scope, listed[:1]) == []
    assert (await desk.run("rollout prune web", stdin="y\n")).out == "ManifestSet/web-old deleted\n"
    assert set(await desk.all("ManifestSet")) == {"web-back", "web-eu-1", "web-alien"}


async def planned(desk, line):
    """Each step, with its distance from the first in whole minutes."""
    plan = json.loads((await desk.run(f"rollout plan {line} -o json")).out)
    times = [datetime.fromisoformat(step["time"]) for step in plan["steps"]]
    return [
        ((time - times[0]).total_seconds() // 60, step["rollout"], *step["clusters"])
        + (("approval",) if step["needsApproval"] else ())
        for time, step in zip(times, plan["steps"], strict=True)
    ]


async def test_plan_follows_soaks_approvals_and_calendars_and_changes_nothing(desk):
    now = datetime.now(UTC)
    sale = {"start": THEN, "end": timestamp(now + timedelta(hours=5, seconds=59))}
    await desk.put("Cluster", "eu-1", {"fleet": "prod"}, labels={"canary": "true"})
    await desk.put("Cluster", "us-1", {"fleet": "prod"})
    await desk.put("Cluster", "us-2", {"fleet": "prod", "maintenance": {"exclusions": [sale]}})
    new = "web (new)"
    assert await planned(desk, "web") == [
        (0, new, "eu-1"),
        (60, new, "us-1", "approval"),
        (300, new, "us-2", "approval"),
    ]
    urgent = await planned(desk, "web --skip-soak --ignore-maintenance")
    assert urgent == [(0, new, "eu-1"), (0, new, "us-1", "us-2", "approval")]
    assert not await desk.all()
    frozen = {"frozen": {"template": TEMPLATE}}
    await desk.rollout(1, None, spec=frozen | {"paused": True})
    assert "web-1 stops at stage canary: paused" in (await desk.run("rollout plan web")).out


async def test_plan_lets_a_release_follow_the_one_that_it_depends_on(desk):
    await desk.put("Cluster", "eu-1", {"fleet": "prod"}, labels={"canary": "true"})
    spec = {"sequenceRef": {"name": "main"}, "template": TEMPLATE, "dependsOn": [{"name": "web"}]}
    await desk.put("FleetRelease", "app", spec)
    assert await planned(desk, "main") == [(0, "web (new)", "eu-1"), (0, "app (new)", "eu-1")]
    assert "waits for FleetRelease web" in (await desk.run("rollout plan app")).out


async def test_a_start_that_failed_does_not_hide_later_rollouts(desk):
    await desk.put("Rollout", "web-zz", {"releaseRef": {"name": "web"}}, {"state": "FAILED"})
    await desk.rollout(1, "COMPLETED", PASSED, PASSED)
    assert (await desk.run("rollout status web --wait")).code == 0


async def test_up_once_waits_out_a_soak_but_not_an_approval(world):
    fleet, desk = Fleet(world), Desk(world)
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
    assert (await desk.run("rollout approve web")).out == "Rollout/web-1 approved for stage rest\n"
    assert (await desk.run("rollout status web --timeout 1m")).code == 0
    assert await fleet.version("b") == "A"


def upgrade(version, number=1):
    asked = {"type": "TYPE_CONTROL_PLANE", "desiredVersion": version}
    return {"sequenceRef": {"name": "main"}, "versionUpgrade": asked, "number": number}


async def test_start_asks_for_an_upgrade_and_leaves_its_number_to_the_operator(desk):
    for flags in ("--nodes=", "--nodes latest", "--nodes 1.34 --control-plane 1.34"):
        assert (await desk.run(f"rollout start main {flags}")).code == 2
    assert "RolloutSequence/main" in (await desk.run("rollout start web --nodes 1.34")).err
    starting = asyncio.create_task(desk.run("rollout start main --nodes v1.34 --skip-soak"))
    [(name, rollout)] = (await until(desk.all)).items()
    assert rollout["spec"] == {
        "sequenceRef": {"name": "main"},
        "versionUpgrade": {"type": "TYPE_NODE_POOL", "desiredVersion": "1.34"},
        "skipSoak": True,
    }
    await desk.client.patch(rollouts.ROLLOUTS, desk.namespace, name, {"spec": {"number": 1}})
    assert (await starting).out == f"Rollout/{name} started for nodes 1.34\n"


async def test_an_upgrade_is_steered_and_waived_but_never_undone(desk):
    await desk.rollout(1, "COMPLETED", PASSED, PASSED)
    await desk.rollout(2, "COMPLETED", PASSED, PASSED)
    status = {"state": "RUNNING", "stages": [{"name": "canary"} | INSIDE]}
    await desk.put("Rollout", "up", upgrade("1.34.1"), status)
    assert "Upgrade: control plane 1.34.1" in (await desk.run("rollout status main")).out
    assert "did you mean eu-1?" in (await desk.run("rollout approve main --waive eu1")).err
    for line in ("approve main --waive eu-1", "pause main", "complete-stage up"):
        assert (await desk.run(f"rollout {line}")).code == 0
    assert await desk.having("waivedClusters") == {"up": ["eu-1"]}
    assert await desk.having("paused") == {"up": True}
    assert await desk.having("completedStages") == {"up": ["canary"]}
    for target in ("up", "main"):
        assert "`sealane rollout cancel up`" in (await desk.run(f"rollout undo {target}")).err
    assert not await desk.having("undo")
    await desk.report("Rollout", "up", state="FAILED")
    assert "start main --control-plane 1.34.1" in (await desk.run("rollout resume up")).err


async def test_plan_follows_an_offer_through_control_planes_and_nodes(desk):
    ready = {"type": "Ready", "status": "True", "reason": "Succeeded", "message": ""}
    seen = {"controlPlaneVersion": "v1.33.2", "nodeVersions": {"v1.33.2": 2}, "identity": "x"}
    seen["conditions"] = [ready | {"lastTransitionTime": THEN}]
    await desk.put("Cluster", "eu-1", {"fleet": "prod"}, seen, labels={"canary": "true"})
    await desk.put("Cluster", "us-1", {"fleet": "prod"}, seen)
    await desk.client.delete(rollouts.RELEASES, desk.namespace, "web")
    for version, cause in (("1.35", "cannot skip a minor"), ("1.32", "downgrade")):
        assert cause in (await desk.run(f"rollout plan main --control-plane {version}")).err
    plane, nodes = "control plane 1.34.1 (new)", "nodes 1.34.1 (new)"
    by_hand = [(0, plane, "eu-1"), (60, plane, "us-1", "approval")]
    assert await planned(desk, "main --control-plane 1.34.1") == by_hand
    offer = {"spec": {"availableVersions": ["1.34.1"]}}
    await desk.client.patch(rollouts.SEQUENCES, desk.namespace, "main", offer)
    following = [(60, nodes, "eu-1"), (120, nodes, "us-1", "approval")]
    assert await planned(desk, "main") == by_hand + following


async def test_undo_waits_for_the_rollback_and_exits_0_if_it_ended_well(world):
    fleet, desk = Fleet(world), Desk(world)
    await fleet.join("a", "canary")
    await fleet.push("A")
    await fleet.start(sequence(stage("canary")), release())
    await fleet.reaches(1, "COMPLETED")
    await fleet.push("B")
    await fleet.reaches(2, "COMPLETED")
    done = await desk.run("rollout undo web --timeout 1m")
    assert (done.code, await fleet.version("a")) == (0, "A"), done.err


def test_a_rollback_that_left_a_cluster_behind_did_not_end_well():
    assert not is_restored(
        RolloutStatus(rollback=Rollback(start_time=THEN, end_time=THEN, incomplete=True))
    )
