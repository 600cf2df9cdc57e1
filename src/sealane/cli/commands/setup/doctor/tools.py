"""Which programs are at hand on this machine."""

import asyncio
import shutil

from sealane.base.errors import SealaneError
from sealane.cli.commands.setup.doctor.finding import Finding
from sealane.tools.toolbox import TOOL_NAMES, NotInstalled, Toolbox


async def check_tools() -> list[Finding]:
    toolbox = Toolbox(install=False)
    git = shutil.which("git")
    return [
        Finding("git", "ok", git) if git else Finding("git", "failed", "not on PATH", "install it"),
        *await asyncio.gather(*(_check(toolbox, name) for name in TOOL_NAMES)),
    ]


async def _check(toolbox: Toolbox, name: str) -> Finding:
    try:
        return Finding(name, "ok", str(await toolbox.path(name)))
    except NotInstalled:
        other = shutil.which(name)
        state = f"{other} is not a supported version" if other else "not installed"
        cure = f"the first use installs it, or run `sealane tools path {name}`"
        return Finding(name, "warning", state, cure)
    except (SealaneError, OSError) as error:
        return Finding(name, "failed", str(error))
