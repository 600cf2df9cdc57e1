"""Installs the programs that the tests need: `python -m tests.support.prepare`.

With the word `packages`, it adds Debian's programs for the tests so marked. Nothing else uses apt.
"""

import asyncio
import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sealane.base.files import remove, user_cache_dir
from sealane.tools.catalog import KUBERNETES, PREVIOUS_KUBERNETES, TEST_TOOL_NAMES
from sealane.tools.toolbox import TOOL_NAMES, Toolbox
from tests.support.aws import ministack

_CONDA_FORGE = {"openssh": "10.5p1", "nss_wrapper": "1.1.16"}
_CHROMIUM = ("chromium", "chromium-common", "fonts-dejavu-core")


def sshd() -> Path:
    """The machine's OpenSSH server, or else conda-forge's, which has its clients beside it."""
    found = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin:/usr/bin:/usr/local/bin")
    return Path(found) if found else _from_conda_forge("openssh") / "bin/sshd"


def provide_ssh_clients() -> None:
    if not shutil.which("ssh"):
        os.environ["PATH"] += f"{os.pathsep}{_from_conda_forge('openssh') / 'bin'}"


def nss_wrapper() -> Path:
    """A library that shows a program other accounts than the machine's."""
    return _from_conda_forge("nss_wrapper") / "lib/libnss_wrapper.so"


def docker_registry() -> Path:
    return _from_debian("docker-registry", "docker-registry")


def promtool() -> Path:
    """conda-forge's Prometheus lacks it. Since Debian 13 it has a package of its own."""
    return _from_debian("promtool", "promtool", "prometheus")


def chromium() -> Path:
    """The machine's, or else Debian's: installed by root, and unpacked by anyone else."""
    prefix = _prefix("chromium")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if found := shutil.which("chromium") or shutil.which("google-chrome"):
            return Path(found)
        if (prefix / "run").exists():
            return prefix / "run"
        try:
            return _install_chromium() if os.geteuid() == 0 else _unpack_chromium(prefix)
        except (OSError, subprocess.CalledProcessError) as error:
            cure = "install it with your package manager, so that `chromium` is on PATH"
            raise RuntimeError(f"Debian's Chromium cannot be had ({error}); {cure}") from None


def _install_chromium() -> Path:
    _say("Installing Debian's Chromium")
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for words in (["update"], ["install", "-y", "--no-install-recommends", *_CHROMIUM]):
        subprocess.run(["apt-get", "-qq", *words], env=env, check=True)
    return Path("/usr/bin/chromium")


def _unpack_chromium(prefix: Path) -> Path:
    """With the libraries that the machine lacks, and a script that starts it among them."""
    _say("Unpacking Debian's Chromium")
    remove(prefix)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as work:
        for folder in ("lists/partial", "cache/archives/partial"):
            Path(work, folder).mkdir(parents=True)
        own = [f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}/cache"]
        fetch = ["install", "-y", "--download-only", "--reinstall", "--no-install-recommends"]
        for words in (["update"], [*fetch, *_CHROMIUM]):
            subprocess.run(["apt-get", "-qq", "-oDebug::NoLocking=1", *own, *words], check=True)
        for package in Path(work, "cache/archives").glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, prefix], check=True)
    fonts = f"<dir>{prefix}/usr/share/fonts</dir><cachedir>{prefix}/font-cache</cachedir>"
    (prefix / "fonts.conf").write_text(f"<fontconfig>{fonts}</fontconfig>")
    folders = ("lib/*-linux-gnu", "usr/lib/*-linux-gnu", "usr/lib/*-linux-gnu/pulseaudio")
    libraries = ":".join(str(path) for pattern in folders for path in prefix.glob(pattern))
    command = ["env", f"LD_LIBRARY_PATH={libraries}", f"FONTCONFIG_FILE={prefix}/fonts.conf"]
    command.append(f"{prefix}/usr/lib/chromium/chromium")
    script = prefix / "run.new"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return script.replace(prefix / "run")


def _from_debian(name: str, *packages: str) -> Path:
    """The machine's program, or else that of the first package known, unpacked to need no root."""
    if found := shutil.which(name):
        return Path(found)
    program = _prefix(name)
    if not program.exists():
        _say(f"Unpacking Debian's {name}")
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as directory:
            work = Path(directory)
            for folder in ("lists/partial", "cache"):
                (work / folder).mkdir(parents=True)
            if not _download(packages, work):
                # The machine's own lists of packages may be absent or stale, and are root's.
                own = [f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}/cache"]
                subprocess.run(["apt-get", "-qq", *own, "update"], cwd=work, check=True)
                if not _download(packages, work, *own):
                    raise RuntimeError(f"apt-get cannot download {name}; put it on PATH")
            subprocess.run(["dpkg-deb", "-x", *work.glob("*.deb"), work / "files"], check=True)
            (work / "files/usr/bin" / name).replace(program)
    return program


def _download(packages: tuple[str, ...], work: Path, *options: str) -> bool:
    commands = (["apt-get", "-qq", *options, "download", package] for package in packages)
    return any(subprocess.run(command, cwd=work).returncode == 0 for command in commands)


def _prefix(package: str) -> Path:
    return user_cache_dir() / "test-tools" / package


def _from_conda_forge(package: str) -> Path:
    prefix = _prefix(package)
    if not (prefix / "installed").exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "installed").exists():
                # In a process of its own, since the caller may be inside an event loop.
                command = [sys.executable, "-m", "tests.support.prepare", package]
                subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    return prefix


async def _install_in_place(package: str) -> None:
    """For what needs its libraries, or has its own path compiled in."""
    from rattler import Gateway, VirtualPackage, install, solve

    prefix, downloads = _prefix(package), _prefix(f"{package}-downloads")
    remove(prefix)
    _say(f"Installing {package} from conda-forge")
    records = await solve(
        ["conda-forge"],
        [f"{package} =={_CONDA_FORGE[package]}"],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    remove(downloads)
    (prefix / "installed").touch()


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


async def _install_all() -> None:
    newest, oldest = (
        Toolbox(env={**os.environ, "SEALANE_PULUMI_SOURCE": source}, progress=_say)
        for source in ("go", "conda-forge")
    )
    await asyncio.gather(
        *map(newest.path, TOOL_NAMES + TEST_TOOL_NAMES),
        *map(newest.pinned, (PREVIOUS_KUBERNETES, KUBERNETES)),
        newest.pulumi("yaml"),
        oldest.pulumi("python"),
        *map(asyncio.to_thread, (sshd, provide_ssh_clients, nss_wrapper, ministack)),
    )


def _main(words: list[str]) -> None:
    match words:
        case []:
            asyncio.run(_install_all())
        case ["packages"]:
            asyncio.run(_install_all())
            for install in (docker_registry, promtool, chromium):
                install()
        case [package] if package in _CONDA_FORGE:
            asyncio.run(_install_in_place(package))
            os._exit(0)  # Shutting the interpreter down would race with rattler's threads.
        case _:
            sys.exit("usage: python -m tests.support.prepare [packages]")


if __name__ == "__main__":
    _main(sys.argv[1:])
