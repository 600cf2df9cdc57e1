"""A GitStore for tests, with a clock that they move and a record of the commands it runs."""

from sealane.base import process
from sealane.base.clock import Clock
from sealane.sources.cache import DiskCache
from sealane.sources.git.remote import Ref, Remote
from sealane.sources.git.store import GitStore
from tests.support.git import MemoryHostKeys


class Bench(Clock):
    def __init__(self, tmp_path, monkeypatch):
        self.time = 0.0
        self.root = tmp_path / "the cache"
        self.host_keys = MemoryHostKeys()
        self.commands = []
        self.restart()
        run = process.run

        async def record(argv, **options):
            self.commands.append([str(argument) for argument in argv])
            return await run(argv, **options)

        monkeypatch.setattr(process, "run", record)
        monkeypatch.setenv("no_proxy", "*")

    def monotonic(self):
        return self.time

    def restart(self):
        self.store = GitStore(DiskCache(self.root), self, self.host_keys)

    def count(self, verb):
        return sum(command[1] == verb for command in self.commands)

    async def head(self, remote, **options):
        return (await self.store.resolve(remote, Ref(), max_age=0, **options)).commit

    async def read(self, remote, commit=None, **options):
        """The files of a commit, or of the default branch, as they are unpacked."""
        snapshot = await self.store.snapshot(remote, commit or await self.head(remote), **options)
        async with snapshot.open() as root:
            return contents(root)


def contents(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def local(repo):
    return Remote(repo.url, allow_local=True)
