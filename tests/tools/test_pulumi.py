import hashlib
import os
import subprocess

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.tools.catalog import PULUMI_ARCHIVES, PULUMI_RELEASE
from sealane.tools.pulumi_archive import archive_name, archive_platform
from sealane.tools.toolbox import Toolbox


def source_of(pulumi):
    return pulumi.path.parents[1].name.split("-")[1]


async def test_the_archive_comes_first_and_runs_any_runtime(machine):
    machine.publish_archive()
    pulumi = await machine.toolbox().pulumi("nodejs")
    assert pulumi.version == (3, 277, 0)
    assert subprocess.check_output([pulumi.path]) == b"released\n"
    assert os.access(pulumi.bin_dirs[0] / "pulumi-language-nodejs", os.X_OK)
    assert await machine.toolbox().pulumi("python") == pulumi
    assert await machine.toolbox().path("pulumi") == pulumi.path
    assert len(machine.mirror.requests) == 1


@pytest.mark.parametrize(
    ("release", "cause"),
    [
        ({"checksum": "f" * 64}, "checksum of .* not f{64}"),
        ({"checksum": ""}, "no checksum is pinned for"),
        ({"body": b"<html>a login page</html>"}, "cannot unpack"),
        ({"files": {"pulumi/README": "x"}}, "lacks bin/pulumi"),
    ],
)
async def test_a_bad_archive_installs_nothing(machine, release, cause):
    machine.publish_archive(**release)
    with pytest.raises(TransientError, match=cause):
        await machine.toolbox(SEALANE_PULUMI_SOURCE="archive").pulumi("yaml")
    assert machine.installed() == []


async def test_a_mirror_cannot_vouch_for_an_archive_of_its_own(machine):
    release, body = f"/pulumi/v{PULUMI_RELEASE}", b"not the release"
    sums = f"{hashlib.sha256(body).hexdigest()}  {archive_name()}\n"
    machine.mirror.files[f"{release}/{archive_name()}"] = body
    machine.mirror.files[f"{release}/pulumi-{PULUMI_RELEASE}-checksums.txt"] = sums.encode()
    with pytest.raises(TransientError, match=f"not {PULUMI_ARCHIVES[archive_platform()]}"):
        await machine.toolbox(SEALANE_PULUMI_SOURCE="archive").pulumi("yaml")
    assert machine.installed() == []


async def test_an_archive_writes_only_plain_files_in_its_own_directory(machine):
    outside = machine.root / "outside"
    odd = {"pulumi/link": f"->{outside}", "pulumi/../../up": "x", str(outside): "x"}
    machine.publish_archive({"pulumi/pulumi": "x", **odd})
    pulumi = await machine.toolbox().pulumi("yaml")
    assert list(pulumi.path.parent.iterdir()) == [pulumi.path]
    assert not outside.exists()
    assert not list(machine.root.rglob("up"))


@pytest.mark.parametrize(
    ("runtime", "source"), [("python", "core"), (None, "core"), ("yaml", "go")]
)
async def test_without_the_archive_the_quickest_usable_source_is_next(machine, runtime, source):
    machine.publish_conda_pulumi()
    machine.put_go_on_path()
    assert source_of(await machine.toolbox().pulumi(runtime)) == source
    assert machine.mirror.requests[0].startswith("/pulumi/")
    assert any("HTTP 404" in line for line in machine.said)


async def test_with_no_usable_source_left_the_error_names_the_fix(machine):
    mirror = machine.env["SEALANE_PULUMI_MIRROR"].replace("//", "//me:hunter2@")
    with pytest.raises(TransientError, match=r"HTTP 404.*SEALANE_PULUMI_MIRROR") as failure:
        await machine.toolbox(SEALANE_PULUMI_MIRROR=mirror).pulumi("nodejs")
    assert "hunter2" not in failure.value.message
    assert len(machine.mirror.requests) == 1


async def test_an_older_installed_release_serves_a_destroy_but_not_a_program(machine):
    machine.publish_conda_pulumi()
    older = await machine.toolbox(SEALANE_PULUMI_SOURCE="conda-forge").path("pulumi")
    machine.publish_archive()
    assert (await machine.toolbox().pulumi()).path == older
    assert source_of(await machine.toolbox().pulumi("python")) == "archive"
    assert source_of(await machine.toolbox().pulumi()) == "archive"


async def test_an_old_go_on_path_is_skipped_and_the_build_happens_once(machine):
    machine.script("go", "echo go version go1.21.0 linux/amd64")
    machine.publish_go()
    machine.publish_conda_pulumi()
    pulumi = await machine.toolbox(SEALANE_PULUMI_SOURCE="go").pulumi("yaml")
    assert await machine.toolbox().pulumi("python") == pulumi
    (calls,) = machine.cache.glob("go-*/go/bin/go.calls")
    assert calls.read_text().count("build -trimpath") == 2
    assert not any(path.startswith("/pulumi/") for path in machine.mirror.requests)


async def test_a_failed_build_gives_its_cause(machine):
    machine.publish_go("echo 'go: downloading x' >&2; echo 'no space left' >&2; exit 1")
    machine.publish_conda_pulumi()
    with pytest.raises(TransientError, match="go mod failed: no space left"):
        await machine.toolbox(SEALANE_PULUMI_SOURCE="go").pulumi("yaml")
    assert not any(name.startswith("pulumi") for name in machine.installed())


@pytest.mark.parametrize(
    ("env", "runtime", "message"),
    [
        (
            {"SEALANE_PULUMI_SOURCE": "conda"},
            "python",
            "not a source.*archive or conda-forge or go",
        ),
        ({"SEALANE_PULUMI_SOURCE": "conda-forge"}, "yaml", "cannot run yaml.*archive or go$"),
        ({"SEALANE_PULUMI_SOURCE": "go"}, "nodejs", "cannot run nodejs.*set it to archive$"),
        ({"SEALANE_PULUMI_MIRROR": "/srv/mirror"}, "yaml", "must start with https://"),
    ],
)
async def test_a_bad_setting_is_refused_with_the_fix(machine, env, runtime, message):
    with pytest.raises(TerminalError, match=message):
        await machine.toolbox(**env).pulumi(runtime)
    assert machine.mirror.requests == []


async def test_a_wrapper_on_path_wins_over_the_chosen_source(machine):
    wrapper = machine.script("pulumi", "echo v3.200.1")
    pulumi = await machine.toolbox(SEALANE_PULUMI_SOURCE="archive").pulumi("yaml")
    assert (pulumi.path, pulumi.version) == (wrapper, (3, 200, 1))


async def test_a_cli_on_path_wins_only_for_the_runtimes_it_has_hosts_for(machine):
    env = os.environ | {"SEALANE_PULUMI_SOURCE": "conda-forge", "PATH": ""}
    (machine.bin / "pulumi").symlink_to(await Toolbox(env=env).path("pulumi"))
    machine.publish_archive()
    toolbox = machine.toolbox(HOME=str(machine.root))
    python = await toolbox.pulumi("python")
    assert (python.path, python.version) == (machine.bin / "pulumi", (3, 125, 0))
    assert source_of(await toolbox.pulumi("yaml")) == "archive"


@pytest.mark.slow
async def test_the_real_go_build_runs_a_yaml_program(tmp_path):
    pulumi = await Toolbox(env=os.environ | {"SEALANE_PULUMI_SOURCE": "go"}).pulumi("yaml")
    (tmp_path / "Pulumi.yaml").write_text("name: p\nruntime: yaml\noutputs: {answer: hello}\n")
    env = os.environ | {
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": tmp_path.as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "test",
    }

    def run(*args):
        return subprocess.check_output([pulumi.path, *args], cwd=tmp_path, env=env, text=True)

    assert run("version").strip() == "v" + ".".join(map(str, pulumi.version))
    run("stack", "init", "dev")
    assert 'answer: "hello"' in run("up", "--yes", "--skip-preview")
