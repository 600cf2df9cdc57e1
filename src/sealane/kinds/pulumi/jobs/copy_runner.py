"""Copies Sealane to a volume, so that a container with any other Linux image can start it.

The copy includes the interpreter, the loaded packages and shared libraries, and the dynamic loader,
so it needs only `/bin/sh` from that image.
"""

import contextlib
import importlib
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

_UNUSED = ("site-packages", "dist-packages", "test", "idlelib", "ensurepip", "config-*", "*.opt-*")
# These are imported on first use, so they may not be loaded yet.
_LAZY_MODULES = ("ssl", "bz2", "lzma", "_uuid", "cryptography.hazmat.primitives.ciphers.aead")
_START = "import sys; sys.path.insert(0, sys.argv.pop(1)); import sealane.cli.main as m; m.main()"


def copy_runner(to: Path) -> None:
    """Only loaded packages are copied, so import `entrypoint` before calling this."""
    for name in _LAZY_MODULES:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    standard = Path(sysconfig.get_path("stdlib"))
    ignore = shutil.ignore_patterns(*_UNUSED)
    shutil.copytree(standard, to / "home" / sys.platlibdir / standard.name, ignore=ignore)
    _copy_packages(to / "packages")
    loader = _copy_libraries(to / "lib")
    python = shutil.copy(Path(sys.executable).resolve(), to / "python")
    through = [loader, "--library-path", to / "lib"] if loader else []
    command = shlex.join(map(str, [*through, python, "-sSP", "-c", _START, to / "packages"]))
    home = shlex.quote(str(to / "home"))
    (to / "sealane").write_text(f'#!/bin/sh\nPYTHONHOME={home} exec {command} "$@"\n')
    (to / "sealane").chmod(0o755)


def _copy_packages(to: Path) -> None:
    to.mkdir()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None)
        if not file or "." in name or name in ("__main__", *sys.stdlib_module_names):
            continue
        if (path := Path(file)).stem == "__init__":
            shutil.copytree(path.parent, to / path.parent.name, dirs_exist_ok=True)
        else:
            shutil.copy2(path, to)
        for metadata in path.parent.parent.glob(f"{name}-*.dist-info"):
            shutil.copytree(metadata, to / metadata.name, dirs_exist_ok=True)


def _copy_libraries(to: Path) -> Path | None:
    """Return the dynamic loader, or None if the interpreter is linked statically."""
    to.mkdir()
    maps = Path("/proc/self/maps").read_text().splitlines()
    loaded = {Path(line[line.index("/") :]) for line in maps if "/" in line and ".so" in line}
    loader = None
    for library in (each for each in loaded if each.name.startswith(("lib", "ld-"))):
        shutil.copy(library, to)
        # The loader looks a library up by the name of a symlink to it.
        for link in library.parent.glob(f"{library.name.partition('.so')[0]}.so*"):
            if link != library and link.resolve() == library:
                (to / link.name).symlink_to(library.name)
        if library.name.startswith("ld-"):
            loader = to / library.name
    return loader
