"""A chart in a source is rendered with the dependencies that it asks for, or is refused."""

import re

import pytest

from sealane.base.errors import TerminalError
from sealane.kube import yaml
from tests.support.chart_resolver import Resolver, at, helm, unavailable
from tests.support.chart_servers import chart_repository
from tests.support.charts import chart_files, package

pytestmark = pytest.mark.server

NOWHERE = "@nowhere"
STALE = "app/Chart.yaml asks for db 2.0.0, but app/charts/ holds 1.0.0"


@pytest.fixture
def resolve(tmp_path):
    return Resolver(tmp_path)


@pytest.fixture
def server():
    with chart_repository() as repository:
        for version in ("1.0.0", "1.2.0", "2.0.0"):
            repository.publish(chart_files("db", version))
        yield repository


def entry(version="2.0.0", repository=NOWHERE, **more):
    return {"name": "db", "version": version, "repository": repository, **more}


def asking(*entries, name="app", under="app"):
    return chart_files(name, under=under, dependencies=list(entries))


def packed(version, file=None, under="app"):
    return {f"{under}/charts/{file or f'db-{version}'}.tgz": package(chart_files("db", version))}


def unpacked(version, directory="db"):
    return chart_files("db", version, under=f"app/charts/{directory}")


def listing(file, *entries):
    return {f"app/{file}": yaml.dump({"dependencies": list(entries)})}


async def rendered(chart, home):
    async with chart.open() as path:
        return sorted(re.findall(r"chart: (\S+)", await helm(home, "template", path)))


@pytest.mark.parametrize(
    ("files", "saying"),
    [
        (asking(entry()) | packed("1.0.0"), f"{STALE}; commit only .*, or set dependencyUpdate"),
        (asking(entry()) | unpacked("1.0.0"), STALE),
        (asking(entry()) | packed("1.0.0", "db-2.0.0"), STALE),
        (asking(entry()) | unpacked("1.0.0", "renamed"), STALE),
        (asking(entry(alias="store", condition="store.enabled")) | packed("1.0.0"), STALE),
        (asking(entry("1.0.0", alias="old"), entry(alias="new")) | packed("1.0.0"), STALE),
        (asking(entry("^2")) | packed("1.1"), r"db \^2, but app/charts/ holds 1.1.0"),
        (asking(entry()) | packed("1.0.0") | packed("2.0.0"), "would also render 1.0.0"),
        (asking(entry("1.x")) | packed("1.0.0") | packed("1.2.0"), "would also render 1.0.0"),
        (
            chart_files(under="app", apiVersion="v1")
            | listing("requirements.yaml", entry())
            | packed("1.0.0"),
            "app/requirements.yaml asks for db 2.0.0",
        ),
        (
            asking(entry("1.x")) | listing("Chart.lock", entry("1.2.0")) | packed("1.0.0"),
            "app/Chart.lock asks for db 1.2.0, but app/charts/ holds 1.0.0",
        ),
    ],
)
async def test_a_wrong_version_is_refused(resolve, files, saying):
    with pytest.raises(TerminalError, match=f"spec.chart: .*{saying}"):
        await resolve(source=files)


@pytest.mark.parametrize(
    ("files", "saying"),
    [
        (asking(entry(repository="")) | unpacked("1.0.0"), f"{STALE}; correct one of them"),
        (
            asking(entry()) | listing("Chart.lock", entry("1.0.0")) | packed("1.0.0"),
            "asks for db 2.0.0, but app/Chart.lock has 1.0.0; run `helm dependency update`",
        ),
        (
            asking(entry(repository="file://../db")) | chart_files("db", under="db"),
            "asks for db 2.0.0, but db is 1.0.0",
        ),
        (
            asking()
            | asking(entry(), name="mid", under="app/charts/mid")
            | packed("1.0.0", under="app/charts/mid"),
            "app/charts/mid/Chart.yaml asks for db 2.0.0, but app/charts/mid/charts/ holds 1.0.0",
        ),
        (
            {"app": package(asking(entry(), under="") | chart_files("db", under="charts/db"))},
            "in the archive, Chart.yaml asks for db 2.0.0, but charts/ holds 1.0.0",
        ),
        (asking(entry()) | {"app/charts/db-2.0.0.tgz": "text"}, "db-2.0.0.tgz cannot be loaded"),
    ],
)
async def test_what_no_download_would_fix_is_refused(resolve, files, saying):
    with pytest.raises(TerminalError, match=saying):
        await resolve(source=files, dependencyUpdate=True)
    assert resolve.helm_calls == 0


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        asking(entry()) | packed("v2.0.0+5", "renamed"),
        asking(entry()) | packed("2.0.0") | unpacked("2.0.0"),
        asking(entry()) | packed("2.0.0") | packed("1.0.0", "_old") | unpacked("1.0.0", ".old"),
        asking(entry()) | packed("2.0.0") | listing("Chart.lock", entry("1.0.0")),
        asking(entry("2026.x")) | packed("2026.01.5"),
        asking(entry("*")) | unpacked("0.1.0-dev"),
        asking({"name": "db"}) | unpacked("1.0.0"),
        asking(entry("1.0.0", alias="a"), entry("1.x", alias="b"))
        | packed("1.0.0")
        | packed("1.2.0"),
        asking() | packed("1.0.0"),
    ],
)
async def test_right_versions_are_used_as_they_are(resolve, files, update):
    assert (await resolve(source=files, dependencyUpdate=update)).name == "app"
    assert resolve.helm_calls == 0


@pytest.mark.parametrize("held", [packed("1.0.0"), unpacked("1.0.0") | packed("2.0.0")])
async def test_dependency_update_replaces_a_wrong_version(resolve, server, tmp_path, held):
    files = asking(entry(repository=server.url, alias="store")) | held
    chart = await resolve(source=files, dependencyUpdate=True)
    assert await rendered(chart, tmp_path) == ["app-1.0.0", "store-2.0.0"]


async def test_dependency_update_reaches_local_charts_and_keeps_a_right_directory(
    resolve, server, tmp_path
):
    mid = {"name": "mid", "version": "1.x", "repository": "file://../mid"}
    files = asking(mid, entry("1.x", server.url)) | unpacked("1.0.0")
    files |= {"app/charts/mid-0.1.0.tgz": package(chart_files("mid", "0.1.0"))}
    files |= asking(entry(repository=server.url), name="mid", under="mid")
    chart = await resolve(source=files | packed("1.2.0", under="mid"), dependencyUpdate=True)
    assert await rendered(chart, tmp_path) == ["app-1.0.0", "db-1.0.0", "db-2.0.0", "mid-1.0.0"]


async def test_a_download_of_another_version_than_listed_is_refused(resolve, server):
    server.publish(chart_files("db", "2.0.0"), archive=server.files["/db-1.0.0.tgz"])
    with unavailable(f"after the download, {STALE}"):
        await resolve(source=asking(entry(repository=server.url)), dependencyUpdate=True)


async def test_a_published_archive_is_used_as_helm_uses_it(resolve, server, tmp_path):
    stale = asking(entry(), under="") | chart_files("db", under="charts/db")
    server.publish(stale)
    assert await rendered(await resolve(**at(server)), tmp_path) == ["app-1.0.0", "db-1.0.0"]
    files = chart_files("top", under="top") | {"top/charts/app.tgz": package(stale)}
    assert "db-1.0.0" in await rendered(await resolve("top", source=files), tmp_path)
