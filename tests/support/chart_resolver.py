"""Resolves charts with no API server, and runs the real Helm to compare with."""

import asyncio
import contextlib
import io
import json
import subprocess
import sys
import tarfile
from types import SimpleNamespace

import pytest

from sealane.api.provider import HelmReleaseSettings
from sealane.base.errors import TransientError
from sealane.base.key import Key
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.model import Release
from sealane.runtime.reader import Reader
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot, snapshot_of, write_file
from sealane.sources.snapshot_index import FileIndex
from sealane.tools.toolbox import Toolbox
from tests.support.clock import SkippingClock


class Resolver:
    def __init__(self, directory, *, trust_authors=False):
        self.root, self.clock, self.secrets = directory / "cache", SkippingClock(), {}
        self.cache, self.helm_calls = DiskCache(self.root), 0
        self.charts = Charts(self, self.cache, self.clock, {}, trust_authors=trust_authors)

    async def path(self, name):
        self.helm_calls += 1
        return await Toolbox().path(name)

    async def read(self, _, key):
        return self.secrets.get(key.name)

    async def __call__(
        self, chart="app", *, source=None, bypass_cache=False, settings=None, **spec
    ):
        hub = SimpleNamespace(secret_cache=self, tracker=SimpleNamespace(track=lambda *_: None))
        self.reader = Reader(hub, Key("ChartRelease", "default", "app"))
        if isinstance(source, dict):
            encoded = {p: d.encode() if isinstance(d, str) else d for p, d in source.items()}
            source = snapshot_of(self.cache, encoded)
        release = Release.model_validate({"chart": chart, **spec})
        options = ProviderOptions(helm=HelmReleaseSettings.model_validate(settings or {}))
        return await self.charts.resolve(
            self.reader, release, source, options, "spec", bypass_cache=bypass_cache
        )

    def linked(self, files, links):
        async def unpack(paths, destination):
            for path in paths:
                write_file(destination / path, files[path].encode())

        ids = files | links
        index = FileIndex(ids, {path: len(text) for path, text in ids.items()}, links)
        return Snapshot(json.dumps(ids), index, self.cache, unpack)

    def keyring(self, keys):
        self.secrets["keys"] = {"pub": keys.decode(errors="surrogateescape")}


def at(server, login=None, **more):
    credentials = {"username": login[0], "password": login[1]} if login else {}
    return {"repositoryOpts": {"repo": server.url, **credentials, **more}}


@contextlib.contextmanager
def unavailable(pattern):
    with pytest.raises(TransientError, match=pattern) as caught:
        yield caught
    assert caught.value.reason == "ChartUnavailable"


async def contents(chart):
    async with chart.open() as path:
        with tarfile.open(fileobj=io.BytesIO(path.read_bytes())) as tar:
            return tar.getnames()


async def helm(home, *arguments):
    """What the real Helm prints, or None if it fails."""
    command, env = [await Toolbox().path("helm"), *arguments], {"HOME": str(home), "GOGC": "off"}
    done = await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True)
    sys.stderr.write(done.stderr)
    return None if done.returncode else done.stdout
