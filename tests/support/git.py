"""A real git repository for tests to commit to."""

import os
import subprocess
from pathlib import Path

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


class Repo:
    def __init__(self, path, *init_options):
        self.path = Path(path).absolute()
        self.url = self.path.as_uri()
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--template=", "--initial-branch=main", *init_options)

    def git(self, *args, stdin=""):
        command = ["git", "-c", "maintenance.auto=false", *map(str, args)]
        done = subprocess.run(
            command, cwd=self.path, env=ENVIRONMENT, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout.strip()

    def commit(self, files, message="change"):
        """Writes the files, deletes those given as None, and returns the new commit's id."""
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def tag(self, name):
        """An annotated tag, as releases have."""
        self.git("tag", "--force", "--annotate", "--message", name, name)

    def link(self, name, target):
        """A symlink, for the next commit."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).symlink_to(target)

    def submodule(self, path, url, commit):
        """A submodule, for the next commit. Nothing is cloned."""
        (self.path / path).mkdir(parents=True, exist_ok=True)
        self.git("config", "--file=.gitmodules", f"submodule.{path}.path", path)
        self.git("config", "--file=.gitmodules", "--", f"submodule.{path}.url", url)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")


class MemoryHostKeys:
    def __init__(self):
        self.pins = {}

    async def get(self, scope, host):
        return self.pins.get((scope, host))

    async def pin(self, scope, host, known_hosts_lines):
        self.pins[scope, host] = known_hosts_lines
