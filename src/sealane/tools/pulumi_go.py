"""Builds Pulumi from Go modules, for machines that can reach only package registries."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from sealane.base.process import run
from sealane.tools import catalog
from sealane.tools.conda import conda_recipe, unpack
from sealane.tools.search import PathSearch
from sealane.tools.store import Recipe, ToolStore, ToolUnavailable, without_credentials

# Use the user's Go caches and proxy, but override settings meant for their own projects.
_SETTINGS = {"CGO_ENABLED": "0", "GO111MODULE": "on", "GOWORK": "off", "GOFLAGS": "-buildvcs=false"}
_IGNORED = ("GOOS", "GOARCH")


def go_recipe(
    env: Mapping[str, str], store: ToolStore, search: PathSearch, progress: Callable[[str], None]
) -> Recipe:
    async def fill(entry: Path, scratch: Path) -> None:
        await unpack(env, catalog.PULUMI_PYTHON, entry, scratch)
        go, settings = await _toolchain(env, store, search)
        for program in catalog.PULUMI_PROGRAMS:
            progress(f"Building {program.name} {program.version}: this takes minutes, once")
            await _build(go, settings, program, entry, scratch)

    programs = catalog.PULUMI_PROGRAMS
    versions = [*(each.version.lstrip("v") for each in programs), catalog.PULUMI_PYTHON.version]
    files = (*(f"bin/{each.name}" for each in programs), *catalog.PULUMI_PYTHON.keep)
    title = f"pulumi {catalog.PULUMI_RELEASE} from Go modules"
    return Recipe("-".join(["pulumi-go", *versions]), title, files, fill)


async def _toolchain(
    env: Mapping[str, str], store: ToolStore, search: PathSearch
) -> tuple[Path, dict[str, str]]:
    settings = {k: v for k, v in {**os.environ, **env, **_SETTINGS}.items() if k not in _IGNORED}
    if found := await search.supported("go", catalog.GO):
        return found[0], settings
    root = await store.ensure(conda_recipe(env, catalog.GO.package)) / "go"
    # conda-forge's Go is older than Pulumi asks for. It downloads the newer one as a module.
    settings.pop("GOROOT", None)
    needed = ".".join(map(str, catalog.GO.oldest))
    return root / "bin" / "go", settings | {"GOTOOLCHAIN": f"go{needed}+auto"}


async def _build(
    go: Path, env: Mapping[str, str], program: catalog.GoProgram, entry: Path, scratch: Path
) -> None:
    """Builds one program in its own module, so that it gets its release's dependency versions."""
    module = scratch / f"build-{program.name}"
    module.mkdir()
    (module / "go.sum").write_text(f"{program.module} {program.version} {program.checksum}\n")
    package, output = f"{program.module}/cmd/{program.name}", entry / "bin" / program.name
    for step in (
        ("mod", "init", "build"),
        ("get", "-tool", f"{package}@{program.version}"),
        ("build", "-trimpath", "-ldflags", program.ldflags, "-o", str(output), package),
    ):
        done = await run([go, *step], env=env, cwd=module, timeout=3600)
        if done.code:
            lines = [line for line in done.stderr.splitlines() if "go: downloading" not in line]
            cause = without_credentials(" ".join(" ".join(lines).split()))[:500]
            raise ToolUnavailable(
                f"cannot build {program.name}: go {step[0]} failed: {cause}. "
                "Check the network and GOPROXY, or choose another SEALANE_PULUMI_SOURCE"
            )
