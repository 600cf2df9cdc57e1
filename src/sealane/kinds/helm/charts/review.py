"""Decides whether a chart in a source is used as it is, has dependencies fetched, or is refused."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from sealane.base.files import remove
from sealane.base.semver import parse_loose_version
from sealane.kinds.helm.charts.chart import (
    MAX_CHART_BYTES,
    ChartError,
    decompress,
    read_start,
    tar_files,
)
from sealane.kinds.helm.charts.dependencies import RELEVANT, ChartFiles, Dependencies

_UPDATE_BY_HAND = "commit only the right version there"


@dataclass
class ChartTree:
    """A chart's directory, and those of its `file://` dependencies."""

    directories: list[str] = field(default_factory=list)
    bottom_up: list[str] = field(default_factory=list)
    """The same directories, each after those that it depends on."""
    local: dict[tuple[str, str], str] = field(default_factory=dict)
    """The directory that each chart's `file://` URL names."""
    repositories: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The reasons why the dependencies cannot be fetched."""


@dataclass(frozen=True)
class Review:
    """How the subcharts of a chart compare with its dependencies. Problems include their fix."""

    problem: str = ""
    """Why the chart cannot be used as it is."""
    fetch_problem: str = ""
    """Why it cannot be used even with `dependencyUpdate`."""
    incomplete: tuple[Dependencies, ...] = ()
    """The charts whose dependencies must be fetched, in order."""


def review_archive(archive: Path) -> Review:
    """Look at the chart's own dependencies only. Its subcharts are as their authors packed them."""
    members = tar_files(decompress(read_start(archive, MAX_CHART_BYTES + 1)))
    files = ChartFiles({path: data for path, data in members if RELEVANT.fullmatch(path)})
    if mismatch := files.dependencies("").mismatch():
        mismatch = f"in the archive, {mismatch}; run `helm dependency update`, and package it again"
    return Review(mismatch, mismatch)


def review_tree(files: ChartFiles, tree: ChartTree) -> Review:
    top = files.dependencies(tree.directories[0])
    problem = next(_mismatches(files.nested(top.directory)), "")
    if top.is_complete():
        return Review(problem, problem)
    if mismatch := top.mismatch():
        problem = f"{mismatch}; {_UPDATE_BY_HAND}, or set dependencyUpdate"
    incomplete = [
        each for each in map(files.dependencies, tree.bottom_up) if not each.is_complete()
    ]
    nested = (each for directory in tree.directories for each in files.nested(directory))
    problems = [
        *tree.problems,
        *(problem for each in incomplete for problem in _wrong_local_charts(each, files, tree)),
        *filter(None, (each.unfetchable() for each in incomplete)),
        *_mismatches(each for each in nested if each.directory not in tree.directories),
    ]
    return Review(problem, next(iter(problems), ""), tuple(incomplete))


def _mismatches(charts: Iterator[Dependencies]) -> Iterator[str]:
    return (f"{mismatch}; {_UPDATE_BY_HAND}" for each in charts if (mismatch := each.mismatch()))


def _wrong_local_charts(chart: Dependencies, files: ChartFiles, tree: ChartTree) -> Iterator[str]:
    for each in chart.asked:
        local = tree.local.get((chart.directory, each.repository))
        if local is not None and not each.allows(parse_loose_version(files.version(local))):
            yield (
                f"{each.file} asks for {each.name} {each.wanted}, but {local or '.'} is "
                f"{files.version(local)}; correct one of them"
            )


def remove_unused(before: Dependencies, copy: Path, spec_path: str) -> list[str]:
    """After a fetch, leave one subchart for each dependency. Return the removed directories.

    Helm deletes outdated archives, but no directory, and would render both versions.
    """
    charts = copy / before.directory / "charts"
    paths = [*charts.glob("*.tgz"), *charts.glob("*/Chart.yaml")]
    files = ChartFiles({str(p.relative_to(copy)): p.read_bytes() for p in paths if p.is_file()})
    after = replace(before, held=files.dependencies(before.directory).held)
    unused = after.unused()
    if not all(each.choose(after.held) for each in after.asked):
        cause = after.mismatch() or f"{posixpath.join(before.directory, 'charts/')} lacks a chart"
        raise ChartError(
            f"{spec_path}.dependencyUpdate: after the download, {cause}; check its repository"
        )
    for each in unused:
        remove(copy / each.path)
    return [f"{each.path}/" for each in unused]
