"""Runs the `helm` program, in a private home directory and environment.

Helm's release storage is its `memory` driver. That also replaces the client with which Helm
validates and writes objects, so only discovery and `lookup` reach the cluster.
"""

import asyncio
import contextlib
import os
import re
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from sealane.api.model import Json
from sealane.base import process
from sealane.base.errors import TransientError
from sealane.base.files import private_dir, write_private
from sealane.base.redaction import MASK
from sealane.kinds.helm.inputs import RunSpec
from sealane.kube import yaml
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps

GOGC = "300"
"""By default, the short-lived Helm spends much of its time collecting garbage."""

_SECONDS = 600
_POST_RENDERER = "sealane-postrender"
_HISTORY = "history.yaml"
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_NOISE = re.compile(r"\s*$|level=\w+ |[IWE]\d{4} |Use --debug flag")
_ERROR = ("Error:", "[ERROR]")
# These errors of Helm's YAML parser go on to quote the rendered text, which may be a Secret's.
_QUOTES_YAML = re.compile(
    r"(yaml: (?:unknown anchor|anchor|invalid map key:|cannot decode)"
    r"|cannot unmarshal !!\w+|[Uu]nsupported map key).*"
)


class ReleaseError(TransientError):
    default_reason = "ReleaseFailed"


@dataclass(repr=False)
class HelmCli:
    program: Path
    env: dict[str, str]
    home: Path
    kubeconfig: Path
    control: RunControl

    async def call(self, operation: str, *arguments: str | Path) -> bytes:
        """Return Helm's output. Helm is killed at once if the run is stopped."""
        self.control.check()
        # With only the variable KUBECONFIG, a missing file would make Helm use localhost:8080.
        argv = [self.program, f"--kubeconfig={self.kubeconfig}", *arguments]
        call = asyncio.create_task(process.run(argv, env=self.env, cwd=self.home, timeout=_SECONDS))
        stop = asyncio.create_task(self.control.stop.wait())
        try:
            await asyncio.wait((call, stop), return_when=asyncio.FIRST_COMPLETED)
        finally:
            call.cancel()
            stop.cancel()
            await asyncio.gather(call, stop, return_exceptions=True)
        self.control.check()
        if (done := call.result()).code:
            raise ReleaseError(f"{operation} failed: {_cause(done, lint=arguments[0] == 'lint')}")
        return done.stdout

    def set_history(self, releases: list[Json]) -> None:
        """Set the releases that Helm finds in its storage."""
        write_private(self.home / _HISTORY, yaml.dump(releases))

    def values_flag(self, values: Json) -> str:
        write_private(file := self.home / "values.yaml", yaml.dump(values))
        return f"--values={file}"

    def post_renderer_flags(self, command: str) -> list[str]:
        """Wrap a command in a plugin, because Helm 4 accepts no other post-renderer."""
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
        plugins = self.home / "plugins"
        write_private(private_dir(plugins / _POST_RENDERER) / "plugin.yaml", yaml.dump(plugin))
        paths = [str(plugins), *self.env.get("HELM_PLUGINS", "").split(":")]
        self.env["HELM_PLUGINS"] = ":".join(dict.fromkeys(filter(None, paths)))
        return [f"--post-renderer={_POST_RENDERER}"]


@contextlib.asynccontextmanager
async def helm_cli(
    run_spec: RunSpec, deps: EngineDeps, control: RunControl
) -> AsyncIterator[HelmCli]:
    options, inherited = run_spec.options, deps.settings.env
    async with contextlib.AsyncExitStack() as stack:
        home = await stack.enter_async_context(deps.sources.cache.scratch())
        kubeconfig = Path(os.devnull)
        if run_spec.target:
            kubeconfig = await stack.enter_async_context(run_spec.target.kubeconfig_file(home))
        variables = {name: inherited.get(name) for name in _INHERITED} | {
            "HOME": home,
            # Helm never trusts its cache of discovery, and writing one costs a sync for each API.
            "KUBECACHEDIR": os.devnull,
            "GOGC": GOGC,
            "HELM_NAMESPACE": run_spec.record.namespace,
            "HELM_DRIVER": "memory",
            "HELM_MEMORY_DRIVER_DATA": _HISTORY,
            "HELM_QPS": options.qps,
            "HELM_BURST_LIMIT": options.qps and options.burst,
            "HELM_PLUGINS": options.helm.plugins_path,
        }
        env = {name: str(value) for name, value in variables.items() if value}
        cli = HelmCli(await deps.toolbox.path("helm"), env, home, kubeconfig, control)
        cli.set_history([])
        yield cli


def _cause(done: process.Completed, *, lint: bool) -> str:
    """Return Helm's error. Only `lint` reports on stdout, where other commands print Secrets."""
    output = (done.stdout.decode(errors="replace") if lint else "") + done.stderr
    lines = [line for line in output.splitlines() if not _NOISE.match(line)]
    start = next((n for n, line in enumerate(lines) if line.startswith(_ERROR)), -5)
    cause = " ".join(map(str.strip, lines[start:]))
    cause = cause.removeprefix("Error: ").removeprefix("UPGRADE FAILED: ")
    cause = _QUOTES_YAML.sub(rf"\1 {MASK}; a value in the template may need quotes", cause)
    return cause if cause and done.code > 0 else f"helm ended with the status {done.code}"
