"""Three kinds of deployable cross three real API servers, gated by a real Prometheus."""

import contextlib
import hashlib
import json

import pytest

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from tests.support.chart_servers import chart_repository
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import config_map
from tests.support.plane import running_plane
from tests.support.prometheus import running_prometheus
from tests.support.pulumi import files_project

CLUSTERS = ("one", "two", "three")
RELEASES = ("web", "chart", "infra")
"""Each deploys a ConfigMap of its own name, which holds the version."""

# Pulumi's Kubernetes provider is a plugin to download, so the program brings its own.
PROGRAM = """
import json, ssl, urllib.request
import pulumi
from pulumi.dynamic import *

def apply(props):
    tls = ssl.create_default_context(cafile=props["ca"])
    tls.load_cert_chain(props["login"])
    body = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"version": props["version"]}}
    request = urllib.request.Request(
        f"{props['url']}/configmaps/infra?fieldManager=pulumi",
        json.dumps(body | {"metadata": {"name": "infra"}}).encode(),
        {"Content-Type": "application/apply-patch+yaml"},
        method="PATCH",
    )
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    urllib.request.build_opener(*handlers).open(request).close()
    return props

class ConfigMaps(ResourceProvider):
    def create(self, props):
        return CreateResult("infra", apply(props))

    def update(self, id, old, new):
        return UpdateResult(apply(new))

class ConfigMap(Resource):
    pass

cluster = pulumi.Config().require_object("cluster")
ConfigMap(ConfigMaps(), "infra", {**cluster, "version": open("version").read()})
"""


@pytest.fixture
def prometheus():
    with running_prometheus(interval="1s") as server:
        yield server


@pytest.fixture
def charts():
    with chart_repository() as repository:
        yield repository


@pytest.fixture
def planes(plane, member_plane, tmp_path):
    with running_plane(
        tmp_path / "third", crds=False, controller_manager=False, light=True
    ) as third:
        yield dict(zip(CLUSTERS, (plane, member_plane, third), strict=True))


@pytest.fixture
async def members(fleet, planes):
    """A client for each cluster, which has joined the stage of its own name."""
    async with contextlib.AsyncExitStack() as stack:
        clients = {}
        for name, plane in planes.items():
            connection = load_connection(plane.kubeconfig)
            clients[name] = await stack.enter_async_context(KubeClient(connection))
            api = {
                "url": f"{connection.server}/api/v1/namespaces/{fleet.namespace(name)}",
                "ca": str(plane.data_dir / "pki/ca.crt"),
                "login": str(plane.data_dir / "pki/admin.pem"),
            }
            await fleet.join(name, name, via=plane, client=clients[name], values={"api": api})
        yield clients


def stages(prometheus, soak):
    query = {"url": prometheus.url, "query": 'errors{cluster="${cluster.name}"}', "max": 0.01}
    checks = [{"name": "errors", "interval": "1s", "prometheus": query}]
    return sequence(
        *(stage(name, soakDuration=soak, checks=checks) for name in CLUSTERS), onFailure="Rollback"
    )


def releases(stacks, charts):
    chart = {"chart": "app", "repositoryOpts": {"repo": charts.url}, "interval": "1s"}
    stack = stacks.stack(
        sourceRef={"kind": "GitSource", "name": "source"},
        repoDir="infra",
        stack="${cluster.name}",
        config={"cluster": "${cluster.values.api}"},
    )
    return (
        release("web"),
        release("chart", "ChartRelease", chart),
        release("infra", "Stack", stack["spec"]),
    )


async def publish(fleet, charts, number):
    """Answers with the commit, and the digest of the chart."""
    version = f"v{number}"
    charts.publish(chart_files(version=f"{number}.0.0", values={"data": {"version": version}}))
    program = files_project() | {"__main__.py": PROGRAM, "version": version}
    files = {f"infra/{path}": text for path, text in program.items()}
    files["web/all.yaml"] = json.dumps(config_map("web", version=version))
    digest = hashlib.sha256(charts.files[f"/app-{number}.0.0.tgz"]).hexdigest()
    return await fleet.commit(files), f"sha256:{digest}"


@pytest.mark.long
async def test_every_kind_crosses_three_clusters_as_prometheus_allows(
    prometheus, charts, stacks, fleet, members, world
):
    async def all_run(*versions):
        for name in RELEASES:
            found = [await fleet.version(each, name, members[each]) for each in CLUSTERS]
            assert found == [*versions], name

    def has_no_data(cluster):
        return lambda s: s.get("currentStage") == cluster and "no data" in s.get("message", "")

    commit, digest = await publish(fleet, charts, 1)
    await fleet.start(stages(prometheus, "0s"), *releases(stacks, charts))

    # Each stage is held until Prometheus has a figure for its cluster, and only then follows one.
    for reached, cluster in enumerate(CLUSTERS, 1):
        for name in RELEASES:
            await fleet.rollout(1, has_no_data(cluster), name)
        await all_run(*["v1"] * reached, *[None] * (3 - reached))
        prometheus.set("errors", 0.001, cluster=cluster)
    for name in RELEASES:
        await fleet.reaches(1, "COMPLETED", name)

    await world.apply(stages(prometheus, "1h"))
    await world.settle()
    await publish(fleet, charts, 2)
    for name in RELEASES:
        await fleet.waits(2, "Soak", "one", name)
    await all_run("v2", "v1", "v1")

    prometheus.set("errors", 0.5, cluster="one")
    for name in RELEASES:
        status = await fleet.rollout(2, lambda s: "endTime" in s.get("rollback", {}), name)
        assert [each["state"] for each in status["stages"]] == ["FAILED", "PENDING", "PENDING"]
        assert "cluster one" in status["message"] and "0.5" in status["message"]
    await all_run("v1", "v1", "v1")

    # The branch and the chart repository have moved on, so only the pins hold these on v1.
    for cluster in CLUSTERS:
        assert (await world.ready(f"chartrelease/chart-{cluster}"))["spec"]["digest"] == digest
        for child in (f"manifestset/web-{cluster}", f"stack/infra-{cluster}"):
            assert (await world.ready(child))["spec"]["pinnedRevision"].endswith(commit)
    identities = {(await world.get(f"cluster/{each}"))["status"]["identity"] for each in CLUSTERS}
    assert len(identities) == 3
