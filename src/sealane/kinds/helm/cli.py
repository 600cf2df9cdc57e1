"""Calls of the `helm` program within one run or plan. A run records each before it begins."""

import asyncio
import itertools
import re
import shlex
import signal
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.api.deployable import RunProcess
from sealane.base import process
from sealane.base.errors import TransientError
from sealane.base.files import private_dir, write_private
from sealane.base.process import Child, read_tail, relayed
from sealane.kube import yaml
from sealane.reconciler.engine import RunControl

Recorder = Callable[[int], Awaitable[RunProcess]]

_READ_SECONDS = 600
_POST_RENDERER = "sealane-postrender"
_NOISE = re.compile(r"level=\w+ |Release \".*\" does not exist|[IWE]\d{4} ")


@dataclass(frozen=True, repr=False)
class Call:
    code: int
    output: str
    process: RunProcess | None = None

    def failure(self, doing: str) -> TransientError:
        lines = [
            line for line in self.output.splitlines() if line.strip() and not _NOISE.match(line)
        ]
        start = next(
            (n for n, line in enumerate(lines) if line.startswith(("Error:", "[ERROR]"))), -5
        )
        cause = " ".join(lines[start:]).removeprefix("Error: ")
        cause = cause or f"helm exited with status {self.code}"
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
        record: Recorder | None,
    ) -> None:
        self.scratch, self._env = scratch, dict(env)
        # If a file that only the variable names is wiped, Helm turns to localhost:8080.
        self._program: process.Argv = (program, f"--kubeconfig={env['KUBECONFIG']}")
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
        paths = [str(plugins), *self._env.get("HELM_PLUGINS", "").split(":")]
        self._env["HELM_PLUGINS"] = ":".join(dict.fromkeys(filter(None, paths)))
        return [f"--post-renderer={_POST_RENDERER}"]

    async def lint(self, chart: Path, values: Path, *flags: str) -> None:
        call = await self.call("lint", f"--values={values}", *flags, "--", chart)
        if call.code:
            raise call.failure("helm lint")

    async def read(self, *arguments: str | Path, doing: str = "the dry run") -> bytes:
        """The output of a call that changes nothing, and so is simply killed when asked to stop."""
        self._control.check()
        argv = [*self._program, *arguments]
        work = asyncio.create_task(
            process.run(argv, env=self._env, cwd=self.scratch, timeout=_READ_SECONDS)
        )
        stop = asyncio.create_task(self._control.stop.wait())
        try:
            await asyncio.wait((work, stop), return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            stop.cancel()
            await asyncio.gather(work, stop, return_exceptions=True)
        self._control.check()
        if (done := work.result()).code:
            raise Call(done.code, done.stderr).failure(doing)
        return done.stdout

    async def call(self, *arguments: str | Path) -> Call:
        """On SIGTERM, also the kernel's when the operator dies, Helm marks the release failed."""
        self._control.check()
        log = self.scratch / f"{next(self._numbers)}.log"
        child = await Child.start(
            [*self._program, *arguments],
            env=self._env,
            log=log,
            cwd=self.scratch,
            when_orphaned=signal.SIGTERM,
            held=True,
        )
        stopper = asyncio.create_task(self._stop_when_asked(child))
        try:
            recorded = await self._record(child.pid) if self._record else None
            child.release()
            async with relayed(log, self._control.output):
                return Call(await child.wait(), read_tail(log), recorded)
        finally:
            stopper.cancel()
            child.signal(signal.SIGTERM)

    async def _stop_when_asked(self, child: Child) -> None:
        await self._control.stop.wait()
        child.signal(signal.SIGTERM)
        await self._control.abort.wait()
        child.signal(signal.SIGKILL)
