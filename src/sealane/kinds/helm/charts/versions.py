"""Chooses the version of a chart that a release asks for."""

from collections.abc import Collection
from dataclasses import dataclass

from sealane.base.errors import TerminalError
from sealane.base.semver import VersionRange, parse_version
from sealane.kinds.helm.charts.chart import Chart, ChartError, choices
from sealane.kinds.helm.model import Release


@dataclass(frozen=True)
class VersionQuery:
    text: str
    at: str
    digest: str = ""

    @classmethod
    def of(cls, release: Release, at: str) -> "VersionQuery":
        text = release.version.strip() or (">=0.0.0-0" if release.devel else "*")
        query = cls(text, at, release.digest)
        VersionRange(query.text, f"{at}.version")
        return query

    @property
    def exact(self) -> bool:
        return parse_version(self.text) is not None

    def check(self, digest: str, name: str) -> None:
        """Raise if a digest is pinned and this one differs. An empty `digest` is not known yet."""
        if self.digest and digest not in ("", self.digest):
            raise ChartError(
                f"{self.at}.digest: {name} has the digest {digest[:80]}, not {self.digest}; "
                f"publish that chart again, or change {self.at}.digest"
            )

    def choose_from(self, versions: Collection[str], name: str) -> str:
        if self.text in versions:
            return self.text
        if chosen := VersionRange(self.text).highest(versions):
            return chosen
        known = sorted(((v, text) for text in versions if (v := parse_version(text))), reverse=True)
        has = choices([text for _, text in known])
        if self.text == "*" and known:
            raise ChartError(
                f"{self.at}.version: {name} has only pre-releases; set {self.at}.devel, "
                f"or give one of {has}"
            )
        raise ChartError(f"{self.at}.version: {name} has no version {self.text}; it has {has}")


def check_version(release: Release, chart: Chart, at: str) -> None:
    """Check `version` against a chart that a path, a URL or a digest has already chosen."""
    given = release.version.strip()
    if given not in ("", chart.version) and not VersionRange(given, f"{at}.version").allows(
        chart.version
    ):
        raise TerminalError(
            f"{at}.version: {at}.chart is {chart.name} {chart.version}, not {given}; "
            "correct the version, or remove it"
        )
