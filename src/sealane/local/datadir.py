"""Checks the data directory's owner and format, and locks it."""

import fcntl
import os
from pathlib import Path
from typing import IO

from sealane.base.errors import TerminalError
from sealane.base.files import private_dir, write_private

FORMAT = 1
FORMAT_FILE = "sealane-format"
# Files on a new volume, or left by an interrupted or concurrent first start.
_HARMLESS = ("lost+found", "operator.log", ".tmp-")


def claim(path: Path) -> None:
    """Makes `path` a private data directory. One with foreign content is refused, unchanged."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.stat().st_uid != os.geteuid():
            raise _unusable(f"{path} belongs to another user: run as that user")
        names = sorted(entry.name for entry in path.iterdir())
        if FORMAT_FILE in names:
            _check_format(path)
        elif foreign := [name for name in names if not name.startswith(_HARMLESS)]:
            raise _unusable(
                f"{path} is not a Sealane data directory, and holds {foreign[0]!r}: empty it"
            )
        else:
            write_private(path / FORMAT_FILE, f"{FORMAT}\n", durable=True)
        private_dir(path)
    except OSError as error:
        cause = "it is not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise _unusable(f"cannot use {path}: {cause}. Fix that") from error


def lock(path: Path) -> IO[bytes]:
    """Locks the directory until the returned file is closed or this process dies."""
    file = os.fdopen(os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with file:
            pid = file.read(16).strip()
        holder = int(pid) if pid.isdigit() else "unknown"
        message = f"{path} is in use: Sealane is already running there (process {holder}). Stop it"
        raise _unusable(message, reason="DataDirInUse") from None
    file.truncate()
    file.write(b"%d\n" % os.getpid())
    return file


def _check_format(path: Path) -> None:
    text = (path / FORMAT_FILE).read_bytes().strip()
    if not text.isdigit() or len(text) > 9:
        raise _unusable(f"{path / FORMAT_FILE} is damaged: restore it from a backup")
    if int(text) > FORMAT:
        raise _unusable(
            f"{path} has format {int(text)}, from a newer Sealane, and this one reads format "
            f"{FORMAT}: upgrade Sealane"
        )


def _unusable(message: str, reason: str = "DataDirUnusable") -> TerminalError:
    return TerminalError(f"{message}, or choose another --data-dir", reason=reason)
