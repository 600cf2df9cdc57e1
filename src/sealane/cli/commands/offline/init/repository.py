"""The git repository that a directory is in, as a GitSource would follow it."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from sealane.base import process
from sealane.cli.exits import Exit, Failure
from sealane.cli.working_copy import checkout_of

# Greedy, since a password may hold an `@` or a `/` that nobody escaped.
_URL = re.compile(r"(?P<scheme>[a-zA-Z][-+.\w]*)://(?:(?P<login>.*)@)?(?P<rest>.*)", re.DOTALL)
_SCP = re.compile(r"(?:(?P<login>.*)@)?(?P<rest>[^/:@]+:(?!:).*)", re.DOTALL)


@dataclass(frozen=True)
class Repository:
    root: Path
    path: str
    """Of the directory, from the root."""
    url: str
    branch: str
    remarks: tuple[str, ...]

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file://")

    @property
    def described(self) -> str:
        return f"{self.branch} of {self.url}"


async def find_repository(directory: Path, *, local: bool) -> Repository:
    if not shutil.which("git"):
        raise Failure("git is not on PATH; install it")
    if (root := checkout_of(directory)) is None:
        cure = "run `git init`, and commit the files"
        raise Failure(f"{directory} is in no git repository; {cure}", Exit.BAD_INPUT)

    async def git(*arguments: str) -> str:
        done = await process.run(["git", *arguments], env=os.environ, timeout=60, cwd=directory)
        return "" if done.code else os.fsdecode(done.stdout).strip()

    if not (branch := (await git("symbolic-ref", "-q", "HEAD")).removeprefix("refs/heads/")):
        cure = "run `git switch BRANCH`, or `git status` to see what is wrong"
        raise Failure(f"{root} is on no branch; {cure}", Exit.BAD_INPUT)
    remarks = []
    if await git("status", "--porcelain", "--", ".", ":(top,exclude).sealane"):
        remarks.append("only commits are deployed; commit the changes that you want")
    remotes = [] if local else (await git("remote")).split()
    choices = (await git("config", f"branch.{branch}.remote"), "origin", *remotes)
    url = f"file://{root}"
    if remote := next((each for each in choices if each in remotes), None):
        url = public_url(await git("config", f"remote.{remote}.url"), root)
        if choices[0] == remote and (merge := await git("config", f"branch.{branch}.merge")):
            branch = merge.removeprefix("refs/heads/")
        if await git("rev-parse", f"refs/remotes/{remote}/{branch}") != await git("rev-parse", "@"):
            remarks.append(f"{remote} does not have {branch} as it is here; push or pull it")
        if not url.startswith("file://"):
            remarks.append(
                "if the remote needs a login, give the GitSource a secretRef; "
                "with --local it follows this checkout, and needs none"
            )
    return Repository(root, directory.relative_to(root).as_posix(), url, branch, tuple(remarks))


def public_url(url: str, root: Path) -> str:
    """Without any credential. Over SSH the user's name is none, and is needed."""
    if url.startswith("file://"):
        return url
    if url and ":" not in url.partition("/")[0]:
        return f"file://{(root / url).resolve()}"
    found = None if "::" in url.partition("/")[0].partition("[")[0] else _parse(url)
    if found is None:
        raise Failure("the remote's URL is not one that Sealane can follow; give --local")
    scheme = found.groupdict().get("scheme") or ""
    user = (found["login"] or "").partition(":")[0] if not scheme or "ssh" in scheme else ""
    rest = re.split(r"[?#]", found["rest"])[0]
    return f"{f'{scheme}://' if scheme else ''}{f'{user}@' if user else ''}{rest}"


def _parse(url: str) -> re.Match[str] | None:
    # The query goes first, in case a token in it holds an `@`.
    return _URL.fullmatch(re.sub(r"(://[^/]*/[^?#@]*)[?#].*", r"\1", url)) or _SCP.fullmatch(url)
