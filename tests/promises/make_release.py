"""Keeps what this release stores: `python -m tests.promises.make_release`.

Everything is made by a real `sealane up`, with ministack for AWS.
"""

import asyncio
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import aiohttp

from sealane import __version__
from sealane.api.view import View
from sealane.kube import yaml
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.local.controlplane import ControlPlane
from sealane.registry import KINDS
from sealane.tools.toolbox import Toolbox
from tests.promises.release import FOLDER, SOURCE_URL, Release, path_with_source, stored
from tests.support.aws import fake_aws, keep_from_aws, running_ministack
from tests.support.git import Repo

SCENE = Path(__file__).with_name("scene")
KEPT = ("sealane-format", "kubeconfig", "port", "pki", "etcd", "state")
WAITING = {"ManifestSet/gated", "FleetRelease/web", "Rollout/web-2"}


async def up(data_dir, env, objects):
    command = ["-m", "sealane", "up", "--once", "--timeout=5m", f"--data-dir={data_dir}", "-f-"]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, *command, env=env, stdin=pipe)
    await process.communicate(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).encode()
    )


async def play(release, work, ministack):
    """Deploys everything, and then leaves a second rollout and a plan waiting for a person."""
    repo = Repo(work / "source")
    shutil.copytree(SCENE / "source", repo.path, dirs_exist_ok=True)
    repo.commit({})
    first, second = (
        yaml.load_all((SCENE / name).read_text().replace("REPOSITORY", SOURCE_URL))
        for name in ("first.yaml", "second.yaml")
    )
    async with fake_aws(ministack) as aws, aiohttp.ClientSession() as http:
        env = os.environ | aws.env | {"PATH": path_with_source(repo.path, work / "bin")}
        await up(work / "data", env, first)
        web = repo.path / "web/settings.yaml"
        repo.commit({"web/settings.yaml": web.read_text().replace("first", "second")})
        await up(work / "data", env, second)
        form = {"Action": "DescribeStacks", "Version": "2010-05-15", "StackName": "queue"}
        scope = f"test/20260101/{aws.env['AWS_REGION']}/cloudformation/aws4_request"
        login = {"Authorization": f"AWS4-HMAC-SHA256 Credential={scope}"}
        async with http.post(aws.url, data=form, headers=login, raise_for_status=True) as answer:
            release.aws_answer.write_bytes(await answer.read())
    repo.git("bundle", "create", release.bundle, "main")


def pack(release, data_dir):
    def ownerless(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(release.archive, "w:xz") as archive:
        for name in KEPT:
            archive.add(data_dir / name, name, filter=ownerless)


async def export(release, data_dir):
    async with (
        ControlPlane(data_dir, Toolbox(), controller_manager=False) as plane,
        KubeClient(load_connection(plane.kubeconfig)) as client,
    ):
        objects = await stored(client)
    for obj in objects.values():
        obj["metadata"].pop("managedFields", None)
    release.manifests.write_text(yaml.dump_all(objects.values()))


def check(release, work):
    objects = {name: obj for name, obj in release.objects().items() if "status" in obj}
    assert {obj["kind"] for obj in objects.values()} == {kind.kind for kind in KINDS}
    assert {name for name, obj in objects.items() if not View(obj).ready} == WAITING
    paths = [os.fsencode(f"{path}/") for path in (work, Path.home(), Path.cwd(), sys.prefix)]
    for text in release.texts():
        for path in paths:
            at = text.find(path)
            assert at < 0, f"a path of this machine is stored: {text[max(at - 80, 0) : at + 120]}"


def main():
    if (folder := FOLDER / __version__).exists():
        sys.exit(f"{folder} exists, and what a release stored never changes: raise the version")
    keep_from_aws()
    os.environ.update(PULUMI_SKIP_UPDATE_CHECK="true", SEALANE_PULUMI_SOURCE="go")
    with tempfile.TemporaryDirectory() as name, running_ministack() as ministack:
        work = Path(name)
        release = Release(work / "release")
        release.folder.mkdir()
        asyncio.run(play(release, work, ministack))
        pack(release, work / "data")
        asyncio.run(export(release, work / "data"))
        check(release, work)
        shutil.copytree(release.folder, folder)
    print(f"wrote {folder}")


if __name__ == "__main__":
    main()
