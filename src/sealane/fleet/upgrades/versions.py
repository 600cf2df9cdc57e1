"""Kubernetes versions in each vendor's spelling.

Semantic versioning would take `-gke.N` and `-eks-...` for pre-releases, and refuse `gke.045000`.
"""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

_FORM = re.compile(
    r"v?(?P<plain>[0-9]{1,3}\.[0-9]{1,4}(?:\.[0-9]{1,4}(?=[-+]|$))?)"
    r"(?:(?<=[0-9])(?P<suffix>-gke\.(?P<build>[0-9]{1,12})"
    r"|(?!-gke)[-+][0-9A-Za-z][-+.0-9A-Za-z]{0,40}))?"
)
# A provisioner needs these suffixes. Others appear only in what a cluster reports.
_VENDOR = re.compile(r"[-+](gke|k3s|rke2|k0s)")
# k0s numbers its builds too, but its servers do not report the number.
_REBUILD = re.compile(r"[-+](?:k3s|rke2r)([0-9]{1,12})")


class Minor(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    def plus(self, steps: int) -> "Minor":
        return Minor(self.major, self.minor + steps)


@dataclass(frozen=True, order=True)
class Version:
    numbers: tuple[int, ...]
    """Major and minor, then the patch and the vendor's build if they were written."""
    text: str
    """As written, without a leading `v`."""

    def __str__(self) -> str:
        return self.text

    @functools.cached_property
    def minor(self) -> Minor:
        return Minor(*self.numbers[:2])

    @functools.cached_property
    def vendor(self) -> str:
        found = _VENDOR.search(self.text)
        return found[1] if found else ""

    @property
    def is_eks(self) -> bool:
        return "-eks-" in self.text

    def cut(self, parts: int) -> "Version":
        """Return the minor (2) or the patch (3), with no vendor suffix."""
        return Version(self.numbers[:parts], ".".join(map(str, self.numbers[:parts])))

    def reaches(self, wanted: "Version") -> bool:
        """Whether it is at least `wanted`. 1.34.7 reaches 1.34, but 1.34 does not reach 1.34.7."""
        return self.numbers[: len(wanted.numbers)] >= wanted.numbers

    def passes(self, wanted: "Version") -> bool:
        """Whether it is above `wanted`, at the precision of `wanted`."""
        return self.numbers[: len(wanted.numbers)] > wanted.numbers


@functools.lru_cache(1024)
def parse_version(text: str) -> Version:
    found = _FORM.fullmatch(text.strip())
    if not found or (found["suffix"] and found["plain"].count(".") < 2):
        raise ValueError(
            f"{text[:60]!r} is not a Kubernetes version; write it like 1.34, 1.34.3 or "
            "1.34.3-gke.1000, in quotes"
        )
    builds = [found["build"], *_REBUILD.findall(found["suffix"] or "")[:1]]
    numbers = (*found["plain"].split("."), *filter(None, builds))
    return Version(tuple(map(int, numbers)), found["plain"] + (found["suffix"] or ""))


def read_version(text: str | None) -> Version | None:
    """Parse untrusted text from a cluster or a ConfigMap. None if it is not a version."""
    try:
        return parse_version(text) if text else None
    except ValueError:
        return None


@dataclass(frozen=True)
class VendorFormat:
    """How one cluster's provisioner expects a version to be written."""

    minors_only: bool = False
    builds: tuple[Version, ...] = ()
    vendor: str = ""

    def of_report(self, reported: Version) -> Version:
        if self.minors_only:
            return reported.cut(2)
        return reported if reported.vendor else reported.cut(3)

    def of_target(self, target: Version) -> Version | None:
        """Format a version to request. None if none of the listed builds is old enough."""
        if self.builds:
            limit = target if target.vendor == self.vendor else target.cut(3)
            fitting = [b for b in self.builds if b.minor == target.minor and not b.passes(limit)]
            return max(fitting, default=None)
        if self.minors_only:
            return target.cut(2)
        foreign = target.is_eks or target.vendor not in ("", self.vendor)
        return target.cut(3) if foreign else target
