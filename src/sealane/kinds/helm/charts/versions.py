"""Chooses a chart's version as Helm does, from an index's entries or a registry's tags."""

from collections.abc import Collection
from dataclasses import dataclass

from sealane.base.semver import VersionRange, parse_loose_version, parse_version
from sealane.kinds.helm.charts.chart import ChartError, choices
from sealane.kinds.helm.model import Release


@dataclass(frozen=True)
class VersionQuery:
    """The version or range, and the digest, that a release asks for."""

    text: str
    spec_path: str
    digest: str = ""

    @classmethod
    def of(cls, release: Release, spec_path: str) -> "VersionQuery":
        text = release.version.strip() or (">=0.0.0-0" if release.devel else "*")
        VersionRange(text, f"{spec_path}.version")  # Raises if it is not a range.
        return cls(text, spec_path, release.digest)

    @property
    def tag(self) -> str:
        """The tag to try before a registry's tags are listed. Empty for a range."""
        return self.text if parse_loose_version(self.text) else ""

    @property
    def exact(self) -> bool:
        """`1.1` is not exact: it stands for `1.1.x` while no version is written that way."""
        return self.tag.partition("-")[0].partition("+")[0].count(".") == 2

    def check(self, digest: str, name: str) -> None:
        """Raise if a digest is pinned and this one differs. An empty `digest` is not known yet."""
        if self.digest and digest not in ("", self.digest):
            raise ChartError(
                f"{self.spec_path}.digest: {name} has the digest {digest[:80]}, not {self.digest}; "
                f"publish that chart again, or change {self.spec_path}.digest"
            )

    def choose_in_index(self, versions: Collection[str], name: str) -> str:
        if self.tag and self.tag in versions:
            return self.tag
        if chosen := VersionRange(self.text).highest_loose(versions):
            return chosen
        raise self._no_match(versions, name)

    def choose_tag(self, tags: Collection[str], name: str) -> str:
        """Helm matches a range only to tags like `1.2.3`. If none does, `v1.2.3` counts too."""
        wanted = VersionRange(self.text)
        strict = [tag for tag in tags if parse_version(tag)]
        bare = [tag for tag in strict if not tag.startswith("v")]
        if chosen := wanted.highest_loose(bare) or wanted.highest_loose(strict):
            return chosen
        if loose := wanted.highest_loose(tags):
            raise ChartError(
                f"{self.spec_path}.version: in a registry, {self.text} matches only tags like "
                f"1.2.3, and {name} has no such match; give a tag exactly, such as {loose}"
            )
        raise self._no_match(tags, name)

    def _no_match(self, versions: Collection[str], name: str) -> ChartError:
        known = [(version, text) for text in versions if (version := parse_loose_version(text))]
        has = choices([text for _, text in sorted(known, reverse=True)])
        if self.text == "*" and known:
            return ChartError(
                f"{self.spec_path}.version: {name} has only pre-releases; "
                f"set {self.spec_path}.devel, or give one of {has}"
            )
        return ChartError(
            f"{self.spec_path}.version: {name} has no version {self.text}; it has {has}"
        )
