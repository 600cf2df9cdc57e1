"""The checks of `sealane doctor`. They install nothing and change nothing."""

import asyncio
import shutil
import time
from collections.abc import Awaitable

from sealane.base.errors import SealaneError
from sealane.kube.client import KubeClient
from sealane.service.doctor.access import check_crds, check_rights
from sealane.service.doctor.finding import Finding
from sealane.service.doctor.operator import check_objects, check_operator
from sealane.tools.toolbox import TOOL_NAMES, NotInstalled, Toolbox

_TIMEOUT_SECONDS = 15


async def check_tools() -> list[Finding]:
    """Check which of the programs that Sealane runs are installed on this machine."""
    toolbox, git = Toolbox(install=False), shutil.which("git")
    return [
        Finding("git", "ok", git) if git else Finding("git", "failed", "not on PATH", "install it"),
        *await asyncio.gather(*(_check_tool(toolbox, name) for name in TOOL_NAMES)),
    ]


async def check_cluster(
    client: KubeClient, namespace: str, *, all_namespaces: bool, is_local: bool
) -> list[Finding]:
    """Check the hub. `is_local` says that it belongs to `sealane up`, which has no pod or Lease.

    This raises if the cluster cannot be reached, or rejects the caller's credentials.
    """
    client, now = client.view(timeout=_TIMEOUT_SECONDS), time.time()
    version = (await client.request("GET", "/version")).get("gitVersion", "")
    await client.request("GET", "/api")  # Unlike /version, this needs valid credentials.
    findings = [Finding("cluster", "ok", f"{client.connection.server}, {version}")]
    findings += await _run("crds", check_crds(client))
    findings += await _run("rights", check_rights(client, namespace))
    operator = await _run("operator", check_operator(client, now))
    if is_local and [(each.check, each.result) for each in operator] == [("operator", "warning")]:
        operator = [Finding("operator", "ok", "part of `sealane up`, with no pod or Lease")]
    objects = await _run("objects", check_objects(client, "" if all_namespaces else namespace, now))
    return [*findings, *operator, *objects]


async def _run(name: str, check: Awaitable[list[Finding]]) -> list[Finding]:
    """Report a check's own error as a finding, so that the other checks still run."""
    try:
        return await check
    except SealaneError as error:
        return [Finding(name, "failed", f"could not be checked: {error}", "try again")]


async def _check_tool(toolbox: Toolbox, name: str) -> Finding:
    try:
        return Finding(name, "ok", str(await toolbox.path(name)))
    except NotInstalled:
        other = shutil.which(name)
        state = f"{other} is not a supported version" if other else "not installed"
        fix = f"the first use installs it, or run `sealane tools path {name}`"
        return Finding(name, "warning", state, fix)
    except (SealaneError, OSError) as error:
        return Finding(name, "failed", str(error))
