"""Calls of the `helm` program within one run. Each is recorded before it may do anything."""

import asyncio
import itertools
import re
import shlex
import signal
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.api.deployable import RunProcess
from sealane.base.errors import TransientError
from sealane.base.files import private_dir, write_private
from sealane.base.process import Child, read_tail
from sealane.delivery.engine import RunControl
from sealane.kube import yaml

_POST_RENDERER = "sealane-postrender"
_NOISE = re.compile(r"level=\w+ |Release \".*\" does not exist|[IWE]\d{4} ")


@dataclass(frozen=True, repr=False)
class Call:
    code: int
    output: str
    process: RunProcess

    def failure(self, doing: str) -> TransientError:
        lines = [
            line for line in self.output.splitlines() if line.strip() and not _NOISE.match(line)
        ]
        start = next(
            (n for n, line in enumerate(lines) if line.startswith(("Error:", "[ERROR]"))), -5
        )
        cause = " ".join(lines[start:]).removeprefix("Error: ")
        if self.code < 0:
            cause = f"helm was ended by {signal.Signals(-self.code).name}"
        if "conflict with" in cause or "conflicts with" in cause:
            cause += "; take the fields with provider.enablePatchForce"
        return TransientError(f"{doing} failed: {cause}", reason="ReleaseFailed")


class Cli:
    def __init__(
        self,
        program: Path,
        env: Mapping[str, str],
        scratch: Path,
        control: RunControl,
        record: Callable[[int], Awaitable[RunProcess]],
    ) -> None:
        self.scratch, self._program, self._env = scratch, program, dict(env)
        self._control, self._record, self._numbers = control, record, itertools.count()

    def post_renderer(self, command: str) -> list[str]:
        """Helm 4 takes only a plugin, so the command is wrapped in one."""
        if not command:
            return []
        program, *arguments = shlex.split(command)
        plugin = {
            "apiVersion": "v1",
            "type": "postrenderer/v1",
            "name": _POST_RENDERER,
            "version": "1.0.0",
            "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": program, "args": arguments}]},
        }
        plugins = self.scratch / "plugins"
        write_private(private_dir(plugins / _POST_RENDERER) / "plugin.yaml", yaml.dump(plugin))
        self._env["HELM_PLUGINS"] = ":".join(
            filter(None, (str(plugins), self._env.get("HELM_PLUGINS")))
        )
        return [f"--post-renderer={_POST_RENDERER}"]

    async def lint(self, chart: Path, values: Path, *flags: str) -> None:
        call = await self.call("lint", f"--values={values}", *flags, "--", chart)
        if call.code:
            raise call.failure("helm lint")

    async def call(self, *arguments: str | Path) -> Call:
        """On SIGTERM, also the kernel's when the operator dies, Helm marks the release failed."""
        self._control.check()
        log = self.scratch / f"{next(self._numbers)}.log"
        child = await Child.start(
            [self._program, *arguments],
            env=self._env,
            log=log,
            cwd=self.scratch,
            when_orphaned=signal.SIGTERM,
            held=True,
        )
        stopper = asyncio.create_task(self._stop_when_asked(child))
        try:
            process = await self._record(child.pid)
            child.release()
            return Call(await child.wait(), read_tail(log), process)
        finally:
            stopper.cancel()
            child.signal(signal.SIGTERM)

    async def _stop_when_asked(self, child: Child) -> None:
        await self._control.stop.wait()
        child.signal(signal.SIGTERM)
        await self._control.abort.wait()
        child.signal(signal.SIGKILL)
