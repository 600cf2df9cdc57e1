"""Runs the `helm` program for one run or plan, in a private home directory and environment."""

import asyncio
import contextlib
import itertools
import os
import re
import shlex
import signal
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.model import Json
from sealane.base import process
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.base.files import private_dir, write_private
from sealane.kinds.helm import flags
from sealane.kinds.helm.charts.schemas import has_external_refs
from sealane.kinds.helm.inputs import RunSpec
from sealane.kube import yaml
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps
from sealane.reconciler.runs.tool_process import Recorder, Tool, ToolExit, run_tool

HELM = Tool("helm", stop_signal=signal.SIGTERM)
"""On SIGTERM, Helm marks its pending revision as failed."""

_READ_SECONDS = 600
_POST_RENDERER = "sealane-postrender"
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_NOISE = re.compile(r"\s*$|level=\w+ |Release \".*\" does not exist|[IWE]\d{4} ")
_ERROR = ("Error:", "[ERROR]")


class HelmError(TransientError):
    default_reason = "ReleaseFailed"

    def __init__(self, operation: str, done: ToolExit) -> None:
        lines = [line for line in done.output.splitlines() if not _NOISE.match(line)]
        start = next((n for n, line in enumerate(lines) if line.startswith(_ERROR)), -5)
        cause = " ".join(lines[start:]).removeprefix("Error: ")
        if done.code < 0 or not cause:
            cause = f"helm {done.description}"
        self.lacks_crds = "ensure CRDs are installed first" in cause
        if "conflict with" in cause or "conflicts with" in cause:
            cause += "; take the fields with provider.enablePatchForce"
        super().__init__(f"{operation} failed: {cause}")


@dataclass(repr=False)
class HelmCli:
    command: process.Argv
    env: dict[str, str]
    home: Path
    run_spec: RunSpec
    control: RunControl
    record: Recorder | None
    trust_authors: bool
    _calls: "itertools.count[int]" = field(default_factory=itertools.count)

    async def schema_flags(self, chart: Path) -> list[str]:
        """Skip a values schema that would make Helm read the operator's files or fetch URLs."""
        unsafe = not self.trust_authors and await in_thread(has_external_refs, chart)
        return ["--skip-schema-validation"] if unsafe else []

    def release_arguments(self, chart: Path, values: Json) -> list[str | Path]:
        """Return the last arguments of `helm upgrade` and `helm template`."""
        name = self.run_spec.record.release
        return [self._values_flag(values), *self._post_renderer_flags(), "--", name, chart]

    async def lint_if_enabled(self, chart: Path, *extra: str) -> None:
        if self.run_spec.release.lint:
            values = self._values_flag(self.run_spec.values)
            if (done := await self.call("lint", values, *extra, "--", chart)).code:
                raise HelmError("helm lint", done)

    async def call(self, *arguments: str | Path) -> ToolExit:
        argv, log = [*self.command, *arguments], self.home / f"{next(self._calls)}.log"
        return await run_tool(
            HELM, argv, self.control, env=self.env, cwd=self.home, log=log, record=self.record
        )

    async def read(self, *arguments: str | Path, operation: str = "the dry run") -> bytes:
        """Return the output of a read-only call. It is killed at once if the run is stopped."""
        self.control.check()
        argv = [*self.command, *arguments]
        call = asyncio.create_task(
            process.run(argv, env=self.env, cwd=self.home, timeout=_READ_SECONDS)
        )
        stop = asyncio.create_task(self.control.stop.wait())
        try:
            await asyncio.wait((call, stop), return_when=asyncio.FIRST_COMPLETED)
        finally:
            call.cancel()
            stop.cancel()
            await asyncio.gather(call, stop, return_exceptions=True)
        self.control.check()
        if (done := call.result()).code:
            raise HelmError(operation, ToolExit(done.code, done.stderr, None))
        return done.stdout

    def _values_flag(self, values: Json) -> str:
        write_private(file := self.home / "values.yaml", yaml.dump(values))
        return f"--values={file}"

    def _post_renderer_flags(self) -> list[str]:
        """Wrap the `postrender` command in a plugin, because Helm 4 accepts nothing else."""
        if not (command := self.run_spec.release.postrender):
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
        plugins = self.home / "plugins"
        write_private(private_dir(plugins / _POST_RENDERER) / "plugin.yaml", yaml.dump(plugin))
        paths = [str(plugins), *self.env.get("HELM_PLUGINS", "").split(":")]
        self.env["HELM_PLUGINS"] = ":".join(dict.fromkeys(filter(None, paths)))
        return [f"--post-renderer={_POST_RENDERER}"]


@contextlib.asynccontextmanager
async def helm_cli(
    run_spec: RunSpec, deps: EngineDeps, control: RunControl, record: Recorder | None = None
) -> AsyncIterator[HelmCli]:
    cache, settings = deps.sources.cache, deps.settings
    async with contextlib.AsyncExitStack() as stack:
        home = await stack.enter_async_context(cache.scratch())
        # Keep Helm's API discovery cache between runs.
        key = f"kube {run_spec.owner.key.namespace} {run_spec.record.identity}"
        discovery = await stack.enter_async_context(cache.hold(key))
        kubeconfig = Path(os.devnull)
        if run_spec.target:
            kubeconfig = await stack.enter_async_context(run_spec.target.kubeconfig_file(home))
        env = {name: settings.env[name] for name in _INHERITED if name in settings.env} | {
            "HOME": str(home),
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(discovery.path),
            # By default, the short-lived Helm spends much of its time collecting garbage.
            "GOGC": "300",
            "HELM_NAMESPACE": run_spec.record.namespace,
            "HELM_DRIVER": run_spec.record.driver,
            **flags.client_variables(run_spec.options),
        }
        # Pass the flag too. With only the variable, a missing file makes Helm use localhost:8080.
        command = (await deps.toolbox.path("helm"), f"--kubeconfig={kubeconfig}")
        yield HelmCli(command, env, home, run_spec, control, record, settings.trust_authors)
