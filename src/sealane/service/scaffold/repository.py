"""Finds the URL and branch that a GitSource needs to follow a local git checkout."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from sealane.base import process
from sealane.service.errors import InvalidInput, ServiceError
from sealane.sources.working_copy import checkout_of

# The userinfo is greedy, since a password may contain an unescaped `@` or `/`.
_URL = re.compile(r"(?P<scheme>[a-zA-Z][-+.\w]*)://(?:(?P<userinfo>.*)@)?(?P<rest>.*)", re.DOTALL)
_SCP = re.compile(r"(?:(?P<userinfo>.*)@)?(?P<rest>[^/:@]+:(?!:).*)", re.DOTALL)


@dataclass(frozen=True)
class Repository:
    root: Path
    url: str
    branch: str
    notes: tuple[str, ...]


async def find_repository(directory: Path, *, local: bool) -> Repository:
    if not shutil.which("git"):
        raise ServiceError("git is not on PATH; install it")
    if (root := checkout_of(directory)) is None:
        fix = "run `git init`, and commit the files"
        raise InvalidInput(f"{directory} is in no git repository; {fix}")

    async def git(*arguments: str) -> str:
        done = await process.run(["git", *arguments], env=os.environ, timeout=60, cwd=directory)
        return "" if done.code else os.fsdecode(done.stdout).strip()

    if not (branch := (await git("symbolic-ref", "-q", "HEAD")).removeprefix("refs/heads/")):
        fix = "run `git switch BRANCH`, or `git status` to see what is wrong"
        raise InvalidInput(f"{root} is on no branch; {fix}")
    notes = []
    if await git("status", "--porcelain", "--", ".", ":(top,exclude).sealane"):
        notes.append("only commits are deployed; commit the changes that you want")
    remotes = [] if local else (await git("remote")).split()
    choices = (await git("config", f"branch.{branch}.remote"), "origin", *remotes)
    url = f"file://{root}"
    if remote := next((each for each in choices if each in remotes), None):
        url = public_url(await git("config", f"remote.{remote}.url"), root)
        if choices[0] == remote and (merge := await git("config", f"branch.{branch}.merge")):
            branch = merge.removeprefix("refs/heads/")
        if await git("rev-parse", f"refs/remotes/{remote}/{branch}") != await git("rev-parse", "@"):
            notes.append(f"{branch} on {remote} differs from this checkout; push or pull it")
        if not url.startswith("file://"):
            notes.append(
                "if the remote needs credentials, give the GitSource a secretRef; "
                "with --local it follows this checkout, and needs none"
            )
    return Repository(root, url, branch, tuple(notes))


def public_url(url: str, root: Path) -> str:
    """Return the URL without credentials. An SSH user name is kept, since git needs it."""
    if url.startswith("file://"):
        return url
    if url and ":" not in url.partition("/")[0]:
        return f"file://{(root / url).resolve()}"
    found = None if "::" in url.partition("/")[0].partition("[")[0] else _parse(url)
    if found is None:
        raise ServiceError("the remote's URL is not one that Sealane can follow; give --local")
    scheme = found.groupdict().get("scheme") or ""
    user = (found["userinfo"] or "").partition(":")[0] if not scheme or "ssh" in scheme else ""
    rest = re.split(r"[?#]", found["rest"])[0]
    return f"{f'{scheme}://' if scheme else ''}{f'{user}@' if user else ''}{rest}"


def _parse(url: str) -> re.Match[str] | None:
    # Remove the query first, in case a token in it contains an `@`.
    return _URL.fullmatch(re.sub(r"(://[^/]*/[^?#@]*)[?#].*", r"\1", url)) or _SCP.fullmatch(url)
