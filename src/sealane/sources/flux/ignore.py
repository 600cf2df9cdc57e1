"""Leaves out of a commit what Flux leaves out of a GitRepository's artifact.

A pinned commit is read from git. With those files, it would deploy more than its artifact did.
"""

import posixpath
from weakref import WeakKeyDictionary

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.sources.cache import cache_error
from sealane.sources.snapshot import Snapshot

MAX_RULES = 2000
_MAX_FILE_BYTES = 1024**2
_FILE = ".sourceignore"
_ALWAYS = (".gitignore", ".gitmodules", ".gitattributes")
# Flux uses these only for a source that has no rule of its own.
_DEFAULTS = (
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    *(".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)

_Rule = tuple[str, str]
"""The directory that a line applies in, and the line."""
# A value is None if nothing is ignored. The snapshot itself would keep its own entry alive.
_filtered: WeakKeyDictionary[Snapshot, dict[str, Snapshot | None]] = WeakKeyDictionary()


async def without_ignored(commit: Snapshot, ignore: str) -> Snapshot:
    """Applies the commit's `.sourceignore` files, and then `ignore`, the source's field."""
    known = _filtered.setdefault(commit, {})
    if ignore not in known:
        own = await _rules_in_files(commit) + _rules("", ignore)
        if len(own) > MAX_RULES:
            raise _too_many()
        rules = [("", line) for line in (_ALWAYS if own else _ALWAYS + _DEFAULTS)] + own
        ignored = await in_thread(_ignored, commit, rules)
        known[ignore] = await in_thread(commit.without, ignored) if ignored else None
    return known[ignore] or commit


async def _rules_in_files(commit: Snapshot) -> list[_Rule]:
    """A directory's rules come after its parents', which they override."""
    files = [path for path in commit.files if posixpath.basename(path) == _FILE]
    if not files:
        return []
    targets = {path: commit.resolve(path) for path in sorted(files, key=lambda p: p.count("/"))}
    targets = {path: real for path, real in targets.items() if real in commit.files}
    if commit.size_of(targets.values()) > _MAX_FILE_BYTES:
        raise _too_many()
    async with commit.open(_FILE, *targets.values()) as root:
        try:
            texts = await in_thread(lambda: [(root / p).read_bytes() for p in targets.values()])
        except OSError as error:
            raise cache_error(error) from error
    return [
        rule
        for path, text in zip(targets, texts, strict=True)
        for rule in _rules(posixpath.dirname(path), text.decode(errors="surrogateescape"))
    ]


def _rules(directory: str, text: str) -> list[_Rule]:
    lines = (line.rstrip() for line in text.splitlines())
    return [(directory, line) for line in lines if line and not line.startswith("#")]


def _ignored(commit: Snapshot, rules: list[_Rule]) -> set[str]:
    """The last rule that matches wins. Unlike in git, `!` works inside an ignored directory."""
    ignored: set[str] = set()
    for directory, line in rules:
        pattern = line.removeprefix("!")
        names = [name for name in pattern.split("/") if name]
        if "/" not in pattern.removesuffix("/"):
            names.insert(0, "**")
        if pattern.endswith("/"):
            names.append("*")
        matches = commit.named(directory, names) if names else ()
        (ignored.difference_update if line.startswith("!") else ignored.update)(matches)
    return ignored


def _too_many() -> TerminalError:
    return TerminalError(
        f"spec.ignore and the {_FILE} files have more than {MAX_RULES} rules, or over 1 MiB; "
        "remove some"
    )
