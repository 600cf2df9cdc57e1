"""A snapshot's file list, which resolves globs and symlinks without touching the disk."""

import fnmatch
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from sealane.base.errors import TerminalError

MAX_FILES = 500_000
MAX_PATH_LENGTH = 2048
MAX_PATH_DEPTH = 200
_MAX_LINK_HOPS = 40
_FORBIDDEN = re.compile(r"(?:\A|/)(?:|\.|\.\.|\.git)(?:/|\Z)|\x00", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass
class ResolvedPath:
    """The result of following the symlinks in a path."""

    target: str | None = None
    """None if it leaves the snapshot, or loops."""
    escapes: bool = False
    links: list[str] = field(default_factory=list)
    traversed_dirs: list[str] = field(default_factory=list)
    """Directories that it enters and leaves again by `..`. They must exist on disk."""


class FileIndex:
    """`files` maps each path to an id of content and mode; `links` maps symlinks to targets."""

    def __init__(
        self, files: Mapping[str, str], sizes: Mapping[str, int], links: Mapping[str, str]
    ) -> None:
        if len(files) > MAX_FILES:
            raise TerminalError(f"the source has more than {MAX_FILES} files; split it up")
        self.files, self.sizes, self.links = files, sizes, links
        self.paths = sorted(files)
        self.size = sum(sizes.values())
        self._check()

    def under(self, directory: str) -> list[str]:
        return self.paths[slice(*self._span(directory))]

    def is_directory(self, path: str) -> bool:
        start, stop = self._span(path)
        return start < stop

    def follow(self, path: str) -> ResolvedPath:
        """Resolves a path as the kernel would in the unpacked tree."""
        resolved = ResolvedPath()
        here: list[str] = []
        pending = path.split("/")[::-1]
        while pending:
            name = pending.pop()
            if name == "..":
                if not here:
                    resolved.escapes = True
                    return resolved
                resolved.traversed_dirs.append("/".join(here))
                here.pop()
            elif (step := "/".join([*here, name])) in self.links:
                resolved.links.append(step)
                resolved.escapes = self.links[step].startswith("/")
                if resolved.escapes or len(resolved.links) > _MAX_LINK_HOPS:
                    return resolved
                pending += self.links[step].split("/")[::-1]
            elif name not in ("", "."):
                here.append(name)
        resolved.target = "/".join(here)
        return resolved

    def select(self, paths: Iterable[str]) -> tuple[set[str], set[str]]:
        """Returns the files at these paths with all that they link to, and the escaping links."""
        selected, escaping = set[str](), set[str]()
        pending = list(paths)
        visited: set[str] = set()
        while pending:
            path = pending.pop()
            if path in self.files and path not in self.links:
                selected.add(path)
                continue
            resolved = self.follow(path)
            selected.update(resolved.links)
            if resolved.escapes:
                escaping.update(resolved.links[:1])
            elif (target := resolved.target) is not None and target not in visited:
                visited.add(target)
                found = [target] if target in self.files else self.under(target)
                selected.update(found)
                pending += self.links.keys() & found
        return selected, escaping

    def matching(self, pattern: str) -> set[str]:
        """Returns the files that a glob selects. Only those under its literal prefix are tried."""
        names = pattern.split("/")
        literal = next((i for i, name in enumerate(names) if _WILDCARD.search(name)), None)
        # A name such as `[id].ts` is a glob too, but must still stand for itself.
        roots, links = [pattern], []
        if literal is not None:
            resolved = self.follow("/".join(names[:literal]))
            links = resolved.links
            if resolved.target is not None:
                roots += self._glob(resolved.target, _Glob(names[literal:]))
        selected, _ = self.select(roots)
        return selected.union(links)

    def named(self, directory: str, names: list[str]) -> list[str]:
        """Returns the paths below a directory that a glob's segments match. It follows no link."""
        glob, skip = _Glob(names), len(directory) + 1 if directory else 0
        return [p for p in self.under(directory) if glob.done in glob.states_after(p[skip:])]

    def _glob(self, directory: str, glob: "_Glob") -> Iterator[str]:
        skip = len(directory) + 1 if directory else 0
        for path in self.under(directory):
            states = glob.states_after(path[skip:])
            # The rest of the glob could match inside a linked directory, so select all of it.
            if glob.done in states or (states and self._links_to_directory(path)):
                yield path

    def _links_to_directory(self, path: str) -> bool:
        end = self.follow(path).target if path in self.links else None
        return end is not None and self.is_directory(end)

    def _span(self, directory: str) -> tuple[int, int]:
        if not directory:
            return 0, len(self.paths)
        # "0" is the character after "/".
        return bisect_left(self.paths, f"{directory}/"), bisect_left(self.paths, f"{directory}0")

    def _check(self) -> None:
        for path in self.paths:
            if len(path) > MAX_PATH_LENGTH or _FORBIDDEN.search(path):
                raise _bad_path(path, "is not a safe path")
            if path.count("/") > MAX_PATH_DEPTH:
                raise _bad_path(path, f"is more than {MAX_PATH_DEPTH} directories deep")
        for path, target in self.links.items():
            if not target or len(target) > MAX_PATH_LENGTH or "\0" in target:
                raise _bad_path(path, "is a symlink with no usable target")
        directories = {path.rpartition("/")[0] for path in self.paths}
        while directories:
            if both := self.files.keys() & directories:
                raise _bad_path(min(both), "is both a file and a directory")
            directories = {path.rpartition("/")[0] for path in directories if "/" in path}


def _bad_path(path: str, why: str) -> TerminalError:
    return TerminalError(f"{path[:200]!r} in the source {why}; remove it")


class _Glob:
    """Matches one path segment at a time, with no backtracking. A state counts matched segments."""

    def __init__(self, names: list[str]) -> None:
        self._tests = [
            None if name == "**" else re.compile(fnmatch.translate(name.replace("[^", "[!"))).match
            for name in names
        ]
        self.done = len(names)
        self._directories = {"": self._with_skips({0})}

    def states_after(self, path: str) -> set[int]:
        directory, _, name = path.rpartition("/")
        if directory not in self._directories:
            states = self._directories[""]
            for step in directory.split("/"):
                states = self._step(states, step)
            self._directories[directory] = states
        return self._step(self._directories[directory], name)

    def _step(self, states: set[int], name: str) -> set[int]:
        if not states or self.done in states:
            return states
        return self._with_skips(
            {
                state + 1 if test else state
                for state in states
                if (test := self._tests[state]) is None or test(name)
            }
        )

    def _with_skips(self, states: set[int]) -> set[int]:
        for state, test in enumerate(self._tests):
            if test is None and state in states:
                states.add(state + 1)
        return states
