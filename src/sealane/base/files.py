"""Small file operations that must be safe against crashes and other users."""

import os
import shutil
import stat
import tempfile
from pathlib import Path


def private_dir(path: Path) -> Path:
    """Creates the directory if need be, and makes it accessible to this user only."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if stat.S_IMODE(path.stat().st_mode) != 0o700:
        path.chmod(0o700)
    return path


def write_private(path: Path, data: bytes | str, *, durable: bool = False) -> None:
    """Atomically replaces a file with one that only this user can read. Follows no symlink."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".tmp-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(temporary).replace(path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise


def remove(path: Path) -> None:
    """Removes a file, a link or a tree, read-only directories included, if it is there."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for parent, directories, _ in os.walk(path):
            for directory in (Path(parent, name) for name in directories):
                if not directory.is_symlink():
                    directory.chmod(0o700)
        shutil.rmtree(path)


def user_cache_dir() -> Path:
    """`SEALANE_CACHE_DIR`, or `sealane` in the user's cache directory."""
    if chosen := os.environ.get("SEALANE_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sealane"
