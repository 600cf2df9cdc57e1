"""Finds programs on PATH, and learns their versions."""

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
from sealane.tools.catalog import Tool, Version

log = logging.getLogger(__name__)

# Asking for a version must reach no cluster, look for no update and fetch no toolchain.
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


class Search:
    def __init__(self, env: Mapping[str, str], memory: Path) -> None:
        self._env = env
        self._memory = memory

    def programs(self, name: str) -> Iterator[Path]:
        """Empty and relative entries are passed over: the current directory may be anyone's."""
        for entry in self._env.get("PATH", "").split(os.pathsep):
            program = Path(entry, name)
            if program.is_absolute() and os.access(program, os.X_OK) and program.is_file():
                yield program

    async def supported(self, name: str, tool: Tool) -> tuple[Path, Version] | None:
        """The first on PATH whose version is in the tool's range."""
        for program in self.programs(name):
            version = await self._version(program, tool)
            if version and tool.oldest <= version < tool.below:
                return program, version
            log.debug("Passing over %s: version %s is not supported", program, version)
        return None

    async def _version(self, program: Path, tool: Tool) -> Version | None:
        """Remembered on disk until the file changes, unless it may stand for another program."""
        real, info = program.resolve(), program.stat()
        if is_script(real) or real.name != program.name:
            return await self._ask(program, tool)
        identity = f"{real}:{info.st_ino}:{info.st_size}:{info.st_ctime_ns}"
        note = self._memory / hashlib.sha256(os.fsencode(identity)).hexdigest()[:32]
        with contextlib.suppress(OSError):
            if version := parse_version(note.read_text(errors="replace")):
                return version
        if version := await self._ask(program, tool):
            with contextlib.suppress(OSError):  # The cache may be read-only, as in a container.
                self._memory.mkdir(parents=True, exist_ok=True)
                write_private(note, ".".join(map(str, version)))
        return version

    async def _ask(self, program: Path, tool: Tool) -> Version | None:
        env = {**self._env, **_OFFLINE}
        try:
            done = await run([program, *tool.version_args], env=env, timeout=30, max_stdout=65536)
        except TransientError:
            return None
        return None if done.code else parse_version(done.stdout.decode(errors="replace"))
