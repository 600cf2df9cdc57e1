"""What a snapshot holds, and the answers that need no disk: globs, and where links lead."""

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
class Route:
    """Where a path leads once its links are followed."""

    end: str | None = None
    """None if it leaves the snapshot, or goes round in a circle."""
    escapes: bool = False
    links: list[str] = field(default_factory=list)
    detours: list[str] = field(default_factory=list)
    """Directories that it enters and leaves again by `..`. They must exist for it to work."""


@dataclass
class Selection:
    """Files, with all that their links lead to."""

    paths: set[str] = field(default_factory=set)
    escaping: set[str] = field(default_factory=set)


class Index:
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

    def follow(self, path: str) -> Route:
        """Resolves a path as the kernel would in the unpacked tree."""
        route = Route()
        here: list[str] = []
        ahead = path.split("/")[::-1]
        while ahead:
            name = ahead.pop()
            if name == "..":
                if not here:
                    route.escapes = True
                    return route
                route.detours.append("/".join(here))
                here.pop()
            elif (step := "/".join([*here, name])) in self.links:
                route.links.append(step)
                route.escapes = self.links[step].startswith("/")
                if route.escapes or len(route.links) > _MAX_LINK_HOPS:
                    return route
                ahead += self.links[step].split("/")[::-1]
            elif name not in ("", "."):
                here.append(name)
        route.end = "/".join(here)
        return route

    def select(self, paths: Iterable[str]) -> Selection:
        """These files and directories, and whatever can be reached from them."""
        selection = Selection()
        ahead = list(paths)
        entered: set[str] = set()
        while ahead:
            path = ahead.pop()
            if path in self.files and path not in self.links:
                selection.paths.add(path)
                continue
            route = self.follow(path)
            selection.paths.update(route.links)
            if route.escapes:
                selection.escaping.update(route.links[:1])
            elif route.end is not None and route.end not in entered:
                entered.add(route.end)
                found = [route.end] if route.end in self.files else self.under(route.end)
                selection.paths.update(found)
                ahead += self.links.keys() & found
        return selection

    def matching(self, pattern: str) -> set[str]:
        """The files that a glob selects. Only those under its literal prefix are looked at."""
        names = pattern.split("/")
        literal = next((i for i, name in enumerate(names) if _WILDCARD.search(name)), None)
        # A name such as `[id].ts` is a glob too, but must still stand for itself.
        roots, passed = [pattern], []
        if literal is not None:
            route = self.follow("/".join(names[:literal]))
            passed = route.links
            if route.end is not None:
                roots += self._glob(route.end, _Glob(names[literal:]))
        return self.select(roots).paths.union(passed)

    def _glob(self, directory: str, glob: "_Glob") -> Iterator[str]:
        skip = len(directory) + 1 if directory else 0
        for path in self.under(directory):
            states = glob.states_after(path[skip:])
            # The rest of the glob might match behind a link, so all that is behind it counts.
            if glob.done in states or (states and self._links_to_directory(path)):
                yield path

    def _links_to_directory(self, path: str) -> bool:
        end = self.follow(path).end if path in self.links else None
        return end is not None and self.is_directory(end)

    def _span(self, directory: str) -> tuple[int, int]:
        if not directory:
            return 0, len(self.paths)
        # "0" is the character after "/".
        return bisect_left(self.paths, f"{directory}/"), bisect_left(self.paths, f"{directory}0")

    def _check(self) -> None:
        for path in self.paths:
            if len(path) > MAX_PATH_LENGTH or _FORBIDDEN.search(path):
                raise _refused(path, "is not a safe path")
            if path.count("/") > MAX_PATH_DEPTH:
                raise _refused(path, f"is more than {MAX_PATH_DEPTH} directories deep")
        for path, target in self.links.items():
            if not target or len(target) > MAX_PATH_LENGTH or "\0" in target:
                raise _refused(path, "is a symlink with no usable target")
        directories = {path.rpartition("/")[0] for path in self.paths}
        while directories:
            if both := self.files.keys() & directories:
                raise _refused(min(both), "is both a file and a directory")
            directories = {path.rpartition("/")[0] for path in directories if "/" in path}


def _refused(path: str, why: str) -> TerminalError:
    return TerminalError(f"{path[:200]!r} in the source {why}; remove it")


class _Glob:
    """Matches name by name, without backtracking. A state counts the glob's names used up."""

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
