"""The refs of a remote at one moment, and the lookup of a `Ref` in them."""

import contextlib
import re

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.redaction import shorten
from sealane.base.semver import VersionRange
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.remote import Ref, Revision

_HEADS, _TAGS = "refs/heads/", "refs/tags/"


class RefListing:
    """Searches the output of `git ls-remote --symref` unparsed, which takes far less memory."""

    def __init__(self, url: str, output: bytes, *, started: float, serial: int) -> None:
        self.started = started
        self.serial = serial
        self.size = len(output)
        self._url = url
        self._default_branch = ""
        if head := re.match(rb"ref: refs/heads/(\S+)\tHEAD\n", output):
            # Status cannot hold a name that is not UTF-8, so such a branch is shown as HEAD.
            with contextlib.suppress(UnicodeDecodeError):
                self._default_branch = head[1].decode()
        self._lines = b"\n" + re.sub(rb"(?m)^ref: .*\n", b"", output)
        self._highest: LRUCache[str, str] = LRUCache(64)

    @property
    def id_length(self) -> int:
        return 64 if self._lines.find(b"\t") == 65 else 40

    async def find(self, ref: Ref) -> Revision:
        if ref.name:
            return self._revision(ref.name, ref.name, "ref")
        if ref.semver or ref.tag:
            tag = await self._highest_tag(ref.semver) if ref.semver else ref.tag
            tag = tag.removeprefix(_TAGS)
            return self._revision(_TAGS + tag, tag, "tag")
        if ref.branch.startswith(_TAGS):
            return await self.find(Ref(tag=ref.branch))
        if ref.branch:
            branch = branch_name(ref.branch)
            return self._revision(_HEADS + branch, branch, "branch")
        if commit := self._commit("HEAD"):
            return Revision(commit, self._default_branch or "HEAD")
        raise SourceUnavailable(
            f"{self._url} has no default branch: push a commit, or name a branch"
        )

    def _revision(self, name: str, label: str, kind: str) -> Revision:
        if commit := self._commit(name):
            return Revision(commit, label)
        message = f"{kind} {label!r} was not found in {self._url}: push it, or correct the name"
        if kind == "branch" and self._default_branch:
            message += f" (the default branch is {shorten(self._default_branch, 100)!r})"
        raise SourceUnavailable(message)

    def _commit(self, name: str) -> str | None:
        for spelling in (f"\t{name}^{{}}\n", f"\t{name}\n"):
            if (end := self._lines.find(spelling.encode())) >= 0:
                return self._lines[self._lines.rfind(b"\n", 0, end) + 1 : end].decode()
        return None

    async def _highest_tag(self, semver: str) -> str:
        if (tag := self._highest.get(semver)) is None:
            tag = self._highest[semver] = await in_thread(self._search_tags, VersionRange(semver))
        if not tag:
            raise SourceUnavailable(
                f"no tag of {self._url} is in the range {semver!r}: push one, or widen the range"
            )
        return tag

    def _search_tags(self, wanted: VersionRange) -> str:
        tags = re.findall(rb"\trefs/tags/(v?[0-9][-+.\w]*)\n", self._lines)
        return wanted.highest(tag.decode() for tag in tags) or ""


def branch_name(branch: str) -> str:
    """Returns a branch's short name. The drop-in kinds also accept these two prefixes."""
    return re.sub(r"^refs/(heads|remotes/origin)/", "", branch)
