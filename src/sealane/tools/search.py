"""Finds programs on PATH, and reads their versions."""

import contextlib
import hashlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from sealane.base.errors import TransientError
from sealane.base.files import write_private
from sealane.base.process import run
from sealane.tools.catalog import ToolSpec, Version

log = logging.getLogger(__name__)

# A version check must not contact a cluster, check for updates or download a toolchain.
_OFFLINE = {"KUBECONFIG": os.devnull, "PULUMI_SKIP_UPDATE_CHECK": "true", "GOTOOLCHAIN": "local"}


def parse_version(text: str) -> Version | None:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def is_script(program: Path) -> bool:
    try:
        with program.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


class PathSearch:
    def __init__(self, env: Mapping[str, str], cache_dir: Path) -> None:
        self._env = env
        self._cache_dir = cache_dir

    def programs(self, name: str) -> Iterator[Path]:
        """Yields matches on PATH. Relative entries are skipped: the cwd may be untrusted."""
        for entry in self._env.get("PATH", "").split(os.pathsep):
            program = Path(entry, name)
            if program.is_absolute() and os.access(program, os.X_OK) and program.is_file():
                yield program

    async def supported(self, name: str, tool: ToolSpec) -> tuple[Path, Version] | None:
        """Returns the first program on PATH whose version is in the tool's range."""
        for program in self.programs(name):
            version = await self._version(program, tool)
            if version and tool.oldest <= version < tool.below:
                return program, version
            log.debug("Skipping %s: version %s is not supported", program, version)
        return None

    async def _version(self, program: Path, tool: ToolSpec) -> Version | None:
        """Returns the version. It is cached on disk, except for wrapper scripts and shims."""
        real, info = program.resolve(), program.stat()
        if is_script(real) or real.name != program.name:
            return await self._query_version(program, tool)
        identity = f"{real}:{info.st_ino}:{info.st_size}:{info.st_ctime_ns}"
        cached = self._cache_dir / hashlib.sha256(os.fsencode(identity)).hexdigest()[:32]
        with contextlib.suppress(OSError, UnicodeDecodeError):
            if version := parse_version(cached.read_text("utf-8")):
                return version
        if version := await self._query_version(program, tool):
            with contextlib.suppress(OSError):  # The cache may be read-only, as in a container.
                self._cache_dir.mkdir(parents=True, exist_ok=True)
                write_private(cached, ".".join(map(str, version)))
        return version

    async def _query_version(self, program: Path, tool: ToolSpec) -> Version | None:
        env = {**self._env, **_OFFLINE}
        try:
            done = await run([program, *tool.version_args], env=env, timeout=30, max_stdout=65536)
            return None if done.code else parse_version(done.stdout.decode())
        except (TransientError, UnicodeDecodeError):
            return None
