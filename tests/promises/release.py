"""What a release left behind, in `releases/VERSION/`, and the surroundings in which it opens."""

import base64
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web

from sealane.kube import yaml
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource
from sealane.registry import CRD_KINDS
from tests.support.api_proxy import serving
from tests.support.aws import ACCOUNT
from tests.support.git import ENVIRONMENT

FOLDER = Path(__file__).with_name("releases")
NAMESPACE = "default"
SOURCE_URL = "file:///fixture/source"
"""No such folder exists. See `path_with_source`."""
RESOURCES = {"Secret": SECRETS, "ConfigMap": CONFIG_MAPS}
RESOURCES |= {kind.kind: Resource.of(kind) for kind in CRD_KINDS}
_IDENTITY = (
    f"<GetCallerIdentityResponse><GetCallerIdentityResult><Account>{ACCOUNT}</Account>"
    "</GetCallerIdentityResult></GetCallerIdentityResponse>"
)


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def archive(self):
        return self.folder / "data-dir.tar.xz"

    @property
    def manifests(self):
        return self.folder / "objects.yaml"

    @property
    def bundle(self):
        return self.folder / "source.bundle"

    @property
    def aws_answer(self):
        return self.folder / "describe-stacks.xml"

    def objects(self):
        return by_name(yaml.load_all(self.manifests.read_bytes()))

    def unpack(self, data_dir):
        with tarfile.open(self.archive) as archive:
            # Python has `filter` only from 3.11.4.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(data_dir)

    def clone(self, path):
        command = ["git", "clone", "--quiet", "--bare", "--branch=main", self.bundle, path]
        subprocess.run(command, env=ENVIRONMENT, check=True)
        return path

    def texts(self):
        """All that it holds, with whatever is encoded or compressed in there laid open."""
        with tarfile.open(self.archive) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield from layers(archive.extractfile(member).read().rstrip(b"\0"))
        yield from layers(self.manifests.read_bytes())
        yield self.aws_answer.read_bytes()

    @contextlib.asynccontextmanager
    async def aws(self):
        """Its URL, and the calls that it refused. It only describes the stack, as it was then."""
        answers = {"DescribeStacks": self.aws_answer.read_text(), "GetCallerIdentity": _IDENTITY}
        refused = []

        async def answer(request):
            action = (await request.post()).get("Action")
            if action in answers:
                return web.Response(text=answers[action], content_type="text/xml")
            refused.append(action)
            return web.Response(status=400)

        async with serving(answer) as url:
            yield url, refused


def layers(data):
    yield data
    for start in re.finditer(b"\x1f\x8b\x08", data):
        with contextlib.suppress(zlib.error):
            yield from layers(zlib.decompressobj(31).decompress(data[start.start() :]))
    for text in set(re.findall(rb"[A-Za-z0-9+/]{40,}={0,2}", data)):
        with contextlib.suppress(ValueError):
            yield from layers(base64.b64decode(text))


def path_with_source(repository, directory):
    """A PATH whose git finds SOURCE_URL at `repository`, so that no object holds a real path."""
    directory.mkdir()
    rule = f"url.{repository.as_uri()}.insteadOf={SOURCE_URL}"
    script = directory / "git"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([shutil.which("git"), "-c", rule])} "$@"\n')
    script.chmod(0o755)
    return f"{directory}:{os.environ['PATH']}"


def by_name(objects):
    return {f"{obj['kind']}/{obj['metadata']['name']}": obj for obj in objects}


async def stored(client):
    found = []
    for kind, resource in RESOURCES.items():
        head = {"apiVersion": resource.api_version, "kind": kind}
        found += [head | obj for obj in await client.list(resource, NAMESPACE)]
    return by_name(found)
