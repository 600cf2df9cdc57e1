import shutil
import subprocess
import sys

import pytest

from sealane.base.errors import TransientError
from sealane.sources.cache import DiskCache


async def fill(cache, key, size=10):
    async with cache.hold(key) as entry:
        (entry.path / "data").write_bytes(b"x" * size)
        entry.size = size
        return entry.path


async def test_the_least_recently_used_entry_goes_first(tmp_path):
    cache = DiskCache(tmp_path, max_bytes=25)
    first, second, _, third = [await fill(cache, key) for key in "abac"]
    assert (first.exists(), second.exists(), third.exists()) == (True, False, True)
    assert cache.size == 20


async def test_an_entry_in_use_stays_until_it_is_released(tmp_path):
    cache = DiskCache(tmp_path, max_bytes=5)
    async with cache.hold("a"):
        held = await fill(cache, "a")
        assert not (await fill(cache, "b")).exists()
        assert held.exists()
    assert not held.exists()


async def test_a_wiped_cache_starts_again_empty_and_private(tmp_path):
    cache = DiskCache(tmp_path / "cache")
    await fill(cache, "a")
    shutil.rmtree(tmp_path / "cache")
    async with cache.hold("a") as entry:
        assert (list(entry.path.iterdir()), cache.size) == ([], 0)
        assert entry.path.parent.stat().st_mode & 0o077 == 0


DIES_WITH_A_KEY_ON_DISK = """
import asyncio, os, pathlib, sys
from sealane.sources.cache import DiskCache

async def main():
    async with DiskCache(pathlib.Path(sys.argv[1])).scratch() as scratch:
        (scratch / "identity").touch()
        os._exit(0)

asyncio.run(main())
"""


async def test_only_what_a_dead_process_left_is_cleared(tmp_path):
    (tmp_path / "not-ours").mkdir()
    neighbour = DiskCache(tmp_path)
    in_use = await fill(neighbour, "a")
    subprocess.run([sys.executable, "-c", DIES_WITH_A_KEY_ON_DISK, tmp_path], check=True)
    assert list(tmp_path.rglob("identity"))
    await fill(DiskCache(tmp_path), "a")
    assert not list(tmp_path.rglob("identity"))
    assert in_use.exists()
    assert (tmp_path / "not-ours").exists()


async def test_a_root_that_cannot_be_used_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TransientError, match="cannot write to the source cache"):
        await fill(DiskCache(tmp_path / "file"), "a")
