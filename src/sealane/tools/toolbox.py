"""Finds each program that Sealane runs, and installs it first if need be."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.base.aio import SingleFlight
from sealane.base.errors import TerminalError, TransientError
from sealane.base.files import user_cache_dir
from sealane.tools import catalog
from sealane.tools.catalog import TOOL_NAMES, Version
from sealane.tools.conda import conda_recipe
from sealane.tools.pulumi_archive import archive_recipe
from sealane.tools.pulumi_go import go_recipe
from sealane.tools.search import PathSearch, is_script, parse_version
from sealane.tools.store import Recipe, ToolStore, ToolUnavailable

__all__ = ["TOOL_NAMES", "NotInstalled", "Pulumi", "Toolbox"]

log = logging.getLogger(__name__)


class NotInstalled(Exception):
    """The program is missing, and this Toolbox may not install it."""


@dataclass(frozen=True)
class Pulumi:
    path: Path
    version: Version
    bin_dirs: tuple[Path, ...]
    """Directories to put first on the child's PATH, so that it finds its language hosts."""


@dataclass(frozen=True)
class _Source:
    recipe: Recipe
    release: str
    runtimes: tuple[str, ...] | None
    """None means every runtime."""

    def supports(self, runtime: str | None) -> bool:
        return runtime is None or self.runtimes is None or runtime in self.runtimes


class Toolbox:
    def __init__(
        self,
        cache_dir: Path | None = None,
        *,
        env: Mapping[str, str] | None = None,
        progress: Callable[[str], None] | None = None,
        install: bool = True,
    ) -> None:
        """With `install=False`, it raises NotInstalled where it would have installed."""
        self._may_install = install
        root = (cache_dir or user_cache_dir() / "tools").absolute()
        self._env = os.environ if env is None else env
        self._progress = progress or log.info
        self._store = ToolStore(root, self._progress)
        self._search = PathSearch(self._env, root / ".versions")
        self._paths: dict[str, Path] = {}
        self._pulumis: dict[str | None, Pulumi] = {}
        self._lookups: SingleFlight[str, tuple[Path, Version] | None] = SingleFlight()
        self._installs: SingleFlight[str, Path] = SingleFlight()

    async def path(self, name: str) -> Path:
        """Returns a supported version from PATH, or else the pinned version."""
        if name not in catalog.TOOLS:
            raise TerminalError(
                f"there is no tool {name!r}: choose from {', '.join(TOOL_NAMES)}",
                reason="ToolUnavailable",
            )
        if name not in self._paths or not self._paths[name].exists():
            self._paths[name] = await self._find(name)
        return self._paths[name]

    async def pinned(self, package: catalog.Package) -> Path:
        """Installs exactly this package, ignoring PATH, and returns its `bin` directory."""
        return await self._install(conda_recipe(self._env, package)) / "bin"

    async def pulumi(self, runtime: str | None = None) -> Pulumi:
        """Returns a CLI that supports `runtime`. With None, any installed CLI will do."""
        known = self._pulumis.get(runtime)
        if known is None or not known.path.exists():
            known = self._pulumis[runtime] = await self._find_pulumi(runtime)
        return known

    async def _find(self, name: str) -> Path:
        if name == "pulumi":
            # Every source of the pinned release runs YAML, and conda-forge's older one does not.
            older = self._env.get("SEALANE_PULUMI_SOURCE") == "conda-forge"
            found = await self._pulumi_on_path(None) or await self.pulumi(None if older else "yaml")
            return found.path
        if on_path := await self._on_path(name):
            return on_path[0]
        return await self.pinned(catalog.TOOLS[name].package) / name

    async def _find_pulumi(self, runtime: str | None) -> Pulumi:
        if on_path := await self._pulumi_on_path(runtime):
            return on_path
        sources = self._sources(runtime)
        installed = [source for source in sources if self._store.has(source.recipe)]
        # An installed older release is used only if no program has to run.
        pinned = [source for source in installed if source.release == catalog.PULUMI_RELEASE]
        if pinned or (installed and runtime is None):
            return await self._pulumi_from((pinned or installed)[0])
        failures: list[str] = []
        for source in sources:
            if failures:
                self._progress(f"Trying another source: {failures[-1]}")
            try:
                return await self._pulumi_from(source)
            except TransientError as error:
                failures.append(error.message)
        raise ToolUnavailable(". Then: ".join(failures))

    def _sources(self, runtime: str | None) -> list[_Source]:
        """Returns the allowed sources that support the runtime, in the order to try them."""
        env, pinned = self._env, catalog.PULUMI_RELEASE
        conda = conda_recipe(env, catalog.PULUMI_CORE, catalog.PULUMI_PYTHON)
        built = go_recipe(env, self._store, self._search, self._progress)
        sources = {
            "archive": _Source(archive_recipe(env, self._progress), pinned, None),
            "conda-forge": _Source(conda, catalog.PULUMI_CORE.version, ("python",)),
            "go": _Source(built, pinned, ("python", "yaml")),
        }
        usable = [name for name, source in sources.items() if source.supports(runtime)]
        chosen = env.get("SEALANE_PULUMI_SOURCE")
        if not chosen:
            return [sources[name] for name in usable]
        if chosen in usable:
            return [sources[chosen]]
        problem = f"cannot run {runtime} programs" if chosen in sources else "is not a source"
        raise TerminalError(
            f"SEALANE_PULUMI_SOURCE is {chosen!r}, which {problem}: "
            f"unset it, or set it to {' or '.join(usable)}",
            reason="ToolUnavailable",
        )

    async def _pulumi_from(self, source: _Source) -> Pulumi:
        directory = await self._install(source.recipe) / "bin"
        version = parse_version(source.release)
        assert version
        return Pulumi(directory / "pulumi", version, (directory,))

    async def _pulumi_on_path(self, runtime: str | None) -> Pulumi | None:
        found = await self._on_path("pulumi")
        if found is None:
            return None
        program, version = found
        real, host = program.resolve(), f"pulumi-language-{runtime}"
        if runtime is None or is_script(real):  # A wrapper's language hosts cannot be located.
            return Pulumi(program, version, ())
        if os.access(real.parent / host, os.X_OK) or any(self._search.programs(host)):
            return Pulumi(program, version, ())
        return None

    async def _on_path(self, name: str) -> tuple[Path, Version] | None:
        return await self._lookups.join(
            name, lambda: self._search.supported(name, catalog.TOOLS[name])
        )

    async def _install(self, recipe: Recipe) -> Path:
        if not self._may_install:
            if not self._store.has(recipe):
                raise NotInstalled
            return self._store.root / recipe.key
        return await self._installs.join(recipe.key, lambda: self._store.ensure(recipe))
