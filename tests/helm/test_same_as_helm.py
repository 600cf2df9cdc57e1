"""Sealane and the real `helm` do the same to a cluster, given the same chart and values.

Each has an API server of its own. After each step, the live objects, the order of the hooks and
the release records must be equal.
"""

import contextlib
import json

import pytest

from sealane.api.view import View
from sealane.base.aio import gather_or_cancel
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.errors import NotFound
from sealane.kube.resources import CONFIG_MAPS, CRDS, DEPLOYMENTS, PODS, SECRETS, Resource
from tests.support.chart_servers import chart_repository
from tests.support.feature_chart import documents, feature_chart, hook
from tests.support.manifests import manifest
from tests.support.previews import approve
from tests.support.side_by_side import JOBS, Side, compare

APP = "chartrelease/app"
ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
KINDS = [
    ACCOUNTS,
    CONFIG_MAPS,
    SECRETS,
    JOBS,
    PODS,
    DEPLOYMENTS,
    Resource("v1", "Service", "services"),
]
# Without --wait, Helm may render before the chart's CRDs are served.
INSTALL = ["upgrade", "--install", "--create-namespace", "--wait", "app"]


class Pair:
    def __init__(self, world, repository, helm, sealane):
        self.world, self.repository, self.helm, self.sealane = world, repository, helm, sealane
        self.group = f"{world.namespace}.example.com"
        self.groups = [self.group, f"cache.{self.group}", f"search.{self.group}"]
        self.publish("1.0.0")

    def publish(self, version, **templates):
        self.version = version
        self.url = self.repository.publish(feature_chart(self.group, version, **templates))

    async def deploy(self, values, *flags, fails=False, **spec):
        """`flags` ask of Helm what `spec` asks of Sealane."""
        given = f"--set-json={json.dumps(values)}"
        await gather_or_cancel(
            self.helm.helm(*INSTALL, self.url, given, *flags, fails=fails),
            self.deploy_with_sealane(values, fails=fails, **spec),
        )
        if spec.get("test") and not fails:
            await self.helm.helm("test", "app")

    async def deploy_with_sealane(self, values, fails=False, **spec):
        where = {"namespace": self.sealane.namespace, "createNamespace": True}
        spec = {"chart": self.url} | ({"values": values} if values else {}) | where | spec
        await self.world.apply(manifest("ChartRelease", "app", "sealane.dev/v1", spec=spec))
        await self.world.edit(APP, suspend=None)
        if fails:
            await self.suspended()
        else:
            ends = ("Ready", "Failed", "Stalled")
            view = View(await self.world.wait(APP, lambda r: r["status"].get("phase") in ends))
            assert view.ready, view.message

    async def suspend(self):
        await self.world.edit(APP, suspend=True)
        await self.suspended()

    async def suspended(self):
        async def check():
            return (await self.world.get(APP)).get("status", {}).get("phase") == "Suspended"

        await self.world.until(APP, check)

    async def helm_on_both(self, *arguments):
        await gather_or_cancel(self.helm.helm(*arguments), self.sealane.helm(*arguments))

    async def uninstall(self):
        await self.world.delete(APP)
        await gather_or_cancel(self.helm.helm("uninstall", "app"), self.world.gone(APP))

    async def same(self, reports=False, but=()):
        """Asserts that the two sides have no differences but these, and returns Sealane's."""
        widgets = [Resource(f"{group}/v1", "Widget", "widgets") for group in self.groups]
        kinds = [*KINDS, *widgets]
        state, differences = await compare(self.helm, self.sealane, kinds, reports=reports)
        assert differences == list(but), "\n".join(differences)
        assert await self.crds(self.sealane) == await self.crds(self.helm)
        place = f"/{self.sealane.namespace}/"
        objects = {name.replace(place, "/"): obj for name, obj in state["objects"].items()}
        history = sorted((each["release"] for each in state["records"].values()), key=_version)
        statuses = {each["version"]: each["info"]["status"] for each in history}
        return state | {"objects": objects, "history": statuses}

    async def crds(self, side):
        found = [await side.client.find(CRDS, "", f"widgets.{group}") for group in self.groups]
        return [each and each["spec"] for each in found]


def _version(release):
    return release["version"]


@pytest.fixture
async def pair(world, member_plane):
    namespace = f"{world.namespace}-app"
    async with contextlib.AsyncExitStack() as stack:
        other = await stack.enter_async_context(
            KubeClient(load_connection(member_plane.kubeconfig))
        )
        helm = Side(other, member_plane.kubeconfig, world.dir / "helm", namespace)
        sealane = Side(world.client, world.kubeconfig, world.dir / "sealane", namespace)
        pair = Pair(world, stack.enter_context(chart_repository()), helm, sealane)
        # Sealane would try a failed run again, and Helm does not.
        sealane.before_failure = lambda: world.edit(APP, suspend=True)
        for side in (helm, sealane):
            await stack.enter_async_context(side.watching(KINDS))
        await world.start()
        yield pair
        await world.stop(interrupt=True)
        for side in (helm, sealane):
            for group in pair.groups:
                with contextlib.suppress(NotFound):
                    await side.client.delete(CRDS, "", f"widgets.{group}")


def facts(state):
    return state["objects"]["ConfigMap/facts"]["data"]


@pytest.mark.long
async def test_an_install_an_upgrade_a_rollback_and_an_uninstall(pair):
    await pair.deploy({"colour": "red"})
    state = await pair.same()
    assert state["order"].splitlines() == [
        "create ConfigMap/z-first",
        "create Secret/a-token",
        "create ServiceAccount/runner",
        "create ConfigMap/runner",
        "create Job/migrate",
        "finish Job/migrate",
        "delete Job/migrate",
        "delete ConfigMap/runner",
        "delete ServiceAccount/runner",
        "objects",
        "create ConfigMap/cache-ready",
        "create ConfigMap/installed",
        "create Pod/announce",
        "finish Pod/announce",
        "delete Pod/announce",
    ]
    served = [facts(state)[key] for key in ("widgets", "cacheWidgets", "searchWidgets")]
    assert served == ["true", "true", "false"]

    pair.publish("2.0.0")
    await pair.deploy({"colour": "blue", "extras": False, "cache": {"enabled": False}})
    state = await pair.same(reports=True)
    assert facts(state)["revisions"] == "1,2,"
    assert state["objects"].keys() & {"ConfigMap/extra", "ConfigMap/kept"} == {"ConfigMap/kept"}
    assert state["get notes"].count("This is revision 2.") == 1

    await pair.suspend()
    await pair.helm_on_both("rollback", "app", "1")
    state = await pair.same()
    assert state["history"] == {1: "superseded", 2: "superseded", 3: "deployed"}
    assert state["objects"]["Widget/main"]["spec"] == {"colour": "red"}

    await pair.deploy({"colour": "green"})
    assert facts(await pair.same())["revisions"] == "1,4,"

    await pair.uninstall()
    state = await pair.same()
    assert state["history"] == {}
    assert {"ConfigMap/archive", "ConfigMap/farewell"} <= state["objects"].keys()
    assert "ConfigMap/facts" not in state["objects"]


@pytest.mark.long
async def test_helm_upgrades_tests_and_uninstalls_what_sealane_installed(pair):
    await pair.deploy({"colour": "red"})
    await pair.same(reports=True)
    await pair.suspend()

    pair.publish("2.0.0")
    await pair.helm_on_both("upgrade", "app", pair.url, "--reuse-values", "--set=extras=false")
    state = await pair.same(reports=True)
    assert state["get values"] == {"colour": "red", "extras": False}

    await pair.helm_on_both("test", "app")
    assert "finish Pod/probe" in (await pair.same(reports=True))["order"]

    await pair.helm_on_both("uninstall", "app")
    assert "ConfigMap/facts" not in (await pair.same())["objects"]


@pytest.mark.long
async def test_sealane_upgrades_and_uninstalls_what_helm_installed(pair):
    await pair.helm_on_both(*INSTALL, pair.url, "--set=web=false")
    await pair.same()

    async def approve_the_deletions():
        waiting = await pair.world.wait(APP, lambda r: View(r).waiting_plan)
        await approve(pair.world, APP, waiting["status"]["plan"])

    await gather_or_cancel(pair.deploy({"colour": "red", "extras": False}), approve_the_deletions())
    assert (await pair.same(reports=True))["history"] == {1: "superseded", 2: "deployed"}

    await pair.uninstall()
    assert (await pair.same())["history"] == {}


@pytest.mark.long
async def test_values_are_reused_or_reset_and_history_is_cut(pair):
    reuse, short = "--reuse-values", "--history-max=2"
    await pair.deploy({"colour": "red", "global": {"zone": "south"}, "big": 10_000_000})
    await pair.same()

    pair.publish("2.0.0")
    await pair.deploy({"extras": False}, reuse, short, reuseValues=True, maxHistory=2)
    assert (await pair.same(reports=True))["get values"]["colour"] == "red"

    await pair.deploy({"global": {"tier": 1}}, reuse, short, reuseValues=True, maxHistory=2)
    state = await pair.same(reports=True)
    assert state["get values"]["global"] == {"zone": "south", "tier": 1}
    assert state["history"] == {2: "superseded", 3: "deployed"}

    await pair.deploy({}, "--reset-values", "--history-max=1", maxHistory=1)
    assert json.loads(facts(await pair.same(reports=True))["values"])["colour"] == "grey"


@pytest.mark.long
async def test_the_charts_tests_run_after_an_install_and_an_upgrade(pair):
    for colour in ("red", "blue"):
        await pair.deploy({"colour": colour}, test=True)
        order = (await pair.same(reports=True))["order"].splitlines()
        assert order[-2:] == ["finish Pod/probe", "delete ConfigMap/probe-settings"]


@pytest.mark.long
async def test_options_for_hooks_notes_and_the_description(pair):
    flags = ["--no-hooks", "--render-subchart-notes", "--description=from git"]
    spec = {"disableWebhooks": True, "renderSubchartNotes": True, "description": "from git"}
    for colour in ("red", "blue"):
        await pair.deploy({"colour": colour}, *flags, **spec)
        state = await pair.same(reports=True)
        assert state["order"] == "objects\n"
        assert state["get notes"].count("This is revision") == 2


@pytest.mark.long
@pytest.mark.parametrize("event", ["pre-upgrade", "post-upgrade"])
async def test_a_failed_atomic_upgrade_is_rolled_back(pair, event):
    await pair.deploy({"colour": "red"})
    await pair.same()

    failing = hook("Job", "check", event, 5, "hook-failed", fails=True)
    pair.publish("2.0.0", check=documents(failing, manifest("ConfigMap", "new")))
    values = {"colour": "blue", "extras": False}
    await pair.deploy(values, "--rollback-on-failure", atomic=True, fails=True)
    state = await pair.same(reports=True)
    assert list(state["history"].values())[1:] == ["failed", "deployed"]
    assert state["objects"]["Widget/main"]["spec"] == {"colour": "red"}
    assert "create ConfigMap/rolled-back" in state["order"]


@pytest.mark.long
async def test_a_failed_atomic_install_is_uninstalled(pair):
    pair.publish("2.0.0", check=documents(hook("Job", "check", "post-install", fails=True)))
    await pair.deploy({}, "--rollback-on-failure", atomic=True, fails=True)
    state = await pair.same()
    assert state["history"] == {}
    assert "Job/check" in state["objects"]


@pytest.mark.long
async def test_a_failed_pre_install_hook_is_followed_by_another_install(pair):
    pair.publish("2.0.0", check=documents(hook("Job", "check", "pre-install", fails=True)))
    await pair.deploy({}, fails=True)
    assert (await pair.same(reports=True))["history"] == {1: "failed"}

    pair.publish("3.0.0")
    await gather_or_cancel(
        pair.helm.helm("install", "--replace", "--wait", "app", pair.url),
        pair.deploy_with_sealane({}),
    )
    # Sealane supersedes the failed revision, as `helm upgrade` would.
    first = "[records][sh.helm.release.v1.app.v1]"
    status = '[status]: Helm has "failed", Sealane has "superseded"'
    state = await pair.same(but=[f"{first}[labels]{status}", f"{first}[release][info]{status}"])
    assert state["history"] == {1: "superseded", 2: "deployed"}
    assert "create ConfigMap/installed" in state["order"]


@pytest.mark.long
async def test_a_failed_upgrade_is_recorded_and_only_helm_leaks_its_objects(pair):
    await pair.deploy({})
    pair.publish("2.0.0", check=documents(hook("Pod", "check", "post-upgrade", fails=True)))
    await pair.deploy({"colour": "red"}, fails=True)
    assert (await pair.same(reports=True))["history"] == {1: "deployed", 2: "failed"}

    pair.publish("3.0.0")
    await pair.deploy({"colour": "blue"})
    leaked = (CONFIG_MAPS, pair.helm.namespace, "revision-2")
    # With no annotations, its deletion does not count as one of the release's writes.
    await pair.helm.client.patch(*leaked, {"metadata": {"annotations": None}})
    await pair.helm.client.delete(*leaked)
    state = await pair.same(reports=True)
    assert state["history"] == {1: "superseded", 2: "failed", 3: "deployed"}
