"""The surroundings that Helm is started in, for a run or for a plan."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.kinds.helm import flags
from sealane.kinds.helm.charts.schemas import reaches_outside
from sealane.kinds.helm.cli import Cli, Recorder
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.reconciler.engine import RunControl
from sealane.reconciler.orphans import Processes
from sealane.sources.cache import Cache
from sealane.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Deps:
    toolbox: Toolbox
    cache: Cache
    processes: Processes
    env: Mapping[str, str]
    hub_name: str
    trust_authors: bool

    async def schema_flags(self, chart: Path) -> list[str]:
        """A schema can make Helm read the operator's files, and fetch URLs."""
        unsafe = not self.trust_authors and await in_thread(reaches_outside, chart)
        return ["--skip-schema-validation"] if unsafe else []


@contextlib.asynccontextmanager
async def helm(
    ctx: Context,
    work: RunSpec,
    services: Deps,
    control: RunControl,
    record: Recorder | None = None,
) -> AsyncIterator[Cli]:
    async with contextlib.AsyncExitStack() as stack:
        scratch = await stack.enter_async_context(services.cache.scratch())
        # What the server says of its API is worth keeping from one run to the next.
        known = await stack.enter_async_context(
            services.cache.hold(f"kube {ctx.key.namespace} {work.record.identity}")
        )
        kubeconfig = Path(os.devnull)
        if work.target:
            kubeconfig = await stack.enter_async_context(work.target.kubeconfig_file(scratch))
        env = {
            **{
                name: services.env[name]
                for name in ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
                if name in services.env
            },
            "HOME": str(scratch),
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(known.path),
            # Helm lives for a moment, and by default spends much of it collecting garbage.
            "GOGC": "300",
            "HELM_NAMESPACE": work.record.namespace,
            "HELM_DRIVER": work.record.driver,
            **flags.client_variables(work.options),
        }
        yield Cli(await services.toolbox.path("helm"), env, scratch, control, record)
