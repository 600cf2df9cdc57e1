"""Reads one stack's files in a `file://` backend, to find what a killed Pulumi left behind.

Pulumi writes each file in three steps: the content goes to `NAME.<time>.tmp`, metadata goes to
`NAME.attrs` in place, and the temporary file is renamed to `NAME`. So a kill never truncates the
state, but it can leave two things that make every later command fail:

- A truncated `.attrs` beside the checkpoint, the stack's tags, `meta.yaml` or a lock. It holds only
  a content type and a checksum, and Pulumi works without it.
- A truncated temporary file among the locks, where Pulumi reads every file as a lock.

Deployments never read the history, the backups or the `.bak`, so damage there does not matter.
The methods block, so call them in a thread.
"""

import contextlib
import gzip
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sealane.api.model import Json
from sealane.kinds.pulumi.backend import folder_of, short_name
from sealane.kinds.pulumi.cli.locks import StackLock
from sealane.kinds.pulumi.model import StackTarget

_SETTLE_SECONDS = 1.0
_ATTRS = ".attrs"


@dataclass(frozen=True)
class Damage:
    attrs_files: list[Path]
    lock_files: dict[Path, datetime]
    """Each with the time of its last write."""


class FileBackend:
    def __init__(self, root: Path, project: str, stack: str) -> None:
        self._meta = root / "meta.yaml"
        # The second of each pair is the legacy layout, which has no projects.
        self._lock_folders = (root / "locks/organization" / project / stack, root / "locks" / stack)
        bases = (root / "stacks" / project / stack, root / "stacks" / stack)
        self._checkpoints = [Path(f"{b}.json{end}") for b in bases for end in ("", ".gz", ".zst")]
        self._histories = (root / "history" / project / stack, root / "history" / stack)
        self._tags = [Path(f"{base}.pulumi-tags") for base in bases]

    @classmethod
    def at(cls, url: str, target: StackTarget) -> "FileBackend | None":
        """Return None for any other type of backend."""
        # Pulumi refuses a project name with a slash. As a path, such a name could lead from the
        # locks to the checkpoints, and a compressed checkpoint would pass for a truncated lock.
        if (folder := folder_of(url)) is None or "/" in target.project:
            return None
        home = os.path.expanduser(folder)  # noqa: PTH111  # Path's raises for an unknown user.
        return cls(Path(home, ".pulumi"), target.project, short_name(target.stack))

    def locks(self) -> dict[Path, StackLock]:
        """Return the locks that can be read."""
        locks = {}
        for file in self._lock_files():
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                held = json.loads(file.read_bytes())
                fields = (held[name] for name in ("username", "hostname", "pid", "timestamp"))
                locks[file] = StackLock(*fields)
        return locks

    def history(self) -> Iterator[Json]:
        """Yield the stack's operations that can be read, newest first."""
        files = (file for folder in self._histories for file in folder.glob("*.history.json*"))
        for file in sorted((file for file in files if file.suffix != _ATTRS), reverse=True):
            try:
                data = file.read_bytes()
                entry = json.loads(gzip.decompress(data) if file.suffix == ".gz" else data)
            except (OSError, ValueError, EOFError):
                continue
            if isinstance(entry, dict):
                yield entry

    def remove_locks(self, selects: Callable[[StackLock], bool]) -> list[StackLock]:
        """Return the locks that were removed. One that cannot be removed stays a conflict."""
        removed = []
        for file, lock in self.locks().items():
            if selects(lock):
                with contextlib.suppress(OSError):
                    file.unlink()
                    removed.append(lock)
                    Path(f"{file}{_ATTRS}").unlink(missing_ok=True)
        return removed

    def find_damage(self) -> Damage:
        """Look twice, a second apart, so that a write in progress is not taken for damage."""
        if first := self._truncated_files():
            time.sleep(_SETTLE_SECONDS)
        files = dict(sorted(first.items() & self._truncated_files().items()))
        locks = {file: written for file, written in files.items() if file.suffix != _ATTRS}
        return Damage([file for file in files if file not in locks], locks)

    def explain_corruption(self, output: str) -> str:
        """Tell the user how to fix the file that Pulumi's output blames. We never change these."""
        if "corrupt store" in output:
            return (
                f"{self._meta} is damaged; if the stacks are in a folder for each project under "
                ".pulumi/stacks, write `version: 1` in it, and otherwise delete it"
            )
        if "stack tags" in output and (tags := next(filter(Path.exists, self._tags), None)):
            return f"{tags} is damaged; delete it, and set the stack's tags again"
        checkpoints = [str(file) for file in self._checkpoints if file.exists()]
        if "checkpoint" in output and checkpoints:
            return (
                f"the stack's state in {' or '.join(checkpoints)} is damaged; restore it from the "
                "newest intact copy, which is the .bak beside it or a file under .pulumi/backups"
            )
        return ""

    def _lock_files(self) -> list[Path]:
        files = (file for folder in self._lock_folders for file in folder.glob("*.json*"))
        return [file for file in files if file.suffix != _ATTRS]

    def _truncated_files(self) -> dict[Path, datetime]:
        locks, truncated = self._lock_files(), {}
        read_by_pulumi = (self._meta, *self._checkpoints, *self._tags, *locks)
        attrs = [Path(f"{file}{_ATTRS}") for file in read_by_pulumi]
        for file in (*attrs, *locks):
            with contextlib.suppress(OSError):
                written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                try:
                    json.loads(file.read_bytes())
                except ValueError:
                    truncated[file] = written
        return truncated


def remove_files(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
