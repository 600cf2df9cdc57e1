"""A soak counts only time that was watched, and keeps the evidence against it until it is saved."""

from types import SimpleNamespace

import pytest
from aiohttp import web

from sealane.base.errors import Deferred
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.reconciler.reconcile import Reconciler
from tests.support.api_proxy import serving
from tests.support.fleet import stage
from tests.support.members import Relay
from tests.support.waiting import until

HOUR = 3600


@pytest.fixture
async def site():
    """Answers an HTTP check with `status`, and a Prometheus check with 0 and `warnings`."""
    site = SimpleNamespace(status=200, warnings=[], answered=[])

    async def handle(_):
        site.answered.append(site.status)
        data = {"resultType": "scalar", "result": [0, "0"]}
        return web.json_response({"data": data, "warnings": site.warnings}, status=site.status)

    async with serving(handle) as site.url:
        yield site


def checked(soak, **check):
    return [stage("canary", soakDuration=soak, checks=[{"name": "up", **check}]), stage("rest")]


async def canary(fleet):
    await fleet.world.settle()
    return (await fleet.rollout(1, bool))["stages"][0]


async def test_a_check_that_fails_while_the_hub_is_away_fails_the_rollout(
    fleet, world, plane, site
):
    await fleet.begin(checked("1h", http={"url": site.url}, interval="500ms"))
    await fleet.waits(1, "Soak")
    await world.stop()
    async with Relay(plane) as hub:
        (world.dir / "hub").write_text(hub.kubeconfig)
        async with KubeClient(load_connection(world.dir / "hub")) as client:
            direct, world.client = world.client, client
            await world.start()
            world.client = direct
            await fleet.waits(1, "Soak")
            await world.settle()

            hub.cut()
            for status in (500, 200):
                site.status, site.answered = status, []
                await until(lambda: len(site.answered) >= 2)
            hub.mend()
            await world.clock.skip(10)
            assert "answered 500" in (await fleet.reaches(1, "FAILED"))["message"]
            await world.stop()
    assert await world.get("manifestset/web-two") is None


@pytest.mark.parametrize("with_checks", [True, False])
async def test_time_without_an_operator_does_not_count(fleet, world, site, with_checks):
    stages = checked("10m", http={"url": site.url}, interval="2m")
    if not with_checks:
        del stages[0]["checks"]
    await fleet.begin(stages)
    await fleet.soak(1, 300)
    await world.stop()
    await world.clock.skip(HOUR)
    await world.start()
    await fleet.rollout(1, lambda status: status["stages"][0].get("uncountedSeconds", 0) >= HOUR)
    await world.skip(200)
    assert (await canary(fleet))["state"] == "SOAKING"
    await world.skip(110)
    assert "soakBreaks" not in (await fleet.reaches(1, "COMPLETED"))["stages"][0]


async def test_a_partial_answer_of_prometheus_holds_the_soak(fleet, world, site):
    query = {"url": site.url, "query": "errors", "max": 1}
    site.warnings = ["PromQL info: metric might not be a counter"]
    await fleet.begin(checked("10m", prometheus=query, interval="5m"))
    await fleet.waits(1, "Soak")
    site.warnings = ["receive series from store 10.0.0.7: unavailable"]
    await world.skip(301)
    wait = (await fleet.waits(1, "Cluster"))["waitingFor"]
    assert (wait["check"], "may be partial" in wait["message"]) == ("up", True)
    await world.skip(600)
    assert await fleet.versions() == ["A", None]

    site.warnings = []
    await world.skip(31)
    await fleet.soak(1, 601)
    assert "soakBreaks" not in (await fleet.reaches(1, "COMPLETED"))["stages"][0]


async def test_a_confirmation_that_never_ends_fails_at_the_deadline(fleet, world, monkeypatch):
    await fleet.begin([stage("canary", soakDuration="1m", deadline="10m"), stage("rest")])
    await fleet.waits(1, "Soak")
    await world.settle()

    async def put_off(*arguments):
        raise Deferred

    monkeypatch.setattr(Reconciler, "reconcile", put_off)
    await world.skip(63)
    assert "until" in (await fleet.waits(1, "Confirmation"))["waitingFor"]
    await world.skip(500)
    assert (await canary(fleet))["state"] == "SOAKING"
    await world.skip(101)
    assert "not confirmed within" in (await fleet.reaches(1, "FAILED"))["message"]
    assert await world.get("manifestset/web-two") is None
